//! The arrays of one call, whatever their layout, as strided columns.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayViewMut1};

use super::Executable;
use crate::error::Result;
use crate::math::Real;
use crate::scratch::{Lines, Recycled, recyclable};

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
recyclable!(Lists<T>: inputs, outputs, uniforms);

/// Columns that hold these samples, borrowed for `'a`: the inputs shared, the outputs exclusively.
pub struct Batch<'a, T: Real> {
    samples: Range<usize>,
    lists: Recycled<Lists<T>>,
    borrows: PhantomData<&'a mut [T]>,
}

impl<'a, T: Real> Batch<'a, T> {
    pub fn new(len: usize) -> Self {
        let mut batch = Self { samples: 0..0, lists: Recycled::take(), borrows: PhantomData };
        batch.restart(0..len);
        batch
    }

    pub fn len(&self) -> usize {
        self.samples.len()
    }

    /// From 0, except in a [`Window`].
    pub fn samples(&self) -> Range<usize> {
        self.samples.clone()
    }

    pub fn readable(&self) -> Readable<'_, T> {
        assert_eq!(self.samples.start, 0);
        Readable { inputs: self.inputs(), uniforms: self.uniforms(), len: self.len() }
    }

    pub fn push_input(&mut self, view: ArrayView1<'a, T>) {
        assert_eq!(0..view.len(), self.samples);
        self.lists.inputs.push(Column { start: view.as_ptr().cast_mut(), stride: view.strides()[0] });
    }

    pub fn push_output(&mut self, mut view: ArrayViewMut1<'a, T>) {
        assert_eq!(0..view.len(), self.samples);
        self.lists.outputs.push(Column { start: view.as_mut_ptr(), stride: view.strides()[0] });
    }

    /// Starts again with no column and no uniform.
    #[inline]
    pub fn restart(&mut self, samples: Range<usize>) {
        self.samples = samples;
        self.lists.inputs.clear();
        self.lists.outputs.clear();
        self.lists.uniforms.clear();
    }

    /// # Safety
    /// The columns have these samples.
    pub unsafe fn set_samples(&mut self, samples: Range<usize>) {
        self.samples = samples;
    }

    /// # Safety
    /// The column's samples can be read while the batch has it.
    #[inline]
    pub unsafe fn push_raw_input(&mut self, column: Column<T>) {
        self.lists.inputs.push(column);
    }

    /// # Safety
    /// Nothing else uses the column's samples while the batch has it.
    #[inline]
    pub unsafe fn push_raw_output(&mut self, column: Column<T>) {
        self.lists.outputs.push(column);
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
        assert!(self.samples.contains(&sample));
        // SAFETY: the column is borrowed and has these samples.
        unsafe { self.lists.inputs[input].at(sample).read() }
    }

    #[inline(always)]
    pub fn write(&self, output: usize, sample: usize, value: T) {
        assert!(self.samples.contains(&sample));
        // SAFETY: the column is borrowed exclusively and has these samples, and a batch is not `Sync`.
        unsafe { self.lists.outputs[output].at(sample).write(value) }
    }

    /// Part of an input, if it lies in order in memory.
    pub fn input_slice(&self, input: usize, samples: Range<usize>) -> Option<&[T]> {
        let column = self.lists.inputs[input];
        assert!(self.samples.start <= samples.start && samples.end <= self.samples.end);
        // SAFETY: the column is borrowed, has these samples, and they are adjacent.
        (column.stride == 1).then(|| unsafe { std::slice::from_raw_parts(column.at(samples.start), samples.len()) })
    }

    /// Writes consecutive samples of an output, from `first` on.
    pub fn write_slice(&self, output: usize, first: usize, values: &[T]) {
        let column = self.lists.outputs[output];
        assert!(self.samples.start <= first && first + values.len() <= self.samples.end);
        if column.stride == 1 {
            // SAFETY: as in `write`; `values` cannot overlap a column that is borrowed exclusively.
            unsafe { column.at(first).copy_from_nonoverlapping(values.as_ptr(), values.len()) }
        } else {
            values.iter().zip(first..).for_each(|(&value, sample)| self.write(output, sample, value));
        }
    }
}

/// The inputs and uniforms of a batch, which threads may share.
#[derive(Clone, Copy)]
pub struct Readable<'a, T> {
    inputs: &'a [Column<T>],
    uniforms: &'a [T],
    len: usize,
}

// SAFETY: its columns are only read.
unsafe impl<T: Sync> Sync for Readable<'_, T> {}

#[derive(Default)]
struct Scratch<T>(Lines<T>);
recyclable!(Scratch<T>: 0);

/// Evaluates a few samples at a time into memory of its own, which stays in the cache.
pub struct Window<'a, T: Real> {
    batch: Batch<'a, T>,
    /// Of the inputs.
    len: usize,
    outputs: usize,
    pitch: usize,
    scratch: Recycled<Scratch<T>>,
}

/// The results of some samples.
#[derive(Clone, Copy)]
pub struct Results<'a, T> {
    floats: &'a [T],
    pitch: usize,
    pub outputs: usize,
    pub len: usize,
}

impl<'a, T: Real> Window<'a, T> {
    pub fn new(readable: Readable<'a, T>, outputs: usize, longest: usize) -> Self {
        let mut batch = Batch::new(0);
        batch.lists.inputs.extend_from_slice(readable.inputs);
        batch.lists.uniforms.extend_from_slice(readable.uniforms);
        // A line apart, so that the outputs do not compete for the same cache sets.
        let pitch = longest.min(readable.len).next_multiple_of(T::PER_LINE) + T::PER_LINE;
        Self { batch, len: readable.len, outputs, pitch, scratch: Recycled::take() }
    }

    pub fn evaluate(&mut self, executable: &dyn Executable<T>, samples: Range<usize>) -> Result<Results<'_, T>> {
        let &mut Self { outputs, pitch, .. } = self;
        assert!(samples.end <= self.len && samples.len() <= pitch);
        let start = self.scratch.0.reserve(outputs * pitch);
        // Samples keep their numbers, so each column starts where sample 0 would be.
        let column = |output| Column::contiguous(start.wrapping_add(output * pitch).wrapping_sub(samples.start));
        self.batch.lists.outputs.clear();
        self.batch.lists.outputs.extend((0..outputs).map(column));
        self.batch.samples = samples;
        executable.run(&self.batch, 1)?;
        // SAFETY: that many floats are reserved and initialised, and only the next call writes them.
        let floats = unsafe { std::slice::from_raw_parts(start, outputs * pitch) };
        Ok(Results { floats, pitch, outputs, len: self.batch.len() })
    }
}

impl<'a, T> Results<'a, T> {
    pub fn column(self, output: usize) -> &'a [T] {
        &self.floats[output * self.pitch..][..self.len]
    }

    /// In consecutive parts.
    pub fn chunks(self, longest: usize) -> impl Iterator<Item = Self> {
        let Self { floats, pitch, outputs, len } = self;
        (0..len).step_by(longest).map(move |first| Self {
            floats: &floats[first..],
            pitch,
            outputs,
            len: longest.min(len - first),
        })
    }
}
