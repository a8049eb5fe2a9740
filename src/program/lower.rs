//! Graph to program. Every rewrite happens here, once, for all backends.
//!
//! Arithmetic stays as written: a rewrite of `+ - * /` gives the same bits for every input.

use rustc_hash::FxHashSet;

use super::{Graph, Instruction, Program, Register, Term, padded, template};
use crate::function::Lowering;
use crate::list::SharedList;
use crate::math::{Op, Precision};

/// What is known of a value that is not NaN. Each implies the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Known {
    Nothing,
    /// Its sign bit is clear.
    Unsigned,
    /// It is at least the smallest normal number.
    Normal,
}

#[derive(Default)]
pub(super) struct Lowerer {
    pub precision: Precision,
    instructions: SharedList<Instruction>,
    known: Vec<Known>,
    /// The products and maxima that stand for logic.
    truths: FxHashSet<Register>,
}

impl Graph {
    pub fn lower(&self, precision: Precision) -> Program {
        let mut lowerer = Lowerer { precision, ..Lowerer::default() };
        let outputs = lowerer.graph(self, None);
        Program::pruned(precision, lowerer.instructions.items(), &outputs)
    }
}

impl Lowerer {
    /// `inputs` replaces the graph's own, if it is a template.
    fn graph(&mut self, graph: &Graph, inputs: Option<[Register; 3]>) -> Vec<Register> {
        let mut registers: Vec<Register> = Vec::with_capacity(graph.terms.len());
        for &term in &graph.terms {
            let register = match term {
                Term::Constant(bits) => self.constant(f64::from_bits(bits)),
                Term::Integer(value) => self.insert(Instruction::Integer(value)),
                Term::Input(index) => match inputs {
                    Some(inputs) => inputs[index],
                    None => self.insert(Instruction::Input(index)),
                },
                Term::Parameter(index) => self.insert(Instruction::Parameter(index)),
                Term::Apply(function, arguments) => {
                    let operands = arguments.map(|argument| registers[argument.index()]);
                    match function.core().lowering {
                        Lowering::Native(op) => self.rewrite(op, operands),
                        Lowering::Derived(text) => self.graph(&template::graph(text), Some(operands))[0],
                        Lowering::Scalar => {
                            let number = self.constant(f64::from(function as u32));
                            self.emit(Op::Scalar, &[operands[0], operands[1], number])
                        }
                    }
                }
            };
            registers.push(register);
        }
        graph.outputs.iter().map(|output| registers[output.index()]).collect()
    }

    fn rewrite(&mut self, op: Op, operands @ [x, y, z]: [Register; 3]) -> Register {
        match (op, self.value(x), self.value(y)) {
            (Op::Pow, ..) => self.power(x, y),
            (Op::Mul, Some(1.0), _) => y,
            (Op::Mul | Op::Div, _, Some(1.0)) => x,
            (Op::Div, _, Some(divisor)) if is_power_of_two(divisor, self.precision) => {
                let reciprocal = self.constant(1.0 / divisor);
                self.emit(Op::Mul, &[x, reciprocal])
            }
            (Op::And | Op::Or, ..) if self.is_truth(x) && self.is_truth(y) => {
                let truth = self.emit(if op == Op::And { Op::Mul } else { Op::AtLeast }, &[x, y]);
                self.truths.insert(truth);
                truth
            }
            (Op::Narrow, ..) if self.precision == Precision::F32 => x,
            (Op::Where, Some(0.0), _) => z,
            (Op::Where, Some(_), _) => y,
            (Op::Max, _, Some(low)) if !low.is_nan() => self.emit(Op::AtLeast, &[x, y]),
            (Op::Min, _, Some(high)) if !high.is_nan() => self.emit(Op::AtMost, &[x, y]),
            (Op::Abs, ..) if self.known(x) >= Known::Unsigned => x,
            (Op::Log, ..) if self.known(x) == Known::Normal => self.emit(Op::LogOfNormal, &[x]),
            (Op::LogBase, _, Some(2.0)) => self.emit(Op::Log2, &[x]),
            (Op::LogBase, _, Some(10.0)) => self.emit(Op::Log10, &[x]),
            // One order for both spellings, so that they are shared.
            (Op::Add | Op::Mul, ..) if y.index() < x.index() => self.emit(op, &[y, x]),
            _ => self.emit(op, &operands[..op.arity()]),
        }
    }

    pub(super) fn emit(&mut self, op: Op, operands: &[Register]) -> Register {
        self.insert(Instruction::Apply(op, padded(operands)))
    }

    pub(super) fn constant(&mut self, value: f64) -> Register {
        self.insert(Instruction::Constant(self.precision.round(value).to_bits()))
    }

    pub(super) fn value(&self, register: Register) -> Option<f64> {
        match self.instructions[register] {
            Instruction::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub(super) fn known(&self, register: Register) -> Known {
        self.known[register.index()]
    }

    /// Whether it is always 1 or 0.
    fn is_truth(&self, register: Register) -> bool {
        use Op::{And, Equal, IntEqual, IntLess, Less, LessOrEqual, Not, NotEqual, Or};
        matches!(
            self.instructions[register],
            Instruction::Apply(Less | LessOrEqual | Equal | NotEqual | IntLess | IntEqual | Not | And | Or, _)
        ) || self.truths.contains(&register)
    }

    fn insert(&mut self, instruction: Instruction) -> Register {
        let register = self.instructions.insert(instruction);
        if register.index() == self.known.len() {
            self.known.push(self.deduce(instruction));
        }
        register
    }

    fn deduce(&self, instruction: Instruction) -> Known {
        let (op, [x, y, _]) = match instruction {
            Instruction::Apply(op, operands) => (op, operands),
            Instruction::Constant(bits) if f64::from_bits(bits) >= self.precision.smallest_normal() => {
                return Known::Normal;
            }
            Instruction::Constant(bits) if f64::from_bits(bits).is_sign_positive() => return Known::Unsigned,
            _ => return Known::Nothing,
        };
        let (weaker, stronger) = (self.known(x).min(self.known(y)), self.known(x).max(self.known(y)));
        match op {
            Op::Cosh => Known::Normal,
            Op::Abs | Op::Hypot | Op::PowHalf | Op::PowOfUnsigned | Op::PowOfFraction => Known::Unsigned,
            Op::Exp | Op::Exp2 | Op::PowOfFixedBase => Known::Unsigned,
            Op::Mul | Op::CorrectedProduct if x == y => Known::Unsigned,
            Op::Mul | Op::CorrectedProduct | Op::Div => weaker.min(Known::Unsigned),
            Op::Add if weaker >= Known::Unsigned => stronger,
            Op::Max | Op::AtLeast if stronger == Known::Normal => stronger,
            Op::Sqrt | Op::Min | Op::Max | Op::AtMost | Op::AtLeast => weaker,
            _ => Known::Nothing,
        }
    }
}

/// Whether dividing by it is the same as multiplying by a normal reciprocal.
fn is_power_of_two(value: f64, precision: Precision) -> bool {
    value.abs().min(1.0 / value.abs()) >= precision.smallest_normal() && value.to_bits() << 12 == 0
}
