//! The transpose of any row-major matrix, in squares of four rows by four columns.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x4};

use super::{Column, Isa, Rows, steps};

/// Says how many rows it did: all, or none if they are too few.
///
/// # Safety
/// Each of `count` rows has as many floats to read as `to` has columns, and those have room for them.
pub unsafe fn run(isa: &Isa, from: Rows, used: &[usize], to: &[Column], count: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = isa.level.as_avx2() {
        // SAFETY: by this function's contract.
        return avx2.vectorize(
            #[inline(always)]
            || unsafe { sweep(avx2, from.leftmost, used, to, count) },
        );
    }
    // SAFETY: as above.
    dispatch!(isa.level, simd => unsafe { sweep(Portable(simd), from.leftmost, used, to, count) })
}

/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn sweep<Q: Quads>(quads: Q, from: Column, mut used: &[usize], to: &[Column], count: usize) -> usize {
    while let Some(&input) = used.first() {
        let leftmost = input.min(to.len() - 4);
        let columns: [_; 4] = std::array::from_fn(|k| to[leftmost + k].start);
        for first in steps(count, Q::ROWS) {
            let rows = Column { start: from.at(first).wrapping_add(leftmost), ..from };
            // SAFETY: the step lies within `count` rows.
            unsafe {
                let (ac_low, ac_high) = quads.interleave(quads.load(rows, 0), quads.load(rows, 2));
                let (bd_low, bd_high) = quads.interleave(quads.load(rows, 1), quads.load(rows, 3));
                let ((w, x), (y, z)) = (quads.interleave(ac_low, bd_low), quads.interleave(ac_high, bd_high));
                for (column, vector) in columns.into_iter().zip([w, x, y, z]) {
                    quads.store(vector, column.add(first));
                }
            }
        }
        used = &used[used.partition_point(|&input| input < leftmost + 4)..];
    }
    if count < Q::ROWS { 0 } else { count }
}

/// Vectors that are one or more quads of floats, each of which takes part in its own square.
trait Quads: Copy {
    type Vector: Copy;
    const ROWS: usize;

    /// The start of every fourth row, from `first` on.
    ///
    /// # Safety
    /// Those rows have four floats each.
    unsafe fn load(self, rows: Column, first: usize) -> Self::Vector;

    /// # Safety
    /// There is room for a vector.
    unsafe fn store(self, vector: Self::Vector, to: *mut f32);

    /// Within each quad.
    fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
}

#[derive(Clone, Copy)]
struct Portable<S>(S);

impl<S: Simd> Quads for Portable<S> {
    type Vector = f32x4<S>;
    const ROWS: usize = 4;

    #[inline(always)]
    unsafe fn load(self, rows: Column, first: usize) -> Self::Vector {
        // SAFETY: by this function's contract.
        f32x4::simd_from(self.0, unsafe { rows.at(first).cast::<[f32; 4]>().read() })
    }

    #[inline(always)]
    unsafe fn store(self, vector: Self::Vector, to: *mut f32) {
        // SAFETY: by this function's contract.
        unsafe { to.cast::<[f32; 4]>().write(vector.into()) }
    }

    #[inline(always)]
    fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector) {
        a.interleave(b)
    }
}

/// Two squares in as many shuffles as one. Portable shuffles would cross the halves.
#[cfg(target_arch = "x86_64")]
impl Quads for fearless_simd::Avx2 {
    type Vector = std::arch::x86_64::__m256;
    const ROWS: usize = 8;

    #[inline(always)]
    unsafe fn load(self, rows: Column, first: usize) -> Self::Vector {
        // SAFETY: by this function's contract, and `self` proves the instruction set.
        unsafe { std::arch::x86_64::_mm256_loadu2_m128(rows.at(first + 4), rows.at(first)) }
    }

    #[inline(always)]
    unsafe fn store(self, vector: Self::Vector, to: *mut f32) {
        // SAFETY: as above.
        unsafe { std::arch::x86_64::_mm256_storeu_ps(to, vector) }
    }

    #[inline(always)]
    fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector) {
        use std::arch::x86_64::{_mm256_unpackhi_ps, _mm256_unpacklo_ps};
        // SAFETY: as above.
        unsafe { (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)) }
    }
}
