//! The tails of the normal distribution, and its quantiles.

use std::f64::consts::FRAC_1_SQRT_2;

use super::coefficients::{ERFCX, ERFINV_MIDDLE, ERFINV_TAIL};
use super::{exp, log};
use crate::math::{Float, Lanes};

/// `erfinv(x)/x`, given `1 - x²`. A caller that starts from a probability knows that without cancellation.
#[inline(always)]
pub fn erfinv_ratio<L: Lanes>(complement: Float<L>) -> Float<L> {
    let w = (-log(complement)).at_least(0.0);
    let (middle, tail, is_tail) = (ERFINV_MIDDLE.parts(w), ERFINV_TAIL.parts(w.sqrt() - 2.0), w.gt(4.0));
    w.eq(f64::INFINITY).select(w, is_tail.select(tail.0, middle.0) / is_tail.select(tail.1, middle.1))
}

#[inline(always)]
fn erfcx_of_unsigned<L: Lanes>(x: Float<L>) -> Float<L> {
    ERFCX.at(x) / (x + 1.0)
}

/// `factor·e^(rate·x²)` with the square kept exact. `rate` is a power of two, of either sign.
#[inline(always)]
fn gaussian<L: Lanes>(factor: Float<L>, rate: f64, x: Float<L>) -> Float<L> {
    // From there on, the result is zero or infinite.
    let x = x.abs().at_most(40.0);
    let square = x * x;
    (x.exact_mul_add(x, -square) * rate).mul_add(factor, factor) * exp(square * rate)
}

#[inline(always)]
pub fn erfcx<L: Lanes>(x: Float<L>) -> Float<L> {
    let tail = erfcx_of_unsigned(x.abs());
    x.lt(0.0).select(gaussian(x.constant(2.0), 1.0, x) - tail, tail)
}

/// Below zero the Gaussian stays in the exponent. Above, the rounding of `1 - tail` is added back.
#[inline(always)]
pub fn log_ndtr<L: Lanes>(x: Float<L>) -> Float<L> {
    let (scaled, is_negative) = (erfcx_of_unsigned(x.abs() * FRAC_1_SQRT_2) * 0.5, x.lt(0.0));
    let tail = gaussian(scaled, -0.5, x);
    let rest = x.constant(1.0) - tail;
    log(is_negative.select(scaled, rest)) - is_negative.select(x * 0.5 * x, (rest - 1.0) + tail)
}
