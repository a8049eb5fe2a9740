//! Copies strided or short columns through a small contiguous buffer, a block at a time.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use super::transpose::Rows;
use super::{Arrays, Driver, VectorCode};
use crate::backend::batch::Column;
use crate::scratch::{Lines, Recycled, recyclable};

/// With the rows that it is filled from, this fits a typical first-level cache.
const BUFFER_FLOATS: usize = 4096;

#[derive(Default)]
struct Stage {
    floats: Lines,
    inputs: Vec<Column>,
    outputs: Vec<Column>,
}
recyclable!(Stage);

/// # Safety
/// The arrays hold all that the program names, and nothing else uses these samples of the outputs.
pub unsafe fn run<C: VectorCode>(driver: &Driver<C>, arrays: Arrays, samples: Range<usize>) {
    let granule = driver.code.granule();
    let columns = driver.used.len() + arrays.outputs.len();
    let block = (BUFFER_FLOATS / columns).min(samples.len()).max(1).next_multiple_of(granule);

    let mut stage = Recycled::<Stage>::take();
    let Stage { floats, inputs, outputs } = &mut *stage;
    let buffer = floats.reserve((columns + 1) * block);
    let slot = |index: usize| Column { start: buffer.wrapping_add(index * block), stride: 1 };
    // What a transpose finds beside the columns in use goes to the last slot.
    inputs.clear();
    inputs.resize(arrays.inputs.len().max(4), slot(columns));
    driver.used.iter().enumerate().for_each(|(index, &input)| inputs[input] = slot(index));
    let rows = Rows::of(arrays.inputs);

    let mut first = samples.start;
    while first < samples.end {
        let len = block.min(samples.end - first);
        let padded = len.next_multiple_of(granule);
        let is_direct = |output: &Column| output.stride == 1 && padded == len;
        outputs.clear();
        outputs.extend(arrays.outputs.iter().zip(driver.used.len()..).map(|(output, index)| {
            if is_direct(output) { Column { start: output.at(first), stride: 1 } } else { slot(index) }
        }));
        // The inputs' slots are adjacent, so prefetching at one distance from each covers the next rows,
        // or as large a share of them as the columns in use.
        let next_rows = rows.filter(|_| first + len < samples.end).and_then(|rows| rows.dense_from(first + len));
        let ahead = next_rows.map(|next| next.addr().wrapping_sub(buffer.addr()) as isize / size_of::<f32>() as isize);
        // SAFETY: each slot has room for `block` samples, and the block lies within `samples`.
        unsafe {
            let done = rows.map_or(0, |rows| rows.transpose(driver.isa, &driver.used, inputs, first, len, samples.end));
            for &input in driver.used.iter().filter(|_| done < padded) {
                copy(arrays.inputs[input], first + done, inputs[input], done, len - done);
                // Not what an earlier call left, which might take a slow path.
                slice::from_raw_parts_mut(inputs[input].start, padded)[len..].fill(1.0);
            }
            driver.code.run(Arrays { inputs, outputs, uniforms: arrays.uniforms, ahead }, 0..padded);
            for (&staged, &output) in outputs.iter().zip(arrays.outputs).filter(|(_, output)| !is_direct(output)) {
                copy(staged, 0, output, first, len);
            }
        }
        first += len;
    }
}

/// # Safety
/// Both columns have `count` samples from the given ones on, and they do not overlap.
#[inline(always)]
unsafe fn copy(from: Column, from_sample: usize, to: Column, to_sample: usize, count: usize) {
    // SAFETY: by this function's contract.
    unsafe {
        if from.stride == 1 && to.stride == 1 {
            return to.at(to_sample).copy_from_nonoverlapping(from.at(from_sample), count);
        }
        for offset in 0..count {
            to.at(to_sample + offset).write(from.at(from_sample + offset).read());
        }
    }
}
