//! The steps that `exprbench._trace` builds NumPy's functions from. Each gives `NotImplemented` for what it cannot do.

use std::rc::Rc;

use exprbench::Reduction;
use exprbench::nodes::Type;
use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::escape::Escape;
use super::layout::{Layout, Shape};
use super::memory::{MOST_AXES, Memory};
use super::operand::{Lazy, Operand};
use super::value::Value;
use super::variable::Variable;
use super::window::{Part, Window};
use super::{Stop, Term, Trace, Traced, call, model, ufunc};
use crate::operands::{List, dtype_of};

type Object<'py> = Bound<'py, PyAny>;

const DECLINED: Stop = Stop::Escape("no kernel does this");

#[pyclass(frozen, module = "exprbench._core")]
pub struct Tracer;

#[pymethods]
impl Tracer {
    /// Calls the function as traced code would.
    #[staticmethod]
    #[pyo3(signature = (function, /, *arguments, **keywords))]
    fn call<'py>(
        function: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        match trace_of(arguments) {
            Some(trace) => call::call(&trace, function, arguments, keywords, None),
            None => function.call(arguments, keywords),
        }
    }

    /// The same, but it follows a function of NumPy's own.
    #[staticmethod]
    #[pyo3(signature = (function, /, *arguments, **keywords))]
    fn follow<'py>(
        function: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let trace = trace_of(arguments).ok_or(DECLINED);
        answer(function.py(), trace.and_then(|trace| Ok(call::follow(&trace, function, arguments, keywords)?)))
    }

    /// Calls a function that only looks at real arrays, or moves their numbers. That is no escape.
    #[staticmethod]
    #[pyo3(signature = (function, /, *arguments, **keywords))]
    fn look<'py>(
        function: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let trace = trace_of(arguments).ok_or(DECLINED);
        answer(function.py(), trace.and_then(|trace| Ok(Escape::of(function).run(&trace, arguments, keywords)?)))
    }

    /// `rearrange(term)`, for a function that moves numbers and computes none.
    #[staticmethod]
    fn rearranged<'py>(term: &Bound<'py, Term>, rearrange: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, variable) = (term.py(), &term.get().0);
        if variable.trace.is_model()
            && let Ok(Lazy { value, mask: None }) = variable.read(py)
            && value.is_pending()
            && let Some(value) = model::rearranged(&value, rearrange)?
        {
            return Term::of(py, Variable::new(py, &variable.trace, Lazy { value, mask: None })?);
        }
        Escape::of(rearrange).run(&variable.trace, &PyTuple::new(py, [term])?, None)
    }

    /// A ufunc, or `where`.
    #[staticmethod]
    #[pyo3(signature = (function, *operands))]
    fn apply<'py>(function: &Object<'py>, operands: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        let trace = trace_of(operands).ok_or(DECLINED);
        answer(function.py(), trace.and_then(|trace| ufunc::apply(&trace, function, &List::from_iter(operands))))
    }

    /// A new array, of the shape and the order of `like`, which holds the source. `like` may be a shape.
    #[staticmethod]
    fn filled<'py>(
        like: &Object<'py>,
        source: &Object<'py>,
        dtype: &Bound<'py, PyArrayDescr>,
        is_row_major: bool,
    ) -> PyResult<Object<'py>> {
        let py = like.py();
        let traced = || {
            let trace = trace_of(like).or_else(|| trace_of(source)).ok_or(DECLINED)?;
            let (dtype, source) = (type_of(dtype)?, Operand::of(&trace, source)?);
            if source.dtype() != Some(dtype) {
                trace.check_can_fuse(py)?;
            }
            let like = Term::variable(like).map_or_else(|| blank(like), |like| like.read(py))?;
            let (mask, value) =
                (trace.common_mask(py, source.lazy().into_iter().chain([&like]))?, source.converted(dtype)?);
            let layout = &like.value.layout;
            let layout = if is_row_major { Layout::row_major(&layout.shape) } else { layout.of_copy() };
            if !value.layout.broadcasts_to(&layout.shape) {
                return Err(DECLINED);
            }
            Ok(Term::of(py, Variable::new(py, &trace, Lazy { value: value.copied(dtype, layout), mask })?)?)
        };
        answer(py, traced())
    }

    /// A new array of this shape and type. Each part is given with the basic index of its place, and they cover it.
    #[staticmethod]
    fn assembled<'py>(
        shape: Vec<usize>,
        dtype: &Bound<'py, PyArrayDescr>,
        parts: Vec<(Object<'py>, Object<'py>)>,
    ) -> PyResult<Object<'py>> {
        let py = dtype.py();
        let traced = || {
            let trace = Trace::current()
                .or_else(|| parts.iter().find_map(|(_, part)| Term::trace_among(part)))
                .ok_or(DECLINED)?;
            (shape.len() <= MOST_AXES && !shape.contains(&0)).then_some(()).ok_or(DECLINED)?;
            let whole = Memory::fresh(py, type_of(dtype)?, &Layout::row_major(&shape), None)?;
            let mut pairs = Vec::new();
            for (key, part) in &parts {
                let window = Window::whole(&shape).indexed(key).filter(|window| !window.shape().contains(&0));
                let (target, part) = (whole.through(py, &window.ok_or(DECLINED)?), Operand::of(&trace, part)?);
                // NumPy gives the result the parts' order, which decides whether a later `reshape` is a view.
                let is_plain = |lazy: &Lazy| lazy.mask.is_none() && lazy.value.layout.has_row_major_order();
                part.lazy().is_none_or(is_plain).then_some(()).ok_or(DECLINED)?;
                pairs.push((part.converted(whole.dtype)?, Rc::new(target)));
            }
            while let Some(shape) = pairs.first().map(|(_, target)| target.layout.shape.clone()) {
                let alike = pairs.extract_if(.., |(_, target)| target.layout.shape == shape);
                let (values, targets): (Vec<_>, Vec<_>) = alike.unzip();
                trace.fill(py, &values, &targets)?;
            }
            trace.reclaim(&whole);
            Ok(Term::of(py, Variable::stored(&trace, Value::intermediate(whole)))?)
        };
        answer(py, traced())
    }

    /// The result has this type, and keeps the axes. With no `axes`, it is a scalar of them all.
    #[staticmethod]
    fn reduced<'py>(
        term: &Bound<'py, Term>,
        name: &str,
        dtype: &Bound<'py, PyArrayDescr>,
        axes: Option<Vec<usize>>,
    ) -> PyResult<Object<'py>> {
        let (py, variable) = (term.py(), &term.get().0);
        let reduction = crate::calls::reduction(name)?;
        let traced = || {
            let dtype = type_of(dtype)?;
            if matches!(reduction, Reduction::Sum | Reduction::Mean) {
                variable.trace.check_can_fuse(py)?;
                // NumPy rounds the partial sums of float16 by rules of its own.
                (dtype != Type::F16).then_some(()).ok_or(DECLINED)?;
            }
            let whole = variable.read(py)?;
            (whole.mask.is_none() && variable.rank() > 0).then_some(()).ok_or(DECLINED)?;
            let value = Operand::Array(whole).converted(dtype)?;
            let all = Shape::from_iter(0..value.layout.rank());
            let result = variable.trace.reduce(py, &value, reduction, axes.as_deref().unwrap_or(&all))?;
            Ok(match axes {
                Some(_) => Term::of(py, Variable::stored(&variable.trace, Value::intermediate(result)))?,
                None => result.array(py)?.get_item(PyTuple::new(py, all.iter().map(|_| 0))?)?,
            })
        };
        answer(py, traced())
    }

    #[staticmethod]
    fn transposed<'py>(term: &Bound<'py, Term>, order: Vec<usize>) -> PyResult<Object<'py>> {
        view(term, |window| {
            let rank = window.shape().len();
            (order.len() == rank && (0..rank).all(|axis| order.contains(&axis))).then(|| window.transposed(&order))
        })
    }

    /// The view of a complex term's real parts, or of its imaginary ones.
    #[staticmethod]
    fn part<'py>(term: &Bound<'py, Term>, is_imaginary: bool) -> PyResult<Object<'py>> {
        let (part, is_complex) =
            (if is_imaginary { Part::Imaginary } else { Part::Real }, term.get().0.dtype().is_complex());
        view(term, |window| is_complex.then(|| window.of_part(part)))
    }

    /// Whether the term is computed already, so that NumPy could read it for nothing.
    #[staticmethod]
    fn is_stored(term: &Bound<Term>) -> bool {
        !term.get().0.is_pending()
    }

    /// Ends the term's trace, before a step that changes its array's shape or type.
    #[staticmethod]
    fn end(term: &Bound<Term>, step: &Object) -> PyResult<()> {
        let trace = &term.get().0.trace;
        trace.note_escape(step, "it changes an array's shape or type, so the rest is not traced")?;
        trace.close(term.py())
    }
}

fn trace_of(object: &Object) -> Option<Rc<Trace>> {
    Term::trace_among(object).or_else(Trace::current)
}

fn answer<'py>(py: Python<'py>, traced: Traced<Object<'py>>) -> PyResult<Object<'py>> {
    match traced {
        Ok(result) => Ok(result),
        Err(Stop::Escape(_)) => Ok(py.NotImplemented().into_bound(py)),
        Err(Stop::Error(error)) => Err(*error),
    }
}

fn view<'py>(term: &Bound<'py, Term>, change: impl FnOnce(Window) -> Option<Window>) -> PyResult<Object<'py>> {
    let py = term.py();
    match term
        .get()
        .0
        .window()
        .filter(|(base, _)| base.trace.is_open())
        .and_then(|(base, window)| Some((base, change(window)?)))
    {
        Some((base, window)) => Term::of(py, base.view(py, window)?),
        None => answer(py, Err(DECLINED)),
    }
}

fn type_of(dtype: &Bound<PyArrayDescr>) -> Traced<Type> {
    dtype_of(dtype).filter(|&own| own == Type::from(own).into()).map(Type::from).ok_or(DECLINED)
}

/// Something of this shape, in row-major order.
fn blank(shape: &Object) -> Traced<Lazy> {
    let shape =
        shape.extract::<Vec<usize>>().or_else(|_| shape.extract().map(|len| vec![len])).map_err(|_| DECLINED)?;
    let layout = Layout::row_major(&shape);
    // NumPy raises at once for a size that no memory holds.
    if !(1..=MOST_AXES).contains(&shape.len()) || !(1..1 << 40).contains(&(layout.samples() as u64)) {
        return Err(DECLINED);
    }
    let zero = Value::scalar(super::scalar::Number::Integer(0), Type::Bool).expect("any number is a boolean");
    Ok(Lazy { value: zero.copied(Type::Bool, layout), mask: None })
}
