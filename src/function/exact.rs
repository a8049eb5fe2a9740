//! Float64 definitions that `libm` lacks or spells differently.
//!
//! They fold constants in float64 kernels too, so each must keep its bound there.

use std::f64::consts::{FRAC_PI_2, LN_2};

pub fn truth(holds: bool) -> f64 {
    f64::from(u8::from(holds))
}

/// The integer that a lane holds.
pub fn bits(lane: f64) -> i64 {
    lane.to_bits().cast_signed()
}

/// The lane that holds an integer.
pub fn lane(integer: i64) -> f64 {
    f64::from_bits(integer.cast_unsigned())
}

pub fn modulo(x: f64, y: f64) -> f64 {
    let rest = libm::fmod(x, y);
    if rest == 0.0 {
        rest.copysign(y)
    } else if (rest < 0.0) != (y < 0.0) {
        rest + y
    } else {
        rest
    }
}

pub fn min(x: f64, y: f64) -> f64 {
    if y < x || y.is_nan() { y } else { x }
}

pub fn max(x: f64, y: f64) -> f64 {
    if y > x || y.is_nan() { y } else { x }
}

pub fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x.signum() }
}

pub fn heaviside(x: f64, at_zero: f64) -> f64 {
    if x == 0.0 { at_zero } else { (x.signum() + 1.0) / 2.0 }
}

pub fn acot(x: f64) -> f64 {
    if x == 0.0 { FRAC_PI_2 } else { libm::atan(1.0 / x) }
}

pub fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { libm::sin(x) / x }
}

/// `libm::acosh` gives numbers for some negative arguments.
pub fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

/// `√(x² - 1)`, which neither cancels nor overflows.
fn leg(x: f64) -> f64 {
    (x.abs() - 1.0).sqrt() * (x.abs() + 1.0).sqrt()
}

pub fn asec(x: f64) -> f64 {
    libm::atan2(leg(x), x.signum())
}

pub fn acsc(x: f64) -> f64 {
    libm::atan2(x.signum(), leg(x))
}

pub fn acoth(x: f64) -> f64 {
    if x.abs() < 1.0 { f64::NAN } else { (libm::log1p(2.0 / (x.abs() - 1.0)) / 2.0).copysign(x) }
}

pub fn asech(x: f64) -> f64 {
    libm::log1p(((1.0 - x) * (1.0 + x)).sqrt()) - libm::log(x)
}

pub fn acsch(x: f64) -> f64 {
    if x.is_subnormal() { (LN_2 - libm::log(x.abs())).copysign(x) } else { libm::asinh(1.0 / x) }
}

/// Exact for whole powers, as `floor(log(125, 5))` needs.
pub fn log_base(x: f64, base: f64) -> f64 {
    let quotient = if base == 10.0 { libm::log10(x) } else { libm::log2(x) / libm::log2(base) };
    let whole = quotient.round();
    let is_near = whole != 0.0 && (quotient - whole).abs() <= 2.0 * f64::EPSILON * whole.abs();
    if is_near && libm::pow(base, whole) == x { whole } else { quotient }
}

pub fn expit(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}

pub fn logit(x: f64) -> f64 {
    if x < 0.25 { libm::log(x / (1.0 - x)) } else { libm::log1p((2.0 * x - 1.0) / (1.0 - x)) }
}

pub fn softplus(x: f64) -> f64 {
    max(x, 0.0) + libm::log1p(libm::exp(-x.abs()))
}

pub fn bit_and(x: f64, y: f64) -> f64 {
    let is_exact = |value: f64| value.fract() == 0.0 && value.abs() < 2.0 / f64::EPSILON;
    if is_exact(x) && is_exact(y) { (x as i64 & y as i64) as f64 } else { f64::NAN }
}

pub fn unit(x: f64) -> f64 {
    let exponent_field = f64::INFINITY.to_bits();
    f64::from_bits(exponent_field - (x.to_bits() & exponent_field))
}
