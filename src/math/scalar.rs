//! One lane, computed directly.

use std::marker::PhantomData;

use fearless_simd::{Simd, SimdBase};

use super::{Lanes, Rounding, Routine};

/// Plain arithmetic. The token lets routines use the fma and rounding instructions too.
#[derive(Clone, Copy)]
pub struct Scalar<S, T>(S, PhantomData<T>);

impl<S, T> Scalar<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }
}

/// Without the instruction, the standard library calls the C library's `fma`, which MinGW rounds wrongly.
pub const fn has_fma<S: Simd>() -> bool {
    cfg!(target_arch = "aarch64") || <S::f64s as SimdBase<S>>::LEN > 2
}

macro_rules! primitives {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            $body
        }
    )*};
}

macro_rules! lanes {
    ($real:ty, $int:ty, $bits:ty, $fma:ident) => {
        impl<S: Simd> Lanes for Scalar<S, $real> {
            type Real = $real;
            type Float = $real;
            type Int = $int;
            type Mask = bool;

            primitives! {
                float(value: $real) -> $real = value;
                add(a: $real, b: $real) -> $real = a + b;
                sub(a: $real, b: $real) -> $real = a - b;
                mul(a: $real, b: $real) -> $real = a * b;
                div(a: $real, b: $real) -> $real = a / b;
                neg(a: $real) -> $real = -a;
                sqrt(a: $real) -> $real = a.sqrt();
                mul_add(a: $real, b: $real, c: $real) -> $real =
                    if const { has_fma::<S>() } { a.mul_add(b, c) } else { libm::$fma(a, b, c) };
                round(a: $real, rounding: Rounding) -> $real = match rounding {
                    Rounding::Down => a.floor(),
                    Rounding::Up => a.ceil(),
                    Rounding::TowardZero => a.trunc(),
                    Rounding::HalfToEven => a.round_ties_even(),
                };
                less(a: $real, b: $real) -> bool = a < b;
                less_or_equal(a: $real, b: $real) -> bool = a <= b;
                equal(a: $real, b: $real) -> bool = a == b;
                both(a: bool, b: bool) -> bool = a & b;
                either(a: bool, b: bool) -> bool = a | b;
                not(a: bool) -> bool = !a;
                select(mask: bool, yes: $real, no: $real) -> $real = if mask { yes } else { no };
                as_int(a: $real) -> $int = a.to_bits() as $int;
                as_float(a: $int) -> $real = <$real>::from_bits(a as $bits);
                int_to_float(a: $int) -> $real = a as $real;
                int(value: i64) -> $int = value as $int;
                int_add(a: $int, b: $int) -> $int = a.wrapping_add(b);
                int_sub(a: $int, b: $int) -> $int = a.wrapping_sub(b);
                int_mul(a: $int, b: $int) -> $int = a.wrapping_mul(b);
                int_less(a: $int, b: $int) -> bool = a < b;
                int_equal(a: $int, b: $int) -> bool = a == b;
                and(a: $int, b: $int) -> $int = a & b;
                or(a: $int, b: $int) -> $int = a | b;
                xor(a: $int, b: $int) -> $int = a ^ b;
                shift_left(a: $int, count: u32) -> $int = a << count;
                shift_right_unsigned(a: $int, count: u32) -> $int = (a as $bits >> count) as $int;
                shift_right(a: $int, count: u32) -> $int = a >> count;
                shift_left_by(a: $int, counts: $int) -> $int = a.wrapping_shl(counts as u32);
                shift_right_by(a: $int, counts: $int) -> $int = (a as $bits).wrapping_shr(counts as u32) as $int;
                call(op: super::Op, operands: [$real; 3]) -> $real = super::call(op, operands);
            }

            #[inline(always)]
            fn rarely(self, mask: bool, routine: Routine, arguments: [$real; 2], usual: $real) -> $real {
                if mask { self.out_of_line(routine, arguments) } else { usual }
            }
        }

        impl<S: Simd> Scalar<S, $real> {
            #[cold]
            #[inline(never)]
            fn out_of_line(self, routine: Routine, arguments: [$real; 2]) -> $real {
                self.0.vectorize(
                    #[inline(always)]
                    || routine.apply(self, arguments),
                )
            }
        }
    };
}
lanes!(f32, i32, u32, fmaf);
lanes!(f64, i64, u64, fma);
