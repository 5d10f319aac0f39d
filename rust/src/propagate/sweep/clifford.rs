//! Moves every Clifford gate to the end of the circuit, where it meets only the readout's terms.

use super::Turn;
use crate::bits::{BitRows, odd_overlap, ones, xor_into};
use crate::error::Result;
use crate::pauli::{Strings, halves, n_y};
use crate::workers::Workers;

/// A frame takes `n_qubits² / 2` bytes: 128 MiB at this many.
pub const MAX_QUBITS: usize = 1 << 14;

/// The map `P → C†PC` of a Clifford circuit `C`.
///
/// The `X` or `Z` that bit `b` of a string stands for goes to `i^powers[b] · X^x · Z^z`, where `x`
/// and `z` are the halves of `images[b]`.
pub struct Frame {
    images: BitRows,
    powers: Vec<u32>,
}

/// Rewrites the circuit as rotations followed by one Clifford circuit, using `R(G)·C = C·R(C†GC)`.
pub fn absorb(
    generators: &Strings,
    turns: &[Turn],
    workers: &Workers,
) -> Result<(BitRows, Vec<Turn>, Frame)> {
    let mut frame = Frame::identity(generators.width());
    let (mut rotations, mut angles) = (BitRows::new(generators.width()), Vec::new());
    let mut image = vec![0; generators.width()];
    for (generator, &turn) in generators.iter().zip(turns) {
        workers.check()?;
        let power = frame.map(generator, &mut image);
        match turn {
            Turn::Quarters(count) => frame.append(generator, (&image, power), count % 4),
            Turn::Radians(angle) => {
                rotations.push(&image);
                angles.push(Turn::Radians(sign(&image, power) * angle));
            }
        }
    }
    Ok((rotations, angles, frame))
}

impl Frame {
    fn identity(width: usize) -> Self {
        let (mut images, zeros) = (BitRows::new(width), vec![0; width]);
        for bit in 0..64 * width {
            images.push(&zeros);
            images.row_mut(bit)[bit / 64] = 1 << (bit % 64);
        }
        Self { images, powers: vec![0; 64 * width] }
    }

    /// Returns `C†AC` for the sum `A`.
    pub fn conjugate(
        &self,
        strings: &Strings,
        coeffs: &[f64],
        workers: &Workers,
    ) -> Result<(Strings, Vec<f64>)> {
        let (mut images, mut signed) = (BitRows::new(strings.width()), Vec::new());
        let mut image = vec![0; strings.width()];
        for (string, coeff) in strings.iter().zip(coeffs) {
            workers.check()?;
            let power = self.map(string, &mut image);
            images.push(&image);
            signed.push(sign(&image, power) * coeff);
        }
        Ok((Strings::new(strings.n_qubits(), images), signed))
    }

    /// Writes the bits of the string's image, and returns its power of `i`.
    fn map(&self, string: &[u64], image: &mut [u64]) -> u32 {
        image.fill(0);
        ones(string.iter().copied()).fold(n_y(string), |power, bit| {
            let factor = self.images.row(bit);
            let power = power + self.powers[bit] + reordering(image, factor);
            xor_into(image, factor);
            power % 4
        })
    }

    /// Ends `C` with a rotation about `generator`, whose image so far is given.
    fn append(&mut self, generator: &[u64], (image, power): (&[u64], u32), quarter_turns: u8) {
        let (x, z) = halves(generator);
        // An X anticommutes with the generator where that has a Z bit, and the other way round.
        for bit in ones(z.iter().chain(x).copied()) {
            let mut gained = u32::from(quarter_turns);
            if quarter_turns % 2 == 1 {
                gained += power + reordering(image, self.images.row(bit));
                xor_into(self.images.row_mut(bit), image);
            }
            self.powers[bit] = (self.powers[bit] + gained) % 4;
        }
    }
}

/// The power of `i` gained by moving the `X`s of `right` past the `Z`s of `left`.
fn reordering(left: &[u64], right: &[u64]) -> u32 {
    2 * u32::from(odd_overlap(halves(left).1, halves(right).0))
}

/// The sign in `i^power · X^x · Z^z = ±string`.
fn sign(string: &[u64], power: u32) -> f64 {
    if power.wrapping_sub(n_y(string)).is_multiple_of(4) { 1.0 } else { -1.0 }
}
