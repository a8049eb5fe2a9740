//! Decides where each value lives, for the backends that run a program without compiling it.

use crate::math::{Op, Real};
use crate::program::{Instruction, Program, Register};

#[derive(Clone, Copy, PartialEq)]
pub enum Place<T> {
    Constant(T),
    Uniform(u32),
    Input(u32),
    Output(u32),
    Temporary(u32),
}

/// Some code that computes one register from the first `arity` operands.
#[derive(Clone, Copy)]
pub struct Work<C> {
    pub code: C,
    pub operands: [Register; 3],
    pub arity: usize,
}

pub struct Placed<T, C> {
    pub code: C,
    pub operands: [Place<T>; 3],
    pub result: Place<T>,
}

/// `uses` are the use counts. `works` has an entry for each instruction: none for a leaf, or for an
/// op that another's work includes. Also gives the number of temporaries.
///
/// A result goes straight to its output if it is one, and else to the temporary that was freed last.
pub fn assign<T: Real, C>(
    program: &Program,
    mut uses: Vec<u32>,
    works: impl Iterator<Item = Option<Work<C>>>,
    code_of: impl Fn(Op) -> C,
) -> (Vec<Placed<T, C>>, usize) {
    let mut places = vec![Place::Constant(T::default()); program.instructions.len()];
    for (output, register) in program.outputs.iter().enumerate() {
        places[register.index()] = Place::Output(output as u32);
    }
    let mut placed = Vec::with_capacity(program.instructions.len());
    let (mut free, mut temporaries) = (Vec::new(), 0);
    for (index, work) in works.enumerate() {
        places[index] = match (program.instructions[index], work) {
            (Instruction::Constant(bits), _) => Place::Constant(T::nearest(f64::from_bits(bits))),
            (Instruction::Integer(value), _) => Place::Constant(T::of_integer(value)),
            (Instruction::Parameter(parameter), _) => Place::Uniform(parameter as u32),
            (Instruction::Input(input), _) => Place::Input(input as u32),
            (Instruction::Apply(..), None) => continue,
            (Instruction::Apply(..), Some(Work { code, operands, arity })) => {
                for operand in &operands[..arity] {
                    uses[operand.index()] -= 1;
                    if let (0, place @ Place::Temporary(_)) = (uses[operand.index()], places[operand.index()]) {
                        free.push(place);
                    }
                }
                let result = match places[index] {
                    output @ Place::Output(_) => output,
                    _ => free.pop().unwrap_or_else(|| {
                        temporaries += 1;
                        Place::Temporary(temporaries as u32 - 1)
                    }),
                };
                placed.push(Placed { code, operands: operands.map(|id| places[id.index()]), result });
                result
            }
        };
    }
    for (output, register) in program.outputs.iter().enumerate() {
        let (place, result) = (places[register.index()], Place::Output(output as u32));
        if place != result {
            placed.push(Placed { code: code_of(Op::Copy), operands: [place; 3], result });
        }
    }
    (placed, temporaries)
}
