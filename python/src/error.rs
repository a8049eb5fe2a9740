//! The crate's errors as Python's own exceptions, with the caret and the hint in the message.

use exprbench::{Error, ErrorKind};
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyNotImplementedError, PyRuntimeError, PyTypeError, PyValueError};

pub fn raised(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::OutOfMemory { .. } => PyMemoryError::new_err(message),
        ErrorKind::Unsupported { .. } => PyNotImplementedError::new_err(message),
        ErrorKind::Type { .. } => PyTypeError::new_err(message),
        ErrorKind::Unavailable { .. } | ErrorKind::Backend { .. } => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
