//! The transpose of any row-major matrix, in squares of four rows by four columns.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f64x4};

use super::{Column, Isa, Rows, steps};
use crate::math::{Precision, Real};
use crate::run::isa::with_level;

/// Says how many rows it did: all, or none if they are too few.
///
/// # Safety
/// Each of `count` rows has as many floats to read as `to` has columns, and those have room for them.
pub unsafe fn run<T: Real>(isa: &Isa, from: Rows<T>, used: &[usize], to: &[Column<T>], count: usize) -> usize {
    if T::PRECISION == Precision::F64 {
        // SAFETY: by this function's contract.
        return with_level!(isa.level, simd => unsafe { sweep(Doubles(simd), from.leftmost, used, to, count) });
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = isa.level.as_avx2() {
        // SAFETY: by this function's contract.
        return avx2.vectorize(
            #[inline(always)]
            || unsafe { sweep(avx2, from.leftmost, used, to, count) },
        );
    }
    // SAFETY: as above.
    with_level!(isa.level, simd => unsafe { sweep(Singles(simd), from.leftmost, used, to, count) })
}

/// # Safety
/// As for [`run`], and the quads are of floats as wide as `T`.
#[inline(always)]
unsafe fn sweep<T: Real, Q: Quads>(
    quads: Q,
    from: Column<T>,
    mut used: &[usize],
    to: &[Column<T>],
    count: usize,
) -> usize {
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
    unsafe fn load<T: Real>(self, rows: Column<T>, first: usize) -> Self::Vector;

    /// # Safety
    /// There is room for a vector.
    unsafe fn store<T>(self, vector: Self::Vector, to: *mut T);

    /// Within each quad.
    fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector);
}

macro_rules! portable {
    ($name:ident, $vector:ident, $real:ty) => {
        #[derive(Clone, Copy)]
        struct $name<S>(S);

        impl<S: Simd> Quads for $name<S> {
            type Vector = $vector<S>;
            const ROWS: usize = 4;

            #[inline(always)]
            unsafe fn load<T: Real>(self, rows: Column<T>, first: usize) -> Self::Vector {
                // SAFETY: by this function's contract.
                $vector::simd_from(self.0, unsafe { rows.at(first).cast::<[$real; 4]>().read() })
            }

            #[inline(always)]
            unsafe fn store<T>(self, vector: Self::Vector, to: *mut T) {
                // SAFETY: by this function's contract.
                unsafe { to.cast::<[$real; 4]>().write(vector.into()) }
            }

            #[inline(always)]
            fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector) {
                a.interleave(b)
            }
        }
    };
}
portable!(Singles, f32x4, f32);
portable!(Doubles, f64x4, f64);

/// Two squares in as many shuffles as one. Portable shuffles would cross the halves.
#[cfg(target_arch = "x86_64")]
impl Quads for fearless_simd::Avx2 {
    type Vector = std::arch::x86_64::__m256;
    const ROWS: usize = 8;

    #[inline(always)]
    unsafe fn load<T: Real>(self, rows: Column<T>, first: usize) -> Self::Vector {
        // SAFETY: by this function's contract, and `self` proves the instruction set.
        unsafe { std::arch::x86_64::_mm256_loadu2_m128(rows.at(first + 4).cast(), rows.at(first).cast()) }
    }

    #[inline(always)]
    unsafe fn store<T>(self, vector: Self::Vector, to: *mut T) {
        // SAFETY: as above.
        unsafe { std::arch::x86_64::_mm256_storeu_ps(to.cast(), vector) }
    }

    #[inline(always)]
    fn interleave(self, a: Self::Vector, b: Self::Vector) -> (Self::Vector, Self::Vector) {
        use std::arch::x86_64::{_mm256_unpackhi_ps, _mm256_unpacklo_ps};
        // SAFETY: as above.
        unsafe { (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b)) }
    }
}
