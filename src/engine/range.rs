//! Measures how many bits an array's integers need.

#![allow(unsafe_code)]

use super::view::Run;
use super::{Dtype, View};

impl View<'_> {
    /// The bits that its integers of 64 bits need, with a sign. Once that is past `most`, it stops looking and gives 64.
    pub(crate) fn needed_bits(&self, most: u32) -> u32 {
        let is_signed = self.dtype == Dtype::of::<i64>();
        if !is_signed && self.dtype != Dtype::of::<u64>() {
            return u64::BITS;
        }
        let mut runs = self.axes.clone();
        // An axis that repeats its numbers adds nothing.
        runs.retain(|run| run.len == 0 || (run.len > 1 && run.stride != 0));
        runs.sort_by_key(|run| std::cmp::Reverse(run.stride.unsigned_abs()));
        runs.dedup_by(|inner, outer| {
            let continues = outer.stride == inner.stride.wrapping_mul(inner.len as isize);
            if continues {
                *outer = Run { len: outer.len * inner.len, stride: inner.stride };
            }
            continues
        });
        // SAFETY: these are the view's own numbers, in another order.
        let bits = u64::BITS - unsafe { changes(self.start, &runs, is_signed, u64::MAX << most) }.leading_zeros();
        if bits > most { u64::BITS } else { bits }
    }
}

/// The bits in which any number differs from the bit below. It stops early once that has one of the `limit`.
///
/// # Safety
/// The runs are those of integers of 64 bits that start here.
unsafe fn changes(start: *const u8, runs: &[Run], is_signed: bool, limit: u64) -> u64 {
    const STRETCH: usize = 1024;
    let Some((&Run { len, stride }, inner)) = runs.split_first() else {
        // SAFETY: by this function's contract.
        return unsafe { changes(start, &[Run { len: 1, stride: 0 }], is_signed, limit) };
    };
    let unsigned_top = u64::from(!is_signed) << 63;
    let at = |index: usize, stride: isize| start.wrapping_offset(stride * index as isize);
    // SAFETY: each index is within the run.
    let with = |all: u64, place: *const u8| unsafe {
        let value = place.cast::<u64>().read_unaligned();
        all | (value ^ value << 1) | (value & unsigned_top)
    };
    let mut all = 0;
    for first in (0..len).step_by(if inner.is_empty() { STRETCH } else { 1 }) {
        let stretch = first..len.min(first + STRETCH);
        all |= match (inner, stride) {
            // With a constant stride, the loop becomes vector code.
            ([], 8) => stretch.map(|index| at(index, 8)).fold(0, with),
            ([], _) => stretch.map(|index| at(index, stride)).fold(0, with),
            // SAFETY: the inner runs start at each place of this one.
            _ => unsafe { changes(at(first, stride), inner, is_signed, limit) },
        };
        if all & limit != 0 {
            break;
        }
    }
    all
}
