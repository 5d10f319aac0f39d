//! Contractions of `⟨ψ|H|ψ⟩` from one end of the chain. The other end is the mirror image.
//!
//! An environment `E[bra, channel, ket]` is all that lies to one side of a bond, in `bra` rows.

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::Complex64;

use super::chain::{Mps, largest_bond};
use super::matrix::Matrix;
use super::mpo::{AFTER, Direction, IDENTITY, Link, Mpo, Site};
use super::scalar::{Scalar, add_weighted};
use crate::error::{Result, expect_count};
use crate::runtime::workers::Workers;

/// Without `coeffs`, the links that carry one are left out.
pub(crate) fn weight(link: &Link, coeffs: Option<&[f64]>) -> f64 {
    link.term.map_or(1.0, |term| coeffs.map_or(0.0, |coeffs| coeffs[term as usize]))
}

/// An environment joined to the operator's next site: for each channel, an operator on `(ket, bit)`.
pub(crate) struct Block<T = Complex64> {
    n_channels: usize,
    /// Most operators are a matrix on the bond times one letter, which takes half the work to
    /// apply. These are their channels and letters, and their matrices `[channel, bra, ket]`.
    letters: Vec<(usize, u8)>,
    factors: Matrix<T>,
    /// The other channels, and their operators `[channel, (bra, bit), (ket, bit)]`.
    others: Vec<usize>,
    operators: Matrix<T>,
}

impl<T: Scalar> Block<T> {
    pub fn new(environment: &Matrix<T>, site: &Site, coeffs: Option<&[f64]>) -> Self {
        let bond = environment.rows;
        let (area, channels) = (bond * bond, by_channel(environment));
        let mut terms = Vec::new();
        let mut add_links = |sum: &mut [T], links: &[Link]| {
            let source = |link: &Link| cast_slice(&channels[link.from as usize * area..][..area]);
            terms.clear();
            terms.extend(links.iter().map(|link| (weight(link, coeffs), source(link))));
            terms.retain(|term| term.0 != 0.0);
            add_weighted(cast_slice_mut(sum), &terms);
        };
        let (single, mixed): (Vec<_>, Vec<_>) = (site.links.chunk_by(|a, b| a.to == b.to))
            .partition(|links| links[0].letter == links[links.len() - 1].letter);
        let mut factors = Matrix::<T>::zeros(single.len() * bond, bond);
        for (factor, links) in factors.data.chunks_exact_mut(area).zip(&single) {
            add_links(factor, links);
        }
        let mut operators = Matrix::<T>::zeros(mixed.len() * 2 * bond, 2 * bond);
        let mut sums = vec![T::zeroed(); 4 * area];
        for (operator, links) in operators.data.chunks_exact_mut(4 * area).zip(&mixed) {
            sums.fill(T::zeroed());
            for alike in links.chunk_by(|a, b| a.letter == b.letter) {
                add_links(&mut sums[usize::from(alike[0].letter) * area..][..area], alike);
            }
            for (bra, rows) in operator.chunks_exact_mut(4 * bond).enumerate() {
                let (upper, lower) = rows.as_chunks_mut::<2>().0.split_at_mut(bond);
                let part = |letter: usize| &sums[letter * area + bra * bond..][..bond];
                let (x, y, z, one) = (part(0), part(1), part(2), part(3));
                for ket in 0..bond {
                    let iy = y[ket].times_phase_of_y();
                    upper[ket] = [one[ket] + z[ket], x[ket] - iy];
                    lower[ket] = [x[ket] + iy, one[ket] - z[ket]];
                }
            }
        }
        let letters = single.iter().map(|links| (links[0].to as usize, links[0].letter)).collect();
        let others = mixed.iter().map(|links| links[0].to as usize).collect();
        Self { n_channels: site.n_to, letters, factors, others, operators }
    }

    /// Each channel's operator times `tensor`: `[(bra, bit), channel, right]`.
    pub fn times(&self, tensor: &Matrix<T>) -> Matrix<T> {
        let (size, right) = (tensor.data.len(), tensor.cols);
        let mut result = Matrix::<T>::zeros(tensor.rows, self.n_channels * right);
        let width = result.cols;
        let images = self.factors.times_site(tensor);
        for (image, &(channel, letter)) in images.data.chunks_exact(size).zip(&self.letters) {
            let targets = result.data.chunks_exact_mut(2 * width);
            for (source, target) in image.chunks_exact(2 * right).zip(targets) {
                let (zeros, ones) = source.split_at(right);
                let (upper, lower) = target[channel * right..].split_at_mut(width);
                let rows = zeros.iter().zip(ones).zip(upper.iter_mut().zip(lower));
                match letter {
                    IDENTITY => rows.for_each(|((&a, &b), (u, l))| (*u, *l) = (a, b)),
                    0 => rows.for_each(|((&a, &b), (u, l))| (*u, *l) = (b, a)),
                    1 => rows.for_each(|((&a, &b), (u, l))| {
                        (*u, *l) = (-b.times_phase_of_y(), a.times_phase_of_y());
                    }),
                    _ => rows.for_each(|((&a, &b), (u, l))| (*u, *l) = (a, -b)),
                }
            }
        }
        let images = self.operators.times(tensor);
        for (image, &channel) in images.data.chunks_exact(size).zip(&self.others) {
            let targets = result.data.chunks_exact_mut(width);
            for (source, target) in image.chunks_exact(right).zip(targets) {
                target[channel * right..][..right].copy_from_slice(source);
            }
        }
        result
    }

    /// The environment one bond further on.
    pub fn close(&self, tensor: &Matrix<T>) -> Matrix<T> {
        tensor.adjoint_times(&self.times(tensor))
    }
}

/// The environment's values in the order `[channel, bra, ket]`.
pub(super) fn by_channel<T: Scalar>(environment: &Matrix<T>) -> Vec<T> {
    let mut values = Vec::with_capacity(environment.data.len());
    for start in (0..environment.cols).step_by(environment.rows) {
        for row in environment.data.chunks_exact(environment.cols) {
            values.extend_from_slice(&row[start..][..environment.rows]);
        }
    }
    values
}

impl Direction {
    /// The environment before the first site.
    pub fn boundary<T: Scalar>(&self) -> Matrix<T> {
        Matrix::from_fn(1, 2, |_, channel| f64::from(channel == self.opening as usize).into())
    }

    /// The environment behind every bond, the two ends included.
    pub fn environments<T: Scalar>(
        &self,
        state: &Mps<T>,
        coeffs: Option<&[f64]>,
        workers: &Workers,
    ) -> Result<Vec<Matrix<T>>> {
        let mut all = vec![self.boundary()];
        for (q, (site, tensor)) in self.sites.iter().zip(&state.sites).enumerate() {
            workers.check()?;
            all.push(Block::new(&all[q], site, coeffs).close(tensor));
        }
        Ok(all)
    }
}

impl Mpo {
    pub(crate) fn energy<T: Scalar>(
        &self,
        state: &Mps<T>,
        coeffs: &[f64],
        workers: &Workers,
    ) -> Result<f64> {
        let mut environment = self.forward.boundary();
        for (site, tensor) in self.forward.sites.iter().zip(&state.sites) {
            workers.check()?;
            environment = Block::new(&environment, site, Some(coeffs)).close(tensor);
        }
        Ok(environment.at(0, AFTER as usize).to_complex().re)
    }

    pub(crate) fn check_problem(&self, coeffs: &[f64], state: &Mps) -> Result<()> {
        expect_count("coefficients", self.n_terms, coeffs.len())?;
        expect_count("tensors", self.n_qubits(), state.n_qubits())
    }

    /// How many numbers one side's environments and the work on one site can take.
    pub(crate) fn workspace(&self, max_bond: usize) -> usize {
        let (mut total, mut largest) = (0, 0);
        for (q, site) in self.forward.sites.iter().enumerate() {
            let size = site.n_to * largest_bond(q + 1, self.n_qubits(), max_bond).pow(2);
            (total, largest) = (total + size, size.max(largest));
        }
        total + 10 * largest
    }
}
