//! Sets of bitstrings in which `s ⊕ x` is quick to find.

use hashbrown::HashTable;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::bits::{BitRows, bit, ones};
use crate::error::{Error, Result};

pub const MAX_BITSTRINGS: usize = 1 << 24;

/// A hash with `h(a ⊕ b) = h(a) ⊕ h(b)`, so a neighbour's hash costs one operation at any width.
pub struct LinearHash(Vec<u64>);

impl LinearHash {
    pub fn new(n_qubits: usize) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(0);
        Self((0..n_qubits).map(|_| rng.random()).collect())
    }

    pub fn of(&self, bitstring: &[u64]) -> u64 {
        ones(bitstring.iter().copied()).fold(0, |hash, qubit| hash ^ self.0[qubit])
    }
}

/// Distinct bitstrings, in the order given.
pub struct Subspace {
    pub(super) n_qubits: usize,
    pub(super) rows: BitRows,
    pub(super) hash: LinearHash,
    pub(super) hashes: Vec<u64>,
    table: HashTable<u32>,
    /// For each qubit, the bitstrings that have its rarer value.
    minorities: Vec<Vec<u32>>,
}

impl Subspace {
    pub fn new(n_qubits: usize, words: &[u64]) -> Result<Self> {
        let rows = BitRows::from_words(n_qubits, 1, words)?;
        if rows.len() > MAX_BITSTRINGS {
            return Err(Error::TooLarge(format!(
                "The subspace is too large for memory: {} bitstrings, and the limit is \
                 {MAX_BITSTRINGS}.",
                rows.len()
            )));
        }
        let hash = LinearHash::new(n_qubits);
        let hashes: Vec<u64> = rows.iter().map(|row| hash.of(row)).collect();
        let mut table = HashTable::with_capacity(2 * rows.len());
        let mut n_ones = vec![0; n_qubits];
        for (index, (row, &hash)) in rows.iter().zip(&hashes).enumerate() {
            if table.find(hash, |&other: &u32| rows.row(other as usize) == row).is_some() {
                return Err(Error::Invalid("The bitstrings must be distinct.".into()));
            }
            table.insert_unique(hash, index as u32, |&other| hashes[other as usize]);
            ones(row.iter().copied()).for_each(|qubit| n_ones[qubit] += 1);
        }
        let minority = |(qubit, &n_ones): (usize, &usize)| {
            let rarer = 2 * n_ones <= rows.len();
            let members = rows.iter().zip(0..).filter(|(row, _)| bit(row, qubit) == rarer);
            members.map(|(_, index)| index).collect()
        };
        let minorities = n_ones.iter().enumerate().map(minority).collect();
        Ok(Self { n_qubits, rows, hash, hashes, table, minorities })
    }

    pub fn dim(&self) -> usize {
        self.hashes.len()
    }

    /// Replaces `pairs` by the pairs of bitstrings that differ by `mask`, each pair once.
    ///
    /// Just one of a pair has the rarer value of any qubit in `mask`, so only those are looked up.
    #[inline(always)]
    pub(super) fn find_pairs(&self, mask: &[u64], pairs: &mut Vec<(u32, u32)>) {
        pairs.clear();
        let minorities = ones(mask.iter().copied()).map(|qubit| &self.minorities[qubit]);
        let mask_hash = self.hash.of(mask);
        for &from in minorities.min_by_key(|members| members.len()).into_iter().flatten() {
            let source = self.rows.row(from as usize);
            let is_partner = |&to: &u32| {
                self.rows
                    .row(to as usize)
                    .iter()
                    .zip(source)
                    .zip(mask)
                    .all(|((t, s), x)| *t == s ^ x)
            };
            if let Some(&to) = self.table.find(self.hashes[from as usize] ^ mask_hash, is_partner) {
                pairs.push((from, to));
            }
        }
    }
}
