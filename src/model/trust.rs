//! Moré's trust region for Levenberg and Marquardt's method, with MINPACK's thresholds.
//!
//! SciPy's `curve_fit` takes these steps. From a poor start, other steps would often end at another minimum than it does.

use super::cholesky::dot;
use super::problem::{Point, Problem};
use crate::error::Result;

/// A step suits the region if its length is within this share of the radius.
const SLACK: f64 = 0.1;
const MOST_DAMPINGS: usize = 10;
/// A step is kept if it gains this share of what was expected.
const LEAST_AGREEMENT: f64 = 1e-4;

/// An undamped step that gains so small a share of the cost is the last, and not worth a pass over the data.
const UNCHECKED_FALL: f64 = 1.5e-8;

/// When a descent ends, with the meanings that they have in SciPy's `leastsq`.
#[derive(Clone, Copy, Debug)]
pub struct Tolerances {
    /// On the cost's relative fall.
    pub ftol: f64,
    /// On the parameters' relative change.
    pub xtol: f64,
    /// On the cosine between the residuals and any derivative.
    pub gtol: f64,
}

/// Which of the tolerances a descent met. The numbers are MINPACK's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// `ftol`.
    Cost = 1,
    /// `xtol`.
    Step = 2,
    /// Both of those.
    CostAndStep = 3,
    /// `gtol`.
    Gradient = 4,
}

pub struct Arrival {
    pub values: Vec<f64>,
    pub cost: f64,
    /// Where the last step began.
    pub point: Point,
    /// It is `None` for a descent that ran out of evaluations, or could not meet any.
    pub criterion: Option<Criterion>,
    /// Of the model, where its derivatives count as one for each parameter.
    pub evaluations: usize,
    pub has_met_nan: bool,
}

struct Region {
    /// The greatest length that each derivative has had. A step is measured in these units.
    scales: Vec<f64>,
    radius: f64,
    damping: f64,
}

impl Region {
    fn length(&self, vector: &[f64]) -> f64 {
        vector.iter().zip(&self.scales).map(|(entry, scale)| (entry * scale).powi(2)).sum::<f64>().sqrt()
    }

    /// The best step within the region. Newton's method finds the damping that gives it the radius as its length.
    fn step(&mut self, point: &Point) -> Vec<f64> {
        let (radius, none_held) = (self.radius, vec![false; self.scales.len()]);
        // Each is a step, how much too long it is, the correction to the damping, and whether all columns took part.
        let damped = |damping: f64| {
            let factor = point.curvature.factor(|index| damping * self.scales[index].powi(2), &none_held);
            let step = factor.solve(point.descent.clone());
            let length = self.length(&step);
            let slope = factor.solve_lower(
                step.iter().zip(&self.scales).map(|(step, scale)| step * scale * scale / length).collect(),
            );
            (
                step,
                length - radius,
                (length - radius) / radius / dot(&slope, &slope),
                factor.left_out().next().is_none(),
            )
        };
        let (mut step, mut excess, correction, is_regular) = damped(0.0);
        if excess <= SLACK * radius {
            self.damping = 0.0;
            return step;
        }
        let gradient =
            point.descent.iter().zip(&self.scales).map(|(entry, scale)| (entry / scale).powi(2)).sum::<f64>().sqrt();
        let (mut least, mut most) = (if is_regular { correction } else { 0.0 }, gradient / radius);
        let mut damping = self.damping.max(least).min(most);
        if damping == 0.0 {
            damping = gradient / (excess + radius);
        }
        for round in 1..=MOST_DAMPINGS {
            if damping == 0.0 {
                damping = (1e-3 * most).max(f64::MIN_POSITIVE);
            }
            let (before, correction);
            (before, (step, excess, correction, _)) = (excess, damped(damping));
            let only_shrinks = least == 0.0 && excess <= before && before < 0.0;
            if excess.abs() <= SLACK * radius || only_shrinks || round == MOST_DAMPINGS {
                break;
            }
            if excess > 0.0 {
                least = least.max(damping)
            } else {
                most = most.min(damping)
            }
            damping = least.max(damping + correction);
        }
        self.damping = damping;
        step
    }

    /// After a step of this length, which took the share `fall` off the cost. `slope` is half of what the cost's own
    /// slope would have taken off.
    fn adapt(&mut self, length: f64, agreement: f64, fall: f64, slope: f64) {
        if agreement <= 0.25 {
            // The least of the parabola through both costs.
            let share = if fall >= 0.0 { 0.5 } else { (slope / (2.0 * slope - fall)).max(0.1) };
            let share = if fall <= -99.0 { 0.1 } else { share };
            self.radius = share * self.radius.min(10.0 * length);
            self.damping /= share;
        } else if self.damping == 0.0 || agreement >= 0.75 {
            self.radius = 2.0 * length;
            self.damping /= 2.0;
        }
    }
}

/// It stops short at a point whose derivatives are not all finite.
pub fn descend(
    problem: &Problem<f64>,
    start: Point,
    tolerances: Tolerances,
    most_evaluations: usize,
) -> Result<Arrival> {
    let (count, Tolerances { ftol, xtol, gtol }) = (start.values.len(), tolerances);
    let scales = start.curvature.diagonal.iter().map(|&square| if square == 0.0 { 1.0 } else { square.sqrt() });
    let mut region = Region { scales: scales.collect(), radius: 0.0, damping: 0.0 };
    region.radius = 100.0 * Some(region.length(&start.values)).filter(|&length| length > 0.0).unwrap_or(1.0);
    let (mut point, mut evaluations, mut has_moved, mut has_met_nan) = (start, 1 + count, false, false);
    let (criterion, last) = loop {
        if !point.has_slopes() {
            break (None, None);
        }
        let mut cosine = 0.0_f64;
        for ((scale, square), descent) in region.scales.iter_mut().zip(&point.curvature.diagonal).zip(&point.descent) {
            *scale = scale.max(square.sqrt());
            cosine = cosine.max(descent.abs() / (square.sqrt() * point.cost.sqrt()));
        }
        if cosine <= gtol {
            break (Some(Criterion::Gradient), None);
        }
        let step = region.step(&point);
        let length = region.length(&step);
        if !has_moved {
            region.radius = region.radius.min(length);
        }
        let slope = dot(&step, &point.descent) / point.cost;
        let expected = slope + region.damping * length * length / point.cost;
        let values = Vec::from_iter(point.values.iter().zip(&step).map(|(value, step)| value + step));
        evaluations += 1;
        if region.damping == 0.0 && expected <= ftol.min(UNCHECKED_FALL) {
            let criterion =
                if 2.0 * length <= xtol * region.length(&values) { Criterion::CostAndStep } else { Criterion::Cost };
            break (Some(criterion), Some((values, point.cost * (1.0 - expected))));
        }
        let trial = problem.at(&values, point.cost)?;
        has_met_nan |= trial.cost.is_nan();

        let fall = 1.0 - trial.cost / point.cost;
        let fall = if fall.is_nan() { -1.0 } else { fall };
        let agreement = if expected == 0.0 { 0.0 } else { fall / expected };
        region.adapt(length, agreement, fall, slope);
        let next = (agreement >= LEAST_AGREEMENT).then_some(trial);
        let size = region.length(&next.as_ref().unwrap_or(&point).values);
        let has_levelled = |tolerance: f64| fall.abs() <= tolerance && expected <= tolerance && agreement <= 2.0;
        let reached = || next.as_ref().map(|next| (next.values.clone(), next.cost));
        match (has_levelled(ftol), region.radius <= xtol * size) {
            (true, true) => break (Some(Criterion::CostAndStep), reached()),
            (true, false) => break (Some(Criterion::Cost), reached()),
            (false, true) => break (Some(Criterion::Step), reached()),
            _ if evaluations >= most_evaluations || has_levelled(f64::EPSILON) => break (None, reached()),
            _ if region.radius.is_nan() || region.radius <= f64::EPSILON * size => break (None, reached()),
            _ => {}
        }
        if let Some(next) = next {
            (point, has_moved) = (next, true);
            evaluations += count;
        }
    };
    let (values, cost) = last.unwrap_or_else(|| (point.values.clone(), point.cost));
    Ok(Arrival { values, cost, point, criterion, evaluations, has_met_nan })
}
