//! Program to primitives, for the code generators.

use super::{Instruction, Program};
use crate::math::Op;
use crate::math::trace::{Step, Tracer, Value};

impl Program {
    /// The steps for one sample. An op is spelled out unless it `is_called`.
    pub fn trace(&self, is_called: impl Fn(Op) -> bool) -> Vec<Step> {
        let mut stores: Vec<_> = self.outputs.iter().map(|register| register.index()).zip(0..).collect();
        stores.sort_unstable();
        let mut stores = stores.into_iter().peekable();
        let tracer = Tracer::default();
        let mut values: Vec<Value> = Vec::with_capacity(self.instructions.len());
        for (index, &instruction) in self.instructions.iter().enumerate() {
            let value = match instruction {
                Instruction::Constant(bits) => tracer.record(Step::Float(bits)),
                Instruction::Input(input) => tracer.record(Step::Input(input)),
                Instruction::Parameter(parameter) => tracer.record(Step::Parameter(parameter)),
                Instruction::Apply(op, operands) => {
                    let operands = operands.map(|operand| values[operand.index()]);
                    if is_called(op) { tracer.record(Step::Call(op, operands)) } else { op.apply(&tracer, operands) }
                }
            };
            values.push(value);
            // At once, so that an output holds no register until the end.
            while let Some((_, output)) = stores.next_if(|&(register, _)| register == index) {
                tracer.record(Step::Output(output, value));
            }
        }
        tracer.finish()
    }
}
