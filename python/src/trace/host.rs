//! What the tracer needs of NumPy, and of its own Python half in `exprbench._trace`.

use std::sync::{Arc, Mutex};

use exprbench::nodes::Type;
use numpy::PyUntypedArray;
use pyo3::exceptions::PyImportError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyCFunction, PyDict, PyFloat, PyFunction, PyInt, PyList, PyModule, PyString, PyTuple, PyType,
};

use super::cache::Cache;
use super::lock;
use super::operator::Operator;
use super::term::Term;
use crate::operands::descriptor;

static HOST: PyOnceLock<Host> = PyOnceLock::new();

/// How a function is traced. The numbers are those of `rules.Needs`.
///
/// A rule is a Python function that does the same on terms, or returns `NotImplemented`.
pub enum Rule {
    OnFirstTerm(Py<PyAny>),
    OnAnyTerm(Py<PyAny>),
    Always(Py<PyAny>),
    /// The function itself does, as `len` and `zip` do.
    TakesTerms,
}

pub struct Host {
    pub ndarray: Py<PyAny>,
    pub ufunc: Py<PyAny>,
    pub float64: Py<PyAny>,
    generic: Py<PyType>,
    integer: Py<PyType>,
    pub method: Py<PyAny>,
    pub partial: Py<PyAny>,
    /// Python's own, whose methods take terms as they would anything.
    pub containers: Vec<Py<PyAny>>,
    pub asarray: Py<PyAny>,
    pub array_equal: Py<PyAny>,
    zeros: Py<PyAny>,
    pub getitem: Py<PyAny>,
    pub setitem: Py<PyAny>,
    /// For each operator: its ufunc, and its function in the module `operator`.
    pub operators: Vec<[Py<PyAny>; 2]>,
    rules: Py<PyDict>,
    model_rules: Py<PyDict>,
    pub resolve: Py<PyAny>,
    describe: Py<PyAny>,
    pub library_of: Py<PyAny>,
    pub hooked: Py<PyAny>,
    pub release: Py<PyAny>,
    /// Gives an object that stays the same while `np.errstate` does.
    error_state: Py<PyAny>,
    reports_errors: Py<PyAny>,
    last_error_state: Mutex<(Py<PyAny>, bool)>,
    /// By the types' addresses.
    array_types: Mutex<Cache<usize, Arc<KnownType>>>,
}

struct KnownType {
    /// It keeps the address from being reused.
    _type: Py<PyType>,
    is_foreign_array: bool,
}

impl Host {
    pub fn load(py: Python) -> PyResult<()> {
        if HOST.get(py).is_none() {
            let host = Self::new(py)?;
            HOST.get_or_init(py, || host);
        }
        Ok(())
    }

    pub fn get(py: Python) -> &'static Self {
        HOST.get(py).expect("a trace begins by loading it")
    }

    fn new(py: Python) -> PyResult<Self> {
        let find = |module: &str, name: &str| py.import(module)?.getattr(name).map(Bound::unbind);
        let of_numpy = |name| find("numpy", name);
        if of_numpy("isdtype").is_err() {
            return Err(PyImportError::new_err("tracing needs NumPy 2, whose types do not depend on a scalar's value"));
        }
        let own = |name| find("exprbench._trace", name);
        let operator = |[ufunc, own]: [&str; 2]| Ok([find("numpy", ufunc)?, find("operator", own)?]);
        Ok(Self {
            ndarray: of_numpy("ndarray")?,
            ufunc: of_numpy("ufunc")?,
            float64: of_numpy("float64")?,
            generic: of_numpy("generic")?.extract(py)?,
            integer: of_numpy("integer")?.extract(py)?,
            method: find("types", "MethodType")?,
            partial: find("functools", "partial")?,
            containers: own("CONTAINERS")?.extract(py)?,
            asarray: of_numpy("asarray")?,
            array_equal: of_numpy("array_equal")?,
            zeros: of_numpy("zeros")?,
            getitem: find("operator", "getitem")?,
            setitem: find("operator", "setitem")?,
            operators: Operator::NAMES.iter().copied().map(operator).collect::<PyResult<_>>()?,
            rules: own("RULES")?.extract(py)?,
            model_rules: own("MODEL_RULES")?.extract(py)?,
            resolve: own("resolve")?,
            error_state: own("error_state")?,
            reports_errors: own("reports_errors")?,
            describe: own("describe")?,
            library_of: own("library_of")?,
            hooked: own("hooked")?,
            release: own("release")?,
            array_types: Mutex::default(),
            last_error_state: Mutex::new((py.None(), false)),
        })
    }

    pub fn rule(&self, function: &Bound<PyAny>, is_model: bool) -> Option<Rule> {
        // An object that cannot be hashed has no rule.
        let find = |rules: &Py<PyDict>| rules.bind(function.py()).get_item(function).ok().flatten();
        let found = is_model.then(|| find(&self.model_rules)).flatten().or_else(|| find(&self.rules));
        let (rule, needs) = found?.extract().ok()?;
        Some(match needs {
            0 => Rule::OnFirstTerm(rule),
            1 => Rule::OnAnyTerm(rule),
            2 => Rule::Always(rule),
            _ => Rule::TakesTerms,
        })
    }

    pub fn is_numpy_scalar(&self, object: &Bound<PyAny>) -> bool {
        object.get_type().is_subclass(self.generic.bind(object.py())).unwrap_or(false)
    }

    pub fn is_numpy_integer(&self, object: &Bound<PyAny>) -> bool {
        object.get_type().is_subclass(self.integer.bind(object.py())).unwrap_or(false)
    }

    /// Whether it is of a common type that is no array.
    pub fn is_inert(&self, object: &Bound<PyAny>) -> bool {
        macro_rules! is_one_of {
            ($($type:ty),*) => { $(object.is_exact_instance_of::<$type>())||* };
        }
        is_one_of!(PyFloat, Term, PyInt, PyModule, PyFunction, PyTuple, PyString, PyBool, PyList, PyDict, PyCFunction)
            || object.is_none()
            || object.is_instance_of::<PyType>()
            || [&self.float64, &self.ufunc].iter().any(|kind| object.get_type().is(kind))
    }

    /// Whether it gives NumPy's ufuncs a meaning of its own, as a Series or a masked array does.
    pub fn is_foreign_array(&self, object: &Bound<PyAny>) -> PyResult<bool> {
        if self.is_inert(object) || object.is_exact_instance_of::<PyUntypedArray>() {
            return Ok(false);
        }
        let kind = object.get_type();
        if let Some(known) = lock(&self.array_types).get(&kind.as_ptr().addr()) {
            return Ok(known.is_foreign_array);
        }
        let answer = kind.getattr_opt(intern!(object.py(), "__array_ufunc__"))?.is_some_and(|own| !own.is_none());
        let (address, known) = (kind.as_ptr().addr(), KnownType { _type: kind.unbind(), is_foreign_array: answer });
        let _forgotten = lock(&self.array_types).insert(address, Arc::new(known));
        Ok(answer)
    }

    /// The `__call__` of a class's instances, if that is written in Python.
    pub fn python_call_method<'py>(&self, kind: &Bound<'py, PyType>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let method = kind.getattr_opt(intern!(kind.py(), "__call__"))?;
        Ok(method.filter(|method| method.is_exact_instance_of::<PyFunction>() || method.is_instance_of::<super::Jit>()))
    }

    pub fn zeros<'py>(&self, py: Python<'py>, shape: &[usize], dtype: Type) -> PyResult<Bound<'py, PyUntypedArray>> {
        Ok(self.zeros.bind(py).call1((PyTuple::new(py, shape)?, descriptor(py, dtype.into())))?.cast_into()?)
    }

    /// The step, the reason, and the line of the user's that is running.
    pub fn describe(&self, step: &Bound<PyAny>, reason: &str) -> PyResult<String> {
        self.describe.bind(step.py()).call1((step, reason))?.extract()
    }

    /// Whether `np.errstate` asks for more than a warning. Only NumPy can tell which step overflows or divides by zero.
    pub fn reports_float_errors(&self, py: Python) -> PyResult<bool> {
        let state = self.error_state.bind(py).call0()?;
        if let (last, answer) = &*lock(&self.last_error_state)
            && state.is(last)
        {
            return Ok(*answer);
        }
        let answer = self.reports_errors.bind(py).call0()?.is_truthy()?;
        let _last_goes_after_the_lock = std::mem::replace(&mut *lock(&self.last_error_state), (state.unbind(), answer));
        Ok(answer)
    }
}
