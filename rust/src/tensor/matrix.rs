//! Real or complex matrices by rows, so that regrouping a tensor's indices is free.

use bytemuck::{cast_slice, cast_slice_mut};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::traits::Conjugate;
use faer::{Accum, MatMut, MatRef, Par, Side};
use num_complex::Complex64;

use super::scalar::{self, Scalar};
use crate::error::{Error, Result};
use crate::runtime::memory;

#[derive(Clone, Debug)]
pub struct Matrix<T = Complex64> {
    pub rows: usize,
    pub cols: usize,
    pub data: Vec<T>,
}

impl<T> Default for Matrix<T> {
    fn default() -> Self {
        Self { rows: 0, cols: 0, data: Vec::new() }
    }
}

/// The left singular vectors as columns, and the singular values, falling.
pub struct Singular {
    pub vectors: Matrix,
    pub values: Vec<f64>,
}

impl<T: Scalar> Matrix<T> {
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self { rows, cols, data: vec![T::zeroed(); rows * cols] }
    }

    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let mut data = Vec::with_capacity(rows * cols);
        (0..rows).for_each(|i| data.extend((0..cols).map(|j| entry(i, j))));
        Self { rows, cols, data }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, col: usize) -> T {
        self.data[row * self.cols + col]
    }

    /// The same numbers in `rows` rows.
    pub fn reshaped(self, rows: usize) -> Self {
        Self { rows, cols: self.data.len() / rows, data: self.data }
    }

    pub fn first_columns(&self, count: usize) -> Self {
        Self::from_fn(self.rows, count, |i, j| self.at(i, j))
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self.at(j, i))
    }

    pub fn times(&self, other: &Self) -> Self {
        product(self.view(), other.view())
    }

    pub fn times_transpose(&self, other: &Self) -> Self {
        product(self.view(), other.view().transpose())
    }

    pub fn times_adjoint(&self, other: &Self) -> Self {
        product(self.view(), other.view().adjoint())
    }

    pub fn adjoint_times(&self, other: &Self) -> Self {
        product(self.view().adjoint(), other.view())
    }

    /// Multiplies the left bond of a site's tensor, whose rows are `(left, bit)`.
    pub fn times_site(&self, tensor: &Self) -> Self {
        let by_left = MatRef::from_row_major_slice(&tensor.data, self.cols, 2 * tensor.cols);
        Self { rows: 2 * self.rows, cols: tensor.cols, data: product(self.view(), by_left).data }
    }

    /// The upper triangle of `self · self†`, over zeros.
    pub fn density(&self) -> Self {
        self.upper_times_adjoint(self)
    }

    /// The upper triangle of the square matrix `self · other†`, over zeros.
    pub fn upper_times_adjoint(&self, other: &Self) -> Self {
        let mut result = Self::zeros(self.rows, self.rows);
        triangular::matmul(
            MatMut::from_column_major_slice_mut(&mut result.data, self.rows, self.rows),
            BlockStructure::TriangularLower,
            Accum::Replace,
            other.view().conjugate(),
            BlockStructure::Rectangular,
            self.view().transpose(),
            BlockStructure::Rectangular,
            T::from(1.0),
            Par::Seq,
        );
        result
    }

    /// The entries of another type. Real ones keep the real parts.
    pub fn cast<U: Scalar>(&self) -> Matrix<U> {
        let data = self.data.iter().map(|value| U::from_complex(value.to_complex())).collect();
        Matrix { rows: self.rows, cols: self.cols, data }
    }

    /// The entries, a complex one as its two parts.
    pub fn reals(&self) -> &[f64] {
        cast_slice(&self.data)
    }

    pub fn reals_mut(&mut self) -> &mut [f64] {
        cast_slice_mut(&mut self.data)
    }

    pub fn norm(&self) -> f64 {
        self.real_dot(self).sqrt()
    }

    pub fn scale(&mut self, factor: f64) {
        self.reals_mut().iter_mut().for_each(|value| *value *= factor);
    }

    /// Scales to a norm of 1, unless all is zero, and returns the norm from before.
    pub fn normalise(&mut self) -> f64 {
        let norm = self.norm();
        if norm > 0.0 {
            self.scale(norm.recip());
        }
        norm
    }

    /// `Tr(self† other)`.
    pub fn dot(&self, other: &Self) -> Complex64 {
        self.data.iter().zip(&other.data).map(|(a, b)| a.to_complex().conj() * b.to_complex()).sum()
    }

    /// The real part of [`Self::dot`].
    pub fn real_dot(&self, other: &Self) -> f64 {
        scalar::dot(self.reals(), other.reals())
    }

    pub fn add_scaled(&mut self, factor: Complex64, other: &Self) {
        let pairs = self.data.iter_mut().zip(&other.data);
        pairs.for_each(|(a, b)| *a = T::from_complex(a.to_complex() + factor * b.to_complex()));
    }

    /// As [`Self::add_scaled`], for a real factor.
    pub fn add_multiple(&mut self, factor: f64, other: &Self) {
        scalar::add_weighted(self.reals_mut(), &[(factor, other.reals())]);
    }

    /// As columns, the eigenvectors of a Hermitian matrix's largest eigenvalues, falling.
    ///
    /// There are 1 to `most` of them, with values over `cutoff` times the largest. Only the upper
    /// triangle is read.
    pub fn leading_eigenvectors(&self, most: usize, cutoff: f64) -> Result<Self> {
        let found = self
            .view()
            .self_adjoint_eigen(Side::Upper)
            .map_err(|_| Error::Invalid("An eigenvalue decomposition did not converge.".into()))?;
        let (values, vectors, last) = (found.S().column_vector(), found.U(), self.rows - 1);
        let value = |k: usize| values[last - k].to_complex().re;
        let count = (1..most.min(self.rows)).take_while(|&k| value(k) > cutoff * value(0)).count();
        Ok(Self::from_fn(self.rows, 1 + count, |i, k| vectors[(i, last - k)]))
    }

    fn view(&self) -> MatRef<'_, T> {
        MatRef::from_row_major_slice(&self.data, self.rows, self.cols)
    }
}

impl Matrix {
    /// Orthonormal columns whose span holds this matrix's.
    pub fn orthonormal_basis(&self) -> Self {
        Self::copied(self.view().qr().compute_thin_Q().as_ref())
    }

    pub fn singular(&self) -> Result<Singular> {
        let n_values = 3 * self.data.len() + 5 * self.rows.min(self.cols).pow(2);
        memory::ensure(n_values * size_of::<Complex64>(), "A singular value decomposition")?;
        let svd = self.view().thin_svd().map_err(|_| {
            Error::Invalid("A singular value decomposition did not converge.".into())
        })?;
        let values = svd.S().column_vector().iter().map(|value| value.re).collect();
        Ok(Singular { vectors: Self::copied(svd.U()), values })
    }

    fn copied(view: MatRef<Complex64>) -> Self {
        Self::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)])
    }
}

fn product<T: Scalar>(
    a: MatRef<impl Conjugate<Canonical = T>>,
    b: MatRef<impl Conjugate<Canonical = T>>,
) -> Matrix<T> {
    let mut result = Matrix::<T>::zeros(a.nrows(), b.ncols());
    // faer's kernels write by columns, so ask for the transpose.
    let target = MatMut::from_column_major_slice_mut(&mut result.data, b.ncols(), a.nrows());
    matmul(target, Accum::Replace, b.transpose(), a.transpose(), T::from(1.0), Par::Seq);
    result
}

/// Writes or adds the product of `a`, which has `inner` columns, and `b`.
pub(crate) fn product_into(
    result: &mut [Complex64],
    accumulation: Accum,
    [a, b]: [&[Complex64]; 2],
    inner: usize,
) {
    let (rows, cols) = (a.len() / inner, b.len() / inner);
    let a = MatRef::from_row_major_slice(a, rows, inner);
    let b = MatRef::from_row_major_slice(b, inner, cols);
    let target = MatMut::from_column_major_slice_mut(result, cols, rows);
    matmul(target, accumulation, b.transpose(), a.transpose(), Complex64::ONE, Par::Seq);
}
