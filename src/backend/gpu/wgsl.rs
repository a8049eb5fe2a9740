//! Steps to WGSL: one `let` per step, and one function for each long op. No user's text appears in it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};

use super::bytecode::{self, Bytecode};
use super::hiding::{Hiding, is_plain};
use super::pitch;
use crate::backend::Backend;
use crate::codegen::segments::Segments;
use crate::codegen::steps;
use crate::error::{Error, ErrorKind, Result};
use crate::math::trace::{self, Arithmetic, Comparison, Integer, Step, Value};
use crate::math::{Op, Precision, Rounding};
use crate::program::Program;

pub const WORKGROUP: usize = 256;
const TABLE_HEADER: usize = 5;
/// The longest op that gets no function.
const SHORT_OP: usize = 6;
/// Past either of these, a program runs as bytecode.
const MOST_STATEMENTS: usize = 400;
const MOST_COST: usize = 2_000;
const IS_PAST_END: &str = "i >= table[3]";

pub struct ShaderText {
    pub text: String,
    pub bytecode: Vec<u32>,
    /// The columns that it needs after the outputs.
    pub temporaries: usize,
}

impl ShaderText {
    /// With a test that never holds, against a random number. No cache has seen it, and no compiler can drop it.
    pub fn made_unique(self) -> Self {
        let nonzero = RandomState::new().hash_one(0) as u32 | 1;
        Self { text: self.text.replacen(IS_PAST_END, &format!("{IS_PAST_END} || table[0] == {nonzero}u"), 1), ..self }
    }
}

/// What the shader needs to know of one dispatch. `starts` has each input in use.
pub fn table(samples: usize, starts: impl Iterator<Item = usize>, bytecode: &[u32], uniforms: &[f32]) -> Vec<u32> {
    let header: [usize; TABLE_HEADER] = [0, 0, 0, samples, pitch(samples)];
    let mut words: Vec<_> = header.into_iter().chain(starts).map(|word| word as u32).collect();
    words.extend(bytecode.iter().chain(bytemuck::cast_slice(uniforms)));
    words
}

pub fn table_len(inputs: usize, bytecode: &[u32], uniforms: &[f32]) -> usize {
    TABLE_HEADER + inputs + bytecode.len() + uniforms.len()
}

pub fn no_float64() -> Error {
    unsupported("float64: WGSL has only 32-bit floats")
}

fn unsupported(what: &str) -> Error {
    Error::from(ErrorKind::Unsupported { backend: Backend::Wgpu.name(), what: what.into() })
        .with_hint("use a CPU backend".to_owned())
}

pub fn source(program: &Program) -> Result<ShaderText> {
    if program.precision == Precision::F64 {
        return Err(no_float64());
    }
    if program.has_scalar_calls() {
        return Err(unsupported("the special functions that are calls into CPU code, such as `besselk`"));
    }
    if program.has_integers() {
        return Err(unsupported("integers"));
    }
    steps::check_compilable(program)?;
    let mut functions = BTreeMap::new();
    let is_short = program.instructions.len() + program.outputs.len() <= MOST_STATEMENTS && program.cost() <= MOST_COST;
    let (fetch, main, bytecode, temporaries) = if is_short {
        ("", straight_line(program, &mut functions), Vec::new(), 0)
    } else {
        let Bytecode { words, temporaries, ops, main } = bytecode::assemble(program, TABLE_HEADER);
        ops.into_iter().for_each(|op| define(op, &mut functions));
        (bytecode::FETCH, main, words, temporaries)
    };
    let (prelude, functions) = (include_str!("prelude.wgsl"), functions.into_values().collect::<String>());
    let text = format!(
        "{prelude}{fetch}{functions}
@compute @workgroup_size({WORKGROUP})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
    let i = id.x;
    if {IS_PAST_END} {{ return; }}
    let pitch = table[4];
    zeros = vec4(table[0], table[1], table[2], table[0] | table[1]);
{main}    if i % {WORKGROUP}u == 0u {{ atomicAdd(&finished, 1u); }}
}}
"
    );
    Ok(ShaderText { text, bytecode, temporaries })
}

fn straight_line(program: &Program, functions: &mut BTreeMap<Op, String>) -> String {
    let used = program.inputs();
    body(
        &steps::of(&Segments::new(program, usize::MAX), 0, trace::Tracer::for_gpu(), |op| {
            op.cost(Precision::F32) > SHORT_OP
        }),
        functions,
        &|transfer| match transfer {
            Step::Input(input) => format!("inputs[table[{}] + i]", TABLE_HEADER + used.partition_point(|&k| k < input)),
            Step::Parameter(index) => format!("bitcast<f32>(table[{}])", TABLE_HEADER + used.len() + index),
            Step::Output(output, value) => format!("outputs[{output}u * pitch + i] = {value:?}"),
            _ => unreachable!("{transfer:?} is no transfer"),
        },
    )
}

fn define(op: Op, functions: &mut BTreeMap<Op, String>) {
    if !functions.contains_key(&op) {
        let body =
            body(&trace::of(op, Precision::F32, trace::Tracer::for_gpu()), functions, &|transfer| match transfer {
                Step::Input(position) => ["x", "y", "z"][position].into(),
                Step::Output(_, value) => format!("return {value:?}"),
                _ => unreachable!("an op has no {transfer:?}"),
            });
        functions.insert(op, format!("\nfn op_{op:?}(x: f32, y: f32, z: f32) -> f32 {{\n{body}}}\n"));
    }
}

fn body(steps: &[Step], functions: &mut BTreeMap<Op, String>, transfer: &dyn Fn(Step) -> String) -> String {
    let (mut text, hiding) = (String::new(), Hiding::new(steps));
    let mut call = |op: Op, arguments: [Value; 3]| {
        define(op, functions);
        let argument = |position: usize| match arguments[position] {
            _ if position >= op.arity() => "0.0".into(),
            value if hiding.is_constant(value) && !arguments[..position].contains(&value) => format!("hide({value:?})"),
            value => hiding.apart(value, &arguments[..position]),
        };
        format!("op_{op:?}({})", [0, 1, 2].map(argument).join(", "))
    };
    for (index, &step) in steps.iter().enumerate() {
        let _ = match step {
            Step::Output(..) => writeln!(text, "    {};", transfer(step)),
            Step::Input(_) | Step::Parameter(_) => writeln!(text, "    let v{index} = {};", transfer(step)),
            Step::Call(op, arguments) => writeln!(text, "    let v{index} = {};", call(op, arguments)),
            Step::Rarely { mask, routine, arguments: [a, b], usual } => {
                let slow = call(routine.op(), [a, b, a]);
                writeln!(text, "    var v{index} = {usual:?};\n    if {mask:?} {{ v{index} = {slow}; }}")
            }
            _ => writeln!(text, "    let v{index} = {};", expression(step, &hiding)),
        };
    }
    text
}

fn expression(step: Step, hiding: &Hiding) -> String {
    let operand = |value| hiding.operand(value);
    match step {
        Step::Float(bits) if is_plain(bits) => format!("{:e}f", f32::from_bits(bits as u32)),
        Step::Float(bits) => format!("hidden({bits:#x}u)"),
        Step::Int(value) => format!("i32({value})"),
        Step::Arithmetic(Arithmetic::Add, a, b) => format!("{} + {}", operand(a), operand(b)),
        Step::Arithmetic(Arithmetic::Sub, a, b) => format!("{} - {}", operand(a), hiding.apart(b, &[a])),
        Step::Arithmetic(Arithmetic::Mul, a, b) => format!("{} * {}", operand(a), operand(b)),
        // A division by a known value would become a product with its rounded reciprocal.
        Step::Arithmetic(Arithmetic::Div, a, b) if hiding.is_constant(b) => {
            format!("quotient({}, hide({b:?}))", operand(a))
        }
        Step::Arithmetic(Arithmetic::Div, a, b) => format!("divide({}, {})", operand(a), hiding.apart(b, &[a])),
        Step::Neg(a) => format!("negated({a:?})"),
        Step::Sqrt(a) => format!("sqrt({})", operand(a)),
        Step::Round(rounding, a) => {
            let name = match rounding {
                Rounding::Down => "floor",
                Rounding::Up => "ceil",
                Rounding::TowardZero => "trunc",
                Rounding::HalfToEven => "round",
            };
            format!("{name}({})", operand(a))
        }
        Step::MulAdd([a, b, c]) => {
            format!("fma({}, {}, {})", hiding.factor(a, b), operand(b), hiding.apart(c, &[a, b]))
        }
        Step::ExactMulAdd([a, b, c]) => format!("exact_mul_add({}, {}, {})", operand(a), operand(b), operand(c)),
        Step::Compare(Comparison::Less, a, b) => hiding.compared(a, b).join(" < "),
        Step::Compare(Comparison::LessOrEqual, a, b) => hiding.compared(a, b).join(" <= "),
        Step::Compare(Comparison::Equal, a, b) => hiding.compared(a, b).join(" == "),
        Step::IntLess(a, b) => format!("{a:?} < {b:?}"),
        Step::Both(a, b) | Step::Integer(Integer::And, a, b) => format!("{a:?} & {b:?}"),
        Step::Either(a, b) | Step::Integer(Integer::Or, a, b) => format!("{a:?} | {b:?}"),
        Step::Not(a) => format!("is_false({a:?})"),
        Step::Select { mask, yes, no } => format!("select({no:?}, {yes:?}, {mask:?})"),
        Step::AsInt(a) => format!("bitcast<i32>({a:?})"),
        Step::AsFloat(a) => format!("bitcast<f32>({a:?})"),
        Step::IntToFloat(a) => format!("f32({a:?})"),
        Step::Integer(Integer::Add, a, b) => format!("{a:?} + {b:?}"),
        Step::Integer(Integer::Sub, a, b) => format!("{a:?} - {b:?}"),
        Step::Integer(Integer::Mul, a, b) => format!("{a:?} * {b:?}"),
        Step::Integer(Integer::Xor, a, b) => format!("{a:?} ^ {b:?}"),
        Step::Integer(Integer::ShiftLeftBy, a, b) => format!("{a:?} << u32({b:?})"),
        Step::Integer(Integer::ShiftRightBy, a, b) => format!("bitcast<i32>(bitcast<u32>({a:?}) >> u32({b:?}))"),
        Step::ShiftLeft(a, count) => format!("{a:?} << {count}u"),
        Step::ShiftRight(a, count) => format!("{a:?} >> {count}u"),
        Step::ShiftRightUnsigned(a, count) => format!("bitcast<i32>(bitcast<u32>({a:?}) >> {count}u)"),
        Step::Scale(..) | Step::Mantissa(_) | Step::Exponent(_) => unreachable!("only AVX-512 has {step:?}"),
        Step::IntEqual(..) | Step::Integer(Integer::MulWords, ..) => unreachable!("only integers use {step:?}"),
        Step::Save(..) | Step::Restore(_) => unreachable!("a shader is one segment"),
        Step::Input(_) | Step::Parameter(_) | Step::Output(..) | Step::Call(..) | Step::Rarely { .. } => {
            unreachable!("{step:?} is a statement")
        }
    }
}
