//! From a segment of a program to nodes, by copying each op's template.

use super::Target;
use super::node::{Node, Nodes, Value};
use super::select::Template;
use crate::codegen::segments::{Destination, Origin, Translator};
use crate::math::Op;

pub struct Expander {
    pub nodes: Nodes,
    target: Target,
    /// What each node of the template in hand has become.
    copies: Vec<Value>,
}

impl Expander {
    pub fn new(target: Target, capacity: usize) -> Self {
        Self { nodes: Nodes::with_capacity(capacity), target, copies: Vec::with_capacity(128) }
    }
}

impl Translator for Expander {
    type Value = Value;

    fn load(&mut self, origin: Origin) -> Value {
        self.nodes.insert(Node::leaf(origin))
    }

    fn apply(&mut self, op: Op, operands: [Value; 3]) -> Value {
        let (Template { nodes, result }, copies) = (Template::of(op, self.target), &mut self.copies);
        copies.clear();
        copies.extend(operands);
        for &(mut node) in &nodes[operands.len()..] {
            for operand in &mut node.operands[..node.arity as usize] {
                *operand = copies[*operand as usize];
            }
            copies.push(self.nodes.insert(node));
        }
        copies[*result as usize]
    }

    fn store(&mut self, destination: Destination, value: Value) {
        self.nodes.list.push(Node::store(destination, value));
    }
}
