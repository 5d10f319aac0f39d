//! Pauli sums acting on bitstrings: on a chosen few, or on all of them.
//!
//! A string with masks `(x, z)` takes `|s⟩` to `i^|x∧z| (-1)^|z∧s| |s⊕x⟩`. So terms are grouped by
//! their X-mask: a group joins each bitstring to just one other.

mod annealing;
mod dense;
mod diagonal;
mod elements;
mod entries;
mod growth;
mod image;
mod moments;
mod projection;
mod set;
#[cfg(test)]
mod tests;

pub use annealing::anneal;
pub use dense::{DenseOperator, dense_mean_square, dense_moments};
pub use elements::{Elements, Groups};
pub use growth::{apply_and_truncate, sparse_mean_square};
pub use moments::sparse_moments;
pub use projection::Projection;
pub use set::Subspace;
