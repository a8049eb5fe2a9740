//! Solves the normal equations, and finds the columns that depend on others.

/// A symmetric matrix, by its lower triangle, row after row.
#[derive(Clone, Copy)]
pub struct Symmetric<'a>(pub &'a [f64]);

impl<'a> Symmetric<'a> {
    /// Of an entry on or below the diagonal.
    pub fn position(row: usize, column: usize) -> usize {
        row * (row + 1) / 2 + column
    }

    /// Up to and including the diagonal.
    pub fn row(self, row: usize) -> &'a [f64] {
        &self.0[Self::position(row, 0)..][..=row]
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
    /// Of the matrix plus a diagonal. A column is left out if it is held, or less than `tolerance` of its square remains.
    pub fn new(matrix: Symmetric, added: impl Fn(usize) -> f64, is_held: &[bool], tolerance: f64) -> Self {
        let mut lower = Vec::with_capacity(matrix.0.len());
        for (row, &is_held) in is_held.iter().enumerate() {
            let start = lower.len();
            for (column, entry) in matrix.row(row)[..row].iter().enumerate() {
                let above = Symmetric(&lower).row(column);
                lower.push((entry - dot(&lower[start..], above)) * above[column]);
            }
            let square = matrix.at(row, row) + added(row);
            let left = square - dot(&lower[start..], &lower[start..]);
            lower.push(if !is_held && left > tolerance * square { left.sqrt().recip() } else { 0.0 });
        }
        Self { lower, len: is_held.len() }
    }

    /// The same for `root·rootᵀ`, which is never formed: Gram–Schmidt on the root's rows, each with its added part.
    pub fn from_root(root: Symmetric, added: impl Fn(usize) -> f64, is_held: &[bool], tolerance: f64) -> Self {
        let (mut lower, mut basis) = (Vec::with_capacity(root.0.len()), Vec::<Vec<f64>>::new());
        for (row, &is_held) in is_held.iter().enumerate() {
            // With the two parts interleaved, an earlier vector is a prefix of a later one.
            let mut own = Vec::from_iter(root.row(row).iter().flat_map(|&entry| [entry, 0.0]));
            own[2 * row + 1] = added(row).sqrt();
            let square = dot(&own, &own);
            for unit in &basis {
                let share = *lower.push_mut(dot(unit, &own));
                own.iter_mut().zip(unit).for_each(|(own, unit)| *own -= share * unit);
            }
            let left = dot(&own, &own);
            let scale = *lower.push_mut(if !is_held && left > tolerance * square { left.sqrt().recip() } else { 0.0 });
            basis.push(if scale == 0.0 { Vec::new() } else { own.into_iter().map(|entry| entry * scale).collect() });
        }
        Self { lower, len: is_held.len() }
    }

    /// The determinant of the matrix, once it is scaled by its diagonal to have ones there. It is infinite if a column is
    /// left out.
    pub fn scaled_determinant(&self, diagonal: &[f64]) -> f64 {
        let share = |(index, square): (usize, &f64)| (Symmetric(&self.lower).at(index, index).powi(2) * square).recip();
        diagonal.iter().enumerate().map(share).product()
    }

    pub fn is_left_out(&self, column: usize) -> bool {
        Symmetric(&self.lower).at(column, column) == 0.0
    }

    pub fn left_out(&self) -> impl Iterator<Item = usize> {
        (0..self.len).filter(|&column| self.is_left_out(column))
    }

    /// A unit of this column's unknown, with what the earlier ones must do to make up for it.
    pub fn null_direction(&self, column: usize) -> Vec<f64> {
        let mut shares = vec![0.0; self.len];
        shares.iter_mut().zip(&Symmetric(&self.lower).row(column)[..column]).for_each(|(share, entry)| *share = -entry);
        self.substitute_back(&mut shares);
        shares[column] = 1.0;
        shares
    }

    /// The unknowns of the columns that are left out are 0.
    pub fn solve(&self, values: Vec<f64>) -> Vec<f64> {
        let mut values = self.solve_lower(values);
        self.substitute_back(&mut values);
        values
    }

    /// With `L` alone.
    pub fn solve_lower(&self, mut values: Vec<f64>) -> Vec<f64> {
        let lower = Symmetric(&self.lower);
        for row in 0..self.len {
            values[row] = (values[row] - dot(&values[..row], lower.row(row))) * lower.at(row, row);
        }
        values
    }

    fn substitute_back(&self, values: &mut [f64]) {
        let lower = Symmetric(&self.lower);
        for row in (0..self.len).rev() {
            let value = values[row] * lower.at(row, row);
            values[..row].iter_mut().zip(lower.row(row)).for_each(|(earlier, entry)| *earlier -= entry * value);
            values[row] = value;
        }
    }
}
