//! Finds `evaluate`'s variables, which in Python would take as long as a short formula.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple};

use crate::operands::{List, number};

/// The value of each name, with numbers as arrays. If all are NumPy's own arrays, their dtypes follow.
#[pyfunction]
pub fn look_up<'py>(
    names: &Bound<'py, PyList>,
    first: &Bound<'py, PyAny>,
    second: &Bound<'py, PyAny>,
) -> PyResult<(Bound<'py, PyList>, Option<Bound<'py, PyTuple>>)> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (py, mut values, mut dtypes) = (names.py(), List::new(), List::new());
    for name in names {
        let mut value = match first.get_item(&name) {
            Err(error) if error.is_instance_of::<PyKeyError>(py) => second.get_item(&name)?,
            found => found?,
        };
        if number(&value).is_some() {
            value = AS_ARRAY.import(py, "numpy", "asarray")?.call1((value,))?;
        }
        dtypes.extend(value.cast_exact::<PyUntypedArray>().map(PyUntypedArrayMethods::dtype));
        values.push(value);
    }
    let dtypes = (dtypes.len() == values.len()).then(|| PyTuple::new(py, &dtypes)).transpose()?;
    Ok((PyList::new(py, &values)?, dtypes))
}
