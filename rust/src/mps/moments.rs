//! `⟨P⟩` for every string of an operator.
//!
//! The link that carries a term's coefficient joins its prefix to its suffix. So the environments
//! are contracted once for all the terms that share them, and each term then costs one dot product.

use super::chain::Mps;
use super::check_size;
use super::environment::{Block, by_channel};
use super::mpo::{Link, Mpo, Numbering, Site};
use crate::error::{Result, expect_count};
use crate::workers::Workers;

pub fn moments(mpo: &Mpo, state: &Mps, workers: &Workers) -> Result<Vec<f64>> {
    let n_qubits = mpo.n_qubits();
    expect_count("tensors", n_qubits, state.n_qubits())?;
    check_size(4 * mpo.workspace(state.max_bond()), "Measuring this state", "Truncate it first.")?;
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
