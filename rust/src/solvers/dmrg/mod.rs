//! One-site DMRG with a perturbed density matrix (White, 2005).
//!
//! The basis kept at a bond also spans what the terms across it make of the state. That lets bonds
//! grow, and carries a long-range term's correlations over sites on which it does not act.

mod excited;
mod krylov;
mod penalty;
mod sweep;

use std::sync::atomic::AtomicUsize;

use num_complex::Complex64;

use crate::error::{Result, expect_count};
use crate::pauli::{Strings, n_y};
use crate::runtime::workers::Workers;
use crate::tensor::chain::{Mps, largest_bond};
use crate::tensor::check_memory;
use crate::tensor::mpo::Mpo;
use crate::tensor::scalar::Scalar;
use penalty::Penalty;
use sweep::{MAX_KRYLOV_STEPS, Sweeper};

/// An imaginary part this small, in a tensor of a canonical state, is rounding error.
const NEGLIGIBLE: f64 = 1e-14;

pub struct Dmrg<'a> {
    pub strings: &'a Strings,
    pub mpo: &'a Mpo,
    pub coeffs: &'a [f64],
    pub max_bond: usize,
    /// Stop when a sweep moves the energy by less than this, relative to the norm of `coeffs`.
    pub tolerance: f64,
    pub max_sweeps: usize,
    /// The random states that are tried beside the start.
    pub n_random: usize,
    /// In bytes.
    pub max_memory: usize,
    pub seed: u64,
    /// Counts the sweeps as they end, for a progress bar.
    pub n_done: &'a AtomicUsize,
}

impl Dmrg<'_> {
    /// Finds `n_states` orthogonal states, lowest first. The first is never above `start`.
    ///
    /// The arithmetic is real if the operator and `start` both are.
    pub fn solve(
        &self,
        start: &Mps,
        n_states: usize,
        workers: &Workers,
    ) -> Result<Vec<(f64, Mps)>> {
        self.mpo.check_problem(self.coeffs, start)?;
        expect_count("strings", self.coeffs.len(), self.strings.len())?;
        let mut entries = start.sites.iter().flat_map(|site| &site.data);
        match self.real_coeffs() {
            Some(coeffs) if entries.all(|entry| entry.im.abs() <= NEGLIGIBLE) => {
                self.solve_in::<f64>(&coeffs, start, n_states, workers)
            }
            _ => self.solve_in::<Complex64>(self.coeffs, start, n_states, workers),
        }
    }

    /// Each coefficient times `i` for each `Y` of its string, if all of those are real.
    fn real_coeffs(&self) -> Option<Vec<f64>> {
        let with_phase = |(string, &coeff): (&[u64], &f64)| match n_y(string) % 4 {
            0 => Some(coeff),
            2 => Some(-coeff),
            _ => (coeff == 0.0).then_some(0.0),
        };
        self.strings.iter().zip(self.coeffs).map(with_phase).collect()
    }

    fn solve_in<T: Scalar>(
        &self,
        coeffs: &[f64],
        start: &Mps,
        n_states: usize,
        workers: &Workers,
    ) -> Result<Vec<(f64, Mps)>> {
        let bytes = self.bytes_needed::<T>(n_states);
        check_memory(bytes, self.max_memory, "DMRG")?;
        let workers = workers.at_most(self.max_memory / bytes);
        let sweeper = Sweeper::new(self, coeffs, n_states > 1);
        if n_states > 1 {
            return excited::lowest_states::<T>(&sweeper, start, n_states, &workers);
        }
        let (energy, state) =
            sweeper.search(start.cast::<T>(), self.n_random, &Penalty::default(), &workers)?;
        Ok(vec![(energy, state.cast())])
    }

    /// The most that the sweeps from one start can hold, with every state that is kept meanwhile.
    fn bytes_needed<T>(&self, n_states: usize) -> usize {
        let n_qubits = self.mpo.n_qubits();
        let site = |cut| 2 * largest_bond(cut, n_qubits, self.max_bond).pow(2);
        let state: usize = (1..=n_qubits).map(site).sum();
        // The density matrix and its factorisation take as much as a dozen tensors.
        let on_one_site = (MAX_KRYLOV_STEPS + 12) * site(n_qubits / 2);
        let n_copies = 3 + self.n_random + 8 * (n_states - 1);
        size_of::<T>() * (self.mpo.workspace(self.max_bond) + on_one_site + n_copies * state)
            + size_of::<Complex64>() * n_states * state
    }
}
