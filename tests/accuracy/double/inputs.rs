//! Inputs that find errors in float64.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_2, SQRT_2};

use crate::support::{random_bits, random_fraction};

/// The float64 that is closest to a multiple of π/2, by Kahan and McDonald's search.
const HARDEST_ANGLE: f64 = 5.319_372_648_326_541e255;

/// Where a function changes method, overflows, underflows or crosses zero, with their neighbours.
pub fn thresholds() -> impl Iterator<Item = f64> {
    let powers = (-1074..1024).map(|exponent| libm::ldexp(1.0, exponent));
    let multiples = (1..400).flat_map(|n| [f64::from(n) * FRAC_PI_4, f64::from(n) * LN_2 / 4.0]);
    let named = [0.0, 3.0, 6.0, 20.0, 27.3, 30.0, 40.0, 710.0, 711.0, 1022.0, 1074.0, 1075.0, 1100.0, 1e-30];
    let edges = [708.396_418_532_264_1, 709.782_712_893_384, 710.475_860_073_943_9, 745.133_219_101_941_1];
    let others = [HARDEST_ANGLE, FRAC_1_SQRT_2, SQRT_2, f64::MAX];
    let around = |centre: f64| (-3..=3).map(move |step| f64::from_bits(centre.to_bits().saturating_add_signed(step)));
    let magnitudes = powers.chain(multiples).chain(named).chain(edges).chain(others).flat_map(around);
    magnitudes.filter(|x| !x.is_nan()).chain([f64::NAN]).flat_map(|x| [x, -x])
}

/// Every pair of the values that have rules of their own.
pub fn special_pairs() -> impl Iterator<Item = (f64, f64)> {
    let odd = 9_007_199_254_740_991.0;
    let magnitudes =
        [0.0, 5e-324, f64::MIN_POSITIVE, 0.5, 1.0, 1.5, 2.0, 3.0, odd, 1e200, f64::MAX, f64::INFINITY, f64::NAN];
    let values = magnitudes.into_iter().flat_map(|x| [x, -x]);
    values.clone().flat_map(move |x| values.clone().map(move |y| (x, y)))
}

/// In turn: any bits, a magnitude from 2^-60 to 2^60, one of everyday size, one up to 2, one near 1,
/// and one near a multiple of π/4.
pub fn single(index: u64) -> f64 {
    let any = f64::from_bits(random_bits(3 * index));
    let (first, second) = (random_fraction(3 * index + 1), random_fraction(3 * index + 2));
    let between = |low: f64, high: f64| libm::ldexp(1.0 + first, (low + second * (high - low)).floor() as i32);
    let magnitude = match index % 6 {
        0 => return if any.is_nan() { f64::NAN } else { any },
        1 => between(-60.0, 60.0),
        2 => between(-6.0, 11.0),
        3 => 2.0 * first + second * f64::EPSILON,
        4 => 1.0 + between(-53.0, -1.0) * if any.to_bits().is_multiple_of(2) { 1.0 } else { -1.0 },
        _ => between(0.0, 44.0).floor() * FRAC_PI_4,
    };
    magnitude.copysign(any)
}

/// In turn: any two, near magnitudes, a power anywhere in range, and a whole exponent.
pub fn pair(index: u64) -> (f64, f64) {
    let (x, other, unit) = (single(index / 4), single(random_bits(index) >> 4), random_fraction(!index));
    let exponent_in_range = (unit * 2110.0 - 1080.0) / f64::from(libm::log2(x.abs()) as f32);
    match index % 4 {
        0 => (x, other),
        1 => (x, (x * libm::exp2(libm::pow(2.0 * unit - 1.0, 3.0) * 60.0)).copysign(other)),
        2 => (x.abs(), exponent_in_range),
        _ => (x, exponent_in_range.round()),
    }
}
