//! A call's array arguments. Each has one term, which the function gets by whichever name it reaches the array.

use std::rc::Rc;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::host::Host;
use super::memory::{Extent, Memory, extent_of, overlap};
use super::value::Value;
use super::variable::Variable;
use super::{Exactly, Term, Trace, nested};
use crate::operands::List;

type Object<'py> = Bound<'py, PyAny>;

/// Each load of an array searches them. Any further arrays count as globals would.
const MOST_ARGUMENTS: usize = 64;

pub struct Argument {
    array: Py<PyAny>,
    term: Py<PyAny>,
    extent: Extent,
}

/// The terms hold the trace that holds them, until this is dropped.
pub struct Registration<'a>(&'a Trace);

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let _terms_go_after_the_borrow = std::mem::take(&mut self.0.records().arguments);
    }
}

impl Trace {
    /// Finds the arrays among the arguments, and in their tuples, lists and dicts. Those containers are not changed.
    pub fn register_arguments<'py>(
        self: &Rc<Self>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Registration<'_>> {
        let (registration, mut outcome) = (Registration(self), Ok(()));
        for all in [Some(arguments.as_any()), keywords.map(Bound::as_any)].into_iter().flatten() {
            nested::any(all, &mut |object| {
                self.register_argument(object).map_err(|error| outcome = Err(error)).is_err()
            });
        }
        outcome.map(|()| registration)
    }

    fn register_argument(self: &Rc<Self>, object: &Object) -> PyResult<()> {
        let Some(array) = object.exactly::<PyUntypedArray>() else { return self.loaded(object).map(drop) };
        let is_full = self.records().arguments.len() == MOST_ARGUMENTS;
        if is_full || array.ndim() == 0 || array.is_empty() || self.term_of(object).is_some() {
            return Ok(());
        }
        let Some(memory) = Memory::of(object) else {
            return self.note_escape(&array.dtype(), "no kernel takes an argument of this type");
        };
        let (array, extent) = (object.clone().unbind(), memory.extent());
        let term = Term::of(object.py(), Variable::stored(self, Value::stored(memory)))?.unbind();
        self.records().arguments.push(Argument { array, term, extent });
        Ok(())
    }

    pub fn term_of<'py>(&self, array: &Object<'py>) -> Option<Object<'py>> {
        let records = self.records();
        records.arguments.iter().find(|known| known.array.is(array)).map(|known| known.term.bind(array.py()).clone())
    }

    pub fn overlaps_an_argument(&self, extent: &Extent) -> bool {
        self.records().arguments.iter().any(|known| overlap(&known.extent, extent))
    }

    /// Learns that the function has got hold of a value. If that is an argument, it gives the term to use instead.
    pub fn loaded<'py>(&self, value: &Object<'py>) -> PyResult<Option<Object<'py>>> {
        if !self.is_open() {
            return Ok(None);
        }
        let Some(array) = value.exactly::<PyUntypedArray>() else {
            if Host::get(value.py()).is_foreign_array(value)? {
                self.give_up(value)?;
            }
            return Ok(None);
        };
        let term = self.term_of(value);
        if term.is_none() && self.overlaps_an_argument(&extent_of(array)) {
            self.expose(value.py(), extent_of(array))?;
        }
        Ok(term)
    }

    /// A method that is not followed may write to an argument that its object holds.
    pub fn prepare_for_method_of(&self, object: &Object) -> PyResult<()> {
        let host = Host::get(object.py());
        if host.is_inert(object) || object.is_exact_instance_of::<PyUntypedArray>() || host.is_numpy_scalar(object) {
            return Ok(());
        }
        let extents = List::from_iter(self.records().arguments.iter().map(|known| known.extent.clone()));
        extents.iter().try_for_each(|extent| self.compute_readers(object.py(), extent))
    }

    pub fn loaded_items<'py>(&self, values: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
        let host = Host::get(values.py());
        if values.iter_borrowed().all(|value| host.is_inert(&value)) {
            return Ok(values.clone());
        }
        let items = values.iter().map(|value| Ok(self.loaded(&value)?.unwrap_or(value)));
        PyTuple::new(values.py(), items.collect::<PyResult<List<_>>>()?)
    }

    pub fn loaded_keywords<'py>(&self, values: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        let own = PyDict::new(values.py());
        for (name, value) in values {
            own.set_item(name, self.loaded(&value)?.unwrap_or(value))?;
        }
        Ok(own)
    }
}
