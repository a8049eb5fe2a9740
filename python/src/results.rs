//! How a program's outputs become a call's results.

use numpy::{PyArray1, PyArrayDescr, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat};

use crate::operands::numpy_float;

/// Consecutive outputs that make one result: a lone value, or a matrix of this shape.
#[derive(FromPyObject)]
pub struct Group(pub Vec<usize>, pub bool);

impl Group {
    pub fn outputs(&self) -> usize {
        self.0.iter().product()
    }

    pub fn is_condition(&self) -> bool {
        self.1
    }

    /// Its result at a point. A plain one is Python's number, and not NumPy's.
    #[inline]
    pub fn at_point<'py>(
        &self,
        values: &[f64],
        float64: &Bound<'py, PyArrayDescr>,
        is_plain: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = float64.py();
        match (&self.0[..], self.is_condition(), is_plain) {
            ([], false, false) => numpy_float(float64, values[0]),
            ([], false, true) => Ok(PyFloat::new(py, values[0]).into_any()),
            ([], true, false) => PyArray1::from_slice(py, &[values[0] != 0.0]).get_item(0),
            ([], true, true) => Ok(PyBool::new(py, values[0] != 0.0).to_owned().into_any()),
            (shape, ..) => Ok(PyArray1::from_slice(py, values).reshape(shape)?.into_any()),
        }
    }
}
