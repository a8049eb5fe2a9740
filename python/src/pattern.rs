//! How a call's arguments hold the inputs.

use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

pub trait Take<'py>: FnMut(&Bound<'py, PyAny>) -> bool {}

impl<'py, F: FnMut(&Bound<'py, PyAny>) -> bool> Take<'py> for F {}

pub enum Pattern {
    /// It is one input.
    Whole,
    /// It is unpacked.
    Sequence(Vec<Pattern>),
    /// Its shape is these lengths, if there are any, and the inputs are its items at these keys.
    Indexed(Vec<usize>, Vec<Py<PyAny>>),
}

impl Pattern {
    /// From `None`, a list of patterns, or a pair of lengths and keys.
    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        if object.is_none() {
            Ok(Self::Whole)
        } else if let Ok(parts) = object.cast::<PyList>() {
            parts.iter().map(|part| Self::of(&part)).collect::<PyResult<_>>().map(Self::Sequence)
        } else {
            object.extract().map(|(lengths, keys)| Self::Indexed(lengths, keys))
        }
    }

    /// Hands on each input in the arguments, in order, until `take` says no. Gives whether it never did.
    #[inline]
    pub fn visit_all<'py>(
        patterns: &[Self],
        arguments: &Bound<'py, PyTuple>,
        mut take: impl Take<'py>,
    ) -> PyResult<bool> {
        for (pattern, argument) in patterns.iter().zip(arguments.iter_borrowed()) {
            let goes_on =
                if let Self::Whole = pattern { take(&argument) } else { pattern.visit(&argument, &mut take)? };
            if !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn visit<'py>(&self, argument: &Bound<'py, PyAny>, take: &mut impl Take<'py>) -> PyResult<bool> {
        let is_last = |step: &PyResult<bool>| !matches!(step, Ok(true));
        let ending = match self {
            Self::Whole => return Ok(take(argument)),
            Self::Sequence(parts) => {
                let (expected, found) = (parts.len(), argument.len()?);
                if found != expected {
                    return Err(PyValueError::new_err(format!(
                        "expected {expected} values in an argument, got {found}"
                    )));
                }
                parts.iter().zip(argument.try_iter()?).map(|(part, item)| part.visit(&item?, take)).find(is_last)
            }
            Self::Indexed(lengths, keys) => {
                if !lengths.is_empty() && argument.getattr("shape")?.extract::<Vec<usize>>()? != *lengths {
                    return Err(PyIndexError::new_err(format!("expected a matrix of shape {lengths:?}")));
                }
                keys.iter().map(|key| Ok(take(&argument.get_item(key)?))).find(is_last)
            }
        };
        ending.unwrap_or(Ok(true))
    }
}
