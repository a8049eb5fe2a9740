//! What a call in the traced function does: it is fused, it is followed, or it escapes.

use std::rc::Rc;
use std::sync::Arc;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyFunction, PyTuple, PyType};

use super::escape::Escape;
use super::hooks::Plan;
use super::host::{Host, Rule};
use super::operand::LARGE_SAMPLES;
use super::{Exactly, Jit, Term, Trace, nested, ufunc};

type Object<'py> = Bound<'py, PyAny>;

/// `caller` is the package that the calling code is installed with.
pub fn call<'py>(
    trace: &Rc<Trace>,
    function: &Object<'py>,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
    caller: Option<&Arc<str>>,
) -> PyResult<Object<'py>> {
    Call { trace, arguments, keywords, caller, is_asked_for: false }.with_terms(function)
}

/// The same, but a Python function is followed whichever library it is from.
pub fn follow<'py>(
    trace: &Rc<Trace>,
    function: &Object<'py>,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Object<'py>> {
    let call = Call { trace, arguments, keywords, caller: None, is_asked_for: true };
    Trace::within(Some(trace), || call.with_terms(function))
}

#[derive(Clone, Copy)]
struct Call<'a, 'py> {
    trace: &'a Rc<Trace>,
    arguments: &'a Bound<'py, PyTuple>,
    keywords: Option<&'a Bound<'py, PyDict>>,
    caller: Option<&'a Arc<str>>,
    is_asked_for: bool,
}

impl<'py> Call<'_, 'py> {
    /// Arguments that come from a container have not been loaded one by one.
    fn with_terms(self, function: &Object<'py>) -> PyResult<Object<'py>> {
        self.trace.finish_write(function.py())?;
        let arguments = self.trace.loaded_items(self.arguments)?;
        let keywords =
            self.keywords.filter(|all| !all.is_empty()).map(|all| self.trace.loaded_keywords(all)).transpose()?;
        Call { arguments: &arguments, keywords: keywords.as_ref(), ..self }.to(function)
    }

    fn to(self, function: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, host) = (function.py(), Host::get(function.py()));
        if !self.trace.is_open() {
            return self.escape(function, None);
        }
        // The rule for one of NumPy's plain functions may be to follow it.
        let is_followed = self.is_asked_for && function.is_exact_instance_of::<PyFunction>();
        let (rule, applies) = match host.rule(function, self.trace.is_model()).filter(|_| !is_followed) {
            Some(Rule::TakesTerms) => return self.as_it_is(function),
            Some(Rule::OnFirstTerm(rule)) => (
                Some(rule),
                self.arguments.iter_borrowed().next().is_some_and(|first| Term::variable(&first).is_some()),
            ),
            Some(Rule::OnAnyTerm(rule)) => (Some(rule), self.has_term()),
            Some(Rule::Always(rule)) => (Some(rule), true),
            None => (None, false),
        };
        if let Some(result) =
            rule.as_ref().filter(|_| applies).map(|rule| self.by_rule(rule.bind(py))).transpose()?.flatten()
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
        if let Some(result) = self.to_python_code(function)? {
            return Ok(result);
        }
        let reason = match rule {
            Some(_) => Some("no kernel does this with these arguments and options"),
            // A class mostly just keeps its arguments, which is no work for NumPy.
            None if function.is_instance_of::<PyType>() => None,
            None => Some("no kernel does this"),
        };
        self.escape(function, reason)
    }

    fn has_term(self) -> bool {
        let mut is_term = |object: &Object<'py>| {
            Term::variable(object).is_some()
                || object.is_exact_instance_of::<PyUntypedArray>() && self.trace.term_of(object).is_some()
        };
        nested::any(self.arguments, &mut is_term) || self.keywords.is_some_and(|all| nested::any(all, &mut is_term))
    }

    /// There is no result if the rule declines, or does not take these arguments.
    fn by_rule(self, rule: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let py = rule.py();
        match rule.call(self.arguments, self.keywords) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) && error.traceback(py).is_none() => Ok(None),
            outcome => outcome.map(|result| (!result.is(py.NotImplemented())).then_some(result)),
        }
    }

    /// There is no result unless the callable takes terms, or leads to a function that is followed.
    fn to_python_code(self, callable: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        let (py, host, kind) = (callable.py(), Host::get(callable.py()), callable.get_type());
        if let Some(function) = callable.exactly::<PyFunction>() {
            return self.to_function(function, false);
        }
        if callable.is_instance_of::<PyCFunction>() {
            let owner = callable.getattr(intern!(py, "__self__"))?;
            let holds_terms = host.containers.iter().any(|container| owner.get_type().is(container));
            if holds_terms {
                return self.as_it_is(callable).map(Some);
            }
            return self.trace.prepare_for_method_of(&owner).map(|()| None);
        }
        if let Ok(nested) = callable.cast::<Jit>() {
            return Self { is_asked_for: true, ..self }.to(nested.get().function.bind(py)).map(Some);
        }
        if kind.is_subclass(host.partial.bind(py))? {
            let keywords = callable.getattr(intern!(py, "keywords"))?.cast_into::<PyDict>()?.copy()?;
            self.keywords.map(|given| keywords.update(given.as_mapping())).transpose()?;
            let arguments = callable.getattr(intern!(py, "args"))?.add(self.arguments)?.cast_into()?;
            let whole = Call { arguments: &arguments, keywords: Some(&keywords), ..self };
            return whole.with_terms(&callable.getattr(intern!(py, "func"))?).map(Some);
        }
        let (method, instance) = if kind.is(&host.method) {
            (callable.getattr(intern!(py, "__func__"))?, callable.getattr(intern!(py, "__self__"))?)
        } else if let Some(method) = host.python_call_method(&kind)? {
            (method, callable.clone())
        } else {
            return Ok(None);
        };
        if Term::variable(&instance).is_some() {
            return callable.call(self.arguments, self.keywords).map(Some);
        }
        let arguments = PyTuple::new(py, [&instance])?.add(self.arguments)?.cast_into()?;
        let whole = Call { arguments: &arguments, ..self };
        if method.is_instance_of::<Jit>() {
            return whole.to(&method).map(Some);
        }
        match method.exactly().map(|function| whole.to_function(function, true)).transpose()?.flatten() {
            None => self.trace.prepare_for_method_of(&instance).map(|()| None),
            result => Ok(result),
        }
    }

    /// A library's formulas are plain functions. Its objects keep and check their arrays, and so get real ones.
    fn to_function(self, function: &Bound<'py, PyFunction>, is_method: bool) -> PyResult<Option<Object<'py>>> {
        let plan = Plan::of(function)?;
        let is_followed = match &plan.library {
            Some(library) if !self.is_asked_for => {
                (self.caller == Some(library) || !is_method && !plan.is_opaque) && self.has_term()
            }
            _ => true,
        };
        if is_followed { plan.run(self.trace, function, self.arguments, self.keywords) } else { Ok(None) }
    }

    /// For a function that takes terms. Its result may be an argument under another name, as that of `getattr` is.
    fn as_it_is(self, function: &Object<'py>) -> PyResult<Object<'py>> {
        let result = function.call(self.arguments, self.keywords)?;
        Ok(self.trace.loaded(&result)?.unwrap_or(result))
    }

    fn escape(self, function: &Object<'py>, reason: Option<&'static str>) -> PyResult<Object<'py>> {
        Escape { function, reason, may_write: true }.run(self.trace, self.arguments, self.keywords)
    }
}
