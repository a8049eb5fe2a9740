//! The lazy array that a traced function sees. `exprbench._trace` gives it the rest of an array's methods.
//!
//! It is no subclass of `ndarray`, as C code would then read its memory with no hook.

use std::rc::Rc;

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::escape::{Escape, escape_unless};
use super::host::Host;
use super::layout::Shape;
use super::memory::extent_of;
use super::operator::Operator;
use super::variable::Variable;
use super::{Exactly, Trace, call, indexing, nested, ufunc};
use crate::operands::descriptor;

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, sequence, module = "exprbench._core")]
pub struct Term(pub(super) Rc<Variable>);

// SAFETY: a term is used and dropped only with the GIL, which the module asks for. Kernels run without it, but get only
// views of memory.
#[expect(unsafe_code, reason = "atomic counts and locks would double the cost of tracing a step")]
unsafe impl Send for Term {}
// SAFETY: as above.
#[expect(unsafe_code, reason = "as above")]
unsafe impl Sync for Term {}

impl Term {
    pub(super) fn of(py: Python, variable: Rc<Variable>) -> PyResult<Object> {
        Ok(Bound::new(py, Self(variable))?.into_any())
    }

    #[inline]
    pub(super) fn variable<'a>(object: &'a Object) -> Option<&'a Rc<Variable>> {
        object.exactly::<Self>().map(|term| &term.get().0)
    }

    /// The trace of the first term in it.
    pub(super) fn trace_among(object: &Object) -> Option<Rc<Trace>> {
        let mut found = None;
        nested::any(object, &mut |item| {
            found = Self::variable(item).map(|variable| Rc::clone(&variable.trace));
            found.is_some()
        });
        found
    }

    fn known_shape(&self, py: Python) -> PyResult<Shape> {
        let known = self.0.shape().filter(|_| self.0.trace.is_open());
        known.map_or_else(|| Ok(Shape::from_slice(self.0.array(py)?.shape())), Ok)
    }
}

#[pymethods]
impl Term {
    fn __add__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Add.on(&[slf.into_any(), other])
    }

    fn __radd__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Add.on(&[other, slf.into_any()])
    }

    fn __sub__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Subtract.on(&[slf.into_any(), other])
    }

    fn __rsub__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Subtract.on(&[other, slf.into_any()])
    }

    fn __mul__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Multiply.on(&[slf.into_any(), other])
    }

    fn __rmul__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Multiply.on(&[other, slf.into_any()])
    }

    fn __truediv__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Divide.on(&[slf.into_any(), other])
    }

    fn __rtruediv__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Divide.on(&[other, slf.into_any()])
    }

    fn __floordiv__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::FloorDivide.on(&[slf.into_any(), other])
    }

    fn __rfloordiv__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::FloorDivide.on(&[other, slf.into_any()])
    }

    fn __mod__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Remainder.on(&[slf.into_any(), other])
    }

    fn __rmod__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Remainder.on(&[other, slf.into_any()])
    }

    fn __and__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::And.on(&[slf.into_any(), other])
    }

    fn __rand__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::And.on(&[other, slf.into_any()])
    }

    fn __or__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Or.on(&[slf.into_any(), other])
    }

    fn __ror__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Or.on(&[other, slf.into_any()])
    }

    fn __xor__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Xor.on(&[slf.into_any(), other])
    }

    fn __rxor__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::Xor.on(&[other, slf.into_any()])
    }

    fn __lshift__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::LeftShift.on(&[slf.into_any(), other])
    }

    fn __rlshift__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::LeftShift.on(&[other, slf.into_any()])
    }

    fn __rshift__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::RightShift.on(&[slf.into_any(), other])
    }

    fn __rrshift__<'py>(slf: Bound<'py, Self>, other: Object<'py>) -> PyResult<Object<'py>> {
        Operator::RightShift.on(&[other, slf.into_any()])
    }

    fn __neg__(slf: Bound<Self>) -> PyResult<Object> {
        Operator::Negative.on(&[slf.into_any()])
    }

    fn __pos__(slf: Bound<Self>) -> PyResult<Object> {
        Operator::Positive.on(&[slf.into_any()])
    }

    fn __abs__(slf: Bound<Self>) -> PyResult<Object> {
        Operator::Absolute.on(&[slf.into_any()])
    }

    fn __invert__(slf: Bound<Self>) -> PyResult<Object> {
        Operator::Invert.on(&[slf.into_any()])
    }

    fn __pow__<'py>(slf: &Bound<'py, Self>, other: Object<'py>, modulus: Option<Object<'py>>) -> PyResult<Object<'py>> {
        match modulus {
            None => Operator::Power.on(&[slf.clone().into_any(), other]),
            Some(_) => Ok(slf.py().NotImplemented().into_bound(slf.py())),
        }
    }

    fn __rpow__<'py>(
        slf: &Bound<'py, Self>,
        other: Object<'py>,
        _modulus: Option<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        Operator::Power.on(&[other, slf.clone().into_any()])
    }

    fn __richcmp__<'py>(slf: &Bound<'py, Self>, other: Object<'py>, relation: CompareOp) -> PyResult<Object<'py>> {
        let operator = match relation {
            CompareOp::Lt => Operator::Less,
            CompareOp::Le => Operator::LessOrEqual,
            CompareOp::Eq => Operator::Equal,
            CompareOp::Ne => Operator::NotEqual,
            CompareOp::Gt => Operator::Greater,
            CompareOp::Ge => Operator::GreaterOrEqual,
        };
        operator.on(&[slf.clone().into_any(), other])
    }

    /// `self += other` and its kin, where `in_place` is the function of the module `operator`.
    fn _update<'py>(
        slf: &Bound<'py, Self>,
        ufunc: &Object<'py>,
        in_place: &Object<'py>,
        other: Object<'py>,
    ) -> PyResult<Object<'py>> {
        let (trace, operands) = (&slf.get().0.trace, [slf.clone().into_any(), other]);
        let traced = match slf.get().0.rank() {
            // A parameter of a fit stands for a scalar, which is replaced and not changed.
            0 => ufunc::apply(trace, ufunc, &operands),
            _ => ufunc::apply_into(trace, ufunc, &operands, slf, None).map(|()| operands[0].clone()),
        };
        let escape = Escape { may_write: true, ..Escape::of(in_place) };
        escape_unless(traced, trace, escape, || Ok((PyTuple::new(slf.py(), &operands)?, None)))
    }

    fn __getitem__<'py>(slf: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, variable) = (slf.py(), &slf.get().0);
        let escape = Escape::of(Host::get(py).getitem.bind(py));
        escape_unless(indexing::get(variable, key), &variable.trace, escape, || {
            Ok(((slf, key).into_pyobject(py)?, None))
        })
    }

    fn __setitem__<'py>(slf: &Bound<'py, Self>, key: &Object<'py>, source: &Object<'py>) -> PyResult<()> {
        let (py, variable) = (slf.py(), &slf.get().0);
        let traced = indexing::set(variable, key, source).map(|()| py.None().into_bound(py));
        let escape = Escape { may_write: true, ..Escape::of(Host::get(py).setitem.bind(py)) };
        escape_unless(traced, &variable.trace, escape, || Ok(((slf, key, source).into_pyobject(py)?, None))).map(drop)
    }

    fn __len__(&self, py: Python) -> PyResult<usize> {
        self.known_shape(py)?.first().copied().ok_or_else(|| PyTypeError::new_err("len() of unsized object"))
    }

    fn __bool__(&self, py: Python) -> PyResult<bool> {
        if self.0.rank() == 0
            && let Ok(lazy) = self.0.read(py)
            && lazy.value.is_pending()
        {
            return self.0.trace.branch(py, lazy.value);
        }
        self.0.array(py)?.is_truthy()
    }

    #[pyo3(signature = (ufunc, method, *inputs, **options))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Object<'py>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let function = if method == "__call__" { ufunc.clone() } else { ufunc.getattr(method)? };
        call::call(&self.0.trace, &function, inputs, options, None)
    }

    fn __array_function__<'py>(
        &self,
        function: &Object<'py>,
        _types: &Object<'py>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Object<'py>> {
        // Terms in a container that the tracer does not look into would bring the function back here for ever.
        match Self::trace_among(arguments).or_else(|| Self::trace_among(keywords)) {
            Some(trace) => call::call(&trace, function, arguments, Some(keywords), None),
            None => {
                function.getattr_opt("_implementation")?.as_ref().unwrap_or(function).call(arguments, Some(keywords))
            }
        }
    }

    /// NumPy converts or copies the result as it was asked to, but for a copy, which it leaves to this.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(&self, py: Python<'py>, dtype: Option<Object<'py>>, copy: Option<bool>) -> PyResult<Object<'py>> {
        let (trace, array) = (&self.0.trace, self.0.array(py)?);
        if trace.is_open() {
            trace.note_escape(py.None().bind(py), "code that is not traced converts or indexes with an array")?;
        }
        if copy == Some(true) {
            return array.call_method1("astype", (dtype.unwrap_or_else(|| array.dtype().into_any()),));
        }
        trace.expose(py, extent_of(&array))?;
        Ok(array.into_any())
    }

    /// The real array, for when its trace has ended.
    fn _array<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyUntypedArray>>> {
        (!self.0.trace.is_open()).then(|| self.0.array(py)).transpose()
    }

    /// So `isinstance` says what it would of the array.
    #[getter]
    fn __class__(&self, py: Python) -> Py<PyAny> {
        let host = Host::get(py);
        match self.0.rank() {
            0 => descriptor(py, self.0.dtype().into()).typeobj().into_any().unbind(),
            _ => host.ndarray.clone_ref(py),
        }
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.known_shape(py)?)
    }

    #[getter]
    fn ndim(&self, py: Python) -> PyResult<usize> {
        if self.0.trace.is_open() { Ok(self.0.rank()) } else { Ok(self.0.array(py)?.ndim()) }
    }

    #[getter]
    fn size(&self, py: Python) -> PyResult<usize> {
        Ok(self.known_shape(py)?.iter().product())
    }

    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        if self.0.trace.is_open() { Ok(descriptor(py, self.0.dtype().into())) } else { Ok(self.0.array(py)?.dtype()) }
    }
}
