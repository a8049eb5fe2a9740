//! Levenberg and Marquardt's method, with Nielsen's rule for the damping.

use super::Stop;
use super::bounds::Bounds;
use super::cholesky::dot;
use super::problem::{Point, Problem};
use crate::error::Result;
use crate::kernel::Element;

/// A fit is done once the undamped step is shorter than this many standard errors,
const NEGLIGIBLE: f64 = 1e-8;
/// or than this many, if it also changes no parameter by more than this share of its value.
const SMALL: f64 = 1e-3;
const SETTLED: f64 = 1e-9;
/// Where rounding ends a fit, it is at a minimum only if so few standard errors are left to go.
const TOLERABLE: f64 = 0.1;

/// How a step's length is judged.
#[derive(Clone, Copy)]
pub enum Damping {
    /// By each parameter's relative change. A parameter that hardly matters so cannot run off to where it
    /// does not matter at all, as a rate in an exponential otherwise does from a poor start.
    Relative,
    /// By each parameter's effect on the residuals, which lets one pass zero freely.
    Marquardt,
}

pub struct Descent {
    pub point: Point,
    /// The length of the undamped step that is left, in standard errors.
    pub distance: f64,
    /// Where that step leads, if it is too short to be worth another pass.
    pub last_values: Option<Vec<f64>>,
    /// Each evaluates the formula once.
    pub steps: usize,
    pub stop: Stop,
}

/// The undamped step from a point, and how far it would lower the cost.
struct Newton {
    step: Vec<f64>,
    gain: f64,
}

impl Newton {
    fn from(point: &Point, bounds: &Bounds) -> Self {
        let step = bounds.step(point, |_| 0.0);
        Self { gain: dot(&step, &point.descent), step }
    }

    fn distance(&self, point: &Point, rows: usize) -> f64 {
        if self.gain > 0.0 { (self.gain / point.cost * rows as f64).sqrt() } else { 0.0 }
    }

    fn is_negligible(&self, point: &Point, rows: usize) -> bool {
        let has_settled = |(step, value): (&f64, &f64)| step.abs() <= SETTLED * value.abs();
        self.distance(point, rows)
            <= if self.step.iter().zip(&point.values).all(has_settled) { SMALL } else { NEGLIGIBLE }
    }
}

/// From a finite start within the bounds.
pub fn descend<T: Element>(
    problem: &Problem<T>,
    bounds: &Bounds,
    start: &Point,
    damping: Damping,
    most_steps: usize,
) -> Result<Descent> {
    let (mut point, mut newton) = (start.clone(), Newton::from(start, bounds));
    let mut strength = if let Damping::Relative = damping { 0.1 } else { 1e-3 };
    let mut steepest = vec![0.0_f64; start.values.len()];
    let (mut growth, mut steps) = (2.0, 0);
    let stop = loop {
        // Near the minimum, rounding hides what is left to gain from the cost, but not from its gradient.
        let (rounding, noise) = (problem.rounding(&point), problem.noise(&point));
        let is_near = newton.gain <= noise;
        if newton.is_negligible(&point, problem.rows) || point.cost <= (rounding / 16.0).powi(2) {
            break Stop::Converged;
        } else if steps == most_steps {
            break Stop::StepLimit;
        }

        steepest.iter_mut().zip(&point.curvature.diagonal).for_each(|(most, &square)| *most = most.max(square));
        let penalty = |index: usize| match (damping, start.values[index].abs()) {
            _ if is_near => 0.0,
            (Damping::Marquardt, _) | (_, 0.0) => strength * steepest[index],
            (Damping::Relative, first) => strength * start.cost / point.values[index].abs().max(1e-3 * first).powi(2),
        };
        let step = if is_near { newton.step.clone() } else { bounds.step(&point, penalty) };
        let (values, share) = bounds.advance(&point.values, &step);
        let damped: f64 = step.iter().enumerate().map(|(index, step)| penalty(index) * step * step).sum();
        let expected = share * (2.0 - share) * dot(&step, &point.descent) + share * share * damped;
        // Too short to show in the cost, as it is not for want of anything to gain.
        if !is_near && share == 1.0 && expected <= noise && growth == 2.0 && strength > f64::MIN_POSITIVE {
            strength /= 10.0;
            continue;
        }
        let trial = problem.at(&values, point.cost + noise)?;
        steps += 1;

        let next = (trial.is_finite() && trial.cost <= point.cost + noise).then(|| Newton::from(&trial, bounds));
        let is_better = |next: &Newton| if is_near { next.gain < newton.gain } else { trial.cost < point.cost };
        match next.filter(|next| share < 1.0 || is_better(next)) {
            Some(next) => {
                let agreement = (point.cost - trial.cost) / expected;
                strength *= (1.0 - (2.0 * agreement.max(0.0) - 1.0).powi(3)).max(0.1);
                (point, newton, growth) = (trial, next, 2.0);
            }
            None if is_near => {
                let is_close = newton.gain <= rounding.powi(2) || newton.distance(&point, problem.rows) <= TOLERABLE;
                break if is_close { Stop::Converged } else { Stop::Stalled };
            }
            None if trial.values == point.values || !strength.is_finite() => break Stop::Stalled,
            None => (strength, growth) = (strength.max(f64::MIN_POSITIVE) * growth, 2.0 * growth),
        }
    };
    let last_values = newton.is_negligible(&point, problem.rows).then(|| bounds.advance(&point.values, &newton.step).0);
    Ok(Descent { last_values, distance: newton.distance(&point, problem.rows), point, steps, stop })
}
