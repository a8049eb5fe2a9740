//! Powers: `x^y = 2^(y·log2 x)`, with the logarithm and the product kept in two parts.

use super::exp::{TWO_FACTOR_ROUNDER, exp2_reduced, scale, whole};
use super::log::long_log2;
use crate::math::{Float, Single};

/// `x^y`, for a base whose sign bit is known to be clear unless it is NaN.
#[inline(always)]
pub fn pow_of_unsigned<L: Single>(x: Float<L>, y: Float<L>) -> Float<L> {
    let (log, log_error) = long_log2(x);
    let product = y * log;
    let rounded = product.at_least(-200.0).at_most(200.0) + TWO_FACTOR_ROUNDER;
    let r = y.mul_add(log_error, y.exact_mul_add(log, -whole(rounded)));
    let r = product.abs().gt(200.0).select(0.0, r);
    (x.eq(1.0) | y.eq(0.0)).select(1.0, scale(exp2_reduced(r), rounded))
}

/// For a constant base: how far the exponent need go, and the two parts of the base's logarithm.
pub fn fixed_base(base: f64) -> [f64; 3] {
    let log = libm::log2(base);
    let high = log as f32;
    [200.0 / high.abs(), high, (log - f64::from(high)) as f32].map(f64::from)
}

/// `2^(x·(high + low))` for |x·high| ≤ 200: a power of a [`fixed_base`].
#[inline(always)]
pub fn pow_of_fixed_base<L: Single>(x: Float<L>, high: Float<L>, low: Float<L>) -> Float<L> {
    let rounded = x.mul_add(high, TWO_FACTOR_ROUNDER);
    let r = x.mul_add(low, x.exact_mul_add(high, -whole(rounded)));
    scale(exp2_reduced(r), rounded)
}
