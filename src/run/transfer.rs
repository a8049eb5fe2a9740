//! How one column of a tile gets to vector code, and back from it.

#![allow(unsafe_code)]

use std::ops::Range;
use std::{iter, slice};

use super::Granule;
use crate::math::Real;
use crate::run::Column;

/// The samples that go through the pipeline together.
#[derive(Clone, Copy)]
pub struct Tile {
    pub first: usize,
    pub len: usize,
    /// The length in whole granules.
    pub padded: usize,
}

impl Tile {
    /// Cuts a part at the multiples of `longest`, which so do not depend on how threads share the work.
    pub fn all(part: Range<usize>, longest: usize, granule: Granule) -> impl Iterator<Item = Self> {
        let Range { start: mut first, end } = part;
        let mut boundary = first - first % longest;
        iter::from_fn(move || {
            boundary += longest;
            let len = boundary.min(end) - first;
            let tile = Self { first, len, padded: granule.round_up(len) };
            first += len;
            (len > 0).then_some(tile)
        })
    }

    pub fn end(self) -> usize {
        self.first + self.len
    }

    fn is_whole(self) -> bool {
        self.len == self.padded
    }
}

#[derive(Clone, Copy)]
pub enum Source<T> {
    Direct(Column<T>),
    Strided(Column<T>),
    Repeated(*const T),
}

impl<T: Real> Source<T> {
    pub fn of(column: Column<T>) -> Self {
        match column.stride {
            0 => Self::Repeated(column.start),
            1 => Self::Direct(column),
            _ => Self::Strided(column),
        }
    }

    /// The tile as a contiguous column of its padded length: in place if possible, and else in the slot,
    /// where a strided column's first `done` samples are already.
    ///
    /// # Safety
    /// The source has the tile's samples, and the slot has room for the padded length.
    #[inline(always)]
    pub unsafe fn stage(self, tile: Tile, slot: *mut T, done: usize) -> Column<T> {
        // SAFETY: by this function's contract.
        unsafe {
            let staged = slice::from_raw_parts_mut(slot, tile.padded);
            let (samples, padding) = staged.split_at_mut(tile.len);
            match self {
                Self::Direct(column) if tile.is_whole() => return Column::contiguous(column.at(tile.first)),
                Self::Direct(column) => samples.copy_from_slice(slice::from_raw_parts(column.at(tile.first), tile.len)),
                Self::Strided(column) => {
                    for (sample, at) in samples[done..].iter_mut().zip(tile.first + done..) {
                        *sample = column.at(at).read();
                    }
                }
                Self::Repeated(value) => samples.fill(value.read()),
            }
            // Not what an earlier call left, which might take a slow path.
            padding.fill(T::nearest(1.0));
        }
        Column::contiguous(slot)
    }
}

#[derive(Clone, Copy)]
pub enum Sink<T> {
    /// The code writes the tile's place in the column.
    Direct(*mut T),
    /// The code writes the slot, padding included.
    Staged { slot: *mut T, column: Column<T> },
}

impl<T: Real> Sink<T> {
    pub fn of(column: Column<T>, tile: Tile, slot: *mut T) -> Self {
        if column.stride == 1 && tile.is_whole() {
            Self::Direct(column.at(tile.first))
        } else {
            Self::Staged { slot, column }
        }
    }

    pub fn target(self) -> Column<T> {
        let (Self::Direct(start) | Self::Staged { slot: start, .. }) = self;
        Column::contiguous(start)
    }

    /// # Safety
    /// The target holds the tile's results, and nothing else uses those samples of the column.
    #[inline(always)]
    pub unsafe fn drain(self, tile: Tile) {
        let Self::Staged { slot, column } = self else { return };
        // SAFETY: by this function's contract.
        unsafe {
            if column.stride == 1 {
                return column.at(tile.first).copy_from_nonoverlapping(slot, tile.len);
            }
            for offset in 0..tile.len {
                column.at(tile.first + offset).write(slot.add(offset).read());
            }
        }
    }
}
