//! The `ndarray` backend: each op runs over a block of samples, which stays in the cache for the next.

#![allow(unsafe_code)]

use std::ops::Range;

use super::cpu::{Arrays, Driver, Loop, Operand, VectorCode};
use super::{Code, Engine, Executable, Isa, Options};
use crate::error::Result;
use crate::math::Op;
use crate::program::{Instruction, Program};
use crate::scratch::{Lines, Recycled, recyclable};

/// The part of a typical first-level cache that temporaries may fill.
const TEMPORARY_FLOATS: usize = 4096;
const LONGEST_BLOCK: usize = 1024;

pub struct Blockwise;

impl Engine for Blockwise {
    fn start(&self, options: &Options) -> Result<String> {
        Ok(options.isa.describe())
    }

    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable>> {
        Ok(Box::new(Passes::driver(&code.program, options.isa)))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Constant(f32),
    Uniform(u32),
    Input(u32),
    Output(u32),
    Temporary(u32),
}

struct Pass {
    code: Loop,
    operands: [Place; 3],
    result: Place,
}

pub struct Passes {
    isa: &'static Isa,
    passes: Vec<Pass>,
    temporaries: usize,
    block: usize,
}

#[derive(Default)]
struct Temporaries(Lines);
recyclable!(Temporaries);

impl Passes {
    pub fn driver(program: &Program, isa: &'static Isa) -> Driver<Self> {
        Driver::new(Self::new(program, isa), program, isa, isa.lanes)
    }

    /// A result goes straight to its output if it is one, and else to the temporary freed last.
    pub fn new(program: &Program, isa: &'static Isa) -> Self {
        let mut uses = program.use_counts();
        let mut places = vec![Place::Constant(0.0); program.instructions.len()];
        for (output, register) in program.outputs.iter().enumerate() {
            places[register.index()] = Place::Output(output as u32);
        }
        let mut passes = Vec::with_capacity(program.instructions.len());
        let (mut free, mut temporaries) = (Vec::new(), 0);
        for (index, &instruction) in program.instructions.iter().enumerate() {
            places[index] = match instruction {
                Instruction::Constant(bits) => Place::Constant(f32::from_bits(bits)),
                Instruction::Parameter(parameter) => Place::Uniform(parameter as u32),
                Instruction::Input(input) => Place::Input(input as u32),
                Instruction::Apply(op, operands) => {
                    for operand in &operands[..op.arity()] {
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
                    passes.push(Pass { code: Loop::of(op), operands: operands.map(|id| places[id.index()]), result });
                    result
                }
            };
        }
        for (output, register) in program.outputs.iter().enumerate() {
            let (place, result) = (places[register.index()], Place::Output(output as u32));
            if place != result {
                passes.push(Pass { code: Loop::of(Op::Copy), operands: [place; 3], result });
            }
        }
        let block = (TEMPORARY_FLOATS / temporaries.max(1)).clamp(1, LONGEST_BLOCK);
        Self { isa, passes, temporaries, block: block.next_multiple_of(Loop::granule(isa).max(16)) }
    }
}

impl VectorCode for Passes {
    fn granule(&self) -> usize {
        Loop::granule(self.isa)
    }

    unsafe fn run(&self, arrays: Arrays, samples: Range<usize>) {
        let mut scratch = Recycled::<Temporaries>::take();
        let temporaries = scratch.0.reserve(self.temporaries * self.block);
        let mut first = samples.start;
        while first < samples.end {
            let len = self.block.min(samples.end - first);
            let locate = |place: &Place| {
                let varying = |start: *mut f32, offset| Operand { start: start.wrapping_add(offset), uniform: false };
                match place {
                    Place::Constant(value) => Operand { start: value, uniform: true },
                    Place::Uniform(index) => Operand { start: &arrays.uniforms[*index as usize], uniform: true },
                    Place::Input(index) => varying(arrays.inputs[*index as usize].start, first),
                    Place::Output(index) => varying(arrays.outputs[*index as usize].start, first),
                    Place::Temporary(index) => varying(temporaries, *index as usize * self.block),
                }
            };
            for Pass { code, operands: [a, b, c], result } in &self.passes {
                // SAFETY: `len` is whole granules, which the columns and the temporaries all have. A
                // result is an output or a temporary, and two places are the same or disjoint.
                unsafe { code.run(self.isa, &[locate(a), locate(b), locate(c)], locate(result).start.cast_mut(), len) };
            }
            first += len;
        }
    }
}
