//! A list of typed nodes, from Python's tuples.

use exprbench::nodes::{Constant, NodeId, NodeList, Type};
use numpy::PyArrayDescr;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyComplex, PyTuple};

use crate::error::raised;
use crate::operands::dtype_of;

/// A node is `("input", position, dtype)`, `("constant", int or complex, dtype)`, `("cast", place, dtype)`, or an op's
/// name followed by the places of its operands.
pub fn read(nodes: &[Bound<PyTuple>], outputs: &[usize]) -> PyResult<NodeList> {
    let (mut list, mut ids) = (NodeList::new(), Vec::<NodeId>::with_capacity(nodes.len()));
    for node in nodes {
        let (name, first): (PyBackedStr, _) = (node.get_item(0)?.extract()?, node.get_item(1)?);
        let operand = |place: Bound<PyAny>| at(&ids, place.extract()?);
        let id = match &*name {
            "input" => list.input(first.extract()?, type_of(node)?).map_err(raised)?,
            "constant" => list.constant(match first.cast::<PyComplex>() {
                Ok(number) => Constant::complex(number.real(), number.imag(), type_of(node)?),
                Err(_) => Constant::integer(first.extract()?, type_of(node)?),
            }),
            "cast" => list.cast(operand(first)?, type_of(node)?),
            name => {
                list.call(name, &node.iter().skip(1).map(operand).collect::<PyResult<Vec<_>>>()?).map_err(raised)?
            }
        };
        ids.push(id);
    }
    for &output in outputs {
        list.output(at(&ids, output)?);
    }
    Ok(list)
}

fn at(ids: &[NodeId], place: usize) -> PyResult<NodeId> {
    ids.get(place).copied().ok_or_else(|| PyValueError::new_err("an operand must come before its use"))
}

fn type_of(node: &Bound<PyTuple>) -> PyResult<Type> {
    let descriptor = node.get_item(2)?.cast_into::<PyArrayDescr>()?;
    let unknown = || PyValueError::new_err(format!("a variable of type {descriptor} cannot be evaluated"));
    dtype_of(&descriptor).map(Type::from).ok_or_else(unknown)
}
