//! Stored numbers, in NumPy's arrays and in scalars. This is all of the tracer's raw memory.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::null_mut;

use exprbench::nodes::Type;
use exprbench::{Dtype, View, ViewMut};
use numpy::npyffi::{self, NPY_ARRAY_OWNDATA, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object, npy_intp};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::Exactly;
use super::layout::Layout;
use super::scalar::Scalar;
use super::window::{Part, Window};
use crate::operands::{Fresh, List, descriptor, dtype_of};

/// Few arrays come near it, and the engine keeps sets of axes in a word.
pub const MOST_AXES: usize = 16;

/// The addresses from the first byte of some numbers to their last.
pub type Extent = Range<usize>;

pub fn overlap(a: &Extent, b: &Extent) -> bool {
    a.start < b.end && b.start < a.end
}

/// Numbers within an array. There is at least one, and they all lie in the memory that `owner` keeps alive.
pub struct Memory {
    owner: Py<PyUntypedArray>,
    /// Whether they are exactly the owner's numbers.
    is_whole: bool,
    address: usize,
    pub dtype: Type,
    pub layout: Layout,
}

impl Memory {
    /// There is none but for a plain array of numbers in this machine's byte order, with at least one of them.
    pub fn of(object: &Bound<PyAny>) -> Option<Self> {
        let array = object.exactly::<PyUntypedArray>()?;
        let (stored, layout) = (dtype_of(&array.dtype())?, Layout::new(array.shape(), array.strides()));
        let (dtype, address) = (Type::from(stored), fields(array).data.expose_provenance());
        (Dtype::from(dtype) == stored && layout.rank() <= MOST_AXES && !layout.shape.contains(&0)).then(|| Self {
            owner: array.clone().unbind(),
            is_whole: true,
            address,
            dtype,
            layout,
        })
    }

    /// A new array, whose numbers are not initialised. For `place`, see [`Fresh::new`].
    pub fn fresh(py: Python, dtype: Type, layout: &Layout, place: Option<usize>) -> PyResult<Self> {
        let fresh = Fresh::new(py, dtype.into(), &[], &layout.shape, &layout.order(), place)?;
        Ok(Self::of(&fresh.array()).expect("no value is empty"))
    }

    /// A view of it, as broadcast to the array that the window is on.
    pub fn through(&self, py: Python, window: &Window) -> Self {
        let (offset, layout) = window.over(&self.layout);
        let dtype = if window.part.is_some() { self.dtype.part() } else { self.dtype };
        let to_part = if window.part == Some(Part::Imaginary) { bytes(dtype) } else { 0 };
        let address = self.address.wrapping_add_signed(offset) + to_part;
        let view = Self { owner: self.owner.clone_ref(py), is_whole: false, address, dtype, layout };
        let (own, all) = (view.extent(), self.extent());
        assert!(view.layout.samples() > 0 && all.start <= own.start && own.end <= all.end);
        view
    }

    pub fn extent(&self) -> Extent {
        extent(self.address, &self.layout.shape, &self.layout.strides, bytes(self.dtype))
    }

    /// Whether each index stands for the same number in both, once they are broadcast together.
    pub fn coincides_with(&self, other: &Self) -> bool {
        let rank = self.layout.rank().max(other.layout.rank());
        (self.address, self.dtype) == (other.address, other.dtype)
            && (0..rank).all(|axis| self.layout.stride(axis, rank) == other.layout.stride(axis, rank))
    }

    /// Whether they are the same numbers, in the same shape.
    pub fn is(&self, other: &Self) -> bool {
        self.layout.shape == other.layout.shape && self.coincides_with(other)
    }

    pub fn is_writable(&self, py: Python) -> bool {
        fields(self.owner.bind(py)).flags & NPY_ARRAY_WRITEABLE != 0
    }

    /// Its owner, or a new view of that.
    pub fn array<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyUntypedArray>> {
        if self.is_whole {
            return Ok(self.owner.bind(py).clone());
        }
        let mut lengths: List<npy_intp> = self.layout.shape.iter().map(|&len| len as npy_intp).collect();
        let mut strides: List<npy_intp> = self.layout.strides.iter().copied().collect();
        let flags = if self.is_writable(py) { NPY_ARRAY_WRITEABLE } else { 0 };
        // SAFETY: NumPy reads as many lengths and strides as the rank, takes over the dtype and the base, and gives a
        // new array or null. The numbers lie in the base's memory.
        unsafe {
            let (kind, dtype) = (get_type_object(py, NpyTypes::PyArray_Type), descriptor(py, self.dtype.into()));
            let (rank, lengths, strides) = (lengths.len() as _, lengths.as_mut_ptr(), strides.as_mut_ptr());
            let (dtype, data) = (dtype.into_dtype_ptr(), self.start().cast());
            let array =
                PY_ARRAY_API.PyArray_NewFromDescr(py, kind, dtype, rank, lengths, strides, data, flags, null_mut());
            let array: Bound<PyUntypedArray> = Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked();
            match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), self.owner.clone_ref(py).into_ptr()) {
                0 => Ok(array),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }

    /// As with NumPy's own functions, the user must keep other threads from writing the array meanwhile.
    pub fn view(&self) -> View<'_> {
        let axes = self.layout.shape.iter().copied().zip(self.layout.strides.iter().copied());
        // SAFETY: these are the owner's numbers, which live as long as `self`.
        unsafe { View::from_raw_parts(self.start(), self.dtype.into(), axes) }
    }

    /// The engine deals with any overlap that it is told of, so `is_new` must be false unless the array is.
    pub fn view_mut(&self, py: Python, is_new: bool) -> ViewMut<'_> {
        assert!(self.is_writable(py));
        // SAFETY: NumPy allows the writing, and only a new array is said to overlap nothing.
        unsafe { ViewMut::from_view(self.view(), !is_new) }
    }

    fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Scalar {
    /// The number, repeated over a shape.
    pub fn view(&self, shape: &[usize]) -> View<'_> {
        // SAFETY: every index stands for `bytes`, which has room for a number of any type.
        unsafe { View::from_raw_parts(self.bytes.as_ptr(), self.dtype.into(), shape.iter().map(|&len| (len, 0))) }
    }
}

/// That of an array of any type.
pub fn extent_of(array: &Bound<PyUntypedArray>) -> Extent {
    extent(fields(array).data.addr(), array.shape(), array.strides(), array.dtype().itemsize())
}

fn extent(address: usize, shape: &[usize], strides: &[isize], bytes: usize) -> Extent {
    let reaches = shape.iter().zip(strides).map(|(&len, &stride)| stride * len.saturating_sub(1) as isize);
    reaches.fold(address..address + bytes, |Extent { start, end }, reach| {
        start.wrapping_add_signed(reach.min(0))..end.wrapping_add_signed(reach.max(0))
    })
}

pub fn owns_its_numbers(array: &Bound<PyUntypedArray>) -> bool {
    fields(array).flags & NPY_ARRAY_OWNDATA != 0
}

/// The object whose memory it is a view of.
pub fn base_of<'py>(array: &Bound<'py, PyUntypedArray>) -> Option<Bound<'py, PyAny>> {
    // SAFETY: an array's base is null, or an object that the array keeps alive.
    unsafe { Bound::from_borrowed_ptr_or_opt(array.py(), fields(array).base) }
}

pub fn reference_count(object: &Bound<PyAny>) -> isize {
    // SAFETY: the object is alive.
    unsafe { pyo3::ffi::Py_REFCNT(object.as_ptr()) }
}

struct Fields {
    data: *mut u8,
    base: *mut pyo3::ffi::PyObject,
    flags: i32,
}

fn fields(array: &Bound<PyUntypedArray>) -> Fields {
    // SAFETY: the array is alive.
    let own = unsafe { npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr()).as_ref_unchecked() };
    Fields { data: own.data.cast(), base: own.base, flags: own.flags }
}

fn bytes(dtype: Type) -> usize {
    Dtype::from(dtype).bytes()
}
