//! `JᵀJ` in either of two forms, and the factor that solves with it.

use super::cholesky::{Cholesky, Symmetric, dot};
use super::qr;
use super::rules::SOUND_PIVOT;

#[derive(Clone)]
pub struct Curvature {
    /// A lower triangle, row after row.
    lower: Vec<f64>,
    /// Whether that is `Rᵀ` from a QR of `J`, and not `JᵀJ` itself, whose condition number is the square.
    is_root: bool,
    /// The square of each column of `J`.
    pub diagonal: Vec<f64>,
    /// The share of a column's square that is lost in rounding.
    tolerance: f64,
}

impl Curvature {
    pub fn new(lower: Vec<f64>, len: usize, is_root: bool, tolerance: f64) -> Self {
        let square = |row: &[f64]| if is_root { dot(row, row) } else { row[row.len() - 1] };
        Self { diagonal: (0..len).map(|row| square(Symmetric(&lower).row(row))).collect(), lower, is_root, tolerance }
    }

    /// With one more row of `J`.
    pub fn with_row(mut self, row: &[f64]) -> Self {
        let entries = (0..row.len()).flat_map(|down| (0..=down).map(move |across| (down, across)));
        if self.is_root {
            let root = Vec::from_iter(entries.map(|(down, across)| if across == 0 { row[down] } else { 0.0 }));
            qr::merge(&mut self.lower, &root, row.len());
        } else {
            self.lower.iter_mut().zip(entries).for_each(|(entry, (down, across))| *entry += row[down] * row[across]);
        }
        Self::new(self.lower, row.len(), self.is_root, self.tolerance)
    }

    /// Of `JᵀJ` plus a diagonal, without the columns that are held.
    pub fn factor(&self, added: impl Fn(usize) -> f64, is_held: &[bool]) -> Cholesky {
        if self.is_root {
            Cholesky::from_root(Symmetric(&self.lower), added, is_held, self.tolerance)
        } else {
            Cholesky::new(Symmetric(&self.lower), added, is_held, self.tolerance)
        }
    }

    /// Whether `JᵀJ` is precise enough here, by two steps of inverse iteration on columns of length 1.
    pub fn is_well_conditioned(&self) -> bool {
        let is_zero = Vec::from_iter(self.diagonal.iter().map(|&square| square == 0.0));
        let (factor, lengths) = (self.factor(|_| 0.0, &is_zero), self.diagonal.iter().map(|square| square.sqrt()));
        // The other eigenvalues' product is less than 3, so a large determinant settles it at once.
        if (3.0 * SOUND_PIVOT..f64::INFINITY).contains(&factor.scaled_determinant(&self.diagonal)) {
            return true;
        }
        let scaled =
            |vector: &[f64]| Vec::from_iter(vector.iter().zip(lengths.clone()).map(|(entry, length)| entry * length));
        let inverse = |vector: &[f64]| scaled(&factor.solve(scaled(vector)));
        // No structure that a model may have is likely to be orthogonal to this.
        let first = inverse(&Vec::from_iter((1..=is_zero.len()).map(|index| (index as f64 * 2.4).sin())));
        let second = inverse(&first);
        factor.left_out().all(|column| is_zero[column])
            && SOUND_PIVOT.powi(2) * dot(&second, &second) <= dot(&first, &first)
    }

    pub fn is_finite(&self) -> bool {
        self.diagonal.iter().all(|square| square.is_finite())
    }
}
