//! Solves the normal equations, and finds the columns that depend on others.

/// A symmetric matrix, by its lower triangle, row after row.
#[derive(Clone, Copy)]
pub struct Symmetric<'a>(pub &'a [f64]);

impl<'a> Symmetric<'a> {
    /// Up to and including the diagonal.
    pub fn row(self, row: usize) -> &'a [f64] {
        &self.0[row * (row + 1) / 2..][..=row]
    }

    pub fn at(self, row: usize, column: usize) -> f64 {
        self.row(row.max(column))[row.min(column)]
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `L·Lᵀ`, without the columns that earlier ones account for. It does not depend on the columns' scales.
pub struct Cholesky {
    /// With the reciprocal of each diagonal entry in its place, or 0 for a column that is left out.
    lower: Vec<f64>,
    len: usize,
}

impl Cholesky {
    /// Of the matrix plus a diagonal. A column is left out if less than `tolerance` of its square remains.
    pub fn new(matrix: Symmetric, len: usize, diagonal: impl Fn(usize) -> f64, tolerance: f64) -> Self {
        let mut lower = Vec::with_capacity(matrix.0.len());
        for row in 0..len {
            let start = lower.len();
            for (column, entry) in matrix.row(row)[..row].iter().enumerate() {
                let above = Symmetric(&lower).row(column);
                lower.push((entry - dot(&lower[start..], above)) * above[column]);
            }
            let square = matrix.at(row, row) + diagonal(row);
            let left = square - dot(&lower[start..], &lower[start..]);
            lower.push(if left > tolerance * square { left.sqrt().recip() } else { 0.0 });
        }
        Self { lower, len }
    }

    pub fn left_out(&self) -> impl Iterator<Item = usize> {
        (0..self.len).filter(|&column| Symmetric(&self.lower).at(column, column) == 0.0)
    }

    /// The unknowns of the columns that are left out are 0.
    pub fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        let lower = Symmetric(&self.lower);
        for row in 0..self.len {
            values[row] = (values[row] - dot(&values[..row], lower.row(row))) * lower.at(row, row);
        }
        for row in (0..self.len).rev() {
            let value = values[row] * lower.at(row, row);
            values[..row].iter_mut().zip(lower.row(row)).for_each(|(earlier, entry)| *earlier -= entry * value);
            values[row] = value;
        }
        values
    }
}
