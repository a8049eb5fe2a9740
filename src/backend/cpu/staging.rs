//! Copies strided or short columns through a small contiguous buffer, a block at a time.

#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use fearless_simd::{Simd, dispatch};

use super::{Arrays, Driver, VectorCode, transpose};
use crate::backend::batch::Column;
use crate::scratch::{Lines, Recycled, recyclable};

/// Half of a typical first-level cache.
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
    // What a transpose finds between the columns in use goes to the last slot.
    inputs.clear();
    inputs.resize(arrays.inputs.len(), slot(columns));
    driver.used.iter().enumerate().for_each(|(index, &input)| inputs[input] = slot(index));
    outputs.clear();
    outputs.extend((driver.used.len()..columns).map(slot));

    for first in samples.clone().step_by(block) {
        let part = first..samples.end.min(first + block);
        let padded = part.len().next_multiple_of(granule);
        // SAFETY: each slot has room for `block` samples, and `part` lies within `samples`.
        unsafe {
            dispatch!(driver.isa.level, simd => gather(simd, arrays.inputs, inputs, &driver.used, part.clone()));
            if padded > part.len() {
                // Not what an earlier call left, which might take a slow path.
                for &input in &driver.used {
                    slice::from_raw_parts_mut(inputs[input].start, padded)[part.len()..].fill(1.0);
                }
            }
            driver.code.run(Arrays { inputs, outputs, uniforms: arrays.uniforms }, 0..padded);
            for (&staged, &output) in outputs.iter().zip(arrays.outputs) {
                copy(staged, 0, output, first, part.len());
            }
        }
    }
}

/// # Safety
/// Each of `from` includes `samples`, and each of `to` is contiguous with room for as many.
#[inline(always)]
unsafe fn gather<S: Simd>(simd: S, from: &[Column], to: &[Column], used: &[usize], samples: Range<usize>) {
    let mut rest = used;
    while let [input, later @ ..] = rest {
        let first = (*input).min(from.len().saturating_sub(4));
        let neighbours = later.iter().take_while(|&&other| other < first + 4).count();
        // SAFETY: by this function's contract.
        unsafe {
            if neighbours > 0
                && let (Some(from), Some(to)) = (from[first..].first_chunk(), to[first..].first_chunk::<4>())
                && are_side_by_side(from)
            {
                let done = transpose::four_columns(
                    simd,
                    from[0].at(samples.start),
                    from[0].stride,
                    to.map(|to| to.start),
                    samples.len(),
                );
                for (&from, &to) in from.iter().zip(to) {
                    copy(from, samples.start + done, to, done, samples.len() - done);
                }
                rest = &later[neighbours..];
            } else {
                copy(from[*input], samples.start, to[*input], 0, samples.len());
                rest = later;
            }
        }
    }
}

/// Whether they are neighbours in the rows of one matrix. Separate slices have stride 1.
fn are_side_by_side(columns @ [first, ..]: &[Column; 4]) -> bool {
    let follows = |k: usize| columns[k].start == first.start.wrapping_add(k) && columns[k].stride == first.stride;
    first.stride.unsigned_abs() >= 4 && (1..4).all(follows)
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
