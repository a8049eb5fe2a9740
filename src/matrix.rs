//! Arrays of our own, laid out as vector code likes them.

use ndarray::{ArrayView2, ArrayViewMut2, Ix2, ShapeBuilder, StrideShape};

use crate::error::{ErrorKind, Result};
use crate::math::Real;

/// Samples × columns, starting on a cache line.
pub struct Matrix<T> {
    floats: Vec<T>,
    start: usize,
    shape: StrideShape<Ix2>,
}

impl<T: Real> Matrix<T> {
    pub fn zeros(samples: usize, columns: usize, is_row_major: bool) -> Result<Self> {
        // An odd number of lines apart, so that the columns do not compete for the same cache sets.
        let pitch = (samples.div_ceil(T::PER_LINE) | 1) * T::PER_LINE;
        let floats = bytemuck::try_zeroed_vec::<T>(pitch.saturating_mul(columns).saturating_add(T::PER_LINE))
            .map_err(|()| ErrorKind::OutOfMemory { samples, outputs: columns })?;
        let start = floats.as_ptr().align_offset(T::PER_LINE * size_of::<T>());
        let shape = if is_row_major || columns == 0 {
            (samples, columns).into()
        } else {
            (samples, columns).strides((1, pitch))
        };
        Ok(Self { floats, start, shape })
    }

    pub fn view(&self) -> ArrayView2<'_, T> {
        ArrayView2::from_shape(self.shape, &self.floats[self.start..]).expect("the shape fits")
    }

    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, T> {
        ArrayViewMut2::from_shape(self.shape, &mut self.floats[self.start..]).expect("the shape fits")
    }
}
