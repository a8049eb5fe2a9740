//! Limits on the parameters, kept by an active set: one that is pressed against its bound is left out of the step.

use super::problem::Point;

/// The lowest and the highest value of each parameter.
#[derive(Clone, Debug)]
pub struct Bounds(pub Vec<[f64; 2]>);

pub const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// A start for a parameter that was given none: 1, if that is well inside.
pub fn default_start([low, high]: [f64; 2]) -> f64 {
    match (low.is_finite(), high.is_finite()) {
        _ if low < 1.0 && 1.0 < high => 1.0,
        (true, true) => low.midpoint(high),
        (true, false) => low + low.abs(),
        _ => high - high.abs().max(1.0),
    }
}

/// Whether the value is on a bound that this change would not take it away from.
#[inline(always)]
pub fn blocks([low, high]: [f64; 2], value: f64, change: f64) -> bool {
    (value <= low) & (change <= 0.0) | (value >= high) & (change >= 0.0)
}

/// The share of the step that leads to a bound.
#[inline(always)]
pub fn room([low, high]: [f64; 2], value: f64, step: f64) -> f64 {
    let share = (if step > 0.0 { high } else { low } - value) / step;
    if step == 0.0 { f64::INFINITY } else { share }
}

/// After a share of the step. If that is all its `room`, it is exactly on the bound.
#[inline(always)]
pub fn moved([low, high]: [f64; 2], value: f64, step: f64, share: f64, room: f64) -> f64 {
    let (ahead, free) = (if step > 0.0 { high } else { low }, value + share * step);
    if (room <= share) | (free > high) | (free < low) { ahead } else { free }
}

impl Bounds {
    /// With one parameter kept at this value.
    pub fn pinned(&self, index: usize, value: f64) -> Self {
        let mut all = self.clone();
        all.0[index] = [value; 2];
        all
    }

    /// Whether each parameter is on a bound that the error pushes it against.
    pub fn held(&self, point: &Point) -> Vec<bool> {
        (0..self.0.len()).map(|index| blocks(self.0[index], point.values[index], point.descent[index])).collect()
    }

    /// The step with this damping, in which no parameter leaves a bound outwards.
    pub fn step(&self, point: &Point, penalty: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut is_held = self.held(point);
        loop {
            let step = point.curvature.factor(&penalty, &is_held).solve(point.descent.clone());
            match (0..step.len())
                .find(|&index| step[index] != 0.0 && blocks(self.0[index], point.values[index], step[index]))
            {
                Some(index) if !is_held[index] => is_held[index] = true,
                _ => return step,
            }
        }
    }

    /// Goes along the step as far as the first bound. Gives the new values, and the share of the step that it took.
    pub fn advance(&self, values: &[f64], step: &[f64]) -> (Vec<f64>, f64) {
        let room = |index: usize| room(self.0[index], values[index], step[index]);
        let share = (0..step.len()).map(room).fold(1.0, f64::min);
        (
            (0..step.len()).map(|index| moved(self.0[index], values[index], step[index], share, room(index))).collect(),
            share,
        )
    }
}
