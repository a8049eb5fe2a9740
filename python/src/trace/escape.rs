//! A step that is not traced: it gets real arrays, and its new arrays become terms.

use std::rc::Rc;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::Exactly;
use super::memory::{Memory, base_of, extent_of, owns_its_numbers, reference_count};
use super::operand::LARGE_SAMPLES;
use super::value::Value;
use super::variable::Variable;
use super::{Stop, Term, Trace, Traced, nested};
use crate::operands::List;

pub type Arguments<'py> = (Bound<'py, PyTuple>, Option<Bound<'py, PyDict>>);

#[derive(Clone, Copy)]
pub struct Escape<'a, 'py> {
    pub function: &'a Bound<'py, PyAny>,
    /// With none it does not count as an escape, as it only looks at an array or makes a view.
    pub reason: Option<&'static str>,
    pub may_write: bool,
}

/// A term's array, while a step has it.
struct Loan<'py> {
    term: Bound<'py, PyAny>,
    array: Bound<'py, PyUntypedArray>,
    base: Option<Bound<'py, PyAny>>,
    /// Those that can be accounted for. If there are more after the step, it has kept a way to write the array.
    references: isize,
}

impl Loan<'_> {
    fn count_references(&self) -> isize {
        reference_count(&self.array) + self.base.as_ref().map_or(0, reference_count)
    }

    fn is_of(&self, owner: &Bound<PyAny>) -> bool {
        self.array.is(owner) || self.base.as_ref().is_some_and(|base| base.is(owner))
    }
}

/// What was traced, or else what the escape gives.
pub fn escape_unless<'py>(
    traced: Traced<Bound<'py, PyAny>>,
    trace: &Rc<Trace>,
    escape: Escape<'_, 'py>,
    arguments: impl FnOnce() -> PyResult<Arguments<'py>>,
) -> PyResult<Bound<'py, PyAny>> {
    match traced {
        Ok(result) => Ok(result),
        Err(Stop::Error(error)) => Err(*error),
        Err(Stop::Escape(reason)) => {
            let (arguments, keywords) = arguments()?;
            Escape { reason: Some(reason), ..escape }.run(trace, &arguments, keywords.as_ref())
        }
    }
}

impl<'a, 'py> Escape<'a, 'py> {
    /// One that neither writes nor counts.
    pub fn of(function: &'a Bound<'py, PyAny>) -> Self {
        Self { function, reason: None, may_write: false }
    }

    pub fn run(
        self,
        trace: &Rc<Trace>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        trace.finish_write(py)?;
        let given = [Some(arguments.as_any()), keywords.map(Bound::as_any)];
        let mut loans = self.lend(trace, given.into_iter().flatten())?;
        if loans.is_empty() {
            let result = Trace::within(None, || self.function.call(arguments, keywords))?;
            return adopt(trace, result, &mut []);
        }
        let array_of = |object: &Bound<'py, PyAny>| loans.iter().find(|loan| loan.term.is(object));
        let mut to_arrays = |object: &_| Ok(array_of(object).map(|loan| loan.array.clone().into_any()));
        let keywords = keywords.map(PyDictMethods::copy).transpose()?.map(Bound::into_any);
        let keywords = keywords.map(|keywords| nested::replace(&keywords, &mut to_arrays)).transpose()?;
        let real = nested::replace(arguments, &mut to_arrays)?.cast_into::<PyTuple>()?;
        let outcome =
            Trace::within(None, || self.function.call(&real, keywords.as_ref().and_then(|all| all.cast().ok())));

        // The function's own lists and dicts get their terms back.
        let term_of = |object: &Bound<'py, PyAny>| loans.iter().find(|loan| loan.array.is(object));
        let mut to_terms = |object: &_| Ok(term_of(object).map(|loan| loan.term.clone()));
        for all in keywords.into_iter().chain([real.into_any()]) {
            nested::replace(&all, &mut to_terms)?;
        }
        let outcome = outcome.and_then(|result| adopt(trace, result, &mut loans));
        for loan in loans.iter().filter(|loan| loan.count_references() > loan.references) {
            Term::variable(&loan.term).expect("it is a term").trace.expose(py, extent_of(&loan.array))?;
        }
        outcome
    }

    /// Stores the terms among the arguments, and if the step may write them, what reads them too.
    fn lend<'b>(self, trace: &Trace, given: impl Iterator<Item = &'b Bound<'py, PyAny>>) -> PyResult<List<Loan<'py>>>
    where
        'py: 'b,
    {
        let (py, mut terms) = (self.function.py(), List::<Bound<PyAny>>::new());
        let mut arguments = Vec::new();
        let mut collect = |object: &Bound<'py, PyAny>| {
            arguments.extend(object.exactly().map(extent_of).filter(|extent| trace.overlaps_an_argument(extent)));
            if Term::variable(object).is_some() && !terms.iter().any(|known| known.is(object)) {
                terms.push(object.clone());
            }
            false
        };
        given.for_each(|all| _ = nested::any(all, &mut collect));
        // A container of the caller's holds its real arrays.
        arguments.iter().try_for_each(|extent| trace.compute_readers(py, extent))?;
        if terms.is_empty() {
            return Ok(List::new());
        }
        let variables = || terms.iter().filter_map(Term::variable);
        trace.compute(py, variables().flat_map(|variable| variable.pending_values()).collect())?;
        if let Some(reason) = self.reason.filter(|_| trace.is_open()) {
            trace.note_escape(self.function, reason)?;
        }
        let mut loans = List::new();
        for (term, variable) in terms.iter().zip(variables()) {
            let array = variable.array(py)?;
            if self.may_write {
                variable.trace.compute_readers(py, &extent_of(&array))?;
            }
            loans.push(Loan { term: term.clone(), base: base_of(&array), array, references: 0 });
        }
        loans.iter_mut().for_each(|loan| loan.references = loan.count_references());
        Ok(loans)
    }
}

/// Makes terms of a result's arrays that nothing else can reach. Of a step that had no terms, only large ones are worth it.
fn adopt<'py>(trace: &Rc<Trace>, result: Bound<'py, PyAny>, loans: &mut [Loan<'py>]) -> PyResult<Bound<'py, PyAny>> {
    let is_sequence = result.is_exact_instance_of::<PyTuple>() || result.is_exact_instance_of::<PyList>();
    if !trace.is_open() {
        return Ok(result);
    }
    if !is_sequence || reference_count(&result) > 1 || result.len()? > nested::MOST_ITEMS {
        return Ok(adopted(trace, &result, 1, loans)?.unwrap_or(result));
    }
    let mut items = Vec::new();
    for item in result.try_iter()? {
        let item = item?;
        items.push(adopted(trace, &item, 2, loans)?.unwrap_or(item));
    }
    result.get_type().call1((items,))
}

/// `known` counts the caller's references to the object.
fn adopted<'py>(
    trace: &Rc<Trace>,
    object: &Bound<'py, PyAny>,
    known: isize,
    loans: &mut [Loan<'py>],
) -> PyResult<Option<Bound<'py, PyAny>>> {
    match object.exactly().map(|array| own_term(trace, array, known, loans)).transpose()?.flatten() {
        None => trace.loaded(object),
        term => Ok(term),
    }
}

fn own_term<'py>(
    trace: &Rc<Trace>,
    array: &Bound<'py, PyUntypedArray>,
    known: isize,
    loans: &mut [Loan<'py>],
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, object) = (array.py(), array.as_any());
    if let Some(loan) = loans.iter().find(|loan| loan.array.is(array)) {
        return Ok(Some(loan.term.clone()));
    }
    if reference_count(object) > known || array.ndim() == 0 || loans.is_empty() && array.len() < LARGE_SAMPLES {
        return Ok(None);
    }
    let Some(memory) = Memory::of(object) else { return Ok(None) };
    let value = match base_of(array) {
        Some(base) if loans.iter().any(|loan| loan.is_of(&base)) => {
            loans.iter_mut().filter(|loan| loan.is_of(&base)).for_each(|loan| loan.references += 1);
            Value::stored(memory)
        }
        Some(base) if reference_count(&base) > 2 || !base.cast_exact().is_ok_and(owns_its_numbers) => return Ok(None),
        None if !owns_its_numbers(array) => return Ok(None),
        _ => {
            trace.reclaim(&memory);
            Value::intermediate(memory)
        }
    };
    Term::of(py, Variable::stored(trace, value)).map(Some)
}
