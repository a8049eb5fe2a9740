//! Powers: `x^y = 2^(y·log2 x)`, with the logarithm and the product kept in two parts.

use super::exp::{TWO_FACTOR_ROUNDER, exp2_reduced, scale, whole};
use super::log::long_log2;
use crate::math::{Float, Lanes, Rounding};

/// [`pow`], for a base whose sign bit is known to be clear unless it is NaN.
#[inline(always)]
pub fn pow_of_unsigned<L: Lanes>(x: Float<L>, y: Float<L>) -> Float<L> {
    let (log, log_error) = long_log2(x);
    let product = y * log;
    let rounded = product.at_least(-200.0).at_most(200.0) + TWO_FACTOR_ROUNDER;
    let r = y.mul_add(log_error, y.exact_mul_add(log, -whole(rounded)));
    let r = product.abs().gt(200.0).select(0.0, r);
    (x.eq(1.0) | y.eq(0.0)).select(1.0, scale(exp2_reduced(r), rounded))
}

#[inline(always)]
pub fn pow<L: Lanes>(x: Float<L>, y: Float<L>) -> Float<L> {
    let magnitude = pow_of_unsigned(x.abs(), y);
    let is_whole = y.round(Rounding::TowardZero).eq(y);
    let odd = is_whole & !((y * 0.5).round(Rounding::TowardZero) * 2.0).eq(y);
    let complex = x.lt(0.0) & x.gt(f32::NEG_INFINITY) & !is_whole;
    complex.select(f32::NAN, magnitude.flip_sign(odd.select(x, 0.0).bits()))
}

/// What `a·b` loses, by its own rounding and by `a_error`, which is what `a` had lost.
#[inline(always)]
pub fn product_error<L: Lanes>(a: Float<L>, b: Float<L>, a_error: Float<L>) -> Float<L> {
    a_error.mul_add(b, a.exact_mul_add(b, -(a * b)))
}

/// `(a + a_error)·b`, rounded once. Where the product is zero or far out of range, the error means nothing.
#[inline(always)]
pub fn corrected_product<L: Lanes>(a: Float<L>, b: Float<L>, a_error: Float<L>) -> Float<L> {
    let (plain, correction) = (a * b, a_error * b);
    correction.abs().lt(plain.abs()).select(a.mul_add(b, correction), plain)
}

/// `x^0.5`, which differs from `√x` at -0 and -∞.
#[inline(always)]
pub fn pow_half<L: Lanes>(x: Float<L>) -> Float<L> {
    x.eq(f32::NEG_INFINITY).select(f32::INFINITY, x.sqrt().abs())
}
