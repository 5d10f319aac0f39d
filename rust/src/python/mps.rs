//! Matrix-product states, which cross the border as lists of tensors.

use num_complex::Complex64;
use numpy::{
    IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadonlyArray4,
};
use pyo3::prelude::*;

use super::strings::PyStrings;
use super::{Vector, compute, flat};
use crate::error::Result;
use crate::mps::{self, Amplitudes, Dmrg, ImaginaryTime, Measurements, Mpo, Mps, Truncation};

type Tensors<'py> = Vec<PyReadonlyArray3<'py, Complex64>>;
type NewTensors<'py> = Vec<Bound<'py, PyArray3<Complex64>>>;

fn to_state(tensors: &Tensors) -> PyResult<Mps> {
    let parts = tensors.iter().map(|tensor| Ok((tensor.as_array().dim().into(), flat(tensor)?)));
    Ok(Mps::new(parts.collect::<PyResult<Vec<_>>>()?)?)
}

fn to_tensors(py: Python<'_>, state: Mps) -> PyResult<NewTensors<'_>> {
    state.into_tensors().map(|(shape, values)| values.into_pyarray(py).reshape(shape)).collect()
}

/// Amplitudes on `bitstrings`, or a full state vector if there are none.
fn to_amplitudes(
    n_qubits: usize,
    bitstrings: Option<&[u64]>,
    values: &[Complex64],
) -> Result<Amplitudes> {
    match bitstrings {
        Some(words) => Amplitudes::sparse(n_qubits, words, values),
        None => Amplitudes::dense(values),
    }
}

/// The matrix-product operator of some strings, for any coefficients.
#[pyclass(name = "Mpo", module = "hamembed._core", frozen)]
struct PyMpo {
    strings: Py<PyStrings>,
    mpo: Mpo,
}

#[pymethods]
impl PyMpo {
    #[new]
    fn new(py: Python, strings: Py<PyStrings>) -> PyResult<Self> {
        let mpo = compute(py, 1, |workers| Mpo::new(&strings.get().strings, workers))?;
        Ok(Self { strings, mpo })
    }

    #[getter]
    fn max_bond(&self) -> usize {
        self.mpo.max_bond()
    }

    fn moments<'py>(
        &self,
        py: Python<'py>,
        tensors: Tensors,
        n_threads: usize,
    ) -> PyResult<Vector<'py, f64>> {
        let state = to_state(&tensors)?;
        let moments = compute(py, n_threads, |workers| mps::moments(&self.mpo, &state, workers))?;
        Ok(moments.into_pyarray(py))
    }

    fn dmrg<'py>(
        &self,
        py: Python<'py>,
        coeffs: PyReadonlyArray1<f64>,
        start: Tensors,
        n_random: usize,
        settings: (usize, f64, usize, u64),
        n_threads: usize,
    ) -> PyResult<(f64, NewTensors<'py>)> {
        let (max_bond, tolerance, max_sweeps, seed) = settings;
        let (coeffs, start) = (flat(&coeffs)?, to_state(&start)?);
        let dmrg = Dmrg { mpo: &self.mpo, coeffs, max_bond, tolerance, max_sweeps, seed };
        let (energy, state) =
            compute(py, n_threads, |workers| dmrg.solve(start, n_random, workers))?;
        Ok((energy, to_tensors(py, state)?))
    }

    fn imaginary_time<'py>(
        &self,
        py: Python<'py>,
        coeffs: PyReadonlyArray1<f64>,
        start: Option<Tensors>,
        truncation: (usize, f64),
        settings: (f64, f64, usize, u64),
    ) -> PyResult<(f64, NewTensors<'py>)> {
        let (time_step, tolerance, max_steps, seed) = settings;
        let start = start.as_ref().map(to_state).transpose()?;
        let evolution = ImaginaryTime {
            strings: &self.strings.get().strings,
            mpo: &self.mpo,
            coeffs: flat(&coeffs)?,
            truncation: Truncation { max_bond: truncation.0, cutoff: truncation.1 },
            time_step,
            tolerance,
            max_steps,
            seed,
        };
        let (energy, state) = compute(py, 1, |workers| evolution.solve(start, workers))?;
        Ok((energy, to_tensors(py, state)?))
    }
}

/// The truncated state in canonical form, and the singular values at each inner bond.
#[pyfunction]
fn compress_mps<'py>(
    py: Python<'py>,
    tensors: Tensors,
    max_bond: usize,
) -> PyResult<(NewTensors<'py>, Vec<Vec<f64>>)> {
    let mut state = to_state(&tensors)?;
    let spectra = compute(py, 1, |workers| state.compress(Truncation::to_bond(max_bond), workers))?;
    Ok((to_tensors(py, state)?, spectra))
}

#[pyfunction]
fn vector_to_mps<'py>(
    py: Python<'py>,
    n_qubits: usize,
    bitstrings: Option<PyReadonlyArray2<u64>>,
    amplitudes: PyReadonlyArray1<Complex64>,
    max_bond: usize,
) -> PyResult<NewTensors<'py>> {
    let (bitstrings, values) = (bitstrings.as_ref().map(flat).transpose()?, flat(&amplitudes)?);
    let state = compute(py, 1, |workers| {
        to_amplitudes(n_qubits, bitstrings, values)?.to_mps(Truncation::to_bond(max_bond), workers)
    })?;
    to_tensors(py, state)
}

#[pyfunction]
fn sample_mps<'py>(
    py: Python<'py>,
    tensors: Tensors,
    bases: PyReadonlyArray2<u8>,
    bras: PyReadonlyArray4<Complex64>,
    seed: u64,
) -> PyResult<Vector<'py, bool>> {
    let state = to_state(&tensors)?;
    let measurements = Measurements { bases: flat(&bases)?, bras: flat(&bras)?, seed };
    Ok(compute(py, 1, |workers| measurements.of_mps(&state, workers))?.into_pyarray(py))
}

#[pyfunction]
fn sample_vector<'py>(
    py: Python<'py>,
    bitstrings: Option<PyReadonlyArray2<u64>>,
    amplitudes: PyReadonlyArray1<Complex64>,
    bases: PyReadonlyArray2<u8>,
    bras: PyReadonlyArray4<Complex64>,
    seed: u64,
) -> PyResult<Vector<'py, bool>> {
    let (bitstrings, values) = (bitstrings.as_ref().map(flat).transpose()?, flat(&amplitudes)?);
    let n_qubits = bases.as_array().ncols();
    let measurements = Measurements { bases: flat(&bases)?, bras: flat(&bras)?, seed };
    let outcomes = compute(py, 1, |workers| {
        measurements.of_amplitudes(&to_amplitudes(n_qubits, bitstrings, values)?, workers)
    })?;
    Ok(outcomes.into_pyarray(py))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyMpo>()?;
    module.add_function(wrap_pyfunction!(compress_mps, module)?)?;
    module.add_function(wrap_pyfunction!(vector_to_mps, module)?)?;
    module.add_function(wrap_pyfunction!(sample_mps, module)?)?;
    module.add_function(wrap_pyfunction!(sample_vector, module)?)
}
