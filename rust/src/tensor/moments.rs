//! `⟨P⟩` for every string of an operator, and `⟨H²⟩`.
//!
//! The link that carries a term's coefficient joins its prefix to its suffix. So the environments
//! are contracted once for all the terms that share them, and each term then costs one dot product.

use num_complex::Complex64;

use super::chain::Mps;
use super::check_size;
use super::environment::{Block, by_channel, weight};
use super::matrix::Matrix;
use super::mpo::{AFTER, IDENTITY, Link, Mpo, Numbering, Site};
use crate::error::{Result, expect_count};
use crate::runtime::memory;
use crate::runtime::workers::Workers;

const FEW_CHANNELS: usize = 6;

pub fn moments(mpo: &Mpo, state: &Mps, workers: &Workers) -> Result<Vec<f64>> {
    let n_qubits = mpo.n_qubits();
    expect_count("tensors", n_qubits, state.n_qubits())?;
    // A state that could be found can be measured, if only a few strings at a time.
    let (n_values, what) = (4 * mpo.workspace(state.max_bond()), "Measuring this state");
    if mpo.max_bond() <= FEW_CHANNELS {
        memory::ensure(n_values * size_of::<Complex64>(), what)?;
    } else {
        check_size(n_values, what, "Truncate it first.")?;
    }
    let ends = [(&mpo.forward, state), (&mpo.backward, &state.mirrored())];
    let sides =
        workers.map(ends.into_iter(), |(end, state)| end.environments(state, None, workers))?;
    let per_site = workers.map(0..n_qubits, |q| {
        let (site, tensor) = (&mpo.forward.sites[q], &state.sites[q]);
        let mut heads = Numbering::new();
        let mut number = |link: &Link| heads.number((link.from, link.letter)) as usize;
        let joints: Vec<_> = (site.links.iter())
            .filter_map(|link| Some((link.term? as usize, number(link), link.to as usize)))
            .collect();
        if joints.is_empty() {
            return Ok(Vec::new());
        }
        let links = heads.items.iter().zip(0..);
        let links = links.map(|(&(from, letter), to)| Link { from, to, letter, term: None });
        let extension = Site::new(site.n_from, heads.items.len(), links.collect());
        let prefixes = by_channel(&Block::new(&sides[0][q], &extension, None).close(tensor));
        let suffixes = by_channel(&sides[1][n_qubits - 1 - q]);
        let area = tensor.cols * tensor.cols;
        let join = |&(term, head, tail): &(usize, usize, usize)| {
            let pairs = prefixes[head * area..][..area].iter().zip(&suffixes[tail * area..]);
            (term, pairs.map(|(a, b)| a.re * b.re - a.im * b.im).sum())
        };
        Ok(joints.iter().map(join).collect())
    })?;
    let mut moments = vec![0.0; mpo.n_terms];
    per_site.into_iter().flatten().for_each(|(term, value)| moments[term] = value);
    Ok(moments)
}

/// `‖Hψ‖²`, by one pass with a copy of the operator on the bra and one on the ket.
pub fn mean_square(mpo: &Mpo, coeffs: &[f64], state: &Mps, workers: &Workers) -> Result<f64> {
    mpo.check_problem(coeffs, state)?;
    // Indexed `[bra channel, ket channel, bra, ket]`. Both channels start as BEFORE.
    let mut environment = Matrix::from_fn(4, 1, |i, _| f64::from(i == 0).into());
    for (site, tensor) in mpo.forward.sites.iter().zip(&state.sites) {
        let (left, right) = (tensor.rows / 2, tensor.cols);
        let size = 2 * (site.n_from.max(site.n_to) * left.max(right)).pow(2);
        check_size(2 * size, "The variance of this state", "Truncate it first.")?;
        let open = environment.times(&tensor.clone().reshaped(left)).data;
        let on_ket = follow_links(site, coeffs, &open, (site.n_from, right), workers)?;
        let on_both = follow_links(site, coeffs, &on_ket, (1, right), workers)?;
        let mut data = Vec::new();
        for part in on_both.chunks_exact(tensor.data.len()) {
            let part = Matrix { rows: tensor.rows, cols: right, data: part.to_vec() };
            data.extend(tensor.adjoint_times(&part).data);
        }
        environment = Matrix { rows: data.len() / right, cols: right, data };
    }
    Ok(environment.at(3 * AFTER as usize, 0).re)
}

/// Takes `values[outer, channel, middle, bit, right]` through the links of `site`.
fn follow_links(
    site: &Site,
    coeffs: &[f64],
    values: &[Complex64],
    (n_outer, right): (usize, usize),
    workers: &Workers,
) -> Result<Vec<Complex64>> {
    let area = values.len() / (n_outer * site.n_from);
    let mut result = vec![Complex64::ZERO; n_outer * site.n_to * area];
    let (one, i) = (Complex64::ONE, Complex64::I);
    for link in &site.links {
        workers.check()?;
        let (flip, phases) = match link.letter {
            IDENTITY => (0, [one, one]),
            0 => (1, [one, one]),
            1 => (1, [-i, i]),
            _ => (0, [one, -one]),
        };
        let factors = phases.map(|phase| phase * weight(link, Some(coeffs)));
        for outer in 0..n_outer {
            let source = &values[(outer * site.n_from + link.from as usize) * area..][..area];
            let target = &mut result[(outer * site.n_to + link.to as usize) * area..][..area];
            for (row, sums) in target.chunks_exact_mut(right).enumerate() {
                let parts = &source[(row ^ flip) * right..];
                sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += factors[row % 2] * part);
            }
        }
    }
    Ok(result)
}
