//! Pauli strings of any width.
//!
//! A string is a row of bits: its X words, then as many Z words. It stands for the Hermitian
//! operator `i^|x∧z| · X^x · Z^z`, so a qubit with both bits set carries `Y`.
//! A rotation about `G` is `exp(-iθG/2)`.

mod algebra;
pub mod axes;
pub mod frame;
mod strings;

pub use algebra::{anticommute, clear_letter, factors, halves, letter, n_y, set_letter, turn};
pub use strings::{MAX_QUBITS, Strings, check_term_count};

/// `0`, `1` or `2` for `X`, `Y` or `Z`: also the index of that component of a Bloch vector.
pub type Letter = usize;
