//! Formulas from the nodes that `_sympy.py` lists. They have no types, which our language works out for each call.

use exprbench::{Formula, KernelBuilder, Operator, Symbol};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyInt, PyString, PyTuple};

use crate::error::raised;

/// A shared part with more nodes gets a name, as writing each out could take exponential time.
const MOST_REPEATED: usize = 32;

enum Node {
    Number(f64),
    Integer(u64),
    Name(String),
    /// With the places of its operands, which come before it.
    Apply(Operator, Vec<usize>),
}

impl Node {
    fn of(object: &Bound<PyAny>, place: usize) -> PyResult<Self> {
        if let Ok(call) = object.cast::<PyTuple>() {
            let operands = call.iter().skip(1).map(|operand| operand.extract()).collect::<PyResult<Vec<usize>>>()?;
            if operands.iter().any(|&operand| operand >= place) {
                return Err(PyValueError::new_err("an operand must come before its use"));
            }
            let name: PyBackedStr = call.get_item(0)?.extract()?;
            Ok(Self::Apply(Operator::new(&name, operands.len()).map_err(raised)?, operands))
        } else if object.is_instance_of::<PyString>() {
            object.extract().map(Self::Name)
        } else if object.is_instance_of::<PyInt>() {
            object.extract().map(Self::Integer)
        } else {
            object.extract().map(Self::Number)
        }
    }

    fn operands(&self) -> &[usize] {
        if let Self::Apply(_, operands) = self { operands } else { &[] }
    }
}

pub struct Formulas {
    nodes: Vec<Node>,
    /// The nodes before this place have the definitions that they need.
    defined: usize,
    uses: Vec<usize>,
    /// The nodes that writing each one out would take.
    sizes: Vec<usize>,
}

impl Formulas {
    pub fn new(objects: &[Bound<PyAny>], roots: impl Iterator<Item = usize>) -> PyResult<Self> {
        let nodes = objects.iter().zip(0..).map(|(one, place)| Node::of(one, place)).collect::<PyResult<Vec<_>>>()?;
        let mut uses = vec![0; nodes.len()];
        for place in nodes.iter().flat_map(Node::operands).copied().chain(roots) {
            *uses.get_mut(place).ok_or_else(|| PyValueError::new_err("there is no such node"))? += 1;
        }
        Ok(Self { sizes: vec![1; nodes.len()], nodes, defined: 0, uses })
    }

    /// Names the large shared parts up to this root, which later formulas then read by those names.
    pub fn define_shared(&mut self, mut builder: KernelBuilder, root: usize) -> PyResult<KernelBuilder> {
        for place in self.defined..=root {
            let size = 1 + self.nodes[place].operands().iter().map(|&operand| self.sizes[operand]).sum::<usize>();
            if self.uses[place] > 1 && size > MOST_REPEATED {
                let name = format!("shared term {place}");
                builder = builder.define(&name, self.formula(place)?);
                self.nodes[place] = Node::Name(name);
            } else {
                self.sizes[place] = size;
            }
            self.defined = place + 1;
        }
        Ok(builder)
    }

    pub fn formula(&self, root: usize) -> PyResult<Formula> {
        // Each node, with how many of its operands have been written.
        let mut waiting = vec![(root, 0)];
        let postfix = std::iter::from_fn(|| {
            loop {
                let (place, written) = waiting.pop()?;
                return Some(match self.nodes[place] {
                    Node::Number(value) => Symbol::Number(value),
                    Node::Integer(value) => Symbol::Integer(value),
                    Node::Name(ref name) => Symbol::Name(name),
                    Node::Apply(operator, ref operands) if written == operands.len() => Symbol::Apply(operator),
                    Node::Apply(_, ref operands) => {
                        waiting.extend([(place, written + 1), (operands[written], 0)]);
                        continue;
                    }
                });
            }
        });
        Formula::from_postfix(postfix).map_err(raised)
    }
}

/// The text of one node, with its shared parts written out.
#[pyfunction]
pub fn printed(nodes: Vec<Bound<PyAny>>, root: usize) -> PyResult<String> {
    Ok(Formulas::new(&nodes, [root].into_iter())?.formula(root)?.to_string())
}
