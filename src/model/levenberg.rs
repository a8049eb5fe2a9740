//! Levenberg and Marquardt's method, for one fit.

use super::Stop;
use super::bounds::Bounds;
use super::cholesky::dot;
use super::problem::{Point, Problem};
use super::rules::{self, Damping, NEGLIGIBLE, Reading, SETTLED, SMALL, Throttle, Verdict};
use crate::error::Result;
use crate::kernel::Element;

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

/// The undamped step from a point.
struct Newton {
    step: Vec<f64>,
    reading: Reading,
    /// In standard errors.
    tolerance: f64,
}

impl Newton {
    fn from<T: Element>(point: &Point, problem: &Problem<T>, bounds: &Bounds) -> Self {
        let step = bounds.step(point, |_| 0.0);
        let has_settled = step.iter().zip(&point.values).all(|(step, value)| step.abs() <= SETTLED * value.abs());
        let reading = problem.reading(point, dot(&step, &point.descent));
        Self { step, reading, tolerance: if has_settled { SMALL } else { NEGLIGIBLE } }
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
    let (mut point, mut newton) = (start.clone(), Newton::from(start, problem, bounds));
    let mut steepest = vec![0.0_f64; start.values.len()];
    let (mut throttle, mut steps) = (Throttle::new(damping), 0);
    let stop = loop {
        let at = newton.reading;
        if at.is_done(newton.tolerance) {
            break Stop::Converged;
        } else if steps == most_steps {
            break Stop::StepLimit;
        }

        steepest.iter_mut().zip(&point.curvature.diagonal).for_each(|(most, &square)| *most = most.max(square));
        let strength = throttle.strength_at(&at);
        let penalty = |index: usize| match strength {
            0.0 => 0.0,
            _ => strength * damping.penalty(start.values[index], point.values[index], steepest[index], start.cost),
        };
        let step = if at.is_near() { newton.step.clone() } else { bounds.step(&point, penalty) };
        let (values, share) = bounds.advance(&point.values, &step);
        let damped: f64 = step.iter().enumerate().map(|(index, step)| penalty(index) * step * step).sum();
        let expected = rules::expected(share, dot(&step, &point.descent), damped);
        if throttle.is_too_tight(&at, share, expected) {
            throttle = throttle.eased();
            continue;
        }
        let tried = problem.at(&values, at.ceiling())?;
        steps += 1;

        let next = (tried.is_finite() && tried.cost <= at.ceiling()).then(|| Newton::from(&tried, problem, bounds));
        if let Some(next) = next.filter(|next| at.gives_way_to(&next.reading, share)) {
            throttle = throttle.relaxed((at.cost - tried.cost) / expected);
            (point, newton) = (tried, next);
            continue;
        }
        match throttle.tighten(&at, tried.values == point.values) {
            Verdict::Retry => {}
            Verdict::Converged => break Stop::Converged,
            Verdict::Stalled => break Stop::Stalled,
        }
    };
    let last_values = newton.reading.is_within(newton.tolerance).then(|| bounds.advance(&point.values, &newton.step).0);
    Ok(Descent { last_values, distance: newton.reading.distance(), point, steps, stop })
}
