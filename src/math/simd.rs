//! Two vectors of any instruction set that fearless_simd has, computed side by side.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::scalar::has_fma;
use super::{Lanes, Rounding, Routine, Vectors};

#[derive(Clone, Copy)]
pub struct VectorPair<S, T>(S, PhantomData<T>);

impl<S, T> VectorPair<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }
}

/// Without the instruction, an fma takes dozens: too many to inline at each use.
#[inline(never)]
fn emulated_fma_of_f64s<S: Simd>(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s {
    a.token().vectorize(
        #[inline(always)]
        || match cfg!(windows) {
            // The packed form hands extreme values to the C library.
            true => S::f64s::from_fn(a.token(), |i| libm::fma(a[i], b[i], c[i])),
            false => a.mul_add_precise(b, c),
        },
    )
}

#[inline(always)]
fn fma_of_f64s<S: Simd>(a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s {
    if const { has_fma::<S>() } { a.mul_add_precise(b, c) } else { emulated_fma_of_f64s::<S>(a, b, c) }
}

#[inline(never)]
fn emulated_fma_of_f32s<S: Simd>(a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
    a.mul_add_precise(b, c)
}

#[inline(always)]
fn fma_of_f32s<S: Simd>(a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
    if const { has_fma::<S>() } { a.mul_add_precise(b, c) } else { emulated_fma_of_f32s::<S>(a, b, c) }
}

macro_rules! primitives {
    ($($name:ident($($argument:ident: $type:ident),*) -> $result:ident = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::$type),*) -> Self::$result {
            [{ $(let $argument = $argument[0];)* $body }, { $(let $argument = $argument[1];)* $body }]
        }
    )*};
}

macro_rules! lanes {
    ($real:ty, $floats:ident, $ints:ident, $bits:ident, $masks:ident, $fma:ident) => {
        impl<S: Simd> Lanes for VectorPair<S, $real> {
            type Real = $real;
            type Float = [S::$floats; 2];
            type Int = [S::$ints; 2];
            type Mask = [S::$masks; 2];

            primitives! {
                add(a: Float, b: Float) -> Float = a + b;
                sub(a: Float, b: Float) -> Float = a - b;
                mul(a: Float, b: Float) -> Float = a * b;
                div(a: Float, b: Float) -> Float = a / b;
                neg(a: Float) -> Float = -a;
                sqrt(a: Float) -> Float = a.sqrt();
                mul_add(a: Float, b: Float, c: Float) -> Float = $fma::<S>(a, b, c);
                less(a: Float, b: Float) -> Mask = a.simd_lt(b);
                less_or_equal(a: Float, b: Float) -> Mask = a.simd_le(b);
                equal(a: Float, b: Float) -> Mask = a.simd_eq(b);
                both(a: Mask, b: Mask) -> Mask = a & b;
                either(a: Mask, b: Mask) -> Mask = a | b;
                not(a: Mask) -> Mask = !a;
                select(mask: Mask, yes: Float, no: Float) -> Float = mask.select(yes, no);
                // Lane by lane, which the compiler turns into one instruction where it can.
                at_most(a: Float, limit: Float) -> Float =
                    S::$floats::from_fn(a.token(), |i| if limit[i] < a[i] { limit[i] } else { a[i] });
                at_least(a: Float, limit: Float) -> Float =
                    S::$floats::from_fn(a.token(), |i| if limit[i] > a[i] { limit[i] } else { a[i] });
                as_int(a: Float) -> Int = a.bitcast();
                as_float(a: Int) -> Float = a.bitcast();
                int_to_float(a: Int) -> Float = a.to_float();
                int_add(a: Int, b: Int) -> Int = a + b;
                int_sub(a: Int, b: Int) -> Int = a - b;
                int_mul(a: Int, b: Int) -> Int = a * b;
                int_less(a: Int, b: Int) -> Mask = a.simd_lt(b);
                int_equal(a: Int, b: Int) -> Mask = a.simd_eq(b);
                and(a: Int, b: Int) -> Int = a & b;
                or(a: Int, b: Int) -> Int = a | b;
                xor(a: Int, b: Int) -> Int = a ^ b;
                shift_left_by(a: Int, counts: Int) -> Int = a << counts;
                shift_right_by(a: Int, counts: Int) -> Int =
                    (a.bitcast::<S::$bits>() >> counts.bitcast::<S::$bits>()).bitcast();
            }

            #[inline(always)]
            fn float(self, value: $real) -> Self::Float {
                [S::$floats::splat(self.0, value); 2]
            }

            #[inline(always)]
            fn int(self, value: i64) -> Self::Int {
                [S::$ints::splat(self.0, value as _); 2]
            }

            #[inline(always)]
            fn round(self, [a, b]: Self::Float, rounding: Rounding) -> Self::Float {
                match rounding {
                    Rounding::Down => [a.floor(), b.floor()],
                    Rounding::Up => [a.ceil(), b.ceil()],
                    Rounding::TowardZero => [a.trunc(), b.trunc()],
                    Rounding::HalfToEven => [a.round_ties_even(), b.round_ties_even()],
                }
            }

            #[inline(always)]
            fn shift_left(self, [a, b]: Self::Int, count: u32) -> Self::Int {
                [a << count, b << count]
            }

            #[inline(always)]
            fn shift_right_unsigned(self, [a, b]: Self::Int, count: u32) -> Self::Int {
                [(a.bitcast::<S::$bits>() >> count).bitcast(), (b.bitcast::<S::$bits>() >> count).bitcast()]
            }

            #[inline(always)]
            fn shift_right(self, [a, b]: Self::Int, count: u32) -> Self::Int {
                [a >> count, b >> count]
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
                if (mask[0] | mask[1]).any_true() {
                    self.select(mask, self.out_of_line(routine, arguments), usual)
                } else {
                    usual
                }
            }
        }

        impl<S: Simd> Vectors for VectorPair<S, $real> {
            const LEN: usize = 2 * S::$floats::LEN;

            #[inline(always)]
            fn enable<T>(self, task: impl FnOnce() -> T) -> T {
                self.0.vectorize(task)
            }

            #[inline(always)]
            fn load(self, from: &[$real]) -> [S::$floats; 2] {
                let (low, high) = from.split_at(S::$floats::LEN);
                [S::$floats::from_slice(self.0, low), S::$floats::from_slice(self.0, high)]
            }

            #[inline(always)]
            fn store(self, value: [S::$floats; 2], to: &mut [$real]) {
                let (low, high) = to.split_at_mut(S::$floats::LEN);
                value[0].store_slice(low);
                value[1].store_slice(high);
            }
        }
    };
}
lanes!(f32, f32s, i32s, u32s, mask32s, fma_of_f32s);
lanes!(f64, f64s, i64s, u64s, mask64s, fma_of_f64s);
