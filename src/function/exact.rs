//! Float64 definitions that `libm` lacks or spells differently.

use std::f64::consts::FRAC_PI_2;

pub fn truth(holds: bool) -> f64 {
    f64::from(u8::from(holds))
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

pub fn asech(x: f64) -> f64 {
    if x == 0.0 { f64::INFINITY } else { acosh(1.0 / x) }
}

/// Exact for whole powers of 2 and 10, as `floor(log(1000, 10))` needs.
pub fn log_base(x: f64, base: f64) -> f64 {
    if base == 10.0 { libm::log10(x) } else { libm::log2(x) / libm::log2(base) }
}
