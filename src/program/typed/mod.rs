//! Works out what kind of number each part of a formula is, and writes it out in real terms.
//!
//! A complex number becomes a pair of terms, and an integer becomes a lane of bits. The backends, the gradient and the
//! verifier therefore know no types.

mod complex;
mod complex_formulas;
mod complex_power;
mod complex_zeros;
mod exact;
mod integer;
mod numpy;
mod single;
mod wrapping;

use exact::Whole;
pub(super) use numpy::takes_complex;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::{Graph, GraphBuilder, Term};
use crate::error::{Error, ErrorKind, Result};
use crate::function::{Function, Meaning};
use crate::list::Id;
use crate::math::Precision;
use crate::syntax::{Formula, Node, names};

/// What an input holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Real,
    /// A scalar that, like a literal, is compared with a float32 in float32.
    Weak,
    /// A float32 in a float64 kernel.
    Single,
    Truth,
    Integer {
        bits: u8,
        is_signed: bool,
    },
    /// An integer of 64 bits, in an array whose values were seen to need only so many with their sign.
    Measured(u8),
    /// A whole number of up to 64 bits, or NaN. It comes as the nearest float, and then what that lacks.
    Split,
    /// It comes as its real part, and then its imaginary one.
    Complex,
}

impl Type {
    /// The floats that it comes as.
    pub fn slots(self) -> usize {
        if matches!(self, Self::Split | Self::Complex) { 2 } else { 1 }
    }

    /// The narrowest that holds the whole numbers up to this size, which is below 2⁶³.
    pub fn holding(size: f64) -> Self {
        Self::Integer { bits: (u64::BITS - (size as u64).leading_zeros() + 1) as u8, is_signed: true }
    }
}

/// What a result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub enum Kind {
    Real,
    Condition,
    /// Two outputs: the real part, and the imaginary one.
    Complex,
    /// A lane with an integer's low bits.
    Integer,
}

impl Kind {
    pub fn outputs(self) -> usize {
        if self == Self::Complex { 2 } else { 1 }
    }
}

#[derive(Clone, Copy)]
pub enum Value {
    Real(Id<Term>),
    /// A float32 in a float64 kernel.
    Single(Id<Term>),
    /// It is 1 or 0.
    Truth(Id<Term>),
    /// Its place in the typer's list, which keeps the other values small.
    Whole(usize),
    Complex([Id<Term>; 2]),
}

impl Value {
    pub fn kind(self) -> Kind {
        match self {
            Self::Real(_) | Self::Single(_) | Self::Whole(_) => Kind::Real,
            Self::Truth(_) => Kind::Condition,
            Self::Complex(_) => Kind::Complex,
        }
    }

    fn is_truth(self) -> bool {
        matches!(self, Self::Truth(_))
    }

    fn is_whole(self) -> bool {
        matches!(self, Self::Whole(_))
    }
}

/// How far a result may move where floats stand in for its inputs' types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Nothing,
    /// Some step is rounded.
    LastBits,
    /// A later step, such as a difference or a remainder, brings out what was rounded off.
    Digits,
}

pub struct Typer {
    pub graph: GraphBuilder,
    precision: Precision,
    /// Whether a gradient will be taken, for which complex functions must mark their slopes.
    pub is_differentiated: bool,
    /// Whether there is a `&`, a `|`, a `~` or a shift, whose meaning or speed depends on the types of the inputs.
    pub has_bit_operations: bool,
    /// The names that `&`, `|` or `~` took for conditions, where NumPy would take the bits of an integer.
    pub taken_for_conditions: Vec<SmolStr>,
    /// Whether the backend has lanes of integers. Without them, an integer input is the nearest float.
    pub has_integer_lanes: bool,
    /// What the steps so far would lose, if all inputs were the kernel's own floats.
    pub loss: Loss,
    wholes: Vec<Whole>,
    weak_slots: FxHashSet<usize>,
    /// For each term up to some one, whether it is like a literal.
    are_literals: Vec<bool>,
}

impl Typer {
    pub fn new(precision: Precision) -> Self {
        Self {
            graph: GraphBuilder::default(),
            precision,
            is_differentiated: false,
            has_bit_operations: false,
            taken_for_conditions: Vec::new(),
            has_integer_lanes: true,
            loss: Loss::Nothing,
            wholes: Vec::new(),
            weak_slots: FxHashSet::default(),
            are_literals: Vec::new(),
        }
    }

    /// Whether an input of this type comes as the bits of its integers.
    pub fn takes_raw(&self, held: Type) -> bool {
        match held {
            Type::Integer { bits, .. } => self.has_integer_lanes && u32::from(bits) <= self.lane_bits(),
            Type::Measured(_) => self.has_integer_lanes && self.precision == Precision::F64,
            _ => false,
        }
    }

    /// The value of an input that starts at this slot.
    pub fn input(&mut self, slot: usize, held: Type) -> Value {
        let first = self.graph.leaf(Term::Input(slot));
        match held {
            Type::Truth => Value::Truth(first),
            Type::Complex => Value::Complex([first, self.graph.leaf(Term::Input(slot + 1))]),
            Type::Integer { bits, is_signed } if self.takes_raw(held) => {
                let bounds = if is_signed { integer::signed } else { integer::unsigned }(bits.into());
                let integer = self.integer_of_lane(first, bounds);
                self.keep(integer.into())
            }
            Type::Measured(bits) if self.takes_raw(held) => self.input(slot, Type::Integer { bits, is_signed: true }),
            Type::Split if self.has_integer_lanes && self.precision == Precision::F64 => {
                let rest = self.graph.leaf(Term::Input(slot + 1));
                let whole = self.whole_of_parts(first, rest);
                self.keep(whole)
            }
            Type::Single => Value::Single(first),
            Type::Weak => {
                self.weak_slots.insert(slot);
                Value::Real(first)
            }
            Type::Real | Type::Integer { .. } | Type::Measured(_) | Type::Split => Value::Real(first),
        }
    }

    /// Adds a formula. A name that `resolve` does not know must be a constant.
    pub fn add(&mut self, formula: &Formula, resolve: impl Fn(&mut Self, &str) -> Option<Value>) -> Result<Value> {
        let nodes = formula.nodes();
        let mut values: Vec<Value> = Vec::with_capacity(nodes.len());
        let mut arguments = Vec::new();
        // The operands of `~`, but for those whose bits it clears.
        let mut negated = FxHashSet::default();
        for node in nodes {
            let value = match node {
                Node::Number(value) => self.number(*value),
                Node::Integer(value) => self.integer((*value).into()),
                Node::Imaginary(value) => Value::Complex([0.0, *value].map(|part| self.graph.constant(part))),
                Node::Constant(name) => {
                    self.number(names::qualified_constant(name).map_or(f64::NAN, |(_, value)| value))
                }
                Node::Name(name) => self.named(&name.text, &resolve).ok_or_else(|| {
                    let unknown = ErrorKind::UnknownVariable { name: name.text.to_string() };
                    Error::from(unknown).at(formula.text(), name.span.clone())
                })?,
                Node::Call(function @ (Function::BitAnd | Function::BitOr | Function::BitXor), sides) => {
                    self.join(*function, [sides[0], sides[1]], nodes, &values, &mut negated)?
                }
                Node::Call(Function::Invert, only) => {
                    self.has_bit_operations = true;
                    negated.insert(only[0]);
                    self.call(Function::Not, &[values[only[0].index()]])?
                }
                Node::Call(function, children) => {
                    arguments.clear();
                    arguments.extend(children.iter().map(|child| values[child.index()]));
                    self.call(*function, &arguments)?
                }
                Node::Chain { earlier, relation, last } => {
                    let middle = match &nodes[earlier.index()] {
                        Node::Call(_, sides) => sides[1],
                        Node::Chain { last, .. } => *last,
                        _ => unreachable!("a chain continues a comparison"),
                    };
                    let link = self.call(*relation, &[values[middle.index()], values[last.index()]])?;
                    self.call(Function::And, &[values[earlier.index()], link])?
                }
            };
            values.push(value);
            self.graph.check_size()?;
        }
        self.take_for_conditions(negated.into_iter().collect(), nodes, &values);
        Ok(values[nodes.len() - 1])
    }

    /// Notes the names that these nodes are, or are whole numbers made of.
    fn take_for_conditions(&mut self, mut waiting: Vec<Id<Node>>, nodes: &[Node], values: &[Value]) {
        while let Some(id) = waiting.pop() {
            match (&nodes[id.index()], values[id.index()]) {
                (Node::Name(name), _) => self.taken_for_conditions.push(name.text.clone()),
                (Node::Call(_, arguments), Value::Whole(_)) => waiting.extend(arguments),
                _ => {}
            }
        }
    }

    /// The terms that stand for it in a kernel's outputs.
    pub fn outputs(&mut self, value: Value) -> SmallVec<[Id<Term>; 2]> {
        if let Value::Complex(parts) = value { parts.into() } else { [self.real(value)].into_iter().collect() }
    }

    /// A whole number is rounded, and a complex one gives its real part.
    pub(super) fn real(&mut self, value: Value) -> Id<Term> {
        match value {
            Value::Real(term) | Value::Single(term) | Value::Truth(term) | Value::Complex([term, _]) => term,
            Value::Whole(place) => self.wholes[place].integer.nearest,
        }
    }

    fn named(&mut self, name: &str, resolve: impl Fn(&mut Self, &str) -> Option<Value>) -> Option<Value> {
        let found = resolve(self, name).or_else(|| names::aliases(name).find_map(|alias| resolve(self, &alias)));
        found.or_else(|| {
            let term = self.graph.constant(names::constant(name)?.1);
            Some(if matches!(name, "True" | "False") { Value::Truth(term) } else { Value::Real(term) })
        })
    }

    fn number(&mut self, value: f64) -> Value {
        Value::Real(self.graph.constant(value))
    }

    fn integer(&mut self, value: i128) -> Value {
        if self.precision == Precision::F32 {
            return self.number(value as f64);
        }
        let constant = self.integer_constant(value);
        self.keep(constant.into())
    }

    fn may_lose(&mut self, loss: Loss, holds: bool) {
        self.loss = if holds { self.loss.max(loss) } else { self.loss };
    }

    fn keep(&mut self, whole: Whole) -> Value {
        self.wholes.push(whole);
        Value::Whole(self.wholes.len() - 1)
    }

    /// A bit operation on numbers, and logic beside a condition.
    fn join(
        &mut self,
        function: Function,
        sides: [Id<Node>; 2],
        nodes: &[Node],
        values: &[Value],
        negated: &mut FxHashSet<Id<Node>>,
    ) -> Result<Value> {
        self.has_bit_operations = true;
        let value = |side: Id<Node>| values[side.index()];
        let inverted = |side: Id<Node>| match &nodes[side.index()] {
            Node::Call(Function::Invert, only) if !value(only[0]).is_truth() => Some(only[0]),
            _ => None,
        };
        if !sides.into_iter().any(|side| value(side).is_truth()) {
            return self.call(function, &sides.map(value));
        }
        // `x & ~y` clears bits, which for 0 and 1 is what the logic would give.
        for [kept, other] in [sides, [sides[1], sides[0]]] {
            if let (Function::BitAnd, false, Some(cleared)) = (function, value(kept).is_truth(), inverted(other)) {
                negated.remove(&cleared);
                let both = self.call(Function::BitAnd, &[value(kept), value(cleared)])?;
                return self.call(if both.is_whole() { Function::BitXor } else { Function::Sub }, &[value(kept), both]);
            }
        }
        for side in sides {
            if let Node::Name(name) = &nodes[side.index()] {
                self.taken_for_conditions.push(name.text.clone());
            }
        }
        let logic = match function {
            Function::BitAnd => Function::And,
            Function::BitOr => Function::Or,
            _ => Function::Xor,
        };
        self.call(logic, &sides.map(value))
    }

    fn call(&mut self, function: Function, arguments: &[Value]) -> Result<Value> {
        self.has_bit_operations |= matches!(function, Function::ShiftLeft | Function::ShiftRight);
        let meaning = &function.row().meaning;
        if matches!(meaning, Meaning::Complex) || arguments.iter().any(|argument| matches!(argument, Value::Complex(_)))
        {
            return self.call_on_complex(function, arguments);
        }
        if let Meaning::WithLimits(text) = meaning {
            let [x, y, u] = [0, 1, 2].map(|place| self.real(arguments[place.min(arguments.len() - 1)]));
            let [term] = self.formulas(text, [x, y], [u, u]);
            return Ok(Value::Real(term));
        }
        if let Some(constant) = self.folded_exactly(function, arguments) {
            return Ok(constant);
        }
        if let (Function::WholeNear, Precision::F64, &[nearest, low]) = (function, self.precision, arguments) {
            let terms @ [nearest, _] = [nearest, low].map(|argument| self.real(argument));
            let rest =
                self.graph.formula("d = y - fma(round(x/65536), -65536, x); fma(round(d/65536), -65536, d)", &terms);
            let whole = self.whole_of_parts(nearest, rest);
            return Ok(self.keep(whole));
        }
        if function == Function::Narrow {
            let rounded = self.cast_to_float32(arguments[0]);
            return Ok(self.precision.either(Value::Real(rounded), Value::Single(rounded)));
        }
        if arguments.iter().any(|argument| matches!(argument, Value::Single(_)))
            && let Some(single) = self.call_in_float32(function, arguments)
        {
            return Ok(single);
        }
        if arguments.iter().any(|argument| argument.is_whole())
            && let Some(exact) = self.call_exactly(function, arguments)
        {
            return Ok(exact);
        }
        Ok(self.call_on_reals(function, arguments))
    }

    fn call_on_reals(&mut self, function: Function, arguments: &[Value]) -> Value {
        let terms: SmallVec<[_; 4]> = arguments.iter().map(|&argument| self.real(argument)).collect();
        let is_truth = match function {
            Function::Where => arguments[1].is_truth() && arguments[2].is_truth(),
            Function::Piecewise => {
                let has_last_resort = self.graph.value(terms[terms.len() - 1]).is_some_and(|test| test != 0.0);
                has_last_resort && arguments.iter().step_by(2).all(|branch| branch.is_truth())
            }
            _ => function.gives_truth(),
        };
        let term = self.graph.call(function, &terms);
        if is_truth { Value::Truth(term) } else { Value::Real(term) }
    }

    /// Applies a template to values of any kind.
    fn splice(&mut self, template: &Graph, inputs: &[Value]) -> Result<Value> {
        let mut values: Vec<Value> = Vec::with_capacity(template.terms.len());
        for &term in &template.terms {
            let value = match term {
                Term::Input(index) => inputs[index],
                Term::Apply(function, arguments) => {
                    self.call(function, &arguments.map(|id| values[id.index()])[..function.core().slopes.len()])?
                }
                leaf => Value::Real(self.graph.leaf(leaf)),
            };
            values.push(value);
        }
        Ok(values[template.outputs[0].index()])
    }
}
