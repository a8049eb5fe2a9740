//! A fit's predictions, which need none of its data and so outlive a pickle.

use exprbench::ndarray::Array2;
use exprbench::{Band, Prediction, Predictor, Weights};
use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::error::raised;
use crate::operands::Operand;

/// A [`Predictor`] as a dict of plain values. Pickles hold it, so its keys stay as they are.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Stored {
    text: String,
    parameters: Vec<String>,
    values: Vec<f64>,
    covariance_root: Vec<f64>,
    variance: Option<f64>,
    dof: Option<usize>,
    is_complex: bool,
}

impl From<Predictor> for Stored {
    fn from(Predictor { formula, parameters, values, covariance_root, variance, dof, is_complex }: Predictor) -> Self {
        let (text, covariance_root) = (formula.to_string(), covariance_root.into_iter().collect());
        Self { text, parameters, values, covariance_root, variance, dof, is_complex }
    }
}

impl Stored {
    fn into_predictor(self) -> PyResult<Predictor> {
        let Self { text, parameters, values, covariance_root, variance, dof, is_complex } = self;
        let shape = (values.len(), covariance_root.len() / values.len().max(1));
        let covariance_root =
            Array2::from_shape_vec(shape, covariance_root).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let formula = text.parse().map_err(raised)?;
        Ok(Predictor { formula, parameters, values, covariance_root, variance, dof, is_complex })
    }
}

/// The value, the error and the band's two edges.
pub type Arrays<'py> = [Bound<'py, PyArrayDyn<f64>>; 4];

pub fn arrays(py: Python<'_>, found: Prediction) -> Arrays<'_> {
    [found.value, found.error, found.low, found.high].map(|array| array.into_pyarray(py))
}

/// The arrays are one for each name, and then any sigma or weights of new observations.
#[pyfunction]
pub fn predict<'py>(
    py: Python<'py>,
    predictor: Stored,
    names: Vec<String>,
    given: Vec<Bound<'py, PyAny>>,
    is_observation: bool,
    is_sigma: bool,
    level: f64,
) -> PyResult<Arrays<'py>> {
    let operands = given.iter().map(Operand::of).collect::<Option<Vec<_>>>();
    let operands = operands.ok_or_else(|| PyTypeError::new_err("expected plain arrays of numbers"))?;
    let band = match operands.get(names.len()).map(Operand::view) {
        _ if !is_observation => Band::Curve,
        Some(sigma) if is_sigma => Band::Observation(Weights::Sigma(sigma)),
        weights => Band::Observation(weights.map_or(Weights::Equal, Weights::Given)),
    };
    let (predictor, inputs) =
        (predictor.into_predictor()?, Vec::from_iter(names.iter().zip(operands.iter().map(Operand::view))));
    Ok(arrays(py, py.detach(|| predictor.at(inputs, band, level)).map_err(raised)?))
}
