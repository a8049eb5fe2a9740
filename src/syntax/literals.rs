//! Turning a formula's literals into parameters, and fitted values back into literals.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::formula::Name;
use super::{Formula, Node};
use crate::error::{ErrorKind, Result};
use crate::function::Function;
use crate::kernel::Element;
use crate::list::Id;

/// A formula whose literals have become parameters, ready for fitting.
///
/// ```
/// let lifted = exprbench::Formula::parse("2.5*x**2 + -1")?.lift_literals();
/// assert_eq!(lifted.formula().to_string(), "c0*x**2 + c1");
/// assert_eq!(lifted.values(), [2.5, -1.0]);
/// assert_eq!(lifted.with_values(&[-0.1, 4.0])?.to_string(), "-0.1*x**2 + 4");
/// # Ok::<(), exprbench::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lifted<T = f32> {
    formula: Formula,
    names: Vec<String>,
    values: Vec<T>,
}

impl Formula {
    /// Replaces each literal, with its sign, by a parameter whose name is not yet in use.
    ///
    /// A whole number written as an exponent stays: `x**2.001` is NaN for a negative `x`.
    pub fn lift_literals(&self) -> Lifted {
        self.lift_literals_as()
    }

    /// [`lift_literals`](Self::lift_literals), with values in `f32` or `f64`.
    pub fn lift_literals_as<T: Element>(&self) -> Lifted<T> {
        let signed = |id: Id<Node>| match &self.nodes[id.index()] {
            Node::Number(value) => Some((id, *value)),
            Node::Call(Function::Neg, inner) => match self.nodes[inner[0].index()] {
                Node::Number(value) => Some((inner[0], -value)),
                _ => None,
            },
            _ => None,
        };
        let mut literals = FxHashMap::default();
        for (index, node) in self.nodes.iter().enumerate() {
            literals.extend(signed(Id::new(index)));
            if let Node::Call(Function::Pow, arguments) = node
                && let Some((number, exponent)) = signed(arguments[1])
                && exponent.fract() == 0.0
            {
                literals.remove(&number);
            }
        }

        let taken: FxHashSet<_> = self.names().collect();
        let mut fresh = (0..).map(|n| format!("c{n}")).filter(|name| !taken.contains(name.as_str()));
        let (mut names, mut values) = (Vec::new(), Vec::new());
        let formula = self.rewrite(|id, node, nodes| match literals.get(&id).and_then(|v| Some((*v, fresh.next()?))) {
            Some((value, name)) => {
                nodes.push(Node::Name(Name { text: name.as_str().into(), span: 0..0 }));
                names.push(name);
                values.push(T::nearest(value));
            }
            // The parameter, which is the last node so far, has taken over this sign.
            None if signed(id).is_some_and(|(number, _)| literals.contains_key(&number)) => {}
            None => nodes.push(node),
        });
        Lifted { formula, names, values }
    }

    /// Copies the tree. `emit` gets each node with its children renumbered, and leaves what stands
    /// for it at the end of the list.
    fn rewrite(&self, mut emit: impl FnMut(Id<Node>, Node, &mut Vec<Node>)) -> Self {
        let mut nodes = Vec::with_capacity(self.nodes.len());
        let mut moved: Vec<Id<Node>> = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            let node = match *node {
                Node::Call(function, ref arguments) => {
                    Node::Call(function, arguments.iter().map(|id| moved[id.index()]).collect())
                }
                Node::Chain { earlier, relation, last } => {
                    Node::Chain { earlier: moved[earlier.index()], relation, last: moved[last.index()] }
                }
                ref leaf => leaf.clone(),
            };
            emit(Id::new(index), node, &mut nodes);
            moved.push(Id::new(nodes.len() - 1));
        }
        Self { nodes: nodes.into(), text: self.text.clone() }
    }
}

impl<T: Element> Lifted<T> {
    /// The formula in terms of its parameters.
    pub fn formula(&self) -> &Formula {
        &self.formula
    }

    /// The parameters' names, in the order of the literals in the text.
    pub fn parameters(&self) -> &[String] {
        &self.names
    }

    /// The literals' values: the starting point of a fit.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The formula with these values as its literals.
    pub fn with_values(&self, values: &[T]) -> Result<Formula> {
        let (expected, found) = (self.names.len(), values.len());
        if found != expected {
            return Err(ErrorKind::CountMismatch { what: "parameter values", expected, found }.into());
        }
        let by_name: FxHashMap<&str, T> = self.names.iter().map(String::as_str).zip(values.iter().copied()).collect();
        Ok(self.formula.rewrite(|_, node, nodes| match &node {
            Node::Name(name) if let Some(&value) = by_name.get(&*name.text) => {
                push_literal(T::PRECISION.shortest(value.into()), nodes)
            }
            _ => nodes.push(node),
        }))
    }
}

fn push_literal(value: f64, nodes: &mut Vec<Node>) {
    if value.is_nan() {
        return nodes.push(Node::Constant("nan"));
    }
    nodes.push(Node::Number(value.abs()));
    if value.is_sign_negative() {
        nodes.push(Node::Call(Function::Neg, smallvec![Id::new(nodes.len() - 1)]));
    }
}
