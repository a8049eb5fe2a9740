//! Fitting one formula: which of its parts are free, and what is known of them afterwards.

use std::fmt;

use ndarray::Array2;

use super::Dataset;
use super::levenberg::{Damping, Descent, descend};
use super::problem::{Point, Problem};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::{Element, Kernel, KernelBuilder};
use crate::math::Precision;
use crate::syntax::{Formula, IntoFormula, names};

/// Describes a weighted least-squares fit. Any error is reported by [`fit`](Self::fit).
///
/// The parameters are the formula's names that are no column of the data. If there are none, its literals
/// are fitted, as [`Formula::lift_literals`] finds them.
///
/// ```
/// use exprbench::{Dataset, Fitter};
///
/// let data = Dataset::new([("t", [0.0, 1.0, 2.0, 3.0])], &[8.1, 3.9, 2.0, 1.0])?;
/// let fit = Fitter::new("a*exp(-k*t)").start([("a", 10.0)]).fit(&data)?;
/// assert!(fit.converged());
/// assert_eq!(format!("{} = {:.2} ± {:.2}", fit.parameters()[1], fit.values()[1], fit.errors()[1]), "k = 0.71 ± 0.01");
/// # Ok::<(), exprbench::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fitter {
    formula: Result<Formula>,
    start: Vec<(String, f64)>,
    most_steps: usize,
    threads: usize,
}

/// Why a fit ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It is at a minimum, which may be a local one.
    Converged,
    /// It took as many steps as it may.
    StepLimit,
    /// No step lowers the error, though the derivatives say that one should.
    Stalled,
    /// Other values of these parameters fit just as well.
    Indistinguishable(Vec<String>),
}

/// The result of a fit. It may not have [`converged`](Self::converged).
#[derive(Clone, Debug)]
pub struct Fit {
    parameters: Vec<String>,
    values: Vec<f64>,
    errors: Vec<f64>,
    covariance: Array2<f64>,
    mse: f64,
    steps: usize,
    stop: Stop,
    formula: Formula,
    /// In terms of the parameters.
    model: Formula,
    variables: Vec<String>,
}

impl Fitter {
    /// Fits this formula, with each parameter starting at 1.
    pub fn new(formula: impl IntoFormula) -> Self {
        Self { formula: formula.to_formula(), start: Vec::new(), most_steps: 2_000, threads: usize::MAX }
    }

    /// Starting values. A name that may be a constant, such as `e` or SymPy's `I`, needs one to be a parameter.
    pub fn start(self, values: impl IntoIterator<Item = (impl AsRef<str>, f64)>) -> Self {
        Self { start: values.into_iter().map(|(name, value)| (name.as_ref().into(), value)).collect(), ..self }
    }

    /// The most passes over the data in each of its two attempts; 2,000 by default.
    pub fn most_steps(self, most_steps: usize) -> Self {
        Self { most_steps, ..self }
    }

    /// As [`KernelBuilder::threads`](crate::KernelBuilder::threads). The result does not depend on them.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Evaluates the formula in the data's precision. All sums are in float64.
    pub fn fit<T: Element>(&self, data: &Dataset<T>) -> Result<Fit> {
        let (formula, parameters, values) = self.free_parts(data)?;
        if data.rows() < parameters.len() {
            let (rows, count) = (data.rows(), parameters.len());
            return Err(Error::usage(format!("too few rows: {rows}, for {count} parameters")));
        }
        let problem = Problem::new(&formula, &parameters, data, Precision::F64, self.threads)?;
        let start = problem.at(&values)?;
        if !start.is_finite() {
            return Err(problem.explain(&start)?);
        }
        let attempt = |damping| {
            let descent = descend(&problem, &start, damping, self.most_steps)?;
            Fit::new(descent, &formula, &parameters, data)
        };
        let first = attempt(Damping::Relative)?;
        if first.converged() {
            return Ok(first);
        }
        let second = attempt(Damping::Marquardt)?;
        let steps = first.steps + second.steps;
        let margin = if second.converged() { 1.0 + 1e-9 } else { 1.0 - 1e-9 };
        Ok(Fit { steps, ..if second.mse <= first.mse * margin { second } else { first } })
    }

    /// The formula in terms of its parameters, their names, and their starting values.
    fn free_parts<T: Element>(&self, data: &Dataset<T>) -> Result<(Formula, Vec<String>, Vec<f64>)> {
        let formula = self.formula.as_ref().map_err(Clone::clone)?;
        let has_start = |name: &str| self.start.iter().any(|(given, _)| given == name);
        formula.check_for_fit(data.variables(), |name| data.has(name) || has_start(name))?;
        let is_free = |name: &&str| !data.has(name) && (names::constant(name).is_none() || has_start(name));
        let free = names::in_natural_order(formula.names().filter(is_free));
        let (formula, parameters, mut values) = if free.is_empty() {
            literals(formula, data)
        } else {
            (formula.clone(), free.iter().map(|&name| name.into()).collect(), vec![1.0; free.len()])
        };
        for (index, (name, value)) in self.start.iter().enumerate() {
            let Some(position) = parameters.iter().position(|parameter| parameter == name) else {
                let cause = if data.has(name) { "is a column" } else { "is not in the formula" };
                let error = Error::usage(format!("`{name}` has a starting value, but {cause}"));
                return Err(error.with_hint(names::suggest(name, parameters.iter().map(String::as_str))));
            };
            if self.start[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(ErrorKind::DuplicateName { name: name.clone() }.into());
            }
            values[position] = *value;
        }
        if let Some((name, value)) =
            parameters.iter().zip(&values).find(|(_, value)| !T::PRECISION.round(**value).is_finite())
        {
            return Err(Error::usage(format!(
                "the start is not finite: `{name}` is {value:e}, in float{}",
                T::PRECISION.bits()
            )));
        }
        Ok((formula, parameters, values))
    }
}

/// As parameters whose names are no columns.
pub(super) fn literals<T: Element>(formula: &Formula, data: &Dataset<T>) -> (Formula, Vec<String>, Vec<f64>) {
    let lifted = formula.lift_literals_avoiding::<f64>(|name| data.has(name));
    (lifted.formula().clone(), lifted.parameters().to_vec(), lifted.values().to_vec())
}

/// The inverse of `JᵀJ`, and whether the data determines each parameter.
fn invert<T: Element>(point: &Point, data: &Dataset<T>) -> Result<(Array2<f64>, Vec<bool>)> {
    let (count, curvature, factor) = (point.values.len(), point.curvature(), point.factor(|_| 0.0));
    let (mut inverse, mut is_determined) = (Array2::zeros((count, count)), vec![true; count]);
    for (column, mut solved) in inverse.columns_mut().into_iter().enumerate() {
        data.check_interrupt()?;
        solved.assign(&ndarray::aview1(&factor.solve((0..count).map(|row| f64::from(row == column)).collect())));
    }
    for dependent in factor.left_out() {
        data.check_interrupt()?;
        // How the other derivatives add up to this one.
        let shares = factor.solve((0..count).map(|row| curvature.at(row, dependent)).collect());
        let takes_part = |other: usize| {
            shares[other].powi(2) * curvature.at(other, other) > 1e-8 * curvature.at(dependent, dependent)
        };
        (0..count)
            .filter(|&other| other == dependent || takes_part(other))
            .for_each(|other| is_determined[other] = false);
    }
    Ok((inverse, is_determined))
}

impl Fit {
    fn new<T: Element>(
        Descent { point, steps, stop }: Descent,
        formula: &Formula,
        parameters: &[String],
        data: &Dataset<T>,
    ) -> Result<Self> {
        let (mut covariance, is_determined) = invert(&point, data)?;
        let freedom = data.rows() - parameters.len() + point.factor(|_| 0.0).left_out().count();
        let is_minimum = stop == Stop::Converged && freedom > 0;
        for ((row, column), entry) in covariance.indexed_iter_mut() {
            *entry = match is_determined[row] && is_determined[column] {
                true if is_minimum => *entry * point.squares / freedom as f64,
                false if stop == Stop::Converged => f64::INFINITY,
                _ => f64::NAN,
            };
        }
        let undetermined: Vec<_> =
            parameters.iter().zip(is_determined).filter(|(_, is)| !is).map(|(name, _)| name.clone()).collect();
        Ok(Self {
            formula: formula.with_literals(parameters.iter().zip(point.values.iter().map(|&value| T::nearest(value)))),
            model: formula.clone(),
            variables: data.columns_of(formula).into_iter().map(String::from).collect(),
            parameters: parameters.to_vec(),
            values: point.values.iter().map(|&value| T::PRECISION.shortest(value)).collect(),
            errors: covariance.diag().iter().map(|variance| variance.sqrt()).collect(),
            covariance,
            mse: point.squares / data.total_weight(),
            steps,
            stop: if stop == Stop::Converged && !undetermined.is_empty() {
                Stop::Indistinguishable(undetermined)
            } else {
                stop
            },
        })
    }

    /// Their names, in natural order. Fitted literals are `c0`, `c1` and so on.
    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// The best that were found.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The standard errors: the roots of the [`covariance`](Self::covariance)'s diagonal.
    pub fn errors(&self) -> &[f64] {
        &self.errors
    }

    /// Scaled by the residuals, so that only the ratios of the weights matter. It is infinite for
    /// parameters that the data cannot tell apart, and NaN away from a minimum or with no row to spare.
    pub fn covariance(&self) -> &Array2<f64> {
        &self.covariance
    }

    /// The weighted mean of the squared residuals.
    pub fn mse(&self) -> f64 {
        self.mse
    }

    /// The passes over the data, after the first.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Why it ended.
    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    /// Whether it reached a minimum at which the data determines every parameter.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// With the values in the place of the parameters.
    pub fn formula(&self) -> &Formula {
        &self.formula
    }

    /// The fitted model, to predict with or to save. Its parameters keep their names, and have these values.
    pub fn kernel(&self) -> KernelBuilder {
        let builder = Kernel::builder().formula(&self.model).variables(&self.variables);
        builder.parameters(&self.parameters).parameter_values(self.values.iter().copied())
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Converged => f.write_str("it converged"),
            Self::StepLimit => f.write_str("it reached the limit on steps"),
            Self::Stalled => f.write_str("no step lowers the error, though this is no minimum"),
            Self::Indistinguishable(names) => match &names[..] {
                [others @ .., last] if !others.is_empty() => {
                    write!(f, "the data cannot tell `{}` and `{last}` apart", others.join("`, `"))
                }
                _ => write!(
                    f,
                    "the data does not determine `{}`, which has no effect here, or no derivative",
                    names.concat()
                ),
            },
        }
    }
}
