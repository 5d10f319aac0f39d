//! The one error type of the core.

/// Why a call gave no result. Bad input is always an error, never a panic.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// The work would pass a stated limit on memory.
    #[error("{0}")]
    TooLarge(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses a count that differs from the one expected.
pub fn expect_count(what: &str, expected: usize, got: usize) -> Result<()> {
    if expected == got {
        return Ok(());
    }
    Err(Error::Invalid(format!("Expected {expected} {what}, got {got}.")))
}
