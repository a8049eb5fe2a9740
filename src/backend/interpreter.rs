//! The `interpreter` backend: one sample at a time, one instruction at a time.

use fearless_simd::Simd;

use super::{Code, Compiler, Options, Provider};
use crate::engine::isa::with_level;
use crate::engine::{Executable, Intake, Interface, Isa, Tile};
use crate::error::Result;
use crate::math::{Op, Real};
use crate::program::{Instruction, Program, Register};
use crate::scratch::{Recycled, recyclable};

pub struct Interpreter;

impl Provider for Interpreter {
    fn start(&self, _: &Options) -> Result<String> {
        Ok("scalar, one thread".into())
    }
}

impl<T: Real> Compiler<T> for Interpreter {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        Ok(Box::new(Interpreted::new(&code.program, options.isa)))
    }
}

/// A program with its instructions sorted by kind. Registers keep their numbers.
pub struct Interpreted<T> {
    interface: Interface,
    /// With the constants in place.
    registers: Vec<T>,
    parameters: Vec<(Register, usize)>,
    inputs: Vec<(Register, usize)>,
    ops: Vec<(Register, Op, [Register; 3])>,
    outputs: Vec<Register>,
}

#[derive(Default)]
struct Registers<T>(Vec<T>);
recyclable!(Registers<T>: 0);

impl<T: Real> Interpreted<T> {
    pub fn new(program: &Program, isa: &'static Isa) -> Self {
        let mut registers = vec![T::default(); program.instructions.len()];
        let (mut parameters, mut inputs, mut ops) = (Vec::new(), Vec::new(), Vec::new());
        for (index, &instruction) in program.instructions.iter().enumerate() {
            let result = Register::new(index);
            match instruction {
                Instruction::Constant(bits) => registers[index] = T::nearest(f64::from_bits(bits)),
                Instruction::Integer(value) => registers[index] = T::of_integer(value),
                Instruction::Parameter(parameter) => parameters.push((result, parameter)),
                Instruction::Input(input) => inputs.push((result, input)),
                Instruction::Apply(op, operands) => ops.push((result, op, operands)),
            }
        }
        let interface = Interface::new(program, Intake::Scalar, isa);
        Self { interface, registers, parameters, inputs, ops, outputs: program.outputs.clone() }
    }

    fn registers(&self, uniforms: &[T]) -> Recycled<Registers<T>> {
        let mut registers = Recycled::<Registers<T>>::take();
        registers.0.clone_from(&self.registers);
        self.parameters.iter().for_each(|&(register, parameter)| registers.0[register.index()] = uniforms[parameter]);
        registers
    }

    #[inline(always)]
    fn execute(&self, simd: impl Simd, registers: &mut [T]) {
        for &(result, op, [a, b, c]) in &self.ops {
            let operands = [registers[a.index()], registers[b.index()], registers[c.index()]];
            registers[result.index()] = op.apply(T::scalar(simd), operands);
        }
    }

    /// Its callers share one copy of every op.
    fn execute_once(&self, registers: &mut [T]) {
        with_level!(self.interface.isa.level, simd => self.execute(simd, registers));
    }

    #[inline(always)]
    fn execute_all(&self, simd: impl Simd, registers: &mut [T], tile: &Tile<T>) {
        for sample in tile.samples() {
            for &(register, input) in &self.inputs {
                registers[register.index()] = tile.read(input, sample);
            }
            self.execute(simd, registers);
            for (output, register) in self.outputs.iter().enumerate() {
                tile.write(output, sample, registers[register.index()]);
            }
        }
    }
}

impl<T: Real> Executable<T> for Interpreted<T> {
    fn interface(&self) -> &Interface {
        &self.interface
    }

    fn run(&self, tile: &Tile<T>) -> Result<()> {
        let mut registers = self.registers(tile.uniforms);
        with_level!(self.interface.isa.level, simd => self.execute_all(simd, &mut registers.0, tile));
        Ok(())
    }

    fn run_point(&self, inputs: &[T], uniforms: &[T], outputs: &mut [T]) -> Result<()> {
        let registers = &mut self.registers(uniforms).0[..];
        self.inputs.iter().for_each(|&(register, input)| registers[register.index()] = inputs[input]);
        self.execute_once(registers);
        outputs.iter_mut().zip(&self.outputs).for_each(|(output, register)| *output = registers[register.index()]);
        Ok(())
    }
}

/// A program that has no inputs.
pub trait Prologue<T>: Send + Sync {
    /// Appends its outputs to its parameters.
    fn extend(&self, uniforms: &mut Vec<T>);
}

impl<T: Real> Prologue<T> for Interpreted<T> {
    fn extend(&self, uniforms: &mut Vec<T>) {
        let mut registers = self.registers(uniforms);
        self.execute_once(&mut registers.0);
        uniforms.extend(self.outputs.iter().map(|output| registers.0[output.index()]));
    }
}
