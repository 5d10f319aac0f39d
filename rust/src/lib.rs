//! The numerical core of hamembed. Only `python` knows about Python.

pub mod bits;
pub mod error;
pub mod frame;
pub mod lanczos;
pub mod memory;
pub mod mps;
pub mod pauli;
pub mod product;
pub mod propagate;
pub mod subspace;
pub mod workers;

#[cfg(test)]
mod oracle;
#[cfg(feature = "python")]
mod python;
