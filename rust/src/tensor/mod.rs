//! Matrix-product states. Site `q` is qubit `q`.

mod amplitudes;
pub(crate) mod basis;
pub(crate) mod centred;
pub(crate) mod chain;
mod cover;
pub(crate) mod environment;
pub(crate) mod expectation;
pub(crate) mod gate;
pub(crate) mod lanes;
pub(crate) mod matrix;
mod moments;
pub(crate) mod mpo;
pub(crate) mod operator;
mod overlap;
mod sampling;
pub(crate) mod scalar;
#[cfg(test)]
mod tests;

pub use amplitudes::Amplitudes;
pub use chain::{Mps, Truncation};
pub use moments::{mean_square, moments};
pub use mpo::Mpo;
pub use sampling::Measurements;

use crate::error::{Error, Result};
use crate::runtime::memory;

/// Refuses a solve that would hold more than `max_memory` bytes.
pub(crate) fn check_memory(bytes: usize, max_memory: usize, what: &str) -> Result<()> {
    if bytes <= max_memory {
        return memory::ensure(bytes, what);
    }
    let gib = bytes as f64 / f64::from(1 << 30);
    Err(Error::TooLarge(format!(
        "{what} is too large for memory: it needs {bytes} bytes ({gib:.2} GiB), and max_memory is \
         {max_memory}. Lower max_bond, or raise max_memory."
    )))
}

/// Refuses work that would hold more than 2 GiB of complex numbers.
pub(crate) fn check_size(n_values: usize, what: &str, advice: &str) -> Result<()> {
    if n_values <= 1 << 27 {
        return memory::ensure(2 * 16 * n_values, what); // temporaries can double it
    }
    let gib = n_values as f64 / f64::from(1 << 26);
    Err(Error::TooLarge(format!(
        "{what} is too large for memory: it needs {gib:.1} GiB, and the limit is 2. {advice}"
    )))
}
