//! Levenberg and Marquardt's method, with Nielsen's rule for the damping.

use super::Stop;
use super::cholesky::dot;
use super::problem::{Point, Problem};
use crate::error::Result;
use crate::kernel::Element;

/// A parameter has settled once the undamped step would change it by less than this share of its value,
const SETTLED: f64 = 1e-9;
/// or all of them by less than this share of their standard errors.
const NEGLIGIBLE: f64 = 1e-8;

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
    /// Each evaluates the formula once.
    pub steps: usize,
    pub stop: Stop,
}

/// The undamped step from a point, and how far it would lower the sum of squares.
struct Newton {
    step: Vec<f64>,
    gain: f64,
}

impl Newton {
    fn from(point: &Point) -> Self {
        let step = point.factor(|_| 0.0).solve(point.descent.clone());
        Self { gain: dot(&step, &point.descent), step }
    }

    fn is_negligible(&self, point: &Point, rows: usize) -> bool {
        let has_settled = |(step, value): (&f64, &f64)| step.abs() <= SETTLED * value.abs();
        self.step.iter().zip(&point.values).all(has_settled)
            || self.gain <= NEGLIGIBLE.powi(2) * point.squares / rows as f64
    }
}

/// From a finite start.
pub fn descend<T: Element>(
    problem: &Problem<T>,
    start: &Point,
    damping: Damping,
    most_steps: usize,
) -> Result<Descent> {
    let (mut point, mut newton, mut steps) = (start.clone(), Newton::from(start), 0);
    let (mut strength, mut growth, mut steepest) =
        (if let Damping::Relative = damping { 0.1 } else { 1e-3 }, 2.0, vec![0.0_f64; start.values.len()]);
    let stop = loop {
        // Near the minimum, rounding hides what is left to gain from the sum of squares, but not from its gradient.
        let rounding = 4.0 * T::PRECISION.epsilon();
        let noise =
            rounding * (point.squares.sqrt() * problem.magnitude.sqrt() + rounding * problem.magnitude + point.squares);
        let is_near = newton.gain <= noise;
        if newton.is_negligible(&point, problem.rows) {
            break Stop::Converged;
        } else if steps == most_steps {
            break Stop::StepLimit;
        }

        steepest.iter_mut().enumerate().for_each(|(index, most)| *most = most.max(point.curvature().at(index, index)));
        let penalty = |index: usize| match (damping, start.values[index].abs()) {
            (Damping::Marquardt, _) | (_, 0.0) => strength * steepest[index],
            (Damping::Relative, first) => {
                strength * start.squares / point.values[index].abs().max(1e-3 * first).powi(2)
            }
        };
        let step = if is_near { newton.step.clone() } else { point.factor(penalty).solve(point.descent.clone()) };
        let expected = dot(&step, &point.descent)
            + step.iter().enumerate().map(|(index, step)| penalty(index) * step * step).sum::<f64>();
        // Too short to show in the sum of squares, as it is not for want of anything to gain.
        if !is_near && expected <= noise && growth == 2.0 && strength > f64::MIN_POSITIVE {
            strength /= 10.0;
            continue;
        }
        let trial =
            problem.at(&point.values.iter().zip(&step).map(|(value, step)| value + step).collect::<Vec<_>>())?;
        steps += 1;

        let next = (trial.is_finite() && trial.squares <= point.squares + noise).then(|| Newton::from(&trial));
        match next {
            Some(next) if if is_near { next.gain < newton.gain } else { trial.squares < point.squares } => {
                let agreement = (point.squares - trial.squares) / expected;
                strength *= (1.0 - (2.0 * agreement.max(0.0) - 1.0).powi(3)).max(0.1);
                (point, newton, growth) = (trial, next, 2.0);
            }
            _ if is_near => break Stop::Converged,
            _ if trial.values == point.values || !strength.is_finite() => break Stop::Stalled,
            _ => (strength, growth) = (strength.max(f64::MIN_POSITIVE) * growth, 2.0 * growth),
        }
    };
    Ok(Descent { point, steps, stop })
}
