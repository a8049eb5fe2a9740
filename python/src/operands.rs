//! Python's numbers and NumPy's arrays as the engine's views. All of the module's raw memory.
//!
//! The numpy crate's own views are typed, check no alignment, and track borrows at more cost than a small call has.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use exprbench::num_complex::{Complex32, Complex64};
use exprbench::{Dtype, View, ViewMut};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, get_type_object, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};
use smallvec::SmallVec;

/// Long enough that most calls allocate nothing.
pub type List<T> = SmallVec<[T; 8]>;

/// An array of numbers.
pub struct Array<'py> {
    array: Bound<'py, PyUntypedArray>,
    pub dtype: Dtype,
}

impl<'py> Array<'py> {
    #[inline(always)]
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        let array = object.cast_exact::<PyUntypedArray>().ok()?;
        Some(Self { dtype: dtype_of(&array.dtype())?, array: array.clone() })
    }

    /// As with NumPy's own functions, the caller must keep other threads from writing the array meanwhile.
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        let axes = self.array.shape().iter().copied().zip(self.array.strides().iter().copied());
        // SAFETY: these are the array's numbers, which live as long as `self`.
        unsafe { View::from_raw_parts(start(&self.array), self.dtype, axes) }
    }

    /// None if it is read-only.
    pub fn view_mut(&self) -> Option<ViewMut<'_>> {
        // SAFETY: the array is alive.
        let flags = unsafe { npyffi::_PyArray_GET_ITEM_DATA(self.array.as_array_ptr()).as_ref_unchecked().flags };
        // SAFETY: NumPy allows the writing, and the call is told of any overlap.
        (flags & NPY_ARRAY_WRITEABLE != 0).then(|| unsafe { ViewMut::from_view(self.view(), true) })
    }
}

#[inline(always)]
pub fn dtype_of(descriptor: &Bound<PyArrayDescr>) -> Option<Dtype> {
    Dtype::from_numpy(descriptor.kind(), descriptor.itemsize(), descriptor.is_native_byteorder() == Some(false))
}

/// In this machine's byte order.
#[inline]
pub fn descriptor(py: Python<'_>, dtype: Dtype) -> Bound<'_, PyArrayDescr> {
    macro_rules! among {
        ($($type:ty),*) => {$(if dtype == Dtype::of::<$type>() { PyArrayDescr::of::<$type>(py) } else)* {
            PyArrayDescr::new(py, "float16").expect("it is the one other type")
        }};
    }
    among!(f64, f32, bool, Complex64, Complex32, i32, i64, i8, i16, u8, u16, u32, u64)
}

fn start(array: &Bound<PyUntypedArray>) -> *mut u8 {
    // SAFETY: the array is alive.
    unsafe { npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr()).as_ref_unchecked().data.cast() }
}

// With a tag of one byte, moving it would take loads that straddle two stores.
#[repr(usize)]
pub enum Operand<'py> {
    /// One of Python's, which takes the arrays' precision.
    Number(f64),
    /// One of Python's integers, as a float and as the narrowest type that holds it.
    Whole(f64, Whole),
    Complex(Complex64),
    /// NumPy's scalar, which does not.
    Float64(f64),
    Array(Array<'py>),
}

pub enum Whole {
    Tiny(i16),
    Short(i32),
    Long(i64),
    Unsigned(u64),
}

impl<'py> Operand<'py> {
    #[inline(always)]
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        Array::of(object).map(Self::Array).or_else(|| Self::scalar(object))
    }

    fn scalar(object: &Bound<'py, PyAny>) -> Option<Self> {
        if is_integer(object) {
            let short = |value: i32| value.try_into().map_or(Whole::Short(value), Whole::Tiny);
            let signed = |value: i64| value.try_into().map_or(Whole::Long(value), short);
            let whole = object.extract().map(signed).or_else(|_| object.extract().map(Whole::Unsigned));
            let value = object.extract().ok()?;
            return Some(whole.map_or(Self::Number(value), |whole| Self::Whole(value, whole)));
        }
        match (number(object), object.cast_exact::<PyComplex>()) {
            (Some(value), _) => Some(if is_numpy_float(object) { Self::Float64(value) } else { Self::Number(value) }),
            (_, complex) => complex.ok().map(|value| Self::Complex(Complex64::new(value.real(), value.imag()))),
        }
    }

    /// With Python's integers as floats.
    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        match self {
            Self::Number(value) | Self::Whole(value, _) | Self::Float64(value) => value.into(),
            Self::Complex(value) => value.into(),
            Self::Array(array) => array.view(),
        }
    }

    /// Python's integers stay integers, except that beside float32 arrays alone they are like its floats.
    #[inline(always)]
    pub fn list_views<'a>(operands: &'a [Self], views: &mut List<View<'a>>) {
        let is_integer = |operand: &Self| match operand {
            Self::Whole(value, _) => value.abs() >= LARGE,
            Self::Array(array) => array.dtype.is_integer(),
            _ => false,
        };
        let keeps_integers =
            || !operands.iter().any(|one| one.is_float32() == Some(true)) || operands.iter().any(is_integer);
        for operand in operands {
            views.push(match operand {
                Self::Whole(_, whole) if keeps_integers() => match whole {
                    Whole::Tiny(value) => value.into(),
                    Whole::Short(value) => value.into(),
                    Whole::Long(value) => value.into(),
                    Whole::Unsigned(value) => value.into(),
                },
                Self::Number(value) | Self::Whole(value, _) => View::from(value).weak(),
                _ => operand.view(),
            });
        }
    }

    /// Its value, if it is a real number with no array around it.
    pub fn to_float(&self) -> Option<f64> {
        match *self {
            Self::Number(value) | Self::Whole(value, _) | Self::Float64(value) => Some(value),
            Self::Complex(_) | Self::Array(_) => None,
        }
    }

    /// None if it has no type of its own.
    pub fn is_float32(&self) -> Option<bool> {
        match self {
            Self::Number(_) | Self::Whole(..) | Self::Complex(_) => None,
            Self::Float64(_) => Some(false),
            Self::Array(array) => Some(array.dtype.is_float32()),
        }
    }
}

/// From here on, float64 skips whole numbers.
const LARGE: f64 = 2.0 / f64::EPSILON;

/// The value of a float, of NumPy's float64, or of an int or a bool that a float holds.
#[inline]
pub fn number(object: &Bound<PyAny>) -> Option<f64> {
    float(object)
        .or_else(|| is_integer(object).then(|| object.extract().ok().filter(|value: &f64| value.abs() < LARGE))?)
}

/// The value of a float, or of NumPy's float64.
#[inline]
pub fn float(object: &Bound<PyAny>) -> Option<f64> {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        return Some(float.value());
    }
    is_numpy_float(object).then(|| object.extract().ok())?
}

fn is_integer(object: &Bound<PyAny>) -> bool {
    object.is_exact_instance_of::<PyInt>() || object.is_exact_instance_of::<PyBool>()
}

fn is_numpy_float(object: &Bound<PyAny>) -> bool {
    // SAFETY: this only looks up a type's address.
    object.get_type_ptr() == unsafe { get_type_object(object.py(), NpyTypes::PyDoubleArrType_Type) }
}

pub fn numpy_float<'py>(dtype: &Bound<'py, PyArrayDescr>, mut value: f64) -> PyResult<Bound<'py, PyAny>> {
    assert!(dtype.char() == b'd');
    let (py, data) = (dtype.py(), (&raw mut value).cast());
    // SAFETY: NumPy copies one float64 from `data`, and gives a new scalar or null.
    unsafe { Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Scalar(py, data, dtype.as_dtype_ptr(), null_mut())) }
}

/// A new array that nobody has seen yet. Its numbers are not initialised.
pub struct Fresh<'py> {
    array: Bound<'py, PyUntypedArray>,
    dtype: Dtype,
    /// Its first axes, along which it holds one output after another.
    outer: usize,
}

impl<'py> Fresh<'py> {
    /// Whether so many results of one call, each of so many samples, should each be given a `place`.
    #[inline]
    pub fn are_worth_huge_pages(results: usize, samples: usize) -> bool {
        results > 1 && samples >= 1 << 19
    }

    /// Of the shape `outer` and then `shape`, whose axes lie in this order from the slowest.
    ///
    /// With a `place` among several large results, it lies on huge pages. Their memory is always fresh, so that page
    /// faults can outlast the formula, and NumPy gets none for an array's unaligned ends.
    #[inline]
    pub fn new(
        py: Python<'py>,
        dtype: Dtype,
        outer: &[usize],
        shape: &[usize],
        order: &[usize],
        place: Option<usize>,
    ) -> PyResult<Self> {
        let mut lengths: List<npy_intp> = List::new();
        outer.iter().chain(shape).for_each(|&len| lengths.push(len as npy_intp));
        let (mut strides, mut bytes) = (List::from_elem(0, lengths.len()), dtype.bytes() as npy_intp);
        for axis in (0..outer.len()).chain(order.iter().map(|axis| outer.len() + axis)).rev() {
            strides[axis] = bytes;
            bytes = bytes.checked_mul(lengths[axis].max(1)).ok_or_else(|| too_large(outer, shape))?;
        }
        let base = place.map(|place| on_huge_pages(py, bytes as usize, place)).transpose()?;
        let (data, flags) = base.as_ref().map_or((null_mut(), 0), |(_, first)| (first.cast(), NPY_ARRAY_WRITEABLE));
        // SAFETY: NumPy reads as many lengths and strides as the rank, takes over the dtype and the base, and gives a
        // new array or null. The strides are those of adjacent numbers, for which it or the base has room.
        let array = unsafe {
            let (kind, dtype) = (get_type_object(py, NpyTypes::PyArray_Type), descriptor(py, dtype).into_dtype_ptr());
            let (rank, lengths, strides) = (lengths.len() as _, lengths.as_mut_ptr(), strides.as_mut_ptr());
            let array =
                PY_ARRAY_API.PyArray_NewFromDescr(py, kind, dtype, rank, lengths, strides, data, flags, null_mut());
            let array: Bound<PyUntypedArray> = Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked();
            if let Some((base, _)) = base
                && PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), base.into_ptr()) < 0
            {
                return Err(PyErr::fetch(py));
            }
            array
        };
        Ok(Self { array, dtype, outer: outer.len() })
    }

    /// With one axis. Most results are such, and need none of the general bookkeeping.
    #[inline(always)]
    pub fn column(py: Python<'py>, dtype: Dtype, len: usize) -> PyResult<Self> {
        // SAFETY: NumPy reads one length, takes over the dtype, and gives a new contiguous array or null.
        let array = unsafe {
            let (kind, descriptor) =
                (get_type_object(py, NpyTypes::PyArray_Type), descriptor(py, dtype).into_dtype_ptr());
            let (length, nothing) = (&mut (len as npy_intp), null_mut::<u8>());
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                kind,
                descriptor,
                1,
                length,
                nothing.cast(),
                nothing.cast(),
                0,
                nothing.cast(),
            );
            Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked()
        };
        Ok(Self { array, dtype, outer: 0 })
    }

    /// All of its numbers, in the order of memory.
    #[inline(always)]
    pub fn flat_view(&mut self) -> ViewMut<'_> {
        let axis = (self.array.len(), self.dtype.bytes() as isize);
        // SAFETY: the numbers of a new array are adjacent, and it is borrowed exclusively.
        unsafe { ViewMut::from_view(View::from_raw_parts(start(&self.array), self.dtype, [axis].into_iter()), false) }
    }

    /// One for each output. `is_added` says which of their `rank` axes the array lacks, and these have length 1.
    #[inline]
    pub fn views(&mut self, rank: usize, is_added: impl Fn(usize) -> bool) -> impl Iterator<Item = ViewMut<'_>> {
        let ((outer, shape), strides) = (self.array.shape().split_at(self.outer), self.array.strides());
        let (first, dtype, step) =
            (start(&self.array), self.dtype, outer.len().checked_sub(1).map_or(0, |last| strides[last]));
        (0..outer.iter().product::<usize>()).map(move |output| {
            let mut own = shape.iter().copied().zip(strides[outer.len()..].iter().copied());
            let axes =
                (0..rank).map(|axis| if is_added(axis) { (1, 0) } else { own.next().expect("it has the other axes") });
            // SAFETY: each output has its own stretch of a new array, which is borrowed exclusively.
            unsafe {
                ViewMut::from_view(
                    View::from_raw_parts(first.wrapping_offset(step * output as isize), dtype, axes),
                    false,
                )
            }
        })
    }

    pub fn array(&self) -> Bound<'py, PyUntypedArray> {
        self.array.clone()
    }
}

fn too_large(outer: &[usize], shape: &[usize]) -> PyErr {
    pyo3::exceptions::PyMemoryError::new_err(format!(
        "no memory can hold a result of shape {:?}",
        [outer, shape].concat()
    ))
}

/// Memory, and where in it so many bytes start. The padding is never touched, and so costs nothing.
fn on_huge_pages(py: Python<'_>, bytes: usize, place: usize) -> PyResult<(Bound<'_, PyAny>, *mut u8)> {
    const HUGE_PAGE: usize = 2 << 20;
    let padded: Bound<PyUntypedArray> =
        py.import("numpy")?.call_method1("empty", (bytes + 3 * HUGE_PAGE, "u1"))?.cast_into()?;
    // Each place starts a few cache lines on, or all results would compete for the same cache sets.
    let first = start(&padded).map_addr(|address| address.next_multiple_of(HUGE_PAGE) + place % 64 * 17 * 64);
    Ok((padded.into_any(), first))
}
