//! Finds `evaluate`'s variables and the program for their types, which in Python would outlast a short formula.

use std::sync::{Mutex, MutexGuard, PoisonError};

use exprbench::{Dtype, Reduction, View};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyString};

use crate::calls;
use crate::operands::{Array, List, dtype_of, number};
use crate::program::Program;

/// A text is rarely evaluated on more sets of types than this, and starts afresh if it is.
const MOST_PROGRAMS: usize = 16;

/// What to do with values of these types.
struct Kept {
    dtypes: Vec<Dtype>,
    program: Py<Program>,
    /// With its axis.
    reduction: Option<(Reduction, Option<usize>)>,
}

/// The names in a text, and the programs that take their values as they are.
#[pyclass(frozen, module = "exprbench._core")]
pub struct Variables {
    names: Vec<Py<PyString>>,
    programs: Mutex<Vec<Kept>>,
}

/// What NumPy makes an array of without a choice.
enum Value<'py> {
    Array(Array<'py>),
    Float(f64),
    Integer(i64),
    Bool(bool),
}

impl<'py> Value<'py> {
    #[inline(always)]
    fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        if let Some(array) = Array::of(object) {
            Some(Self::Array(array))
        } else if object.is_exact_instance_of::<PyInt>() {
            object.extract().ok().map(Self::Integer)
        } else if let Ok(truth) = object.cast_exact::<PyBool>() {
            Some(Self::Bool(truth.is_true()))
        } else {
            number(object).map(Self::Float)
        }
    }

    fn dtype(&self) -> Dtype {
        match self {
            Self::Array(array) => array.dtype,
            Self::Float(_) => Dtype::of::<f64>(),
            Self::Integer(_) => Dtype::of::<i64>(),
            Self::Bool(_) => Dtype::of::<bool>(),
        }
    }

    #[inline(always)]
    fn view(&self) -> View<'_> {
        match self {
            Self::Array(array) => array.view(),
            Self::Float(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Bool(value) => value.into(),
        }
    }
}

#[pymethods]
impl Variables {
    #[new]
    fn new(py: Python, names: Vec<String>) -> Self {
        Self {
            names: names.iter().map(|name| PyString::intern(py, name).unbind()).collect(),
            programs: Mutex::default(),
        }
    }

    /// The value of each name.
    fn look_up<'py>(&self, first: &Bound<'py, PyAny>, second: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let (py, mut values) = (first.py(), List::new());
        for name in &self.names {
            // An exception for each global would cost more than the rest.
            let local = match first.cast_exact::<PyDict>() {
                Ok(scope) => scope.get_item(name)?,
                Err(_) => match first.get_item(name) {
                    Err(error) if error.is_instance_of::<PyKeyError>(py) => None,
                    found => Some(found?),
                },
            };
            values.push(local.map_or_else(|| second.get_item(name), Ok)?);
        }
        PyList::new(py, &values)
    }

    /// From now on, `result` uses this program for values of these types. A reduction has a name and an axis.
    fn keep(
        &self,
        dtypes: Vec<Bound<PyArrayDescr>>,
        program: Py<Program>,
        reduction: Option<(String, Option<usize>)>,
    ) -> PyResult<()> {
        let reduction = reduction.map(|(name, axis)| calls::reduction(&name).map(|own| (own, axis))).transpose()?;
        let Some(dtypes) = dtypes.iter().map(dtype_of).collect() else { return Ok(()) };
        let mut programs = self.programs();
        if programs.iter().all(|kept| kept.dtypes != dtypes) {
            if programs.len() >= MOST_PROGRAMS {
                programs.clear();
            }
            programs.push(Kept { dtypes, program, reduction });
        }
        Ok(())
    }

    /// For a list of the values, or a dict that has them all. None unless a program is kept for them.
    fn result<'py>(&self, given: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyUntypedArray>>> {
        let (py, mut values, mut views) = (given.py(), List::new(), List::new());
        for (place, name) in self.names.iter().enumerate() {
            let object = match given.cast_exact::<PyDict>() {
                Ok(scope) => scope.get_item(name)?,
                Err(_) => Some(given.cast_exact::<PyList>()?.get_item(place)?),
            };
            let Some(value) = object.as_ref().and_then(Value::of) else { return Ok(None) };
            values.push(value);
        }
        values.iter().for_each(|value| views.push(value.view()));
        let fits = |kept: &&Kept| kept.dtypes.iter().copied().eq(values.iter().map(Value::dtype));
        let found = self.programs().iter().find(fits).map(|kept| (kept.program.clone_ref(py), kept.reduction));
        found.map(|(program, reduction)| calls::array_of_views(program.get(), py, &views, reduction)).transpose()
    }
}

impl Variables {
    fn programs(&self) -> MutexGuard<'_, Vec<Kept>> {
        self.programs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
