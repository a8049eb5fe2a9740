//! Figures as people read them. Those with units have three digits.

use crate::bench::ratio::Ratio;

fn three_digits(value: f64) -> String {
    let decimals = if value < 9.995 { 2 } else { usize::from(value < 99.95) };
    format!("{value:.decimals$}")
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

pub fn with_interval(estimate: Ratio) -> String {
    format!("{} ±{:.0}%", ratio(estimate.value()), (100.0 * estimate.margin()).ceil().max(1.0))
}

pub fn tie_or_ratio(estimate: Ratio) -> String {
    format!("{}{}", if estimate.is_tie() { "tie, " } else { "" }, with_interval(estimate))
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
