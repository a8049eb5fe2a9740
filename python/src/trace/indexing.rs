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
    /// A mask of its first axes only, with a new axis for each of the others.
    Rows { mask: Rc<Value>, other_axes: usize },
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
    let (covered, shape) = (&key.value.layout.shape, &own.value.layout.shape);
    if key.value.dtype != Type::Bool || covered.is_empty() || !shape.starts_with(covered) {
        return Err(FANCY);
    }
    if covered != shape {
        (key.mask.is_none() && own.mask.is_none()).then_some(()).ok_or(FANCY)?;
        let other_axes = shape.len() - covered.len();
        return Ok(Index::Rows {
            mask: key.value.through(py, &Window::whole(covered).padded(other_axes))?,
            other_axes,
        });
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
        Index::Rows { .. } => return Err(FANCY),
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
            target.assign(py, &Operand::assigned(trace, source, variable.dtype())?)
        }
        Index::Mask(mask) => Target::new(py, Rc::clone(variable))?.assign_masked(
            py,
            mask,
            &Operand::assigned(trace, source, variable.dtype())?,
        ),
        Index::Rows { mask, other_axes } => {
            let source = Operand::assigned(trace, source, variable.dtype())?;
            // Only a source that is the same for each row needs no count of the rows.
            source.lazy().is_none_or(|lazy| lazy.value.layout.rank() <= other_axes).then_some(()).ok_or(FANCY)?;
            let mask = Operand::Array(Lazy { value: mask, mask: None });
            Target::new(py, Rc::clone(variable))?.assign_where(py, &mask, &source)
        }
        Index::Element => {
            let array = variable.array(py)?;
            let real = Term::variable(source).map(|source| source.array(py)).transpose()?;
            trace.compute_readers(py, &extent_of(&array))?;
            Ok(array.set_item(key, real.as_ref().map_or(source, Bound::as_any))?)
        }
    }
}
