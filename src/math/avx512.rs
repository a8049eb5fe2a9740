//! Two AVX-512 vectors, computed side by side.
//!
//! fearless_simd's AVX-512 starts at Ice Lake, and lacks the instructions that work on exponents.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::{Lanes, Rounding, Routine, Vectors};

/// Proof that the CPU has AVX-512 F and DQ.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")).then_some(Self(()))
    }

    /// Runs a task, which must be `#[inline(always)]`, with those instructions enabled.
    #[inline(always)]
    pub fn enable<T>(self, task: impl FnOnce() -> T) -> T {
        #[inline]
        #[target_feature(enable = "avx512f,avx512dq")]
        fn enabled<T>(task: impl FnOnce() -> T) -> T {
            task()
        }
        // SAFETY: `self` proves those features.
        unsafe { enabled(task) }
    }
}

#[derive(Clone, Copy)]
pub struct Pair<T>(Avx512, PhantomData<T>);

impl<T> Pair<T> {
    #[inline(always)]
    pub fn new(avx512: Avx512) -> Self {
        Self(avx512, PhantomData)
    }
}

/// The expression for each of the two vectors.
macro_rules! each {
    ($($argument:ident),* => $body:expr) => {{
        #[allow(unused_unsafe, reason = "masks are plain integers")]
        // SAFETY: only methods of `Pair` use this, and none of the intrinsics touches memory.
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

/// The intrinsics' names end in `$ps` for floats and in `$epi` for integers.
macro_rules! lanes {
    ($real:ty, $floats:ty, $masks:ty, $ps:ident, $epi:ident) => {
        pastey::paste! {
            impl Lanes for Pair<$real> {
                type Real = $real;
                type Float = [$floats; 2];
                type Int = [__m512i; 2];
                type Mask = [$masks; 2];

                primitives! {
                    add(a: Float, b: Float) -> Float = [<_mm512_add_ $ps>](a, b);
                    sub(a: Float, b: Float) -> Float = [<_mm512_sub_ $ps>](a, b);
                    mul(a: Float, b: Float) -> Float = [<_mm512_mul_ $ps>](a, b);
                    div(a: Float, b: Float) -> Float = [<_mm512_div_ $ps>](a, b);
                    neg(a: Float) -> Float = [<_mm512_xor_ $ps>](a, [<_mm512_set1_ $ps>](-0.0));
                    sqrt(a: Float) -> Float = [<_mm512_sqrt_ $ps>](a);
                    mul_add(a: Float, b: Float, c: Float) -> Float = [<_mm512_fmadd_ $ps>](a, b, c);
                    at_most(a: Float, limit: Float) -> Float = [<_mm512_min_ $ps>](limit, a);
                    at_least(a: Float, limit: Float) -> Float = [<_mm512_max_ $ps>](limit, a);
                    less(a: Float, b: Float) -> Mask = [<_mm512_cmp_ $ps _mask>]::<_CMP_LT_OQ>(a, b);
                    less_or_equal(a: Float, b: Float) -> Mask = [<_mm512_cmp_ $ps _mask>]::<_CMP_LE_OQ>(a, b);
                    equal(a: Float, b: Float) -> Mask = [<_mm512_cmp_ $ps _mask>]::<_CMP_EQ_OQ>(a, b);
                    both(a: Mask, b: Mask) -> Mask = a & b;
                    either(a: Mask, b: Mask) -> Mask = a | b;
                    not(a: Mask) -> Mask = !a;
                    select(mask: Mask, yes: Float, no: Float) -> Float = [<_mm512_mask_blend_ $ps>](mask, no, yes);
                    as_int(a: Float) -> Int = [<_mm512_cast $ps _si512>](a);
                    as_float(a: Int) -> Float = [<_mm512_castsi512_ $ps>](a);
                    int_to_float(a: Int) -> Float = [<_mm512_cvt $epi _ $ps>](a);
                    int_add(a: Int, b: Int) -> Int = [<_mm512_add_ $epi>](a, b);
                    int_sub(a: Int, b: Int) -> Int = [<_mm512_sub_ $epi>](a, b);
                    int_mul(a: Int, b: Int) -> Int = [<_mm512_mullo_ $epi>](a, b);
                    int_less(a: Int, b: Int) -> Mask = [<_mm512_cmplt_ $epi _mask>](a, b);
                    int_equal(a: Int, b: Int) -> Mask = [<_mm512_cmpeq_ $epi _mask>](a, b);
                    and(a: Int, b: Int) -> Int = [<_mm512_and_ $epi>](a, b);
                    or(a: Int, b: Int) -> Int = [<_mm512_or_ $epi>](a, b);
                    xor(a: Int, b: Int) -> Int = [<_mm512_xor_ $epi>](a, b);
                    shift_left_by(a: Int, counts: Int) -> Int = [<_mm512_sllv_ $epi>](a, counts);
                    shift_right_by(a: Int, counts: Int) -> Int = [<_mm512_srlv_ $epi>](a, counts);
                }

                #[inline(always)]
                fn float(self, value: $real) -> Self::Float {
                    each!(=> [<_mm512_set1_ $ps>](value))
                }

                #[inline(always)]
                fn int(self, value: i64) -> Self::Int {
                    each!(=> [<_mm512_set1_ $epi>](value as _))
                }

                #[inline(always)]
                fn round(self, a: Self::Float, rounding: Rounding) -> Self::Float {
                    match rounding {
                        Rounding::Down => each!(a => [<_mm512_roundscale_ $ps>]::<_MM_FROUND_TO_NEG_INF>(a)),
                        Rounding::Up => each!(a => [<_mm512_roundscale_ $ps>]::<_MM_FROUND_TO_POS_INF>(a)),
                        Rounding::TowardZero => each!(a => [<_mm512_roundscale_ $ps>]::<_MM_FROUND_TO_ZERO>(a)),
                        Rounding::HalfToEven => each!(a => [<_mm512_roundscale_ $ps>]::<_MM_FROUND_TO_NEAREST_INT>(a)),
                    }
                }

                #[inline(always)]
                fn shift_left(self, a: Self::Int, count: u32) -> Self::Int {
                    self.shift_left_by(a, self.int(count.into()))
                }

                #[inline(always)]
                fn shift_right_unsigned(self, a: Self::Int, count: u32) -> Self::Int {
                    self.shift_right_by(a, self.int(count.into()))
                }

                #[inline(always)]
                fn shift_right(self, a: Self::Int, count: u32) -> Self::Int {
                    let counts = self.int(count.into());
                    each!(a, counts => [<_mm512_srav_ $epi>](a, counts))
                }

                #[inline(always)]
                fn scale(self, a: Self::Float, n: Self::Float) -> Option<Self::Float> {
                    Some(each!(a, n => [<_mm512_scalef_ $ps>](a, n)))
                }

                #[inline(always)]
                fn decompose(self, a: Self::Float) -> Option<[Self::Float; 2]> {
                    const SIGN: i32 = _MM_MANT_SIGN_NAN | _MM_MANT_SIGN_ZERO;
                    let mantissa = each!(a => [<_mm512_getmant_ $ps>]::<_MM_MANT_NORM_1_2, SIGN>(a));
                    Some([mantissa, each!(a => [<_mm512_getexp_ $ps>](a))])
                }

                #[inline(always)]
                fn call(self, op: super::Op, operands: [Self::Float; 3]) -> Self::Float {
                    self.call_each(op, operands)
                }

                #[inline(always)]
                fn rarely(
                    self,
                    mask: Self::Mask,
                    routine: Routine,
                    arguments: [Self::Float; 2],
                    usual: Self::Float,
                ) -> Self::Float {
                    match mask[0] | mask[1] {
                        0 => usual,
                        _ => self.select(mask, self.out_of_line(routine, arguments), usual),
                    }
                }
            }

            impl Vectors for Pair<$real> {
                const LEN: usize = size_of::<Self::Float>() / size_of::<$real>();

                #[inline(always)]
                fn enable<T>(self, task: impl FnOnce() -> T) -> T {
                    self.0.enable(task)
                }

                #[inline(always)]
                fn load(self, from: &[$real]) -> Self::Float {
                    let (low, high) = from[..Self::LEN].split_at(Self::LEN / 2);
                    // SAFETY: each half has a vector's floats.
                    unsafe { [[<_mm512_loadu_ $ps>](low.as_ptr()), [<_mm512_loadu_ $ps>](high.as_ptr())] }
                }

                #[inline(always)]
                fn store(self, value: Self::Float, to: &mut [$real]) {
                    let (low, high) = to[..Self::LEN].split_at_mut(Self::LEN / 2);
                    // SAFETY: each half has room for a vector.
                    unsafe {
                        [<_mm512_storeu_ $ps>](low.as_mut_ptr(), value[0]);
                        [<_mm512_storeu_ $ps>](high.as_mut_ptr(), value[1]);
                    }
                }
            }
        }
    };
}
lanes!(f32, __m512, __mmask16, ps, epi32);
lanes!(f64, __m512d, __mmask8, pd, epi64);
