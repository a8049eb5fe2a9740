//! Confidence intervals by the profile of the likelihood: one parameter is moved, and the others are fitted again.

use super::problem::Point;
use super::rules::Damping;
use super::search::Search;
use super::{Dataset, Fit, Stop};
use crate::error::{Error, Result};
use crate::kernel::Element;

/// The refits for one end. A profile that has not risen by then never will.
const MOST_REFITS: usize = 80;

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
        let data = data.widened()?;
        let (problem, bounds) = (self.model.problem(&data)?, self.model.bounds());
        let free = Vec::from_iter((0..self.values.len()).filter(|&index| !self.is_fixed(index)));
        let best = problem.at(&Vec::from_iter(free.iter().map(|&index| self.values[index])), f64::INFINITY)?;
        let scale = self.model.scatter(&problem, &best, self.dof)?.rise;
        let threshold = if self.model.is_absolute() { xsf::ndtri(tail) } else { xsf::stdtri(dof, tail) };
        let search = Search { problem: &problem, bounds: &bounds, most_steps: self.model.choices.most_steps };
        let profile = Profile { search, rise: scale * threshold * threshold, best };
        let mut intervals = Vec::from_iter(self.values.iter().map(|&value| [value; 2]));
        for (place, &index) in free.iter().enumerate() {
            let (value, error, [low, high]) = (self.values[index], self.errors[index], bounds.0[place]);
            let alone = (scale / profile.best.curvature.diagonal[place]).sqrt();
            let guess =
                threshold * [error, alone, value.abs()].into_iter().find(|guess| guess.is_normal()).unwrap_or(1.0);
            // One that is not determined may have run off by many powers of ten.
            let near_zero = value.abs() * if error.is_infinite() { 1e-12 } else { 1e-3 };
            intervals[index] = match profile.rise {
                rise if !self.is_minimum() || !rise.is_finite() => [f64::NAN; 2],
                0.0 => [value; 2],
                rise if rise <= problem.noise(&profile.best) => {
                    [value - guess, value + guess].map(|end| end.clamp(low, high))
                }
                _ => [profile.end(place, -guess, near_zero)?, profile.end(place, guess, near_zero)?],
            };
        }
        Ok(intervals)
    }
}

struct Profile<'a> {
    search: Search<'a, f64>,
    best: Point,
    /// Of the cost, at an interval's end.
    rise: f64,
}

impl Profile<'_> {
    /// The root of the cost's rise, which is 1 at an end and linear in the parameter where the model is.
    fn root(&self, point: &Point) -> f64 {
        ((point.cost - self.best.cost).max(0.0) / self.rise).sqrt()
    }

    fn refit(&self, from: &Point, index: usize, value: f64) -> Result<Option<Point>> {
        let Some(first) = self.search.refit(from, index, value, Damping::Marquardt)? else { return Ok(None) };
        let is_enough = first.stop == Stop::Converged || self.root(&first.point) < 1.0;
        let second = if is_enough { None } else { self.search.refit(from, index, value, Damping::Relative)? };
        Ok(Some(second.filter(|second| second.point.cost < first.point.cost).unwrap_or(first).point))
    }

    /// Goes outwards from the best value. It nears zero by ratios, as a leap across might miss a wall there.
    fn end(&self, index: usize, mut offset: f64, near_zero: f64) -> Result<f64> {
        let (centre, mut nearest) = (self.best.values[index], self.best.clone());
        let [low, high] = self.search.bounds.0[index];
        let bound = if offset < 0.0 { low } else { high };
        // Each is an offset with its root.
        let (mut inside, mut outside) = ((0.0, 0.0), None);
        for round in 0..MOST_REFITS {
            let (last, mut value) = (nearest.values[index], (centre + offset).clamp(low, high));
            if last.abs() > near_zero && value / last < 0.125 {
                value = last / 8.0;
            }
            let point = self.refit(&nearest, index, value)?;
            let root = point.as_ref().map_or(f64::INFINITY, |point| self.root(point));
            if (root - 1.0).abs() < 1e-6 || (root < 1.0 && value == bound) {
                return Ok(value);
            }
            match point {
                Some(point) if root < 1.0 => (inside, nearest) = ((value - centre, root), point),
                _ => outside = Some((value - centre, root)),
            }
            outside = outside.filter(|(far, _)| far.abs() > inside.0.abs() * (1.0 + 1e-12) || root >= 1.0);
            offset = match outside {
                // A refit from afar may have failed, so that end is tried again from nearer.
                Some((far, _)) if round % 8 == 7 => far,
                // Every third round halves the bracket, which a secant from one side alone would not.
                Some((far, root)) if root.is_infinite() || round % 3 == 2 => inside.0.midpoint(far),
                Some((far, root)) => inside.0 + (far - inside.0) * (1.0 - inside.1) / (root - inside.1),
                None => inside.0 * inside.1.recip().min(4.0) * (1.0 + 0.005 * (round * round) as f64),
            };
        }
        Ok(if outside.is_some() { centre + inside.0 } else { bound })
    }
}
