//! A fit, with the data that its intervals and its picture need.

use std::ops::RangeInclusive;

use exprbench::report::{picture, views};
use exprbench::{Dataset, Ending, Estimate, Fit, Fitter};
use numpy::{IntoPyArray, PyArray2, PyArrayDyn, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::raised;
use crate::models::{Data, watched};
use crate::predictions::{Arrays, Stored, arrays};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    unused_columns: Vec<String>,
    symbols: Vec<String>,
    start: Vec<(String, f64)>,
    fixed: Vec<(String, f64)>,
    bounds: Vec<(String, [f64; 2])>,
    loss: String,
    f_scale: Option<f64>,
    absolute_sigma: bool,
}

impl Options {
    pub fn fitter(self, text: &str) -> PyResult<Fitter> {
        Ok(Fitter::from_equations(text)
            .in_context(self.unused_columns, self.symbols)
            .start(self.start)
            .fixed(self.fixed)
            .bounds(self.bounds.into_iter().map(|(name, [low, high])| (name, RangeInclusive::new(low, high))))
            .loss(self.loss.parse().map_err(raised)?, self.f_scale)
            .absolute_sigma(self.absolute_sigma))
    }
}

#[pyclass(frozen, module = "exprbench._core")]
pub struct Fitted {
    fit: Fit,
    data: Dataset,
}

#[pymethods]
impl Fitted {
    #[new]
    fn new(py: Python, text: &str, data: &Data, options: Options) -> PyResult<Self> {
        let fitter = options.fitter(text)?;
        let data = data.in_float64()?.clone();
        Ok(Self { fit: watched(py, &data, |data| fitter.fit(data))?, data })
    }

    /// One of many curves, from its values and the number of its ending.
    #[staticmethod]
    fn resumed(
        py: Python,
        text: &str,
        data: &Data,
        options: Options,
        values: Vec<f64>,
        ending: usize,
    ) -> PyResult<Self> {
        let (fitter, data) = (options.fitter(text)?, data.in_float64()?.clone());
        let ending = *Ending::ALL.get(ending).ok_or_else(|| PyValueError::new_err("no ending has this number"))?;
        Ok(Self { fit: watched(py, &data, |data| fitter.resume_at(data, &values, ending))?, data })
    }

    /// Those of the columns that the text reads.
    #[staticmethod]
    fn columns(text: &str, columns: Vec<String>) -> PyResult<Vec<String>> {
        Fitter::from_equations(text).columns_among(columns).map_err(raised)
    }

    #[staticmethod]
    fn rounded(value: f64, error: f64) -> String {
        Estimate { value, error }.to_string()
    }

    /// The attributes of Python's `Fit`.
    fn attributes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (fit, found) = (&self.fit, PyDict::new(py));
        let derived = Vec::from_iter(fit.derived().iter().map(|(name, one)| (name, (one.value, one.error))));
        found.set_item(intern!(py, "parameters"), by_name(py, fit.parameters().iter().zip(fit.values()))?)?;
        found.set_item(intern!(py, "errors"), by_name(py, fit.parameters().iter().zip(fit.errors()))?)?;
        found.set_item(intern!(py, "at_bound"), by_name(py, fit.parameters().iter().zip(fit.at_bound()))?)?;
        found.set_item(intern!(py, "derived"), by_name(py, derived.into_iter())?)?;
        found.set_item(intern!(py, "covariance"), fit.covariance().to_pyarray(py))?;
        found.set_item(intern!(py, "mse"), fit.mse())?;
        found.set_item(intern!(py, "chi2"), fit.chi2())?;
        found.set_item(intern!(py, "r2"), fit.r2())?;
        found.set_item(intern!(py, "aic"), fit.aic())?;
        found.set_item(intern!(py, "dof"), fit.dof())?;
        found.set_item(intern!(py, "converged"), fit.converged())?;
        found.set_item(intern!(py, "in_doubt"), fit.is_in_doubt())?;
        found.set_item(intern!(py, "f_scale"), fit.loss_scale())?;
        found.set_item(intern!(py, "columns"), fit.variables())?;
        found.set_item(intern!(py, "message"), fit.message())?;
        Ok(found)
    }

    fn formula(&self) -> String {
        self.fit.formula().to_string()
    }

    fn correlation<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        self.fit.correlation().into_pyarray(py)
    }

    fn saved(&self) -> PyResult<Vec<u8>> {
        self.fit.kernel().build_as::<f64>().and_then(|kernel| kernel.to_bytes()).map_err(raised)
    }

    fn residuals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        Ok(watched(py, &self.data, |data| self.fit.residuals(data))?.into_pyarray(py))
    }

    /// Whether the last axis of the residuals holds their two parts.
    #[getter]
    fn is_complex(&self) -> bool {
        self.data.is_complex()
    }

    /// Of each parameter, and then of each derived quantity.
    fn interval(&self, py: Python, level: f64) -> PyResult<Vec<[f64; 2]>> {
        watched(py, &self.data, |data| {
            Ok([self.fit.interval(data, level)?, self.fit.derived_intervals(data, level)?].concat())
        })
    }

    fn predictor(&self) -> Stored {
        self.fit.predictor().into()
    }

    /// At the rows that were fitted.
    fn predict<'py>(&self, py: Python<'py>, is_observation: bool, level: f64) -> PyResult<Arrays<'py>> {
        Ok(arrays(py, watched(py, &self.data, |data| self.fit.predictor().on(data, is_observation, level))?))
    }

    /// The report as text, and as HTML.
    fn views(&self, target: &str, sigma: Option<&str>, weights: Option<&str>) -> (String, String) {
        views::of_fit(&self.fit, target, sigma, weights)
    }

    fn picture(
        &self,
        py: Python,
        target: &str,
        has_sigma: bool,
        level: Option<f64>,
        is_log_x: Option<bool>,
        is_log_y: bool,
    ) -> PyResult<String> {
        let style = picture::Style { target, has_sigma, level, is_log_x, is_log_y };
        py.detach(|| picture::draw(&self.fit, &self.data, &style))
            .map_err(|error| PyValueError::new_err(format!("{error:#}")))
    }
}

fn by_name<'py, 'a>(
    py: Python<'py>,
    items: impl Iterator<Item = (&'a String, impl IntoPyObject<'py>)>,
) -> PyResult<Bound<'py, PyDict>> {
    pyo3::types::IntoPyDict::into_py_dict(items, py)
}
