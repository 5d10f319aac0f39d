//! A fixed number of Lanczos steps. A sweep moves on long before any one site has converged.

use num_complex::Complex64;

use super::matrix::Matrix;
use crate::error::Result;
use crate::workers::Workers;

/// The lowest value and unit vector of `apply` in the Krylov space of `start`.
///
/// A small residual does not end the run: from an excited state, the later steps find the way down.
pub fn lowest(
    apply: impl Fn(&Matrix) -> Matrix,
    mut start: Matrix,
    n_steps: usize,
    workers: &Workers,
) -> Result<(f64, Matrix)> {
    start.normalise();
    let n_steps = n_steps.min(start.data.len());
    let (mut basis, mut alphas, mut betas, mut scale) = (vec![start], vec![], vec![], 0.0);
    loop {
        workers.check()?;
        let last = &basis[alphas.len()];
        let mut next = apply(last);
        let alpha = last.dot(&next).re;
        alphas.push(alpha);
        scale = f64::max(scale, next.norm());
        if alphas.len() == n_steps {
            break;
        }
        next.add_scaled((-alpha).into(), last);
        if let Some(&beta) = betas.last() {
            next.add_scaled(-Complex64::from(beta), &basis[basis.len() - 2]);
        }
        basis.iter().for_each(|known| next.add_scaled(-known.dot(&next), known));
        let beta = next.normalise();
        if beta <= 1e-12 * scale {
            break;
        }
        betas.push(beta);
        basis.push(next);
    }
    // The norm of T is under the shift, so T's lowest eigenvector leads the singular vectors here.
    let shift = 2.0 * scale;
    let flipped = Matrix::from_fn(alphas.len(), alphas.len(), |i, j| match i.abs_diff(j) {
        0 => (shift - alphas[i]).into(),
        1 => (-betas[i.min(j)]).into(),
        _ => Complex64::ZERO,
    });
    let singular = flipped.singular()?;
    let mut vector = Matrix::zeros(basis[0].rows, basis[0].cols);
    for (k, part) in basis.iter().enumerate() {
        vector.add_scaled(singular.vectors.at(k, 0), part);
    }
    vector.normalise();
    Ok((shift - singular.values[0], vector))
}
