//! The seeded data of one comparison.

use rand::RngExt;
use rand_pcg::Pcg64;

use super::equation::Equation;
use super::plan::Layout;
use crate::Result;
use crate::math::Real;
use crate::matrix::Matrix;

impl<T: Real> Matrix<T> {
    /// Each variable has its own stream, so its values are the same in any layout and at any size.
    /// Float64 has the same values, with more digits. An input's rows are repeated as needed.
    pub fn draw(
        Equation { variables, input, .. }: &Equation,
        samples: usize,
        layout: Layout,
        seed: u64,
    ) -> Result<Self> {
        let mut matrix = Self::zeros(samples, variables.len(), layout == Layout::Rows)?;
        if let Some(input) = input {
            for (mut column, rows) in matrix.view_mut().columns_mut().into_iter().zip(&input.columns) {
                column.iter_mut().zip(rows.iter().cycle()).for_each(|(to, &from)| *to = T::nearest(from));
            }
            return Ok(matrix);
        }
        let digits = 1 - T::PRECISION.epsilon().log2() as i32;
        let unit = 0.5_f64.powi(digits);
        for ((mut column, variable), stream) in matrix.view_mut().columns_mut().into_iter().zip(variables).zip(0..) {
            let mut random = Pcg64::new(seed.into(), stream);
            let [low, high] = [variable.low, variable.high].map(|end| T::PRECISION.round(end));
            for value in &mut column {
                let share = (random.random::<u64>().rotate_left(32) >> (64 - digits)) as f64 * unit;
                // In halves, as the width may overflow.
                *value = T::nearest(2.0 * (low / 2.0 + (high / 2.0 - low / 2.0) * share));
            }
        }
        Ok(matrix)
    }
}
