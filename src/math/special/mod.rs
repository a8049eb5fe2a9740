//! The special functions that likelihoods and line shapes use. Each is one method for both precisions, which differ
//! only in their coefficients.

pub mod bessel;
mod coefficients;
pub mod faddeeva;
pub mod gamma;
pub mod normal;

use super::{Float, LaneFunction, Lanes, Mask, Real, Rounding, functions};

/// Its coefficients in float32 and in float64, lowest first.
#[derive(Clone, Copy)]
struct Polynomial([&'static [f64]; 2]);

#[derive(Clone, Copy)]
struct Rational {
    top: Polynomial,
    bottom: Polynomial,
    /// In each precision, it is held at its value from here on.
    ends: [f64; 2],
}

impl Polynomial {
    #[inline(always)]
    fn at<L: Lanes>(self, x: Float<L>) -> Float<L> {
        let terms = self.0[L::Real::PRECISION as usize];
        let mut degree = terms.len() - 1;
        let mut sum = x.constant(terms[degree]);
        while degree > 0 {
            degree -= 1;
            sum = sum.mul_add(x, terms[degree]);
        }
        sum
    }
}

impl Rational {
    #[inline(always)]
    fn held<L: Lanes>(self, x: Float<L>) -> Float<L> {
        x.at_most(self.ends[L::Real::PRECISION as usize])
    }

    /// Its top and its bottom, so that several branches can share one division.
    #[inline(always)]
    fn parts<L: Lanes>(self, x: Float<L>) -> (Float<L>, Float<L>) {
        (self.top.at(self.held(x)), self.bottom.at(self.held(x)))
    }

    #[inline(always)]
    fn at<L: Lanes>(self, x: Float<L>) -> Float<L> {
        let (top, bottom) = self.parts(x);
        top / bottom
    }
}

#[inline(always)]
fn exp<L: Lanes>(x: Float<L>) -> Float<L> {
    functions::Exp::apply([x; 3])
}

#[inline(always)]
fn log<L: Lanes>(x: Float<L>) -> Float<L> {
    functions::Log::apply([x; 3])
}

#[inline(always)]
fn sin_and_cos<L: Lanes>(x: Float<L>) -> (Float<L>, Float<L>) {
    (functions::Sin::apply([x; 3]), functions::Cos::apply([x; 3]))
}

/// `(sin πr, cos πr)` for |r| ≤ 1/2.
#[inline(always)]
fn half_turns<L: Lanes>(r: Float<L>) -> (Float<L>, Float<L>) {
    let rest = r.constant(0.5) - r.abs();
    (coefficients::SIN_PI.at(r * r) * r, coefficients::SIN_PI.at(rest * rest) * rest)
}

/// Whether the nearest whole number is even, and what is left over from it.
#[inline(always)]
fn past_whole<L: Lanes>(x: Float<L>) -> (Mask<L>, Float<L>) {
    let whole = x.round(Rounding::HalfToEven);
    ((whole * 0.5).round(Rounding::Down).eq(whole * 0.5), x - whole)
}
