//! NumExpr's expressions, from the list that `_numexpr.py` makes of one.

use exprbench::Dtype;
use exprbench::nulls::{self, Input, Logic, Tracked};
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

/// An expression for arrays of these types.
pub struct Expression {
    pub nodes: Vec<Node>,
    dtypes: Vec<Dtype>,
    optimization: Optimization,
}

impl Expression {
    pub fn compile(&self) -> PyResult<Compiled> {
        numexpr::compile(&self.nodes, &self.dtypes, self.optimization).map_err(raised)
    }

    pub fn tracking(&self, inputs: &[Input], logic: Logic) -> Tracked<Self> {
        let masks = inputs.iter().filter(|input| input.has_nulls).map(|_| Dtype::of::<bool>());
        let dtypes = Vec::from_iter(self.dtypes.iter().copied().chain(masks));
        let with = |nodes| Self { nodes, dtypes: dtypes.clone(), optimization: self.optimization };
        let Tracked { values, nulls, is_union } = nulls::of_expression(&self.nodes, inputs, logic);
        Tracked { values: with(values), nulls: with(nulls), is_union }
    }
}

pub fn read(parts: &[Part], descriptors: &[Bound<PyArrayDescr>], optimization: &str) -> PyResult<Expression> {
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
    Ok(Expression { nodes: parts.iter().map(node).collect::<PyResult<_>>()?, dtypes, optimization })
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
