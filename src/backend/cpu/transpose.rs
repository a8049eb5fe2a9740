//! Rows to columns, four columns at a time, in registers.

#![allow(unsafe_code)]

use fearless_simd::f32x4;
use fearless_simd::prelude::*;

/// Transposes all but a few of the last rows, and says how many it did.
///
/// # Safety
/// There are `count` rows of four floats, `stride` apart, and each column has room for as many.
#[inline(always)]
pub unsafe fn four_columns<S: Simd>(
    simd: S,
    rows: *const f32,
    stride: isize,
    columns: [*mut f32; 4],
    count: usize,
) -> usize {
    let row = |index: usize| rows.wrapping_offset(stride * index as isize);
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: AVX2 includes AVX, and the rest is this function's contract.
        return unsafe { by_eight(row, columns, count) };
    }
    for first in (0..count / 4).map(|step| 4 * step) {
        // SAFETY: `first + 3` is among the rows.
        unsafe {
            let load = |k: usize| row(first + k).cast::<[f32; 4]>().read();
            let (ac_low, ac_high) = f32x4::simd_from(simd, load(0)).interleave(load(2));
            let (bd_low, bd_high) = f32x4::simd_from(simd, load(1)).interleave(load(3));
            let ((w, x), (y, z)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
            for (column, values) in columns.into_iter().zip([w, x, y, z]) {
                column.add(first).cast::<[f32; 4]>().write(values.into());
            }
        }
    }
    count / 4 * 4
}

/// Two such squares side by side, in as many shuffles as one. Portable shuffles would cross the halves.
///
/// # Safety
/// As for [`four_columns`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn by_eight(row: impl Fn(usize) -> *const f32, columns: [*mut f32; 4], count: usize) -> usize {
    use std::arch::x86_64::{_mm256_loadu2_m128, _mm256_storeu_ps, _mm256_unpackhi_ps, _mm256_unpacklo_ps};
    let interleave = |a, b| (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
    for first in (0..count / 8).map(|step| 8 * step) {
        // SAFETY: `first + 7` is among the rows.
        unsafe {
            let load = |k: usize| _mm256_loadu2_m128(row(first + k + 4), row(first + k));
            let ((ac_low, ac_high), (bd_low, bd_high)) = (interleave(load(0), load(2)), interleave(load(1), load(3)));
            let ((w, x), (y, z)) = (interleave(ac_low, bd_low), interleave(ac_high, bd_high));
            for (column, values) in columns.into_iter().zip([w, x, y, z]) {
                _mm256_storeu_ps(column.add(first), values);
            }
        }
    }
    count / 8 * 8
}
