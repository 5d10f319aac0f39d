//! Follows Pauli strings through the steps of a schedule, and records what each step does to them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cone::{ADVICE, Block, MAX_SLOTS, Run, check_size};
use super::schedule::{Action, MINUS_ONE, ONE, Schedule, Step};
use crate::bits::{BitRows, RowSet};
use crate::error::{Error, Result};
use crate::memory;
use crate::pauli::{Letter, anticommute, letter, set_letter, turn};
use crate::workers::Workers;

pub const ABSENT: u32 = u32::MAX;

/// The first slots begin as `start`. After the `runs`, each slot holds the term of its string.
pub struct Trace {
    pub start: Vec<f64>,
    pub runs: Vec<Run>,
    pub strings: BitRows,
}

/// Takes distinct `terms` through the steps that are wanted.
pub fn trace<'a>(
    schedule: &Schedule,
    terms: impl Iterator<Item = (&'a [u64], f64)>,
    is_wanted: impl Fn(&Step) -> bool,
    workers: &Workers,
) -> Result<Trace> {
    let mut tracer = Tracer::new(schedule.generators.width());
    let start = terms.map(|(string, coeff)| (tracer.add(string), coeff).1).collect();
    for level in &schedule.levels {
        let steps = level.iter().map(|&index| &schedule.steps[index]);
        let mut steps: Vec<_> =
            steps.filter(|step| is_wanted(step) && tracer.may_touch(step)).collect();
        // Steps at the edge of the cone multiply the terms most, so they should come last.
        steps.sort_by_cached_key(|step| Reverse(tracer.n_reached(step)));
        for step in steps {
            workers.check()?;
            tracer.apply(step, schedule)?;
        }
    }
    tracer.settle_signs();
    Ok(Trace { start, runs: tracer.runs, strings: tracer.strings })
}

struct Tracer {
    strings: BitRows,
    /// Every bit that any string has had, to pass over distant steps quickly.
    seen: Vec<u64>,
    /// Slots whose sign a Clifford gate has changed, and which have yet to be negated.
    negated: Vec<bool>,
    runs: Vec<Run>,
    n_indices: usize,
    /// The size in bytes up to which the memory has been asked for.
    ensured: usize,
}

impl Tracer {
    fn new(width: usize) -> Self {
        let (strings, seen) = (BitRows::new(width), vec![0; width]);
        Self { strings, seen, negated: Vec::new(), runs: Vec::new(), n_indices: 0, ensured: 0 }
    }

    fn add(&mut self, string: &[u64]) -> u32 {
        self.seen.iter_mut().zip(string).for_each(|(seen, word)| *seen |= word);
        self.strings.push(string) as u32
    }

    fn may_touch(&self, step: &Step) -> bool {
        step.axes.iter().any(|&(qubit, _)| letter(&self.seen, qubit).is_some())
    }

    fn n_reached(&self, step: &Step) -> usize {
        match step.action {
            Action::Fused { qubit, .. } => {
                self.strings.iter().filter(|string| letter(string, qubit).is_some()).count()
            }
            _ => 0,
        }
    }

    fn apply(&mut self, step: &Step, schedule: &Schedule) -> Result<()> {
        match &step.action {
            Action::Fused { qubit, rotations } => {
                let reach = [0, 1, 2].map(|letter| reach(letter, rotations));
                let place = |string: &mut [u64]| {
                    let found = letter(string, *qubit).filter(|&l| reach[l] != 1 << l)?;
                    set_letter(string, *qubit, 0);
                    Some(found)
                };
                let member = |string: &mut [u64], letter| set_letter(string, *qubit, letter);
                self.mix(step.entry, &reach, place, member)
            }
            &Action::Rotation { gate, .. } => {
                // A pair is `(P, Q)` with `iGP = +Q`, and is known by its `P`.
                let generator = schedule.generators.row(gate);
                let place = |string: &mut [u64]| {
                    anticommute(string, generator).then(|| {
                        let is_second = turn(string, generator);
                        if !is_second {
                            turn(string, generator);
                        }
                        usize::from(is_second)
                    })
                };
                let member = |string: &mut [u64], position| {
                    if position == 1 {
                        turn(string, generator);
                    }
                };
                self.mix(step.entry, &[0b11; 2], place, member)
            }
            &Action::Clifford { gate, quarter_turns } => {
                self.rename(schedule.generators.row(gate), quarter_turns);
                Ok(())
            }
        }
    }

    /// Records a step whose matrix takes position `i` of a tuple to the positions in `reach[i]`.
    ///
    /// `place` turns a string into its tuple's first and returns its position, or `None` if the step
    /// leaves it alone. `member` goes from a tuple's first string to the one at a position.
    fn mix(
        &mut self,
        entry: u32,
        reach: &[u8],
        place: impl Fn(&mut [u64]) -> Option<usize>,
        member: impl Fn(&mut [u64], usize),
    ) -> Result<()> {
        let width = self.strings.width();
        let (mut firsts, mut tuples) = (RowSet::new(width), Vec::new());
        let mut string = vec![0; width];
        for slot in 0..self.strings.len() {
            string.copy_from_slice(self.strings.row(slot));
            if let Some(position) = place(&mut string) {
                let index = firsts.insert(&string);
                tuples.resize(firsts.rows().len(), [ABSENT; 3]);
                tuples[index][position] = slot as u32;
            }
        }
        if tuples.is_empty() {
            return Ok(());
        }
        self.settle_signs();
        // Tuples with the same positions filled share a block.
        let mut runs = BTreeMap::new();
        for (first, tuple) in firsts.rows().iter().zip(tuples) {
            let filled = (0..3).filter(|&i| tuple[i] != ABSENT).fold(0, |mask, i| mask | 1 << i);
            let (run, positions) = runs.entry(filled).or_insert_with(|| {
                let (block, positions) = block_for(entry, reach, filled);
                (Run { block, slots: Vec::new() }, positions)
            });
            for &position in positions.iter() {
                let mut slot = tuple[position];
                if slot == ABSENT {
                    string.copy_from_slice(first);
                    member(&mut string, position);
                    slot = self.add(&string);
                }
                run.slots.push(slot);
            }
            self.n_indices += positions.len();
            self.check_size()?;
        }
        self.runs.extend(runs.into_values().map(|(run, _)| run));
        Ok(())
    }

    fn check_size(&mut self) -> Result<()> {
        if self.strings.len() > MAX_SLOTS {
            return Err(Error::TooLarge(format!(
                "The plan is too large for memory: one light cone needs more than the limit of \
                 {MAX_SLOTS} Pauli terms. {ADVICE}"
            )));
        }
        check_size(self.strings.len(), self.strings.width(), self.n_indices)?;
        let bytes = size_of_val(self.strings.words()) + 4 * self.n_indices;
        if bytes > self.ensured {
            self.ensured = bytes + bytes / 4;
            // A list doubles as it grows, and a step or the finished cone copies it.
            memory::ensure(3 * self.ensured, "The plan")?;
        }
        Ok(())
    }

    fn rename(&mut self, generator: &[u64], quarter_turns: u8) {
        self.negated.resize(self.strings.len(), false);
        for (slot, negated) in self.negated.iter_mut().enumerate() {
            let string = self.strings.row_mut(slot);
            if anticommute(string, generator) {
                (0..quarter_turns).for_each(|_| *negated ^= turn(string, generator));
                self.seen.iter_mut().zip(string).for_each(|(seen, word)| *seen |= *word);
            }
        }
    }

    fn settle_signs(&mut self) {
        let negated = self.negated.drain(..).zip(0..).filter(|&(negated, _)| negated);
        let slots: Vec<u32> = negated.map(|(_, slot)| slot).collect();
        if !slots.is_empty() {
            self.n_indices += slots.len();
            self.runs.push(Run { block: Block::scalar(MINUS_ONE), slots });
        }
    }
}

/// The letters, as a mask, into which `rotations` can turn `letter`.
fn reach(letter: Letter, rotations: &[(Letter, usize)]) -> u8 {
    rotations.iter().fold(1 << letter, |reached, &(axis, _)| {
        let plane = 0b111 ^ 1 << axis;
        if reached & plane == 0 { reached } else { reached | plane }
    })
}

/// The block for tuples whose `filled` positions hold terms, and its outputs' positions.
fn block_for(entry: u32, reach: &[u8], filled: u8) -> (Block, Vec<usize>) {
    let dim = reach.len();
    let within = |mask: u8| (0..dim).filter(move |i| mask >> i & 1 == 1);
    let reached = within(filled).fold(0, |mask, i| mask | reach[i]);
    let positions: Vec<usize> = within(filled).chain(within(reached & !filled)).collect();
    let mut entries = [[ONE; 3]; 3];
    for (row, from) in entries.iter_mut().zip(within(filled)) {
        for (cell, to) in row.iter_mut().zip(&positions) {
            *cell = entry + (from * dim + to) as u32;
        }
    }
    let block = Block { n_in: filled.count_ones() as u8, n_out: positions.len() as u8, entries };
    (block, positions)
}
