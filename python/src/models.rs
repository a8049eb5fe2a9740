//! Data sets and populations, each in the precision of its data.

use std::sync::Arc;

use exprbench::{Dataset, Element, Formula, Loss, Population, View, Weights};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::error::raised;
use crate::interrupt::Watch;
use crate::operands::Operand;

enum Either<S, D> {
    Single(S),
    Double(D),
}

/// The same code for both precisions.
macro_rules! either {
    ($value:expr, $inner:pat => $body:expr) => {
        match $value {
            Either::Single($inner) => $body,
            Either::Double($inner) => $body,
        }
    };
}

#[pyclass(frozen, module = "exprbench._core")]
pub struct Data(Either<Dataset<f32>, Dataset<f64>>);

#[pymethods]
impl Data {
    /// The arrays are one for each name, the target, and any weights or sigma.
    #[new]
    fn new(names: Vec<String>, arrays: Vec<Bound<PyAny>>, is_sigma: bool, is_float64: bool) -> PyResult<Self> {
        let operands = arrays.iter().map(Operand::of).collect::<Option<Vec<_>>>().unwrap_or_default();
        let (target, weights) = target_and_weights(operands.get(names.len()..).unwrap_or_default(), is_sigma)?;
        let inputs = names.iter().zip(operands.iter().map(Operand::view));
        let rows = match is_float64 {
            true => Dataset::broadcast(inputs, target, weights).map(Either::Double),
            false => Dataset::broadcast(inputs, target, weights).map(Either::Single),
        };
        rows.map(Self).map_err(raised)
    }

    /// The rows that were dropped, and all that were given.
    #[getter]
    fn counts(&self) -> (usize, usize) {
        either!(&self.0, rows => (rows.dropped(), rows.shape().iter().product()))
    }
}

pub fn target_and_weights<'a>(operands: &'a [Operand], is_sigma: bool) -> PyResult<(View<'a>, Weights<'a>)> {
    match operands {
        [target] => Ok((target.view(), Weights::Equal)),
        [target, sigma] if is_sigma => Ok((target.view(), Weights::Sigma(sigma.view()))),
        [target, weights] => Ok((target.view(), Weights::Given(weights.view()))),
        _ => Err(PyTypeError::new_err("expected plain arrays of numbers")),
    }
}

impl Data {
    pub fn in_float64(&self) -> PyResult<&Dataset> {
        if let Either::Double(rows) = &self.0 { Ok(rows) } else { Err(PyValueError::new_err("the data is in float32")) }
    }
}

/// Runs the work without the GIL, until Ctrl-C.
pub fn watched<T: Element, R: Send>(
    py: Python,
    rows: &Dataset<T>,
    work: impl FnOnce(&Dataset<T>) -> exprbench::Result<R> + Send,
) -> PyResult<R> {
    let watch = Arc::new(Watch::new());
    let shared = Arc::clone(&watch);
    let rows = rows.clone().stop_when(move || shared.should_stop());
    watch.over(py, || work(&rows))
}

/// The columns that any of the formulas uses. A missing value in another must drop no row.
#[pyfunction]
pub fn used_columns(formulas: Vec<PyBackedStr>, columns: Vec<String>) -> Vec<String> {
    let mut unused = columns.clone();
    for text in &formulas {
        // Most texts need no parsing, as only quoting and subscripts spell a name in another way.
        let may_use = |column: &String| text.contains(column.as_str()) || text.contains(['[', '`']) || !text.is_ascii();
        if unused.iter().any(may_use)
            && let Ok(formula) = Formula::parse(text)
        {
            unused.retain(|column| !formula.uses(column));
        }
    }
    columns.into_iter().filter(|column| !unused.contains(column)).collect()
}

/// A population, for one set of variables and one precision.
#[pyclass(module = "exprbench._core")]
pub struct Members(Either<Population<f32>, Population<f64>>);

/// The same code for a population and data of one precision.
macro_rules! both {
    ($members:expr, $data:expr, |$population:ident, $rows:ident| $body:expr) => {
        match ($members, &$data.0) {
            (Either::Single($population), Either::Single($rows)) => $body,
            (Either::Double($population), Either::Double($rows)) => $body,
            _ => Err(PyValueError::new_err("the data has another precision")),
        }
    };
}

#[pymethods]
impl Members {
    #[new]
    fn new(py: Python, variables: Vec<String>, formulas: Vec<String>, is_float64: bool) -> PyResult<Self> {
        let build = || match is_float64 {
            true => Population::new(variables, &formulas).map(Either::Double),
            false => Population::new(variables, &formulas).map(Either::Single),
        };
        py.detach(build).map(Self).map_err(raised)
    }

    /// Each as it now stands, or None if it could not be read.
    fn formulas(&self) -> Vec<Option<String>> {
        either!(&self.0, population => population.formulas().map(|formula| Some(formula.ok()?.to_string())).collect())
    }

    fn errors(&self) -> Vec<(usize, String)> {
        either!(&self.0, population => population.errors().map(|(index, error)| (index, error.to_string())).collect())
    }

    fn score(&self, py: Python, data: &Data, is_absolute: bool) -> PyResult<Vec<f64>> {
        let loss = if is_absolute { Loss::Absolute } else { Loss::Squared };
        both!(&self.0, data, |population, rows| watched(py, rows, |rows| population.score(rows, loss)))
    }

    fn fit(&mut self, py: Python, data: &Data, steps: usize) -> PyResult<Vec<f64>> {
        both!(&mut self.0, data, |population, rows| watched(py, rows, |rows| population.fit(rows, steps)))
    }
}
