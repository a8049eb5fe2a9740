//! The callable. It takes the common calls itself, as one Python frame would cost more than a short formula.

use numpy::PyArrayDescr;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::operands::{Column, List, Operand, Targets, Width, number};
use crate::pattern::{Pattern, Take};
use crate::program::{Compiled, Program};
use crate::results::Group;

/// From so many samples on, several results are left to `_call`, which takes more care over their memory.
pub const LARGE_SAMPLES: usize = 1 << 19;

/// Those of one point.
type Values = smallvec::SmallVec<[f64; 64]>;

/// A subclass has the method `_call(args, kwargs)`, for every other call.
#[pyclass(frozen, subclass, module = "exprbench._core")]
pub struct Function {
    #[pyo3(get, name = "_program")]
    program: Py<Program>,
    patterns: Vec<Pattern>,
    groups: Vec<Group>,
    /// Makes the return value of a list of the groups' results. Without it there is one group.
    pack: Option<Py<PyAny>>,
    is_plain: bool,
    float64: Py<PyArrayDescr>,
}

#[pymethods]
impl Function {
    #[new]
    fn new(
        program: Bound<Program>,
        patterns: Vec<Bound<PyAny>>,
        groups: Vec<Group>,
        pack: Option<Py<PyAny>>,
        is_plain: bool,
    ) -> PyResult<Self> {
        if groups.iter().map(Group::outputs).sum::<usize>() != program.get().outputs.len() {
            return Err(PyValueError::new_err("the groups do not cover the outputs"));
        }
        let (patterns, float64) =
            (patterns.iter().map(Pattern::of).collect::<PyResult<_>>()?, PyArrayDescr::of::<f64>(program.py()));
        Ok(Self { program: program.unbind(), patterns, groups, pack, is_plain, float64: float64.unbind() })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let result = if kwargs.is_none_or(|named| named.is_empty()) { this.get()._quickly(args)? } else { None };
        result.map_or_else(|| this.call_method1(intern!(this.py(), "_call"), (args, kwargs)), Ok)
    }

    fn _flatten<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut inputs = Vec::new();
        Pattern::visit_all(&self.patterns, args, |input: &Bound<'py, PyAny>| {
            inputs.push(input.clone());
            true
        })?;
        Ok(inputs)
    }

    /// The result, if the inputs are numbers and arrays of one shape, precision and order.
    fn _quickly<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, mut point) = (args.py(), Values::new());
        if self.are_all(args, |input: &Bound<'py, PyAny>| number(input).map(|value| point.push(value)).is_some()) {
            return self.at_point(py, &point).map(Some);
        }
        let mut operands = List::new();
        if !self.are_all(args, |input: &Bound<'py, PyAny>| Operand::of(input).map(|one| operands.push(one)).is_some()) {
            return Ok(None);
        }
        match Operand::columns(&operands).next().filter(|first| self.suits(first, &operands)) {
            Some(first) if first.width() == Width::Single => self.over_arrays::<f32>(py, first, &operands).map(Some),
            Some(first) => self.over_arrays::<f64>(py, first, &operands).map(Some),
            None => Ok(None),
        }
    }
}

impl Function {
    /// False on an error too: `_call` meets it again, and knows what to make of it.
    #[inline]
    fn are_all<'py>(&self, args: &Bound<'py, PyTuple>, take: impl Take<'py>) -> bool {
        args.len() == self.patterns.len() && Pattern::visit_all(&self.patterns, args, take).unwrap_or(false)
    }

    fn at_point<'py>(&self, py: Python<'py>, point: &[f64]) -> PyResult<Bound<'py, PyAny>> {
        let (program, mut values) = (self.program.get(), Values::new());
        values.resize(program.outputs.len(), 0.0);
        program.at_point(point, &mut values)?;
        let mut rest = &values[..];
        let result = |group: &Group| {
            let own = rest.split_off(..group.outputs()).expect("the groups cover the outputs");
            group.at_point(own, self.float64.bind(py), self.is_plain)
        };
        self.packed(py, self.groups.iter().map(result))
    }

    #[inline]
    fn packed<'py>(
        &self,
        py: Python<'py>,
        mut results: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Some(pack) = &self.pack else { return results.next().expect("there is a group") };
        let mut all = Vec::with_capacity(self.groups.len());
        for result in results {
            all.push(result?);
        }
        let list = PyList::new(py, all)?.into_any();
        if pack.is(py.get_type::<PyList>()) { Ok(list) } else { pack.bind(py).call1((list,)) }
    }

    fn suits(&self, first: &Column, operands: &[Operand]) -> bool {
        let fits = |operand: &Operand| match operand {
            Operand::Number(_) => true,
            Operand::Float64(_) => first.width() == Width::Double,
            Operand::Array(other) => other.is_like(first),
        };
        // Each entry of a matrix must be one stretch of its memory.
        let is_made = |group: &Group| !group.is_condition() && (group.0.is_empty() || !first.is_fortran);
        let samples = first.shape().iter().product();
        (1..if self.groups.len() > 1 { LARGE_SAMPLES } else { usize::MAX }).contains(&samples)
            && operands.iter().all(fits)
            && self.groups.iter().all(is_made)
    }

    fn over_arrays<'py, T: Compiled>(
        &self,
        py: Python<'py>,
        first: &Column,
        operands: &[Operand],
    ) -> PyResult<Bound<'py, PyAny>> {
        let shapes = self.groups.iter().map(|group| group.0.iter().chain(first.shape()).copied().collect());
        let (mut targets, samples) =
            (Targets::empty::<T>(py, shapes, first.is_fortran)?, first.shape().iter().product());
        let entries =
            targets.views().flat_map(|view| view.into_slice().expect("a new array is contiguous").chunks_mut(samples));
        self.program.get().run::<T>(py, operands, entries.map(Into::into).collect())?;
        self.packed(py, targets.into_objects().map(Ok))
    }
}
