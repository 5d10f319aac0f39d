//! Steps `1 + b·P` in imaginary time, for a product `P` of spin operators.

use std::mem::take;

use num_complex::Complex64;

use super::chain::{Mps, Truncation};
use super::matrix::Matrix;
use crate::error::Result;
use crate::pauli::axes::{Axis, AxisProduct};
use crate::runtime::workers::Workers;

/// Below this share of the largest, an eigenvalue of a density matrix is rounding error.
const LEAST_WEIGHT: f64 = 1e-15;

impl Mps {
    /// Applies `1 + factor·P`, where `P` is `term` without its coefficient. Truncates and normalises.
    ///
    /// `centre` is the one site that is not orthonormal, which is 0 in the canonical form. The gate
    /// starts at its nearer end, and leaves the centre at the other.
    pub fn apply_gate(
        &mut self,
        centre: &mut usize,
        (term, factor): (&AxisProduct, f64),
        truncation: Truncation,
        workers: &Workers,
    ) -> Result<()> {
        let (first, last) = term.span();
        let is_forward = centre.abs_diff(first) <= centre.abs_diff(last);
        let (from, to) = if is_forward { (first, last) } else { (last, first) };
        self.move_centre(std::mem::replace(centre, to), from, workers)?;
        let mut span = Self { sites: self.sites[first..=last].iter_mut().map(take).collect() };
        let mut axes = axes_in_span(term);
        if !is_forward {
            span = span.mirrored();
            axes.reverse();
        }
        sweep(&mut span.sites, &axes, factor, truncation, workers)?;
        let mut span = if is_forward { span } else { span.mirrored() };
        self.sites[first..=last].swap_with_slice(&mut span.sites);
        Ok(())
    }

    /// The mean of the sum of `terms`, in a state that has the canonical form.
    pub fn energy_of(&self, terms: &[AxisProduct], workers: &Workers) -> Result<f64> {
        let lefts = self.partial_overlaps(self);
        let mean = |term: &AxisProduct| {
            let (first, last) = term.span();
            let tails = tails(&self.sites[first..=last], &axes_in_span(term), workers)?;
            Ok(term.coeff * lefts[first].real_dot(&tails[0]))
        };
        terms.iter().map(mean).sum()
    }

    pub(super) fn move_centre(&mut self, from: usize, to: usize, workers: &Workers) -> Result<()> {
        for q in from..to {
            workers.check()?;
            self.shift_right(q, self.sites[q].orthonormal_basis());
        }
        for q in (to + 1..=from).rev() {
            workers.check()?;
            self.shift_left(q, &self.facing_left(q).orthonormal_basis());
        }
        Ok(())
    }
}

fn axes_in_span(term: &AxisProduct) -> Vec<Option<Axis>> {
    let (first, last) = term.span();
    let mut axes = vec![None; last + 1 - first];
    term.factors.iter().for_each(|&(q, axis)| axes[q - first] = Some(axis));
    axes
}

/// Before each of some right-orthonormal `sites`, the rest of `P` as a matrix `[ket, bra]`.
fn tails(sites: &[Matrix], axes: &[Option<Axis>], workers: &Workers) -> Result<Vec<Matrix>> {
    let mut tails = Vec::new();
    for (site, &axis) in sites.iter().zip(axes).rev() {
        workers.check()?;
        let ket = acted(tails.last().map_or_else(|| site.clone(), |tail| site.times(tail)), axis);
        let left = site.rows / 2;
        tails.push(ket.reshaped(left).times_adjoint(&site.clone().reshaped(left)));
    }
    tails.reverse();
    Ok(tails)
}

/// Makes `ψ + factor·Pψ` of `sites`, and takes the centre from the first to the last.
///
/// Each bond keeps the leading eigenvectors of its density matrix, which are the singular vectors.
/// That needs no tensor of twice the bond, as the tail of `P` gives the overlap of the two halves.
fn sweep(
    sites: &mut [Matrix],
    axes: &[Option<Axis>],
    factor: f64,
    truncation: Truncation,
    workers: &Workers,
) -> Result<()> {
    let tails = tails(&sites[1..], &axes[1..], workers)?;
    let cutoff = truncation.cutoff.powi(2).max(LEAST_WEIGHT);
    let (mut own, mut image) = (sites[0].clone(), acted(take(&mut sites[0]), axes[0]));
    image.scale(factor);
    for (q, tail) in tails.iter().enumerate() {
        workers.check()?;
        let half_of_density = |ket: &Matrix, other: &Matrix| {
            let mut joined = other.times(tail);
            joined.add_multiple(1.0, ket);
            joined.upper_times_adjoint(ket)
        };
        let mut density = half_of_density(&own, &image);
        density.add_multiple(1.0, &half_of_density(&image, &own));
        sites[q] = density.leading_eigenvectors(truncation.max_bond, cutoff)?;
        let carry = |half: &Matrix| sites[q].adjoint_times(half).times_site(&sites[q + 1]);
        (own, image) = (carry(&own), acted(carry(&image), axes[q + 1]));
    }
    own.add_multiple(1.0, &image);
    own.normalise();
    sites[tails.len()] = own;
    Ok(())
}

/// The tensor after `n·σ` has acted on its qubit.
pub(crate) fn acted(mut site: Matrix, axis: Option<Axis>) -> Matrix {
    let Some([x, y, z]) = axis else { return site };
    let raise = Complex64::new(x, y);
    for rows in site.data.chunks_exact_mut(2 * site.cols) {
        let (zeros, ones) = rows.split_at_mut(site.cols);
        for (zero, one) in zeros.iter_mut().zip(ones) {
            (*zero, *one) = (z * *zero + raise.conj() * *one, raise * *zero - z * *one);
        }
    }
    site
}
