//! Matrix-product states against dense matrices.

use num_complex::Complex64;
use proptest::prelude::*;

use super::*;
use crate::oracle::{self, Matrix};
use crate::pauli::Strings;
use crate::pauli::axes::axis_products;
use crate::runtime::workers::Workers;

fn to_vector(state: &Mps) -> Vec<Complex64> {
    let amplitude = |index: usize| {
        let step = |left: Vec<Complex64>, (q, site): (usize, &matrix::Matrix)| {
            let row = |l: usize| 2 * l + (index >> q & 1);
            let entry = |r| left.iter().enumerate().map(|(l, a)| a * site.at(row(l), r)).sum();
            (0..site.cols).map(entry).collect()
        };
        state.sites.iter().enumerate().fold(vec![Complex64::ONE], step)[0]
    };
    (0..1 << state.n_qubits()).map(amplitude).collect()
}

fn to_mps(vector: &[Complex64]) -> Mps {
    Amplitudes::dense(vector).unwrap().to_mps(Truncation::to_bond(64), &Workers::new(1)).unwrap()
}

proptest! {
    #![proptest_config(oracle::seeded(20))]

    #[test]
    fn a_full_bond_keeps_the_vector(vector in oracle::unit_vector(32)) {
        prop_assert!(oracle::distance(&to_vector(&to_mps(&vector)), &vector) < 1e-12);
    }

    #[test]
    fn moments_and_energy_match(
        (strings, coeffs) in oracle::pauli_sum(5, 60),
        vector in oracle::unit_vector(32),
    ) {
        let (state, workers) = (to_mps(&vector), Workers::new(2));
        let mpo = Mpo::new(&strings, &workers).unwrap();
        for (k, moment) in moments(&mpo, &state, &workers).unwrap().iter().enumerate() {
            prop_assert!((moment - Matrix::string(&strings, k).expectation(&vector)).abs() < 1e-12);
        }
        let expected = Matrix::sum(&strings, &coeffs).expectation(&vector);
        prop_assert!((mpo.energy(&state, &coeffs, &workers).unwrap() - expected).abs() < 1e-12);
    }

    #[test]
    fn axis_products_have_the_energy_of_their_sum(
        (strings, coeffs) in oracle::pauli_sum(3, 50),
        vector in oracle::unit_vector(8),
    ) {
        let workers = Workers::new(1);
        let terms = axis_products(&strings, &coeffs, &workers).unwrap();
        let is_identity = |k: &usize| strings.row(*k).iter().all(|&word| word == 0);
        let constant: f64 = (0..coeffs.len()).filter(is_identity).map(|k| coeffs[k]).sum();
        let expected = Matrix::sum(&strings, &coeffs).expectation(&vector) - constant;
        prop_assert!((to_mps(&vector).energy_of(&terms, &workers).unwrap() - expected).abs() < 1e-12);
    }

    #[test]
    fn gates_at_the_full_bond_are_exact(
        (strings, _) in oracle::pauli_sum(5, 8),
        mut vector in oracle::unit_vector(32),
    ) {
        let (mut state, mut centre, workers) = (to_mps(&vector), 0, Workers::new(1));
        for k in 0..strings.len() {
            let one = Strings::from_words(5, strings.row(k)).unwrap();
            let Some(term) = axis_products(&one, &[1.0], &workers).unwrap().pop() else { continue };
            state.apply_gate(&mut centre, (&term, -0.6), Truncation::to_bond(4), &workers).unwrap();
            let image = Matrix::string(&strings, k).apply(&vector);
            vector.iter_mut().zip(image).for_each(|(own, image)| *own -= 0.6 * image);
            let norm = vector.iter().map(|a| a.norm_sqr()).sum::<f64>().sqrt();
            vector.iter_mut().for_each(|own| *own /= norm);
            prop_assert!(oracle::distance(&to_vector(&state), &vector) < 1e-12);
        }
    }

    #[test]
    fn a_truncated_gate_keeps_the_largest_singular_values(
        vector in oracle::unit_vector(64),
        start in 0..6usize,
        max_bond in 1..=7usize,
    ) {
        // X₂Y₃, which crosses only the middle bond.
        let (strings, workers) = (Strings::from_words(6, &[0b1100, 0b1000]).unwrap(), Workers::new(1));
        let term = axis_products(&strings, &[1.0], &workers).unwrap().remove(0);
        let image = Matrix::string(&strings, 0).apply(&vector);
        let exact: Vec<_> = vector.iter().zip(image).map(|(own, image)| own + 0.5 * image).collect();
        let values = matrix::Matrix { rows: 8, cols: 8, data: exact.clone() }.singular().unwrap().values;
        let (mut state, mut centre) = (to_mps(&vector), start);
        state.move_centre(0, start, &workers).unwrap();
        state.apply_gate(&mut centre, (&term, 0.5), Truncation::to_bond(max_bond), &workers).unwrap();
        let overlap: Complex64 = exact.iter().zip(to_vector(&state)).map(|(x, y)| x.conj() * y).sum();
        let kept: f64 = values[..max_bond].iter().map(|value| value * value).sum();
        prop_assert!((overlap.norm_sqr() - kept).abs() < 1e-12);
    }
}

#[test]
fn a_rotated_string_is_one_product() {
    let axes = [[0.36, -0.48, 0.8], [-0.6, 0.0, 0.8], [0.48, 0.8, -0.36]];
    let (mut words, mut coeffs) = (Vec::new(), Vec::new());
    for index in 0..27 {
        let letters = [index % 3, index / 3 % 3, index / 9];
        let mask = |without| (0..3).map(|q| u64::from(letters[q] != without) << q).sum::<u64>();
        words.extend([mask(2), mask(0)]);
        coeffs.push((0..3).map(|q| axes[q][letters[q]]).product::<f64>() * 2.0);
    }
    let strings = Strings::from_words(3, &words).unwrap();
    let terms = axis_products(&strings, &coeffs, &Workers::new(1)).unwrap();
    assert_eq!(terms.len(), 1);
    assert!((terms[0].coeff + 2.0).abs() < 1e-12);
}

#[test]
fn operators_take_their_known_least_bonds() {
    let bond = |pairs: Vec<(usize, usize)>| {
        let masks = pairs.iter().map(|(a, b)| 1 << a | 1 << b);
        let words: Vec<u64> = masks.flat_map(|m| [m, 0, m, m, 0, m]).collect();
        Mpo::new(&Strings::from_words(20, &words).unwrap(), &Workers::new(1)).unwrap().max_bond()
    };
    assert_eq!(bond((0..19).map(|q| (q, q + 1)).collect()), 5);
    assert_eq!(bond((0..20).map(|q| (q, (q + 1) % 20)).collect()), 8);
    assert_eq!(bond((0..20).flat_map(|a| (0..a).map(move |b| (a, b))).collect()), 32);
}

#[test]
fn tensors_must_form_a_chain() {
    let values = [Complex64::ONE; 4];
    assert!(Mps::new([([1, 2, 2], &values[..]), ([2, 2, 1], &values[..])]).is_ok());
    assert!(Mps::new([([1, 2, 2], &values[..]), ([1, 2, 1], &values[..2])]).is_err());
    assert!(Mps::new([([1, 2, 2], &values[..])]).is_err());
    assert!(Mps::new([]).is_err());
}
