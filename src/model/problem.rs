//! A formula's weighted residuals on a data set, and their normal equations.

use super::Dataset;
use super::cholesky::{Cholesky, Symmetric};
use crate::error::{Error, Result};
use crate::function::Function;
use crate::kernel::{Element, Kernel};
use crate::limits;
use crate::math::{Precision, Shortest};
use crate::run::Line;
use crate::syntax::{Formula, names};

/// No column or parameter has these names, which cannot be typed.
const TARGET: &str = "\0target";
const ROOT_WEIGHT: &str = "\0weight";

pub struct Problem<'a, T: Element> {
    /// Gives the residual and its derivatives.
    kernel: Kernel<T>,
    data: &'a Dataset<T>,
    columns: Vec<&'a [T]>,
    /// In which the derivatives are multiplied, a leaf at a time.
    products: Precision,
    pub rows: usize,
    /// The weighted sum of the targets' squares, which sets the size of the residuals' rounding errors.
    pub magnitude: f64,
}

/// The least-squares problem at some values of the parameters.
#[derive(Clone)]
pub struct Point {
    pub values: Vec<f64>,
    /// `rᵀr`.
    pub squares: f64,
    /// `-Jᵀr`.
    pub descent: Vec<f64>,
    /// `JᵀJ`.
    curvature: Vec<f64>,
    /// The share of a derivative's square that is lost in rounding.
    tolerance: f64,
}

impl<'a, T: Element> Problem<'a, T> {
    pub fn new(
        formula: &Formula,
        parameters: &[String],
        data: &'a Dataset<T>,
        products: Precision,
        threads: usize,
    ) -> Result<Self> {
        limits::FITTED.check(parameters.len())?;
        let mut variables = data.columns_of(formula);
        let mut columns =
            variables.iter().map(|name| Ok(&data.column(name)?[..data.rows()])).collect::<Result<Vec<_>>>()?;
        let mut residual = formula.combined(Function::Sub, TARGET);
        variables.push(TARGET);
        columns.push(data.targets().targets);
        if let Some(roots) = data.root_weights() {
            residual = residual.combined(Function::Mul, ROOT_WEIGHT);
            variables.push(ROOT_WEIGHT);
            columns.push(roots);
        }
        let builder =
            Kernel::builder().formula(residual).variables(variables).parameters(parameters).gradient(parameters);
        let kernel = builder.threads(threads).build_as()?;
        let magnitude = kernel.adder().squared_error(data.targets(), Line { slope: 0.0, intercept: 0.0 });
        Ok(Self { kernel, data, columns, products, rows: data.rows(), magnitude })
    }

    /// One pass over the data, which stores no Jacobian. The values are first rounded to `T`.
    pub fn at(&self, values: &[f64]) -> Result<Point> {
        let rounded: Vec<_> = values.iter().map(|&value| T::nearest(value)).collect();
        let (call, data) = (self.kernel.with_parameters(&rounded), self.data);
        let products = call.products(&self.columns, self.products, &|| data.check_interrupt())?;
        let rows = (1..=values.len()).map(|output| Symmetric(&products).row(output));
        Ok(Point {
            values: rounded.into_iter().map(Into::into).collect(),
            squares: products[0],
            descent: rows.clone().map(|row| -row[0]).collect(),
            curvature: rows.flat_map(|row| &row[1..]).copied().collect(),
            tolerance: (30.0 * T::PRECISION.epsilon()).powi(2).max(if self.products == Precision::F64 {
                1e-13
            } else {
                1e-6
            }),
        })
    }

    /// Says what is not finite at the start, and in which row.
    pub fn explain(&self, start: &Point) -> Result<Error> {
        let rounded: Vec<_> = start.values.iter().map(|&value| T::nearest(value)).collect();
        let (call, mut cause) = (self.kernel.with_parameters(&rounded), "its squared error overflows".to_owned());
        for row in 0..self.rows {
            let results = call.eval_all(self.columns.iter().map(|column| &column[row..=row]).collect::<Vec<_>>())?;
            let is_bad =
                |&(output, &value): &(usize, &T)| value.into().is_infinite() || (output == 0 && value.into().is_nan());
            if let Some((output, &value)) = results.iter().enumerate().find(is_bad) {
                let what = output.checked_sub(1).map_or("the formula".into(), |index| {
                    format!("its derivative by `{}`", self.kernel.parameters()[index])
                });
                let inputs = self.kernel.variables().iter().zip(&self.columns).take_while(|(name, _)| *name != TARGET);
                let place: Vec<_> = inputs
                    .map(|(name, column)| format!("{} = {}", names::quoted(name), Shortest(column[row])))
                    .collect();
                cause = format!(
                    "{what} is {}{}{}",
                    Shortest(value),
                    if place.is_empty() { "" } else { " where " },
                    place.join(", ")
                );
                break;
            }
        }
        Ok(Error::usage(format!("the start is not finite: {cause}")).with_hint(
            "give the parameters other starting values, or leave out the rows outside the domain".to_owned(),
        ))
    }
}

impl Point {
    pub fn is_finite(&self) -> bool {
        self.squares.is_finite()
            && self.values.iter().chain(&self.descent).chain(&self.curvature).all(|value| value.is_finite())
    }

    pub fn curvature(&self) -> Symmetric<'_> {
        Symmetric(&self.curvature)
    }

    /// Of `JᵀJ` plus a diagonal.
    pub fn factor(&self, diagonal: impl Fn(usize) -> f64) -> Cholesky {
        Cholesky::new(self.curvature(), self.values.len(), diagonal, self.tolerance)
    }
}
