//! Pauli sums in a basis that is rotated qubit by qubit.
//!
//! Such a rotation keeps the qubits that a string acts on, and mixes all `3^k` strings on them.

use crate::bits::{BitRows, RowSet};
use crate::error::{Result, expect_count};
use crate::memory;
use crate::pauli::{Strings, check_term_count, factors, set_letter};

/// All the strings that rotating some given ones can produce.
///
/// They form one block for each set of qubits, numbered in base 3 by their letters.
pub struct Closure {
    n_qubits: usize,
    /// Each block's first string and its qubits.
    blocks: Vec<(usize, Vec<usize>)>,
    /// Where each of the given strings stands.
    positions: Vec<usize>,
    len: usize,
}

impl Closure {
    pub fn new(strings: &Strings) -> Result<(Self, Strings)> {
        let width = strings.width();
        let (mut supports, mut blocks) = (RowSet::new(width), Vec::new());
        let (mut positions, mut len) = (Vec::new(), 0usize);
        for string in strings.iter() {
            let mut support = string.to_vec();
            factors(string).for_each(|(qubit, _)| set_letter(&mut support, qubit, 0));
            let block = supports.insert(&support);
            if block == blocks.len() {
                let qubits: Vec<usize> = factors(string).map(|(qubit, _)| qubit).collect();
                let size = 3usize.saturating_pow(qubits.len() as u32);
                blocks.push((len, qubits));
                len = len.saturating_add(size);
                let advice = "A term on k qubits becomes 3^k terms; use the computational basis.";
                check_term_count(len, width, "The operator in a rotated basis", advice)?;
            }
            let digits = factors(string).zip(0..).map(|((_, letter), k)| letter * 3usize.pow(k));
            positions.push(blocks[block].0 + digits.sum::<usize>());
        }
        memory::ensure(2 * 8 * width * len, "The operator in a rotated basis")?;
        let mut rows = BitRows::new(width);
        for (support, (_, qubits)) in supports.rows().iter().zip(&blocks) {
            for mut digits in 0..3usize.pow(qubits.len() as u32) {
                let index = rows.push(support);
                for &qubit in qubits {
                    set_letter(rows.row_mut(index), qubit, digits % 3);
                    digits /= 3;
                }
            }
        }
        let n_qubits = strings.n_qubits();
        Ok((Self { n_qubits, blocks, positions, len }, Strings::new(n_qubits, rows)))
    }

    /// The coefficients on the closure once letter `a` of qubit `q` is `Σ_b frames[q][a][b] · b`.
    pub fn rotate_coeffs(&self, coeffs: &[f64], frames: &[f64]) -> Result<Vec<f64>> {
        expect_count("coefficients", self.positions.len(), coeffs.len())?;
        let mut values = vec![0.0; self.len];
        self.positions.iter().zip(coeffs).for_each(|(&position, c)| values[position] += c);
        self.transform(&mut values, frames, [1, 3])?;
        Ok(values)
    }

    /// The transpose: the given strings' moments, from the closure's in the rotated basis.
    pub fn restore_moments(&self, moments: &[f64], frames: &[f64]) -> Result<Vec<f64>> {
        expect_count("moments", self.len, moments.len())?;
        let mut values = moments.to_vec();
        self.transform(&mut values, frames, [3, 1])?;
        Ok(self.positions.iter().map(|&position| values[position]).collect())
    }

    /// `strides` steps through a qubit's matrix by output and by input.
    fn transform(&self, values: &mut [f64], frames: &[f64], strides: [usize; 2]) -> Result<()> {
        expect_count("entries in the frames", 9 * self.n_qubits, frames.len())?;
        for (first, qubits) in &self.blocks {
            let block = &mut values[*first..][..3usize.pow(qubits.len() as u32)];
            for (&qubit, digit) in qubits.iter().zip(0..) {
                let (frame, step) = (&frames[9 * qubit..][..9], 3usize.pow(digit));
                for part in block.chunks_exact_mut(3 * step) {
                    for offset in 0..step {
                        let old = [0, 1, 2].map(|from| part[offset + from * step]);
                        for to in 0..3 {
                            let term = |from: usize| {
                                frame[to * strides[0] + from * strides[1]] * old[from]
                            };
                            part[offset + to * step] = term(0) + term(1) + term(2);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
