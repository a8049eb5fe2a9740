//! Logarithms: `x = m·2^e` with `m` near 1, and `ln m = 2·atanh((m - 1)/(m + 1))`.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_E};

use super::coefficients::{LOG, LOG2, LOG2_SLOPE, LOG10_2_PARTS};
use super::{FRACTION_BITS, two_to};
use crate::math::logarithm::{quotient, split_by_instructions, unless_special, unless_unbounded};
use crate::math::{Float, Single};

/// `(m, e)` with `x = m·2^e` and √½ ≤ m < √2, for a positive normal `x`. Finite for any `x`.
#[inline(always)]
fn split_normal<L: Single>(x: Float<L>) -> (Float<L>, Float<L>) {
    let lowest = FRAC_1_SQRT_2.to_bits() as i32;
    let above = x.bits() - lowest;
    (((above & FRACTION_BITS) + lowest).as_float(), (above >> 23).to_float())
}

/// The same for any positive `x`.
#[inline(always)]
pub fn split<L: Single>(x: Float<L>) -> (Float<L>, Float<L>) {
    let subnormal = x.lt(f32::MIN_POSITIVE);
    let (m, e) = split_normal(subnormal.select(x * two_to(23), x));
    (m, e - subnormal.select(23.0, 0.0))
}

/// [`split`] for any `x`. Where that is not positive and finite, the logarithm's own value is in
/// `e`, or `m` is NaN.
#[inline(always)]
fn split_any<L: Single>(x: Float<L>) -> (Float<L>, Float<L>) {
    if let Some(parts) = split_by_instructions(x) {
        return parts;
    }
    let (m, e) = split(x);
    (m, unless_special(e, x))
}

/// With `f = m - 1`, `2s = f - s·f`, which confines the rounding of `s` to a small term.
#[inline(always)]
fn log_reduced<L: Single>(m: Float<L>) -> Float<L> {
    let f = m - 1.0;
    let s = f / (m + 1.0);
    let z = s * s;
    s.mul_add(z.mul_add(z.polynomial(LOG), -f), f)
}

#[inline(always)]
pub fn log<L: Single>(x: Float<L>) -> Float<L> {
    let (m, e) = split_any(x);
    e.mul_add(LN_2, log_reduced(m))
}

/// [`log`], for an `x` that is known to be NaN or at least the smallest normal number.
#[inline(always)]
pub fn log_of_normal<L: Single>(x: Float<L>) -> Float<L> {
    let (m, e) = split_normal(x);
    unless_unbounded(e, x).mul_add(LN_2, log_reduced(m))
}

#[inline(always)]
pub fn log2<L: Single>(x: Float<L>) -> Float<L> {
    let (m, e) = split_any(x);
    log_reduced(m).mul_add(LOG2_E, e)
}

#[inline(always)]
pub fn log10<L: Single>(x: Float<L>) -> Float<L> {
    let (m, e) = split_any(x);
    const { assert!(LOG10_2_PARTS[1] > 0.0, "an infinite `e` must give both terms one sign") };
    let small = e.mul_add(LOG10_2_PARTS[1], log_reduced(m) * LOG10_E);
    e.mul_add(LOG10_2_PARTS[0], small)
}

/// `ln u` for the rounded `u = 1 + x`, plus what the rounding lost times the slope `1/u`.
#[inline(always)]
pub fn log1p<L: Single>(x: Float<L>) -> Float<L> {
    let u = x + 1.0;
    let (m, e) = split_normal(u);
    let finite = e.mul_add(LN_2, log_reduced(m) + (x - (u - 1.0)) / u);
    x.eq(0.0).select(x, unless_special(finite, u))
}

/// `log2 x` to about 30 bits, as a float and its error. Special values are in the first.
#[inline(always)]
pub fn long_log2<L: Single>(x: Float<L>) -> (Float<L>, Float<L>) {
    let [slope] = LOG2_SLOPE;
    let (m, e) = split_any(x);
    let f = m - 1.0;
    let inverse = 1.0 / (m + 1.0);
    let s = f * inverse;
    let s_error = (-s).exact_mul_add(f, s.mul_add(-2.0, f)) * inverse;
    let z = s * s;
    let bend = z.polynomial(LOG2);
    let head = s.mul_add(slope, s * bend);
    let head_error = s.mul_add(bend, s.exact_mul_add(slope, -head));
    let tail = s_error.mul_add(z.mul_add(slope, slope), head_error);
    let sum = e + head;
    (sum, (e - sum) + head + tail)
}

/// `log2 x / log2 base`; a quotient of two plain logarithms would exceed the error bound.
#[inline(always)]
pub fn log_base<L: Single>(x: Float<L>, base: Float<L>) -> Float<L> {
    quotient(long_log2(x), long_log2(base))
}
