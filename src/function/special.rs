//! Special functions that take more than one call into another crate. `docs/accuracy.md` has their errors.

use std::f64::consts::E;

/// The recurrence on the order takes time in proportion to it.
const HIGHEST_RECURRENCE: f64 = 200.0;

fn is_small_whole(order: f64) -> bool {
    order.fract() == 0.0 && order.abs() <= HIGHEST_RECURRENCE
}

pub fn polygamma(order: f64, x: f64) -> f64 {
    match order {
        0.0 => pxfm::f_digamma(x),
        1.0 => pxfm::f_trigamma(x),
        // Its time grows with the distance below zero.
        2.0.. if is_small_whole(order) && x > -1e4 => xsf::polygamma(order as u32, x),
        _ => f64::NAN,
    }
}

pub fn lambert_w(x: f64, branch: f64) -> f64 {
    /// The nearest float64, which is just outside the domain.
    const BRANCH_POINT: f64 = -1.0 / E;
    match (x, branch) {
        (BRANCH_POINT, 0.0 | -1.0) => -1.0,
        (_, 0.0) => lambert_w::lambert_w0(x),
        (_, -1.0) => lambert_w::lambert_wm1(x),
        _ => f64::NAN,
    }
}

pub fn bessel_j(order: f64, x: f64) -> f64 {
    if is_small_whole(order) { libm::jn(order as i32, x) } else { xsf::bessel_j(order, x) }
}

pub fn bessel_y(order: f64, x: f64) -> f64 {
    if is_small_whole(order) { libm::yn(order as i32, x) } else { xsf::bessel_y(order, x) }
}

pub fn bessel_i(order: f64, x: f64) -> f64 {
    // Past this, their exponential overflows sooner than the function does.
    let is_moderate = x.abs() < 700.0;
    match order.abs() {
        0.0 if is_moderate => xsf::bessel_i0(x),
        1.0 if is_moderate => xsf::bessel_i1(x),
        _ => xsf::bessel_i(order, x),
    }
}

pub fn bessel_k(order: f64, x: f64) -> f64 {
    match order.abs() {
        0.0 => xsf::bessel_k0(x),
        1.0 => xsf::bessel_k1(x),
        _ => xsf::bessel_k(order, x),
    }
}
