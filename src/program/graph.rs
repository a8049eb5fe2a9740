//! Formulas with their names resolved, shorthands expanded, constant subtrees computed and equal
//! subterms shared. That is their meaning by the language's definition; nothing is rewritten yet.

use super::{padded, template};
use crate::error::Result;
use crate::function::{Function, Meaning};
use crate::limits;
use crate::list::{Id, SharedList};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A float64, by its bits. It is rounded to the program's precision where it meets a variable.
    Constant(u64),
    /// A lane with the low bits of this integer.
    Integer(i64),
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

    pub(super) fn check_size(&self) -> Result<()> {
        limits::TERMS.check(self.terms.items().len())
    }

    /// Of real numbers.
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
            Meaning::Complex | Meaning::WithLimits(_) => unreachable!("the typer writes {function:?} out"),
        }
    }

    fn apply(&mut self, function: Function, arguments: [Id<Term>; 3]) -> Id<Term> {
        match arguments.map(|argument| self.value(argument)) {
            [Some(order), None, _] if let Some(own) = function.of_order(order) => self.apply(own, [arguments[1]; 3]),
            [Some(x), Some(y), Some(z)] => self.constant((function.core().exact)([x, y, z])),
            _ => self.terms.insert(Term::Apply(function, arguments)),
        }
    }

    /// A formula of `x`, `y`, `z`, `f` and `g`.
    pub(super) fn formula(&mut self, text: &'static str, inputs: &[Id<Term>]) -> Id<Term> {
        self.splice(&template::graph(text), inputs)
    }

    /// Adds a template with `inputs` in the place of its own.
    pub(super) fn splice(&mut self, template: &Graph, inputs: &[Id<Term>]) -> Id<Term> {
        let [output] = self.splice_all(template, inputs);
        output
    }

    /// The same, for a template with so many outputs.
    pub(super) fn splice_all<const N: usize>(&mut self, template: &Graph, inputs: &[Id<Term>]) -> [Id<Term>; N] {
        let mut terms: Vec<Id<Term>> = Vec::with_capacity(template.terms.len());
        for &term in &template.terms {
            let spliced = match term {
                Term::Input(index) => inputs[index],
                Term::Apply(function, arguments) => self.apply(function, arguments.map(|id| terms[id.index()])),
                leaf => self.leaf(leaf),
            };
            terms.push(spliced);
        }
        std::array::from_fn(|output| terms[template.outputs[output].index()])
    }

    pub fn finish(self, outputs: Vec<Id<Term>>) -> Graph {
        Graph { terms: self.terms.into_items(), outputs }
    }
}
