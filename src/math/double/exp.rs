//! Exponentials: `x = n·ln 2 + r`, a polynomial in `r`, and an exact scaling by 2^n.

use std::f64::consts::LOG2_E;

use super::coefficients::{COSH, EXP2, LN_2_PARTS, SINH};
use super::{EXPONENT_BITS, Long, ROUNDER, long_sum, two_to};
use crate::math::{Double, Float};

/// Leaves `n + 2046` in the low bits: the sum of the biased exponents of two factors of 2^n.
pub const TWO_FACTOR_ROUNDER: f64 = ROUNDER + 2046.0;
/// Past where either exponential overflows or is zero.
pub const REACH: f64 = 1100.0;

/// `value·2^n` for |n| ≤ 2044, given `n + TWO_FACTOR_ROUNDER`. With two factors, overflow and
/// gradual underflow need no case of their own. `value·2^(n/2)` must be normal, or zero.
#[inline(always)]
pub fn scale<L: Double>(value @ Float(lanes, _): Float<L>, rounded: Float<L>) -> Float<L> {
    if let Some(scaled) = lanes.scale(value.1, (rounded - TWO_FACTOR_ROUNDER).1) {
        return Float(lanes, scaled);
    }
    let [first, second] = factors(rounded);
    value * first * second
}

/// Two powers of two whose product is 2^n.
#[inline(always)]
fn factors<L: Double>(rounded: Float<L>) -> [Float<L>; 2] {
    let first = (rounded.bits() << 51) & EXPONENT_BITS;
    [first.as_float(), ((rounded.bits() << 52) - first).as_float()]
}

/// [`scale`] of `1 + growth`. The first factor is exact, so one fma both adds and applies it.
#[inline(always)]
fn scale_growth<L: Double>(growth @ Float(lanes, _): Float<L>, rounded: Float<L>) -> Float<L> {
    if let Some(scaled) = lanes.scale((growth + 1.0).1, (rounded - TWO_FACTOR_ROUNDER).1) {
        return Float(lanes, scaled);
    }
    let [first, second] = factors(rounded);
    growth.mul_add(first, first) * second
}

/// `x = n·ln 2 + head + low`, where `head` is exact and `low` is tiny.
#[derive(Clone, Copy)]
pub struct Reduced<L: Double> {
    /// `n`, plus the rounder.
    pub rounded: Float<L>,
    pub head: Float<L>,
    pub low: Float<L>,
    /// `head + low`.
    pub r: Float<L>,
}

impl<L: Double> Reduced<L> {
    #[inline(always)]
    pub fn new(x: Float<L>, rounder: f64) -> Self {
        let rounded = x.mul_add(LOG2_E, rounder);
        let n = rounded - rounder;
        let head = n.mul_add(-LN_2_PARTS[0], x);
        Self { rounded, head, low: n * -LN_2_PARTS[1], r: n.mul_add(-LN_2_PARTS[1], head) }
    }

    #[inline(always)]
    pub fn of_long((x, error): Long<L>) -> Self {
        let plain = Self::new(x, TWO_FACTOR_ROUNDER);
        let low = plain.low + error;
        Self { low, r: plain.head + low, ..plain }
    }

    /// `e^r - 1 - r + addend`.
    #[inline(always)]
    pub fn bend_plus(self, addend: Float<L>) -> Float<L> {
        let z = self.r * self.r;
        z.polynomial(SINH).mul_add(self.r, z.polynomial(COSH)).mul_add(z, addend)
    }

    /// `e^r - 1`.
    #[inline(always)]
    pub fn growth(self) -> Float<L> {
        self.bend_plus(self.r)
    }
}

#[inline(always)]
pub fn exp<L: Double>(x: Float<L>) -> Float<L> {
    let reduced = Reduced::new(x.at_least(-REACH).at_most(REACH), TWO_FACTOR_ROUNDER);
    scale_growth(reduced.growth(), reduced.rounded)
}

/// For |x| ≤ [`REACH`]. Only the last rounding matters, so a result that a float can hold is exact.
#[inline(always)]
pub fn exp_of_long<L: Double>(x: Long<L>) -> Float<L> {
    let reduced = Reduced::of_long(x);
    let (line, line_error) = long_sum(reduced.head.constant(1.0), reduced.head);
    scale(line + reduced.bend_plus(reduced.low + line_error), reduced.rounded)
}

#[inline(always)]
pub fn exp2<L: Double>(x: Float<L>) -> Float<L> {
    let x = x.at_least(-REACH).at_most(REACH);
    let rounded = x + TWO_FACTOR_ROUNDER;
    let r = x - (rounded - TWO_FACTOR_ROUNDER);
    scale(r.long_polynomial(EXP2).mul_add(r, 1.0), rounded)
}

/// Two terms that add up to `(e^x - 1) / 2^shift`, while `n - shift` is a normal exponent.
#[inline(always)]
pub fn shifted_expm1<L: Double>(x: Float<L>, shift: i32) -> (Float<L>, Float<L>) {
    let reduced = Reduced::new(x, ROUNDER + f64::from(1023 - shift));
    let power = (reduced.rounded.bits() << 52).as_float();
    (reduced.head.mul_add(power, power - two_to(-shift)), reduced.bend_plus(reduced.low) * power)
}

#[inline(always)]
pub fn expm1<L: Double>(x: Float<L>) -> Float<L> {
    let (line, bend) = shifted_expm1(x.at_least(-40.0).at_most(710.0), 1);
    x.abs().lt(two_to(-54)).select(x, (line + bend) * 2.0)
}
