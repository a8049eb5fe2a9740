//! From a start to a point that is a minimum, and not merely level.

use super::Stop;
use super::bounds::Bounds;
use super::levenberg::{Damping, Descent, descend};
use super::problem::{Point, Problem};
use crate::error::Result;
use crate::kernel::Element;

/// Each costs up to four passes over the data.
const MOST_PROBED: usize = 16;
const MOST_PAIRED: usize = 4;

pub struct Search<'a, T: Element> {
    pub problem: &'a Problem<'a, T>,
    pub bounds: &'a Bounds,
    pub most_steps: usize,
}

impl<T: Element> Search<'_, T> {
    /// Descends, and goes on from any maximum or saddle.
    pub fn run(&self, start: &Point, damping: Damping) -> Result<Descent> {
        let mut descent = descend(self.problem, self.bounds, start, damping, self.most_steps)?;
        while descent.stop == Stop::Converged
            && let Some(lower) = self.probe(start, &descent.point)?
        {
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
        let lower = point.cost * (1.0 - 1e-9) - self.problem.noise(point);
        if lower <= 0.0 {
            return Ok(None);
        }
        let (mut flat, mut steps) = (Vec::<Vec<f64>>::new(), Vec::new());
        for (index, &is_held) in is_held.iter().enumerate() {
            let (value, length) = (point.values[index], point.curvature.diagonal[index].sqrt());
            let has_moved = (value - start.values[index]).abs() * length > 1e-6 * deviation;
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
