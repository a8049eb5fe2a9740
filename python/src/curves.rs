//! One model fitted to many curves.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use exprbench::{Curves, Ending, Setting};
use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::error::raised;
use crate::fits::Options;
use crate::interrupt::Watch;
use crate::models::target_and_weights;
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

/// The names of the parameters and of the derived quantities, any cause that all failures share, and the maps along a
/// last axis.
type Maps<'py> = (Vec<String>, Vec<String>, Option<&'static str>, Bound<'py, PyArrayDyn<f64>>);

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
    let fits = watch.over(py, || fitter.fit_each(&curves.stop_when(&|| watch.should_stop()).on_progress(&report)))?;
    Ok((fits.parameters().into(), fits.derived().into(), fits.common_cause(), fits.into_table().into_pyarray(py)))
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
