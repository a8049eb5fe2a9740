//! Inverse trigonometric functions.

use std::f32::consts::{FRAC_PI_2, PI};

use super::coefficients::{ACOS, ASIN, ATAN};
use crate::math::{Float, Single};

/// Above ½, `asin a = π/2 - 2·asin √((1 - a)/2)`.
#[inline(always)]
pub fn asin<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs();
    let folded = a.mul_add(-0.5, 0.5);
    let z = folded.at_most(a * a);
    let s = folded.sqrt().at_most(a);
    let angle = z.polynomial(ASIN).mul_add(s * z, s);
    a.gt(0.5).select(angle.mul_add(-2.0, FRAC_PI_2), angle).flip_sign(x.bits())
}

/// `acos a / √(1 - a)` is smooth on [0, 1], and `acos -a = π - acos a`.
#[inline(always)]
pub fn acos<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs();
    let angle = (1.0 - a).sqrt() * a.polynomial(ACOS).mul_add(a, FRAC_PI_2);
    x.lt(0.0).select(PI - angle, angle)
}

#[inline(always)]
fn atan_reduced<L: Single>(t: Float<L>) -> Float<L> {
    let z = t * t;
    z.polynomial(ATAN).mul_add(t * z, t)
}

/// Above 1, `atan a = π/2 - atan(1/a)`.
#[inline(always)]
pub fn atan<L: Single>(x: Float<L>) -> Float<L> {
    let a = x.abs();
    let angle = atan_reduced(a.at_most(1.0 / a));
    a.gt(1.0).select(FRAC_PI_2 - angle, angle).flip_sign(x.bits())
}

#[inline(always)]
pub fn atan2<L: Single>(y: Float<L>, x: Float<L>) -> Float<L> {
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise.gt(run);
    let ratio = steep.select(run, rise) / steep.select(rise, run);
    // 0/0 stands for 0 and ∞/∞ for 1.
    let angle = atan_reduced(rise.eq(run).select(rise.gt(0.0).select(1.0, 0.0), ratio));
    let angle = steep.select(FRAC_PI_2 - angle, angle);
    x.bits().is_negative().select(PI - angle, angle).flip_sign(y.bits())
}
