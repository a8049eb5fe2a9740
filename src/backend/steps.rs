//! Program to primitives, for the code generators.

use crate::error::Result;
use crate::limits;
use crate::math::Op;
use crate::math::trace::{Step, Tracer, Value};
use crate::program::{Instruction, Program};

/// Refuses a program that is too long to compile.
pub fn check_compilable(program: &Program) -> Result<()> {
    let values = program.instructions.iter().filter(|instruction| !matches!(instruction, Instruction::Constant(_)));
    limits::COMPILED_SIZE.check(values.count() + program.outputs.len())
}

/// The steps for one sample. An op is spelled out unless it `is_called`.
pub fn of(program: &Program, tracer: Tracer, is_called: impl Fn(Op) -> bool) -> Vec<Step> {
    let mut stores: Vec<_> = program.outputs.iter().map(|register| register.index()).zip(0..).collect();
    stores.sort_unstable();
    let mut stores = stores.into_iter().peekable();
    let mut results: Vec<Option<Value>> = vec![None; program.instructions.len()];
    // A leaf is loaded at its first use, and an output stored at once, to hold few registers.
    let value = |register: usize, results: &[Option<Value>]| match program.instructions[register] {
        Instruction::Constant(bits) => tracer.record(Step::Float(program.precision.encode(f64::from_bits(bits)))),
        Instruction::Input(input) => tracer.record(Step::Input(input)),
        Instruction::Parameter(parameter) => tracer.record(Step::Parameter(parameter)),
        Instruction::Apply(..) => results[register].expect("operands come before their uses"),
    };
    for (index, &instruction) in program.instructions.iter().enumerate() {
        if let Instruction::Apply(op, operands) = instruction {
            let operands = operands.map(|operand| value(operand.index(), &results));
            results[index] = Some(if is_called(op) {
                tracer.record(Step::Call(op, operands))
            } else {
                tracer.apply(op, program.precision, operands)
            });
        }
        while let Some((_, output)) = stores.next_if(|&(register, _)| register == index) {
            tracer.record(Step::Output(output, value(index, &results)));
        }
    }
    tracer.finish()
}
