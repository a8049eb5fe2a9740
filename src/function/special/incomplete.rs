//! The incomplete gamma and beta functions.
//!
//! A tail is computed by itself. As a share of the whole it would underflow, or the whole would overflow, and as a
//! difference it would cancel. The series and the continued fraction are those of chapter 8 of the DLMF.

use std::f64::consts::EULER_GAMMA;

/// Wherever a result is in range, the series and the continued fraction need fewer terms.
const MOST_TERMS: u32 = 400;
/// From here down, the continued fraction is quick for any `x`.
const LOWEST_RECURRENCE: f64 = -20.0;

/// `γ(a, x)`
pub fn lower_gamma(a: f64, x: f64) -> f64 {
    if !(x >= 0.0 && a.is_finite()) || (a <= 0.0 && a.fract() == 0.0) {
        f64::NAN
    } else if x < a.max(0.0) + 1.0 {
        let next = |term: &mut f64, index| {
            *term *= x / (a + f64::from(index));
            Some(*term)
        };
        weighted(a, x, series(1.0, (1..MOST_TERMS).scan(1.0, next)) / a)
    } else if a > 0.0 {
        libm::tgamma(a) * xsf::gammainc(a, x)
    } else {
        libm::tgamma(a) - upper_gamma(a, x)
    }
}

/// `Γ(a, x)`
pub fn upper_gamma(a: f64, x: f64) -> f64 {
    match x {
        _ if !(x >= 0.0 && a.is_finite()) => f64::NAN,
        0.0 if a <= 0.0 => f64::INFINITY,
        f64::INFINITY => 0.0,
        _ if is_upper_tail(a, x) => weighted(a, x, upper_tail(a, x)),
        _ => libm::tgamma(a) * xsf::gammaincc(a, x),
    }
}

/// `x**(order - 1)*Γ(1 - order, x)`, of any order.
pub fn exponential_integral(order: f64, x: f64) -> f64 {
    let a = 1.0 - order;
    match x {
        _ if !(x >= 0.0 && a.is_finite()) => f64::NAN,
        // This is quicker, and as accurate.
        _ if order.fract() == 0.0 && (0.0..=50.0).contains(&order) => xsf::expn(order as u32, x),
        0.0 => 1.0 / (order - 1.0).max(0.0),
        f64::INFINITY => 0.0,
        _ if is_upper_tail(a, x) => libm::exp(-x) * upper_tail(a, x),
        // Each factor may be out of range where the product is not.
        _ if a > 170.0 => libm::exp(libm::lgamma(a) - a * libm::log(x)) * xsf::gammaincc(a, x),
        // The power comes from the order, as a small `x` would magnify the rounding of `a`.
        _ => {
            let root = libm::pow(x, order / 2.0) / x.sqrt();
            root * upper_gamma(a, x) * root
        }
    }
}

fn is_upper_tail(a: f64, x: f64) -> bool {
    x > a + 1.0 || (a < 0.5 && x > 0.0)
}

/// `Γ(a, x)/(x**a*exp(-x))`
fn upper_tail(a: f64, x: f64) -> f64 {
    if x >= 0.5 || a <= LOWEST_RECURRENCE {
        // From the inside out, the roundings fade. The depth that it needs falls with `x`.
        let depth = (20.0 + 130.0 / x + 10.0 * a.max(0.0).sqrt()).min(MOST_TERMS.into()) as u32;
        let level = |inner: f64, index: f64| index * ((index - a) / (x - a + (2.0 * index + 1.0) - inner));
        return 1.0 / (x - a + 1.0 - (1..=depth).rev().map(f64::from).fold(0.0, level));
    }
    let steps = (-a).round().max(0.0);
    let lower = |tail: f64, step| (1.0 - x * tail) / (f64::from(step) - (a + steps));
    (1..=steps as u32).fold(upper_tail_near_zero(a + steps, x), lower)
}

/// The same, for `a` and `x` within a half of zero. The poles of `Γ(a)` and of the series' first term cancel.
fn upper_tail_near_zero(a: f64, x: f64) -> f64 {
    let rounded = (1.0 + a) - 1.0;
    let of_gamma = if rounded == 0.0 { -EULER_GAMMA } else { libm::expm1(libm::lgamma(1.0 + a)) / rounded };
    let (power, log) = (libm::pow(x, -a), libm::log(x));
    let of_power = match (a * log).abs() {
        ..f64::EPSILON => -log,
        ..1.0 => libm::expm1(-a * log) / a,
        _ => (power - 1.0) / a,
    };
    let next = |term: &mut f64, index| {
        *term *= -x / f64::from(index);
        Some(-*term / (a + f64::from(index)))
    };
    libm::exp(x) * series(of_gamma * power + of_power, (1..MOST_TERMS).scan(1.0, next))
}

/// Adds terms until they no longer count.
fn series(first: f64, terms: impl Iterator<Item = f64>) -> f64 {
    let mut sum = first;
    for term in terms {
        sum += term;
        if term.abs() <= sum.abs() * (f64::EPSILON / 16.0) {
            break;
        }
    }
    sum
}

/// `x**a*exp(-x)*factor`. The first two are taken to a small enough power that each is in range.
fn weighted(a: f64, x: f64, factor: f64) -> f64 {
    let parts = ((a * libm::log(x)).abs().max(x) / 700.0).clamp(2.0, 1e300).log2().ceil().exp2();
    let part = if x == 0.0 { libm::pow(x, a) } else { libm::pow(x, a / parts) * libm::exp(-x / parts) };
    let root = libm::pow(part, parts / 2.0);
    root * factor * root
}

/// The regularized function where it is at most a half, and else that minus one, which is then negative or −0.
pub fn beta_tail(a: f64, b: f64, x: f64) -> f64 {
    let lower = xsf::betainc(a, b, x);
    if lower > 0.5 { -xsf::betaincc(a, b, x) } else { lower }
}

/// A slope that has no closed form, to about eleven digits. The function changes over `scale`.
fn by_differences(function: impl Fn(f64) -> f64, at: f64, scale: f64) -> f64 {
    let step = (at + scale / 2048.0) - at;
    let across = |step: f64| function(at + step) - function(at - step);
    (8.0 * across(step) - across(2.0 * step)) / (12.0 * step)
}

/// The same, for a function that ends at zero.
fn by_positive_differences(function: impl Fn(f64) -> f64, at: f64, scale: f64) -> f64 {
    by_differences(function, at, scale.min(512.0 * at))
}

/// How far an exponent must move to change a power of `base` by its own size, but no more than `longest`.
fn scale_of_exponent(base: f64, longest: f64) -> f64 {
    (1.0 / libm::log(base).abs().min(745.0)).min(longest)
}

/// By `a`, as are the next two.
pub fn lower_gamma_slope(a: f64, x: f64) -> f64 {
    let to_pole = (a - a.round().min(0.0)).abs();
    by_differences(|a| lower_gamma(a, x), a, scale_of_exponent(x.min(a.abs() + 1.0), to_pole / 2.0))
}

pub fn upper_gamma_slope(a: f64, x: f64) -> f64 {
    by_differences(|a| upper_gamma(a, x), a, scale_of_exponent(x.max(a), 1.0))
}

/// The smaller tail has the digits.
pub fn gammainc_slope(a: f64, x: f64) -> f64 {
    let tail = |shape| if x < a { xsf::gammainc(shape, x) } else { -xsf::gammaincc(shape, x) };
    by_positive_differences(tail, a, (1.0 + a).sqrt())
}

/// By the order.
pub fn exponential_integral_slope(order: f64, x: f64) -> f64 {
    let scale = if order > 2.0 { order - 1.0 } else { scale_of_exponent(x.min(1.0) / (3.0 - order), 1.0) };
    by_differences(|order| exponential_integral(order, x), order, scale)
}

/// By `a`, or else by `b`.
pub fn betainc_slope([a, b, x]: [f64; 3], is_by_a: bool) -> f64 {
    let tail = |shape| {
        let [p, q] = if is_by_a { [shape, b] } else { [a, shape] };
        if x < a / (a + b) { xsf::betainc(p, q, x) } else { -xsf::betaincc(p, q, x) }
    };
    let shape = if is_by_a { a } else { b };
    by_positive_differences(tail, shape, (a + b).min((1.0 + shape).sqrt()))
}
