//! A Pauli sum as fewer products of spin operators `n·σ`, each of which still squares to 1.
//!
//! Terms on the same qubits that differ in one letter add up to one such product. So a string that
//! rotations of single qubits have spread over `3^k` terms becomes one again, if it is alone there.

use std::collections::BTreeMap;

use super::{Strings, factors};
use crate::error::Result;
use crate::runtime::memory;
use crate::runtime::workers::Workers;

/// Axes count as equal if they round to the same multiple of this.
const RESOLUTION: f64 = 1.0 / (1u64 << 40) as f64;

/// A unit vector, by its parts along X, Y and Z. The first that is not zero is positive.
pub type Axis = [f64; 3];

pub struct AxisProduct {
    pub coeff: f64,
    /// One or more qubits, rising, and their axes.
    pub factors: Vec<(usize, Axis)>,
}

impl AxisProduct {
    /// The first and the last qubit.
    pub fn span(&self) -> (usize, usize) {
        (self.factors[0].0, self.factors[self.factors.len() - 1].0)
    }

    /// The qubits, and every axis but that of factor `k`.
    fn apart_from(&self, k: usize) -> Vec<(usize, [i64; 3])> {
        let rounded = |axis: Axis| axis.map(|part| (part / RESOLUTION).round() as i64);
        let factors = self.factors.iter().enumerate();
        factors.map(|(j, &(q, axis))| (q, if j == k { [0; 3] } else { rounded(axis) })).collect()
    }

    /// Adds a term that differs only in factor `k`.
    fn absorb(&mut self, other: &Self, k: usize) {
        let (own, theirs) = (self.factors[k].1, other.factors[k].1);
        let sum: Axis = std::array::from_fn(|i| self.coeff * own[i] + other.coeff * theirs[i]);
        let leading = sum.into_iter().find(|&part| part != 0.0).unwrap_or(1.0);
        self.coeff = sum.into_iter().fold(0.0, f64::hypot).copysign(leading);
        if self.coeff != 0.0 {
            self.factors[k].1 = sum.map(|part| part / self.coeff);
        }
    }
}

/// The sum of `strings` without its identity term, by first and then by last qubit.
pub fn axis_products(
    strings: &Strings,
    coeffs: &[f64],
    workers: &Workers,
) -> Result<Vec<AxisProduct>> {
    // A factor is held once in its term and once in its key.
    let n_factors: usize = strings.iter().map(|string| factors(string).count()).sum();
    memory::ensure(
        2 * size_of::<(usize, Axis)>() * (n_factors + 2 * strings.len()),
        "This operator",
    )?;
    let unit = |(q, letter)| (q, std::array::from_fn(|i| f64::from(i == letter)));
    let mut open: Vec<_> = (strings.iter().zip(coeffs))
        .map(|(string, &coeff)| AxisProduct { coeff, factors: factors(string).map(unit).collect() })
        .filter(|term| term.coeff != 0.0 && !term.factors.is_empty())
        .collect();
    let (mut products, mut k) = (Vec::new(), 0);
    while !open.is_empty() {
        let mut merged = BTreeMap::<_, AxisProduct>::new();
        for term in open.drain(..) {
            workers.check()?;
            merged.entry(term.apart_from(k)).and_modify(|sum| sum.absorb(&term, k)).or_insert(term);
        }
        k += 1;
        for term in merged.into_values().filter(|term| term.coeff != 0.0) {
            if term.factors.len() == k { &mut products } else { &mut open }.push(term);
        }
    }
    products.sort_by_key(AxisProduct::span);
    Ok(products)
}
