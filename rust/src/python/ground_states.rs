//! Ground states and moments: dense, sparse and product.

use num_complex::Complex64;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use super::strings::PyStrings;
use super::{Vector, compute, flat, to_array};
use crate::lanczos;
use crate::subspace::{self, DenseOperator, Elements, Projection, Subspace};

/// In the span of `bitstrings`, or in the whole space if there are none.
#[pyfunction]
fn lowest_eigenpair<'py>(
    py: Python<'py>,
    strings: &Bound<PyStrings>,
    coeffs: PyReadonlyArray1<f64>,
    bitstrings: Option<PyReadonlyArray2<u64>>,
    start: Option<PyReadonlyArray1<Complex64>>,
    tolerance: f64,
    n_threads: usize,
) -> PyResult<(f64, Vector<'py, Complex64>, f64, bool)> {
    let coeffs = flat(&coeffs)?;
    let bitstrings = bitstrings.as_ref().map(flat).transpose()?;
    let start = start.as_ref().map(flat).transpose()?;
    let groups = PyStrings::groups(strings)?;
    let pair = compute(py, n_threads, |workers| {
        let elements = Elements::new(groups, coeffs)?;
        let Some(bitstrings) = bitstrings else {
            return lanczos::lowest(&DenseOperator::new(&elements)?, start, tolerance, workers);
        };
        let subspace = Subspace::new(groups.n_qubits(), bitstrings, workers)?;
        lanczos::lowest(&Projection::new(&elements, &subspace, workers)?, start, tolerance, workers)
    })?;
    Ok((pair.value, pair.vector.into_pyarray(py), pair.residual, pair.converged))
}

/// Of `amplitudes` on `bitstrings`, or of a full state vector if there are none.
#[pyfunction]
fn vector_moments<'py>(
    py: Python<'py>,
    strings: &Bound<PyStrings>,
    bitstrings: Option<PyReadonlyArray2<u64>>,
    amplitudes: PyReadonlyArray1<Complex64>,
    n_threads: usize,
) -> PyResult<Vector<'py, f64>> {
    let (bitstrings, amplitudes) = (bitstrings.as_ref().map(flat).transpose()?, flat(&amplitudes)?);
    let groups = PyStrings::groups(strings)?;
    let moments = compute(py, n_threads, |workers| match bitstrings {
        None => subspace::dense_moments(groups, amplitudes, workers),
        Some(bitstrings) => {
            let subspace = Subspace::new(groups.n_qubits(), bitstrings, workers)?;
            subspace::sparse_moments(groups, &subspace, amplitudes, workers)
        }
    })?;
    Ok(moments.into_pyarray(py))
}

#[pyfunction]
fn apply_and_truncate<'py>(
    py: Python<'py>,
    strings: &Bound<PyStrings>,
    coeffs: PyReadonlyArray1<f64>,
    constant: f64,
    vector: (PyReadonlyArray2<u64>, PyReadonlyArray1<Complex64>),
    keep: usize,
    n_threads: usize,
) -> PyResult<(Bound<'py, PyArray2<u64>>, Vector<'py, Complex64>)> {
    let (coeffs, bitstrings, amplitudes) = (flat(&coeffs)?, flat(&vector.0)?, flat(&vector.1)?);
    let groups = PyStrings::groups(strings)?;
    let (rows, amplitudes) = compute(py, n_threads, |workers| {
        let elements = Elements::new(groups, coeffs)?;
        let subspace = Subspace::new(groups.n_qubits(), bitstrings, workers)?;
        subspace::apply_and_truncate(&elements, constant, (&subspace, amplitudes), keep, workers)
    })?;
    Ok((to_array(py, &rows)?, amplitudes.into_pyarray(py)))
}

#[pyfunction]
fn product_moments<'py>(
    py: Python<'py>,
    strings: &Bound<PyStrings>,
    bloch: PyReadonlyArray2<f64>,
) -> PyResult<Vector<'py, f64>> {
    let (tree, bloch) = (PyStrings::tree(strings)?, flat(&bloch)?);
    Ok(compute(py, 1, |_| tree.moments(bloch))?.into_pyarray(py))
}

#[pyfunction]
fn mean_field<'py>(
    py: Python<'py>,
    strings: &Bound<PyStrings>,
    coeffs: PyReadonlyArray1<f64>,
    starts: PyReadonlyArray3<f64>,
    tolerance: f64,
    max_sweeps: usize,
    n_threads: usize,
) -> PyResult<(f64, Vector<'py, f64>)> {
    let (coeffs, starts) = (flat(&coeffs)?, flat(&starts)?);
    let tree = PyStrings::tree(strings)?;
    let best = compute(py, n_threads, |workers| {
        tree.minimise(coeffs, starts, (tolerance, max_sweeps), workers)
    })?;
    Ok((best.energy, best.bloch.into_pyarray(py)))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(lowest_eigenpair, module)?)?;
    module.add_function(wrap_pyfunction!(vector_moments, module)?)?;
    module.add_function(wrap_pyfunction!(apply_and_truncate, module)?)?;
    module.add_function(wrap_pyfunction!(product_moments, module)?)?;
    module.add_function(wrap_pyfunction!(mean_field, module)?)
}
