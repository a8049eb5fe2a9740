//! What a function can reach besides its terms, which is looked over before it runs.
//!
//! An argument that is also a global or an attribute can be written under that name, unseen. And another library's
//! array would take a term for a real one.

use std::rc::Rc;

use numpy::PyUntypedArray;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::Exactly;
use super::host::Host;
use super::memory::{extent_of, overlap};
use super::{Trace, nested};

/// The most objects that are looked at for one function.
const MOST_OBJECTS: usize = 256;

pub struct Reach<'a> {
    trace: &'a Rc<Trace>,
    /// The attributes that the function names. It cannot reach an object's others.
    attributes: &'a [Py<PyString>],
    objects_left: usize,
}

impl<'a> Reach<'a> {
    pub fn new(trace: &'a Rc<Trace>, attributes: &'a [Py<PyString>]) -> Self {
        Self { trace, attributes, objects_left: 0 }
    }

    pub fn variables(
        &mut self,
        globals: &Bound<PyDict>,
        names: &[Py<PyString>],
        closure: &Bound<PyAny>,
    ) -> PyResult<()> {
        for name in names {
            globals.get_item(name)?.map(|value| self.visit(&value)).transpose()?;
        }
        for cell in closure.cast::<PyTuple>().into_iter().flatten() {
            cell.getattr(intern!(cell.py(), "cell_contents")).ok().map(|value| self.visit(&value)).transpose()?;
        }
        Ok(())
    }

    pub fn visit(&mut self, object: &Bound<PyAny>) -> PyResult<()> {
        self.objects_left = MOST_OBJECTS;
        self.within(object, 0)
    }

    fn within(&mut self, object: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        let mut outcome = Ok(());
        nested::any(object, &mut |item| {
            outcome = self.look_at(item, depth);
            self.objects_left = self.objects_left.saturating_sub(1);
            outcome.is_err() || self.objects_left == 0
        });
        outcome
    }

    fn look_at(&mut self, object: &Bound<PyAny>, depth: usize) -> PyResult<()> {
        let (py, host) = (object.py(), Host::get(object.py()));
        if let Some(array) = object.exactly::<PyUntypedArray>() {
            let extent = extent_of(array);
            let is_argument = self.trace.records().arguments.iter().any(|argument| overlap(argument, &extent));
            return if is_argument { self.trace.expose(py, extent) } else { Ok(()) };
        }
        if host.is_inert(object) || !self.trace.is_open() {
            return Ok(());
        }
        if host.is_foreign_array(object)? {
            return self.trace.give_up(object);
        }
        let Some(own) = object.getattr(intern!(py, "__dict__")).ok().filter(|_| depth < nested::MOST_DEPTH) else {
            return Ok(());
        };
        for name in self.attributes {
            let value = own.cast::<PyDict>().ok().map(|own| own.get_item(name)).transpose()?.flatten();
            value.map(|value| self.within(&value, depth + 1)).transpose()?;
        }
        Ok(())
    }
}
