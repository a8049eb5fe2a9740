//! Confidence intervals by the profile of the likelihood: one parameter is moved, and the others are fitted again.

use super::bounds::Bounds;
use super::levenberg::{Damping, descend};
use super::problem::{Point, Problem};
use super::{Dataset, Fit, Stop};
use crate::error::{Error, Result};
use crate::kernel::Element;

/// The refits for one end. A profile that has not risen by then has gone a trillion errors out, and never will.
const MOST_REFITS: usize = 40;

impl Fit {
    /// For each parameter, the values that the data allows at this confidence, such as 0.95. `data` is what was fitted.
    ///
    /// An end is where χ² has risen by the F test's threshold, or by χ²'s own if σ is absolute or the data are counts.
    /// It is a bound if that comes first, infinite if there is none, and NaN if the fit stopped short.
    pub fn interval<T: Element>(&self, data: &Dataset<T>, level: f64) -> Result<Vec<[f64; 2]>> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::usage(format!("the confidence is {level}, but must lie between 0 and 1, as 0.95 does")));
        }
        let (tail, dof) = (0.5 + level / 2.0, self.dof as f64);
        let is_minimum = matches!(self.stop, Stop::Converged | Stop::Indistinguishable(_));
        let data = data.widened()?;
        let (problem, bounds) = (self.model.problem(&data)?, self.model.bounds());
        let free = Vec::from_iter((0..self.values.len()).filter(|&index| !self.is_fixed(index)));
        let best = problem.at(&Vec::from_iter(free.iter().map(|&index| self.values[index])), f64::INFINITY)?;
        let (scale, threshold) =
            if self.model.is_absolute() { (1.0, xsf::ndtri(tail)) } else { (best.cost / dof, xsf::stdtri(dof, tail)) };
        let profile = Profile { problem, bounds, rise: scale * threshold * threshold, best };
        let mut intervals = Vec::from_iter(self.values.iter().map(|&value| [value; 2]));
        for (place, &index) in free.iter().enumerate() {
            let alone = (scale / profile.best.curvature.diagonal[place]).sqrt();
            let mut guesses = [self.errors[index], alone, self.values[index].abs(), 1.0].into_iter();
            let guess = threshold * guesses.find(|guess| guess.is_normal()).unwrap_or(1.0);
            intervals[index] = match profile.rise {
                rise if !is_minimum || !rise.is_finite() => [f64::NAN; 2],
                rise if rise <= profile.problem.noise(&profile.best) => {
                    [-guess, guess].map(|offset| self.values[index] + if rise > 0.0 { offset } else { 0.0 })
                }
                _ => [profile.end(place, -guess)?, profile.end(place, guess)?],
            };
        }
        Ok(intervals)
    }
}

struct Profile<'a> {
    problem: Problem<'a, f64>,
    bounds: Bounds,
    best: Point,
    /// Of the cost, at an interval's end.
    rise: f64,
}

impl Profile<'_> {
    /// The best point with one parameter at this value, unless the model is not finite there.
    fn refit(&self, from: &Point, index: usize, value: f64) -> Result<Option<Point>> {
        const MOST_STEPS: usize = 200;
        let (mut bounds, mut values) = (self.bounds.clone(), from.values.clone());
        (bounds.0[index], values[index]) = ([value; 2], value);
        let start = self.problem.at(&values, f64::INFINITY)?;
        let descent = || Ok(descend(&self.problem, &bounds, &start, Damping::Marquardt, MOST_STEPS)?.point);
        start.is_finite().then(descent).transpose()
    }

    /// Searches on the root of the cost's rise, which is linear in the offset where the model is.
    fn end(&self, index: usize, mut offset: f64) -> Result<f64> {
        let (centre, [low, high]) = (self.best.values[index], self.bounds.0[index]);
        let mut nearest = self.best.clone();
        // Each is an offset with its root, which is 1 at the end.
        let (mut inside, mut outside) = ((0.0, 0.0), None);
        for round in 0..MOST_REFITS {
            let value = (centre + offset).clamp(low, high);
            let point = self.refit(&nearest, index, value)?;
            let root = point
                .as_ref()
                .map_or(f64::INFINITY, |point| ((point.cost - self.best.cost).max(0.0) / self.rise).sqrt());
            if (root - 1.0).abs() < 1e-6 || (root < 1.0 && value == if offset < 0.0 { low } else { high }) {
                return Ok(value);
            }
            match point {
                Some(point) if root < 1.0 => (inside, nearest) = ((value - centre, root), point),
                _ => outside = Some((value - centre, root)),
            }
            offset = match outside {
                // Every third round halves the bracket, which a secant from one side alone would not.
                Some((far, root)) if root.is_infinite() || round % 3 == 2 => inside.0.midpoint(far),
                Some((far, root)) => inside.0 + (far - inside.0) * (1.0 - inside.1) / (root - inside.1),
                None => inside.0 * inside.1.recip().min(4.0) * (1.0 + 0.02 * (round * round) as f64),
            };
        }
        Ok(if outside.is_some() {
            centre + offset
        } else if offset < 0.0 {
            low
        } else {
            high
        })
    }
}
