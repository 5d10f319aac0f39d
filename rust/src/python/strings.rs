//! Lists of Pauli strings, which remember what was derived from them.

use std::sync::OnceLock;

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::{Vector, compute, flat, to_array};
use crate::frame::Closure;
use crate::pauli::Strings;
use crate::product::PrefixTree;
use crate::subspace::Groups;

/// Every epoch's `H` has the same strings, so each index over them is built only once.
#[pyclass(name = "Strings", module = "hamembed._core", frozen)]
pub struct PyStrings {
    pub strings: Strings,
    tree: OnceLock<PrefixTree>,
    groups: OnceLock<Groups>,
    closure: OnceLock<(Closure, Py<PyStrings>)>,
}

impl From<Strings> for PyStrings {
    fn from(strings: Strings) -> Self {
        Self { strings, tree: OnceLock::new(), groups: OnceLock::new(), closure: OnceLock::new() }
    }
}

impl PyStrings {
    pub fn tree(&self) -> &PrefixTree {
        self.tree.get_or_init(|| PrefixTree::new(&self.strings))
    }

    pub fn groups(&self) -> &Groups {
        self.groups.get_or_init(|| Groups::new(&self.strings))
    }

    fn closed(&self, py: Python) -> PyResult<&(Closure, Py<PyStrings>)> {
        if let Some(known) = self.closure.get() {
            return Ok(known);
        }
        let (closure, strings) = compute(py, 1, |_| Closure::new(&self.strings))?;
        let strings = Py::new(py, Self::from(strings))?;
        Ok(self.closure.get_or_init(|| (closure, strings)))
    }
}

type Arguments<'py> = (usize, Bound<'py, PyArray2<u64>>);

#[pymethods]
impl PyStrings {
    #[new]
    fn new(n_qubits: usize, words: PyReadonlyArray2<u64>) -> PyResult<Self> {
        Ok(Strings::from_words(n_qubits, flat(&words)?)?.into())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, Arguments<'py>)> {
        Ok((py.get_type::<Self>(), (self.n_qubits(), self.words(py)?)))
    }

    fn __len__(&self) -> usize {
        self.strings.len()
    }

    #[getter]
    fn n_qubits(&self) -> usize {
        self.strings.n_qubits()
    }

    fn words<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u64>>> {
        to_array(py, &self.strings)
    }

    fn merge<'py>(
        &self,
        py: Python<'py>,
        coeffs: PyReadonlyArray1<f64>,
    ) -> PyResult<(Self, Vector<'py, f64>, f64)> {
        let coeffs = flat(&coeffs)?;
        let (strings, sums, constant) = compute(py, 1, |_| self.strings.merge(coeffs))?;
        Ok((strings.into(), sums.into_pyarray(py), constant))
    }

    fn closure(&self, py: Python) -> PyResult<Py<Self>> {
        Ok(self.closed(py)?.1.clone_ref(py))
    }

    fn rotate_coeffs<'py>(
        &self,
        py: Python<'py>,
        coeffs: PyReadonlyArray1<f64>,
        frames: PyReadonlyArray3<f64>,
    ) -> PyResult<Vector<'py, f64>> {
        Ok(self.closed(py)?.0.rotate_coeffs(flat(&coeffs)?, flat(&frames)?)?.into_pyarray(py))
    }

    fn restore_moments<'py>(
        &self,
        py: Python<'py>,
        moments: PyReadonlyArray1<f64>,
        frames: PyReadonlyArray3<f64>,
    ) -> PyResult<Vector<'py, f64>> {
        Ok(self.closed(py)?.0.restore_moments(flat(&moments)?, flat(&frames)?)?.into_pyarray(py))
    }
}
