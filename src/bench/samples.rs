//! The seeded data of one comparison, and room for its results.

use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};
use rand::RngExt;
use rand_pcg::Pcg64;

use super::equation::Variable;
use super::plan::Layout;
use crate::math::Real;
use crate::{ErrorKind, Result};

/// Samples × columns, starting on a cache line.
pub struct Matrix {
    floats: Vec<f32>,
    start: usize,
    shape: StrideShape<Ix2>,
}

impl Matrix {
    pub fn zeros(samples: usize, columns: usize, layout: Layout) -> Result<Self> {
        // An odd number of lines apart, so that the columns do not compete for the same cache sets.
        let pitch = (samples.div_ceil(f32::PER_LINE) | 1) * f32::PER_LINE;
        let floats = bytemuck::try_zeroed_vec::<f32>(pitch * columns + f32::PER_LINE)
            .map_err(|()| ErrorKind::OutOfMemory { samples, outputs: columns })?;
        let start = floats.as_ptr().align_offset(f32::PER_LINE * size_of::<f32>());
        let shape = match layout {
            Layout::Columns if columns > 0 => (samples, columns).strides((1, pitch)),
            _ => (samples, columns).into(),
        };
        Ok(Self { floats, start, shape })
    }

    /// Each variable has its own stream, so its values are the same in any layout and at any size.
    pub fn draw(variables: &[Variable], samples: usize, layout: Layout, seed: u64) -> Result<Self> {
        let mut matrix = Self::zeros(samples, variables.len(), layout)?;
        for ((mut column, variable), stream) in matrix.view_mut().columns_mut().into_iter().zip(variables).zip(0..) {
            let mut random = Pcg64::new(seed.into(), stream);
            let (low, width) = (f64::from(variable.low), f64::from(variable.high) - f64::from(variable.low));
            column.iter_mut().for_each(|value| *value = (low + width * f64::from(random.random::<f32>())) as f32);
        }
        Ok(matrix)
    }

    pub fn view(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape, &self.floats[self.start..]).expect("the shape fits")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        ArrayViewMut2::from_shape(self.shape, &mut self.floats[self.start..]).expect("the shape fits")
    }
}
