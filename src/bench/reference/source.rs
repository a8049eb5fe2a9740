//! A graph as a loop in C. It holds only numbers and names of our own, so no user's text reaches the compiler.

use std::fmt::Write;

use super::Shape;
use crate::bench::contender::Contender;
use crate::bench::plan::Layout;
use crate::error::{ErrorKind, Result};
use crate::function::{Function, Lowering};
use crate::limits;
use crate::math::Precision;
use crate::program::{Graph, Term, template_graph};

/// The function that [`write`] defines.
pub const ENTRY: &str = "evaluate";

pub fn write(graph: &Graph, parameters: &[f64], shape: Shape) -> Result<String> {
    limits::C_TERMS.check(graph.terms.len())?;
    assert_eq!(graph.outputs.len(), shape.outputs);
    let mut body = Body { text: String::new(), values: 0, precision: shape.precision, parameters };
    let input = |index: usize| {
        assert!(index < shape.inputs);
        match shape.layout {
            Layout::Columns => format!("inputs[{index}*input_pitch + i]"),
            Layout::Rows => format!("inputs[{}*i + {index}]", shape.inputs),
        }
    };
    for (output, value) in body.graph(graph, &input)?.iter().enumerate() {
        let _ = writeln!(body.text, "        outputs[{output}*output_pitch + i] = {value};");
    }
    let (real, body) = (if shape.precision == Precision::F32 { "float" } else { "double" }, body.text);
    Ok(format!(
        "#include <stddef.h>
#include <tgmath.h>
typedef {real} real;

void {ENTRY}(const real *restrict inputs, ptrdiff_t input_pitch, real *restrict outputs, ptrdiff_t output_pitch,
        ptrdiff_t first, ptrdiff_t end) {{
    #pragma omp simd
    for (ptrdiff_t i = first; i < end; i++) {{
{body}    }}
}}
"
    ))
}

struct Body<'a> {
    text: String,
    values: usize,
    precision: Precision,
    parameters: &'a [f64],
}

impl Body<'_> {
    /// Writes a statement for each term, and gives the names of the outputs.
    fn graph(&mut self, graph: &Graph, input: &dyn Fn(usize) -> String) -> Result<Vec<String>> {
        let mut names = Vec::<String>::with_capacity(graph.terms.len());
        for &term in &graph.terms {
            let value = match term {
                Term::Constant(bits) => self.literal(f64::from_bits(bits)),
                // Only functions that C lacks take one.
                Term::Integer(value) => value.to_string(),
                Term::Parameter(index) => self.literal(self.parameters[index]),
                Term::Input(index) => input(index),
                Term::Apply(function, arguments) => {
                    let arguments = arguments.map(|argument| names[argument.index()].as_str());
                    match function.core().lowering {
                        Lowering::Derived(text) if !function.core().is_special() => {
                            self.graph(&template_graph(text), &|index| arguments[index].into())?.remove(0)
                        }
                        _ => expression(function, arguments)?,
                    }
                }
            };
            self.values += 1;
            let name = names.push_mut(format!("t{}", self.values));
            let _ = writeln!(self.text, "        const real {name} = {value};");
        }
        Ok(graph.outputs.iter().map(|output| names[output.index()].clone()).collect())
    }

    fn literal(&self, value: f64) -> String {
        match self.precision.round(value) {
            f64::INFINITY => "INFINITY".into(),
            f64::NEG_INFINITY => "-INFINITY".into(),
            value if value.is_nan() => "NAN".into(),
            value => format!("{value:e}"),
        }
    }
}

/// As someone would write it who wants speed. `tgmath.h` picks each function's precision.
fn expression(function: Function, arguments @ [x, y, z]: [&str; 3]) -> Result<String> {
    use Function::*;
    let call = |name: &str| format!("{name}({})", arguments[..function.core().slopes.len()].join(", "));
    Ok(match function {
        Add | Sub | Mul | Div => format!("{x} {} {y}", function.name()),
        Neg => format!("-{x}"),
        Narrow => format!("(float) {x}"),
        Mod => format!("{x} - {y}*floor({x}/{y})"),
        Less => format!("{x} < {y}"),
        LessOrEqual => format!("{x} <= {y}"),
        Equal => format!("{x} == {y}"),
        NotEqual => format!("{x} != {y}"),
        Not => format!("{x} == 0"),
        And => format!("({x} != 0) & ({y} != 0)"),
        Or => format!("({x} != 0) | ({y} != 0)"),
        Where => format!("{x} != 0 ? {y} : {z}"),
        Sign => format!("({x} > 0) - ({x} < 0)"),
        Heaviside => format!("{x} == 0 ? {y} : {x} > 0"),
        LogBase => format!("log({x})/log({y})"),
        BitAnd => format!("(long long) {x} & (long long) {y}"),
        FlipSign => format!("{x}*copysign((real) 1, {y})"),
        Unit => format!("scalbn((real) 2, -ilogb({x}))"),
        Abs => call("fabs"),
        Round => call("rint"),
        Min => call("fmin"),
        Max => call("fmax"),
        Gamma => call("tgamma"),
        BesselJ0 => call("j0"),
        BesselJ1 => call("j1"),
        LogAbsGamma => call("lgamma"),
        Pow | Fma | Floor | Ceil | Trunc | Sqrt | Cbrt | Hypot | Erf | Erfc => call(function.name()),
        Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p => call(function.name()),
        Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => {
            call(function.name())
        }
        _ => {
            let what = format!("`{}`", function.name());
            return Err(ErrorKind::Unsupported { backend: Contender::C.name(), what }.into());
        }
    })
}
