//! `curve_fit`'s own part: from a function and plain arrays to a minimum, or to the cause for which SciPy must find it.

use exprbench::local::{LocalFit, Minimum, Obstacle, Tolerances};
use exprbench::{Dataset, Weights};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyUntypedArrayMethods, ToPyArray};
use pyo3::exceptions::PyNotImplementedError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};

use crate::error::raised;
use crate::models::watched;
use crate::operands::Operand;
use crate::trace::Place;
use crate::traced::{Call, Paths};

/// Of many rows, the function itself is run on about so many.
const CHECKED_ROWS: usize = 512;

pyo3::create_exception!(exprbench._core, Handover, PyNotImplementedError, "SciPy must do the fit, for this cause.");

#[derive(IntoPyObject)]
pub struct Found<'py> {
    values: Bound<'py, PyArray1<f64>>,
    /// Of `JᵀJ`.
    inverse: Bound<'py, PyArray2<f64>>,
    rows: usize,
    chi2: f64,
    /// Each is a stride, the χ² of the rows that lie so far apart, and how far rounding may move its root. The last
    /// has all the rows.
    checks: Vec<(usize, f64, f64)>,
    evaluations: usize,
    /// MINPACK's.
    status: u8,
}

/// `limits` are `ftol`, `xtol`, `gtol` and the most evaluations. Any exception leaves the fit to SciPy.
#[pyfunction]
pub fn curve_fit<'py>(
    function: &Bound<'py, PyAny>,
    xdata: Bound<'py, PyAny>,
    ydata: PyReadonlyArray1<'py, f64>,
    sigma: Option<PyReadonlyArray1<'py, f64>>,
    start: Vec<f64>,
    bounds: Option<Vec<[f64; 2]>>,
    limits: (f64, f64, f64, usize),
) -> PyResult<Found<'py>> {
    let (py, count) = (function.py(), start.len());
    let floats = start.iter().map(|&value| PyFloat::new(py, value).into_any());
    let arguments = PyTuple::new(py, Vec::from_iter([xdata].into_iter().chain(floats)))?;
    let places = Vec::from_iter((1..=count).map(Place::Position));
    let call = Call { function, arguments: &arguments, keywords: None, parameters: &places, is_searched: false };
    let mut paths = Paths::new(call, Vec::new());
    let value = paths.follow(&[])?.map_err(Handover::new_err)?;

    let rows = match (&paths.shape[..], ydata.len()) {
        ([] | [1], rows) | (&[rows], 1) => rows,
        (&[rows], given) if rows == given => rows,
        _ => return Err(Handover::new_err("its result does not have the shape of `ydata`")),
    };
    if rows <= count {
        return Err(Handover::new_err("there are no more points than parameters"));
    }
    let arrays = (0..paths.arrays.len()).map(|place| format!("x{place}"));
    let names = Vec::from_iter((0..count).map(|place| format!("p{place}")).chain(arrays));
    let operands = paths.arrays.iter().map(|array| Operand::of(array.as_any())).collect::<Option<Vec<_>>>();
    let operands = operands.ok_or_else(|| Handover::new_err("it reads an array that does not hold plain numbers"))?;
    let (ydata, sigma) = (ydata.as_array(), sigma.as_ref().map(|sigma| sigma.as_array()));
    let target = ydata.broadcast(rows).expect("it has one value, or one for each row");
    let weights = sigma.map_or(Weights::Equal, |sigma| Weights::Sigma(sigma.into()));
    let inputs = names[count..].iter().zip(operands.iter().map(Operand::view));
    let data = Dataset::broadcast(inputs, target.into(), weights).map_err(raised)?;
    if data.dropped() > 0 {
        return Err(Handover::new_err("its data has NaN"));
    }

    let (model, (ftol, xtol, gtol, most_evaluations)) = (paths.model.formula(value, &names), limits);
    let tolerances = Tolerances { ftol, xtol, gtol };
    let fit =
        LocalFit { model: &model, parameters: &names[..count], start: &start, bounds, tolerances, most_evaluations };
    let Minimum { values, chi2, inverse, rounding, evaluations, criterion, has_met_nan } =
        watched(py, &data, |data| fit.solve(data))?.map_err(|obstacle| Handover::new_err(cause(obstacle)))?;
    if has_met_nan && paths.may_raise {
        return Err(Handover::new_err("a step led to values for which it raises"));
    }

    let (mut checks, stride) = (vec![(1, chi2, rounding)], (rows / CHECKED_ROWS) | 1);
    if stride > 8 && data.rows() == rows {
        let [chi2, rounding] = data.thinned(stride).and_then(|some| fit.chi2(&some, &values)).map_err(raised)?;
        checks.insert(0, (stride, chi2, rounding));
    }
    let (values, inverse) = (values.to_pyarray(py), inverse.into_pyarray(py));
    Ok(Found { values, inverse, rows, chi2, checks, evaluations, status: criterion as u8 })
}

fn cause(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::BadStart => "it is not finite at the start".into(),
        Obstacle::NoSlope => "an exact derivative is not finite".into(),
        Obstacle::Undetermined(index) => format!("its exact derivatives do not determine the parameter `p[{index}]`"),
        Obstacle::NoProgress => "its exact derivatives led to no minimum".into(),
    }
}
