//! Imaginary-time evolution: apply `exp(-τ c P) ∝ 1 - tanh(τ c) P` term by term, and truncate.
//!
//! A step takes the terms in order and then in reverse, so the energy at which it settles is too
//! high by `O(τ⁴)`. The step is halved whenever the energy settles.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use num_complex::Complex64;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::error::{Result, expect_count};
use crate::pauli::Strings;
use crate::pauli::axes::{AxisProduct, axis_products};
use crate::runtime::workers::Workers;
use crate::tensor::chain::{Mps, Truncation, largest_bond, random_matrix};
use crate::tensor::check_memory;
use crate::tensor::gate::acted;

/// Evolution only magnifies what is there, so a given start is turned by about this angle.
const NUDGE: f64 = 1e-2;
const MAX_HALVINGS: usize = 12;
/// A longer step could leave of a state only what its density matrix loses to rounding.
const LONGEST_STEP: f64 = 8.0;
/// The start, the best so far and the next, and one more in partial overlaps and tails.
const STATES_HELD: usize = 4;

pub struct ImaginaryTime<'a> {
    pub strings: &'a Strings,
    pub coeffs: &'a [f64],
    pub truncation: Truncation,
    /// The first step, in units of one over the largest of the products' coefficients.
    pub time_step: f64,
    /// The fall in energy that counts as none, relative to the norm of `coeffs`.
    pub tolerance: f64,
    pub max_steps: usize,
    /// In bytes.
    pub max_memory: usize,
    pub seed: u64,
    /// Counts the steps as they end, for a progress bar.
    pub n_done: &'a AtomicUsize,
}

impl ImaginaryTime<'_> {
    /// Evolves `start`, or else a random product state. Never ends above `start`.
    pub fn solve(&self, start: Option<Mps>, workers: &Workers) -> Result<(f64, Mps)> {
        let n_qubits = self.strings.n_qubits();
        expect_count("strings", self.coeffs.len(), self.strings.len())?;
        expect_count("tensors", n_qubits, start.as_ref().map_or(n_qubits, Mps::n_qubits))?;
        check_memory(self.bytes(), self.max_memory, "Imaginary-time evolution")?;
        let terms = &axis_products(self.strings, self.coeffs, workers)?;
        let mut rng = Pcg64Mcg::seed_from_u64(self.seed);
        let Some(start) = start else {
            return self.evolve(Mps::random(n_qubits, 1, &mut rng, workers)?, terms, workers);
        };
        let mut nudged = start.clone();
        for site in &mut nudged.sites {
            let direction = random_matrix::<Complex64>(1, 3, &mut rng);
            for (letter, &amount) in direction.data.iter().enumerate() {
                let axis = std::array::from_fn(|i| f64::from(i == letter));
                site.add_scaled(NUDGE * amount, &acted(site.clone(), Some(axis)));
            }
        }
        nudged.compress(self.truncation, workers)?;
        let energy = start.energy_of(terms, workers)?;
        let evolved = self.evolve(nudged, terms, workers)?;
        Ok(if energy <= evolved.0 { (energy, start) } else { evolved })
    }

    fn bytes(&self) -> usize {
        let n_qubits = self.strings.n_qubits();
        let bond = |cut| largest_bond(cut, n_qubits, self.truncation.max_bond);
        let state: usize = (0..n_qubits).map(|q| 2 * bond(q) * bond(q + 1)).sum();
        let on_one_site = 32 * bond(n_qubits / 2).pow(2);
        (STATES_HELD * state + on_one_site) * size_of::<Complex64>()
    }

    fn evolve(
        &self,
        mut state: Mps,
        terms: &[AxisProduct],
        workers: &Workers,
    ) -> Result<(f64, Mps)> {
        let least_gain = self.tolerance * self.coeffs.iter().map(|c| c * c).sum::<f64>().sqrt();
        let mut energy = state.energy_of(terms, workers)?;
        let mut time_step = self.time_step.min(LONGEST_STEP);
        let (mut n_halvings, mut at_last_halving) = (0, energy);
        for _ in 0..self.max_steps {
            let next = self.step(&state, terms, time_step, workers)?;
            self.n_done.fetch_add(1, Relaxed);
            let next_energy = next.energy_of(terms, workers)?;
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

    fn step(
        &self,
        state: &Mps,
        terms: &[AxisProduct],
        time_step: f64,
        workers: &Workers,
    ) -> Result<Mps> {
        let (mut state, mut centre) = (state.clone(), 0);
        let largest = terms.iter().fold(0.0, |largest, term| term.coeff.abs().max(largest));
        for term in terms.iter().chain(terms.iter().rev()) {
            let factor = -(time_step / 2.0 * (term.coeff / largest)).tanh();
            state.apply_gate(&mut centre, (term, factor), self.truncation, workers)?;
        }
        // A gate that is not unitary also changes the Schmidt values outside its span.
        state.compress(self.truncation, workers)?;
        Ok(state)
    }
}
