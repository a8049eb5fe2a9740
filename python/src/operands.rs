//! Python's numbers and NumPy's arrays, where a kernel can use them as they are. All of the module's raw memory.
//!
//! The numpy crate's own views check no alignment, and track borrows at more cost than a small call has.

#![allow(unsafe_code)]

use std::ops::Range;

use exprbench::ndarray::{ArrayView1, ArrayViewMut1, Axis, ShapeBuilder};
use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use smallvec::SmallVec;

/// Long enough that most calls allocate nothing.
pub type List<T> = SmallVec<[T; 16]>;

#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Single,
    Double,
}

pub trait Real: exprbench::Element + numpy::Element + Copy + Default + Into<f64> {
    const WIDTH: Width;

    fn rounded(value: f64) -> Self;
}

impl Real for f32 {
    const WIDTH: Width = Width::Single;

    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const WIDTH: Width = Width::Double;

    fn rounded(value: f64) -> Self {
        value
    }
}

/// An array whose elements are native floats, aligned, and evenly spaced in the order of its memory.
pub struct Column<'py> {
    array: Bound<'py, PyUntypedArray>,
    width: Width,
    /// In elements.
    stride: isize,
    pub is_fortran: bool,
}

impl<'py> Column<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        let array = object.cast_exact::<PyUntypedArray>().ok()?.clone();
        let (py, dtype) = (object.py(), array.dtype());
        let (width, size) = if dtype.is_equiv_to(&PyArrayDescr::of::<f64>(py)) {
            (Width::Double, size_of::<f64>() as isize)
        } else {
            dtype.is_equiv_to(&PyArrayDescr::of::<f32>(py)).then_some((Width::Single, size_of::<f32>() as isize))?
        };
        let (bytes, is_fortran) = match *array.strides() {
            _ if array.is_c_contiguous() => (size, false),
            [bytes] => (bytes, false),
            _ => (size, array.is_fortran_contiguous().then_some(true)?),
        };
        let column = Self { array, width, stride: bytes / size, is_fortran };
        (bytes % size == 0 && column.start::<u8>().addr().is_multiple_of(size as usize)).then_some(column)
    }

    /// Its elements are not initialised, so it must be written before it is read.
    pub fn empty<T: Real>(py: Python<'py>, shape: &[usize], is_fortran: bool) -> PyResult<Self> {
        let mut lengths: List<_> = shape.iter().map(|&length| length as npy_intp).collect();
        let (rank, dtype) = (lengths.len() as _, PyArrayDescr::of::<T>(py).into_dtype_ptr());
        // SAFETY: NumPy reads `rank` lengths, takes over the dtype, and gives a new array or null.
        let array = unsafe {
            let array = PY_ARRAY_API.PyArray_Empty(py, rank, lengths.as_mut_ptr(), dtype, is_fortran.into());
            Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked()
        };
        Ok(Self { array, width: T::WIDTH, stride: 1, is_fortran })
    }

    pub fn width(&self) -> Width {
        self.width
    }

    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    pub fn into_object(self) -> Bound<'py, PyAny> {
        self.array.into_any()
    }

    /// Whether the same position in the two means the same sample.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.width, self.shape(), self.is_fortran) == (other.width, other.shape(), other.is_fortran)
    }

    fn start<T>(&self) -> *mut T {
        // SAFETY: the array is alive.
        unsafe { numpy::npyffi::_PyArray_GET_ITEM_DATA(self.array.as_array_ptr()).as_ref_unchecked().data.cast() }
    }

    /// From its lowest byte to past its highest.
    fn addresses(&self) -> Range<usize> {
        let size = if self.width == Width::Single { size_of::<f32>() } else { size_of::<f64>() };
        let first = self.start::<u8>().addr();
        let last = first.wrapping_add_signed(self.stride * (self.array.len().saturating_sub(1) * size) as isize);
        first.min(last)..first.max(last) + size
    }

    fn may_overlap(&self, other: &Self) -> bool {
        let (own, other) = (self.addresses(), other.addresses());
        own.start < other.end && other.start < own.end
    }

    fn is_writable(&self) -> bool {
        // SAFETY: the array is alive.
        let flags =
            unsafe { numpy::npyffi::_PyArray_GET_ITEM_DATA(self.array.as_array_ptr()).as_ref_unchecked().flags };
        flags & NPY_ARRAY_WRITEABLE != 0 && self.stride != 0
    }

    /// The lowest address, as ndarray takes no negative stride.
    fn lowest<T: Real>(&self) -> *mut T {
        assert!(self.width == T::WIDTH);
        self.start::<T>().wrapping_offset(self.stride.min(0) * self.array.len().saturating_sub(1) as isize)
    }

    /// As with NumPy's own functions, the caller must keep other threads from writing the array meanwhile.
    pub fn view<T: Real>(&self) -> ArrayView1<'_, T> {
        let layout = self.array.len().strides(self.stride.unsigned_abs());
        // SAFETY: these are the array's elements, which are aligned `T`s and live as long as `self`.
        let mut view = unsafe { ArrayView1::from_shape_ptr(layout, self.lowest()) };
        if self.stride < 0 {
            view.invert_axis(Axis(0));
        }
        view
    }
}

/// Writable columns that overlap neither each other nor the inputs.
pub struct Targets<'py>(List<Column<'py>>);

impl<'py> Targets<'py> {
    pub fn checked(columns: List<Column<'py>>, inputs: &[Operand]) -> Option<Self> {
        let mut sorted: List<_> = columns.iter().collect();
        sorted.sort_by_key(|column| column.addresses().start);
        let is_free =
            |column: &Column| column.is_writable() && !Operand::columns(inputs).any(|input| input.may_overlap(column));
        let are_apart = sorted.windows(2).all(|pair| !pair[0].may_overlap(pair[1]));
        drop(sorted);
        (are_apart && columns.iter().all(is_free)).then_some(Self(columns))
    }

    /// New arrays of these shapes.
    pub fn empty<T: Real>(
        py: Python<'py>,
        shapes: impl Iterator<Item = List<usize>>,
        is_fortran: bool,
    ) -> PyResult<Self> {
        shapes.map(|shape| Column::empty::<T>(py, &shape, is_fortran)).collect::<PyResult<_>>().map(Self)
    }

    pub fn views<T: Real>(&mut self) -> impl Iterator<Item = ArrayViewMut1<'_, T>> {
        self.0.iter().map(|column| {
            let layout = column.array.len().strides(column.stride.unsigned_abs());
            // SAFETY: as in `Column::view`. No other view has these elements, by this type's invariant.
            let mut view = unsafe { ArrayViewMut1::from_shape_ptr(layout, column.lowest()) };
            if column.stride < 0 {
                view.invert_axis(Axis(0));
            }
            view
        })
    }

    pub fn into_objects(self) -> impl Iterator<Item = Bound<'py, PyAny>> {
        self.0.into_iter().map(Column::into_object)
    }
}

pub enum Operand<'py> {
    /// One of Python's, which takes the arrays' precision.
    Number(f64),
    /// NumPy's scalar, which does not.
    Float64(f64),
    Array(Column<'py>),
}

impl<'py> Operand<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        match number(object) {
            Some(value) if is_numpy_float(object) => Some(Self::Float64(value)),
            Some(value) => Some(Self::Number(value)),
            None => Column::of(object).filter(|column| !column.shape().is_empty()).map(Self::Array),
        }
    }

    pub fn scalar(&self) -> Option<f64> {
        match *self {
            Self::Number(value) | Self::Float64(value) => Some(value),
            Self::Array(_) => None,
        }
    }

    pub fn columns<'a>(all: &'a [Self]) -> impl Iterator<Item = &'a Column<'py>> {
        all.iter().filter_map(|operand| if let Self::Array(column) = operand { Some(column) } else { None })
    }
}

/// The value of a float, an int, a bool or NumPy's float64.
#[inline]
pub fn number(object: &Bound<PyAny>) -> Option<f64> {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        return Some(float.value());
    }
    let is_number =
        is_numpy_float(object) || object.is_exact_instance_of::<PyInt>() || object.is_exact_instance_of::<PyBool>();
    is_number.then(|| object.extract().ok())?
}

fn is_numpy_float(object: &Bound<PyAny>) -> bool {
    // SAFETY: this only looks up a type's address.
    object.get_type_ptr() == unsafe { get_type_object(object.py(), NpyTypes::PyDoubleArrType_Type) }
}

pub fn numpy_float<'py>(dtype: &Bound<'py, PyArrayDescr>, mut value: f64) -> PyResult<Bound<'py, PyAny>> {
    assert!(dtype.char() == b'd');
    let (py, data) = (dtype.py(), (&raw mut value).cast());
    // SAFETY: NumPy copies one float64 from `data`, and gives a new scalar or null.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            PY_ARRAY_API.PyArray_Scalar(py, data, dtype.as_dtype_ptr(), std::ptr::null_mut()),
        )
    }
}
