//! Fits and populations, each in the precision of its data.

use std::sync::Arc;

use exprbench::{Dataset, Fitter, Formula, Loss, Population};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;

use crate::calls::Real;
use crate::error::raised;
use crate::interrupt::Watch;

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

/// A data set for one call, on the thread that made it.
#[pyclass(frozen, module = "exprbench._core")]
pub struct Data {
    rows: Either<Dataset<f32>, Dataset<f64>>,
    watch: Arc<Watch>,
}

#[pymethods]
impl Data {
    /// The arrays are one for each name, the target, and any weights, all in one precision.
    #[new]
    fn new(names: Vec<String>, arrays: Vec<Bound<PyAny>>) -> PyResult<Self> {
        let watch = Arc::new(Watch::new());
        let rows = match arrays.first().is_some_and(|first| first.extract::<PyReadonlyArray1<f32>>().is_ok()) {
            true => Either::Single(dataset(&names, &arrays, Arc::clone(&watch))?),
            false => Either::Double(dataset(&names, &arrays, Arc::clone(&watch))?),
        };
        Ok(Self { rows, watch })
    }

    #[getter]
    fn dropped(&self) -> usize {
        either!(&self.rows, rows => rows.dropped())
    }
}

fn dataset<T: Real>(names: &[String], arrays: &[Bound<PyAny>], watch: Arc<Watch>) -> PyResult<Dataset<T>> {
    let arrays = arrays.iter().map(|array| array.extract()).collect::<Result<Vec<PyReadonlyArray1<T>>, _>>()?;
    // A slice is given only for adjacent, aligned numbers.
    let columns = arrays.iter().map(PyReadonlyArray1::as_slice).collect::<Result<Vec<_>, _>>()?;
    let inputs: Vec<_> = names.iter().zip(columns.iter().copied()).collect();
    let rows = match columns.get(names.len()..) {
        Some(&[target]) => Dataset::new(inputs, target),
        Some(&[target, weights]) => Dataset::weighted(inputs, target, weights),
        _ => return Err(PyValueError::new_err("expected the columns, the target and any weights")),
    };
    Ok(rows.map_err(raised)?.stop_when(move || watch.should_stop()))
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

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    formula: &str,
    data: &Data,
    start: Vec<(String, f64)>,
) -> PyResult<Bound<'py, PyDict>> {
    let fitter = Fitter::new(formula).start(start);
    let fit = data.watch.over(py, || either!(&data.rows, rows => fitter.fit(rows)))?;
    let saved = fit.kernel().build_as::<f64>().and_then(|kernel| kernel.to_bytes()).map_err(raised)?;
    let found = PyDict::new(py);
    found.set_item("names", fit.parameters())?;
    found.set_item("values", fit.values())?;
    found.set_item("errors", fit.errors())?;
    found.set_item("covariance", Vec::from_iter(fit.covariance().iter().copied()))?;
    found.set_item("mse", fit.mse())?;
    found.set_item("formula", fit.formula().to_string())?;
    found.set_item("converged", fit.converged())?;
    found.set_item("message", fit.stop().to_string())?;
    found.set_item("steps", fit.steps())?;
    found.set_item("saved", saved)?;
    Ok(found)
}

/// A population, for one set of variables and one precision.
#[pyclass(module = "exprbench._core")]
pub struct Members(Either<Population<f32>, Population<f64>>);

/// The same code for a population and data of one precision.
macro_rules! both {
    ($members:expr, $data:expr, |$population:ident, $rows:ident| $body:expr) => {
        match ($members, &$data.rows) {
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
        both!(&self.0, data, |population, rows| data.watch.over(py, || population.score(rows, loss)))
    }

    fn fit(&mut self, py: Python, data: &Data, steps: usize) -> PyResult<Vec<f64>> {
        both!(&mut self.0, data, |population, rows| data.watch.over(py, || population.fit(rows, steps)))
    }
}
