//! Instruction selection: from the lane primitives of one op to its nodes, once for each target.

use once_cell::race::OnceBox;

use super::Target;
use super::node::{Kind, Node, Nodes, Value};
use super::opcode::{self, Opcode};
use crate::codegen::segments::Origin;
use crate::math::trace::{self, Arithmetic, Comparison, Integer, Step, Tracer};
use crate::math::{Op, Precision, Rounding};

/// An op's nodes. The first three stand for its operands.
pub struct Template {
    pub nodes: Vec<Node>,
    pub result: Value,
}

impl Template {
    pub fn of(op: Op, target: Target) -> &'static Self {
        // Threads race to fill these, as a lock that is held during a `fork` is never released in the child.
        static TEMPLATES: [[[OnceBox<Template>; 2]; 2]; Op::ALL.len()] =
            [const { [const { [const { OnceBox::new() }; 2] }; 2] }; _];
        let template = &TEMPLATES[op as usize][target.precision as usize][usize::from(target.is_avx512)];
        template.get_or_init(|| Box::new(Self::new(op, target)))
    }

    #[cold]
    fn new(op: Op, target: Target) -> Self {
        let steps = &trace::of(op, target.precision, Tracer::default().with_exponent_instructions(target.is_avx512));
        let mut selector =
            Selector { target, steps, nodes: Nodes::with_capacity(2 * steps.len()), chosen: vec![None; steps.len()] };
        selector.nodes.list.extend([0, 1, 2].map(|position| Node::leaf(Origin::Input(position))));
        if op == Op::Narrow && target.precision == Precision::F64 && !target.is_avx512 {
            let round_trip = [Opcode::ToFloat32, Opcode::FromFloat32].into_iter();
            let result =
                round_trip.fold(0, |value, opcode| selector.nodes.insert(Node::new(Kind::Unary(opcode), [value])));
            return Self { nodes: selector.nodes.list, result };
        }
        let Some(&Step::Output(_, result)) = steps.last() else { unreachable!("a trace ends with its output") };
        let result = selector.value(result);
        Self { nodes: selector.nodes.list, result }
    }
}

/// Works back from the result, so that a step which merges into another leaves no node.
struct Selector<'a> {
    target: Target,
    steps: &'a [Step],
    nodes: Nodes,
    /// For each step.
    chosen: Vec<Option<Value>>,
}

impl Selector<'_> {
    /// What it is, whether its bits are seen as floats or as integers.
    fn step(&self, value: trace::Value) -> Step {
        match self.steps[value.index()] {
            Step::AsInt(inner) | Step::AsFloat(inner) => self.step(inner),
            step => step,
        }
    }

    fn constant(&mut self, bits: u64) -> Value {
        self.nodes.insert(Node::leaf(Origin::Constant(bits & u64::MAX >> (64 - self.target.precision.bits()))))
    }

    fn node<const ARITY: usize>(&mut self, kind: Kind, operands: [trace::Value; ARITY]) -> Node {
        Node::new(kind, operands.map(|operand| self.value(operand)))
    }

    fn value(&mut self, value: trace::Value) -> Value {
        let chosen = self.chosen[value.index()].unwrap_or_else(|| self.choose(self.step(value)));
        *self.chosen[value.index()].insert(chosen)
    }

    fn choose(&mut self, step: Step) -> Value {
        let node = match step {
            Step::Input(position) => return position as Value,
            Step::Float(bits) => return self.constant(bits),
            Step::Int(value) => return self.constant(value as u64),
            Step::Arithmetic(operation, a, b) => self.node(Kind::Binary(arithmetic(operation)), [a, b]),
            Step::Neg(a) => {
                Node::new(Kind::Binary(Opcode::Xor), [self.value(a), self.constant(self.target.precision.encode(-0.0))])
            }
            Step::Sqrt(a) => self.node(Kind::Unary(Opcode::Sqrt), [a]),
            Step::Round(rounding, a) => self.node(Kind::Unary(Opcode::Round), [a]).with(match rounding {
                Rounding::HalfToEven => 0,
                Rounding::Down => 1,
                Rounding::Up => 2,
                Rounding::TowardZero => 3,
            }),
            Step::MulAdd(operands) | Step::ExactMulAdd(operands) => self.fma(operands),
            Step::Scale(a, n) => self.node(Kind::Binary(Opcode::Scale), [a, n]),
            // As in `decompose`: from 1 to 2, or NaN below zero.
            Step::Mantissa(a) => self.node(Kind::Unary(Opcode::Mantissa), [a]).with(0b1100),
            Step::Exponent(a) => self.node(Kind::Unary(Opcode::Exponent), [a]),
            Step::IntToFloat(a) => self.node(Kind::Unary(Opcode::IntToFloat), [a]),
            Step::Integer(Integer::Add, a, b) => self.node(Kind::Binary(Opcode::IntAdd), [a, b]),
            Step::Integer(Integer::Sub, a, b) => self.node(Kind::Binary(Opcode::IntSub), [a, b]),
            Step::Integer(Integer::Mul, a, b) if self.target.precision == Precision::F64 && !self.target.is_avx512 => {
                self.long_product(a, b)
            }
            Step::Integer(Integer::Mul, a, b) => self.node(Kind::Binary(Opcode::IntMul), [a, b]),
            Step::Integer(Integer::MulWords, a, b) if self.target.precision == Precision::F64 => {
                self.node(Kind::Binary(Opcode::MulSignedWords), [a, b])
            }
            // No formula gives this in narrow lanes, but a forged file may.
            Step::Integer(Integer::MulWords, a, b) => self.node(Kind::Binary(Opcode::IntMul), [a, b]),
            Step::Integer(Integer::ShiftLeftBy, a, b) => self.node(Kind::Binary(Opcode::ShiftLeftBy), [a, b]),
            Step::Integer(Integer::ShiftRightBy, a, b) => self.node(Kind::Binary(Opcode::ShiftRightBy), [a, b]),
            Step::Integer(Integer::And, a, b) => self.node(Kind::Binary(Opcode::And), [a, b]),
            Step::Integer(Integer::Or, a, b) => self.node(Kind::Binary(Opcode::Or), [a, b]),
            Step::Integer(Integer::Xor, a, b) => match self.step(b) {
                Step::Integer(Integer::And, b, c) if self.target.is_avx512 => {
                    self.node(Kind::Logic, [a, b, c]).with(0xf0 ^ (0xcc & 0xaa))
                }
                _ => self.node(Kind::Binary(Opcode::Xor), [a, b]),
            },
            Step::ShiftLeft(a, count) => self.node(Kind::Shift(opcode::SHIFT_LEFT), [a]).with(count as u8),
            Step::ShiftRight(a, count) => self.node(Kind::Shift(opcode::SHIFT_RIGHT), [a]).with(count as u8),
            Step::ShiftRightUnsigned(a, count) => {
                self.node(Kind::Shift(opcode::SHIFT_RIGHT_UNSIGNED), [a]).with(count as u8)
            }
            Step::Select { mask, yes, no } => self.select(mask, yes, no),
            Step::Rarely { mask, usual, .. } => {
                let stop = Node::new(Kind::Stop, [self.condition(mask, false)]);
                self.nodes.insert(stop);
                return self.value(usual);
            }
            _ => unreachable!("{step:?} is a mask, a transfer, or for slow paths only"),
        };
        self.nodes.insert(node)
    }

    /// A product of 64 bits, from three of their halves.
    fn long_product(&mut self, a: trace::Value, b: trace::Value) -> Node {
        let ([a, b], nodes) = ([a, b].map(|factor| self.value(factor)), &mut self.nodes);
        let shifted = |direction, value| Node::new(Kind::Shift(direction), [value]).with(32);
        let [a_high, b_high] = [a, b].map(|factor| nodes.insert(shifted(opcode::SHIFT_RIGHT_UNSIGNED, factor)));
        let [low, first, second] = [[a, b], [a_high, b], [a, b_high]]
            .map(|halves| nodes.insert(Node::new(Kind::Binary(Opcode::MulUnsignedWords), halves)));
        let middle = nodes.insert(Node::new(Kind::Binary(Opcode::IntAdd), [first, second]));
        Node::new(Kind::Binary(Opcode::IntAdd), [low, nodes.insert(shifted(opcode::SHIFT_LEFT, middle))])
    }

    fn fma(&mut self, mut operands: [trace::Value; 3]) -> Node {
        let mut negated = 0;
        for (operand, flag) in
            operands.iter_mut().zip([opcode::NEGATE_PRODUCT, opcode::NEGATE_PRODUCT, opcode::NEGATE_ADDEND])
        {
            if let Step::Neg(inner) = self.step(*operand) {
                (*operand, negated) = (inner, negated ^ flag);
            }
        }
        self.node(Kind::Fma, operands).with(negated)
    }

    fn select(&mut self, mask: trace::Value, yes: trace::Value, no: trace::Value) -> Node {
        let is_zero = |value| !self.target.is_avx512 && self.step(value) == Step::Float(0);
        match self.step(mask) {
            Step::Compare(Comparison::Less, a, b) if (a, b) == (yes, no) => {
                self.node(Kind::Binary(Opcode::Min), [yes, no])
            }
            Step::Compare(Comparison::Less, a, b) if (a, b) == (no, yes) => {
                self.node(Kind::Binary(Opcode::Max), [yes, no])
            }
            _ if self.target.is_avx512
                && let Step::Arithmetic(operation, a, b) = self.step(yes)
                && a == no =>
            {
                Node::new(
                    Kind::BinaryWithin(arithmetic(operation)),
                    [self.value(a), self.value(b), self.condition(mask, false)],
                )
            }
            // A blend takes several cycles on some CPUs.
            _ if is_zero(no) => Node::new(Kind::Binary(Opcode::And), [self.value(yes), self.condition(mask, false)]),
            _ if is_zero(yes) => {
                let no = self.value(no);
                Node::new(Kind::Binary(Opcode::AndNot), [self.condition(mask, false), no])
            }
            // Inverted, it is a conjunction, which takes one mask register.
            Step::Either(..) | Step::Not(_) => {
                Node::new(Kind::Blend, [self.value(yes), self.value(no), self.condition(mask, true)])
            }
            _ => Node::new(Kind::Blend, [self.value(no), self.value(yes), self.condition(mask, false)]),
        }
    }

    /// A mask or its inverse. Inversions move inwards, where a comparison has them for free.
    fn condition(&mut self, mask: trace::Value, is_inverted: bool) -> Value {
        let node = match (self.step(mask), is_inverted) {
            (Step::Not(inner), _) => return self.condition(inner, !is_inverted),
            (Step::Compare(comparison, a, b), _) => {
                let predicate = match comparison {
                    Comparison::Less => opcode::LESS,
                    Comparison::LessOrEqual => opcode::LESS_OR_EQUAL,
                    Comparison::Equal => opcode::EQUAL,
                };
                self.node(Kind::Compare(Opcode::Compare), [a, b])
                    .with(predicate | if is_inverted { opcode::INVERTED } else { 0 })
            }
            (Step::IntLess(a, b), false) => self.node(Kind::Compare(Opcode::IntGreater), [b, a]),
            (Step::IntEqual(a, b), false) => self.node(Kind::Compare(Opcode::IntEqual), [a, b]),
            (Step::IntLess(..) | Step::IntEqual(..), true) if self.target.is_avx512 => {
                Node::new(Kind::InvertMask, [self.condition(mask, false)])
            }
            (Step::IntLess(..) | Step::IntEqual(..), true) => {
                Node::new(Kind::Binary(Opcode::Xor), [self.condition(mask, false), self.constant(u64::MAX)])
            }
            (Step::Both(a, b), false) | (Step::Either(a, b), true) => {
                let [a, b] = [a, b].map(|side| self.condition(side, is_inverted));
                match self.nodes.list[b as usize] {
                    _ if !self.target.is_avx512 => Node::new(Kind::Binary(Opcode::And), [a, b]),
                    Node { kind: Kind::Compare(opcode), operands: [left, right, _], immediate, .. } => {
                        Node::new(Kind::CompareWithin(opcode), [left, right, a]).with(immediate)
                    }
                    _ => Node::new(Kind::OfMasks(Opcode::MaskAnd), [a, b]),
                }
            }
            (Step::Both(a, b) | Step::Either(a, b), _) => {
                let kind = if self.target.is_avx512 { Kind::OfMasks(Opcode::MaskOr) } else { Kind::Binary(Opcode::Or) };
                Node::new(kind, [a, b].map(|side| self.condition(side, is_inverted)))
            }
            (step, _) => unreachable!("{step:?} is no mask"),
        };
        self.nodes.insert(node)
    }
}

fn arithmetic(operation: Arithmetic) -> Opcode {
    match operation {
        Arithmetic::Add => Opcode::Add,
        Arithmetic::Sub => Opcode::Sub,
        Arithmetic::Mul => Opcode::Mul,
        Arithmetic::Div => Opcode::Div,
    }
}
