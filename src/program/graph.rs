//! Formulas with their names resolved, shorthands expanded, constant subtrees computed and equal
//! subterms shared. That is their meaning by the language's definition; nothing is rewritten yet.

use super::{padded, template};
use crate::error::{Error, ErrorKind, Result};
use crate::function::{Function, Meaning};
use crate::limits;
use crate::list::{Id, SharedList};
use crate::syntax::{Formula, Node, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A float64, by its bits. It is rounded to the program's precision where it meets a variable.
    Constant(u64),
    Input(usize),
    Parameter(usize),
    /// A core function. Arguments past its arity repeat the first.
    Apply(Function, [Id<Term>; 3]),
}

/// Arguments come before their uses. Some terms may feed no output.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub terms: Vec<Term>,
    pub outputs: Vec<Id<Term>>,
}

#[derive(Default)]
pub struct GraphBuilder {
    pub(super) terms: SharedList<Term>,
}

impl GraphBuilder {
    pub fn leaf(&mut self, term: Term) -> Id<Term> {
        self.terms.insert(term)
    }

    pub(super) fn constant(&mut self, value: f64) -> Id<Term> {
        self.terms.insert(Term::Constant(value.to_bits()))
    }

    pub(super) fn value(&self, id: Id<Term>) -> Option<f64> {
        match self.terms[id] {
            Term::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// Adds a formula. A name that `resolve` does not know must be a constant.
    pub fn add(&mut self, formula: &Formula, resolve: impl Fn(&str) -> Option<Binding>) -> Result<Id<Term>> {
        let nodes = formula.nodes();
        let mut terms: Vec<Id<Term>> = Vec::with_capacity(nodes.len());
        let mut arguments = Vec::new();
        for node in nodes {
            let term = match node {
                Node::Number(value) => self.constant(*value),
                Node::Constant(name) => {
                    self.constant(names::qualified_constant(name).map_or(f64::NAN, |(_, value)| value))
                }
                Node::Name(name) => match (names::find(&name.text, &resolve), names::constant(&name.text)) {
                    (Some(Binding::Leaf(term)), _) => self.leaf(term),
                    (Some(Binding::Formula(id)), _) => id,
                    (None, Some((_, value))) => self.constant(value),
                    (None, None) => {
                        let unknown = ErrorKind::UnknownVariable { name: name.text.to_string() };
                        return Err(Error::from(unknown).at(formula.text(), name.span.clone()));
                    }
                },
                Node::Call(function, children) => {
                    arguments.clear();
                    arguments.extend(children.iter().map(|child| terms[child.index()]));
                    self.call(*function, &arguments)
                }
                Node::Chain { earlier, relation, last } => {
                    let middle = match &nodes[earlier.index()] {
                        Node::Call(_, sides) => sides[1],
                        Node::Chain { last, .. } => *last,
                        _ => unreachable!("a chain continues a comparison"),
                    };
                    let link = self.call(*relation, &[terms[middle.index()], terms[last.index()]]);
                    self.call(Function::And, &[terms[earlier.index()], link])
                }
            };
            terms.push(term);
            self.check_size()?;
        }
        Ok(terms[nodes.len() - 1])
    }

    pub(super) fn check_size(&self) -> Result<()> {
        limits::TERMS.check(self.terms.items().len())
    }

    pub(super) fn call(&mut self, function: Function, arguments: &[Id<Term>]) -> Id<Term> {
        let row = function.row();
        match row.meaning {
            Meaning::Core(_) if *row.arity.end() == usize::MAX => {
                arguments[1..].iter().fold(arguments[0], |left, &right| self.apply(function, padded(&[left, right])))
            }
            Meaning::Core(_) => self.apply(function, padded(arguments)),
            Meaning::Shorthand(text) => self.splice(&template::graph(text), arguments),
            Meaning::Piecewise => {
                let no_branch = self.constant(f64::NAN);
                let branch = |otherwise, pair: &[_]| self.apply(Function::Where, [pair[1], pair[0], otherwise]);
                arguments.rchunks(2).fold(no_branch, branch)
            }
        }
    }

    fn apply(&mut self, function: Function, arguments: [Id<Term>; 3]) -> Id<Term> {
        match arguments.map(|argument| self.value(argument)) {
            [Some(x), Some(y), Some(z)] => self.constant((function.core().exact)([x, y, z])),
            _ => self.terms.insert(Term::Apply(function, arguments)),
        }
    }

    /// Adds a template with `inputs` in the place of its own.
    pub(super) fn splice(&mut self, template: &Graph, inputs: &[Id<Term>]) -> Id<Term> {
        let mut terms: Vec<Id<Term>> = Vec::with_capacity(template.terms.len());
        for &term in &template.terms {
            let spliced = match term {
                Term::Input(index) => inputs[index],
                Term::Apply(function, arguments) => self.apply(function, arguments.map(|id| terms[id.index()])),
                leaf => self.leaf(leaf),
            };
            terms.push(spliced);
        }
        terms[template.outputs[0].index()]
    }

    pub fn finish(self, outputs: Vec<Id<Term>>) -> Graph {
        Graph { terms: self.terms.into_items(), outputs }
    }
}

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Binding {
    /// An input or a parameter.
    Leaf(Term),
    Formula(Id<Term>),
}
