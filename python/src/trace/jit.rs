//! A function that is traced each time that it is called.

use std::rc::{Rc, Weak};

use exprbench::Backend;
use pyo3::exceptions::PyNotImplementedError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFunction, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::hooks::Plan;
use super::host::Host;
use super::{Note, Purpose, Term, Trace, call, nested};
use crate::error::raised;

#[pyclass(frozen, subclass, module = "exprbench._core")]
pub struct Jit {
    pub function: Py<PyAny>,
    backend: Backend,
    purpose: Purpose,
}

#[pymethods]
impl Jit {
    #[new]
    fn new(function: Bound<PyAny>, backend: &str, strict: bool) -> PyResult<Self> {
        Host::load(function.py())?;
        if let Ok(function) = function.cast_exact::<PyFunction>() {
            Plan::of(function)?.hooked(function.py())?;
        }
        let purpose = if strict { Purpose::RunStrictly } else { Purpose::Run };
        Ok(Self { function: function.unbind(), backend: backend.parse().map_err(raised)?, purpose })
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let trace = Trace::new(self.backend, self.purpose);
        let result = self.run(&trace, arguments, keywords)?;
        trace.first_escape().map_or(Ok(result), |escape| Err(PyNotImplementedError::new_err(escape)))
    }

    /// What happened in a call, in order: whether it was a kernel or an escape, and its text.
    fn _notes(&self, arguments: &Bound<PyTuple>, keywords: &Bound<PyDict>) -> PyResult<Vec<(bool, String)>> {
        let trace = Trace::new(self.backend, Purpose::Explain);
        self.run(&trace, arguments, Some(keywords))?;
        let notes = std::mem::take(&mut trace.records().notes).into_iter().map(|note| match note {
            Note::Kernel(text) => (true, text),
            Note::Escape(text) => (false, text),
        });
        Ok(notes.collect())
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

impl Jit {
    fn run<'py>(
        &self,
        trace: &Rc<Trace>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, function) = (arguments.py(), self.function.bind(arguments.py()));
        let registration = trace.register_arguments(arguments, keywords)?;
        let outcome = call::follow(trace, function, arguments, keywords);
        drop(registration);
        trace.close(py)?;
        // The terms of an outer call stay terms.
        let mut array = |object: &Bound<'py, PyAny>| {
            let own = Term::variable(object).filter(|variable| !variable.trace.is_open());
            own.map(|variable| variable.array(py).map(Bound::into_any)).transpose()
        };
        let outcome = outcome.and_then(|result| nested::replace(&result, &mut array));

        let survivors = Survivors(Rc::downgrade(trace));
        if !survivors.__bool__() {
            return outcome;
        }
        let (release, roots) = (Host::get(py).release.bind(py), (function, arguments, keywords));
        match outcome {
            Ok(result) => release.call1((result, roots, survivors)),
            Err(error) => release.call1((error.value(py), roots, survivors)).and(Err(error)),
        }
    }
}

/// It is true while a trace has terms in objects that outlive its call.
#[pyclass(unsendable, module = "exprbench._core")]
struct Survivors(Weak<Trace>);

#[pymethods]
impl Survivors {
    /// Each term holds the trace, and so does the call.
    fn __bool__(&self) -> bool {
        self.0.strong_count() > 1
    }
}
