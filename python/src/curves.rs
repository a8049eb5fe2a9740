//! One model fitted to many curves.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use exprbench::report::many::{Overview, Quantity};
use exprbench::report::views;
use exprbench::{Curves, Ending, Fits, Groups, Setting};
use numpy::{IntoPyArray, PyArrayDyn, PyReadonlyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::error::raised;
use crate::fits::Options;
use crate::interrupt::Watch;
use crate::models::{Data, target_and_weights};
use crate::operands::Operand;

/// Each report takes the GIL.
const BETWEEN_REPORTS: Duration = Duration::from_millis(200);
const SETTINGS: [Setting; 4] = [Setting::Start, Setting::Fixed, Setting::Lowest, Setting::Highest];

/// What the arrays of a call are.
#[derive(FromPyObject)]
pub struct Request {
    text: String,
    options: Options,
    /// The first arrays are settings, each with its place in [`SETTINGS`] and its parameter.
    settings: Vec<(usize, String)>,
    /// Then come these columns, the target, and any weights or sigma.
    columns: Vec<String>,
    is_sigma: bool,
    axes: Vec<usize>,
}

/// What the maps are of.
#[derive(IntoPyObject)]
pub struct Outline {
    parameters: Vec<String>,
    derived: Vec<String>,
    /// What may be behind every curve that did not converge.
    cause: Option<&'static str>,
    /// In terms of the parameters and the columns.
    model: String,
}

/// The maps lie along the array's last axis.
type Maps<'py> = (Outline, Bound<'py, PyArrayDyn<f64>>);

/// `progress` is called now and then, with the number of curves that are done.
#[pyfunction]
pub fn fit_curves<'py>(
    py: Python<'py>,
    request: Request,
    arrays: Vec<Bound<'py, PyAny>>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Maps<'py>> {
    let operands = arrays.iter().map(Operand::of).collect::<Option<Vec<_>>>().unwrap_or_default();
    let (settings, data) = operands
        .split_at_checked(request.settings.len())
        .ok_or_else(|| PyTypeError::new_err("expected plain arrays of numbers"))?;
    let (target, weights) =
        target_and_weights(data.get(request.columns.len()..).unwrap_or_default(), request.is_sigma)?;
    let mut curves =
        Curves::new(request.columns.iter().zip(data.iter().map(Operand::view)), target, weights, &request.axes)
            .map_err(raised)?;
    for ((setting, name), values) in request.settings.iter().zip(settings) {
        curves = curves.with(SETTINGS[*setting], name, values.view()).map_err(raised)?;
    }

    let (fitter, watch) = (request.options.fitter(&request.text)?, Watch::new());
    with_progress(py, &watch, progress, |report| {
        fitter.fit_each(&curves.stop_when(&|| watch.should_stop()).on_progress(report))
    })
}

/// `groups` has a number below `count` for each row, and each of the `settings` has a value for each group.
#[pyfunction]
pub fn fit_groups<'py>(
    py: Python<'py>,
    request: Request,
    data: &Data,
    groups: PyReadonlyArray1<usize>,
    count: usize,
    settings: Vec<PyReadonlyArray1<f64>>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Maps<'py>> {
    let (fitter, watch) = (request.options.fitter(&request.text)?, Arc::new(Watch::new()));
    let shared = Arc::clone(&watch);
    let data = data.in_float64()?.clone().stop_when(move || shared.should_stop());
    let mut groups = Groups::new(&data, groups.as_slice()?, count).map_err(raised)?;
    for ((setting, name), values) in request.settings.iter().zip(&settings) {
        groups = groups.with(SETTINGS[*setting], name, values.as_slice()?).map_err(raised)?;
    }
    with_progress(py, &watch, progress, |report| fitter.fit_groups(&groups.on_progress(report)))
}

/// Runs the fits without the GIL. They tell their argument how many curves they have just finished.
fn with_progress<'py>(
    py: Python<'py>,
    watch: &Watch,
    progress: Option<Py<PyAny>>,
    fit: impl FnOnce(&(dyn Fn(usize) + Sync)) -> exprbench::Result<Fits> + Send,
) -> PyResult<Maps<'py>> {
    let (done, last_report) = (AtomicUsize::new(0), Mutex::new(Instant::now()));
    let report = |count| {
        done.fetch_add(count, Relaxed);
        if let (Some(progress), Ok(mut last)) = (&progress, last_report.try_lock())
            && last.elapsed() > BETWEEN_REPORTS
        {
            watch.stop_if_raised(Python::attach(|py| progress.call1(py, (done.load(Relaxed),)).map(drop)));
            *last = Instant::now();
        }
    };
    let fits = watch.over(py, || fit(&report))?;
    let outline = Outline {
        parameters: fits.parameters().into(),
        derived: fits.derived().into(),
        cause: fits.common_cause(),
        model: fits.model().to_string(),
    };
    Ok((outline, fits.into_table().into_pyarray(py)))
}

/// The report of many fits, as text and as HTML. Each quantity is a name, its values and its errors.
#[pyfunction]
pub fn overview(
    quantities: Vec<(String, PyReadonlyArray1<f64>, PyReadonlyArray1<f64>)>,
    mse: PyReadonlyArray1<f64>,
    converged: PyReadonlyArray1<bool>,
    verdict: String,
    labels: Option<(String, Vec<String>)>,
) -> (String, String) {
    let quantities = quantities.into_iter().map(|(name, values, errors)| Quantity {
        name,
        values: values.as_array().to_vec(),
        errors: errors.as_array().to_vec(),
    });
    let (mse, converged) = (mse.as_array().to_vec(), converged.as_array().to_vec());
    views::of_many(&Overview { quantities: quantities.collect(), mse, converged }, verdict, labels)
}

/// The shape that an array has once it has all of the target's axes.
#[pyfunction]
pub fn placed(name: &str, own: Vec<usize>, target: Vec<usize>, axes: Vec<usize>) -> PyResult<Vec<usize>> {
    let places = Curves::placed(name, &own, &target, &axes).map_err(raised)?;
    Ok(places.into_iter().map(|axis| axis.map_or(1, |axis| own[axis])).collect())
}

#[pyfunction]
pub fn check_setting(name: &str, own: Vec<usize>, map: Vec<usize>) -> PyResult<()> {
    Curves::check_setting(name, &own, &map).map_err(raised)
}

/// What each number in the last map says, and whether it counts as converged.
#[pyfunction]
pub fn endings() -> Vec<(String, bool)> {
    Ending::ALL.iter().map(|ending| (ending.to_string(), ending.is_converged())).collect()
}
