//! Follows a Python function: a copy of it runs, whose calls and loads come to the tracer. `hooks.py` makes the code.

use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFunction, PyList, PyTuple};

use super::cache::Cache;
use super::host::Host;
use super::{Exactly, Trace, call, lock};

type Object<'py> = Bound<'py, PyAny>;

/// A followed call uses the machine's stack, so a deeper one escapes.
const MOST_NESTED_CALLS: usize = 40;

/// By the address of the code.
static PLANS: LazyLock<Mutex<Cache<usize, Arc<Plan>>>> = LazyLock::new(Mutex::default);

/// What is known of a function's code.
pub struct Plan {
    code: Py<PyAny>,
    /// The package that it is installed with. The user's own code has none.
    pub library: Option<Arc<str>>,
    /// Whether only that package's own calls are followed into it.
    pub is_opaque: bool,
    /// Making it takes a fraction of a millisecond, which only a function that is followed pays.
    hooked: PyOnceLock<Option<Py<PyAny>>>,
}

impl Plan {
    pub fn of(function: &Bound<PyFunction>) -> PyResult<Arc<Self>> {
        let py = function.py();
        let code = function.getattr(intern!(py, "__code__"))?;
        let key = code.as_ptr().addr();
        if let Some(known) = lock(&PLANS).get(&key) {
            return Ok(known);
        }
        let (library, is_opaque): (Option<String>, _) =
            Host::get(py).library_of.bind(py).call1((function,))?.extract()?;
        let (code, library) = (code.unbind(), library.map(Arc::from));
        let plan = Arc::new(Self { code, library, is_opaque, hooked: PyOnceLock::new() });
        let _forgotten = lock(&PLANS).insert(key, Arc::clone(&plan));
        Ok(plan)
    }

    /// The code with hooks. Some code, such as a generator's, has none.
    pub fn hooked(&self, py: Python) -> PyResult<Option<&Py<PyAny>>> {
        if let Some(known) = self.hooked.get(py) {
            return Ok(known.as_ref());
        }
        let hooks = Hooks { library: self.library.clone() };
        let code = Host::get(py).hooked.bind(py).call1((&self.code, hooks))?.extract()?;
        Ok(self.hooked.get_or_init(py, || code).as_ref())
    }

    /// There is no result if the function cannot be followed.
    pub(super) fn run<'py>(
        &self,
        trace: &Rc<Trace>,
        function: &Bound<'py, PyFunction>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = function.py();
        let Some(code) = self.hooked(py)?.filter(|_| trace.nested_calls.get() < MOST_NESTED_CALLS) else {
            return Ok(None);
        };
        let [globals, defaults, closure, keyword_defaults] = [
            intern!(py, "__globals__"),
            intern!(py, "__defaults__"),
            intern!(py, "__closure__"),
            intern!(py, "__kwdefaults__"),
        ]
        .map(|name| function.getattr(name));
        let copy = function.get_type().call1((code, globals?, py.None(), unpacked(trace, defaults?)?, closure?))?;
        if let Some(defaults) = keyword_defaults?.exactly::<PyDict>() {
            copy.setattr(intern!(py, "__kwdefaults__"), trace.loaded_keywords(defaults)?)?;
        }
        trace.nested_calls.update(|calls| calls + 1);
        let outcome = copy.call(arguments, keywords);
        trace.nested_calls.update(|calls| calls - 1);
        outcome.map(Some)
    }
}

/// What followed code calls. Outside a trace, each does what the code did without it.
#[pyclass(frozen, module = "exprbench._core")]
struct Hooks {
    library: Option<Arc<str>>,
}

#[pymethods]
impl Hooks {
    #[pyo3(signature = (function, /, *arguments, **keywords))]
    fn call<'py>(
        &self,
        function: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        match Trace::running() {
            Some(trace) => call::call(&trace, function, arguments, keywords, self.library.as_ref()),
            None => function.call(arguments, keywords),
        }
    }

    /// `function(*arguments, **keywords)`.
    #[pyo3(signature = (function, arguments, keywords = None, /))]
    fn call_unpacked<'py>(
        &self,
        function: &Object<'py>,
        arguments: &Object<'py>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        self.call(function, &function.py().get_type::<PyTuple>().call1((arguments,))?.cast_into()?, keywords)
    }

    /// It is given each global, attribute and item that the code loads.
    #[pyo3(signature = (value, /))]
    fn load<'py>(&self, value: Object<'py>) -> PyResult<Object<'py>> {
        if Host::get(value.py()).is_inert(&value) {
            return Ok(value);
        }
        Ok(Trace::current().map(|trace| trace.loaded(&value)).transpose()?.flatten().unwrap_or(value))
    }

    /// It is given what the code is about to unpack.
    #[pyo3(signature = (values, /))]
    fn unpack<'py>(&self, values: Object<'py>) -> PyResult<Object<'py>> {
        Trace::current().map_or(Ok(values.clone()), |trace| unpacked(&trace, values))
    }
}

fn unpacked<'py>(trace: &Trace, values: Object<'py>) -> PyResult<Object<'py>> {
    match (values.cast::<PyTuple>(), values.exactly::<PyList>()) {
        (Ok(tuple), _) => Ok(trace.loaded_items(tuple)?.into_any()),
        (_, Some(list)) => Ok(trace.loaded_items(&list.to_tuple())?.into_any()),
        _ => Ok(values),
    }
}
