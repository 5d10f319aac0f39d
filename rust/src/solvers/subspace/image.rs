//! The amplitudes of `(H + shift)ψ` for a sparse `ψ`, on its own bitstrings and beyond them.

use hashbrown::HashTable;
use num_complex::Complex64;
use pulp::Arch;

use super::elements::{Elements, Group};
use super::set::Subspace;
use crate::error::{Result, expect_count};
use crate::runtime::lanes::vectorised;
use crate::runtime::memory;
use crate::runtime::workers::{Workers, split};

/// A bucket's bounds fit the second-level cache, and its loops are long enough to be predicted.
const PRODUCTS_PER_BUCKET: usize = 1 << 16;
const MAX_BOUNDS: usize = 1 << 18;
/// Covers the rounding in a bound.
const MARGIN: f64 = 1.0 - 1e-6;
const LOOKUPS_PER_CHECK: usize = 1 << 16;
const PRODUCTS_PER_TASK: usize = 1 << 18;
/// Each task adds up a vector of its own. Beyond two, they hold at most this many values together.
const MAX_PARTIAL_SUMS: usize = 1 << 20;
const MAX_TASKS: usize = 8;

/// The bitstring that `group` reaches from `source`.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    hash: u64,
    pub amplitude: Complex64,
    pub source: u32,
    pub group: u32,
}

pub(super) struct Image<'a> {
    elements: &'a Elements<'a>,
    subspace: &'a Subspace,
    amplitudes: &'a [Complex64],
    sizes: Vec<f64>,
    /// Each group's hash, and a bound on its elements.
    masks: Vec<(u64, f64)>,
    /// The amplitude on each of the subspace's bitstrings, and its bound without the diagonal.
    within: Vec<(Complex64, f64)>,
}

impl<'a> Image<'a> {
    pub fn new(
        elements: &'a Elements<'a>,
        shift: f64,
        (subspace, amplitudes): (&'a Subspace, &'a [Complex64]),
        workers: &Workers,
    ) -> Result<Self> {
        expect_count("qubits in the state", elements.groups.n_qubits, subspace.n_qubits)?;
        expect_count("amplitudes", subspace.dim(), amplitudes.len())?;
        let (groups, dim) = (&elements.groups.groups, subspace.dim());
        let max_tasks = (MAX_PARTIAL_SUMS / dim.max(1)).clamp(2, MAX_TASKS);
        let n_tasks = (groups.len() * dim / PRODUCTS_PER_TASK).min(max_tasks);
        memory::ensure(32 * (n_tasks + 3) * dim, "Applying the operator")?;
        let sizes: Vec<_> = amplitudes.iter().map(|amplitude| amplitude.norm()).collect();
        let summary = |group: &Group| (subspace.hash.of(&group.mask), elements.bound(group));
        let masks: Vec<_> = groups.iter().map(summary).collect();
        let parts = workers.map_with(split(groups.len(), n_tasks), Vec::new, |pairs, task| {
            let (mut part, mut pace) = (vec![(Complex64::ZERO, 0.0); dim], Pace::new(workers));
            for (group, &(_, most)) in groups[task.clone()].iter().zip(&masks[task]) {
                subspace.find_pairs(&group.mask, pairs);
                pace.count(dim)?;
                vectorised(
                    Arch::new(),
                    #[inline(always)]
                    || {
                        for (from, to) in pairs.iter().map(|&(a, b)| (a as usize, b as usize)) {
                            pace.count(group.patches.len())?;
                            let element = elements.element(group, subspace.rows.row(from));
                            part[to].0 += element * amplitudes[from];
                            part[to].1 += most * sizes[from];
                            part[from].0 += element.conj() * amplitudes[to];
                            part[from].1 += most * sizes[to];
                        }
                        Result::Ok(())
                    },
                )?;
            }
            Ok(part)
        })?;
        let energies = elements.diagonal(&subspace.rows, workers)?;
        let total = |k: usize| {
            let own = ((energies[k] + shift) * amplitudes[k], 0.0);
            parts.iter().fold(own, |sum, part| (sum.0 + part[k].0, sum.1 + part[k].1))
        };
        let within = (0..dim).map(total).collect();
        Ok(Self { elements, subspace, amplitudes, sizes, masks, within })
    }

    /// The amplitudes on the subspace's own bitstrings.
    pub fn within(&self) -> impl Iterator<Item = Reached> {
        let sums = self.within.iter().zip(&self.subspace.hashes).zip(0..);
        sums.map(|((&(amplitude, _), &hash), source)| Reached { hash, amplitude, source, group: 0 })
    }

    /// The words of the bitstring.
    #[inline(always)]
    pub fn target(&self, reached: &Reached) -> impl Iterator<Item = u64> + Clone + use<'a> {
        let mask = &self.elements.groups.groups[reached.group as usize].mask;
        self.subspace.rows.row(reached.source as usize).iter().zip(mask).map(|(s, x)| s ^ x)
    }

    /// Hands `take` the amplitudes on other bitstrings that are `wanted`, a bucket at a time.
    ///
    /// The hash is linear, so the products that land in one bucket of hashes can be listed directly.
    /// Buckets are summed one by one, and memory does not grow with the number of products.
    ///
    /// A first pass bounds the sums whose hashes end alike, and those below `least` are skipped.
    pub fn beyond<T: Send>(
        &self,
        wanted: impl Fn(&Reached) -> bool + Sync,
        least: impl Fn() -> f64 + Sync,
        take: impl Fn(&[Reached]) -> T + Sync,
        workers: &Workers,
    ) -> Result<Vec<T>> {
        let Self { elements, subspace, amplitudes, sizes, masks, within } = self;
        let (groups, dim) = (&elements.groups.groups, subspace.dim());
        let n_buckets = (groups.len() * dim / PRODUCTS_PER_BUCKET).min(dim / 8).next_power_of_two();
        // The hash table uses the lowest and highest bits, so buckets take those between.
        let bucket_of = |hash: u64| (hash >> 32) as usize & (n_buckets - 1);
        let mut sources = vec![Vec::new(); n_buckets];
        for ((&hash, &size), index) in subspace.hashes.iter().zip(sizes).zip(0u32..) {
            sources[bucket_of(hash)].push(Source { hash: hash as u32, index, size });
        }
        let longest = sources.iter().map(Vec::len).max().unwrap_or(0);
        let n_bounds = (groups.len() * dim / n_buckets / 4).min(MAX_BOUNDS).next_power_of_two();

        let scratch =
            || (HashTable::new(), Vec::<Reached>::new(), vec![0.0; n_bounds], vec![0; longest]);
        workers.map_with(0..n_buckets, scratch, |(table, sums, bounds, passed), bucket| {
            table.clear();
            sums.clear();
            let (least, mut pace) = (least() * MARGIN, Pace::new(workers));
            let sources_of = |mask_hash: u64| &sources[bucket ^ bucket_of(mask_hash)];
            bounds.fill(0.0);
            for &(mask_hash, most) in &masks[1..] {
                add_bounds(bounds, sources_of(mask_hash), mask_hash, most);
            }
            // The products that stay in the subspace are the largest, and are already summed.
            for source in &sources[bucket] {
                bounds[source.ending(0, n_bounds)] -= within[source.index as usize].1 * MARGIN;
            }
            vectorised(
                Arch::new(),
                #[inline(always)]
                || {
                    for ((group, &(mask_hash, _)), index) in
                        groups.iter().zip(masks).zip(0..).skip(1)
                    {
                        for &source in pass(bounds, sources_of(mask_hash), mask_hash, least, passed)
                        {
                            pace.count(group.patches.len())?;
                            let hash = subspace.hashes[source as usize] ^ mask_hash;
                            let element =
                                elements.element(group, subspace.rows.row(source as usize));
                            let amplitude = element * amplitudes[source as usize];
                            let new = Reached { hash, amplitude, source, group: index };
                            if element == Complex64::ZERO || !wanted(&new) {
                                continue;
                            }
                            let is_same = |&k: &u32| {
                                let old = &sums[k as usize];
                                old.hash == hash && self.target(old).eq(self.target(&new))
                            };
                            if let Some(&k) = table.find(hash, is_same) {
                                sums[k as usize].amplitude += amplitude;
                            } else {
                                let hasher = |&k: &u32| sums[k as usize].hash;
                                table.insert_unique(hash, sums.len() as u32, hasher);
                                sums.push(new);
                            }
                        }
                    }
                    Result::Ok(())
                },
            )?;
            sums.retain(|sum| subspace.find(sum.hash, self.target(sum)).is_none());
            Ok(take(sums))
        })
    }
}

/// Looks for an interrupt every so many look-ups, since one element can take thousands.
struct Pace<'a> {
    workers: &'a Workers<'a>,
    n_lookups: usize,
}

impl<'a> Pace<'a> {
    fn new(workers: &'a Workers<'a>) -> Self {
        Self { workers, n_lookups: 0 }
    }

    #[inline(always)]
    fn count(&mut self, n_lookups: usize) -> Result<()> {
        self.n_lookups += n_lookups;
        if self.n_lookups < LOOKUPS_PER_CHECK {
            return Ok(());
        }
        self.n_lookups = 0;
        self.workers.check()
    }
}

/// A bitstring of the subspace, with the low half of its hash and the size of its amplitude.
#[derive(Clone)]
struct Source {
    hash: u32,
    index: u32,
    size: f64,
}

impl Source {
    /// Which bound its product with a group adds to.
    #[inline(always)]
    fn ending(&self, mask_hash: u64, n_bounds: usize) -> usize {
        (self.hash ^ mask_hash as u32) as usize & (n_bounds - 1)
    }
}

// These two loops see every product. Inlined, they would lose their registers to the rest.
#[inline(never)]
fn add_bounds(bounds: &mut [f64], sources: &[Source], mask_hash: u64, most: f64) {
    assert!(!bounds.is_empty());
    for source in sources {
        bounds[source.ending(mask_hash, bounds.len())] += most * source.size;
    }
}

/// The sources whose products' bounds are not below `least`, which are written to `passed`.
#[inline(never)]
fn pass<'a>(
    bounds: &[f64],
    sources: &[Source],
    mask_hash: u64,
    least: f64,
    passed: &'a mut [u32],
) -> &'a [u32] {
    assert!(!bounds.is_empty());
    let mut count = 0;
    for source in sources {
        passed[count] = source.index;
        count += 1 - usize::from(bounds[source.ending(mask_hash, bounds.len())] < least);
    }
    &passed[..count]
}
