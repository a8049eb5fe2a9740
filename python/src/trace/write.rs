//! Writes. One to a pending array only replaces its value. One to memory happens at once, after its readers.

use std::sync::Arc;

use exprbench::nodes::Type;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

use super::compute::Values;
use super::memory::{Extent, Memory, overlap};
use super::operand::{Lazy, Operand};
use super::ufunc::lanes_of;
use super::value::Value;
use super::variable::{Contents, Variable};
use super::{Stop, Term, Trace, Traced};

const MISFIT: Stop = Stop::Escape("the shapes do not broadcast");

/// An array that is written: a whole variable or a selection, and no view of a pending one.
pub struct Target(Arc<Variable>);

impl Target {
    /// It may be a real array.
    pub fn of(trace: &Arc<Trace>, object: &Bound<PyAny>) -> Traced<Self> {
        let variable = match (Term::variable(object), Memory::of(object)) {
            (Some(variable), _) if Arc::ptr_eq(&variable.trace, trace) => Arc::clone(variable),
            (None, Some(memory)) if memory.layout.rank() > 0 => Variable::stored(trace, Value::stored(memory)),
            _ => return Err(Stop::Escape("the target is no plain array of numbers")),
        };
        Self::new(object.py(), variable)
    }

    pub fn new(py: Python, variable: Arc<Variable>) -> Traced<Self> {
        if matches!(variable.contents(), Contents::View { .. }) {
            variable.memory(py)?;
        }
        match variable.is_pending() || variable.memory(py)?.is_writable(py) {
            // A parameter is a scalar, which `+=` replaces.
            _ if variable.shape().is_some_and(|shape| shape.is_empty()) => Err(Stop::Escape("the target is a scalar")),
            true => Ok(Self(variable)),
            false => Err(Stop::Escape("the target is read-only")),
        }
    }

    pub fn dtype(&self) -> Type {
        self.0.dtype()
    }

    fn held(&self) -> Lazy {
        match self.0.contents() {
            Contents::Whole(value) => Lazy { value, mask: None },
            Contents::Selection { value, mask } => Lazy { value, mask: Some(mask) },
            Contents::View { .. } => unreachable!("a target's view is stored"),
        }
    }

    /// `target[...] = source`. `holder` is the variable that the source was read from, if there is one.
    pub fn assign(&self, py: Python, source: &Operand, holder: Option<&Arc<Variable>>) -> Traced<()> {
        let held = self.held();
        self.0.trace.common_mask(py, source.lazy().into_iter().chain([&held]))?;
        self.put(py, source.converted(self.dtype())?, holder)
    }

    /// `target[...] = where(condition, source, target)`.
    pub fn assign_where(&self, py: Python, condition: &Operand, source: &Operand) -> Traced<()> {
        let held = self.held();
        self.0.trace.common_mask(py, [condition.lazy(), source.lazy(), Some(&held)].into_iter().flatten())?;
        self.put_where(py, condition.converted(Type::Bool)?, source)
    }

    /// `target[mask] = source`, for a scalar or a selection by that mask. The mask is of the target's whole shape.
    pub fn assign_masked(&self, py: Python, mask: Arc<Value>, source: &Operand) -> Traced<()> {
        let selected = Lazy { value: Arc::clone(&mask), mask: Some(Arc::clone(&mask)) };
        self.0.trace.common_mask(py, source.lazy().into_iter().chain([&selected]))?;
        self.put_where(py, mask, source)
    }

    fn put_where(&self, py: Python, condition: Arc<Value>, source: &Operand) -> Traced<()> {
        let (old, dtype) = (self.held().value, self.dtype());
        let new = source.converted(dtype)?;
        if ![&condition, &new].iter().all(|value| value.layout.broadcasts_to(&old.layout.shape)) {
            return Err(MISFIT);
        }
        let (layout, lanes) = (old.layout.of_copy(), lanes_of(dtype));
        let chosen = Value::apply("where", lanes, layout, &[condition, new.converted(lanes), old.converted(lanes)]);
        self.put(py, chosen.converted(dtype), None)
    }

    fn put(&self, py: Python, new: Arc<Value>, holder: Option<&Arc<Variable>>) -> Traced<()> {
        let Lazy { value: old, mask } = self.held();
        if !new.layout.broadcasts_to(&old.layout.shape) {
            return Err(MISFIT);
        }
        match old.memory() {
            Some(memory) if mask.is_none() => self.write(py, memory, new, holder)?,
            _ => self.0.replace(py, Lazy { value: new.copied(old.dtype, old.layout.of_copy()), mask })?,
        }
        Ok(())
    }

    fn write(&self, py: Python, target: Arc<Memory>, new: Arc<Value>, holder: Option<&Arc<Variable>>) -> PyResult<()> {
        // Python ends `x[1:] += y` by assigning the view to itself.
        if new.memory().is_some_and(|memory| memory.is(&target)) {
            return Ok(());
        }
        let (trace, extent) = (&self.0.trace, target.extent());
        let is_elsewhere = |memory: &Memory| overlap(&memory.extent(), &extent) && !memory.coincides_with(&target);
        let needs_a_copy = new.reads(&is_elsewhere, &mut FxHashMap::default());
        // After `x[:] = y`, the pending `y` is a copy of `x`, and need not be stored first.
        let becomes_a_copy = holder.filter(|holder| {
            let has_it = matches!(holder.contents(), Contents::Whole(own) if Arc::ptr_eq(&own, &new));
            has_it && !needs_a_copy && new.layout.shape == target.layout.shape && !trace.is_exposed(&target)
        });

        let mut first = trace.readers(std::slice::from_ref(&extent), becomes_a_copy);
        let new = if needs_a_copy { new.pending() } else { new };
        first.extend(needs_a_copy.then(|| Arc::clone(&new)));
        trace.compute(py, first)?;
        trace.fill(py, std::slice::from_ref(&new), std::slice::from_ref(&target))?;
        if let Some(holder) = becomes_a_copy.filter(|_| new.is_pending()) {
            holder.set(Contents::Whole(self.held().value.copied(new.dtype, new.layout.clone())));
        }
        Ok(())
    }
}

impl Trace {
    /// Makes it safe to write the memory.
    pub fn compute_readers(&self, py: Python, extents: &[Extent]) -> PyResult<()> {
        self.compute(py, self.readers(extents, None))
    }

    /// The live values to store before the memory is written. A fit checks its model against the function itself.
    fn readers(&self, extents: &[Extent], spared: Option<&Arc<Variable>>) -> Values {
        let touches = |memory: &Memory| extents.iter().any(|extent| overlap(extent, &memory.extent()));
        let (mut readers, mut known) = (Values::new(), FxHashMap::default());
        let mut protected = |value: Arc<Value>| {
            if value.is_parametric() || !value.reads(&touches, &mut known) {
                return value;
            }
            readers.push(value.pending());
            Arc::clone(&readers[readers.len() - 1])
        };
        for variable in self.live().iter().filter(|variable| spared.is_none_or(|spared| !Arc::ptr_eq(spared, variable)))
        {
            match variable.contents() {
                Contents::Whole(value) => drop(protected(value)),
                Contents::Selection { value, mask } => {
                    variable.set(Contents::Selection { value: protected(value), mask: protected(mask) });
                }
                Contents::View { .. } => {}
            }
        }
        readers
    }
}
