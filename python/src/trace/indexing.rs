//! `array[key]`, and assignment to it.

use std::rc::Rc;

use exprbench::nodes::Type;
use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::memory::{MOST_AXES, extent_of};
use super::operand::{Lazy, Operand};
use super::target::Target;
use super::value::Value;
use super::variable::Variable;
use super::window::Window;
use super::{Exactly, Stop, Term, Traced};

const FANCY: Stop = Stop::Escape("the index is neither basic nor a mask of the array's shape");

enum Index {
    /// A view of this variable.
    View(Rc<Variable>, Window),
    /// One number or none, which is no work for a kernel.
    Element,
    /// Of the shape of the variable's whole value. It includes the mask that selected the variable.
    Mask(Rc<Value>),
}

fn index(variable: &Rc<Variable>, key: &Bound<PyAny>) -> Traced<Index> {
    let (py, trace) = (key.py(), &variable.trace);
    if !trace.is_open() {
        return Err(Stop::Escape("tracing has ended"));
    }
    let sole = key.exactly::<PyTuple>().filter(|tuple| tuple.len() == 1).map(|tuple| tuple.get_item(0)).transpose()?;
    let key = sole.as_ref().filter(|sole| !sole.is_instance_of::<PyTuple>()).unwrap_or(key);
    if Term::variable(key).is_none() && !key.is_exact_instance_of::<PyUntypedArray>() {
        let (base, window) = variable.window().ok_or(Stop::Escape("it indexes a mask's selection"))?;
        let window = window.indexed(key).ok_or(FANCY)?;
        return match &window.shape()[..] {
            shape if shape.is_empty() || shape.contains(&0) => Ok(Index::Element),
            shape if shape.len() > MOST_AXES => Err(Stop::Escape("it has too many axes")),
            _ => Ok(Index::View(base, window)),
        };
    }
    let (Operand::Array(key), own) = (Operand::of(trace, key)?, variable.read(py)?) else { return Err(FANCY) };
    if key.value.dtype != Type::Bool || key.value.layout.shape != own.value.layout.shape {
        return Err(FANCY);
    }
    Ok(Index::Mask(match trace.common_mask(py, [&own, &key])? {
        Some(outer) => Value::apply("logical_and", Type::Bool, outer.layout.of_copy(), &[outer, key.value]),
        None => key.value,
    }))
}

pub fn get<'py>(variable: &Rc<Variable>, key: &Bound<'py, PyAny>) -> Traced<Bound<'py, PyAny>> {
    let (py, trace) = (key.py(), &variable.trace);
    let found = match index(variable, key)? {
        Index::View(base, window) => base.view(py, window)?,
        Index::Mask(mask) => Variable::new(py, trace, Lazy { mask: Some(mask), ..variable.read(py)? })?,
        Index::Element => {
            trace.count_element(py)?;
            let element = variable.array(py)?.get_item(key)?;
            if let Ok(view) = element.cast::<PyUntypedArray>() {
                trace.expose(py, extent_of(view))?;
            }
            return Ok(element);
        }
    };
    Ok(Term::of(py, found)?)
}

pub fn set(variable: &Rc<Variable>, key: &Bound<PyAny>, source: &Bound<PyAny>) -> Traced<()> {
    let (py, trace) = (key.py(), &variable.trace);
    match index(variable, key)? {
        Index::View(base, window) => {
            let is_whole = base.shape().is_some_and(|shape| window == Window::whole(&shape));
            let target = Target::new(py, if is_whole { base } else { base.view(py, window)? })?;
            target.assign(py, &Operand::of(trace, source)?)
        }
        Index::Mask(mask) => {
            Target::new(py, Rc::clone(variable))?.assign_masked(py, mask, &Operand::of(trace, source)?)
        }
        Index::Element => {
            let array = variable.array(py)?;
            let real = Term::variable(source).map(|source| source.array(py)).transpose()?;
            trace.compute_readers(py, &extent_of(&array))?;
            Ok(array.set_item(key, real.as_ref().map_or(source, Bound::as_any))?)
        }
    }
}
