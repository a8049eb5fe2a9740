//! Exponentials: `x = n·ln 2 + r`, a polynomial in `r`, and an exact scaling by 2^n.

use std::f32::consts::LOG2_E;

use super::coefficients::{EXP, EXP2, EXPM1, LN_2_PARTS};
use super::{EXPONENT_BITS, ROUNDER, two_to};
use crate::math::{Float, Single};

/// Leaves `n + 254` in the low bits: the sum of the biased exponents of two factors of 2^n.
pub const TWO_FACTOR_ROUNDER: f32 = ROUNDER + 254.0;

/// The `n` in `n + TWO_FACTOR_ROUNDER`.
#[inline(always)]
pub fn whole<L: Single>(rounded: Float<L>) -> Float<L> {
    rounded - TWO_FACTOR_ROUNDER
}

/// `value·2^n` for |n| ≤ 252, given `n + TWO_FACTOR_ROUNDER`. With two factors, overflow and
/// gradual underflow need no case of their own. `value·2^(n/2)` must be normal, or zero.
#[inline(always)]
pub fn scale<L: Single>(value @ Float(lanes, _): Float<L>, rounded: Float<L>) -> Float<L> {
    if let Some(scaled) = lanes.scale(value.1, whole(rounded).1) {
        return Float(lanes, scaled);
    }
    let first = (rounded.bits() << 22) & EXPONENT_BITS;
    let second = (rounded.bits() << 23) - first;
    value * first.as_float() * second.as_float()
}

/// `(n + rounder, r)` with `x = n·ln 2 + r`.
#[inline(always)]
pub fn reduce<L: Single>(x: Float<L>, rounder: f32) -> (Float<L>, Float<L>) {
    let rounded = x.mul_add(LOG2_E, rounder);
    let n = rounded - rounder;
    (rounded, n.mul_add(-LN_2_PARTS[1], n.mul_add(-LN_2_PARTS[0], x)))
}

#[inline(always)]
pub fn exp_reduced<L: Single>(r: Float<L>) -> Float<L> {
    r.polynomial(EXP).mul_add(r, 1.0)
}

#[inline(always)]
pub fn exp2_reduced<L: Single>(r: Float<L>) -> Float<L> {
    r.polynomial(EXP2).mul_add(r, 1.0)
}

#[inline(always)]
pub fn exp<L: Single>(x: Float<L>) -> Float<L> {
    let (rounded, r) = reduce(x.at_least(-128.0).at_most(128.0), TWO_FACTOR_ROUNDER);
    scale(exp_reduced(r), rounded)
}

#[inline(always)]
pub fn exp2<L: Single>(x: Float<L>) -> Float<L> {
    let x = x.at_least(-200.0).at_most(200.0);
    let rounded = x + TWO_FACTOR_ROUNDER;
    scale(exp2_reduced(x - whole(rounded)), rounded)
}

/// `(e^x - 1) / 2^shift`, while `n - shift` is a normal exponent.
#[inline(always)]
pub fn shifted_expm1<L: Single>(x: Float<L>, shift: i32) -> Float<L> {
    let (rounded, r) = reduce(x, ROUNDER + (127 - shift) as f32);
    let power = (rounded.bits() << 23).as_float();
    let growth = r.polynomial(EXPM1).mul_add(r * r, r);
    growth.mul_add(power, power - two_to(-shift))
}

#[inline(always)]
pub fn expm1<L: Single>(x: Float<L>) -> Float<L> {
    let half = shifted_expm1(x.at_least(-20.0).at_most(89.0), 1);
    x.abs().lt(two_to(-25)).select(x, half + half)
}
