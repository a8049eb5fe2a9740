//! Program to primitives, for the code generators.

use super::segments::{Destination, Origin, Segments, Translator};
use crate::error::Result;
use crate::limits;
use crate::math::trace::{Step, Tracer, Value};
use crate::math::{Op, Precision};
use crate::program::{Instruction, Program};

/// Refuses a program that is too long to compile.
pub fn check_compilable(program: &Program) -> Result<()> {
    let values = program.instructions.iter().filter(|instruction| !matches!(instruction, Instruction::Constant(_)));
    limits::COMPILED_SIZE.check(values.count() + program.outputs.len())
}

/// The steps for one sample. An op is spelled out unless it `is_called`.
pub fn of(segments: &Segments, segment: usize, tracer: Tracer, is_called: impl Fn(Op) -> bool) -> Vec<Step> {
    let mut translator = Tracing { tracer, precision: segments.program.precision, is_called };
    segments.translate(segment, &mut translator);
    translator.tracer.finish()
}

struct Tracing<F> {
    tracer: Tracer,
    precision: Precision,
    is_called: F,
}

impl<F: Fn(Op) -> bool> Translator for Tracing<F> {
    type Value = Value;

    fn load(&mut self, origin: Origin) -> Value {
        self.tracer.record(match origin {
            Origin::Constant(bits) => Step::Float(bits),
            Origin::Parameter(index) => Step::Parameter(index as usize),
            Origin::Input(index) => Step::Input(index as usize),
            Origin::Saved(slot) => Step::Restore(slot as usize),
        })
    }

    fn apply(&mut self, op: Op, operands: [Value; 3]) -> Value {
        match (self.is_called)(op) {
            true => self.tracer.record(Step::Call(op, operands)),
            false => self.tracer.apply(op, self.precision, operands),
        }
    }

    fn store(&mut self, destination: Destination, value: Value) {
        self.tracer.record(match destination {
            Destination::Output(index) => Step::Output(index as usize, value),
            Destination::Saved(slot) => Step::Save(slot as usize, value),
        });
    }
}
