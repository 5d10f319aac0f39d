//! Dense matrices and seeded random operators for the tests, built without the code under test.

use num_complex::Complex64;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::pauli::{Letter, Strings};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

pub fn letters(n_qubits: usize) -> impl Strategy<Value = Vec<Option<Letter>>> {
    prop::collection::vec(prop::option::weighted(0.6, 0..3usize), n_qubits)
}

/// Between one and `max_terms` terms on up to 64 qubits; strings may repeat.
pub fn pauli_sum(n_qubits: usize, max_terms: usize) -> impl Strategy<Value = (Strings, Vec<f64>)> {
    prop::collection::vec((letters(n_qubits), -1.0..1.0), 1..=max_terms).prop_map(move |terms| {
        let mask = |letters: &[Option<Letter>], without: Letter| {
            let set = |q: &usize| letters[*q].is_some_and(|letter| letter != without);
            (0..n_qubits).filter(set).map(|q| 1 << q).sum::<u64>()
        };
        let words: Vec<u64> = terms.iter().flat_map(|(p, _)| [mask(p, 2), mask(p, 0)]).collect();
        (Strings::from_words(n_qubits, &words).unwrap(), terms.iter().map(|term| term.1).collect())
    })
}

pub fn unit_vector(len: usize) -> impl Strategy<Value = Vec<Complex64>> {
    prop::collection::vec((-1.0..1.0, -1.0..1.0), len).prop_map(|parts: Vec<(f64, f64)>| {
        let norm = parts.iter().map(|(re, im)| re * re + im * im).sum::<f64>().sqrt();
        parts.iter().map(|&(re, im)| Complex64::new(re, im) / norm).collect()
    })
}

/// A square matrix by rows. Qubit `q` is bit `q` of an index.
#[derive(Clone, Debug)]
pub struct Matrix(pub Vec<Vec<Complex64>>);

impl Matrix {
    fn from_fn(dim: usize, entry: impl Fn(usize, usize) -> Complex64) -> Self {
        Self((0..dim).map(|i| (0..dim).map(|j| entry(i, j)).collect()).collect())
    }

    pub fn pauli(letters: &[Option<Letter>]) -> Self {
        let (zero, one, i) = (Complex64::ZERO, Complex64::ONE, Complex64::I);
        let single = |letter| match letter {
            None => [[one, zero], [zero, one]],
            Some(0) => [[zero, one], [one, zero]],
            Some(1) => [[zero, -i], [i, zero]],
            Some(_) => [[one, zero], [zero, -one]],
        };
        Self::from_fn(1 << letters.len(), |row, col| {
            let factor = |(q, &letter): (usize, _)| single(letter)[row >> q & 1][col >> q & 1];
            letters.iter().enumerate().map(factor).product()
        })
    }

    pub fn string(strings: &Strings, index: usize) -> Self {
        let row = strings.row(index);
        let code = |q: usize| (row[0] >> q & 1) + 2 * (row[1] >> q & 1);
        let letter = |q| [None, Some(0), Some(2), Some(1)][code(q) as usize];
        Self::pauli(&(0..strings.n_qubits()).map(letter).collect::<Vec<_>>())
    }

    pub fn sum(strings: &Strings, coeffs: &[f64]) -> Self {
        let zero = Self::from_fn(1 << strings.n_qubits(), |_, _| Complex64::ZERO);
        (0..strings.len()).fold(zero, |sum, k| sum.plus(&Self::string(strings, k), coeffs[k]))
    }

    /// `U† · self · U` for `U = exp(-i angle · generator / 2)`.
    pub fn conjugated(&self, generator: &Self, angle: f64) -> Self {
        let rotation = |angle: f64| {
            let (sin, cos) = (angle / 2.0).sin_cos();
            Self::from_fn(self.0.len(), |i, j| {
                f64::from(i == j) * cos - Complex64::I * sin * generator.0[i][j]
            })
        };
        rotation(-angle).times(self).times(&rotation(angle))
    }

    pub fn plus(&self, other: &Self, weight: f64) -> Self {
        Self::from_fn(self.0.len(), |i, j| self.0[i][j] + weight * other.0[i][j])
    }

    pub fn scaled(&self, factor: Complex64) -> Self {
        Self::from_fn(self.0.len(), |i, j| factor * self.0[i][j])
    }

    pub fn times(&self, other: &Self) -> Self {
        let dim = self.0.len();
        Self::from_fn(dim, |i, j| (0..dim).map(|k| self.0[i][k] * other.0[k][j]).sum())
    }

    pub fn apply(&self, vector: &[Complex64]) -> Vec<Complex64> {
        self.0.iter().map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
    }

    pub fn expectation(&self, vector: &[Complex64]) -> f64 {
        vector.iter().zip(self.apply(vector)).map(|(a, b)| (a.conj() * b).re).sum()
    }

    pub fn distance(&self, other: &Self) -> f64 {
        self.0.iter().zip(&other.0).map(|(a, b)| distance(a, b)).fold(0.0, f64::max)
    }
}

pub fn distance(a: &[Complex64], b: &[Complex64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).norm()).sum()
}
