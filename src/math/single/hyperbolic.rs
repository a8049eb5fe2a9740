//! Hyperbolic functions and their inverses, through `expm1` and `log1p` to stay exact near zero.

use std::f32::consts::LN_2;

use super::exp::shifted_expm1;
use super::log::log1p;
use super::two_to;
use crate::math::{Float, Single};

/// Just past where `sinh` and `cosh` overflow.
const OVERFLOW: f32 = 89.5;
/// Above this, `√(a² ± 1)` is `a`.
const LARGE: f32 = two_to(30);

/// With `u = e^a - 1`, `sinh a = (u + u/(u + 1))/2`. A quarter of `u` is finite wherever that is.
#[inline(always)]
pub fn sinh<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs();
    let quarter = shifted_expm1(a.at_most(OVERFLOW), 2);
    let magnitude = quarter.mul_add(2.0, quarter / quarter.mul_add(2.0, 0.5));
    a.lt(two_to(-12)).select(a, magnitude).flip_sign(x.bits())
}

/// `cosh a = 1 + u/2 - u/(2u + 2)`, which cannot fall below 1.
#[inline(always)]
pub fn cosh<L: Single>(x: Float<L>) -> Float<L> {
    let quarter = shifted_expm1(x.abs().at_most(OVERFLOW), 2);
    quarter.mul_add(2.0, -(quarter / quarter.mul_add(2.0, 0.5))) + 1.0
}

/// With `u = e^2a - 1`, `tanh a = u/(u + 2)`.
#[inline(always)]
pub fn tanh<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs().at_most(10.0);
    let u = shifted_expm1(a + a, 0);
    (u / (u + 2.0)).flip_sign(x.bits())
}

/// `ln(1 + excess)`, or `ln 2a` for a large `a`, whose excess may have overflowed.
#[inline(always)]
fn log_of_sum<L: Single>(a: Float<L>, excess: Float<L>) -> Float<L> {
    let large = a.gt(LARGE);
    log1p(large.select(a, excess)) + large.select(LN_2, 0.0)
}

/// `asinh a = ln(1 + a + a²/(1 + √(a² + 1)))`.
#[inline(always)]
pub fn asinh<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs();
    let excess = a.mul_add(a / (a.mul_add(a, 1.0).sqrt() + 1.0), a);
    log_of_sum(a, excess).flip_sign(x.bits())
}

/// With `t = x - 1`, `acosh x = ln(1 + t + √(t² + 2t))`.
#[inline(always)]
pub fn acosh<L: Single>(x: Float<L>) -> Float<L> {
    let t = x - 1.0;
    x.lt(1.0).select(f32::NAN, log_of_sum(x, t + t.mul_add(t, t + t).sqrt()))
}

/// `atanh a = ln(1 + 2a + 2a²/(1 - a))/2`.
#[inline(always)]
pub fn atanh<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs();
    let magnitude = log1p((a + a).mul_add(a / (1.0 - a), a + a)) * 0.5;
    a.gt(1.0).select(f32::NAN, magnitude.flip_sign(x.bits()))
}
