//! The transpose of a dense matrix with AVX-512, as many rows at a time as a vector has lanes.
//!
//! Parting the even floats from the odd ones gives two matrices of half the width. Once the width is
//! odd, the floats of a column all lie in different lanes. Then blends, which cost less than
//! permutes, gather them into one vector, and a single permute puts them in order.

use std::arch::x86_64::*;
use std::hint::black_box;
use std::marker::PhantomData;

use super::transpose::steps;
use crate::engine::Column;
use crate::math::{Avx512, Real};

/// The 32-bit words of a vector. A float64 moves as two of them.
const WORDS: usize = 16;

/// Says whether it did, as the matrix may be too wide for the registers, or too short.
///
/// # Safety
/// The matrix is dense and has `count` rows, and each of its columns has one in `to` with room for them.
pub unsafe fn transpose<T: Real>(avx512: Avx512, from: *const T, to: &[Column<T>], count: usize) -> bool {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match to.len() {
                // SAFETY: by this function's contract.
                $($width => avx512.enable(#[inline(always)] || unsafe { Matrix::<T, $width>::sweep(from, to, count) }),)*
                _ => return false,
            }
        };
    }
    by_width!(3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    count >= T::PER_LINE
}

/// A loop over up to 16 indices. The compiler would leave a longer one rolled, and its vectors in memory.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => { unrolled!($index < $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {$(
        let $index: usize = $value;
        if $index < $count $body
    )*};
}

/// One row for each lane. Its methods are safe to call where AVX-512 is enabled.
#[derive(Clone, Copy)]
struct Matrix<T, const WIDTH: usize>([__m512; WIDTH], PhantomData<T>);

impl<T: Real, const WIDTH: usize> Matrix<T, WIDTH> {
    const ROWS: usize = T::PER_LINE;
    const WORDS_PER_LANE: usize = WORDS / Self::ROWS;
    const HALVINGS: usize = WIDTH.trailing_zeros() as usize;
    /// The width of each part that halving leaves.
    const ODD: usize = WIDTH >> Self::HALVINGS;
    /// The bits in the index of a part's column.
    const BITS: usize = Self::ODD.next_power_of_two().ilog2() as usize;

    /// # Safety
    /// As for [`transpose`], and AVX-512 is enabled.
    #[inline(always)]
    unsafe fn sweep(from: *const T, to: &[Column<T>], count: usize) {
        let to: [_; WIDTH] = std::array::from_fn(|column| to[column].start);
        // Given constant masks, the compiler would merge the blends into permutes.
        let masks = black_box([Self::mask(0), Self::mask(1), Self::mask(2)]);
        for first in steps(count, Self::ROWS) {
            // SAFETY: the step's rows are `WIDTH` whole vectors.
            unsafe {
                let mut matrix = Self([_mm512_setzero_ps(); WIDTH], PhantomData);
                unrolled!(k < WIDTH, {
                    matrix.0[k] = _mm512_loadu_ps(from.add(first * WIDTH + k * Self::ROWS).cast())
                });
                unrolled!(_halving < Self::HALVINGS, { matrix = matrix.halve() }, 0 1 2 3);
                matrix = matrix.by_first_column();
                unrolled!(bit < Self::BITS.saturating_sub(1), { matrix = matrix.rotate(bit, masks[bit]) }, 0 1 2);
                unrolled!(column < WIDTH, { _mm512_storeu_ps(to[column].add(first).cast(), matrix.column(column)) });
            }
        }
    }

    /// All the even floats, then all the odd ones.
    #[inline(always)]
    unsafe fn halve(self) -> Self {
        let mut halved = self;
        unrolled!(k < WIDTH, {
            let (pair, parity) = (2 * k % WIDTH, 2 * k / WIDTH);
            // SAFETY: AVX-512 is enabled.
            halved.0[k] = unsafe { Self::permute(self.0[pair], self.0[(pair + 1) % WIDTH], |lane| 2 * lane + parity) };
        });
        halved
    }

    /// Orders each part's vectors so that lane `l` of the `k`th holds column `k + l`, modulo the width.
    #[inline(always)]
    fn by_first_column(self) -> Self {
        let mut ordered = self;
        unrolled!(k < WIDTH, { ordered.0[k - k % Self::ODD + k * Self::ROWS % Self::ODD] = self.0[k] });
        ordered
    }

    /// So lane `l` has to move on by `l` vectors. These are the lanes with `bit` set in that distance.
    #[inline(always)]
    fn mask(bit: usize) -> __mmask16 {
        (0..WORDS).map(|word| (((word / Self::WORDS_PER_LANE % Self::ODD) >> bit) as u16 & 1) << word).sum()
    }

    /// The vector `2^bit` places before the `k`th, going round its part.
    #[inline(always)]
    fn before(&self, k: usize, bit: usize) -> __m512 {
        self.0[k - k % Self::ODD + (k + Self::ODD - (1 << bit)) % Self::ODD]
    }

    #[inline(always)]
    unsafe fn rotate(self, bit: usize, mask: __mmask16) -> Self {
        let mut rotated = self;
        // SAFETY: AVX-512 is enabled.
        unrolled!(k < WIDTH, { rotated.0[k] = unsafe { _mm512_mask_blend_ps(mask, self.0[k], self.before(k, bit)) } });
        rotated
    }

    /// The permute also makes the rotation's last step.
    #[inline(always)]
    unsafe fn column(&self, column: usize) -> __m512 {
        let (part, within) = (column % (1 << Self::HALVINGS), column >> Self::HALVINGS);
        let k = part * Self::ODD + within;
        let Some(bit) = Self::BITS.checked_sub(1) else { return self.0[k] };
        let source = |row| {
            let lane = (row * Self::ODD + within) % Self::ROWS;
            lane + Self::ROWS * ((lane % Self::ODD) >> bit)
        };
        // SAFETY: AVX-512 is enabled.
        unsafe { Self::permute(self.0[k], self.before(k, bit), source) }
    }

    /// Each lane takes the float that `source` names, of those in both vectors.
    #[inline(always)]
    unsafe fn permute(low: __m512, high: __m512, source: impl Fn(usize) -> usize) -> __m512 {
        let (mut sources, words) = ([0; WORDS], Self::WORDS_PER_LANE);
        unrolled!(word < WORDS, { sources[word] = (source(word / words) * words + word % words) as i32 });
        // SAFETY: AVX-512 is enabled, and the array is one vector long.
        unsafe { _mm512_permutex2var_ps(low, _mm512_loadu_epi32(sources.as_ptr()), high) }
    }
}
