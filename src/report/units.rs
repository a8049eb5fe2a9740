//! Figures as people read them. Those with units have three digits.

use crate::bench::ratio::{Ratio, Verdict};

pub fn three_digits(value: f64) -> String {
    let decimals = match value {
        99.95.. => 0,
        9.995.. => 1,
        1e-9..0.9995 => 2 - (value / 0.9995).log10().floor() as isize,
        _ => 2,
    };
    format!("{value:.0$}", decimals as usize)
}

/// In the first unit that leaves it under 1000. Each is a thousand of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1e3, unit + 1);
    }
    format!("{} {}", three_digits(value), units[unit]).trim_end().into()
}

pub fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "µs", "ms", "s"])
}

pub fn amount(count: f64) -> String {
    if count < 999.5 { format!("{count:.0}") } else { scaled(count, &["", "k", "M", "G", "T"]) }
}

pub fn bytes(count: u64) -> String {
    scaled(count as f64, &["B", "kB", "MB", "GB", "TB", "PB"])
}

pub fn ratio(value: f64) -> String {
    if value.is_finite() { format!("{}x", three_digits(value)) } else { "N/A".into() }
}

/// With a ± where the interval is narrow and even, and otherwise with its ends.
pub fn with_interval(estimate: Ratio) -> String {
    const WIDEST_PERCENT: f64 = 10.0;
    const MOST_UNEVEN_PERCENT: f64 = 2.0;
    let (low, value, high) = (estimate.low(), estimate.value(), estimate.high());
    let [below, above] = [value / low, high / value].map(|factor| 100.0 * (factor - 1.0));
    let margin = below.max(above).ceil().max(1.0);
    // Rounding the margin up must not make a difference look like none.
    let hides_difference = matches!(estimate.verdict(), Verdict::Slower | Verdict::Faster)
        && 100.0 * (value.max(value.recip()) - 1.0) <= margin;
    if margin <= WIDEST_PERCENT && (below - above).abs() <= MOST_UNEVEN_PERCENT && !hides_difference {
        format!("{} ±{margin}%", ratio(value))
    } else {
        format!("{} ({} to {})", ratio(value), three_digits(low), three_digits(high))
    }
}

/// A ratio that shows no difference says so.
pub fn judged(estimate: Ratio) -> String {
    let verdict = match estimate.verdict() {
        Verdict::Tie => "tie, ",
        Verdict::TooNoisy => "too noisy, ",
        Verdict::Slower | Verdict::Faster => "",
    };
    format!("{verdict}{}", with_interval(estimate))
}

pub fn error(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{value:.1e}"))
}

/// With commas between the thousands.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// Cut after so many characters.
pub fn shortened(text: &str, longest: usize) -> String {
    text.char_indices().nth(longest).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn rounded(value: f64, digits: usize) -> String {
    crate::math::Shortest(format!("{value:.0$e}", digits - 1).parse().unwrap_or(value)).to_string()
}

/// A statistic, to six digits.
pub fn figure(value: f64) -> String {
    rounded(value, 6)
}
