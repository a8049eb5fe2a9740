//! The seeded data of one comparison, and room for its results.

use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};
use rand::RngExt;
use rand_pcg::Pcg64;

use super::equation::Variable;
use super::plan::Layout;
use crate::math::Real;
use crate::{ErrorKind, Result};

/// Samples × columns, starting on a cache line.
pub struct Matrix<T> {
    floats: Vec<T>,
    start: usize,
    shape: StrideShape<Ix2>,
}

impl<T: Real> Matrix<T> {
    pub fn zeros(samples: usize, columns: usize, layout: Layout) -> Result<Self> {
        // An odd number of lines apart, so that the columns do not compete for the same cache sets.
        let pitch = (samples.div_ceil(T::PER_LINE) | 1) * T::PER_LINE;
        let floats = bytemuck::try_zeroed_vec::<T>(pitch * columns + T::PER_LINE)
            .map_err(|()| ErrorKind::OutOfMemory { samples, outputs: columns })?;
        let start = floats.as_ptr().align_offset(T::PER_LINE * size_of::<T>());
        let shape = match layout {
            Layout::Columns if columns > 0 => (samples, columns).strides((1, pitch)),
            _ => (samples, columns).into(),
        };
        Ok(Self { floats, start, shape })
    }

    /// Each variable has its own stream, so its values are the same in any layout and at any size.
    /// Float64 has the same values, with more digits.
    pub fn draw(variables: &[Variable], samples: usize, layout: Layout, seed: u64) -> Result<Self> {
        let mut matrix = Self::zeros(samples, variables.len(), layout)?;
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

    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape(self.shape, &self.floats[self.start..]).expect("the shape fits")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape(self.shape, &mut self.floats[self.start..]).expect("the shape fits")
    }
}
