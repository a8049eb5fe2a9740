//! Sets of floats: a closed range, in which -0 comes before +0, and perhaps NaN.

use std::cmp::{max_by, min_by};

use smallvec::SmallVec;

use crate::math::Precision;

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// Above `high` if NaN is the only member.
    pub low: f64,
    pub high: f64,
    pub nan: bool,
}

impl Interval {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, nan: false };
    pub const ANYTHING: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, nan: true };

    pub fn point(value: f64) -> Self {
        Self::EMPTY.with(value)
    }

    pub fn with(self, value: f64) -> Self {
        if value.is_nan() {
            return Self { nan: true, ..self };
        }
        Self { low: min_by(self.low, value, f64::total_cmp), high: max_by(self.high, value, f64::total_cmp), ..self }
    }

    pub fn has_numbers(self) -> bool {
        self.low <= self.high
    }

    /// Whether it has more than one number. The two zeros count as one.
    pub fn is_wide(self) -> bool {
        self.low < self.high
    }

    /// Ignores the sign of zero.
    pub fn contains(self, value: f64) -> bool {
        if value.is_nan() { self.nan } else { self.low <= value && value <= self.high }
    }

    /// With each end moved outwards by `by(end)`, though not across zero.
    pub fn widened(self, by: impl Fn(f64) -> f64) -> Self {
        let ends = [self.low, self.high].into_iter().filter(|end| end.is_finite());
        ends.fold(self, |all, end| {
            all.with((end.abs() + by(end)).copysign(end)).with((end.abs() - by(end)).max(0.0).copysign(end))
        })
    }

    /// With the nearest float to each end. The ends stay too, so that more precise results also pass.
    pub fn rounded(self, precision: Precision) -> Self {
        if self.has_numbers() { self.with(precision.round(self.low)).with(precision.round(self.high)) } else { self }
    }

    /// The members at which a function may be extreme or undefined, if it is monotonic between the
    /// points -1, 0 and 1.
    pub fn landmarks(self) -> SmallVec<[f64; 4]> {
        let mut landmarks = SmallVec::new();
        landmarks.extend(self.nan.then_some(f64::NAN));
        landmarks.extend(self.has_numbers().then_some(self.low));
        if self.low.total_cmp(&self.high).is_lt() {
            let breaks = [-1.0, -0.0, 0.0, 1.0].into_iter().flat_map(|at: f64| [at.next_down(), at, at.next_up()]);
            landmarks.extend(breaks.filter(|at| at.total_cmp(&self.low).is_gt() && at.total_cmp(&self.high).is_lt()));
            landmarks.push(self.high);
        }
        landmarks
    }
}
