//! A list of nodes in a saved kernel. A released file must open for ever, so these types never change.

use borsh::{BorshDeserialize, BorshSerialize};

use super::{Constant, Node, NodeId, NodeList, Type};
use crate::error::{Error, Result};

#[derive(BorshSerialize, BorshDeserialize)]
enum StoredNode {
    Input(u32, Type),
    Constant([u64; 2], Type),
    Cast(u32, Type),
    /// An op goes by its name, as the table of functions is free to change.
    Apply(String, Vec<u32>),
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct StoredNodes {
    nodes: Vec<StoredNode>,
    outputs: Vec<u32>,
}

impl StoredNodes {
    pub fn of(list: &NodeList) -> Self {
        let stored = |node: &Node| match *node {
            Node::Input(position, dtype) => StoredNode::Input(position, dtype),
            Node::Constant(value) => StoredNode::Constant(value.to_bits(), value.dtype()),
            Node::Cast(operand, to) => StoredNode::Cast(operand.0, to),
            Node::Apply(op, _) => StoredNode::Apply(op.name().into(), node.operands().iter().map(|id| id.0).collect()),
        };
        Self { nodes: list.nodes().iter().map(stored).collect(), outputs: list.outputs.iter().map(|id| id.0).collect() }
    }

    /// Each node passes the checks that a new one would.
    pub fn validated(&self) -> Result<NodeList> {
        let (mut list, mut ids) = (NodeList::new(), Vec::with_capacity(self.nodes.len()));
        let earlier = |ids: &[NodeId], position: u32| {
            ids.get(position as usize).copied().ok_or_else(|| Error::usage("a node's operands must come before it"))
        };
        for node in &self.nodes {
            let id = match *node {
                StoredNode::Input(position, dtype) => list.push(Node::Input(position, dtype)),
                StoredNode::Constant(bits, dtype) => list.push(Node::Constant(Constant::from_bits(bits, dtype))),
                StoredNode::Cast(operand, to) => list.push(Node::Cast(earlier(&ids, operand)?, to)),
                StoredNode::Apply(ref name, ref operands) => {
                    list.call(name, &operands.iter().map(|&one| earlier(&ids, one)).collect::<Result<Vec<_>>>()?)
                }
            };
            ids.push(id?);
        }
        for &output in &self.outputs {
            list.output(earlier(&ids, output)?);
        }
        Ok(list)
    }
}
