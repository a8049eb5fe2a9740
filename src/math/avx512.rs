//! Two AVX-512 vectors, computed side by side.
//!
//! fearless_simd's AVX-512 starts at Ice Lake, and lacks the instructions that work on exponents.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Lanes, Rounding, Routine, Vectors};

/// Proof that the CPU has AVX-512 F and DQ.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")).then_some(Self(()))
    }
}

/// The expression for each of the two vectors.
macro_rules! each {
    ($($argument:ident),* => $body:expr) => {{
        #[allow(unused_unsafe, reason = "masks are plain integers")]
        // SAFETY: only methods of `Avx512` use this, and none of the intrinsics touches memory.
        unsafe { [{ $(let $argument = $argument[0];)* $body }, { $(let $argument = $argument[1];)* $body }] }
    }};
}

macro_rules! primitives {
    ($($name:ident($($argument:ident: $type:ident),*) -> $result:ident = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::$type),*) -> Self::$result {
            each!($($argument),* => $body)
        }
    )*};
}

impl Lanes for Avx512 {
    type Float = [__m512; 2];
    type Int = [__m512i; 2];
    type Mask = [__mmask16; 2];

    primitives! {
        add(a: Float, b: Float) -> Float = _mm512_add_ps(a, b);
        sub(a: Float, b: Float) -> Float = _mm512_sub_ps(a, b);
        mul(a: Float, b: Float) -> Float = _mm512_mul_ps(a, b);
        div(a: Float, b: Float) -> Float = _mm512_div_ps(a, b);
        neg(a: Float) -> Float = _mm512_xor_ps(a, _mm512_set1_ps(-0.0));
        sqrt(a: Float) -> Float = _mm512_sqrt_ps(a);
        mul_add(a: Float, b: Float, c: Float) -> Float = _mm512_fmadd_ps(a, b, c);
        at_most(a: Float, limit: Float) -> Float = _mm512_min_ps(limit, a);
        at_least(a: Float, limit: Float) -> Float = _mm512_max_ps(limit, a);
        less(a: Float, b: Float) -> Mask = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b);
        less_or_equal(a: Float, b: Float) -> Mask = _mm512_cmp_ps_mask::<_CMP_LE_OQ>(a, b);
        equal(a: Float, b: Float) -> Mask = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b);
        both(a: Mask, b: Mask) -> Mask = a & b;
        either(a: Mask, b: Mask) -> Mask = a | b;
        not(a: Mask) -> Mask = !a;
        select(mask: Mask, yes: Float, no: Float) -> Float = _mm512_mask_blend_ps(mask, no, yes);
        as_int(a: Float) -> Int = _mm512_castps_si512(a);
        as_float(a: Int) -> Float = _mm512_castsi512_ps(a);
        int_to_float(a: Int) -> Float = _mm512_cvtepi32_ps(a);
        int_add(a: Int, b: Int) -> Int = _mm512_add_epi32(a, b);
        int_sub(a: Int, b: Int) -> Int = _mm512_sub_epi32(a, b);
        int_mul(a: Int, b: Int) -> Int = _mm512_mullo_epi32(a, b);
        int_less(a: Int, b: Int) -> Mask = _mm512_cmplt_epi32_mask(a, b);
        and(a: Int, b: Int) -> Int = _mm512_and_epi32(a, b);
        or(a: Int, b: Int) -> Int = _mm512_or_epi32(a, b);
        xor(a: Int, b: Int) -> Int = _mm512_xor_epi32(a, b);
        shift_left_by(a: Int, counts: Int) -> Int = _mm512_sllv_epi32(a, counts);
        shift_right_by(a: Int, counts: Int) -> Int = _mm512_srlv_epi32(a, counts);
    }

    #[inline(always)]
    fn float(self, value: f32) -> Self::Float {
        each!(=> _mm512_set1_ps(value))
    }

    #[inline(always)]
    fn int(self, value: i32) -> Self::Int {
        each!(=> _mm512_set1_epi32(value))
    }

    #[inline(always)]
    fn round(self, a: Self::Float, rounding: Rounding) -> Self::Float {
        match rounding {
            Rounding::Down => each!(a => _mm512_roundscale_ps::<_MM_FROUND_TO_NEG_INF>(a)),
            Rounding::Up => each!(a => _mm512_roundscale_ps::<_MM_FROUND_TO_POS_INF>(a)),
            Rounding::TowardZero => each!(a => _mm512_roundscale_ps::<_MM_FROUND_TO_ZERO>(a)),
            Rounding::HalfToEven => each!(a => _mm512_roundscale_ps::<_MM_FROUND_TO_NEAREST_INT>(a)),
        }
    }

    #[inline(always)]
    fn shift_left(self, a: Self::Int, count: u32) -> Self::Int {
        self.shift_left_by(a, self.int(count as i32))
    }

    #[inline(always)]
    fn shift_right(self, a: Self::Int, count: u32) -> Self::Int {
        each!(a => _mm512_srav_epi32(a, _mm512_set1_epi32(count as i32)))
    }

    #[inline(always)]
    fn scale(self, a: Self::Float, n: Self::Float) -> Option<Self::Float> {
        Some(each!(a, n => _mm512_scalef_ps(a, n)))
    }

    #[inline(always)]
    fn decompose(self, a: Self::Float) -> Option<[Self::Float; 2]> {
        const SIGN: i32 = _MM_MANT_SIGN_NAN | _MM_MANT_SIGN_ZERO;
        Some([each!(a => _mm512_getmant_ps::<_MM_MANT_NORM_1_2, SIGN>(a)), each!(a => _mm512_getexp_ps(a))])
    }

    #[inline(always)]
    fn rarely(
        self,
        mask: Self::Mask,
        routine: Routine,
        arguments: [Self::Float; 2],
        usual: Self::Float,
    ) -> Self::Float {
        if mask[0] | mask[1] != 0 { self.select(mask, self.out_of_line(routine, arguments), usual) } else { usual }
    }
}

impl Vectors for Avx512 {
    const LEN: usize = 32;

    #[inline(always)]
    fn enable<T>(self, task: impl FnOnce() -> T) -> T {
        #[inline]
        #[target_feature(enable = "avx512f,avx512dq")]
        fn enabled<T>(task: impl FnOnce() -> T) -> T {
            task()
        }
        // SAFETY: `self` proves those features.
        unsafe { enabled(task) }
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::Float {
        let (low, high) = from[..Self::LEN].split_at(Self::LEN / 2);
        // SAFETY: each half has a vector's floats.
        unsafe { [_mm512_loadu_ps(low.as_ptr()), _mm512_loadu_ps(high.as_ptr())] }
    }

    #[inline(always)]
    fn store(self, value: Self::Float, to: &mut [f32]) {
        let (low, high) = to[..Self::LEN].split_at_mut(Self::LEN / 2);
        // SAFETY: each half has room for a vector.
        unsafe {
            _mm512_storeu_ps(low.as_mut_ptr(), value[0]);
            _mm512_storeu_ps(high.as_mut_ptr(), value[1]);
        }
    }
}
