//! What a call in the traced function does: it is fused, it is followed, or it escapes.

use std::rc::Rc;
use std::sync::Arc;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFunction, PyTuple, PyType};

use super::escape::Escape;
use super::host::{Host, Needs};
use super::operand::LARGE_SAMPLES;
use super::scope::{Callee, Plan};
use super::{Exactly, Jit, Term, Trace, nested, ufunc};

/// The package that the calling code is installed with. The user's own code has none.
pub type Library<'a> = Option<&'a Arc<str>>;

pub fn call<'py>(
    trace: &Rc<Trace>,
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
    caller: Library,
) -> PyResult<Bound<'py, PyAny>> {
    let keywords = keywords.filter(|keywords| !keywords.is_empty());
    Call { trace, arguments, keywords, caller, is_asked_for: false }.to(function)
}

/// The same, but a Python function is followed whichever library it is from.
pub fn follow<'py>(
    trace: &Rc<Trace>,
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let call = Call { trace, arguments, keywords, caller: None, is_asked_for: true };
    Trace::within(Some(trace), || call.to(function))
}

#[derive(Clone, Copy)]
struct Call<'a, 'py> {
    trace: &'a Rc<Trace>,
    arguments: &'a Bound<'py, PyTuple>,
    keywords: Option<&'a Bound<'py, PyDict>>,
    caller: Library<'a>,
    is_asked_for: bool,
}

impl<'py> Call<'_, 'py> {
    fn to(self, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, host) = (function.py(), Host::get(function.py()));
        if !self.trace.is_open() {
            return self.escape(function, None);
        }
        // The rule for one of NumPy's plain functions may be to follow it.
        let is_followed = self.is_asked_for && function.is_exact_instance_of::<PyFunction>();
        if let Some(rule) = host.rule(function, self.trace.is_model()).filter(|_| !is_followed)
            && self.meets(rule.needs)
            && let Some(result) = self.by_rule(rule.function.bind(py))?
        {
            return Ok(result);
        }
        if function.get_type().is(&host.ufunc) {
            let is_large = |array: &Bound<PyUntypedArray>| array.len() >= LARGE_SAMPLES;
            return match self.has_term() || self.arguments.iter().any(|one| one.exactly().is_some_and(is_large)) {
                true => ufunc::call(self.trace, function, self.arguments, self.keywords),
                false => function.call(self.arguments, self.keywords),
            };
        }
        match self.to_python_code(function)? {
            Some(result) => Ok(result),
            // A class mostly just keeps its arguments, which is no work for NumPy.
            None => self.escape(function, (!function.is_instance_of::<PyType>()).then_some("no kernel does this")),
        }
    }

    fn meets(self, needs: Needs) -> bool {
        match needs {
            Needs::First => self.arguments.iter().next().is_some_and(|first| Term::variable(&first).is_some()),
            Needs::Any => self.has_term(),
            Needs::None => true,
        }
    }

    fn has_term(self) -> bool {
        let mut is_term = |object: &Bound<PyAny>| Term::variable(object).is_some();
        nested::any(self.arguments, &mut is_term) || self.keywords.is_some_and(|all| nested::any(all, &mut is_term))
    }

    /// There is no result if the rule declines, or does not take these arguments.
    fn by_rule(self, rule: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = rule.py();
        let keywords = self.keywords.map(|all| Callee::targets(self.trace, all)).transpose()?;
        match rule.call(Callee::targets(self.trace, self.arguments)?, keywords.as_ref()) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) && error.traceback(py).is_none() => Ok(None),
            outcome => outcome.map(|result| (!result.is(py.NotImplemented())).then_some(result)),
        }
    }

    /// There is no result if the function is not followed.
    fn to_python_code(self, callable: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, host, kind) = (callable.py(), Host::get(callable.py()), callable.get_type());
        if let Some(function) = callable.exactly::<PyFunction>() {
            return self.to_function(function, false);
        }
        if let Ok(nested) = callable.cast::<Jit>() {
            return Self { is_asked_for: true, ..self }.to(nested.get().function.bind(py)).map(Some);
        }
        if let Some(target) = Callee::target_of(callable)? {
            return self.to(&target).map(Some);
        }
        if kind.is(&host.partial) {
            let keywords = callable.getattr(intern!(py, "keywords"))?.cast_into::<PyDict>()?.copy()?;
            self.keywords.map(|given| keywords.update(given.as_mapping())).transpose()?;
            let arguments = callable.getattr(intern!(py, "args"))?.add(self.arguments)?.cast_into()?;
            let whole = Call { arguments: &arguments, keywords: Some(&keywords), ..self };
            return whole.to(&callable.getattr(intern!(py, "func"))?).map(Some);
        }
        let (method, instance) = if kind.is(&host.method) {
            (callable.getattr(intern!(py, "__func__"))?, callable.getattr(intern!(py, "__self__"))?)
        } else if let Some(method) = host.python_call_method(&kind)? {
            (method, callable.clone())
        } else {
            return Ok(None);
        };
        let arguments = PyTuple::new(py, [instance])?.add(self.arguments)?.cast_into()?;
        let whole = Call { arguments: &arguments, ..self };
        match method.cast_exact::<PyFunction>() {
            Ok(function) => whole.to_function(function, true),
            Err(_) => whole.to(&method).map(Some),
        }
    }

    /// A library's formulas are plain functions. Its objects keep and check their arrays, and so get real ones.
    fn to_function(self, function: &Bound<'py, PyFunction>, is_method: bool) -> PyResult<Option<Bound<'py, PyAny>>> {
        let plan = Plan::of(function)?;
        let is_followed = match &plan.library {
            Some(library) if !self.is_asked_for => {
                (self.caller == Some(library) || !is_method && !plan.is_opaque) && self.has_term()
            }
            _ => true,
        };
        if is_followed { plan.run(self.trace, function, self.arguments, self.keywords) } else { Ok(None) }
    }

    fn escape(self, function: &Bound<'py, PyAny>, reason: Option<&'static str>) -> PyResult<Bound<'py, PyAny>> {
        let keywords = self.keywords.map(|all| Callee::targets(self.trace, all)).transpose()?;
        let arguments = Callee::targets(self.trace, self.arguments)?;
        Escape { function, reason, may_write: true }.run(self.trace, &arguments, keywords.as_ref())
    }
}
