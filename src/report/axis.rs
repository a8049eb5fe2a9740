//! One side of a fit's picture: its range, its ticks and their labels.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use super::units;

/// The share of the values' width that is left free at each end.
const MARGIN: f64 = 0.03;

#[derive(Clone, Copy)]
enum Scale {
    /// The origin is subtracted from values that are close together far from zero, as timestamps are.
    Linear { origin: f64 },
    /// A dose of zero has a place of its own, to the left of the others.
    Logarithmic { zero: Option<f64> },
}

#[derive(Clone)]
pub struct Axis {
    pub title: String,
    scale: Scale,
    /// The places of the least and the greatest value. A zero with a place of its own lies outside it.
    span: Range<f64>,
    pub range: Range<f64>,
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64, f64) {
    let finite = values.filter(|value| value.abs() < 1e300);
    let (low, high) =
        finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    (low, high, if high - low > 1e-290 { high - low } else { low.abs().max(1.0) })
}

impl Axis {
    pub fn linear(name: &str, values: impl Iterator<Item = f64>) -> Self {
        let (low, high, width) = extent(values);
        let unit = 10_f64.powf(width.log10().ceil());
        let origin = if low.abs() > 1e4 * width { (low / unit).floor() * unit } else { 0.0 };
        let sign = if origin > 0.0 { '−' } else { '+' };
        let title =
            if origin == 0.0 { name.into() } else { format!("{name} {sign} {}", units::rounded(origin.abs(), 15)) };
        let span = low - origin..high - origin;
        let range = span.start - MARGIN * width..span.end + MARGIN * width;
        Self { title: super::inert(&title), scale: Scale::Linear { origin }, span, range }
    }

    /// Values below zero have no place on it, and zero has one only if it `shows_zero`.
    pub fn logarithmic(name: &str, values: impl Iterator<Item = f64>, shows_zero: bool) -> Self {
        let (low, high, width) = extent(values.map(f64::log10));
        let zero = shows_zero.then_some(low - 0.18 * width);
        let range = zero.unwrap_or(low) - MARGIN * width..high + MARGIN * width;
        Self { title: super::inert(name), scale: Scale::Logarithmic { zero }, span: low..high, range }
    }

    /// It is not finite for a value that has none.
    pub fn place(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Linear { origin } => value - origin,
            Scale::Logarithmic { zero: Some(zero) } if value == 0.0 => zero,
            Scale::Logarithmic { .. } => {
                if value < 0.0 {
                    f64::NEG_INFINITY
                } else {
                    value.log10()
                }
            }
        }
    }

    fn value(&self, place: f64) -> f64 {
        match self.scale {
            Scale::Linear { origin } => place + origin,
            Scale::Logarithmic { .. } => 10_f64.powf(place),
        }
    }

    /// The places at which to draw a curve, each with its value. NaN parts a short stretch at zero from the rest.
    pub fn grid(&self, count: usize) -> Vec<[f64; 2]> {
        let mut grid = Vec::new();
        if let Scale::Logarithmic { zero: Some(zero) } = self.scale {
            grid.extend([[self.range.start, 0.0], [2.0 * zero - self.range.start, 0.0], [f64::NAN; 2]]);
        }
        grid.extend(ndarray::linspace(self.span.start, self.span.end, count).map(|place| [place, self.value(place)]));
        grid
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, place: &f64, pixels: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range.clone()).map(place, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let most = hint.max_num_points();
        let Scale::Logarithmic { zero } = self.scale else {
            return RangedCoordf64::from(self.range.clone()).key_points(most);
        };
        let shown = self.span.start - (self.range.end - self.span.end)..self.range.end;
        let (first, last) = (shown.start.floor() as i32, shown.end.floor() as i32);
        let multiples = |factors: &[f64], stride: i32| {
            let powers = (first..=last).filter(|power| power % stride == 0);
            let places = powers.flat_map(|power| factors.iter().map(move |factor| f64::from(power) + factor.log10()));
            Vec::from_iter(places.filter(|place| shown.contains(place)))
        };
        let ticks = match multiples(&[1.0, 2.0, 5.0], 1) {
            few if few.len() < 3 => {
                let values = RangedCoordf64::from(self.value(shown.start)..self.value(shown.end)).key_points(most);
                values.into_iter().map(f64::log10).collect()
            }
            all if all.len() <= most => all,
            _ => multiples(&[1.0], (last - first) / (most as i32 + 1) + 1),
        };
        zero.into_iter().chain(ticks).filter(|_| most > 0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, &place: &f64) -> String {
        units::figure(match self.scale {
            Scale::Linear { .. } if place.abs() < 1e-9 * (self.range.end - self.range.start) => 0.0,
            Scale::Linear { .. } => place,
            Scale::Logarithmic { zero } if zero == Some(place) => 0.0,
            Scale::Logarithmic { .. } => self.value(place),
        })
    }
}
