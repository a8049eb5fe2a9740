//! Binomial coefficients. For a whole `k` they are polynomials in `n`.

use super::{alternating, digamma, digamma_rise};

/// With more factors than this, a coefficient of whole numbers overflows.
const MOST_FACTORS: f64 = 520.0;

/// Those of the product `n/1 · (n - 1)/2 · …`, if it has few enough. As in SciPy, a negative whole `n` has none.
fn factors(n: f64, k: f64) -> Option<impl Iterator<Item = f64>> {
    let is_defined = n.is_finite() && (n >= 0.0 || n.fract() != 0.0);
    (is_defined && k.fract() == 0.0 && (0.0..=MOST_FACTORS).contains(&k)).then(|| (0..k as u32).map(f64::from))
}

/// The product is kept to twice the precision, so that it rounds to a whole number where it is one.
pub fn binomial(n: f64, k: f64) -> f64 {
    let is_whole = n.fract() == 0.0 && k.fract() == 0.0 && n >= 0.0;
    if is_whole && (k < 0.0 || k > n) {
        return 0.0;
    }
    let Some(factors) = factors(n, if is_whole { k.min(n - k) } else { k }) else { return xsf::binom(n, k) };
    let (mut high, mut low) = (1.0, 0.0);
    for earlier in factors {
        let (above, below) = (n - earlier, earlier + 1.0);
        let above_low = if n.abs() >= earlier { (n - above) - earlier } else { n - (above + earlier) };
        let ratio = above / below;
        let ratio_low = (libm::fma(-ratio, below, above) + above_low) / below;
        let product = high * ratio;
        (high, low) = (product, libm::fma(high, ratio, -product) + (high * ratio_low + low * ratio));
    }
    if high.is_finite() { high + low } else { high }
}

/// By `n`.
pub fn slope_by_total(n: f64, k: f64) -> f64 {
    let product_rule = |(value, slope): (f64, f64), earlier: f64| {
        let ratio = (n - earlier) / (earlier + 1.0);
        (value * ratio, slope * ratio + value / (earlier + 1.0))
    };
    match factors(n, k) {
        Some(factors) => factors.fold((1.0, 0.0), product_rule).1,
        None => slope_at_zero(n, n - k).unwrap_or_else(|| -binomial(n, k) * digamma_rise(n + 1.0, -k)),
    }
}

/// By `k`.
pub fn slope_by_chosen(n: f64, k: f64) -> f64 {
    let at_zero = slope_at_zero(n, k).or_else(|| slope_at_zero(n, n - k).map(|slope| -slope));
    at_zero.unwrap_or_else(|| binomial(n, k) * (digamma(n - k + 1.0) - digamma(k + 1.0)))
}

/// The coefficient is zero where `k` or `n - k` is a negative whole number. This is its slope by that `part`.
fn slope_at_zero(n: f64, part: f64) -> Option<f64> {
    (part < 0.0 && part.fract() == 0.0).then(|| -alternating(part) * xsf::beta(n + 1.0, -part))
}
