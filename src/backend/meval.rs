//! The `meval` backend: the baseline that a Rust user would reach for, called as its docs advise.

use std::fmt::Write;

use meval::{Context, ContextProvider, Expr};

use super::{Backend, Code, Compiler, Options, Provider};
use crate::engine::{Executable, Intake, Interface, Tile};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function;
use crate::math::{Precision, Real};
use crate::program::{Graph, Term};

/// meval has no shared subterms, so a graph may print at exponential length.
const LONGEST_TEXT: usize = 1 << 20;

pub struct Meval;

impl Provider for Meval {
    fn start(&self, _: &Options) -> Result<String> {
        Ok("meval 0.2, float64, one thread".into())
    }
}

impl<T: Real> Compiler<T> for Meval {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        let mut leaves = Vec::new();
        let parse = |output: usize| {
            text(&code.graph, T::PRECISION, output, &mut leaves)?.parse().map_err(|error| Backend::Meval.failure(error))
        };
        let expressions = (0..code.graph.outputs.len()).map(parse).collect::<Result<_>>()?;
        // The graph may read an input that the program has no need of.
        let read = |leaf: &Term| if let &Term::Input(input) = leaf { Some(input) } else { None };
        let mut interface = Interface::new(&code.program, Intake::Scalar, options.isa);
        interface.inputs = leaves.iter().filter_map(read).collect();
        interface.inputs.sort_unstable();
        Ok(Box::new(Parsed { interface, expressions, leaves }))
    }
}

fn unsupported(what: String) -> Error {
    ErrorKind::Unsupported { backend: Backend::Meval.name(), what }.into()
}

/// One output in meval's syntax. Leaf `k` of `leaves` is called `vk`.
fn text(graph: &Graph, precision: Precision, output: usize, leaves: &mut Vec<Term>) -> Result<String> {
    enum Piece {
        Text(&'static str),
        Term(Term),
    }
    let mut text = String::new();
    let mut stack = vec![Piece::Term(graph.terms[graph.outputs[output].index()])];
    while let Some(piece) = stack.pop() {
        match piece {
            Piece::Text(piece) => text.push_str(piece),
            Piece::Term(Term::Constant(bits)) => text.push_str(&literal(precision.round(f64::from_bits(bits)))),
            Piece::Term(Term::Apply(function, arguments)) => {
                let [open, separator] = spelling(function)?;
                stack.push(Piece::Text(if function == Function::Neg { "))" } else { ")" }));
                for (position, argument) in arguments[..function.core().slopes.len()].iter().enumerate().rev() {
                    stack.push(Piece::Term(graph.terms[argument.index()]));
                    stack.push(Piece::Text(if position > 0 { separator } else { "(" }));
                }
                text.push_str(open);
            }
            Piece::Term(Term::Integer(_)) => return Err(unsupported("integers".into())),
            Piece::Term(leaf) => {
                let known = leaves.iter().position(|&known| known == leaf);
                let _ = write!(text, "v{}", known.unwrap_or(leaves.len()));
                leaves.extend(known.is_none().then_some(leaf));
            }
        }
        if text.len() > LONGEST_TEXT {
            return Err(unsupported(format!("a formula of over {LONGEST_TEXT} characters")));
        }
    }
    Ok(text)
}

fn literal(value: f64) -> String {
    match value {
        _ if value.is_nan() => "(0/0)".into(),
        _ if value.is_infinite() => format!("({}/0)", value.signum()),
        _ if value.is_sign_negative() => format!("({value:e})"),
        _ => format!("{value:e}"),
    }
}

/// What comes before the bracketed arguments, and between them.
fn spelling(function: Function) -> Result<[&'static str; 2]> {
    use Function::*;
    Ok(match function {
        Add | Sub | Mul | Div => ["", function.name()],
        _ if is_replaced(function) => [function.name(), ","],
        Pow => ["", "^"],
        Neg => ["(-", ""],
        Log => ["ln", ""],
        Sqrt | Exp | Abs | Floor | Ceil | Atan2 => [function.name(), ","],
        Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh => [function.name(), ""],
        _ => return Err(unsupported(format!("`{}`", function.name()))),
    })
}

struct Parsed {
    interface: Interface,
    expressions: Vec<Expr>,
    leaves: Vec<Term>,
}

impl<T: Real> Executable<T> for Parsed {
    fn interface(&self) -> &Interface {
        &self.interface
    }

    fn run(&self, tile: &Tile<T>) -> Result<()> {
        CONTEXT.with(|context| {
            let mut values = Values(vec![0.0; self.leaves.len()]);
            for sample in tile.samples() {
                for (value, leaf) in values.0.iter_mut().zip(&self.leaves) {
                    *value = Into::<f64>::into(match *leaf {
                        Term::Parameter(index) => tile.uniforms[index],
                        Term::Input(index) => tile.read(index, sample),
                        _ => unreachable!("{leaf:?} is no leaf"),
                    });
                }
                for (output, expression) in self.expressions.iter().enumerate() {
                    let value = expression.eval_with_context((&values, context));
                    tile.write(output, sample, T::nearest(value.map_err(|error| Backend::Meval.failure(error))?));
                }
            }
            Ok(())
        })
    }
}

/// Whether the function's definition stands in for meval's own.
fn is_replaced(function: Function) -> bool {
    use Function::*;
    match function {
        // meval's drop NaN.
        Min | Max => true,
        // The standard library's lose digits near the ends of their domains.
        Asinh | Acosh | Atanh => true,
        // MinGW's C library loses digits on large arguments.
        Pow | Exp | Sin | Cos | Tan | Sinh | Cosh => cfg!(all(windows, target_env = "gnu")),
        _ => false,
    }
}

thread_local! {
    static CONTEXT: Context<'static> = {
        let mut context = Context::new();
        for function in Function::ALL.iter().filter(|&&function| is_replaced(function)) {
            let core = function.core();
            match core.slopes.len() {
                1 => context.func(function.name(), move |x| (core.exact)([x; 3])),
                _ => context.func2(function.name(), move |x, y| (core.exact)([x, y, x])),
            };
        }
        context
    };
}

struct Values(Vec<f64>);

impl ContextProvider for Values {
    fn get_var(&self, name: &str) -> Option<f64> {
        self.0.get(name.strip_prefix('v')?.parse::<usize>().ok()?).copied()
    }
}
