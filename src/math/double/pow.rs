//! Powers: `x^y = e^(y·ln x)`, with the logarithm and the product kept in two parts.

use fearless_simd::{Level, dispatch};

use super::exp::{REACH, exp_of_long};
use super::log::long_log;
use super::long_product;
use crate::math::{Double, Float, Real};

/// `x^y`, for a base whose sign bit is known to be clear unless it is NaN.
#[inline(always)]
pub fn pow_of_unsigned<L: Double>(x: Float<L>, y: Float<L>) -> Float<L> {
    let (log, log_error) = long_log(x);
    let (product, error) = long_product(y, log);
    let error = product.abs().gt(REACH).select(0.0, y.mul_add(log_error, error));
    (x.eq(1.0) | y.eq(0.0)).select(1.0, exp_of_long((product.at_least(-REACH).at_most(REACH), error)))
}

/// For a constant base: how far the exponent need go, and the two parts of the base's logarithm.
pub fn fixed_base(base: f64) -> [f64; 3] {
    dispatch!(Level::new(), simd => {
        let (Float(_, high), Float(_, low)) = long_log(Float(f64::scalar(simd), base));
        [REACH / high.abs(), high, low]
    })
}

/// `e^(x·(high + low))` for an `x` within reach: a power of a [`fixed_base`].
#[inline(always)]
pub fn pow_of_fixed_base<L: Double>(x: Float<L>, high: Float<L>, low: Float<L>) -> Float<L> {
    let (product, error) = long_product(x, high);
    exp_of_long((product, x.mul_add(low, error)))
}
