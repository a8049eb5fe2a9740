//! Copies of a formula with other things in the place of some nodes.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::formula::Name;
use super::{Formula, Node};
use crate::error::Result;
use crate::function::Function;
use crate::limits;
use crate::list::Id;
use crate::math::Real;

impl Node {
    pub(super) fn renumbered(&self, new: impl Fn(Id<Self>) -> Id<Self>) -> Self {
        match *self {
            Self::Call(function, ref arguments) => Self::Call(function, arguments.iter().copied().map(new).collect()),
            Self::Chain { earlier, relation, last } => Self::Chain { earlier: new(earlier), relation, last: new(last) },
            ref leaf => leaf.clone(),
        }
    }
}

impl Formula {
    /// Copies the tree. `emit` gets each node with its children renumbered, and leaves what stands
    /// for it at the end of the list.
    pub(super) fn rewrite(&self, mut emit: impl FnMut(Id<Node>, Node, &mut Vec<Node>)) -> Self {
        let mut nodes = Vec::with_capacity(self.nodes.len());
        let mut moved: Vec<Id<Node>> = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            emit(Id::new(index), node.renumbered(|id| moved[id.index()]), &mut nodes);
            moved.push(Id::new(nodes.len() - 1));
        }
        Self { nodes: nodes.into(), text: self.text.clone() }
    }

    pub(crate) fn with_literals<'a, T: Real>(&self, values: impl Iterator<Item = (&'a String, T)>) -> Self {
        let by_name: FxHashMap<&str, T> = values.map(|(name, value)| (name.as_str(), value)).collect();
        self.rewrite(|_, node, nodes| match &node {
            Node::Name(name) if let Some(&value) = by_name.get(&*name.text) => {
                push_literal(T::PRECISION.shortest(value.into()), nodes)
            }
            _ => nodes.push(node),
        })
    }

    /// With each name that has a definition written out.
    pub(crate) fn inlined<'a>(&self, definition: impl Fn(&str) -> Option<&'a Self>) -> Result<Self> {
        let added: usize = self.names().filter_map(&definition).map(|formula| formula.nodes.len()).sum();
        limits::TERMS.check(self.nodes.len() + added)?;
        Ok(self.rewrite(|_, node, nodes| match &node {
            Node::Name(name) if let Some(formula) = definition(&name.text) => {
                let (first, span) = (nodes.len(), &name.span);
                nodes.extend(formula.nodes.iter().map(|inner| match inner {
                    // An error points at the use of the definition.
                    Node::Name(inner) => Node::Name(Name { text: inner.text.clone(), span: span.clone() }),
                    _ => inner.renumbered(|id| Id::new(first + id.index())),
                }));
            }
            _ => nodes.push(node),
        }))
    }

    /// `function(self, name)`.
    pub(crate) fn combined(&self, function: Function, name: &str) -> Self {
        let arguments = smallvec![Id::new(self.nodes.len() - 1), Id::new(self.nodes.len())];
        let added = [Node::Name(Name { text: name.into(), span: 0..0 }), Node::Call(function, arguments)];
        Self { nodes: self.nodes.iter().cloned().chain(added).collect(), text: self.text.clone() }
    }
}

pub(super) fn push_literal(value: f64, nodes: &mut Vec<Node>) {
    if value.is_nan() {
        return nodes.push(Node::Constant("nan"));
    }
    nodes.push(Node::Number(value.abs()));
    if value.is_sign_negative() {
        nodes.push(Node::Call(Function::Neg, smallvec![Id::new(nodes.len() - 1)]));
    }
}
