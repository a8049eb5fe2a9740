//! NumExpr's expressions, from the list that `_numexpr.py` makes of one.

use exprbench::numexpr::{self, Compiled, Node, Optimization, Rank};
use numpy::PyArrayDescr;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyInt};

use crate::error::raised;
use crate::operands::dtype_of;

#[derive(FromPyObject)]
pub enum Part<'py> {
    /// An operation, and the places of its operands.
    Call(String, Vec<usize>),
    /// One of Python's numbers, and its type if it was one of NumPy's.
    Constant(Bound<'py, PyAny>, Option<Bound<'py, PyArrayDescr>>),
    /// The input at this place.
    Variable(usize),
}

pub fn compile(parts: &[Part], descriptors: &[Bound<PyArrayDescr>], optimization: &str) -> PyResult<Compiled> {
    let optimization = match optimization {
        "none" => Optimization::None,
        "moderate" => Optimization::Moderate,
        "aggressive" => Optimization::Aggressive,
        _ => return Err(PyValueError::new_err("`optimization` is none, moderate or aggressive")),
    };
    let known = |descriptor: &Bound<PyArrayDescr>| {
        dtype_of(descriptor)
            .ok_or_else(|| PyValueError::new_err(format!("a variable of type {descriptor} cannot be evaluated")))
    };
    let dtypes = descriptors.iter().map(known).collect::<PyResult<Vec<_>>>()?;
    let node = |part: &Part| match part {
        Part::Call(name, operands) => Ok(Node::Call(name.clone(), operands.clone())),
        Part::Constant(value, dtype) => constant(value, dtype.as_ref().map(known).transpose()?.map(Rank::of)),
        Part::Variable(input) => Ok(Node::Variable(*input, Rank::of(dtypes[*input]))),
    };
    numexpr::compile(&parts.iter().map(node).collect::<PyResult<Vec<_>>>()?, &dtypes, optimization).map_err(raised)
}

/// An integer is int32 if it fits, and a float once it is past int64.
fn constant(value: &Bound<PyAny>, rank: Option<Rank>) -> PyResult<Node> {
    if value.is_instance_of::<PyBool>() {
        return Ok(Node::Whole(value.extract()?, Rank::Bool));
    }
    if let (true, Ok(whole)) = (value.is_instance_of::<PyInt>(), value.extract::<i64>()) {
        return Ok(Node::Whole(
            whole,
            rank.unwrap_or(if i32::try_from(whole).is_ok() { Rank::Int } else { Rank::Long }),
        ));
    }
    Ok(match value.cast::<PyComplex>() {
        Ok(complex) => Node::Number([complex.real(), complex.imag()], Rank::Complex),
        Err(_) => {
            Node::Number([value.extract()?, 0.0], rank.filter(|&rank| rank == Rank::Float).unwrap_or(Rank::Double))
        }
    })
}
