//! Matrix-product states, which cross the border as lists of tensors.

use std::sync::atomic::AtomicUsize;

use num_complex::Complex64;
use numpy::{
    IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3,
    PyReadonlyArray4,
};
use pyo3::prelude::*;

use super::strings::{PyStrings, derive};
use super::{Vector, compute, compute_in_steps, flat};
use crate::error::Result;
use crate::runtime::workers::Workers;
use crate::solvers::dmrg::Dmrg;
use crate::solvers::imaginary::ImaginaryTime;
use crate::tensor::{self, Amplitudes, Measurements, Mpo, Mps, Truncation};

/// From this bond or this many amplitudes on, one factorisation is too long to wait for.
const LARGE_BOND: usize = 64;
const MANY_AMPLITUDES: usize = 1 << 14;

pub type Tensors<'py> = Vec<PyReadonlyArray3<'py, Complex64>>;
type NewTensors<'py> = Vec<Bound<'py, PyArray3<Complex64>>>;

pub fn to_state(tensors: &Tensors) -> PyResult<Mps> {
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
    workers: &Workers,
) -> Result<Amplitudes> {
    match bitstrings {
        Some(words) => Amplitudes::sparse(n_qubits, words, values, workers),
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
    fn new(strings: Bound<PyStrings>) -> PyResult<Self> {
        Ok(Self { mpo: derive(&strings, 256, Mpo::new)?, strings: strings.unbind() })
    }

    fn sizes(&self) -> Vec<(usize, usize)> {
        self.mpo.sizes()
    }

    fn moments<'py>(
        this: Py<Self>,
        py: Python<'py>,
        tensors: Tensors,
        n_threads: usize,
    ) -> PyResult<Vector<'py, f64>> {
        let state = to_state(&tensors)?;
        let is_large = state.max_bond() >= LARGE_BOND;
        let work = move |workers: &Workers| tensor::moments(&this.get().mpo, &state, workers);
        let moments = compute(py, n_threads, |workers| workers.aside(is_large, work))?;
        Ok(moments.into_pyarray(py))
    }

    fn mean_square(
        this: Py<Self>,
        py: Python,
        coeffs: PyReadonlyArray1<f64>,
        tensors: Tensors,
    ) -> PyResult<f64> {
        let (coeffs, state) = (flat(&coeffs)?.to_vec(), to_state(&tensors)?);
        let work =
            move |workers: &Workers| tensor::mean_square(&this.get().mpo, &coeffs, &state, workers);
        compute(py, 1, |workers| workers.aside(true, work))
    }

    #[pyo3(signature = (coeffs, start, n_states, settings, n_threads, advance=None))]
    fn dmrg<'py>(
        this: Py<Self>,
        coeffs: PyReadonlyArray1<'py, f64>,
        start: Tensors,
        n_states: usize,
        settings: (usize, f64, usize, usize, usize, u64),
        n_threads: usize,
        advance: Option<Py<PyAny>>,
    ) -> PyResult<Vec<(f64, NewTensors<'py>)>> {
        let py = coeffs.py();
        let (max_bond, tolerance, max_sweeps, n_random, max_memory, seed) = settings;
        let (coeffs, start) = (flat(&coeffs)?.to_vec(), to_state(&start)?);
        let work = move |workers: &Workers, n_done: &AtomicUsize| {
            let dmrg = Dmrg {
                strings: &this.get().strings.get().strings,
                mpo: &this.get().mpo,
                coeffs: &coeffs,
                max_bond,
                tolerance,
                max_sweeps,
                n_random,
                max_memory,
                seed,
                n_done,
            };
            dmrg.solve(&start, n_states, workers)
        };
        let found = compute_in_steps(py, n_threads, max_bond >= LARGE_BOND, advance, work)?;
        found.into_iter().map(|(energy, state)| Ok((energy, to_tensors(py, state)?))).collect()
    }
}

#[pyfunction]
#[pyo3(signature = (strings, coeffs, start, truncation, settings, advance=None))]
fn imaginary_time<'py>(
    strings: Py<PyStrings>,
    coeffs: PyReadonlyArray1<'py, f64>,
    start: Option<Tensors>,
    truncation: (usize, f64),
    settings: (f64, f64, usize, usize, u64),
    advance: Option<Py<PyAny>>,
) -> PyResult<(f64, NewTensors<'py>)> {
    let (py, (time_step, tolerance, max_steps, max_memory, seed)) = (coeffs.py(), settings);
    let start = start.as_ref().map(to_state).transpose()?;
    let (coeffs, (max_bond, cutoff)) = (flat(&coeffs)?.to_vec(), truncation);
    let work = move |workers: &Workers, n_done: &AtomicUsize| {
        let evolution = ImaginaryTime {
            strings: &strings.get().strings,
            coeffs: &coeffs,
            truncation: Truncation { max_bond, cutoff },
            time_step,
            tolerance,
            max_steps,
            max_memory,
            seed,
            n_done,
        };
        evolution.solve(start, workers)
    };
    let (energy, state) = compute_in_steps(py, 1, max_bond >= LARGE_BOND, advance, work)?;
    Ok((energy, to_tensors(py, state)?))
}

/// The truncated state in canonical form, and the singular values at each inner bond.
#[pyfunction]
fn compress_mps<'py>(
    py: Python<'py>,
    tensors: Tensors,
    max_bond: usize,
) -> PyResult<(NewTensors<'py>, Vec<Vec<f64>>)> {
    let mut state = to_state(&tensors)?;
    let is_large = state.max_bond() >= LARGE_BOND;
    let work = move |workers: &Workers| {
        Ok((state.compress(Truncation::to_bond(max_bond), workers)?, state))
    };
    let (spectra, state) = compute(py, 1, |workers| workers.aside(is_large, work))?;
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
        let amplitudes = to_amplitudes(n_qubits, bitstrings, values, workers)?;
        workers.aside(values.len() >= MANY_AMPLITUDES, move |workers| {
            amplitudes.to_mps(Truncation::to_bond(max_bond), workers)
        })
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
        measurements.of_amplitudes(&to_amplitudes(n_qubits, bitstrings, values, workers)?, workers)
    })?;
    Ok(outcomes.into_pyarray(py))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyMpo>()?;
    module.add_function(wrap_pyfunction!(imaginary_time, module)?)?;
    module.add_function(wrap_pyfunction!(compress_mps, module)?)?;
    module.add_function(wrap_pyfunction!(vector_to_mps, module)?)?;
    module.add_function(wrap_pyfunction!(sample_mps, module)?)?;
    module.add_function(wrap_pyfunction!(sample_vector, module)?)
}
