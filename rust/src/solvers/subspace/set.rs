//! Sets of bitstrings in which `s ⊕ x` is quick to find.

use hashbrown::HashTable;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::bits::{BitRows, ones};
use crate::error::{Error, Result};
use crate::runtime::memory;
use crate::runtime::workers::Workers;

const MAX_BITSTRINGS: usize = 1 << 24;
/// Up to half of the bits can be their qubit's rarer value, and each of those takes four bytes.
const MAX_BITS: usize = 1 << 31;
/// A loop over bitstrings looks for an interrupt after this many.
pub(super) const ROWS_PER_CHECK: usize = 1 << 12;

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
    /// One bit for each ending of a hash, set if a bitstring has it.
    filter: Vec<u64>,
    /// For each qubit, the bitstrings that have its rarer value.
    minorities: Vec<Vec<u32>>,
}

impl Subspace {
    pub fn new(n_qubits: usize, words: &[u64], workers: &Workers) -> Result<Self> {
        let rows = BitRows::from_words(n_qubits, 1, words)?;
        let limit = MAX_BITSTRINGS.min(MAX_BITS / n_qubits.max(1));
        if rows.len() > limit {
            return Err(Error::TooLarge(format!(
                "The subspace is too large for memory: {} bitstrings, and the limit on \
                 {n_qubits} qubits is {limit}.",
                rows.len()
            )));
        }
        memory::ensure(40 * rows.len(), "The subspace")?;
        let hash = LinearHash::new(n_qubits);
        let mut hashes: Vec<u64> = Vec::with_capacity(rows.len());
        let mut table = HashTable::with_capacity(2 * rows.len());
        let mut n_ones = vec![0; n_qubits];
        for (index, row) in rows.iter().enumerate() {
            if index % ROWS_PER_CHECK == 0 {
                workers.check()?;
            }
            let own = hash.of(row);
            if table.find(own, |&other: &u32| rows.row(other as usize) == row).is_some() {
                return Err(Error::Invalid("The bitstrings must be distinct.".into()));
            }
            hashes.push(own);
            table.insert_unique(own, index as u32, |&other| hashes[other as usize]);
            ones(row.iter().copied()).for_each(|qubit| n_ones[qubit] += 1);
        }
        let minorities = find_minorities(&rows, &n_ones, workers)?;
        let mut filter = vec![0; rows.len().div_ceil(2).next_power_of_two()];
        for &hash in &hashes {
            let word = filter_word(hash, filter.len());
            filter[word] |= 1 << (hash % 64);
        }
        Ok(Self { n_qubits, rows, hash, hashes, table, filter, minorities })
    }

    pub fn dim(&self) -> usize {
        self.hashes.len()
    }

    /// The position of the bitstring with this hash and these words.
    #[inline(always)]
    pub(super) fn find(&self, hash: u64, words: impl Iterator<Item = u64> + Clone) -> Option<u32> {
        let row = |index: u32| self.rows.row(index as usize).iter().copied();
        self.table.find(hash, |&index| row(index).eq(words.clone())).copied()
    }

    /// Replaces `pairs` by the pairs of bitstrings that differ by `mask`, each pair once.
    ///
    /// Just one of a pair has the rarer value of any qubit in `mask`, so only those are looked up.
    /// The filter drops most of those without a partner, and has no branch to mispredict.
    pub(super) fn find_pairs(&self, mask: &[u64], pairs: &mut Vec<(u32, u32)>) {
        pairs.clear();
        let minorities = ones(mask.iter().copied()).map(|qubit| &self.minorities[qubit]);
        let Some(sources) = minorities.min_by_key(|members| members.len()) else { return };
        let (mask_hash, words) = (self.hash.of(mask), self.rows.words());
        let mut likely = [0; 256];
        for sources in sources.chunks(likely.len()) {
            let mut count = 0;
            for &from in sources {
                let hash = self.hashes[from as usize] ^ mask_hash;
                likely[count % likely.len()] = from;
                count +=
                    (self.filter[filter_word(hash, self.filter.len())] >> (hash % 64)) as usize & 1;
            }
            for &from in &likely[..count] {
                let hash = self.hashes[from as usize] ^ mask_hash;
                let found = if let &[mask] = mask {
                    let target = words[from as usize] ^ mask;
                    self.table.find(hash, |&to| words[to as usize] == target).copied()
                } else {
                    let source = self.rows.row(from as usize);
                    self.find(hash, source.iter().zip(mask).map(|(s, x)| s ^ x))
                };
                if let Some(to) = found {
                    pairs.push((from, to));
                }
            }
        }
    }
}

#[inline(always)]
fn filter_word(hash: u64, n_words: usize) -> usize {
    (hash >> 32) as usize & (n_words - 1)
}

fn find_minorities(rows: &BitRows, n_ones: &[usize], workers: &Workers) -> Result<Vec<Vec<u32>>> {
    let mut commonest = vec![0; rows.width()];
    let mut minorities = vec![Vec::new(); n_ones.len()];
    for (qubit, &count) in n_ones.iter().enumerate() {
        commonest[qubit / 64] |= u64::from(2 * count > rows.len()) << (qubit % 64);
        memory::reserve(&mut minorities[qubit], count.min(rows.len() - count), "The subspace")?;
    }
    for (index, row) in rows.iter().enumerate() {
        if index % ROWS_PER_CHECK == 0 {
            workers.check()?;
        }
        let rare = row.iter().zip(&commonest).map(|(word, common)| word ^ common);
        ones(rare).for_each(|qubit| minorities[qubit].push(index as u32));
    }
    Ok(minorities)
}
