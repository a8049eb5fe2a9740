//! Least squares from one start, with the results of SciPy's `curve_fit`. There is no search, and no choice among minima.

use ndarray::Array2;

use super::bounds::Bounds;
use super::levenberg::Descent;
use super::losses::Weighing;
use super::problem::{Method, Point, Problem};
use super::rules::Damping;
use super::search::Search;
pub use super::traced::{TracedModel, TracedValue};
use super::trust::{self, Arrival};
pub use super::trust::{Criterion, Tolerances};
use super::{Dataset, Stop};
use crate::error::Result;
use crate::syntax::Formula;

/// Describes such a fit.
pub struct LocalFit<'a> {
    /// In terms of the parameters and the data's columns.
    pub model: &'a Formula,
    /// Their names.
    pub parameters: &'a [String],
    /// It lies within any bounds.
    pub start: &'a [f64],
    /// With these it descends as a [`Fitter`](crate::Fitter) does, to the minimum itself. Without them it takes MINPACK's steps.
    pub bounds: Option<Vec<[f64; 2]>>,
    /// When MINPACK's steps end.
    pub tolerances: Tolerances,
    /// SciPy's `maxfev`.
    pub most_evaluations: usize,
}

/// A minimum at which the data determines every parameter.
pub struct Minimum {
    /// Of the parameters.
    pub values: Vec<f64>,
    /// The weighted sum of the squared residuals.
    pub chi2: f64,
    /// The inverse of `JᵀJ`, in which a parameter on a bound counts as free.
    pub inverse: Array2<f64>,
    /// How far rounding may move the root of χ².
    pub rounding: f64,
    /// Of the model, as SciPy counts them.
    pub evaluations: usize,
    /// Why it ended.
    pub criterion: Criterion,
    /// Whether one of MINPACK's steps led to where the model is NaN. Such a wall may have ended them.
    pub has_met_nan: bool,
}

/// Why exact derivatives led to no minimum. Differences may still find one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The model is not finite at the start.
    BadStart,
    /// A derivative is not finite in some row.
    NoSlope,
    /// The parameter with this index has no effect, or others make up for it.
    Undetermined(usize),
    /// It ran out of evaluations, or no step helps.
    NoProgress,
}

impl LocalFit<'_> {
    /// It fails only if the model cannot be compiled, or it is interrupted.
    pub fn solve(&self, data: &Dataset) -> Result<Result<Minimum, Obstacle>> {
        // The guards in a gradient are a third of its work, and matter only where it is not finite without them.
        match self.solve_by(Method::Unguarded, data)? {
            Err(Obstacle::NoSlope) => self.solve_by(Method::Careful(Weighing::LINEAR), data),
            outcome => Ok(outcome),
        }
    }

    /// The weighted sum of the squared residuals at these values, and how far rounding may move its root.
    pub fn chi2(&self, data: &Dataset, values: &[f64]) -> Result<[f64; 2]> {
        let problem = self.problem(Method::Unguarded, data)?;
        let point = problem.at(values, f64::NEG_INFINITY)?;
        Ok([point.cost, problem.rounding(&point)])
    }

    fn problem<'a>(&self, method: Method, data: &'a Dataset) -> Result<Problem<'a, f64>> {
        Problem::new(self.model, self.parameters, &[], data, method, usize::MAX)
    }

    fn solve_by(&self, method: Method, data: &Dataset) -> Result<Result<Minimum, Obstacle>> {
        let problem = self.problem(method, data)?;
        let start = problem.at(self.start, f64::INFINITY)?;
        if !start.has_slopes() {
            return Ok(Err(if start.cost.is_finite() { Obstacle::NoSlope } else { Obstacle::BadStart }));
        }
        let Arrival { values, cost, point, criterion, evaluations, has_met_nan } = match &self.bounds {
            Some(bounds) => within(&problem, &start, &Bounds(bounds.clone()), self.most_evaluations)?,
            None => trust::descend(&problem, start, self.tolerances, self.most_evaluations)?,
        };
        let Some(criterion) = criterion.filter(|_| point.has_slopes()) else {
            return Ok(Err(if point.has_slopes() { Obstacle::NoProgress } else { Obstacle::NoSlope }));
        };
        let (count, factor) = (values.len(), point.curvature.factor(|_| 0.0, &vec![false; values.len()]));
        if let Some(index) = factor.left_out().next() {
            return Ok(Err(Obstacle::Undetermined(index)));
        }
        let unit = |index: usize| (0..count).map(|row| f64::from(row == index)).collect();
        let root = Vec::from_iter((0..count).map(|index| factor.solve_lower(unit(index))));
        let inverse =
            Array2::from_shape_fn([count; 2], |(row, column)| super::cholesky::dot(&root[row], &root[column]));
        Ok(Ok(Minimum {
            values,
            chi2: cost,
            inverse,
            rounding: problem.rounding(&point),
            evaluations,
            criterion,
            has_met_nan,
        }))
    }
}

fn within(problem: &Problem<f64>, start: &Point, bounds: &Bounds, most_steps: usize) -> Result<Arrival> {
    let search = Search { problem, bounds, most_steps };
    let mut descent = search.run(start, Damping::Marquardt)?;
    if descent.stop != Stop::Converged {
        descent = search.run(start, Damping::Relative)?;
    }
    let Descent { point, last_values, steps, stop, .. } = descent;
    Ok(Arrival {
        values: last_values.unwrap_or_else(|| point.values.clone()),
        cost: point.cost,
        criterion: (stop == Stop::Converged).then_some(Criterion::Cost),
        evaluations: steps + 1,
        has_met_nan: false,
        point,
    })
}
