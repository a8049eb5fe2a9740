//! Inputs that find errors.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

use crate::support::{random_bits, random_unit};

/// Where a function changes method, overflows, underflows or crosses zero, with their neighbours.
pub fn thresholds() -> Vec<f32> {
    let powers = (-149..128).map(|exponent| 2_f64.powi(exponent) as f32);
    let quarter_turns = (1..200).chain([83_442, 83_443, 83_444]).map(|n| n as f32 * FRAC_PI_2 / 2.0);
    let named = [
        0.0, 3.0, 9.0, 10.0, 10.1, 20.0, 87.336_55, 88.722_84, 89.0, 89.415_99, 89.5, 103.972_08, 126.0, 149.0, 150.0,
        200.0,
    ];
    let others = [1e-30, 1e30, FRAC_1_SQRT_2, 2.0 * FRAC_1_SQRT_2, f32::MAX, f32::INFINITY, f32::NAN];
    let around = |centre: f32| (-3..=3).map(move |step| f32::from_bits(centre.to_bits().saturating_add_signed(step)));
    powers.chain(quarter_turns).chain(named).chain(others).flat_map(around).flat_map(|x| [x, -x]).collect()
}

/// Every pair of the values that have rules of their own.
pub fn special_pairs() -> impl Iterator<Item = (f32, f32)> {
    let magnitudes =
        [0.0, 1e-45, f32::MIN_POSITIVE, 0.5, 1.0, 1.5, 2.0, 3.0, 16_777_215.0, 1e30, f32::MAX, f32::INFINITY, f32::NAN];
    let values = magnitudes.into_iter().flat_map(|x| [x, -x]);
    values.clone().flat_map(move |x| values.clone().map(move |y| (x, y)))
}

/// Any bits, or a value of everyday size.
pub fn single(index: u64) -> f32 {
    let any = f32::from_bits(random_bits(2 * index) as u32);
    if index.is_multiple_of(2) { any } else { (random_unit(2 * index + 1) * 18.0 - 10.0).exp2().copysign(any) }
}

/// In turn: any two, near magnitudes, a power anywhere in range, the same for a base near 1, and a
/// whole exponent.
pub fn pair(index: u64) -> (f32, f32) {
    let (x, other) = (single(index / 5 * 4 + index % 4), single(random_bits(index) >> 2));
    let unit = random_unit(!index);
    let exponent_in_range = |base: f32| (unit * 285.0 - 153.0) / base.abs().log2();
    match index % 5 {
        0 => (x, other),
        1 => (x, (x * (unit * 50.0 - 25.0).exp2()).copysign(other)),
        2 => (x.abs(), exponent_in_range(x)),
        3 => {
            let base = 1.0 + (random_unit(index << 20) - 0.4) * (-((index / 5 % 20) as f32)).exp2();
            (base, exponent_in_range(base))
        }
        _ => (x, exponent_in_range(x).round()),
    }
}
