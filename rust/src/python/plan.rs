//! Propagation, compiled or one row at a time.

use numpy::{
    IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pulp::Arch;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::strings::PyStrings;
use super::{Vector, compute, flat};
use crate::propagate::{self, Angles, Plan, Probe, Truncation, Turn};

#[pyclass(name = "Plan", module = "hamembed._core", frozen)]
struct PyPlan {
    plan: Plan,
    arch: Arch,
    #[pyo3(get)]
    strings: Py<PyStrings>,
}

fn rows<'a>(angles: &'a PyReadonlyArray2<f64>) -> PyResult<Angles<'a>> {
    Ok(Angles { values: flat(angles)?, n_rows: angles.shape()[0] })
}

#[pymethods]
impl PyPlan {
    /// A negative number of quarter turns marks a gate that takes an angle.
    #[new]
    fn new(
        py: Python,
        generators: &PyStrings,
        quarter_turns: PyReadonlyArray1<i8>,
        readout: &PyStrings,
        coeffs: PyReadonlyArray1<f64>,
        instruction_set: &str,
    ) -> PyResult<Self> {
        let (_, arch) = propagate::instruction_sets()
            .into_iter()
            .find(|(name, _)| *name == instruction_set)
            .ok_or_else(|| {
                let known = instruction_sets().join(", ");
                PyValueError::new_err(format!(
                    "This processor runs {known}, not {instruction_set}."
                ))
            })?;
        let turns: Vec<_> = flat(&quarter_turns)?.iter().map(|&t| u8::try_from(t).ok()).collect();
        let coeffs = flat(&coeffs)?;
        let (plan, strings) = compute(py, 1, |workers| {
            Plan::compile(generators.strings.clone(), &turns, &readout.strings, coeffs, workers)
        })?;
        Ok(Self { plan, arch, strings: Py::new(py, PyStrings::from(strings))? })
    }

    fn weighted_sum<'py>(
        &self,
        py: Python<'py>,
        angles: PyReadonlyArray2<f64>,
        weights: PyReadonlyArray1<f64>,
        n_threads: usize,
    ) -> PyResult<Vector<'py, f64>> {
        let (angles, weights) = (rows(&angles)?, flat(&weights)?);
        let coeffs = compute(py, n_threads, |workers| {
            self.plan.weighted_sum(angles, weights, self.arch, workers)
        })?;
        Ok(coeffs.into_pyarray(py))
    }

    fn folds(&self, py: Python) -> PyResult<bool> {
        compute(py, 1, |workers| self.plan.folds(workers))
    }

    /// `state` holds the moments on the plan's strings, or Bloch vectors if `is_product`.
    fn expectation<'py>(
        &self,
        py: Python<'py>,
        angles: PyReadonlyArray2<f64>,
        state: PyReadonlyArray1<f64>,
        is_product: bool,
        mut slopes: Option<PyReadwriteArray2<f64>>,
        n_threads: usize,
    ) -> PyResult<Vector<'py, f64>> {
        let (angles, state) = (rows(&angles)?, flat(&state)?);
        let probe = if is_product { Probe::Product(state) } else { Probe::Moments(state) };
        slopes.as_deref().map(flat).transpose()?;
        let slopes = slopes.as_mut().map(|slopes| slopes.as_slice_mut()).transpose()?;
        let mut values = vec![0.0; angles.n_rows];
        compute(py, n_threads, |workers| {
            self.plan.expectation(angles, probe, &mut values, slopes, self.arch, workers)
        })?;
        Ok(values.into_pyarray(py))
    }
}

/// Returns the strings, coefficients and constant of `U†AU`, and the l1 norm of what was dropped.
///
/// A gate turns by its angle if its number of quarter turns is negative. `truncation` ends with
/// the number of terms past which to give up.
#[pyfunction]
fn propagate_row<'py>(
    py: Python<'py>,
    generators: &PyStrings,
    turns: (PyReadonlyArray1<i8>, PyReadonlyArray1<f64>),
    readout: &PyStrings,
    coeffs: PyReadonlyArray1<f64>,
    truncation: (f64, Option<usize>, Option<usize>, usize),
    n_threads: usize,
) -> PyResult<(PyStrings, Vector<'py, f64>, f64, f64)> {
    let ((quarter_turns, angles), (atol, max_weight, max_terms, limit)) = (turns, truncation);
    let turn = |(&count, &angle)| u8::try_from(count).map_or(Turn::Radians(angle), Turn::Quarters);
    let turns: Vec<_> = flat(&quarter_turns)?.iter().zip(flat(&angles)?).map(turn).collect();
    let (circuit, readout) =
        ((&generators.strings, &turns[..]), (&readout.strings, flat(&coeffs)?));
    let truncation = Truncation { atol, max_weight, max_terms };
    let result = compute(py, n_threads, |workers| {
        propagate::propagate(circuit, readout, truncation, limit, workers)
    })?;
    Ok((result.strings.into(), result.coeffs.into_pyarray(py), result.constant, result.discarded))
}

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    propagate::instruction_sets().into_iter().map(|(name, _)| name).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyPlan>()?;
    module.add_function(wrap_pyfunction!(propagate_row, module)?)?;
    module.add_function(wrap_pyfunction!(instruction_sets, module)?)
}
