//! Operations on single strings.

use super::Letter;
use crate::bits::{bit, odd_overlap, ones, xor_into};

/// The X words and the Z words.
#[inline(always)]
pub fn halves(string: &[u64]) -> (&[u64], &[u64]) {
    string.split_at(string.len() / 2)
}

/// What the string does to `qubit`; `None` is the identity.
#[inline(always)]
pub fn letter(string: &[u64], qubit: usize) -> Option<Letter> {
    let (x, z) = halves(string);
    match (bit(x, qubit), bit(z, qubit)) {
        (false, false) => None,
        (true, false) => Some(0),
        (true, true) => Some(1),
        (false, true) => Some(2),
    }
}

pub fn set_letter(string: &mut [u64], qubit: usize, letter: Letter) {
    let (word, shift) = (qubit / 64, qubit % 64);
    for (word, set) in [(word, letter != 2), (word + string.len() / 2, letter != 0)] {
        string[word] = string[word] & !(1 << shift) | u64::from(set) << shift;
    }
}

pub fn clear_letter(string: &mut [u64], qubit: usize) {
    for word in [qubit / 64, qubit / 64 + string.len() / 2] {
        string[word] &= !(1 << (qubit % 64));
    }
}

/// The qubits on which the string acts, rising, each with its letter.
pub fn factors(string: &[u64]) -> impl Iterator<Item = (usize, Letter)> {
    let (x, z) = halves(string);
    ones(x.iter().zip(z).map(|(x, z)| x | z))
        .filter_map(move |qubit| Some((qubit, letter(string, qubit)?)))
}

#[inline(always)]
pub fn anticommute(a: &[u64], b: &[u64]) -> bool {
    let ((ax, az), (bx, bz)) = (halves(a), halves(b));
    odd_overlap(ax, bz) != odd_overlap(az, bx)
}

/// How many qubits carry `Y`.
#[inline(always)]
pub fn n_y(string: &[u64]) -> u32 {
    let (x, z) = halves(string);
    x.iter().zip(z).map(|(x, z)| (x & z).count_ones()).sum()
}

/// Replaces `P` by the string `Q` in `iGP = ±Q`, and returns whether the sign is minus.
///
/// `P` must anticommute with `G`. Then `U†PU = cos θ · P + sin θ · iGP` for `U = exp(-iθG/2)`.
#[inline(always)]
pub fn turn(string: &mut [u64], generator: &[u64]) -> bool {
    let swaps = odd_overlap(halves(generator).1, halves(string).0);
    let powers_of_i = 1 + n_y(generator) + n_y(string) + 2 * u32::from(swaps);
    xor_into(string, generator);
    powers_of_i.wrapping_sub(n_y(string)) % 4 == 2
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;
    use proptest::prelude::*;

    use super::*;
    use crate::oracle::{self, Matrix};

    proptest! {
        #![proptest_config(oracle::seeded(200))]

        /// The qubits straddle word edges; the dense matrices see only those four.
        #[test]
        fn turning_matches_dense_products(g in oracle::letters(4), p in oracle::letters(4)) {
            let place = |letters: &[Option<Letter>]| {
                let mut string = vec![0; 6];
                for (qubit, letter) in [0, 63, 64, 129].into_iter().zip(letters) {
                    letter.inspect(|&letter| set_letter(&mut string, qubit, letter));
                }
                string
            };
            let (dense_g, dense_p) = (Matrix::pauli(&g), Matrix::pauli(&p));
            let product = dense_g.times(&dense_p);
            let commute = product.distance(&dense_p.times(&dense_g)) < 1e-12;
            let (generator, mut string) = (place(&g), place(&p));
            prop_assert_eq!(anticommute(&generator, &string), !commute);
            if !commute {
                let sign = if turn(&mut string, &generator) { -1.0 } else { 1.0 };
                let q = [0, 63, 64, 129].map(|qubit| letter(&string, qubit));
                let expected = product.scaled(Complex64::new(0.0, sign));
                prop_assert!(Matrix::pauli(&q).distance(&expected) < 1e-12);
            }
        }
    }
}
