//! Bessel's functions of the first kind, of orders 0 and 1.

use super::coefficients::{I0, I1, J0_NEAR, J0_P, J0_Q, J1_NEAR, J1_P, J1_Q};
use super::{Polynomial, sin_and_cos};
use crate::math::{Float, Lanes};

/// Where the polynomial gives way to the wave.
const NEAR: f64 = 8.0;

#[inline(always)]
pub fn j0<L: Lanes>(x: Float<L>) -> Float<L> {
    let (sine, cosine) = phase(x.abs());
    x.abs().gt(NEAR).select(wave(x.abs(), [J0_P, J0_Q], cosine + sine, cosine - sine), near(x, 1.0, J0_NEAR))
}

#[inline(always)]
pub fn j1<L: Lanes>(x: Float<L>) -> Float<L> {
    let (sine, cosine) = phase(x.abs());
    let far = wave(x.abs(), [J1_P, J1_Q], sine - cosine, sine + cosine).flip_sign(x.bits());
    x.abs().gt(NEAR).select(far, near(x, 0.5, J1_NEAR) * x)
}

#[inline(always)]
fn near<L: Lanes>(x: Float<L>, at_zero: f64, polynomial: Polynomial) -> Float<L> {
    polynomial.at((x * x).mul_add(2.0 / (NEAR * NEAR), -1.0)).mul_add(x * x, at_zero)
}

/// Of `x` itself, as a shifted angle would round. At infinity the wave has no height, and this angle keeps it positive.
#[inline(always)]
fn phase<L: Lanes>(x: Float<L>) -> (Float<L>, Float<L>) {
    sin_and_cos(x.lt(f64::INFINITY).select(x, 1.0))
}

#[inline(always)]
fn wave<L: Lanes>(x: Float<L>, [p, q]: [Polynomial; 2], in_phase: Float<L>, behind: Float<L>) -> Float<L> {
    let inverse = x.constant(1.0) / x.at_least(NEAR);
    (q.at(inverse * inverse) * inverse).mul_add(behind, p.at(inverse * inverse) * in_phase) * inverse.sqrt()
}

#[inline(always)]
pub fn i0e<L: Lanes>(x: Float<L>) -> Float<L> {
    I0.at(x.abs()) / (x.abs() + 1.0).sqrt()
}

#[inline(always)]
pub fn i1e<L: Lanes>(x: Float<L>) -> Float<L> {
    let held = I1.held(x.abs());
    (I1.at(held) / ((held + 1.0) * (x.abs() + 1.0).sqrt()) * held).flip_sign(x.bits())
}
