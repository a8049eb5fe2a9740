//! Steps to LLVM IR.

use std::mem::offset_of;

use inkwell::attributes::AttributeLoc;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::{BasicMetadataTypeEnum, BasicType, FloatType, FunctionType, IntType, VectorType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, FunctionValue, IntValue, PointerValue, VectorValue,
};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};

use crate::codegen::body::Bodies;
use crate::codegen::jit::{self, AHEAD_BYTES, EXCHANGE_BYTES, Frame};
use crate::math::trace::{Arithmetic, Comparison, Integer, Step, Value};
use crate::math::{Op, Precision, Rounding};
use crate::scratch::LINE_BYTES;

type Built<T> = Result<T, BuilderError>;

pub fn module<'c>(context: &'c Context, body: &Bodies) -> Built<Module<'c>> {
    let module = context.create_module("exprbench");
    (0..body.steps.len()).try_for_each(|segment| define(context, &module, body, segment))?;
    Ok(module)
}

pub fn entry_name(segment: usize) -> String {
    if segment == 0 { "kernel".into() } else { format!("kernel_{segment}") }
}

fn define<'c>(context: &'c Context, module: &Module<'c>, body: &Bodies, segment: usize) -> Built<()> {
    let (builder, steps) = (context.create_builder(), &body.steps[segment]);
    let (word, pointer) = (context.i64_type(), context.ptr_type(AddressSpace::default()));
    let signature = word.fn_type(&[pointer.into(), word.into(), word.into()], false);
    let function = module.add_function(&entry_name(segment), signature, None);
    let attributes = [
        ("probe-stack", "inline-asm"),
        ("min-legal-vector-width", "512"),
        ("prefer-vector-width", "512"),
        // Without these two, spilled vectors would straddle cache lines, and at times pages.
        ("frame-pointer", "all"),
        ("stackrealign", ""),
    ];
    for (key, value) in attributes {
        function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
    }
    let parameters = function.get_params();
    let (frame, start, end) = (parameters[0].into_pointer_value(), parameters[1], parameters[2].into_int_value());
    let [entry, iteration, advance, stop, done] =
        ["entry", "iteration", "advance", "stop", "done"].map(|name| context.append_basic_block(function, name));

    builder.position_at_end(entry);
    let (float, int) = match body.precision {
        Precision::F32 => (context.f32_type(), context.i32_type()),
        Precision::F64 => (context.f64_type(), context.i64_type()),
    };
    let exchange = float.array_type((3 * EXCHANGE_BYTES / body.precision.bytes()) as u32);
    let exchange = builder.build_alloca(exchange, "exchange")?;
    let (floats, ints) = (float.vec_type(body.lanes as u32), int.vec_type(body.lanes as u32));
    let lane_bits =
        context.custom_width_int_type((body.lanes as u32).try_into().expect("lanes")).expect("a valid width");
    let (sample, values, rare) = (word.const_zero(), Vec::new(), None);
    let mut emitter = Emitter {
        context,
        module,
        builder,
        float,
        int,
        floats,
        ints,
        lane_bits,
        body,
        frame,
        exchange,
        sample,
        upcoming: sample,
        values,
        rare,
    };
    let ahead = emitter.field(word, frame, offset_of!(Frame, ahead))?.into_int_value();
    // Stores to the outputs might change the frame, for all that LLVM knows, so it is read up front.
    let invariants = steps.iter().map(|&step| emitter.invariant(step));
    let invariants = invariants.collect::<Built<Vec<_>>>()?;
    emitter.builder.build_unconditional_branch(iteration)?;

    emitter.builder.position_at_end(iteration);
    let phi = emitter.builder.build_phi(word, "sample")?;
    emitter.sample = phi.as_basic_value().into_int_value();
    // Setting a bit hides the sum from strength reduction, which would keep a second pointer for each column.
    let upcoming = emitter.builder.build_int_add(emitter.sample, ahead, "")?;
    emitter.upcoming = emitter.builder.build_or(upcoming, emitter.word(1), "upcoming")?;
    for (&step, invariant) in steps.iter().zip(invariants) {
        emitter.step(step, invariant)?;
    }
    let Emitter { builder, sample, rare, .. } = emitter;
    if let Some(mask) = rare {
        let bits = builder.build_bit_cast(mask, lane_bits, "")?.into_int_value();
        let any = builder.build_int_compare(IntPredicate::NE, bits, bits.get_type().const_zero(), "")?;
        builder.build_conditional_branch(any, stop, advance)?;
    } else {
        builder.build_unconditional_branch(advance)?;
    }

    builder.position_at_end(advance);
    let next = builder.build_int_add(sample, word.const_int((body.vectors * body.lanes) as u64, false), "next")?;
    phi.add_incoming(&[(&start, entry), (&next, advance)]);
    builder.build_conditional_branch(builder.build_int_compare(IntPredicate::ULT, next, end, "")?, iteration, done)?;

    for (block, reached) in [(stop, sample), (done, end)] {
        builder.position_at_end(block);
        builder.build_return(Some(&reached))?;
    }
    Ok(())
}

struct Emitter<'c, 'a> {
    context: &'c Context,
    module: &'a Module<'c>,
    builder: Builder<'c>,
    float: FloatType<'c>,
    int: IntType<'c>,
    floats: VectorType<'c>,
    ints: VectorType<'c>,
    /// An integer with one bit for each lane.
    lane_bits: IntType<'c>,
    body: &'a Bodies,
    frame: PointerValue<'c>,
    exchange: PointerValue<'c>,
    /// The iteration's first.
    sample: IntValue<'c>,
    /// The first sample of the inputs to prefetch.
    upcoming: IntValue<'c>,
    /// For each step, one value for each vector.
    values: Vec<VectorValue<'c>>,
    /// The lanes that need a slow path.
    rare: Option<VectorValue<'c>>,
}

impl<'c> Emitter<'c, '_> {
    /// The part of a step that is the same in every iteration: a column's start or a parameter.
    fn invariant(&self, step: Step) -> Built<Option<BasicValueEnum<'c>>> {
        let column =
            |field, index: usize| self.pointer_at(self.pointer_at(self.frame, field)?, jit::column_offset(index));
        Ok(Some(match step {
            Step::Input(index) => column(offset_of!(Frame, inputs), index)?.into(),
            Step::Output(index, _) => column(offset_of!(Frame, outputs), index)?.into(),
            Step::Save(slot, _) | Step::Restore(slot) => {
                let saved = self.pointer_at(self.frame, offset_of!(Frame, saved))?;
                self.float_at(saved, self.floats_in(self.body.slots.offset(slot)))?.into()
            }
            Step::Parameter(index) => {
                let at = self.float_at(self.pointer_at(self.frame, offset_of!(Frame, uniforms))?, self.word(index))?;
                let value = self.builder.build_load(self.float, at, "")?;
                let first = self.builder.build_insert_element(self.floats.get_undef(), value, self.word(0), "")?;
                let all_first = self.context.i32_type().vec_type(self.body.lanes as u32).const_zero();
                self.builder.build_shuffle_vector(first, first, all_first, "")?.into()
            }
            _ => return Ok(None),
        }))
    }

    fn step(&mut self, step: Step, invariant: Option<BasicValueEnum<'c>>) -> Built<()> {
        let shared = match (step, invariant) {
            (Step::Call(op, operands), _) => Some(self.call(op, operands)?.into()),
            (_, Some(BasicValueEnum::PointerValue(column))) => {
                let at = self.float_at(column, self.sample)?;
                if self.body.steps.len() == 1 {
                    self.prefetch(match step {
                        Step::Input(_) => self.float_at(column, self.upcoming)?,
                        _ => self.float_at(at, self.floats_in(AHEAD_BYTES))?,
                    })?;
                }
                Some(at.into())
            }
            (_, other) => other,
        };
        for vector in 0..self.body.vectors {
            let value = match (step, shared) {
                (_, None) => self.compute(step, vector)?,
                (Step::Parameter(_), Some(value)) => value.into_vector_value(),
                (Step::Output(_, value) | Step::Save(_, value), Some(at)) => {
                    self.store(value, at.into_pointer_value(), vector)?
                }
                (_, Some(at)) => self.load(at.into_pointer_value(), vector)?,
            };
            self.values.push(value);
        }
        Ok(())
    }

    fn value(&self, value: Value, vector: usize) -> VectorValue<'c> {
        self.values[value.index() * self.body.vectors + vector]
    }

    fn word(&self, value: usize) -> IntValue<'c> {
        self.context.i64_type().const_int(value as u64, false)
    }

    fn floats_in(&self, bytes: usize) -> IntValue<'c> {
        self.word(bytes / self.body.precision.bytes())
    }

    fn element(
        &self,
        kind: impl BasicType<'c>,
        base: PointerValue<'c>,
        index: IntValue<'c>,
    ) -> Built<PointerValue<'c>> {
        // SAFETY: one index into an array of a sized type is always well formed.
        unsafe { self.builder.build_gep(kind, base, &[index], "") }
    }

    fn float_at(&self, base: PointerValue<'c>, index: IntValue<'c>) -> Built<PointerValue<'c>> {
        self.element(self.float, base, index)
    }

    fn field(&self, kind: impl BasicType<'c>, base: PointerValue<'c>, bytes: usize) -> Built<BasicValueEnum<'c>> {
        self.builder.build_load(kind, self.element(self.context.i8_type(), base, self.word(bytes))?, "")
    }

    fn pointer_at(&self, base: PointerValue<'c>, bytes: usize) -> Built<PointerValue<'c>> {
        Ok(self.field(base.get_type(), base, bytes)?.into_pointer_value())
    }

    fn load(&self, base: PointerValue<'c>, vector: usize) -> Built<VectorValue<'c>> {
        let value = self.builder.build_load(self.floats, self.element(self.floats, base, self.word(vector))?, "")?;
        value.as_instruction_value().expect("a load").set_alignment(4).expect("a power of two");
        Ok(value.into_vector_value())
    }

    fn store(&self, value: Value, base: PointerValue<'c>, vector: usize) -> Built<VectorValue<'c>> {
        let (value, at) = (self.value(value, vector), self.element(self.floats, base, self.word(vector))?);
        self.builder.build_store(at, value)?.set_alignment(4).expect("a power of two");
        Ok(value)
    }

    /// As many floats as one iteration takes.
    fn prefetch(&self, at: PointerValue<'c>) -> Built<()> {
        let int = self.context.i32_type();
        let parameters = [at.get_type().into(), int.into(), int.into(), int.into()];
        let function = self.declare("llvm.prefetch.p0", self.context.void_type().fn_type(&parameters, false));
        let [read, keep, data] = [0, 3, 1].map(|value| int.const_int(value, false).into());
        for line in (0..self.body.vectors * self.body.lanes).step_by(LINE_BYTES / self.body.precision.bytes()) {
            self.builder.build_call(function, &[self.float_at(at, self.word(line))?.into(), read, keep, data], "")?;
        }
        Ok(())
    }

    /// Returns where the result is.
    fn call(&self, op: Op, operands: [Value; 3]) -> Built<PointerValue<'c>> {
        for (position, &operand) in operands[..op.arity()].iter().enumerate() {
            let at = self.float_at(self.exchange, self.floats_in(position * EXCHANGE_BYTES))?;
            (0..self.body.vectors).try_for_each(|vector| self.store(operand, at, vector).map(drop))?;
        }
        let (pointer, word) = (self.frame.get_type().into(), self.context.i64_type().into());
        let signature = self.context.void_type().fn_type(&[pointer, word, pointer, word], false);
        let lanes = self.word(self.body.vectors * self.body.lanes);
        let arguments = [self.frame.into(), self.word(op as usize).into(), self.exchange.into(), lanes.into()];
        let callee = self.pointer_at(self.frame, offset_of!(Frame, call))?;
        self.builder.build_indirect_call(signature, callee, &arguments, "")?;
        Ok(self.exchange)
    }

    fn splat(&self, bits: u64) -> VectorValue<'c> {
        let lane = self.int.const_int(bits & (u64::MAX >> (64 - self.body.precision.bits())), false);
        VectorType::const_vector(&vec![lane; self.ints.get_size() as usize])
    }

    fn cast(&self, value: VectorValue<'c>, to: VectorType<'c>) -> Built<VectorValue<'c>> {
        Ok(self.builder.build_bit_cast(value, to, "")?.into_vector_value())
    }

    /// On AArch64, LLVM would turn some choices between floats into `fmin`, which may give the other zero.
    fn select(&self, mask: VectorValue<'c>, yes: VectorValue<'c>, no: VectorValue<'c>) -> Built<VectorValue<'c>> {
        let chosen_as = if cfg!(target_arch = "aarch64") { self.ints } else { yes.get_type() };
        let chosen = self.builder.build_select(mask, self.cast(yes, chosen_as)?, self.cast(no, chosen_as)?, "")?;
        self.cast(chosen.into_vector_value(), yes.get_type())
    }

    fn declare(&self, name: &str, signature: FunctionType<'c>) -> FunctionValue<'c> {
        self.module.get_function(name).unwrap_or_else(|| self.module.add_function(name, signature, None))
    }

    fn call_named(&self, name: &str, operands: impl Iterator<Item = BasicValueEnum<'c>>) -> Built<VectorValue<'c>> {
        let (types, arguments): (Vec<BasicMetadataTypeEnum>, Vec<BasicMetadataValueEnum>) = operands
            .map(|operand| (BasicMetadataTypeEnum::from(operand.get_type()), BasicMetadataValueEnum::from(operand)))
            .unzip();
        let function = self.declare(name, self.floats.fn_type(&types, false));
        Ok(self.builder.build_call(function, &arguments, "")?.try_as_basic_value().unwrap_basic().into_vector_value())
    }

    fn intrinsic(&self, name: &str, operands: &[VectorValue<'c>]) -> Built<VectorValue<'c>> {
        let name = format!("llvm.{name}.v{}f{}", self.body.lanes, self.body.precision.bits());
        self.call_named(&name, operands.iter().map(|&operand| operand.into()))
    }

    /// An AVX-512 instruction, on all lanes and in the current rounding mode.
    fn avx512(&self, name: &str, operands: &[BasicValueEnum<'c>]) -> Built<VectorValue<'c>> {
        let (all_lanes, current) =
            (self.lane_bits.const_int((1 << self.body.lanes) - 1, false), self.context.i32_type().const_int(4, false));
        let unmasked = [self.floats.get_undef().into(), all_lanes.into(), current.into()];
        let suffix = if self.body.precision == Precision::F32 { "ps" } else { "pd" };
        self.call_named(&format!("llvm.x86.avx512.mask.{name}.{suffix}.512"), operands.iter().copied().chain(unmasked))
    }

    fn compute(&mut self, step: Step, vector: usize) -> Built<VectorValue<'c>> {
        let of = |value: Value| self.value(value, vector);
        let build = &self.builder;
        match step {
            Step::Float(bits) => self.cast(self.splat(bits), self.floats),
            Step::Int(value) => Ok(self.splat(value as u64)),
            Step::Arithmetic(Arithmetic::Add, a, b) => build.build_float_add(of(a), of(b), ""),
            Step::Arithmetic(Arithmetic::Sub, a, b) => build.build_float_sub(of(a), of(b), ""),
            Step::Arithmetic(Arithmetic::Mul, a, b) => build.build_float_mul(of(a), of(b), ""),
            Step::Arithmetic(Arithmetic::Div, a, b) => build.build_float_div(of(a), of(b), ""),
            Step::Neg(a) => build.build_float_neg(of(a), ""),
            Step::Sqrt(a) => self.intrinsic("sqrt", &[of(a)]),
            Step::Round(Rounding::Down, a) => self.intrinsic("floor", &[of(a)]),
            Step::Round(Rounding::Up, a) => self.intrinsic("ceil", &[of(a)]),
            Step::Round(Rounding::TowardZero, a) => self.intrinsic("trunc", &[of(a)]),
            Step::Round(Rounding::HalfToEven, a) => self.intrinsic("roundeven", &[of(a)]),
            Step::MulAdd(operands) | Step::ExactMulAdd(operands) => self.intrinsic("fma", &operands.map(of)),
            Step::Scale(a, n) => self.avx512("scalef", &[of(a).into(), of(n).into()]),
            Step::Exponent(a) => self.avx512("getexp", &[of(a).into()]),
            Step::Mantissa(a) => {
                // As in `Avx512::decompose`: the sign control, above the interval.
                let unsigned_or_nan = self.context.i32_type().const_int(0b1100, false);
                self.avx512("getmant", &[of(a).into(), unsigned_or_nan.into()])
            }
            Step::Compare(comparison, a, b) => {
                let predicate = match comparison {
                    Comparison::Less => FloatPredicate::OLT,
                    Comparison::LessOrEqual => FloatPredicate::OLE,
                    Comparison::Equal => FloatPredicate::OEQ,
                };
                build.build_float_compare(predicate, of(a), of(b), "")
            }
            Step::IntLess(a, b) => build.build_int_compare(IntPredicate::SLT, of(a), of(b), ""),
            Step::IntEqual(a, b) => build.build_int_compare(IntPredicate::EQ, of(a), of(b), ""),
            Step::Both(a, b) | Step::Integer(Integer::And, a, b) => build.build_and(of(a), of(b), ""),
            Step::Either(a, b) | Step::Integer(Integer::Or, a, b) => build.build_or(of(a), of(b), ""),
            Step::Not(a) => build.build_not(of(a), ""),
            Step::Select { mask, yes, no } => self.select(of(mask), of(yes), of(no)),
            Step::AsInt(a) => self.cast(of(a), self.ints),
            Step::AsFloat(a) => self.cast(of(a), self.floats),
            Step::IntToFloat(a) => build.build_signed_int_to_float(of(a), self.floats, ""),
            Step::Integer(Integer::Add, a, b) => build.build_int_add(of(a), of(b), ""),
            Step::Integer(Integer::Sub, a, b) => build.build_int_sub(of(a), of(b), ""),
            Step::Integer(Integer::Xor, a, b) => build.build_xor(of(a), of(b), ""),
            Step::Integer(Integer::Mul, a, b) => build.build_int_mul(of(a), of(b), ""),
            Step::Integer(Integer::MulWords, a, b) => {
                let half = self.splat((self.body.precision.bits() / 2).into());
                let word =
                    |value| build.build_right_shift(build.build_left_shift(of(value), half, "")?, half, true, "");
                build.build_int_mul(word(a)?, word(b)?, "")
            }
            Step::Integer(direction @ (Integer::ShiftLeftBy | Integer::ShiftRightBy), a, counts) => {
                // A count past the width would be poison.
                let counts = build.build_and(of(counts), self.splat((self.body.precision.bits() - 1).into()), "")?;
                match direction {
                    Integer::ShiftLeftBy => build.build_left_shift(of(a), counts, ""),
                    _ => build.build_right_shift(of(a), counts, false, ""),
                }
            }
            Step::ShiftLeft(a, count) => build.build_left_shift(of(a), self.splat(count.into()), ""),
            Step::ShiftRight(a, count) => build.build_right_shift(of(a), self.splat(count.into()), true, ""),
            Step::ShiftRightUnsigned(a, count) => build.build_right_shift(of(a), self.splat(count.into()), false, ""),
            Step::Rarely { mask, usual, .. } => {
                let (mask, usual) = (of(mask), of(usual));
                self.rare = Some(self.rare.map_or(Ok(mask), |rare| build.build_or(rare, mask, ""))?);
                Ok(usual)
            }
            Step::Input(_)
            | Step::Parameter(_)
            | Step::Output(..)
            | Step::Save(..)
            | Step::Restore(_)
            | Step::Call(..) => {
                unreachable!("{step:?} is a transfer")
            }
        }
    }
}
