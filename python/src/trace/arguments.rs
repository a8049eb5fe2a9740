//! A call's arguments as terms, and its terms as arrays again.

use std::rc::Rc;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::Exactly;
use super::escape::Arguments;
use super::host::Host;
use super::memory::Memory;
use super::value::Value;
use super::variable::Variable;
use super::{Term, Trace, nested};
use crate::operands::List;

/// The caller's list or dict of arrays. The function gets a copy, as other threads must not find terms in it.
struct Container<'py> {
    original: Bound<'py, PyAny>,
    copy: Bound<'py, PyAny>,
    /// The original's items when the call began.
    before: Bound<'py, PyAny>,
}

#[derive(Default)]
pub struct Containers<'py>(Vec<Container<'py>>);

struct Wrapper<'a, 'py> {
    trace: &'a Rc<Trace>,
    /// An array that is given twice is one term.
    terms: List<[Bound<'py, PyAny>; 2]>,
    containers: Containers<'py>,
}

pub fn as_terms<'py>(
    trace: &Rc<Trace>,
    arguments: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<(Arguments<'py>, Containers<'py>)> {
    let mut wrapper = Wrapper { trace, terms: List::new(), containers: Containers::default() };
    let arguments = nested::replace(arguments, &mut |object: &_| wrapper.stand_in(object))?.cast_into()?;
    let keywords = keywords.map(PyDictMethods::copy).transpose()?;
    if let Some(keywords) = &keywords {
        nested::replace_items(keywords, &mut |object: &_| wrapper.stand_in(object), 0)?;
    }
    Ok(((arguments, keywords), wrapper.containers))
}

impl<'py> Wrapper<'_, 'py> {
    fn stand_in(&mut self, object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if let Some(array) = object.exactly::<PyUntypedArray>() {
            return if array.ndim() == 0 || array.is_empty() { Ok(None) } else { self.term(object) };
        }
        if !object.is_exact_instance_of::<PyList>() && !object.is_exact_instance_of::<PyDict>() {
            return Ok(None);
        }
        if let Some(known) = self.containers.0.iter().find(|known| known.original.is(object)) {
            return Ok(Some(known.copy.clone()));
        }
        if !nested::any(object, &mut |item| item.is_exact_instance_of::<PyUntypedArray>()) {
            return Ok(Some(object.clone()));
        }
        let [copy, before] = [(); 2].map(|()| object.call_method0(intern!(object.py(), "copy")));
        let copy = copy?;
        self.containers.0.push(Container { original: object.clone(), copy: copy.clone(), before: before? });
        nested::replace_items(&copy, &mut |item: &_| self.stand_in(item), 0)?;
        Ok(Some(copy))
    }

    fn term(&mut self, array: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        if let Some([_, term]) = self.terms.iter().find(|[known, _]| known.is(array)) {
            return Ok(Some(term.clone()));
        }
        let Some(memory) = Memory::of(array) else {
            self.trace.note_escape(&array.getattr("dtype")?, "no kernel takes an argument of this type")?;
            // It may be another view of an argument that is traced.
            return self.trace.expose(array.py(), super::memory::extent_of(array.cast()?)).map(|()| None);
        };
        self.trace.records().arguments.push(memory.extent());
        let term = Term::of(array.py(), Variable::stored(self.trace, Value::stored(memory)))?;
        self.terms.push([array.clone(), term.clone()]);
        Ok(Some(term))
    }
}

impl<'py> Containers<'py> {
    /// The object with arrays for its terms, and with the caller's containers for their copies.
    pub fn real(&self, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        nested::replace(object, &mut |object: &_| self.original_of(object))
    }

    fn original_of(&self, object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        match Term::variable(object) {
            Some(variable) => Ok(Some(variable.array(object.py())?.into_any())),
            None => Ok(self.0.iter().find(|known| known.copy.is(object)).map(|known| known.original.clone())),
        }
    }

    /// Makes the function's changes to the copies in the originals.
    pub fn write_back(&self) -> PyResult<()> {
        for Container { original, copy, before } in &self.0 {
            nested::replace_items(copy, &mut |object: &_| self.original_of(object), 0)?;
            Host::get(copy.py()).write_back.bind(copy.py()).call1((original, before, copy))?;
        }
        Ok(())
    }

    /// The pairs of a copy and its original, for copies that the function has kept.
    pub fn kept(self) -> Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let is_kept = |known: &Container| super::memory::reference_count(&known.copy) > 1;
        self.0.into_iter().filter(is_kept).map(|known| (known.copy, known.original)).collect()
    }
}
