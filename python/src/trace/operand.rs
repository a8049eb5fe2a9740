//! The operands of a traced step.

use std::rc::Rc;

use exprbench::nodes::Type;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::Exactly;
use super::host::Host;
use super::memory::Memory;
use super::scalar::Number;
use super::value::Value;
use super::{Stop, Term, Trace, Traced, call};
use crate::operands::descriptor;

/// An array with fewer numbers costs less to copy than a kernel costs to start.
pub const LARGE_SAMPLES: usize = 1_024;

/// A value, or with a mask, its selection.
#[derive(Clone)]
pub struct Lazy {
    pub value: Rc<Value>,
    pub mask: Option<Rc<Value>>,
}

pub enum Operand {
    Array(Lazy),
    /// With its type, unless it is one of Python's.
    Scalar(Number, Option<Type>),
}

impl Operand {
    pub fn of(trace: &Rc<Trace>, object: &Bound<PyAny>) -> Traced<Self> {
        let py = object.py();
        if let Some(variable) = Term::variable(object) {
            if Rc::ptr_eq(&variable.trace, trace) {
                return Ok(Self::Array(variable.read(py)?));
            }
            return Self::of(trace, variable.array(py)?.as_any());
        }
        if let Some((number, dtype)) = Number::of(object) {
            return Ok(Self::Scalar(number, dtype));
        }
        if object.is_exact_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>() {
            let array = call::call(trace, Host::get(py).asarray.bind(py), &PyTuple::new(py, [object])?, None, None);
            return Self::of(trace, &array.map_err(|_| Stop::Escape("an operand is no array"))?);
        }
        if let Some(term) = trace.loaded(object)? {
            return Self::of(trace, &term);
        }
        match object.exactly::<PyUntypedArray>() {
            Some(array) if Memory::of(object).is_some() => {
                Ok(Self::Array(Lazy { value: trace.borrowed(array)?, mask: None }))
            }
            _ => Err(Stop::Escape("an operand is no plain array of numbers, or is empty")),
        }
    }

    /// What is assigned to an array of this type. NumPy checks each number of a list against it.
    pub fn assigned(trace: &Rc<Trace>, object: &Bound<PyAny>, dtype: Type) -> Traced<Self> {
        if (object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>())
            && Term::trace_among(object).is_none()
        {
            let py = object.py();
            trace.finish_write(py)?;
            let array = Host::get(py).asarray.bind(py).call1((object, descriptor(py, dtype.into())));
            return Self::of(trace, &array.map_err(|_| Stop::Escape("a list does not fit the type"))?);
        }
        Self::of(trace, object)
    }

    pub fn dtype(&self) -> Option<Type> {
        match self {
            Self::Array(lazy) => Some(lazy.value.dtype),
            Self::Scalar(_, dtype) => *dtype,
        }
    }

    pub fn lazy(&self) -> Option<&Lazy> {
        if let Self::Array(lazy) = self { Some(lazy) } else { None }
    }

    pub fn converted(&self, dtype: Type) -> Traced<Rc<Value>> {
        match self {
            Self::Array(Lazy { value, .. })
                if value.dtype.is_complex() && !dtype.is_complex() && dtype != Type::Bool =>
            {
                Err(Stop::Escape("imaginary parts would be lost"))
            }
            Self::Array(Lazy { value, .. }) => Ok(Rc::clone(value).converted(dtype)),
            Self::Scalar(number, _) => {
                Value::scalar(*number, dtype).ok_or(Stop::Escape("a scalar does not fit the type"))
            }
        }
    }
}

impl Trace {
    /// The present numbers of a plain array that the function can write unseen.
    pub fn borrowed(&self, array: &Bound<PyUntypedArray>) -> PyResult<Rc<Value>> {
        let stored = |array: &Bound<PyAny>| Value::stored(Memory::of(array).expect("it is a plain array"));
        if array.len() < LARGE_SAMPLES || self.is_model() {
            return Ok(stored(&array.call_method1(intern!(array.py(), "copy"), (intern!(array.py(), "K"),))?));
        }
        let value = stored(array);
        value.state().is_volatile = true;
        Ok(value)
    }

    /// The mask that selects from all the operands, if any does. Scalars go with any mask.
    pub fn common_mask<'a>(
        &self,
        py: Python,
        operands: impl IntoIterator<Item = &'a Lazy>,
    ) -> Traced<Option<Rc<Value>>> {
        let mut masks = operands.into_iter().filter(|lazy| lazy.value.layout.rank() > 0).map(|lazy| &lazy.mask);
        let Some(first) = masks.next() else { return Ok(None) };
        for other in masks {
            match (first, other) {
                (None, None) => {}
                (Some(first), Some(other)) if self.are_equal_masks(py, first, other)? => {}
                _ => return Err(Stop::Escape("the operands are not selected by the same mask")),
            }
        }
        Ok(first.clone())
    }

    pub fn are_equal_masks(&self, py: Python, a: &Rc<Value>, b: &Rc<Value>) -> PyResult<bool> {
        if a.is_same_as(b) {
            return Ok(true);
        }
        // A model is used on other parameters and data than these.
        if self.is_model() && (a.is_pending() || b.is_pending()) || a.layout.shape != b.layout.shape {
            return Ok(false);
        }
        let [a, b] = [a, b].map(|mask| self.memory_of(py, mask)?.array(py));
        Host::get(py).array_equal.bind(py).call1((a?, b?))?.is_truthy()
    }
}
