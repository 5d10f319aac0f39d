//! Replays a plan on a batch: tasks of rows go to threads, and their rows to SIMD lanes.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::lanes::Buffer;
use super::matrices::{fill_slopes, fill_table, load_angles};
use super::plan::Plan;
use super::replay;
use crate::error::{Result, expect_count};
use crate::workers::{Workers, split};

/// Tasks hold whole vectors of the widest instruction set.
const WIDEST: usize = 8;
/// A cone is summed over this many vectors of rows at most before its lanes are added up. More would
/// save additions, but push the rows' matrices out of the second-level cache.
const VECTORS_PER_SUM: usize = 8;
/// Bounds on the partial sums of one call, on their values, and on the vectors of a task's matrices.
const MAX_PARTIAL_SUMS: usize = 64;
const MAX_PARTIAL_VALUES: usize = 1 << 25;
const MAX_TABLE_VECTORS: usize = 1 << 20;
/// A task should do about this many updates, or starting a thread would cost more than it saves.
const UPDATES_PER_TASK: usize = 1 << 17;

/// One row of angles per data row, stored row by row.
#[derive(Clone, Copy)]
pub struct Angles<'a> {
    pub values: &'a [f64],
    pub n_rows: usize,
}

impl Angles<'_> {
    fn rows(self, rows: Range<usize>, n_angles: usize) -> Self {
        let rows = rows.start..rows.end.min(self.n_rows);
        Self {
            values: &self.values[rows.start * n_angles..rows.end * n_angles],
            n_rows: rows.len(),
        }
    }
}

#[derive(Default)]
struct Scratch {
    sines: Buffer,
    cosines: Buffer,
    tables: Buffer,
    slots: Buffer,
    sums: Buffer,
    gradient: Buffer,
    adjoints: Buffer,
    slopes: Buffer,
}

impl Plan {
    /// The coefficients of `Σ_k weights[k] · U_k† A U_k` on the plan's strings.
    pub fn weighted_sum(
        &self,
        angles: Angles,
        weights: &[f64],
        arch: Arch,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        self.check(angles)?;
        expect_count("weights, one per row", angles.n_rows, weights.len())?;
        let n_vectors = angles.n_rows.div_ceil(WIDEST);
        let n_tasks = n_vectors.div_ceil(VECTORS_PER_SUM.max(self.vectors_per_task()));
        // An even count keeps two cores equally busy.
        let n_tasks = if n_tasks > 1 { n_tasks.next_multiple_of(2) } else { n_tasks };
        let n_tasks = n_tasks.min(MAX_PARTIAL_SUMS).min(MAX_PARTIAL_VALUES / self.n_terms.max(1));
        let partial_sums =
            workers.map_with(split(n_vectors, n_tasks), Scratch::default, |scratch, vectors| {
                let first = vectors.start * WIDEST;
                let angles = angles.rows(first..vectors.end * WIDEST, self.n_angles());
                let weights = &weights[first..][..angles.n_rows];
                arch.dispatch(SumTask { plan: self, angles, weights, scratch, workers })
            })?;
        let mut partial_sums = partial_sums.into_iter();
        let mut total = partial_sums.next().unwrap_or_else(|| vec![0.0; self.n_terms]);
        for partial in partial_sums {
            total.iter_mut().zip(partial).for_each(|(total, part)| *total += part);
        }
        Ok(total)
    }

    /// Writes each row's `⟨U†AU⟩` in the state with these `moments` on the plan's strings.
    ///
    /// If `slopes` is given, it receives the derivatives by the angles, in the shape of `angles`.
    pub fn expectation(
        &self,
        angles: Angles,
        moments: &[f64],
        values: &mut [f64],
        mut slopes: Option<&mut [f64]>,
        arch: Arch,
        workers: &Workers,
    ) -> Result<()> {
        self.check(angles)?;
        expect_count("moments", self.n_terms, moments.len())?;
        expect_count("values", angles.n_rows, values.len())?;
        if let Some(slopes) = &slopes {
            expect_count("slopes", angles.values.len(), slopes.len())?;
        }
        let moments: Vec<f64> = self.output_terms.iter().map(|&t| moments[t as usize]).collect();
        let task_rows = self.vectors_per_task() * WIDEST;
        let tasks = values.chunks_mut(task_rows).enumerate().map(|(index, values)| {
            let angles = angles.rows(index * task_rows..(index + 1) * task_rows, self.n_angles());
            let slopes = slopes.as_mut().and_then(|rest| rest.split_off_mut(..angles.values.len()));
            (angles, values, slopes)
        });
        workers.map_with(tasks, Scratch::default, |scratch, (angles, values, slopes)| {
            arch.dispatch(ValueTask {
                plan: self,
                angles,
                moments: &moments,
                values,
                slopes,
                scratch,
            })
        })?;
        Ok(())
    }

    fn check(&self, angles: Angles) -> Result<()> {
        expect_count("angles", angles.n_rows * self.n_angles(), angles.values.len())
    }

    fn vectors_per_task(&self) -> usize {
        let per_vector = self.output_terms.len() + 8 * self.schedule.n_entries;
        UPDATES_PER_TASK.div_ceil(per_vector)
    }

    fn most_slots(&self) -> usize {
        self.cones.iter().map(|cone| cone.n_slots).max().unwrap_or(0)
    }
}

struct SumTask<'a> {
    plan: &'a Plan,
    angles: Angles<'a>,
    weights: &'a [f64],
    scratch: &'a mut Scratch,
    workers: &'a Workers<'a>,
}

impl WithSimd for SumTask<'_> {
    type Output = Result<Vec<f64>>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { plan, angles, weights, scratch, workers } = self;
        let (n_angles, n_entries, lanes) = (plan.n_angles(), plan.schedule.n_entries, S::F64_LANES);
        let n_tables = (MAX_TABLE_VECTORS / n_entries).clamp(1, VECTORS_PER_SUM * WIDEST / lanes);
        let sines = scratch.sines.vectors::<S>(n_angles);
        let cosines = scratch.cosines.vectors::<S>(n_angles);
        let tables = scratch.tables.vectors::<S>(n_tables * n_entries);
        let slots = scratch.slots.vectors::<S>(plan.most_slots());
        let mut coeffs = vec![0.0; plan.n_terms];
        for (chunk, weights) in weights.chunks(n_tables * lanes).enumerate() {
            workers.check()?;
            let firsts =
                (chunk * n_tables * lanes..).step_by(lanes).take(weights.len().div_ceil(lanes));
            for (first, table) in firsts.zip(tables.chunks_exact_mut(n_entries)) {
                load_angles(
                    simd,
                    angles.rows(first..first + lanes, n_angles).values,
                    sines,
                    cosines,
                )?;
                fill_table(simd, &plan.schedule, sines, cosines, table);
            }
            let mut terms = plan.output_terms.iter();
            for cone in &plan.cones {
                let sums = scratch.sums.vectors::<S>(cone.n_outputs);
                for (weights, table) in weights.chunks(lanes).zip(tables.chunks_exact(n_entries)) {
                    let weights = simd.partial_load_f64s(weights);
                    replay::accumulate(simd, cone, table, weights, slots, sums);
                }
                // This leaves the sums at zero for the next cone.
                for (sum, &term) in sums.iter_mut().zip(&mut terms) {
                    coeffs[term as usize] += simd.reduce_sum_f64s(*sum);
                    *sum = simd.splat_f64s(0.0);
                }
            }
        }
        Ok(coeffs)
    }
}

struct ValueTask<'a> {
    plan: &'a Plan,
    angles: Angles<'a>,
    /// One for each output of each cone.
    moments: &'a [f64],
    values: &'a mut [f64],
    slopes: Option<&'a mut [f64]>,
    scratch: &'a mut Scratch,
}

impl WithSimd for ValueTask<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { plan, angles, moments, values, mut slopes, scratch } = self;
        let (n_angles, n_entries, lanes) = (plan.n_angles(), plan.schedule.n_entries, S::F64_LANES);
        let sines = scratch.sines.vectors::<S>(n_angles);
        let cosines = scratch.cosines.vectors::<S>(n_angles);
        let table = scratch.tables.vectors::<S>(n_entries);
        let slots = scratch.slots.vectors::<S>(plan.most_slots());
        for (first, values) in (0..).step_by(lanes).zip(values.chunks_mut(lanes)) {
            load_angles(simd, angles.rows(first..first + lanes, n_angles).values, sines, cosines)?;
            fill_table(simd, &plan.schedule, sines, cosines, table);
            let (mut total, mut moments) = (simd.splat_f64s(0.0), moments);
            if let Some(slopes) = &mut slopes {
                let gradient = scratch.gradient.vectors::<S>(n_entries);
                let adjoints = scratch.adjoints.vectors::<S>(slots.len());
                gradient.fill(total);
                for cone in &plan.cones {
                    let tables = (&*table, &mut *gradient);
                    let value =
                        replay::value_and_gradient(simd, cone, tables, moments, (slots, adjoints));
                    (total, moments) = (simd.add_f64s(total, value), &moments[cone.n_outputs..]);
                }
                let columns = scratch.slopes.vectors::<S>(n_angles);
                fill_slopes(simd, &plan.schedule, (sines, cosines), (table, gradient), columns);
                let columns: &[f64] = bytemuck::cast_slice(columns);
                for lane in 0..values.len() {
                    let row = &mut slopes[(first + lane) * n_angles..][..n_angles];
                    for (slope, column) in row.iter_mut().zip(columns.chunks_exact(lanes)) {
                        *slope = column[lane];
                    }
                }
            } else {
                for cone in &plan.cones {
                    let value = replay::value(simd, cone, table, moments, slots);
                    (total, moments) = (simd.add_f64s(total, value), &moments[cone.n_outputs..]);
                }
            }
            simd.partial_store_f64s(values, total);
        }
        Ok(())
    }
}
