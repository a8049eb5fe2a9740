//! The `cranelift` backend: one fused loop of 128-bit vectors, quick to compile.

#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, offset_of};
use std::sync::{Mutex, OnceLock, PoisonError};

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, StackSlotData, StackSlotKind};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use super::{Backend, Code, Compiler, Options, Provider};
use crate::codegen::body::Bodies;
use crate::codegen::jit::{self, EXCHANGE_BYTES, Entry, Frame};
use crate::engine::{Executable, Isa};
use crate::error::{Error, Result};
use crate::math::trace::{Arithmetic, Comparison, Integer, Step, Value};
use crate::math::{Op, Precision, Real, Rounding};

/// Four would run a tenth faster, and take twice as long to compile.
const VECTORS: usize = 2;
const VECTOR_BYTES: usize = 16;

pub struct Cranelift;

impl Provider for Cranelift {
    fn start(&self, options: &Options) -> Result<String> {
        target(options.isa)?;
        Ok(format!("Cranelift {}, 128-bit vectors", cranelift_codegen::VERSION))
    }
}

impl<T: Real> Compiler<T> for Cranelift {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        let (body, target) = (Bodies::new(&code.program, options.isa, VECTORS, VECTOR_BYTES)?, target(options.isa)?);
        let module = JITModule::new(JITBuilder::with_isa(target.clone(), default_libcall_names()));
        let mut memory = Memory(ManuallyDrop::new(Mutex::new(module)));
        let module = memory.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let define = |steps: &Vec<Step>| {
            let mut context = Context::for_function(translate(&body, steps, &target));
            let id = module.declare_anonymous_function(&context.func.signature).map_err(failure)?;
            module.define_function(id, &mut context).map_err(failure)?;
            Ok(id)
        };
        let ids = body.steps.iter().map(define).collect::<Result<Vec<_>>>()?;
        module.finalize_definitions().map_err(failure)?;
        // SAFETY: each function is a segment's loop with the signature of `Entry`, and `memory` owns their module.
        unsafe {
            let entry = |id| std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id));
            Ok(body.loops(ids.into_iter().map(entry).collect(), memory).into_executable(&code.program, options.isa))
        }
    }
}

#[cfg(feature = "cli")]
pub fn clif(code: &Code, options: &Options) -> Result<String> {
    let (body, target) = (Bodies::new(&code.program, options.isa, VECTORS, VECTOR_BYTES)?, target(options.isa)?);
    Ok(body.steps.iter().map(|steps| translate(&body, steps, &target).to_string()).collect())
}

fn failure(error: impl ToString) -> Error {
    Backend::Cranelift.failure(error)
}

/// Frees the code, which dropping a module does not. The mutex only makes it `Sync`.
struct Memory(ManuallyDrop<Mutex<JITModule>>);

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the field is not used again, and the only pointer to the code is dropped with it.
        unsafe { ManuallyDrop::take(&mut self.0).into_inner().unwrap_or_else(PoisonError::into_inner).free_memory() }
    }
}

/// The host, or its bare architecture where the chosen instruction set lacks fma.
fn target(isa: &Isa) -> Result<OwnedTargetIsa> {
    static TARGETS: [OnceLock<Result<OwnedTargetIsa, String>>; 2] = [const { OnceLock::new() }; 2];
    let build = || {
        let mut flags = settings::builder();
        // Lowering has optimised the program, and Cranelift's reordering would undo the interleaving.
        let verify = if cfg!(test) { "true" } else { "false" };
        let choices = [
            ("opt_level", "none"),
            ("enable_verifier", verify),
            ("enable_probestack", "true"),
            ("probestack_strategy", "inline"),
        ];
        choices.iter().try_for_each(|(name, value)| flags.set(name, value)).map_err(|error| error.to_string())?;
        let host = cranelift_native::builder_with_options(isa.has_fma)?;
        host.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
    };
    let target = TARGETS[usize::from(isa.has_fma)].get_or_init(build).clone();
    target.map_err(|cause| Backend::Cranelift.unavailable(cause, "use the ndarray backend on this architecture"))
}

fn translate(body: &Bodies, steps: &[Step], target: &OwnedTargetIsa) -> ir::Function {
    let word = target.pointer_type();
    let signature = |parameters: usize, results: usize| Signature {
        params: vec![AbiParam::new(word); parameters],
        returns: vec![AbiParam::new(word); results],
        call_conv: target.default_call_conv(),
    };
    let mut function = ir::Function::with_name_signature(Default::default(), signature(3, 1));
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let [entry, iteration, advance, exit] = [(); 4].map(|()| builder.create_block());
    builder.append_block_params_for_function_params(entry);
    let [frame, start, end] = [0, 1, 2].map(|index| builder.block_params(entry)[index]);
    let (sample, reached) = (builder.append_block_param(iteration, word), builder.append_block_param(exit, word));

    builder.switch_to_block(entry);
    let fields =
        [offset_of!(Frame, inputs), offset_of!(Frame, outputs), offset_of!(Frame, uniforms), offset_of!(Frame, saved)];
    let [inputs, outputs, uniforms, saved] =
        fields.map(|at| builder.ins().load(word, MemFlagsData::trusted(), frame, at as i32));
    builder.ins().jump(iteration, &[start.into()]);

    builder.switch_to_block(iteration);
    let call = builder.import_signature(signature(4, 0));
    let exchange_bytes = (3 * EXCHANGE_BYTES) as u32;
    let exchange = builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, exchange_bytes, 4));
    let offset = builder.ins().ishl_imm_u(sample, i64::from(body.precision.bytes().ilog2()));
    let (values, rare) = (Vec::with_capacity(steps.len() * body.vectors), None);
    let places = Places { word, frame, inputs, outputs, uniforms, saved, offset, call, exchange };
    let floats = if body.precision == Precision::F32 { F32X4 } else { F64X2 };
    let mut emitter = Emitter { builder, floats, places, body, values, rare };
    steps.iter().for_each(|&step| emitter.step(step));
    let Emitter { mut builder, rare, .. } = emitter;
    match rare.map(|mask| builder.ins().vany_true(mask)) {
        Some(stop) => builder.ins().brif(stop, exit, &[sample.into()], advance, &[]),
        None => builder.ins().jump(advance, &[]),
    };

    builder.switch_to_block(advance);
    let next = builder.ins().iadd_imm_u(sample, (body.vectors * body.lanes) as i64);
    let more = builder.ins().icmp(IntCC::UnsignedLessThan, next, end);
    builder.ins().brif(more, iteration, &[next.into()], exit, &[next.into()]);

    builder.switch_to_block(exit);
    builder.ins().return_(&[reached]);
    builder.seal_all_blocks();
    builder.finalize(target.frontend_config());
    function
}

/// Where the loop's body finds things.
#[derive(Clone, Copy)]
struct Places {
    word: ir::Type,
    frame: ir::Value,
    inputs: ir::Value,
    outputs: ir::Value,
    uniforms: ir::Value,
    saved: ir::Value,
    /// Of the iteration's first sample within a column, in bytes.
    offset: ir::Value,
    call: ir::SigRef,
    exchange: ir::StackSlot,
}

struct Emitter<'a> {
    builder: FunctionBuilder<'a>,
    floats: ir::Type,
    places: Places,
    body: &'a Bodies,
    /// For each step, one value for each vector.
    values: Vec<ir::Value>,
    /// The lanes that need a slow path.
    rare: Option<ir::Value>,
}

impl Emitter<'_> {
    fn step(&mut self, step: Step) {
        let unaligned = MemFlagsData::new().with_notrap();
        let shared = match step {
            Step::Input(index) => Some(self.address(self.places.inputs, index)),
            Step::Output(index, _) => Some(self.address(self.places.outputs, index)),
            Step::Save(slot, _) | Step::Restore(slot) => {
                let sample = self.builder.ins().iadd(self.places.saved, self.places.offset);
                Some(self.builder.ins().iadd_imm_u(sample, self.body.slots.offset(slot) as i64))
            }
            Step::Call(op, operands) => Some(self.call(op, operands)),
            _ => None,
        };
        for vector in 0..self.body.vectors {
            let offset = (vector * VECTOR_BYTES) as i32;
            let value = match (step, shared) {
                (Step::Output(_, value) | Step::Save(_, value), Some(address)) => {
                    let value = self.value(value, vector);
                    self.builder.ins().store(unaligned, value, address, offset);
                    value
                }
                (_, Some(address)) => {
                    // Cranelift would fold a float load into an SSE comparison, which faults unless it is aligned.
                    let bits = self.builder.ins().load(self.floats.as_int(), unaligned, address, offset);
                    self.builder.ins().bitcast(self.floats, MemFlagsData::new(), bits)
                }
                (Step::Float(_) | Step::Int(_) | Step::Parameter(_), _) if vector > 0 => {
                    self.values[self.values.len() - 1]
                }
                _ => self.compute(step, vector),
            };
            self.values.push(value);
        }
    }

    fn value(&self, value: Value, vector: usize) -> ir::Value {
        self.values[value.index() * self.body.vectors + vector]
    }

    fn address(&mut self, columns: ir::Value, index: usize) -> ir::Value {
        let at = jit::column_offset(index) as i32;
        let start = self.builder.ins().load(self.places.word, MemFlagsData::trusted(), columns, at);
        self.builder.ins().iadd(start, self.places.offset)
    }

    /// Returns where the result is.
    fn call(&mut self, op: Op, operands: [Value; 3]) -> ir::Value {
        let Places { word, frame, call, exchange, .. } = self.places;
        let exchange = self.builder.ins().stack_addr(word, exchange, 0);
        for (position, &operand) in operands[..op.arity()].iter().enumerate() {
            for vector in 0..self.body.vectors {
                let at = position * EXCHANGE_BYTES + vector * VECTOR_BYTES;
                let value = self.value(operand, vector);
                self.builder.ins().store(MemFlagsData::trusted(), value, exchange, at as i32);
            }
        }
        let callee = self.builder.ins().load(word, MemFlagsData::trusted(), frame, offset_of!(Frame, call) as i32);
        let [op, lanes] =
            [op as usize, self.body.vectors * self.body.lanes].map(|n| self.builder.ins().iconst(word, n as i64));
        self.builder.ins().call_indirect(call, callee, &[frame, op, exchange, lanes]);
        exchange
    }

    fn constant(&mut self, kind: ir::Type, bits: u64) -> ir::Value {
        let bytes = bits.to_le_bytes()[..self.body.precision.bytes()].repeat(self.body.lanes);
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.builder.ins().vconst(kind, constant)
    }

    /// Cranelift shifts all lanes by one count, so each lane is taken out to have its own.
    fn shifted(&mut self, direction: Integer, lanes: ir::Value, counts: ir::Value) -> ir::Value {
        (0..self.body.lanes as u8).fold(lanes, |done, lane| {
            let [value, count] = [lanes, counts].map(|vector| self.builder.ins().extractlane(vector, lane));
            let shifted = match direction {
                Integer::ShiftLeftBy => self.builder.ins().ishl(value, count),
                _ => self.builder.ins().ushr(value, count),
            };
            self.builder.ins().insertlane(done, shifted, lane)
        })
    }

    fn compute(&mut self, step: Step, vector: usize) -> ir::Value {
        let (floats, ints, same_bits) = (self.floats, self.floats.as_int(), MemFlagsData::new());
        let (values, vectors) = (&self.values, self.body.vectors);
        let of = |value: Value| values[value.index() * vectors + vector];
        let ins = self.builder.ins();
        match step {
            Step::Float(bits) => self.constant(floats, bits),
            Step::Int(value) => self.constant(ints, value as u64),
            Step::Parameter(index) => {
                let value = ins.load(
                    floats.lane_type(),
                    MemFlagsData::trusted(),
                    self.places.uniforms,
                    (index * self.body.precision.bytes()) as i32,
                );
                self.builder.ins().splat(floats, value)
            }
            Step::Arithmetic(Arithmetic::Add, a, b) => ins.fadd(of(a), of(b)),
            Step::Arithmetic(Arithmetic::Sub, a, b) => ins.fsub(of(a), of(b)),
            Step::Arithmetic(Arithmetic::Mul, a, b) => ins.fmul(of(a), of(b)),
            Step::Arithmetic(Arithmetic::Div, a, b) => ins.fdiv(of(a), of(b)),
            Step::Neg(a) => ins.fneg(of(a)),
            Step::Sqrt(a) => ins.sqrt(of(a)),
            Step::Round(Rounding::Down, a) => ins.floor(of(a)),
            Step::Round(Rounding::Up, a) => ins.ceil(of(a)),
            Step::Round(Rounding::TowardZero, a) => ins.trunc(of(a)),
            Step::Round(Rounding::HalfToEven, a) => ins.nearest(of(a)),
            Step::MulAdd([a, b, c]) | Step::ExactMulAdd([a, b, c]) => ins.fma(of(a), of(b), of(c)),
            Step::Compare(Comparison::Less, a, b) => ins.fcmp(FloatCC::LessThan, of(a), of(b)),
            Step::Compare(Comparison::LessOrEqual, a, b) => ins.fcmp(FloatCC::LessThanOrEqual, of(a), of(b)),
            Step::Compare(Comparison::Equal, a, b) => ins.fcmp(FloatCC::Equal, of(a), of(b)),
            Step::IntLess(a, b) => ins.icmp(IntCC::SignedLessThan, of(a), of(b)),
            Step::IntEqual(a, b) => ins.icmp(IntCC::Equal, of(a), of(b)),
            Step::Both(a, b) | Step::Integer(Integer::And, a, b) => ins.band(of(a), of(b)),
            Step::Either(a, b) | Step::Integer(Integer::Or, a, b) => ins.bor(of(a), of(b)),
            Step::Not(a) => ins.bnot(of(a)),
            Step::Select { mask, yes, no } => {
                let mask = ins.bitcast(floats, same_bits, of(mask));
                self.builder.ins().bitselect(mask, of(yes), of(no))
            }
            Step::AsInt(a) => ins.bitcast(ints, same_bits, of(a)),
            Step::AsFloat(a) => ins.bitcast(floats, same_bits, of(a)),
            Step::IntToFloat(a) => ins.fcvt_from_sint(floats, of(a)),
            Step::Integer(Integer::Add, a, b) => ins.iadd(of(a), of(b)),
            Step::Integer(Integer::Sub, a, b) => ins.isub(of(a), of(b)),
            Step::Integer(Integer::Xor, a, b) => ins.bxor(of(a), of(b)),
            Step::Integer(Integer::Mul, a, b) => ins.imul(of(a), of(b)),
            Step::Integer(Integer::MulWords, a, b) => {
                let half = i64::from(ints.lane_bits() / 2);
                let [a, b] = [a, b].map(|value| {
                    let raised = self.builder.ins().ishl_imm_u(of(value), half);
                    self.builder.ins().sshr_imm_u(raised, half)
                });
                self.builder.ins().imul(a, b)
            }
            Step::Integer(direction @ (Integer::ShiftLeftBy | Integer::ShiftRightBy), a, counts) => {
                self.shifted(direction, of(a), of(counts))
            }
            Step::ShiftLeft(a, count) => ins.ishl_imm_u(of(a), i64::from(count)),
            Step::ShiftRight(a, count) => ins.sshr_imm_u(of(a), i64::from(count)),
            Step::ShiftRightUnsigned(a, count) => ins.ushr_imm_u(of(a), i64::from(count)),
            Step::Rarely { mask, usual, .. } => {
                self.rare = Some(self.rare.map_or(of(mask), |rare| ins.bor(rare, of(mask))));
                of(usual)
            }
            Step::Scale(..) | Step::Mantissa(_) | Step::Exponent(_) => unreachable!("only AVX-512 has {step:?}"),
            Step::Input(_) | Step::Output(..) | Step::Save(..) | Step::Restore(_) | Step::Call(..) => {
                unreachable!("{step:?} is a transfer")
            }
        }
    }
}
