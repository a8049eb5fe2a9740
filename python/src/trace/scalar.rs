//! Python's and NumPy's scalars. They stay real values, and enter a kernel as inputs with no axes.

use std::fmt;

use exprbench::nodes::{Constant, Type};
use numpy::{PyArrayDescr, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};

use super::Exactly;
use super::host::Host;
use crate::operands::dtype_of;

#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Real(f64),
    Complex(f64, f64),
}

impl Number {
    /// With its type. Python's numbers have none, as they take that of the array which they meet.
    pub fn of(object: &Bound<PyAny>) -> Option<(Self, Option<Type>)> {
        if let Some(number) = Self::of_python(object) {
            return Some((number, object.is_exact_instance_of::<PyBool>().then_some(Type::Bool)));
        }
        let (py, host) = (object.py(), Host::get(object.py()));
        if object.get_type_ptr() == host.float64.as_ptr().cast() {
            return Some((Self::Real(object.cast::<PyFloat>().ok()?.value()), Some(Type::F64)));
        }
        let has_no_axes = object.exactly::<PyUntypedArray>().is_some_and(|array| array.ndim() == 0);
        (has_no_axes || host.is_numpy_scalar(object)).then_some(())?;
        let dtype = dtype_of(object.getattr(intern!(py, "dtype")).ok()?.cast::<PyArrayDescr>().ok()?)?;
        Some((Self::of_python(&object.call_method0(intern!(py, "item")).ok()?)?, Some(dtype.into())))
    }

    fn of_python(object: &Bound<PyAny>) -> Option<Self> {
        if let Some(float) = object.exactly::<PyFloat>() {
            Some(Self::Real(float.value()))
        } else if object.is_exact_instance_of::<PyInt>() || object.is_exact_instance_of::<PyBool>() {
            object.extract::<i64>().map(i128::from).or_else(|_| object.extract()).ok().map(Self::Integer)
        } else {
            object.exactly::<PyComplex>().map(|complex| Self::Complex(complex.real(), complex.imag()))
        }
    }

    /// The real part and the imaginary one.
    pub fn parts(self) -> [f64; 2] {
        match self {
            Self::Integer(value) => [value as f64, 0.0],
            Self::Real(value) => [value, 0.0],
            Self::Complex(real, imaginary) => [real, imaginary],
        }
    }

    pub fn constant(self, dtype: Type) -> Constant {
        match self {
            Self::Integer(value) => Constant::integer(value, dtype),
            Self::Real(value) => Constant::float(value, dtype),
            Self::Complex(real, imaginary) => Constant::complex(real, imaginary, dtype),
        }
    }
}

/// A number as an array of some type would store it.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub number: Number,
    pub dtype: Type,
    pub bytes: [u8; 16],
}

impl Scalar {
    /// There is none where more than rounding would be lost, as NumPy may then warn or raise. Nor is there a float16.
    pub fn new(number: Number, dtype: Type) -> Option<Self> {
        let ([real, imaginary], mut bytes) = (number.parts(), [0; 16]);
        macro_rules! store {
            ($($part:expr),+) => {{
                let parts = [$($part.to_ne_bytes()),+];
                bytes[..size_of_val(&parts)].copy_from_slice(parts.as_flattened())
            }};
        }
        match (dtype, number) {
            (Type::Bool, _) => store!(u8::from(real != 0.0 || imaginary != 0.0)),
            (Type::C64, _) => store!(real as f32, imaginary as f32),
            (Type::C128, _) => store!(real, imaginary),
            (_, Number::Complex(..)) | (Type::F16, _) => return None,
            (Type::F32, _) => store!(real as f32),
            (Type::F64, _) => store!(real),
            (_, Number::Real(_)) => return None,
            (Type::I8, Number::Integer(value)) => store!(i8::try_from(value).ok()?),
            (Type::I16, Number::Integer(value)) => store!(i16::try_from(value).ok()?),
            (Type::I32, Number::Integer(value)) => store!(i32::try_from(value).ok()?),
            (Type::I64, Number::Integer(value)) => store!(i64::try_from(value).ok()?),
            (Type::U8, Number::Integer(value)) => store!(u8::try_from(value).ok()?),
            (Type::U16, Number::Integer(value)) => store!(u16::try_from(value).ok()?),
            (Type::U32, Number::Integer(value)) => store!(u32::try_from(value).ok()?),
            (Type::U64, Number::Integer(value)) => store!(u64::try_from(value).ok()?),
        }
        Some(Self { number, dtype, bytes })
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, self.bytes) == (other.dtype, other.bytes)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Complex(real, imaginary) => write!(f, "({real}{imaginary:+}j)"),
        }
    }
}
