//! Works out what kind of number each part of a formula is, and writes it out in real terms.
//!
//! A complex number becomes a pair of terms, and so does a whole number that no float holds. The backends, the
//! gradient and the verifier therefore know only floats.

mod complex;
mod complex_formulas;
mod complex_power;
mod complex_zeros;
mod exact;
mod integer;
mod numpy;
mod whole;
mod wrapping;

pub(super) use numpy::takes_complex;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use smol_str::SmolStr;
use whole::Whole;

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
    Truth,
    /// In float64, one of 64 bits comes as a float with those bits.
    Integer {
        bits: u8,
        is_signed: bool,
    },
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

    pub fn comes_as_bits(self, precision: Precision) -> bool {
        precision == Precision::F64 && matches!(self, Self::Integer { bits: 64, .. })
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
    /// A float32 that was computed in float64.
    Narrowed,
    /// A whole number, of which the low 32 bits count.
    Int32,
    /// A float64 with the integer's bits.
    Int64,
}

impl Kind {
    pub fn outputs(self) -> usize {
        if self == Self::Complex { 2 } else { 1 }
    }
}

#[derive(Clone, Copy)]
pub enum Value {
    Real(Id<Term>),
    /// It is 1 or 0.
    Truth(Id<Term>),
    /// Its place in the typer's list, which keeps the other values small.
    Whole(usize),
    Complex([Id<Term>; 2]),
}

impl Value {
    pub fn kind(self) -> Kind {
        match self {
            Self::Real(_) | Self::Whole(_) => Kind::Real,
            Self::Truth(_) => Kind::Condition,
            Self::Complex(_) => Kind::Complex,
        }
    }

    fn is_truth(self) -> bool {
        matches!(self, Self::Truth(_))
    }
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
    wholes: Vec<Whole>,
}

impl Typer {
    pub fn new(precision: Precision) -> Self {
        Self {
            graph: GraphBuilder::default(),
            precision,
            is_differentiated: false,
            has_bit_operations: false,
            taken_for_conditions: Vec::new(),
            wholes: Vec::new(),
        }
    }

    /// The value of an input that starts at this slot. Only float64 has room to keep whole numbers exact.
    pub fn input(&mut self, slot: usize, held: Type) -> Value {
        let first = self.graph.leaf(Term::Input(slot));
        let whole = match (held, self.precision) {
            (Type::Truth, _) => return Value::Truth(first),
            (Type::Complex, _) => return Value::Complex([first, self.graph.leaf(Term::Input(slot + 1))]),
            (Type::Real, _) | (_, Precision::F32) => return Value::Real(first),
            (Type::Integer { bits, is_signed }, _) => self.graph.whole_input(first, bits.into(), is_signed),
            (Type::Split, _) => {
                let rest = self.graph.leaf(Term::Input(slot + 1));
                self.graph.whole_of_parts(first, rest)
            }
        };
        self.keep(whole)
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
            Value::Real(term) | Value::Truth(term) | Value::Complex([term, _]) => term,
            Value::Whole(place) => self.graph.rounded(self.wholes[place]),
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
        let whole = self.graph.whole_constant(value);
        self.keep(whole)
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
                return self.call(Function::Sub, &[value(kept), both]);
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
        if arguments.iter().any(|argument| matches!(argument, Value::Whole(_)))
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
