//! Sine, cosine and tangent: subtract a multiple of π in three parts, then a polynomial.

use std::f32::consts::{FRAC_1_PI, FRAC_2_PI};

use super::coefficients::{PI_PARTS, SIN, TAN};
use super::{ROUNDER, two_to};
use crate::math::{Float, Mask, Routine, Single};

/// Whether a non-negative angle is finite and too large for the three parts of π.
#[inline(always)]
fn is_huge<L: Single>(angle: Float<L>) -> Mask<L> {
    // One more in the exponent carries ∞ and NaN into the sign bit.
    (angle.bits() + (1 << 23)).gt(two_to(17 + 1).to_bits() as i32)
}

#[inline(always)]
fn minus_pi_times<L: Single>(angle: Float<L>, n: Float<L>) -> Float<L> {
    let [first, second, third] = PI_PARTS;
    n.mul_add(-third, n.exact_mul_add(-second, n.exact_mul_add(-first, angle)))
}

/// Held to ±1, which rounding would pass here and there, making `asin(sin(x))` NaN.
#[inline(always)]
pub fn sin_reduced<L: Single>(r: Float<L>) -> Float<L> {
    let z = r * r;
    (z * z.polynomial(SIN)).mul_add(r, r).at_most(1.0).at_least(-1.0)
}

/// `tan(r + error)`, or `tan(r + error + π/2)` in the `odd` lanes.
#[inline(always)]
pub fn tan_reduced<L: Single>(r: Float<L>, error: Float<L>, odd: Mask<L>) -> Float<L> {
    let z = r * r;
    let tangent = r + z.mul_add(z.polynomial(TAN).mul_add(r, error), error);
    odd.select(-1.0 / tangent, tangent)
}

#[inline(always)]
pub fn sin<L: Single>(x: Float<L>) -> Float<L> {
    let angle = x.abs();
    let rounded = angle.mul_add(FRAC_1_PI, ROUNDER);
    let sine = sin_reduced(minus_pi_times(angle, rounded - ROUNDER));
    let usual = sine.flip_sign(x.bits() ^ (rounded.bits() << 31));
    usual.unless(is_huge(angle), Routine::SinOfHuge, x, x)
}

/// `cos x = ±sin(x - (n - ½)π)`.
#[inline(always)]
pub fn cos<L: Single>(x: Float<L>) -> Float<L> {
    let angle = x.abs();
    let rounded = angle.mul_add(FRAC_1_PI, 0.5) + ROUNDER;
    let sine = sin_reduced(minus_pi_times(angle, (rounded - ROUNDER) - 0.5));
    let usual = (sine.bits() ^ (rounded.bits() << 31)).as_float();
    usual.unless(is_huge(angle), Routine::CosOfHuge, x, x)
}

#[inline(always)]
pub fn tan<L: Single>(x: Float<L>) -> Float<L> {
    let [first, second, third] = PI_PARTS;
    let angle = x.abs();
    let rounded = angle.mul_add(FRAC_2_PI, ROUNDER);
    let n = rounded - ROUNDER;
    let coarse = n.exact_mul_add(-first / 2.0, angle);
    // Not fused: `coarse - r` is then exact, even where the two terms cancel.
    let r = coarse - n * (second / 2.0);
    let error = n.mul_add(-third / 2.0, n.exact_mul_add(-second / 2.0, coarse - r));
    let usual = tan_reduced(r, error, (rounded.bits() << 31).is_negative()).flip_sign(x.bits());
    usual.unless(is_huge(angle), Routine::TanOfHuge, x, x)
}
