//! Growing a subspace: apply `H` to a sparse vector and keep the largest amplitudes.

use std::cmp::Ordering;
use std::sync::Mutex;

use num_complex::Complex64;

use super::elements::Elements;
use super::image::{Image, Reached};
use super::set::Subspace;
use crate::bits::BitRows;
use crate::error::Result;
use crate::runtime::memory;
use crate::runtime::workers::Workers;

impl Reached {
    /// Largest first. The order is total, so the choice does not depend on which thread came first.
    fn rank(&self, other: &Self) -> Ordering {
        let by_size = other.amplitude.norm_sqr().total_cmp(&self.amplitude.norm_sqr());
        by_size.then((self.source, self.group).cmp(&(other.source, other.group)))
    }
}

/// The largest amplitudes so far, and a weight below which no other can join them.
#[derive(Default)]
struct Leaders {
    members: Vec<Reached>,
    threshold: f64,
}

impl Leaders {
    fn offer(&mut self, candidates: &[Reached], keep: usize) {
        let threshold = self.threshold.max(f64::MIN_POSITIVE);
        self.members.extend(candidates.iter().filter(|c| c.amplitude.norm_sqr() >= threshold));
        if self.members.len() / 2 > keep {
            self.cut_to(keep);
        }
    }

    fn cut_to(&mut self, keep: usize) {
        if let Some(last) = keep.checked_sub(1).filter(|&last| last < self.members.len()) {
            self.threshold =
                self.members.select_nth_unstable_by(last, Reached::rank).1.amplitude.norm_sqr();
        }
        self.members.truncate(keep);
    }
}

/// The `keep` largest non-zero amplitudes of `(H + shift)ψ` and their bitstrings, largest first.
///
/// With `n_ones`, only bitstrings with that many ones count.
pub fn apply_and_truncate(
    elements: &Elements,
    shift: f64,
    vector: (&Subspace, &[Complex64]),
    keep: usize,
    n_ones: Option<usize>,
    workers: &Workers,
) -> Result<(BitRows, Vec<Complex64>)> {
    let (groups, rows) = (&elements.groups.groups, &vector.0.rows);
    // The leaders reach twice those kept, and a growing vector can double that.
    let bytes_each = 4 * (size_of::<Reached>() + 8 * rows.width());
    memory::ensure(keep.min(groups.len() * rows.len()) * bytes_each, "Growing the subspace")?;
    let image = Image::new(elements, shift, vector, workers)?;
    let ones = |sum: &Reached| image.target(sum).map(u64::count_ones).sum::<u32>() as usize;
    let wanted = |reached: &Reached| n_ones.is_none_or(|n| n == ones(reached));
    // The vector's own bitstrings often lead, and then set a high threshold from the start.
    let mut leaders = Leaders::default();
    leaders.offer(&image.within().filter(wanted).collect::<Vec<_>>(), keep);
    leaders.cut_to(keep);
    let leaders = Mutex::new(leaders);
    let locked = || leaders.lock().expect("offers do not panic");
    let offer = |sums: &[Reached]| locked().offer(sums, keep);
    image.beyond(wanted, || locked().threshold.sqrt(), offer, workers)?;

    let mut kept = leaders.into_inner().expect("offers do not panic").members;
    kept.sort_unstable_by(Reached::rank);
    kept.truncate(keep);
    let words: Vec<_> = kept.iter().flat_map(|reached| image.target(reached)).collect();
    let targets = BitRows::from_words(elements.groups.n_qubits, 1, &words)?;
    Ok((targets, kept.iter().map(|reached| reached.amplitude).collect()))
}

/// `‖(H + shift)ψ‖²`.
pub fn sparse_mean_square(
    elements: &Elements,
    shift: f64,
    vector: (&Subspace, &[Complex64]),
    workers: &Workers,
) -> Result<f64> {
    let image = Image::new(elements, shift, vector, workers)?;
    let weight = |sum: &Reached| sum.amplitude.norm_sqr();
    let total = |sums: &[Reached]| sums.iter().map(weight).sum::<f64>();
    let beyond = image.beyond(|_| true, || 0.0, total, workers)?;
    Ok(image.within().map(|sum| weight(&sum)).chain(beyond).sum())
}
