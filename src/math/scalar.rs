//! One lane, computed directly.

use fearless_simd::Simd;

use super::{Lanes, Rounding, Routine};

/// Plain `f32` arithmetic. The token lets routines use the fma and rounding instructions too.
#[derive(Clone, Copy)]
pub struct Scalar<S>(pub S);

macro_rules! primitives {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            $body
        }
    )*};
}

impl<S: Simd> Lanes for Scalar<S> {
    type Float = f32;
    type Int = i32;
    type Mask = bool;

    primitives! {
        float(value: f32) -> f32 = value;
        add(a: f32, b: f32) -> f32 = a + b;
        sub(a: f32, b: f32) -> f32 = a - b;
        mul(a: f32, b: f32) -> f32 = a * b;
        div(a: f32, b: f32) -> f32 = a / b;
        neg(a: f32) -> f32 = -a;
        sqrt(a: f32) -> f32 = a.sqrt();
        mul_add(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
        round(a: f32, rounding: Rounding) -> f32 = match rounding {
            Rounding::Down => a.floor(),
            Rounding::Up => a.ceil(),
            Rounding::TowardZero => a.trunc(),
            Rounding::HalfToEven => a.round_ties_even(),
        };
        less(a: f32, b: f32) -> bool = a < b;
        less_or_equal(a: f32, b: f32) -> bool = a <= b;
        equal(a: f32, b: f32) -> bool = a == b;
        both(a: bool, b: bool) -> bool = a & b;
        either(a: bool, b: bool) -> bool = a | b;
        not(a: bool) -> bool = !a;
        select(mask: bool, yes: f32, no: f32) -> f32 = if mask { yes } else { no };
        as_int(a: f32) -> i32 = a.to_bits() as i32;
        as_float(a: i32) -> f32 = f32::from_bits(a as u32);
        int_to_float(a: i32) -> f32 = a as f32;
        int(value: i32) -> i32 = value;
        int_add(a: i32, b: i32) -> i32 = a.wrapping_add(b);
        int_sub(a: i32, b: i32) -> i32 = a.wrapping_sub(b);
        int_mul(a: i32, b: i32) -> i32 = a.wrapping_mul(b);
        int_less(a: i32, b: i32) -> bool = a < b;
        and(a: i32, b: i32) -> i32 = a & b;
        or(a: i32, b: i32) -> i32 = a | b;
        xor(a: i32, b: i32) -> i32 = a ^ b;
        shift_left(a: i32, count: u32) -> i32 = a << count;
        shift_right(a: i32, count: u32) -> i32 = a >> count;
        shift_left_by(a: i32, counts: i32) -> i32 = a << counts;
        shift_right_by(a: i32, counts: i32) -> i32 = (a as u32 >> counts) as i32;
    }

    #[inline(always)]
    fn rarely(self, mask: bool, routine: Routine, arguments: [f32; 2], usual: f32) -> f32 {
        if mask { self.out_of_line(routine, arguments) } else { usual }
    }
}

impl<S: Simd> Scalar<S> {
    #[cold]
    #[inline(never)]
    fn out_of_line(self, routine: Routine, arguments: [f32; 2]) -> f32 {
        self.0.vectorize(
            #[inline(always)]
            || routine.apply(self, arguments),
        )
    }
}
