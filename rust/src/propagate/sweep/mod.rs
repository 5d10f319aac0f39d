//! Propagation for one row of angles, merging and truncating after every gate.
//!
//! `clifford` moves the Clifford gates out of the way. `terms` spreads the sum over `shard`s, which a
//! gate mixes only in pairs. In each, `columns` finds the terms that the gate moves, and `rotation`
//! moves them.

mod clifford;
mod columns;
mod rotation;
mod shard;
mod terms;
#[cfg(test)]
mod tests;

use self::terms::Terms;
use crate::bits::BitRows;
use crate::error::{Error, Result, expect_count};
use crate::memory;
use crate::pauli::Strings;
use crate::workers::Workers;

/// What to keep. Every limit is inclusive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Truncation {
    pub atol: f64,
    pub max_weight: Option<usize>,
    pub max_terms: Option<usize>,
}

/// The angle of a gate.
#[derive(Clone, Copy, Debug)]
pub enum Turn {
    Quarters(u8),
    Radians(f64),
}

/// A sum of distinct strings, and the l1 norm of all that was dropped on the way to it.
#[derive(Debug, PartialEq)]
pub struct Propagated {
    pub strings: Strings,
    pub coeffs: Vec<f64>,
    /// The coefficient of the identity, which is not among `strings`.
    pub constant: f64,
    pub discarded: f64,
}

/// Returns `U†AU` for the gates `generators`, in time order, and a readout of distinct strings.
///
/// The readout is truncated, and then the result of each gate. A run of Clifford gates counts as one.
///
/// # Errors
/// [`Error::TooLarge`] once a gate leaves more than `limit` terms.
pub fn propagate(
    (generators, turns): (&Strings, &[Turn]),
    (readout, coeffs): (&Strings, &[f64]),
    truncation: Truncation,
    limit: usize,
    workers: &Workers,
) -> Result<Propagated> {
    let n_qubits = generators.n_qubits();
    expect_count("qubits in the readout", n_qubits, readout.n_qubits())?;
    expect_count("angles", generators.len(), turns.len())?;
    expect_count("coefficients", readout.len(), coeffs.len())?;
    let max_weight = truncation.max_weight.filter(|&weight| weight < n_qubits);
    let truncation = Truncation { max_weight, ..truncation };
    let has_cliffords = turns.iter().any(|turn| matches!(turn, Turn::Quarters(_)));
    // A change of frame would change the weights.
    if has_cliffords && max_weight.is_none() && n_qubits <= clifford::MAX_QUBITS {
        let (gates, turns, frame) = clifford::absorb(generators, turns, workers)?;
        let (readout, coeffs) = frame.conjugate(readout, coeffs, workers)?;
        sweep((&gates, &turns), Terms::new(&readout, &coeffs, truncation, workers)?, limit, workers)
    } else {
        sweep(
            (generators, turns),
            Terms::new(readout, coeffs, truncation, workers)?,
            limit,
            workers,
        )
    }
}

/// The strings into which the circuit turns one `string`, less any left by rounding error.
pub fn reach(
    (generators, turns): (&Strings, &[Turn]),
    string: &[u64],
    limit: usize,
    workers: &Workers,
) -> Result<Strings> {
    let start = Strings::from_words(generators.n_qubits(), string)?;
    let truncation = Truncation { atol: 1e-14, ..Truncation::default() };
    let terms = Terms::new(&start, &[1.0], truncation, workers)?;
    let (gates, turns) = light_cone((generators, turns), string);
    Ok(sweep((&gates, &turns), terms, limit, workers)?.strings)
}

/// Leaves out gates that commute with all that `string` can become: on many qubits, nearly all.
fn light_cone((generators, turns): (&Strings, &[Turn]), string: &[u64]) -> (BitRows, Vec<Turn>) {
    let width = generators.width();
    // The words in which a term can have bits, and those bits. An X meets a Z, half a row away.
    let opposed = |seen: &[u64]| -> Vec<(usize, u64)> {
        let words = seen.iter().enumerate().filter(|&(_, &bits)| bits != 0);
        words.map(|(index, &bits)| ((index + width / 2) % width, bits)).collect()
    };
    let (mut seen, mut masks, mut kept) = (string.to_vec(), opposed(string), Vec::new());
    for (gate, generator) in generators.iter().enumerate().rev() {
        if masks.iter().any(|&(index, bits)| generator[index] & bits != 0) {
            seen.iter_mut().zip(generator).for_each(|(seen, word)| *seen |= word);
            masks = opposed(&seen);
            kept.push(gate);
        }
    }
    let mut gates = BitRows::new(width);
    kept.iter().rev().for_each(|&gate| _ = gates.push(generators.row(gate)));
    (gates, kept.iter().rev().map(|&gate| turns[gate]).collect())
}

fn sweep(
    (generators, turns): (&BitRows, &[Turn]),
    mut terms: Terms,
    limit: usize,
    workers: &Workers,
) -> Result<Propagated> {
    // A term is a string, its transposed copy, a coefficient and a hash. One gate can double their
    // number, and gaps and growth add more.
    let (term_bytes, mut ensured) = (3 * (16 * generators.width() + 12), 0);
    for (gate, turn) in turns.iter().enumerate().rev() {
        if terms.len() > ensured {
            ensured = terms.len() * 5 / 4;
            memory::ensure(ensured * term_bytes, "Without more truncation, the observable")?;
        }
        let (sin_cos, ends_run) = match *turn {
            Turn::Radians(angle) => (angle.sin_cos(), true),
            Turn::Quarters(count) => (
                [(0.0, 1.0), (1.0, 0.0), (0.0, -1.0), (-1.0, 0.0)][usize::from(count % 4)],
                !matches!(turns[..gate].last(), Some(Turn::Quarters(_))),
            ),
        };
        terms.rotate(generators.row(gate), sin_cos, ends_run, workers)?;
        if terms.len() > limit {
            return Err(Error::TooLarge(format!(
                "The observable is too large for memory: it passed the limit of {limit} Pauli \
                 terms with {gate} rotations to go. Truncate it: raise atol, lower max_weight, or \
                 set max_terms to at most {limit}."
            )));
        }
    }
    Ok(terms.finish())
}
