//! The model that a traced function computes, as a formula. Each path through its branches is a list of nodes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::error::{Error, Result};
use crate::function::Function::{self, *};
use crate::limits;
use crate::list::{Id, SharedList};
use crate::program::nodes::{self, NodeId, NodeList, Type};
use crate::syntax::{Formula, Name, Node};

/// Below this depth, two paths are no longer compared for what they share.
const DEEPEST_MERGE: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Term {
    /// By its bits. It is not negative.
    Number(u64),
    Imaginary(u64),
    /// By its place among the model's names.
    Name(usize),
    /// The arguments past the count repeat the first.
    Call(Function, [Id<Term>; 4], u8),
}

impl Term {
    fn arguments(&self) -> &[Id<Self>] {
        if let Self::Call(_, arguments, count) = self { &arguments[..usize::from(*count)] } else { &[] }
    }
}

/// A value in a [`TracedModel`].
#[derive(Clone, Copy)]
pub struct TracedValue(Id<Term>);

/// The values on all paths, with equal ones shared. Like any model, it computes in floats.
#[derive(Default)]
pub struct TracedModel {
    terms: SharedList<Term>,
}

impl TracedModel {
    /// Gives the list's outputs. `names` has each input's place among the model's names.
    pub fn add(&mut self, list: &NodeList, names: &[usize]) -> Result<Vec<TracedValue>> {
        let mut values = Vec::<Id<Term>>::with_capacity(list.nodes().len());
        for (index, node) in list.nodes().iter().enumerate() {
            let operands: SmallVec<[_; 4]> = node.operands().iter().map(|id| values[id.index()]).collect();
            let dtype = list.dtype(NodeId::new(index));
            let value = match *node {
                nodes::Node::Input(position, _) => self.terms.insert(Term::Name(names[position as usize])),
                nodes::Node::Constant(value) => self.constant(value.to_parts(), dtype),
                _ if matches!(dtype, Type::F16 | Type::F32 | Type::C64) => {
                    return Err(Error::of_type(format!("it computes in {dtype}, and a fit is in float64")));
                }
                nodes::Node::Cast(from, _) => self.cast(operands[0], list.dtype(from), dtype),
                nodes::Node::Apply(op, [first, ..]) => {
                    let function = on_floats(op.function, list.dtype(first), dtype)
                        .ok_or_else(|| Error::of_type(format!("it takes `{}` of integers", op.name())))?;
                    self.call(function, &operands)
                }
            };
            values.push(value);
        }
        Ok(list.outputs().iter().map(|output| TracedValue(values[output.index()])).collect())
    }

    /// That of a path on which the function has no result.
    pub fn undefined(&mut self) -> TracedValue {
        TracedValue(self.number(f64::NAN))
    }

    /// The first value where the condition holds, and else the second. The choice is made where the two first differ,
    /// so that what follows a branch is computed once.
    pub fn choose(&mut self, condition: TracedValue, values: [TracedValue; 2]) -> TracedValue {
        TracedValue(self.merge(condition.0, values.map(|value| value.0), 0, &mut FxHashMap::default()))
    }

    fn merge(
        &mut self,
        condition: Id<Term>,
        pair @ [yes, no]: [Id<Term>; 2],
        depth: usize,
        known: &mut FxHashMap<[Id<Term>; 2], Id<Term>>,
    ) -> Id<Term> {
        if let Some(merged) = (yes == no).then_some(yes).or_else(|| known.get(&pair).copied()) {
            return merged;
        }
        let terms = pair.map(|id| self.terms[id]);
        let pairs = || terms[0].arguments().iter().zip(terms[1].arguments()).map(|(&a, &b)| [a, b]);
        // An exponent or an order that is a number has code of its own, so it stays one.
        let are_numbers = |pair: [Id<Term>; 2]| {
            pair[0] != pair[1] && pair.iter().all(|&id| matches!(self.terms[id], Term::Number(_)))
        };
        let merged = match terms {
            [Term::Call(function, _, count), Term::Call(other, _, others)]
                if (function, count) == (other, others) && depth < DEEPEST_MERGE && !pairs().any(are_numbers) =>
            {
                let arguments: SmallVec<[_; 4]> =
                    pairs().map(|pair| self.merge(condition, pair, depth + 1, known)).collect();
                self.call(function, &arguments)
            }
            _ => self.call(Where, &[condition, yes, no]),
        };
        known.insert(pair, merged);
        merged
    }

    /// A formula that shares its equal parts, and so must not be printed.
    pub fn formula(&self, value: TracedValue, names: &[String]) -> Formula {
        self.written(value.0, names, true)
    }

    /// The same as text, with each use of a part written out.
    pub fn text(&self, value: TracedValue, names: &[String]) -> Result<String> {
        let mut sizes = Vec::<usize>::new();
        for term in self.terms.items() {
            sizes.push(term.arguments().iter().fold(1, |size, id| size.saturating_add(sizes[id.index()])));
        }
        limits::INLINED.check(sizes[value.0.index()])?;
        Ok(self.written(value.0, names, false).to_string())
    }

    fn written(&self, root: Id<Term>, names: &[String], is_shared: bool) -> Formula {
        let mut places = vec![None; if is_shared { self.terms.items().len() } else { 0 }];
        // A term waits once for its arguments to be written, which then lie at the end of `done`.
        let (mut nodes, mut waiting, mut done) = (Vec::new(), vec![(root, false)], Vec::new());
        while let Some((id, is_ready)) = waiting.pop() {
            let term = &self.terms[id];
            if let Some(&Some(place)) = places.get(id.index()) {
                done.push(place);
            } else if !is_ready {
                waiting.push((id, true));
                waiting.extend(term.arguments().iter().rev().map(|&argument| (argument, false)));
            } else {
                let arguments = done.drain(done.len() - term.arguments().len()..).collect();
                let place = *done.push_mut(Id::new(nodes.len()));
                places.get_mut(id.index()).into_iter().for_each(|known| *known = Some(place));
                nodes.push(match *term {
                    Term::Number(bits) if f64::from_bits(bits).is_nan() => Node::Constant("nan"),
                    Term::Number(bits) => Node::Number(f64::from_bits(bits)),
                    Term::Imaginary(bits) => Node::Imaginary(f64::from_bits(bits)),
                    Term::Name(place) => Node::Name(Name { text: SmolStr::new(&names[place]), span: 0..0 }),
                    Term::Call(function, ..) => Node::Call(function, arguments),
                });
            }
        }
        Formula::of_nodes(nodes)
    }

    fn call(&mut self, function: Function, arguments: &[Id<Term>]) -> Id<Term> {
        let padded = std::array::from_fn(|place| *arguments.get(place).unwrap_or(&arguments[0]));
        self.terms.insert(Term::Call(function, padded, arguments.len() as u8))
    }

    fn number(&mut self, value: f64) -> Id<Term> {
        let size = self.terms.insert(Term::Number(value.abs().to_bits()));
        if value.is_sign_negative() { self.call(Neg, &[size]) } else { size }
    }

    fn constant(&mut self, [real, imaginary]: [f64; 2], dtype: Type) -> Id<Term> {
        if !dtype.is_complex() {
            return self.number(real);
        } else if real == 0.0 && imaginary > 0.0 {
            return self.terms.insert(Term::Imaginary(imaginary.to_bits()));
        }
        let parts = [self.number(real), self.number(imaginary)];
        self.call(Complex, &parts)
    }

    fn cast(&mut self, value: Id<Term>, from: Type, to: Type) -> Id<Term> {
        let zero = self.number(0.0);
        match (from.is_complex(), to.is_complex()) {
            _ if to == Type::Bool && from != Type::Bool => self.call(NotEqual, &[value, zero]),
            (false, true) => self.call(Complex, &[value, zero]),
            (true, false) => {
                let real = self.call(Real, &[value]);
                self.cast(real, from.part(), to)
            }
            _ if from.is_float() && to.is_integer() => self.call(Trunc, &[value]),
            _ => value,
        }
    }
}

/// What gives the function's result on floats that hold operands of this type.
fn on_floats(function: Function, operand: Type, result: Type) -> Option<Function> {
    let is_logic = operand == Type::Bool && result == Type::Bool;
    match function {
        Add | BitOr | Max | Fmax if is_logic => Some(Or),
        Mul | BitAnd | Min | Fmin if is_logic => Some(And),
        BitXor if is_logic => Some(NotEqual),
        Invert if is_logic => Some(Not),
        BitAnd | BitOr | BitXor | Invert | ShiftLeft | ShiftRight => None,
        other => Some(other),
    }
}
