//! The state itself: its canonical form and its truncation.

use num_complex::Complex64;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::matrix::{Matrix, Singular};
use super::scalar::Scalar;
use crate::error::{Error, Result};
use crate::runtime::memory;
use crate::runtime::workers::Workers;

/// Keeps at most `max_bond` singular values, and none below `cutoff` times the largest.
#[derive(Clone, Copy)]
pub struct Truncation {
    pub max_bond: usize,
    pub cutoff: f64,
}

impl Truncation {
    /// Drops nothing but rounding error until the bond is full.
    pub fn to_bond(max_bond: usize) -> Self {
        Self { max_bond, cutoff: 1e-14 }
    }

    pub(crate) fn apply(self, matrix: &Matrix) -> Result<Singular> {
        let Singular { vectors, mut values } = matrix.singular()?;
        let large = values.iter().take_while(|&&value| value > self.cutoff * values[0]).count();
        values.truncate(large.min(self.max_bond).max(1));
        Ok(Singular { vectors: vectors.first_columns(values.len()), values })
    }
}

/// One tensor `A[left, bit, right]` per qubit, held as a matrix whose columns are `right`.
///
/// Solvers and samplers take and give the canonical form: a norm of 1, and on every site
/// `Σ_bit A A† = 1`, so that what lies to the right of any bond is an orthonormal basis.
#[derive(Clone, Debug)]
pub struct Mps<T = Complex64> {
    pub(crate) sites: Vec<Matrix<T>>,
}

impl<T: Scalar> Mps<T> {
    pub fn n_qubits(&self) -> usize {
        self.sites.len()
    }

    pub fn max_bond(&self) -> usize {
        self.sites.iter().map(|site| site.cols).max().unwrap_or(1)
    }

    pub(crate) fn random(
        n_qubits: usize,
        bond: usize,
        rng: &mut Pcg64Mcg,
        workers: &Workers,
    ) -> Result<Self> {
        let bond_at = |cut| largest_bond(cut, n_qubits, bond);
        let site = |q| random_matrix::<T>(2 * bond_at(q), bond_at(q + 1), rng).cast();
        let mut state: Mps = Mps { sites: (0..n_qubits).map(site).collect() };
        state.compress(Truncation::to_bond(bond), workers)?;
        Ok(state.cast())
    }

    /// Makes `basis` the tensor of site `q`, and hands the state's coordinates in it to the next.
    pub(crate) fn shift_right(&mut self, q: usize, basis: Matrix<T>) {
        let mut carried = basis.adjoint_times(&self.sites[q]);
        carried.normalise();
        self.sites[q + 1] = carried.times_site(&self.sites[q + 1]);
        self.sites[q] = basis;
    }

    /// The same state with its qubits in reverse order.
    pub(crate) fn mirrored(&self) -> Self {
        let mirror = |site: &Matrix<T>| {
            Matrix::from_fn(2 * site.cols, site.rows / 2, |i, j| site.at(2 * j + i % 2, i / 2))
        };
        Self { sites: self.sites.iter().rev().map(mirror).collect() }
    }

    /// With entries of another type. Real ones keep the real parts.
    pub(crate) fn cast<U: Scalar>(&self) -> Mps<U> {
        Mps { sites: self.sites.iter().map(Matrix::cast).collect() }
    }
}

impl Mps {
    /// Takes each tensor's shape and its values by rows.
    pub fn new<'a>(
        tensors: impl IntoIterator<Item = ([usize; 3], &'a [Complex64])>,
    ) -> Result<Self> {
        let (mut sites, mut bond, mut fits) = (Vec::new(), 1, true);
        for ([left, bits, right], data) in tensors {
            fits &= left == bond && bits == 2 && right > 0 && data.len() == 2 * left * right;
            memory::ensure(2 * size_of_val(data), "This state")?;
            sites.push(Matrix { rows: 2 * left, cols: right, data: data.to_vec() });
            bond = right;
        }
        if !fits || bond != 1 || sites.is_empty() {
            return Err(Error::Invalid("The tensors' shapes do not form a chain.".into()));
        }
        Ok(Self { sites })
    }

    pub fn into_tensors(self) -> impl Iterator<Item = ([usize; 3], Vec<Complex64>)> {
        self.sites.into_iter().map(|site| ([site.rows / 2, 2, site.cols], site.data))
    }

    /// Truncates, and brings to the canonical form. Returns the singular values at each inner bond.
    pub fn compress(&mut self, truncation: Truncation, workers: &Workers) -> Result<Vec<Vec<f64>>> {
        for q in 0..self.n_qubits() - 1 {
            workers.check()?;
            self.shift_right(q, self.sites[q].orthonormal_basis());
        }
        let mut spectra = Vec::new();
        for q in (1..self.n_qubits()).rev() {
            workers.check()?;
            let Singular { vectors, values } = truncation.apply(&self.facing_left(q))?;
            self.shift_left(q, &vectors);
            spectra.push(values);
        }
        self.sites[0].normalise();
        spectra.reverse();
        Ok(spectra)
    }

    /// The tensor of site `q` as a matrix whose columns are `left`.
    pub(crate) fn facing_left(&self, q: usize) -> Matrix {
        self.sites[q].clone().reshaped(self.sites[q].rows / 2).transposed()
    }

    /// As [`Self::shift_right`], for a `basis` of the columns of [`Self::facing_left`].
    pub(crate) fn shift_left(&mut self, q: usize, basis: &Matrix) {
        let mut carried = basis.adjoint_times(&self.facing_left(q));
        carried.normalise();
        self.sites[q - 1] = self.sites[q - 1].times_transpose(&carried);
        self.sites[q] = basis.transposed().reshaped(2 * basis.cols);
    }
}

/// The most that the bond after `cut` qubits can need, if it may not pass `max_bond`.
pub(crate) fn largest_bond(cut: usize, n_qubits: usize, max_bond: usize) -> usize {
    max_bond.min(1 << cut.min(n_qubits - cut).min(16))
}

/// Of norm 1.
pub(crate) fn random_matrix<T: Scalar>(rows: usize, cols: usize, rng: &mut Pcg64Mcg) -> Matrix<T> {
    let mut matrix = Matrix::<T>::zeros(rows, cols);
    matrix.reals_mut().fill_with(|| rng.random::<f64>() - 0.5);
    matrix.normalise();
    matrix
}
