//! The arrays of one call, whatever their layout, as strided columns.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayViewMut1};

use crate::math::Real;
use crate::scratch::{Recycled, recyclable};

/// Sample `i` is at `start + i·stride`. Generated code reads `start`, hence the fixed layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Column<T> {
    pub start: *mut T,
    pub stride: isize,
}

impl<T> Column<T> {
    pub fn contiguous(start: *mut T) -> Self {
        Self { start, stride: 1 }
    }

    pub fn at(self, sample: usize) -> *mut T {
        self.start.wrapping_offset(self.stride.wrapping_mul(sample as isize))
    }
}

#[derive(Default)]
struct Lists<T> {
    inputs: Vec<Column<T>>,
    outputs: Vec<Column<T>>,
    uniforms: Vec<T>,
}
recyclable!(Lists<T>);

/// Columns of `len` samples each, borrowed for `'a`: the inputs shared, the outputs exclusively.
pub struct Batch<'a, T: Real> {
    len: usize,
    lists: Recycled<Lists<T>>,
    borrows: PhantomData<&'a mut [T]>,
}

impl<'a, T: Real> Batch<'a, T> {
    pub fn new(len: usize) -> Self {
        let mut lists = Recycled::<Lists<T>>::take();
        lists.inputs.clear();
        lists.outputs.clear();
        lists.uniforms.clear();
        Self { len, lists, borrows: PhantomData }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push_input(&mut self, view: ArrayView1<'a, T>) {
        assert_eq!(view.len(), self.len);
        self.lists.inputs.push(Column { start: view.as_ptr().cast_mut(), stride: view.strides()[0] });
    }

    pub fn push_output(&mut self, mut view: ArrayViewMut1<'a, T>) {
        assert_eq!(view.len(), self.len);
        self.lists.outputs.push(Column { start: view.as_mut_ptr(), stride: view.strides()[0] });
    }

    pub fn inputs(&self) -> &[Column<T>] {
        &self.lists.inputs
    }

    pub fn outputs(&self) -> &[Column<T>] {
        &self.lists.outputs
    }

    /// The values that are the same for every sample: the parameters, then the hoisted results.
    pub fn uniforms(&self) -> &[T] {
        &self.lists.uniforms
    }

    pub fn uniforms_mut(&mut self) -> &mut Vec<T> {
        &mut self.lists.uniforms
    }

    #[inline(always)]
    pub fn read(&self, input: usize, sample: usize) -> T {
        assert!(sample < self.len);
        // SAFETY: the column is borrowed and has `len` samples.
        unsafe { self.lists.inputs[input].at(sample).read() }
    }

    #[inline(always)]
    pub fn write(&self, output: usize, sample: usize, value: T) {
        assert!(sample < self.len);
        // SAFETY: the column is borrowed exclusively and has `len` samples, and a batch is not `Sync`.
        unsafe { self.lists.outputs[output].at(sample).write(value) }
    }

    /// Part of an input, if it lies in order in memory.
    pub fn input_slice(&self, input: usize, samples: Range<usize>) -> Option<&[T]> {
        let column = self.lists.inputs[input];
        assert!(samples.end <= self.len);
        // SAFETY: the column is borrowed, has `len` samples, and they are adjacent.
        (column.stride == 1).then(|| unsafe { std::slice::from_raw_parts(column.at(samples.start), samples.len()) })
    }

    /// Writes consecutive samples of an output, from `first` on.
    pub fn write_slice(&self, output: usize, first: usize, values: &[T]) {
        let column = self.lists.outputs[output];
        assert!(first + values.len() <= self.len);
        if column.stride == 1 {
            // SAFETY: as in `write`; `values` cannot overlap a column that is borrowed exclusively.
            unsafe { column.at(first).copy_from_nonoverlapping(values.as_ptr(), values.len()) }
        } else {
            values.iter().zip(first..).for_each(|(&value, sample)| self.write(output, sample, value));
        }
    }
}
