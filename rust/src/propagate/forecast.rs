//! Counts a plan's terms without compiling it, so that one too large is refused early.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::cone::{MAX_SLOTS, check_size};
use super::sweep::{Turn, reach};
use crate::error::{Error, Result};
use crate::pauli::Strings;
use crate::workers::Workers;

/// The overlap of two cones is judged from one string in this many.
const SAMPLING: u64 = 16;

/// Fails if the cones of `readout`, added to `n_terms`, pass the limit on a plan's terms.
///
/// It counts low: cones that the plan might join count only as the largest of them.
pub fn check_cones<'a>(
    generators: &Strings,
    quarter_turns: &[Option<u8>],
    readout: impl Iterator<Item = &'a [u64]>,
    mut n_terms: usize,
    workers: &Workers,
) -> Result<()> {
    // Unrelated angles, so that no term cancels by chance.
    let generic = |gate: usize| Turn::Radians(0.8 + 0.2 * (gate as f64).sin());
    let turns = quarter_turns.iter().enumerate();
    let turns: Vec<_> = turns.map(|(gate, t)| t.map_or(generic(gate), Turn::Quarters)).collect();
    let (mut group, mut largest) = (FxHashSet::default(), 0);
    for string in readout {
        let cone = match reach((generators, &turns), string, MAX_SLOTS, workers) {
            Err(Error::TooLarge(_)) => return Ok(()), // compiling that cone will say so
            cone => cone?,
        };
        let hashes = cone.iter().map(|string| FxBuildHasher.hash_one(string));
        let sample: Vec<_> = hashes.filter(|hash| (hash >> 16).is_multiple_of(SAMPLING)).collect();
        // The plan joins cones that share two thirds.
        if 2 * sample.iter().filter(|hash| group.contains(*hash)).count() < sample.len() {
            group.clear();
            n_terms += std::mem::take(&mut largest);
        }
        group.extend(sample);
        largest = cone.len().max(largest);
        check_size(n_terms + largest, generators.width(), 0)?;
    }
    Ok(())
}
