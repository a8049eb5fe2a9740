//! Assignments. One to a pending array only replaces its value, and one to memory becomes a [`Write`].

use std::rc::Rc;

use exprbench::nodes::Type;
use pyo3::prelude::*;

use super::memory::Memory;
use super::operand::{Lazy, Operand};
use super::ufunc::lanes_of;
use super::value::Value;
use super::variable::{Contents, Variable};
use super::write::Write;
use super::{Stop, Term, Trace, Traced};

const MISFIT: Stop = Stop::Escape("the shapes do not broadcast");

/// An array that is written: a whole variable or a selection, and no view of a pending one.
pub struct Target {
    variable: Rc<Variable>,
    /// Whether the function has the real array.
    is_real: bool,
}

impl Target {
    pub fn of(trace: &Rc<Trace>, object: &Bound<PyAny>) -> Traced<Self> {
        let py = object.py();
        let term = trace.loaded(object)?;
        let object = term.as_ref().unwrap_or(object);
        match Term::variable(object) {
            Some(variable) if Rc::ptr_eq(&variable.trace, trace) => Self::new(py, Rc::clone(variable)),
            _ => {
                let memory = Memory::of(object).ok_or(Stop::Escape("the target is no plain array of numbers"))?;
                Ok(Self { is_real: true, ..Self::new(py, Variable::stored(trace, Value::stored(memory)))? })
            }
        }
    }

    pub fn new(py: Python, variable: Rc<Variable>) -> Traced<Self> {
        variable.trace.finish_write(py)?;
        if variable.rank() == 0 {
            return Err(Stop::Escape("the target has no axes"));
        }
        if matches!(variable.contents(), Contents::View { .. }) {
            variable.memory(py)?;
        }
        if !variable.is_pending() && !variable.memory(py)?.is_writable(py) {
            return Err(Stop::Escape("the target is read-only"));
        }
        Ok(Self { variable, is_real: false })
    }

    pub fn dtype(&self) -> Type {
        self.variable.dtype()
    }

    fn held(&self) -> Lazy {
        match self.variable.contents() {
            Contents::Whole(value) => Lazy { value, mask: None },
            Contents::Selection { value, mask } => Lazy { value, mask: Some(mask) },
            Contents::View { .. } => unreachable!("a target's view is stored"),
        }
    }

    /// `target[...] = source`.
    pub fn assign(&self, py: Python, source: &Operand) -> Traced<()> {
        let held = self.held();
        self.variable.trace.common_mask(py, source.lazy().into_iter().chain([&held]))?;
        self.put(py, source.converted(self.dtype())?)
    }

    /// `target[...] = where(condition, source, target)`.
    pub fn assign_where(&self, py: Python, condition: &Operand, source: &Operand) -> Traced<()> {
        let held = self.held();
        self.variable.trace.common_mask(py, [condition.lazy(), source.lazy(), Some(&held)].into_iter().flatten())?;
        self.put_where(py, condition.converted(Type::Bool)?, source)
    }

    /// `target[mask] = source`, for a scalar or a selection by that mask. The mask is of the target's whole shape.
    pub fn assign_masked(&self, py: Python, mask: Rc<Value>, source: &Operand) -> Traced<()> {
        let selected = Lazy { value: Rc::clone(&mask), mask: Some(Rc::clone(&mask)) };
        self.variable.trace.common_mask(py, source.lazy().into_iter().chain([&selected]))?;
        self.put_where(py, mask, source)
    }

    fn put_where(&self, py: Python, condition: Rc<Value>, source: &Operand) -> Traced<()> {
        let (old, dtype) = (self.held().value, self.dtype());
        let new = source.converted(dtype)?;
        if ![&condition, &new].iter().all(|value| value.layout.broadcasts_to(&old.layout.shape)) {
            return Err(MISFIT);
        }
        let (layout, lanes) = (old.layout.of_copy(), lanes_of(dtype));
        let chosen = Value::apply("where", lanes, layout, &[condition, new.converted(lanes), old.converted(lanes)]);
        self.put(py, chosen.converted(dtype))
    }

    fn put(&self, py: Python, new: Rc<Value>) -> Traced<()> {
        let Lazy { value: old, mask } = self.held();
        if !new.layout.broadcasts_to(&old.layout.shape) {
            return Err(MISFIT);
        }
        match old.memory() {
            Some(target) if mask.is_none() => self.variable.trace.write(py, Write { target, new }, self.is_real)?,
            _ => self.variable.replace(py, Lazy { value: new.copied(old.dtype, old.layout.of_copy()), mask })?,
        }
        Ok(())
    }
}
