//! Programs as plain numbers, for a file, and the checks that make one from a stranger safe to run.

use super::{Instruction, Program, Register};
use crate::math::{Op, Precision};

/// An op's number and its operands, or else one of the tags below and its payload. All are little-endian.
type Record = [[u8; 4]; 4];

const CONSTANT: u32 = u32::MAX;
const INPUT: u32 = u32::MAX - 1;
const PARAMETER: u32 = u32::MAX - 2;
const INTEGER: u32 = u32::MAX - 3;

/// It means something only to the sources that wrote it.
#[derive(borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct Stored {
    records: Vec<u8>,
    outputs: Vec<u32>,
}

impl Stored {
    pub fn of(program: &Program) -> Self {
        let record = |instruction: &Instruction| match *instruction {
            Instruction::Constant(bits) => [CONSTANT, bits as u32, (bits >> 32) as u32, 0],
            Instruction::Integer(value) => [INTEGER, value as u32, (value >> 32) as u32, 0],
            Instruction::Input(index) => [INPUT, index as u32, 0, 0],
            Instruction::Parameter(index) => [PARAMETER, index as u32, 0, 0],
            Instruction::Apply(op, [x, y, z]) => [op as usize, x.index(), y.index(), z.index()].map(|word| word as u32),
        };
        Self {
            records: program.instructions.iter().flat_map(record).flat_map(u32::to_le_bytes).collect(),
            outputs: program.outputs.iter().map(|output| output.index() as u32).collect(),
        }
    }

    /// None unless it keeps every rule that the backends rely on to run, with so many inputs and parameters.
    /// It may still apply an op outside its domain, where the value is arbitrary and differs between backends.
    pub fn validated(&self, precision: Precision, inputs: usize, parameters: usize) -> Option<Program> {
        let records: &[Record] = bytemuck::try_cast_slice(&self.records).ok()?;
        let (mut is_loaded, mut is_used) = (vec![false; inputs + parameters], vec![false; records.len()]);
        let mut instructions = Vec::with_capacity(records.len());
        for (position, record) in records.iter().enumerate() {
            let [tag, words @ ..] = record.map(u32::from_le_bytes);
            let operands @ [x, y, z] = words.map(|word| word as usize);
            instructions.push(match tag {
                CONSTANT => {
                    let value = f64::from_bits(u64::from(words[0]) | u64::from(words[1]) << 32);
                    (value.is_nan() || precision.round(value) == value)
                        .then_some(Instruction::Constant(value.to_bits()))?
                }
                INTEGER => Instruction::Integer(i64::from(words[0]) | i64::from(words[1]) << 32),
                INPUT if x < inputs && !std::mem::replace(&mut is_loaded[x], true) => Instruction::Input(x),
                PARAMETER if x < parameters && !std::mem::replace(&mut is_loaded[inputs + x], true) => {
                    Instruction::Parameter(x)
                }
                _ => {
                    let op = *Op::ALL.get(tag as usize).filter(|op| op.is_lowered_to())?;
                    let is_padded = (op.arity() > 1 || y == x) & (op.arity() > 2 || z == x);
                    if !is_padded || x.max(y).max(z) >= position {
                        return None;
                    }
                    operands.iter().for_each(|&operand| is_used[operand] = true);
                    Instruction::Apply(op, operands.map(Register::new))
                }
            });
        }
        for &output in &self.outputs {
            *is_used.get_mut(output as usize)? = true;
        }
        let outputs = self.outputs.iter().map(|&output| Register::new(output as usize)).collect();
        // As uses come later, whatever is used feeds an output in the end.
        is_used.iter().all(|&is_used| is_used).then_some(Program { precision, instructions, outputs })
    }
}
