//! From a start to a point that is a minimum, and not merely level.

use super::Stop;
use super::bounds::Bounds;
use super::levenberg::{Descent, descend};
use super::problem::{Point, Problem};
use super::rules::{self, Damping};
use crate::error::Result;
use crate::kernel::Element;

/// Each costs up to four passes over the data.
const MOST_PROBED: usize = 16;
pub const MOST_REFIT_STEPS: usize = 200;
const MOST_PAIRED: usize = 4;

pub struct Search<'a, T: Element> {
    pub problem: &'a Problem<'a, T>,
    pub bounds: &'a Bounds,
    pub most_steps: usize,
}

impl<T: Element> Search<'_, T> {
    /// Descends, and goes on from any maximum, saddle or kink.
    pub fn run(&self, start: &Point, damping: Damping) -> Result<Descent> {
        let mut descent = descend(self.problem, self.bounds, start, damping, self.most_steps)?;
        loop {
            let lower = match descent.stop {
                Stop::Converged => self.probe(start, &descent.point)?,
                Stop::Stalled => match self.at_kink(&descent.point)? {
                    Some((point, true)) => {
                        descent = Descent { point, distance: 0.0, stop: Stop::Converged, ..descent };
                        None
                    }
                    other => other.map(|(lower, _)| lower),
                },
                _ => None,
            };
            let Some(lower) = lower else { break };
            let taken = descent.steps + 1;
            if taken > self.most_steps {
                return Ok(Descent { stop: Stop::StepLimit, ..descent });
            }
            descent = descend(self.problem, self.bounds, &lower, damping, self.most_steps - taken)?;
            descent.steps += taken;
        }
        if let (Stop::Converged, Some(index)) = (&descent.stop, descent.point.undefined) {
            descent.stop = Stop::NoDerivative(self.problem.parameters()[index].clone());
        }
        Ok(descent)
    }

    /// The best point with one parameter at this value, unless the model is not finite there.
    pub fn refit(&self, from: &Point, index: usize, value: f64, damping: Damping) -> Result<Option<Descent>> {
        let mut values = from.values.clone();
        values[index] = value;
        let (start, bounds) = (self.problem.at(&values, f64::INFINITY)?, self.bounds.pinned(index, value));
        start
            .is_finite()
            .then(|| descend(self.problem, &bounds, &start, damping, self.most_steps.min(MOST_REFIT_STEPS)))
            .transpose()
    }

    /// A breakpoint's best place is often on a row, where the cost has no slope. Pinned there, it lets the others
    /// settle. Gives a minimum and `true` if the cost then rises on both sides of it, or else any lower point.
    fn at_kink(&self, point: &Point) -> Result<Option<(Point, bool)>> {
        let settled = |from: &Point, index, value| -> Result<_> {
            let descent = self.refit(from, index, value, Damping::Marquardt)?;
            Ok(descent.filter(|descent| descent.stop == Stop::Converged).map(|descent| descent.point))
        };
        for (index, &value) in point.values.iter().enumerate().take(MOST_PROBED) {
            let Some(centre) = settled(point, index, value)? else { continue };
            let offset = 1e-2 * (centre.cost / self.problem.rows as f64 / centre.curvature.diagonal[index]).sqrt();
            let ([low, high], noise) = (self.bounds.0[index], self.problem.noise(&centre));
            let side = |offset: f64| settled(&centre, index, (value + offset).clamp(low, high));
            let (Some(left), Some(right)) = (side(-offset)?, side(offset)?) else { continue };
            // Rounding can make the cost rough, but only beside a kink does it rise in step with the distance.
            let rises_evenly = |outer: &Point, offset: f64| -> Result<bool> {
                let share = |inner: Point| (inner.cost - centre.cost) / (outer.cost - centre.cost);
                Ok(outer.cost > centre.cost + noise
                    && side(offset / 4.0)?.is_some_and(|inner| (0.05..0.3).contains(&share(inner))))
            };
            if rises_evenly(&left, -offset)? && rises_evenly(&right, offset)? {
                return Ok(Some((centre, true)));
            }
            let lower = if left.cost < right.cost { left } else { right };
            if lower.cost < point.cost - noise {
                return Ok(Some((lower, false)));
            }
        }
        Ok(None)
    }

    /// The point, if any, at which one parameter alone has removed most of the cost. A large offset is best found so,
    /// before other parameters bend to make up for it.
    pub fn best_lone_step(&self, start: &Point) -> Result<Option<Point>> {
        let alone = |index: usize| start.descent[index] / start.curvature.diagonal[index];
        let gains = (0..start.values.len()).map(|index| (index, alone(index) * start.descent[index]));
        let Some((best, _)) = gains.filter(|(_, gain)| *gain > 0.75 * start.cost).max_by(|a, b| a.1.total_cmp(&b.1))
        else {
            return Ok(None);
        };
        let step = Vec::from_iter((0..start.values.len()).map(|index| if index == best { alone(index) } else { 0.0 }));
        let trial = self.problem.at(&self.bounds.advance(&start.values, &step).0, start.cost)?;
        Ok((trial.is_finite() && trial.cost < start.cost).then_some(trial))
    }

    /// Looks for a lower point nearby. Only a symmetry leads a descent to a level point that is no minimum, and that
    /// shows as a parameter which never moved, or which others can make up for.
    fn probe(&self, start: &Point, point: &Point) -> Result<Option<Point>> {
        let (is_held, count) = (self.bounds.held(point), point.values.len());
        let (factor, deviation) =
            (point.curvature.factor(|_| 0.0, &is_held), (point.cost / self.problem.rows as f64).sqrt());
        let reading = self.problem.reading(point, 0.0);
        let lower = point.cost * (1.0 - 1e-9) - reading.noise;
        if lower <= 0.0 {
            return Ok(None);
        }
        let (mut flat, mut steps) = (Vec::<Vec<f64>>::new(), Vec::new());
        for (index, &is_held) in is_held.iter().enumerate() {
            let (value, length) = (point.values[index], point.curvature.diagonal[index].sqrt());
            let has_moved = !rules::is_unmoved(value - start.values[index], length * length, &reading);
            if flat.len() + steps.len() == MOST_PROBED {
                break;
            } else if factor.is_left_out(index) && (length == 0.0 || !is_held) {
                flat.push(scaled(&factor.null_direction(index), if value == 0.0 { 1.0 } else { value }));
            } else if !has_moved && !is_held {
                steps.push((0..count).map(|other| if other == index { deviation / length } else { 0.0 }).collect());
            }
        }
        // The two factors of a product that are both zero have an effect only together.
        let pairs = (0..flat.len().min(MOST_PAIRED)).flat_map(|first| (0..first).map(move |second| (first, second)));
        let mixed = |(first, second): (usize, usize)| {
            [1.0, -1.0].map(|sign| Vec::from_iter(flat[first].iter().zip(&flat[second]).map(|(a, b)| a + sign * b)))
        };
        for direction in flat.iter().cloned().chain(pairs.flat_map(mixed)) {
            steps.extend([1e-3, 0.1].map(|size| scaled(&direction, size)));
        }
        for step in steps.iter().flat_map(|step| [step.clone(), scaled(step, -1.0)]) {
            let trial = self.problem.at(&self.bounds.advance(&point.values, &step).0, lower)?;
            if trial.is_finite() && trial.cost < lower {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }
}

fn scaled(vector: &[f64], factor: f64) -> Vec<f64> {
    vector.iter().map(|entry| entry * factor).collect()
}
