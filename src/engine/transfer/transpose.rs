//! Rows to columns, in registers. Any row-major matrix can go in squares of four rows by four columns.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f64x4};

use crate::engine::isa::with_level;
use crate::engine::{Column, Isa};
use crate::math::{Precision, Real};

/// Some rows of a matrix that has at least four columns, or has three and no gaps.
#[derive(Clone, Copy)]
pub struct RowMajor<T> {
    pub leftmost: Column<T>,
    /// The number of the input that is its leftmost column.
    pub first: usize,
    pub count: usize,
}

impl<T: Real> RowMajor<T> {
    /// Copies at least the inputs that are `used`, which are in ascending order.
    ///
    /// # Safety
    /// The rows can be read, and `to` has a contiguous column with room for them for each of the matrix's.
    #[inline]
    pub unsafe fn transpose(self, isa: &Isa, used: &[usize], to: &[Column<T>]) {
        // SAFETY: by this function's contract.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if let crate::engine::isa::Unit::Avx512(avx512) = isa.unit
                && self.leftmost.stride == to.len() as isize
                // This one moves every column.
                && to.len() <= 6 * used.len()
                && super::dense::transpose(avx512, self.leftmost.start, to, self.count)
            {
                return;
            }
            // In a narrow matrix, a quad runs on into the next row.
            let done = Self { count: self.count - usize::from(to.len() < 4), ..self }.by_quads(isa, used, to);
            for row in done..self.count {
                for column in used.iter().map(|input| input - self.first) {
                    to[column].start.add(row).write(self.leftmost.sample(row).add(column).read());
                }
            }
        }
    }

    /// Says how many rows it did: all, or none if they are too few.
    ///
    /// # Safety
    /// As for [`Self::transpose`], and each row has at least four floats to read.
    unsafe fn by_quads(self, isa: &Isa, used: &[usize], to: &[Column<T>]) -> usize {
        // SAFETY: by this function's contract.
        unsafe {
            if T::PRECISION == Precision::F64 {
                return with_level!(isa.level, simd => sweep(Doubles(simd), self, used, to));
            }
            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = isa.level.as_avx2() {
                return with_level!(@ avx2, simd => sweep(simd, self, used, to));
            }
            with_level!(isa.level, simd => sweep(Singles(simd), self, used, to))
        }
    }
}

/// Where each step of `rows` starts. The last one may overlap the one before.
#[inline(always)]
pub fn steps(count: usize, rows: usize) -> impl Iterator<Item = usize> {
    let steps = if count < rows { 0 } else { count.div_ceil(rows) };
    (0..steps).map(move |step| (step * rows).min(count - rows))
}

/// # Safety
/// As for [`RowMajor::by_quads`], and the quads are of floats as wide as `T`.
#[inline(always)]
unsafe fn sweep<T: Real, Q: Quads>(quads: Q, matrix: RowMajor<T>, mut used: &[usize], to: &[Column<T>]) -> usize {
    let RowMajor { leftmost: from, first: offset, count } = matrix;
    while let Some(&input) = used.first() {
        let leftmost = (input - offset).min(to.len().saturating_sub(4));
        // A narrow matrix has no fourth column. What stands in for it is stored first, and so is overwritten.
        let columns: [_; 4] = std::array::from_fn(|k| to.get(leftmost + k).unwrap_or(&to[0]).start);
        for first in steps(count, Q::ROWS) {
            let rows = Column { start: from.sample(first).wrapping_add(leftmost), ..from };
            // SAFETY: the step lies within `count` rows.
            unsafe {
                let (ac_low, ac_high) = quads.interleave(quads.load(rows, 0), quads.load(rows, 2));
                let (bd_low, bd_high) = quads.interleave(quads.load(rows, 1), quads.load(rows, 3));
                let ((w, x), (y, z)) = (quads.interleave(ac_low, bd_low), quads.interleave(ac_high, bd_high));
                quads.store(z, columns[3].add(first));
                quads.store(w, columns[0].add(first));
                quads.store(x, columns[1].add(first));
                quads.store(y, columns[2].add(first));
            }
        }
        used = &used[used.iter().take_while(|&&input| input < offset + leftmost + 4).count()..];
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
                $vector::simd_from(self.0, unsafe { rows.sample(first).cast::<[$real; 4]>().read() })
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
        unsafe { std::arch::x86_64::_mm256_loadu2_m128(rows.sample(first + 4).cast(), rows.sample(first).cast()) }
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
