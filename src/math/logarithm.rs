//! The parts of the logarithms that are the same in any precision.

use std::f64::consts::SQRT_2;

use super::{Float, Lanes};

/// `finite`, or the logarithm's own value where `x` is +∞ or NaN.
#[inline(always)]
pub fn unless_unbounded<L: Lanes>(finite: Float<L>, x: Float<L>) -> Float<L> {
    x.lt(f64::INFINITY).select(finite, x)
}

/// `finite`, or the logarithm's own value where `x` is not positive and finite.
#[inline(always)]
pub fn unless_special<L: Lanes>(finite: Float<L>, x: Float<L>) -> Float<L> {
    let bounded = x.eq(0.0).select(f64::NEG_INFINITY, unless_unbounded(finite, x));
    x.lt(0.0).select(f64::NAN, bounded)
}

/// `(m, e)` with `x = m·2^e` and √½ ≤ m < √2, if there are instructions for them. Where `x` is not
/// positive and finite, the logarithm's own value is in `e`, or `m` is NaN.
#[inline(always)]
pub fn split_by_instructions<L: Lanes>(x @ Float(lanes, _): Float<L>) -> Option<(Float<L>, Float<L>)> {
    let [m, e] = lanes.decompose(x.1)?;
    let (m, e) = (Float(lanes, m), Float(lanes, e));
    let high = x.constant(SQRT_2).le(m);
    Some((high.select(m * 0.5, m), high.select(e + 1.0, e)))
}

/// Of two logarithms, each a float and its error.
#[inline(always)]
pub fn quotient<L: Lanes>(
    (top, top_error): (Float<L>, Float<L>),
    (bottom, bottom_error): (Float<L>, Float<L>),
) -> Float<L> {
    let quotient = top / bottom;
    let residue = (-quotient).exact_mul_add(bottom, top) + (-quotient).mul_add(bottom_error, top_error);
    let ordinary = quotient.abs().gt(0.0) & quotient.abs().lt(f64::INFINITY);
    ordinary.select(quotient + residue / bottom, quotient)
}
