//! A circuit and a readout, compiled.

use std::ops::Range;
use std::sync::OnceLock;

use super::cone::{Cone, check_size};
use super::fold::FoldedCone;
use super::forecast::check_cones;
use super::schedule::Schedule;
use crate::bits::RowSet;
use crate::error::{Result, expect_count};
use crate::memory;
use crate::pauli::Strings;
use crate::workers::Workers;

/// Everything about `U†AU` that does not depend on the angles.
pub struct Plan {
    pub(super) schedule: Schedule,
    pub(super) cones: Vec<Cone>,
    /// For each output of each cone in turn, the term of the plan that it adds to.
    pub(super) output_terms: Vec<u32>,
    pub(super) n_terms: usize,
    readout: (Strings, Vec<f64>),
    /// The terms of the readout in each cone.
    groups: Vec<Range<usize>>,
    folded: OnceLock<Option<Vec<FoldedCone>>>,
}

impl Plan {
    /// Compiles the gates `generators`, in time order, against a readout of distinct strings.
    ///
    /// Gate `g` turns by `quarter_turns[g]` times π/2, or, if that is `None`, by the next column of
    /// angles. Returns the plan and the strings that `U†AU` can hold.
    ///
    /// # Errors
    /// [`crate::error::Error::TooLarge`] as soon as the terms outgrow a limit.
    pub fn compile(
        generators: Strings,
        quarter_turns: &[Option<u8>],
        readout: &Strings,
        coeffs: &[f64],
        workers: &Workers,
    ) -> Result<(Self, Strings)> {
        expect_count("qubits in the readout", generators.n_qubits(), readout.n_qubits())?;
        expect_count("coefficients", readout.len(), coeffs.len())?;
        let schedule = Schedule::new(generators, quarter_turns)?;
        let mut terms = RowSet::new(readout.width());
        let mut compile = |members: Range<usize>| -> Result<(Cone, Vec<u32>)> {
            let members = members.map(|index| (readout.row(index), coeffs[index]));
            let (cone, strings) = Cone::compile(&schedule, members, workers)?;
            check_size(terms.rows().len(), readout.width(), 0)?;
            let bytes = size_of_val(terms.rows().words()) + size_of_val(strings.words());
            memory::ensure(2 * bytes, "The plan")?; // the list of terms doubles as it grows
            Ok((cone, strings.iter().map(|string| terms.insert(string) as u32).collect()))
        };

        // Small cones stay in the fastest cache, so each readout term has its own, unless it would
        // mostly repeat the work of the terms just before it.
        let (mut cones, mut output_terms, mut n_indices) = (Vec::new(), Vec::new(), 0);
        let (mut groups, mut last_group) = (Vec::new(), Vec::new());
        let mut next = (!readout.is_empty()).then(|| compile(0..1)).transpose()?;
        let (mut first, mut is_forecast) = (0, false);
        while let Some(mut group) = next.take() {
            mark(&mut last_group, &group.1, first);
            let mut end = first + 1;
            while end < readout.len() {
                let (cone, outputs) = compile(end..end + 1)?;
                let is_shared = |term: &&u32| last_group.get(**term as usize) == Some(&first);
                let n_shared = outputs.iter().filter(is_shared).count();
                if 3 * n_shared < 2 * outputs.len() {
                    next = Some((cone, outputs));
                    break;
                }
                mark(&mut last_group, &outputs, first);
                check_size(last_group.len(), readout.width(), n_indices)?;
                end += 1;
            }
            if end > first + 1 {
                group = compile(first..end)?;
            }
            n_indices += group.0.n_indices();
            output_terms.extend(group.1);
            cones.push(group.0);
            groups.push(first..end);
            check_size(output_terms.len(), readout.width(), n_indices)?;
            // If the rest, at this rate, would pass the limit, count it before compiling it.
            let at_this_rate = (output_terms.len() / end).saturating_mul(readout.len());
            if !is_forecast && check_size(at_this_rate, readout.width(), 0).is_err() {
                let (rest, n_terms) = (readout.iter().skip(end), output_terms.len());
                check_cones(&schedule.generators, quarter_turns, rest, n_terms, workers)?;
                is_forecast = true;
            }
            first = end;
        }
        let strings = Strings::new(readout.n_qubits(), terms.into_rows());
        let (n_terms, readout) = (strings.len(), (readout.clone(), coeffs.to_vec()));
        let folded = OnceLock::new();
        Ok((Self { schedule, cones, output_terms, n_terms, readout, groups, folded }, strings))
    }

    /// Whether a product state is faster as a [`super::Probe::Product`] than through its moments.
    pub fn folds(&self, workers: &Workers) -> Result<bool> {
        Ok(self.folded(workers)?.is_some())
    }

    /// The cones for product states, compiled on first use, or `None` if they would do more work.
    pub(super) fn folded(&self, workers: &Workers) -> Result<Option<&[FoldedCone]>> {
        if let Some(folded) = self.folded.get() {
            return Ok(folded.as_deref());
        }
        let (readout, coeffs) = &self.readout;
        let fold = |(group, cone): (&Range<usize>, &Cone)| {
            let terms = group.clone().map(|index| (readout.row(index), coeffs[index]));
            let budget = cone.n_indices() + cone.n_outputs;
            FoldedCone::compile(&self.schedule, terms, budget, workers).transpose()
        };
        let cones: Option<Result<_>> = self.groups.iter().zip(&self.cones).map(fold).collect();
        let cones = cones.transpose()?;
        Ok(self.folded.get_or_init(|| cones).as_deref())
    }

    pub fn n_angles(&self) -> usize {
        self.schedule.n_angles
    }
}

fn mark(last_group: &mut Vec<usize>, terms: &[u32], group: usize) {
    for &term in terms {
        last_group.resize(last_group.len().max(term as usize + 1), usize::MAX);
        last_group[term as usize] = group;
    }
}
