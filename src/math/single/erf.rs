//! The error function and its complement.

use super::ROUNDER;
use super::coefficients::{ERF_FAR, ERF_NEAR, ERFC};
use super::exp::{TWO_FACTOR_ROUNDER, exp_reduced, exp2_reduced, reduce, scale};
use crate::math::{Float, Single};

/// An odd polynomial up to 1, and `1 - 2^P(a - 1)` beyond. From 4 on, the result rounds to 1.
#[inline(always)]
pub fn erf<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs().at_most(4.0);
    let excess = (a * a).polynomial(ERF_NEAR);
    // Near the smallest numbers, `excess·a` is subnormal.
    let near = if x.0.may_flush() { (excess + 1.0) * a } else { excess.mul_add(a, a) };
    let exponent = (a - 1.0).polynomial(ERF_FAR);
    let rounded = exponent + (ROUNDER + 127.0);
    let fraction = exp2_reduced(exponent - (rounded - (ROUNDER + 127.0)));
    let far = (-fraction).mul_add((rounded.bits() << 23).as_float(), 1.0);
    a.gt(1.0).select(far, near).flip_sign(x.bits())
}

/// `e^(-a²)` with the square kept exact, times a slowly varying factor; `erfc -a = 2 - erfc a`.
#[inline(always)]
pub fn erfc<L: Single>(x: Float<L>) -> Float<L> {
    // The result is 0 from 10.1 on. A limit there would send ∞ through slow subnormal arithmetic.
    let a = x.abs().at_most(12.0);
    let t = a / (a + 2.0);
    let factor = t.polynomial(ERFC).mul_add(t, 1.0) / a.mul_add(2.0, 1.0);
    let exponent = -(a * a);
    let (rounded, r) = reduce(exponent, TWO_FACTOR_ROUNDER);
    let tail = scale(exp_reduced(r - a.exact_mul_add(a, exponent)) * factor, rounded);
    x.lt(0.0).select(2.0 - tail, tail)
}
