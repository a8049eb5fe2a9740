//! What the curvature at a minimum says of the parameters, and of quantities that depend on them.

use std::fmt;

use ndarray::{Array2, aview1};

use super::parameters::Model;
use super::problem::{Point, Problem};
use super::robust::Scatter;
use super::{FitLoss, rules};
use crate::error::{Error, Result};
use crate::kernel::{Element, Kernel};
use crate::math::Shortest;

/// A value with its standard error. It displays with two digits of the error, and the value rounded to match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The best value.
    pub value: f64,
    /// Its standard error.
    pub error: f64,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, error } = *self;
        // The power of ten of its first digit, once it is rounded to two.
        let power =
            |number: f64| format!("{number:.1e}").rsplit_once('e').and_then(|(_, power)| power.parse::<i32>().ok());
        let (Some(own), Some(errors), true) = (power(value), power(error), error > 0.0) else {
            let short = Shortest(format!("{value:.5e}").parse().unwrap_or(value));
            return if error.is_infinite() { write!(f, "{short} ± ∞") } else { write!(f, "{short}") };
        };
        let first = if value == 0.0 { errors } else { own.max(errors) };
        let last = errors - 1;
        if first - last > 15 {
            write!(f, "{} ± {error:.1e}", Shortest(value))
        } else if last <= 0 && first >= -4 {
            write!(f, "{value:.0$} ± {error:.0$}", last.unsigned_abs() as usize)
        } else {
            let unit = 10_f64.powi(first);
            write!(f, "({:.2$} ± {:.2$})e{first}", value / unit, error / unit, (first - last) as usize)
        }
    }
}

/// The coefficient of determination. A constant target has no variance to explain.
pub fn explained(mse: f64, variance: f64) -> f64 {
    if variance > 0.0 { 1.0 - mse / variance } else { f64::NAN }
}

/// How many standard errors an interval reaches to each side at this confidence. It is Student's t where the errors were
/// scaled by residuals with so many degrees of freedom.
pub fn threshold(level: f64, dof: Option<usize>) -> Result<f64> {
    if !(level > 0.0 && level < 1.0) {
        return Err(Error::usage(format!("the confidence is {level}, but must lie between 0 and 1, as 0.95 does")));
    }
    let tail = 0.5 + level / 2.0;
    Ok(dof.map_or_else(|| xsf::ndtri(tail), |dof| xsf::stdtri(dof as f64, tail)))
}

/// Of the free parameters.
pub struct Uncertainty {
    /// The inverse of `JᵀJ`, with zeros for the parameters that are held or left out.
    pub inverse: Array2<f64>,
    /// Its product with its own transpose is that inverse.
    pub root: Array2<f64>,
    pub is_determined: Vec<bool>,
    /// The parameters that the fit has really adjusted.
    pub rank: usize,
}

impl Uncertainty {
    pub fn at<T: Element>(model: &Model, problem: &Problem<T>, point: &Point, is_held: &[bool]) -> Result<Self> {
        let (count, squares) = (point.values.len(), &point.curvature.diagonal);
        let mut is_out = is_held.to_vec();
        for (index, parameter) in model.free().enumerate().filter(|&(index, _)| !is_held[index]) {
            is_out[index] =
                rules::is_inert(parameter.start, point.values[index], squares[index], problem.rounding(point))
                    && !has_effect(problem, point, index)?;
        }
        let factor = point.curvature.factor(|_| 0.0, &is_out);
        let (mut inverse, mut is_determined) = (Array2::zeros((count, count)), vec![true; count]);
        let mut root = inverse.clone();
        for (index, mut column) in inverse.columns_mut().into_iter().enumerate() {
            problem.check_interrupt()?;
            let unit = Vec::from_iter((0..count).map(|row| f64::from(row == index)));
            root.row_mut(index).assign(&aview1(&factor.solve_lower(unit.clone())));
            column.assign(&aview1(&factor.solve(unit)));
            if is_out[index] {
                is_determined[index] = is_held[index] && squares[index] > 0.0;
            } else if factor.is_left_out(index) {
                let takes_part = |&(other, share): &(usize, f64)| {
                    other == index || share * share * squares[other] > 1e-8 * squares[index]
                };
                factor
                    .null_direction(index)
                    .into_iter()
                    .enumerate()
                    .filter(takes_part)
                    .for_each(|(other, _)| is_determined[other] = false);
            }
        }
        Ok(Self { inverse, root, is_determined, rank: count - factor.left_out().count() })
    }
}

/// Whether a step well past rounding raises the cost as its curvature says. A parameter that is zero but for rounding
/// looks inert, and only this tells it from one that is.
fn has_effect<T: Element>(problem: &Problem<T>, point: &Point, index: usize) -> Result<bool> {
    let (rise, mut values) = (1e3 * problem.noise(point), point.values.clone());
    values[index] += (rise / point.curvature.diagonal[index]).sqrt();
    Ok(values[index].is_finite()
        && (0.75..1.25).contains(&((problem.at(&values, f64::INFINITY)?.cost - point.cost) / rise)))
}

impl Model {
    /// Whether the cost is a χ² as it stands, and needs no scaling by the residuals.
    pub fn is_absolute(&self) -> bool {
        self.choices.is_absolute || self.choices.weighing.loss == FitLoss::Poisson
    }

    /// What the noise about this minimum does to the fit.
    pub fn scatter<T: Element>(&self, problem: &Problem<T>, point: &Point, dof: usize) -> Result<Scatter> {
        let (weighing, dof) = (self.choices.weighing, dof as f64);
        Ok(match weighing.loss.is_robust() {
            true => Scatter::robust(weighing, self.is_absolute(), &mut problem.misses(&point.values)?, dof),
            false => Scatter::plain(self.is_absolute(), point.cost, dof),
        })
    }

    /// For each derived quantity, a kernel of all the parameters that gives it and its gradient.
    pub fn derivations(&self) -> Result<Vec<Kernel<f64>>> {
        let names = || self.parameters.iter().map(|parameter| &parameter.name);
        let builders = self.derived.iter().map(|(_, formula)| Kernel::builder().formula(formula));
        builders.map(|builder| builder.variables(names()).gradient(names()).build_as()).collect()
    }
}

/// A derived quantity, with its error to first order. That of a parameter on a bound counts as 0.
pub fn propagate(
    derivation: &Kernel<f64>,
    values: &[f64],
    covariance: &Array2<f64>,
    is_held: &[bool],
) -> Result<Estimate> {
    let mut results = vec![0.0; 1 + values.len()];
    derivation.eval_point_into(values, &mut results)?;
    let slopes = || results[1..].iter().enumerate().filter(|&(index, &slope)| slope != 0.0 && !is_held[index]);
    let term = |(row, first): (usize, &f64)| {
        slopes().map(|(column, second)| first * second * covariance[[row, column]]).sum::<f64>()
    };
    let is_undetermined = slopes().any(|(index, _)| covariance[[index, index]].is_infinite());
    let is_on_bound = (0..values.len()).any(|index| results[1 + index] != 0.0 && covariance[[index, index]].is_nan());
    let none = if is_on_bound { f64::NAN } else { 0.0 };
    let variance = if is_undetermined { f64::INFINITY } else { slopes().map(term).sum::<f64>() };
    Ok(Estimate { value: results[0], error: if variance <= 0.0 { none } else { variance.sqrt() } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_rounded_to_its_error() {
        let cases = [
            (4.270_123, 0.038_2, "4.270 ± 0.038"),
            (-0.5, 0.099_7, "-0.50 ± 0.10"),
            (1.7e9 + 0.25, 0.001_23, "1700000000.2500 ± 0.0012"),
            (6.626e-34, 2.1e-37, "(6.6260 ± 0.0021)e-34"),
            (123_456.0, 2_345.0, "(1.235 ± 0.023)e5"),
            (0.0, 12.3, "0 ± 12"),
            (2.0, 1e-17, "2 ± 1.0e-17"),
            (2.5, f64::INFINITY, "2.5 ± ∞"),
            (1.0 / 3.0, f64::NAN, "0.333333"),
        ];
        for (value, error, shown) in cases {
            assert_eq!(Estimate { value, error }.to_string(), shown);
        }
    }
}
