//! Runs vector code over columns of any stride and length, a tile at a time: stage the inputs, run the
//! code, drain the outputs.
//!
//! Running the code is pure, so it may repeat samples and compute padding. Draining happens exactly
//! once for each sample.

#![allow(unsafe_code)]

use std::ops::Range;

use super::transfer::{Sink, Source, Tile};
use super::transpose::{FEWEST_TARGETS, Rows};
use super::{Arrays, Driver, Granule, VectorCode};
use crate::math::Real;
use crate::run::Column;
use crate::scratch::{Lines, Recycled, recyclable};

/// With the rows that it is filled from, this fits a typical first-level cache.
const BUFFER_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Stage<T> {
    buffer: Lines<T>,
    /// Where the code finds each column of the tile in hand.
    inputs: Vec<Column<T>>,
    outputs: Vec<Column<T>>,
}
recyclable!(Stage<T>: buffer, inputs, outputs);

/// Adjacent stretches of the buffer, each with room for one column of a tile.
#[derive(Clone, Copy)]
struct Slots<T> {
    start: *mut T,
    len: usize,
}

impl<T> Slots<T> {
    fn get(self, index: usize) -> *mut T {
        self.start.wrapping_add(index * self.len)
    }

    /// How far the rows are from the first slot, in floats. Prefetching that far from each input's
    /// slot covers the rows, or as large a share of them as the columns in use.
    fn distance_to(self, rows: *mut T) -> isize {
        rows.addr().wrapping_sub(self.start.addr()) as isize / size_of::<T>() as isize
    }
}

/// # Safety
/// The arrays hold all that the program names, and nothing else uses these samples of the outputs.
pub unsafe fn run<T: Real>(driver: &Driver<impl VectorCode<Real = T>>, arrays: Arrays<T>, part: Range<usize>) {
    let (granule, used) = (driver.code.granule(), &driver.used[..]);
    let columns = used.len() + arrays.outputs.len();
    let tile_len = Granule::LARGEST.round_up((BUFFER_BYTES / size_of::<T>()).div_ceil(columns));

    let mut stage = Recycled::<Stage<T>>::take();
    let Stage { buffer, inputs, outputs } = &mut *stage;
    let slot_len = tile_len.min(granule.round_up(part.len()));
    let slots = Slots { start: buffer.reserve((columns + 1) * slot_len), len: slot_len };
    // One slot for each input in use, one for each output, and one for what a transpose finds beside those.
    let output_slot = |output: usize| slots.get(used.len() + output);
    inputs.clear();
    inputs.resize(arrays.inputs.len().max(FEWEST_TARGETS), Column::contiguous(slots.get(columns)));
    for (slot, &input) in used.iter().enumerate() {
        inputs[input] = Column::contiguous(slots.get(slot));
    }
    let rows = Rows::of(arrays.inputs);

    for tile in Tile::all(part.clone(), tile_len, granule) {
        let (mut transposed, mut ahead) = (0, None);
        if let Some(rows) = rows {
            // SAFETY: the tile lies within the part. The columns of a matrix are never direct, so `inputs`
            // still holds their slots.
            transposed = unsafe { rows.transpose(driver.isa, used, inputs, tile.first, tile.len, part.end) };
            if tile.end() < part.end {
                ahead = rows.dense_from(tile.end()).map(|next| slots.distance_to(next));
            }
        }
        if transposed < tile.padded {
            for (slot, &input) in used.iter().enumerate() {
                // SAFETY: the column has the tile's samples, and the slot has room for them when padded.
                inputs[input] = unsafe { Source::of(arrays.inputs[input]).stage(tile, slots.get(slot), transposed) };
            }
        }
        let sinks = || arrays.outputs.iter().enumerate().map(|(k, &column)| Sink::of(column, tile, output_slot(k)));
        outputs.clear();
        outputs.extend(sinks().map(Sink::target));
        // SAFETY: each staged column is contiguous and has the padded length, which is whole granules.
        unsafe { driver.code.run(Arrays { inputs, outputs, uniforms: arrays.uniforms, ahead }, 0..tile.padded) };
        for sink in sinks() {
            // SAFETY: the code has filled the sink's target, and these samples of the output are ours.
            unsafe { sink.drain(tile) };
        }
    }
}

/// One sample, repeated in every lane of a granule.
///
/// # Safety
/// The uniforms and the results are all that the program names.
pub unsafe fn run_point<T: Real>(
    driver: &Driver<impl VectorCode<Real = T>>,
    point: &[T],
    uniforms: &[T],
    results: &mut [T],
) {
    let (len, used) = (driver.code.granule().samples(), &driver.used[..]);
    let mut stage = Recycled::<Stage<T>>::take();
    let Stage { buffer, inputs, outputs } = &mut *stage;
    let floats = buffer.floats((used.len() + results.len()) * len);
    floats.chunks_exact_mut(len).zip(used).for_each(|(slot, &input)| slot.fill(point[input]));

    let slots = Slots { start: floats.as_mut_ptr(), len };
    inputs.clear();
    inputs.resize(point.len(), Column::contiguous(slots.start));
    used.iter().enumerate().for_each(|(slot, &input)| inputs[input] = Column::contiguous(slots.get(slot)));
    outputs.clear();
    outputs.extend((0..results.len()).map(|output| Column::contiguous(slots.get(used.len() + output))));
    // SAFETY: each column in use is a slot of its own, one granule long.
    unsafe { driver.code.run(Arrays { inputs, outputs, uniforms, ahead: None }, 0..len) };
    results.iter_mut().zip(floats.chunks_exact(len).skip(used.len())).for_each(|(result, slot)| *result = slot[0]);
}
