//! The gamma function, its logarithm and that one's derivatives. Below zero, each is reflected.

use std::f64::consts::PI;

use super::coefficients::{DIGAMMA, GAMMA, LOG_GAMMA, STIRLING, TRIGAMMA};
use super::{exp, half_turns, log, past_whole};
use crate::math::{Float, LaneFunction, Lanes, Real, Rounding, Routine, functions};

/// Stirling's form times a slowly varying factor. The power is taken in halves, as it overflows first.
#[inline(always)]
pub fn gamma<L: Lanes>(x: Float<L>) -> Float<L> {
    let (a, is_negative) = (x.abs(), x.lt(0.0));
    let is_small = a.lt(1.0);
    let y = is_small.select(a + 1.0, a).at_most(L::Real::PRECISION.either(45.0, 200.0));
    let half = functions::PowOfUnsigned::apply([y, y.mul_add(0.5, -0.25), y]);
    let rest = exp(-y) * GAMMA.at(y) * half;

    let (is_even, fraction) = past_whole(x);
    let sine = half_turns(is_even.select(fraction, -fraction)).0;
    let bottom = is_negative.select(sine * is_small.select(1.0, a) * rest, is_small.select(x, 1.0));
    let quotient = is_negative.select(PI, rest * half) / bottom;
    let at_whole = is_negative.select(f64::NAN, exact_factorial(quotient, x));
    fraction.eq(0.0).select(at_whole, is_negative.select(quotient / half, quotient))
}

/// A factorial that a float can hold is a multiple of a smaller one, and rounding to that multiple leaves no error.
#[inline(always)]
fn exact_factorial<L: Lanes>(rough: Float<L>, x: Float<L>) -> Float<L> {
    let (order, factorial) = L::Real::PRECISION.either((8.0, 40_320.0), (12.0, 479_001_600.0));
    let is_multiple = x.gt(order) & x.lt(2.0 * order + 1.0);
    (rough * is_multiple.select(1.0 / factorial, 1.0)).round(Rounding::HalfToEven) * is_multiple.select(factorial, 1.0)
}

#[inline(always)]
pub fn log_gamma<L: Lanes>(x: Float<L>) -> Float<L> {
    log_gamma_of_unsigned(x.abs()).unless(x.lt(0.0), Routine::LogGammaOfNegative, x, x)
}

/// Up to 8, its two zeros are factors, so that it keeps its relative accuracy beside them.
#[inline(always)]
fn log_gamma_of_unsigned<L: Lanes>(x: Float<L>) -> Float<L> {
    const LN_ROOT_TWO_PI_LESS_HALF: f64 = 0.418_938_533_204_672_7;
    let (logarithm, is_small, is_far) = (log(x), x.lt(1.0), x.gt(8.0));
    let u = is_small.select(x, x - 1.0);
    let (top, bottom) = LOG_GAMMA.parts(u);
    let quotient = is_far.select(1.0, top) / is_far.select(x, bottom);
    let near = (u * (u - 1.0)).mul_add(quotient, is_small.select(-logarithm, 0.0));
    let tail = STIRLING.at(quotient * quotient).mul_add(quotient, LN_ROOT_TWO_PI_LESS_HALF);
    is_far.select((x - 0.5).mul_add(logarithm - 1.0, tail), near)
}

/// Where it has zeros, the reflection's two terms would cancel, so the function itself is taken first.
#[inline(always)]
pub fn log_gamma_of_negative<L: Lanes>(x: Float<L>) -> Float<L> {
    let (a, fraction) = (x.abs(), past_whole(x).1);
    let (has_zeros, sine) = (a.gt(1.0) & a.lt(20.0), half_turns(fraction).0);
    // Below 1, a factor of `a` cancels against the pole at zero.
    let factor = (sine * (1.0 / PI) * a.at_least(1.0)).abs();
    let logarithm = log(has_zeros.select(gamma(x).abs(), a.lt(1e-9).select(a, factor)));
    let reflected = -logarithm - log_gamma_of_unsigned(a.lt(1.0).select(a + 1.0, a));
    (fraction.eq(0.0) | a.eq(f64::INFINITY)).select(f64::INFINITY, has_zeros.select(logarithm, reflected))
}

#[inline(always)]
pub fn digamma<L: Lanes>(x: Float<L>) -> Float<L> {
    digamma_of_unsigned(x).unless(x.lt(0.0), Routine::DigammaOfNegative, x, x)
}

/// The sign of a zero picks the side of the pole.
#[inline(always)]
fn digamma_of_unsigned<L: Lanes>(x: Float<L>) -> Float<L> {
    let (top, bottom) = DIGAMMA.parts(x);
    log(x + 0.5) - top / (DIGAMMA.held(x) * bottom)
}

#[inline(always)]
pub fn digamma_of_negative<L: Lanes>(x: Float<L>) -> Float<L> {
    let fraction = past_whole(x).1;
    let (sine, cosine) = half_turns(fraction);
    fraction.eq(0.0).select(f64::NAN, digamma_of_unsigned(x.abs() + 1.0) - cosine * PI / sine)
}

#[inline(always)]
pub fn trigamma<L: Lanes>(x: Float<L>) -> Float<L> {
    let (a, is_negative) = (x.abs(), x.lt(0.0));
    let pole = is_negative.select(PI, 1.0) / is_negative.select(half_turns(past_whole(x).1).0, x);
    pole.mul_add(pole, (TRIGAMMA.at(a) / (a + 0.5)).flip_sign(x.bits()))
}
