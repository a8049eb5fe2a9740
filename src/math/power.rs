//! The parts of `x**y` that are the same in any precision.

use super::{Float, Lanes, Rounding};

/// `x^y`, given `|x|^y`.
#[inline(always)]
pub fn signed<L: Lanes>(magnitude: Float<L>, x: Float<L>, y: Float<L>) -> Float<L> {
    let is_whole = y.round(Rounding::TowardZero).eq(y);
    let odd = is_whole & !((y * 0.5).round(Rounding::TowardZero) * 2.0).eq(y);
    let complex = x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !is_whole;
    complex.select(f64::NAN, magnitude.flip_sign(odd.select(x, 0.0).bits()))
}

/// The same for a `y` that is no whole number.
#[inline(always)]
pub fn unless_complex<L: Lanes>(magnitude: Float<L>, x: Float<L>) -> Float<L> {
    (x.lt(0.0) & x.gt(f64::NEG_INFINITY)).select(f64::NAN, magnitude)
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
    x.eq(f64::NEG_INFINITY).select(f64::INFINITY, x.sqrt().abs())
}
