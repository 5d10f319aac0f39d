//! Imaginary-time evolution: apply `exp(-τ c P) ∝ 1 - tanh(τ c) P` term by term, and truncate.
//!
//! A step takes the terms in order and then in reverse, so the energy at which it settles is too
//! high by `O(τ⁴)`. The step is halved whenever the energy settles.

use num_complex::Complex64;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use super::chain::{Mps, Truncation, random_matrix};
use super::check_size;
use super::matrix::Matrix;
use super::mpo::Mpo;
use crate::error::{Result, expect_count};
use crate::pauli::{Letter, Strings, factors, letter};
use crate::workers::Workers;

/// Evolution only magnifies what is there, so a given start is turned by about this angle.
const NUDGE: f64 = 1e-2;
const MAX_HALVINGS: usize = 12;

pub struct ImaginaryTime<'a> {
    pub strings: &'a Strings,
    pub mpo: &'a Mpo,
    pub coeffs: &'a [f64],
    pub truncation: Truncation,
    /// The first step, in units of one over the largest coefficient.
    pub time_step: f64,
    /// The fall in energy that counts as none, relative to the norm of `coeffs`.
    pub tolerance: f64,
    pub max_steps: usize,
    pub seed: u64,
}

/// A term, and the first and last qubits on which it acts.
struct Gate<'a> {
    string: &'a [u64],
    coeff: f64,
    first: usize,
    last: usize,
}

impl ImaginaryTime<'_> {
    /// Evolves `start`, or else a random product state. Never ends above `start`.
    pub fn solve(&self, start: Option<Mps>, workers: &Workers) -> Result<(f64, Mps)> {
        self.mpo.check_problem(self.coeffs, start.as_ref())?;
        expect_count("strings", self.coeffs.len(), self.strings.len())?;
        expect_count("qubits", self.mpo.n_qubits(), self.strings.n_qubits())?;
        let workspace = 4 * self.mpo.workspace(self.truncation.max_bond);
        check_size(workspace, "Imaginary-time evolution", "Lower max_bond.")?;
        let mut rng = Pcg64Mcg::seed_from_u64(self.seed);
        let Some(start) = start else {
            return self.evolve(Mps::random(self.mpo.n_qubits(), 1, &mut rng, workers)?, workers);
        };
        let mut nudged = start.clone();
        for site in &mut nudged.sites {
            let direction = random_matrix(1, 3, &mut rng);
            for (letter, &amount) in direction.data.iter().enumerate() {
                site.add_scaled(NUDGE * amount, &acted(site, Some(letter)));
            }
        }
        nudged.compress(self.truncation, workers)?;
        let (energy, evolved) = (self.energy(&start, workers)?, self.evolve(nudged, workers)?);
        Ok(if energy <= evolved.0 { (energy, start) } else { evolved })
    }

    fn energy(&self, state: &Mps, workers: &Workers) -> Result<f64> {
        self.mpo.energy(state, self.coeffs, workers)
    }

    fn evolve(&self, mut state: Mps, workers: &Workers) -> Result<(f64, Mps)> {
        let gates = self.gates();
        let least_gain = self.tolerance * self.coeffs.iter().map(|c| c * c).sum::<f64>().sqrt();
        let mut energy = self.energy(&state, workers)?;
        let (mut time_step, mut n_halvings, mut at_last_halving) = (self.time_step, 0, energy);
        for _ in 0..self.max_steps {
            let next = self.step(&state, &gates, time_step, workers)?;
            let next_energy = self.energy(&next, workers)?;
            let gain = energy - next_energy;
            if gain > 0.0 {
                (energy, state) = (next_energy, next);
            }
            if gain > least_gain * time_step {
                continue;
            }
            // A step that raises the energy says only that it was too long.
            let is_settled = gain >= 0.0 && at_last_halving - energy <= least_gain;
            if is_settled || n_halvings == MAX_HALVINGS {
                break;
            }
            (time_step, n_halvings, at_last_halving) = (time_step / 2.0, n_halvings + 1, energy);
        }
        Ok((energy, state))
    }

    /// The terms from left to right, with the largest coefficient scaled to 1.
    fn gates(&self) -> Vec<Gate<'_>> {
        let largest = self.coeffs.iter().fold(0.0, |largest, c| c.abs().max(largest));
        let terms = self.strings.iter().zip(self.coeffs).filter(|&(_, &coeff)| coeff != 0.0);
        let mut gates: Vec<_> = terms
            .filter_map(|(string, coeff)| {
                let (first, last) = (factors(string).next()?.0, factors(string).last()?.0);
                Some(Gate { string, coeff: coeff / largest, first, last })
            })
            .collect();
        gates.sort_by_key(|gate| (gate.first, gate.last));
        gates
    }

    fn step(&self, state: &Mps, gates: &[Gate], time_step: f64, workers: &Workers) -> Result<Mps> {
        let (mut state, mut centre) = (state.clone(), 0);
        for gate in gates.iter().chain(gates.iter().rev()) {
            workers.check()?;
            move_centre(&mut state, centre, gate.first);
            gate.apply(&mut state, time_step / 2.0);
            state.compress_span(gate.first, gate.last, self.truncation, workers)?;
            centre = gate.first;
        }
        // A gate that is not unitary also changes the Schmidt values outside its span.
        state.compress(self.truncation, workers)?;
        Ok(state)
    }
}

impl Gate<'_> {
    /// Doubles the bonds within the span: one half carries `ψ`, and the other `Pψ`.
    fn apply(&self, state: &mut Mps, time: f64) {
        for q in self.first..=self.last {
            let site = &state.sites[q];
            let row_offset = if q == self.first { 0 } else { site.rows };
            let col_offset = if q == self.last { 0 } else { site.cols };
            let factor = if q == self.first { -(time * self.coeff).tanh() } else { 1.0 };
            let image = acted(site, letter(self.string, q));
            let mut sum = Matrix::zeros(site.rows + row_offset, site.cols + col_offset);
            for i in 0..site.rows {
                for j in 0..site.cols {
                    sum.data[i * sum.cols + j] += site.at(i, j);
                    sum.data[(i + row_offset) * sum.cols + j + col_offset] +=
                        factor * image.at(i, j);
                }
            }
            state.sites[q] = sum;
        }
    }
}

/// The tensor after a Pauli operator has acted on its qubit.
fn acted(site: &Matrix, letter: Option<Letter>) -> Matrix {
    let sign = |row: usize| [1.0, -1.0][row % 2];
    Matrix::from_fn(site.rows, site.cols, |i, j| match letter {
        None => site.at(i, j),
        Some(0) => site.at(i ^ 1, j),
        Some(1) => Complex64::new(0.0, -sign(i)) * site.at(i ^ 1, j),
        Some(_) => sign(i) * site.at(i, j),
    })
}

/// Moves the one site that is not orthonormal.
fn move_centre(state: &mut Mps, from: usize, to: usize) {
    for q in from..to {
        state.shift_right(q, state.sites[q].orthonormal_basis());
    }
    for q in (to + 1..=from).rev() {
        state.shift_left(q, &state.facing_left(q).orthonormal_basis());
    }
}
