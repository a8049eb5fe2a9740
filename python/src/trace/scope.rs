//! Runs a Python function so that its calls come to the tracer, with nothing patched.
//!
//! NumPy's protocols miss `asarray`, `zeros` and all other libraries' functions. So a copy of the function runs, in
//! which each name that is only ever called gives a [`Callee`]. `scope.py` finds those names.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::{LazyLock, Mutex};

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFunction, PyList, PyString, PyTuple};
use pyo3::{PyTypeCheck, intern};

use super::cache::Cache;
use super::host::Host;
use super::reach::Reach;
use super::{Term, Trace, call, lock, nested};

/// By the addresses of a function's code and of its globals.
static PLANS: LazyLock<Mutex<Cache<[usize; 2], Arc<Plan>>>> = LazyLock::new(Mutex::default);

pub struct Plan {
    code: Py<PyAny>,
    globals: Py<PyDict>,
    pub library: Option<Arc<str>>,
    /// Whether the library is one whose functions are never followed from outside.
    pub is_opaque: bool,
    /// Finding them takes a fraction of a millisecond, which only a function that is followed pays.
    uses: PyOnceLock<Uses>,
}

/// `scope.Uses` describes the fields.
#[derive(FromPyObject)]
struct Uses {
    scope: Option<Py<PyAny>>,
    cells: Vec<(usize, Py<PyDict>)>,
    parameters: Vec<(Option<usize>, Py<PyString>, Py<PyDict>)>,
    globals: Vec<Py<PyString>>,
    attributes: Vec<Py<PyString>>,
    needs_real_arrays: bool,
}

impl Plan {
    pub fn of(function: &Bound<PyFunction>) -> PyResult<Arc<Self>> {
        let py = function.py();
        let [code, globals] = [intern!(py, "__code__"), intern!(py, "__globals__")].map(|name| function.getattr(name));
        let (code, globals) = (code?, globals?.cast_into::<PyDict>()?);
        let key = [code.as_ptr().addr(), globals.as_ptr().addr()];
        if let Some(known) = lock(&PLANS).get(&key) {
            return Ok(known);
        }
        let (library, is_opaque): (Option<String>, _) =
            Host::get(py).library_of.bind(py).call1((function,))?.extract()?;
        let (code, globals, library) = (code.unbind(), globals.unbind(), library.map(Arc::from));
        let plan = Arc::new(Self { code, globals, library, is_opaque, uses: PyOnceLock::new() });
        let _forgotten = lock(&PLANS).insert(key, Arc::clone(&plan));
        Ok(plan)
    }

    pub fn prepare(&self, function: &Bound<PyFunction>) -> PyResult<()> {
        self.uses(function).map(drop)
    }

    fn uses(&self, function: &Bound<PyFunction>) -> PyResult<&Uses> {
        let py = function.py();
        if let Some(known) = self.uses.get(py) {
            return Ok(known);
        }
        let found = Host::get(py).uses_of.bind(py).call1((function, self.library.as_deref()))?.extract()?;
        Ok(self.uses.get_or_init(py, || found))
    }

    /// There is no result if the function must have real arrays.
    pub(super) fn run<'py>(
        &self,
        trace: &Rc<Trace>,
        function: &Bound<'py, PyFunction>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, uses) = (function.py(), self.uses(function)?);
        let closure = function.getattr(intern!(py, "__closure__"))?;
        let mut reach = Reach::new(trace, &uses.attributes);
        reach.variables(self.globals.bind(py), &uses.globals, &closure)?;
        [Some(arguments.as_any()), keywords.map(Bound::as_any)]
            .iter()
            .flatten()
            .try_for_each(|all| reach.visit(all))?;
        if uses.needs_real_arrays || !trace.is_open() {
            return Ok(None);
        }
        let copy = self.copy_of(function, uses, closure)?;
        if uses.parameters.is_empty() {
            return copy.call(arguments, keywords).map(Some);
        }
        let (arguments, keywords) = (arguments.to_list(), keywords.map(PyDictMethods::copy).transpose()?);
        for (position, name, paths) in &uses.parameters {
            let stand_in = |given| Callee::unless_term(given, Some(paths.bind(py)), self.library.as_ref());
            if let Some(position) = position.filter(|&position| position < arguments.len()) {
                arguments.set_item(position, stand_in(arguments.get_item(position)?)?)?;
            } else if let Some(keywords) = &keywords
                && let Some(given) = keywords.get_item(name)?
            {
                keywords.set_item(name, stand_in(given)?)?;
            }
        }
        copy.call(arguments.to_tuple(), keywords.as_ref()).map(Some)
    }

    fn copy_of<'py>(
        &self,
        function: &Bound<'py, PyFunction>,
        uses: &Uses,
        mut closure: Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = function.py();
        if uses.scope.is_none() && uses.cells.is_empty() {
            return Ok(function.clone().into_any());
        }
        if !uses.cells.is_empty() {
            let cells: Bound<PyList> = closure.cast::<PyTuple>()?.to_list();
            for (place, paths) in &uses.cells {
                let (target, library) = (Target::Cell(cells.get_item(*place)?.unbind()), self.library.clone());
                let callee = Callee { target, paths: Some(paths.clone_ref(py)), library };
                cells.set_item(*place, Host::get(py).cell.bind(py).call1((callee,))?)?;
            }
            closure = cells.to_tuple().into_any();
        }
        let globals = uses.scope.as_ref().unwrap_or(self.globals.as_any());
        let defaults = function.getattr(intern!(py, "__defaults__"))?;
        let copy = function.get_type().call1((&self.code, globals, py.None(), defaults, closure))?;
        let keyword_defaults = function.getattr(intern!(py, "__kwdefaults__"))?;
        if !keyword_defaults.is_none() {
            copy.setattr(intern!(py, "__kwdefaults__"), keyword_defaults)?;
        }
        Ok(copy)
    }
}

/// Looks up a function's global names, in its real globals and at each use.
#[pyclass(frozen, module = "exprbench._core")]
pub struct Resolver {
    pub globals: Py<PyDict>,
    pub builtins: Py<PyDict>,
    pub paths: Py<PyDict>,
    pub library: Option<Arc<str>>,
}

#[pymethods]
impl Resolver {
    fn look_up<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, library) = (name.py(), self.library.as_ref());
        if let Some(value) = self.globals.bind(py).get_item(name)? {
            return Callee::along(self.paths.bind(py), name, value, library);
        }
        let builtin =
            self.builtins.bind(py).get_item(name)?.ok_or_else(|| PyKeyError::new_err(name.clone().unbind()))?;
        // Most builtins take terms as they are, and some look at their caller's frame.
        if self.paths.bind(py).contains(name)? { Callee::unless_term(builtin, None, library) } else { Ok(builtin) }
    }
}

enum Target {
    Object(Py<PyAny>),
    /// A variable of an enclosing function, which is read at each use.
    Cell(Py<PyAny>),
}

/// Stands in for an object that the function only calls, or takes attributes of.
#[pyclass(frozen, module = "exprbench._core")]
pub struct Callee {
    target: Target,
    /// Its attributes that need a stand-in as well.
    paths: Option<Py<PyDict>>,
    library: Option<Arc<str>>,
}

impl Callee {
    /// The value of a name, or its stand-in if the name is among the paths.
    fn along<'py>(
        paths: &Bound<'py, PyDict>,
        name: &Bound<'py, PyAny>,
        value: Bound<'py, PyAny>,
        library: call::Library,
    ) -> PyResult<Bound<'py, PyAny>> {
        match paths.get_item(name)? {
            Some(further) => Self::unless_term(value, further.cast().ok(), library),
            None => Ok(value),
        }
    }

    /// With no paths the function may keep the value, so that only one with a rule gets a stand-in.
    fn unless_term<'py>(
        value: Bound<'py, PyAny>,
        paths: Option<&Bound<'py, PyDict>>,
        library: call::Library,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = value.py();
        let has_rule = |trace: Rc<Trace>| Host::get(py).rule(&value, trace.is_model()).is_some();
        if Term::variable(&value).is_some() || paths.is_none() && !Trace::current().is_some_and(has_rule) {
            return Ok(value);
        }
        let (target, paths) = (Target::Object(value.unbind()), paths.map(|paths| paths.clone().unbind()));
        Ok(Bound::new(py, Self { target, paths, library: library.cloned() })?.into_any())
    }

    fn target<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match &self.target {
            Target::Object(object) => Ok(object.bind(py).clone()),
            Target::Cell(cell) => cell.bind(py).getattr(intern!(py, "cell_contents")),
        }
    }

    pub fn target_of<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        object.cast_exact::<Self>().ok().map(|callee| callee.get().target(object.py())).transpose()
    }

    /// The arguments without stand-ins. In a model `float` has one, and may be passed as a dtype.
    pub(super) fn targets<'py, T: PyTypeCheck>(trace: &Trace, arguments: &Bound<'py, T>) -> PyResult<Bound<'py, T>> {
        if !trace.is_model() {
            return Ok(arguments.clone());
        }
        Ok(nested::replace(arguments.as_any(), &mut Self::target_of)?.cast_into()?)
    }
}

#[pymethods]
impl Callee {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let target = self.target(arguments.py())?;
        match Trace::current().or_else(|| Term::trace_among(arguments)) {
            Some(trace) => call::call(&trace, &target, arguments, keywords, self.library.as_ref()),
            None => target.call(arguments, keywords),
        }
    }

    fn __getattribute__<'py>(&self, name: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        let value = self.target(name.py())?.getattr(name)?;
        match &self.paths {
            Some(paths) => Self::along(paths.bind(name.py()), name, value, self.library.as_ref()),
            None => Ok(value),
        }
    }

    fn __setattr__(&self, name: &Bound<PyString>, value: &Bound<PyAny>) -> PyResult<()> {
        self.target(name.py())?.setattr(name, value)
    }

    fn __instancecheck__(&self, object: &Bound<PyAny>) -> PyResult<bool> {
        object.is_instance(&self.target(object.py())?)
    }
}
