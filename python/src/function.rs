//! The callable that `lambdify` gives. One Python frame would cost more than a short formula.

use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::operands::{List, Operand, float};
use crate::pattern::{Pattern, Take};
use crate::program::Program;
use crate::results::{Returner, Values};

/// A subclass has the method `_call(args, kwargs)`, for a call on anything but numbers and plain arrays that broadcast.
#[pyclass(frozen, subclass, module = "exprbench._core")]
pub struct Function {
    returner: Returner,
    patterns: Vec<Pattern>,
}

#[pymethods]
impl Function {
    #[new]
    fn new(
        program: Bound<Program>,
        patterns: Vec<Bound<PyAny>>,
        pack: Option<Py<PyAny>>,
        is_plain: bool,
    ) -> PyResult<Self> {
        let patterns = patterns.iter().map(Pattern::of).collect::<PyResult<_>>()?;
        Ok(Self { returner: Returner::new(program, pack, is_plain), patterns })
    }

    #[getter]
    fn _program(&self) -> &Py<Program> {
        &self.returner.program
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, own, mut point, mut operands) = (args.py(), this.get(), Values::new(), List::new());
        if kwargs.is_none_or(|named| named.is_empty()) {
            if own.are_all(args, |input: &Bound<'py, PyAny>| float(input).map(|value| point.push(value)).is_some()) {
                return own.returner.at_point(py, &point);
            }
            if own.are_all(args, |input: &Bound<'py, PyAny>| Operand::of(input).map(|one| operands.push(one)).is_some())
            {
                match own.returner.over_arrays(py, &operands) {
                    // The shapes do not broadcast, which may be the fault of an argument that is not used.
                    Err(error) if error.is_instance_of::<PyValueError>(py) => {}
                    // SymPy may have the function for complex numbers.
                    Err(error) if error.is_instance_of::<PyNotImplementedError>(py) => {}
                    result => return result,
                }
            }
        }
        this.call_method1(intern!(py, "_call"), (args, kwargs))
    }

    fn _flatten<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut inputs = Vec::new();
        Pattern::visit_all(&self.patterns, args, |input: &Bound<'py, PyAny>| {
            inputs.push(input.clone());
            true
        })?;
        Ok(inputs)
    }
}

impl Function {
    /// False on an error too: `_call` meets it again, and knows what to make of it.
    #[inline]
    fn are_all<'py>(&self, args: &Bound<'py, PyTuple>, take: impl Take<'py>) -> bool {
        args.len() == self.patterns.len() && Pattern::visit_all(&self.patterns, args, take).unwrap_or(false)
    }
}
