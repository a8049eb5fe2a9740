//! Operators and small helpers over [`Lanes`], so that the mathematics reads as mathematics.

use std::ops;

use super::{Lanes, Rounding, Routine};

/// Adding this to a float below 2^22 in magnitude leaves the nearest whole number in its low bits.
pub const ROUNDER: f32 = 12_582_912.0;
pub const SIGN_BIT: i32 = i32::MIN;
pub const EXPONENT_BITS: i32 = 0x7f80_0000;
pub const FRACTION_BITS: i32 = 0x007f_ffff;

/// 2^n, for a normal result.
pub const fn two_to(n: i32) -> f32 {
    f32::from_bits(((n + 127) as u32) << 23)
}

/// One float per lane.
#[derive(Clone, Copy)]
pub struct Float<L: Lanes>(pub L, pub L::Float);

/// One 32-bit integer per lane.
#[derive(Clone, Copy)]
pub struct Int<L: Lanes>(L, L::Int);

/// One truth value per lane.
#[derive(Clone, Copy)]
pub struct Mask<L: Lanes>(L, L::Mask);

/// Lanes of `T`, or a literal to be repeated in each lane.
pub trait IntoLanes<L: Lanes, T>: Copy {
    fn raw(self, lanes: L) -> T;
}

macro_rules! operands {
    ($wrapper:ident, $literal:ty, $repeat:ident) => {
        impl<L: Lanes> IntoLanes<L, L::$wrapper> for $wrapper<L> {
            #[inline(always)]
            fn raw(self, _: L) -> L::$wrapper {
                self.1
            }
        }

        impl<L: Lanes> IntoLanes<L, L::$wrapper> for $literal {
            #[inline(always)]
            fn raw(self, lanes: L) -> L::$wrapper {
                lanes.$repeat(self)
            }
        }
    };
}
operands!(Float, f32, float);
operands!(Int, i32, int);

impl<L: Lanes> IntoLanes<L, L::Mask> for Mask<L> {
    #[inline(always)]
    fn raw(self, _: L) -> L::Mask {
        self.1
    }
}

macro_rules! operators {
    ($wrapper:ident: $($trait:ident $method:ident $primitive:ident),*) => {$(
        impl<L: Lanes, R: IntoLanes<L, L::$wrapper>> ops::$trait<R> for $wrapper<L> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, right: R) -> Self {
                Self(self.0, self.0.$primitive(self.1, right.raw(self.0)))
            }
        }
    )*};
}
operators!(Float: Add add add, Sub sub sub, Mul mul mul, Div div div);
operators!(Int: Add add int_add, Sub sub int_sub, Mul mul int_mul);
operators!(Int: BitAnd bitand and, BitOr bitor or, BitXor bitxor xor);
operators!(Mask: BitAnd bitand both, BitOr bitor either);

macro_rules! literal_on_the_left {
    ($($trait:ident $method:ident),*) => {$(
        impl<L: Lanes> ops::$trait<Float<L>> for f32 {
            type Output = Float<L>;
            #[inline(always)]
            fn $method(self, right: Float<L>) -> Float<L> {
                ops::$trait::$method(right.constant(self), right)
            }
        }
    )*};
}
literal_on_the_left!(Sub sub, Div div);

impl<L: Lanes> ops::Neg for Float<L> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg(self.1))
    }
}

impl<L: Lanes> ops::Not for Mask<L> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self(self.0, self.0.not(self.1))
    }
}

impl<L: Lanes> ops::Shl<u32> for Int<L> {
    type Output = Self;
    #[inline(always)]
    fn shl(self, count: u32) -> Self {
        Self(self.0, self.0.shift_left(self.1, count))
    }
}

impl<L: Lanes> ops::Shr<u32> for Int<L> {
    type Output = Self;
    #[inline(always)]
    fn shr(self, count: u32) -> Self {
        Self(self.0, self.0.shift_right(self.1, count))
    }
}

impl<L: Lanes> Float<L> {
    #[inline(always)]
    pub fn constant(self, value: f32) -> Self {
        Self(self.0, self.0.float(value))
    }

    #[inline(always)]
    pub fn mul_add(self, b: impl IntoLanes<L, L::Float>, c: impl IntoLanes<L, L::Float>) -> Self {
        Self(self.0, self.0.mul_add(self.1, b.raw(self.0), c.raw(self.0)))
    }

    #[inline(always)]
    pub fn exact_mul_add(self, b: impl IntoLanes<L, L::Float>, c: Self) -> Self {
        Self(self.0, self.0.exact_mul_add(self.1, b.raw(self.0), c.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt(self.1))
    }

    #[inline(always)]
    pub fn round(self, rounding: Rounding) -> Self {
        Self(self.0, self.0.round(self.1, rounding))
    }

    #[inline(always)]
    pub fn bits(self) -> Int<L> {
        Int(self.0, self.0.as_int(self.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        (self.bits() & !SIGN_BIT).as_float()
    }

    /// Negates the lanes in which `sign` has its top bit set.
    #[inline(always)]
    pub fn flip_sign(self, sign: Int<L>) -> Self {
        (self.bits() ^ (sign & SIGN_BIT)).as_float()
    }

    #[inline(always)]
    pub fn lt(self, right: impl IntoLanes<L, L::Float>) -> Mask<L> {
        Mask(self.0, self.0.less(self.1, right.raw(self.0)))
    }

    #[inline(always)]
    pub fn le(self, right: impl IntoLanes<L, L::Float>) -> Mask<L> {
        Mask(self.0, self.0.less_or_equal(self.1, right.raw(self.0)))
    }

    #[inline(always)]
    pub fn gt(self, right: impl IntoLanes<L, L::Float>) -> Mask<L> {
        Mask(self.0, self.0.less(right.raw(self.0), self.1))
    }

    #[inline(always)]
    pub fn eq(self, right: impl IntoLanes<L, L::Float>) -> Mask<L> {
        Mask(self.0, self.0.equal(self.1, right.raw(self.0)))
    }

    #[inline(always)]
    pub fn at_most(self, limit: impl IntoLanes<L, L::Float>) -> Self {
        Self(self.0, self.0.at_most(self.1, limit.raw(self.0)))
    }

    #[inline(always)]
    pub fn at_least(self, limit: impl IntoLanes<L, L::Float>) -> Self {
        Self(self.0, self.0.at_least(self.1, limit.raw(self.0)))
    }

    /// The polynomial with these coefficients, lowest first, by Horner's rule.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[N - 1]);
        let mut degree = N - 1;
        while degree > 0 {
            degree -= 1;
            sum = sum.mul_add(self, coefficients[degree]);
        }
        sum
    }

    /// `self`, except `routine(a, b)` in the lanes of `mask`.
    #[inline(always)]
    pub fn unless(self, mask: Mask<L>, routine: Routine, a: Self, b: Self) -> Self {
        Self(self.0, self.0.rarely(mask.1, routine, [a.1, b.1], self.1))
    }
}

impl<L: Lanes> Int<L> {
    #[inline(always)]
    pub fn constant(self, value: i32) -> Self {
        Self(self.0, self.0.int(value))
    }

    /// The float with these bits.
    #[inline(always)]
    pub fn as_float(self) -> Float<L> {
        Float(self.0, self.0.as_float(self.1))
    }

    /// The float with this value.
    #[inline(always)]
    pub fn to_float(self) -> Float<L> {
        Float(self.0, self.0.int_to_float(self.1))
    }

    #[inline(always)]
    pub fn lt(self, right: i32) -> Mask<L> {
        Mask(self.0, self.0.int_less(self.1, self.0.int(right)))
    }

    #[inline(always)]
    pub fn gt(self, right: i32) -> Mask<L> {
        Mask(self.0, self.0.int_less(self.0.int(right), self.1))
    }

    #[inline(always)]
    pub fn shift_left_by(self, counts: Self) -> Self {
        Self(self.0, self.0.shift_left_by(self.1, counts.1))
    }

    #[inline(always)]
    pub fn shift_right_by(self, counts: impl IntoLanes<L, L::Int>) -> Self {
        Self(self.0, self.0.shift_right_by(self.1, counts.raw(self.0)))
    }
}

impl<L: Lanes> Mask<L> {
    #[inline(always)]
    pub fn select(self, yes: impl IntoLanes<L, L::Float>, no: impl IntoLanes<L, L::Float>) -> Float<L> {
        Float(self.0, self.0.select(self.1, yes.raw(self.0), no.raw(self.0)))
    }
}
