//! Two vectors of any instruction set that fearless_simd has, computed side by side.

use fearless_simd::prelude::*;

use super::{Lanes, Rounding, Routine, Vectors};

#[derive(Clone, Copy)]
pub struct VectorPair<S>(pub S);

macro_rules! primitives {
    ($($name:ident($($argument:ident: $type:ident),*) -> $result:ident = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::$type),*) -> Self::$result {
            [{ $(let $argument = $argument[0];)* $body }, { $(let $argument = $argument[1];)* $body }]
        }
    )*};
}

impl<S: Simd> Lanes for VectorPair<S> {
    type Float = [S::f32s; 2];
    type Int = [S::i32s; 2];
    type Mask = [S::mask32s; 2];

    primitives! {
        add(a: Float, b: Float) -> Float = a + b;
        sub(a: Float, b: Float) -> Float = a - b;
        mul(a: Float, b: Float) -> Float = a * b;
        div(a: Float, b: Float) -> Float = a / b;
        neg(a: Float) -> Float = -a;
        sqrt(a: Float) -> Float = a.sqrt();
        mul_add(a: Float, b: Float, c: Float) -> Float = a.mul_add_precise(b, c);
        less(a: Float, b: Float) -> Mask = a.simd_lt(b);
        less_or_equal(a: Float, b: Float) -> Mask = a.simd_le(b);
        equal(a: Float, b: Float) -> Mask = a.simd_eq(b);
        both(a: Mask, b: Mask) -> Mask = a & b;
        either(a: Mask, b: Mask) -> Mask = a | b;
        not(a: Mask) -> Mask = !a;
        select(mask: Mask, yes: Float, no: Float) -> Float = mask.select(yes, no);
        // Lane by lane, which the compiler turns into one instruction where it can.
        at_most(a: Float, limit: Float) -> Float =
            S::f32s::from_fn(a.token(), |i| if limit[i] < a[i] { limit[i] } else { a[i] });
        at_least(a: Float, limit: Float) -> Float =
            S::f32s::from_fn(a.token(), |i| if limit[i] > a[i] { limit[i] } else { a[i] });
        as_int(a: Float) -> Int = a.bitcast();
        as_float(a: Int) -> Float = a.bitcast();
        int_to_float(a: Int) -> Float = a.to_float();
        int_add(a: Int, b: Int) -> Int = a + b;
        int_sub(a: Int, b: Int) -> Int = a - b;
        int_mul(a: Int, b: Int) -> Int = a * b;
        int_less(a: Int, b: Int) -> Mask = a.simd_lt(b);
        and(a: Int, b: Int) -> Int = a & b;
        or(a: Int, b: Int) -> Int = a | b;
        xor(a: Int, b: Int) -> Int = a ^ b;
        shift_left_by(a: Int, counts: Int) -> Int = a << counts;
        shift_right_by(a: Int, counts: Int) -> Int =
            (a.bitcast::<S::u32s>() >> counts.bitcast::<S::u32s>()).bitcast();
    }

    #[inline(always)]
    fn float(self, value: f32) -> Self::Float {
        [S::f32s::splat(self.0, value); 2]
    }

    #[inline(always)]
    fn int(self, value: i32) -> Self::Int {
        [S::i32s::splat(self.0, value); 2]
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
    fn shift_right(self, [a, b]: Self::Int, count: u32) -> Self::Int {
        [a >> count, b >> count]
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

impl<S: Simd> Vectors for VectorPair<S> {
    const LEN: usize = 2 * S::f32s::LEN;

    #[inline(always)]
    fn enable<T>(self, task: impl FnOnce() -> T) -> T {
        self.0.vectorize(task)
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> [S::f32s; 2] {
        let (low, high) = from.split_at(S::f32s::LEN);
        [S::f32s::from_slice(self.0, low), S::f32s::from_slice(self.0, high)]
    }

    #[inline(always)]
    fn store(self, value: [S::f32s; 2], to: &mut [f32]) {
        let (low, high) = to.split_at_mut(S::f32s::LEN);
        value[0].store_slice(low);
        value[1].store_slice(high);
    }
}
