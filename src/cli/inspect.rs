//! `exprbench inspect`: a formula at each stage on its way to machine code.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::files::formulas::{Formulas, Reading};
use super::{Outcome, console};
use crate::backend::Options;
use crate::bench::plan::Mode;
use crate::math::Precision;
use crate::program::Program;
use crate::syntax::{Node, names};
use crate::{Backend, Formula, Kernel};

#[derive(Args)]
pub struct Arguments {
    /// The formula
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// What to show
    #[arg(long, value_enum, default_value = "program")]
    emit: Stage,
    /// What to compute
    #[arg(long, value_enum, default_value = "value")]
    mode: Mode,
    /// The floats to compute in
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    /// The parsed nodes
    Ast,
    /// The ops after every rewrite, with their counts
    Program,
    /// The direct backend's machine code for this CPU
    Direct,
    /// Cranelift's IR
    Clif,
    /// LLVM's IR
    Llvm,
    /// LLVM's machine code for this CPU
    Asm,
    /// The shader
    Wgsl,
}

pub fn run(Arguments { text, emit, mode, precision, reading }: Arguments) -> Result<Outcome> {
    let mut formulas = Formulas::new(&reading)?;
    formulas.add_either(None, Some(&text))?;
    let formula = formulas.entries.remove(0).formula;
    let gradient = if mode == Mode::Gradient { formula.variables() } else { Vec::new() };
    let code = Kernel::builder().formula(&formula).gradient(gradient).lower(precision)?.code;
    let options = Options::new(None)?;
    let left_out = |backend: Backend| backend.start().map(|()| String::new());
    #[allow(unreachable_patterns, reason = "the last three are reached when a feature is off")]
    let listing = match emit {
        Stage::Ast => ast(&formula)?,
        Stage::Program => program(&code.program, &formula)?,
        Stage::Direct => crate::backend::direct::listing::text(&code, &options)?,
        #[cfg(feature = "cranelift")]
        Stage::Clif => crate::backend::cranelift::clif(&code, &options)?,
        #[cfg(all(feature = "llvm", not(windows)))]
        Stage::Llvm => crate::backend::llvm::ir(&code, &options)?,
        #[cfg(all(feature = "llvm", not(windows)))]
        Stage::Asm => crate::backend::llvm::assembly(&code, &options)?,
        #[cfg(feature = "gpu")]
        Stage::Wgsl => crate::backend::gpu::wgsl::source(&code.program)?.text,
        Stage::Clif => left_out(Backend::Cranelift)?,
        Stage::Llvm | Stage::Asm => left_out(Backend::Llvm)?,
        Stage::Wgsl => left_out(Backend::Wgpu)?,
    };
    console::print(listing)?;
    Ok(Outcome::Fine)
}

fn ast(formula: &Formula) -> Result<String> {
    let mut text = format!("{}\n\n", console::inert(&formula.to_string()));
    for (index, node) in formula.nodes().iter().enumerate() {
        write!(text, "v{index} = ")?;
        match node {
            Node::Number(value) => writeln!(text, "{value:?}"),
            Node::Integer(value) => writeln!(text, "{value}"),
            Node::Imaginary(value) => writeln!(text, "{value:?}j"),
            Node::Name(name) => writeln!(text, "{}", console::inert(&names::quoted(&name.text))),
            Node::Constant(name) => writeln!(text, "constant {name}"),
            Node::Call(function, arguments) => writeln!(text, "{function:?} {arguments:?}"),
            Node::Chain { earlier, relation, last } => writeln!(text, "{earlier:?} continued by {relation:?} {last:?}"),
        }?;
    }
    Ok(text)
}

fn program(program: &Program, formula: &Formula) -> Result<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    program.ops().for_each(|op| *counts.entry(op).or_default() += 1);
    let mut text = format!("inputs: {}\n\n{program}\n", console::inert(&formula.variables().join(", ")));
    writeln!(text, "{:<14} {:>6} {:>20}", "op", "count", "vector instructions")?;
    for (op, count) in &counts {
        writeln!(text, "{:<14} {count:>6} {:>20}", format!("{op:?}"), count * op.cost(program.precision))?;
    }
    writeln!(text, "about {} vector instructions in all, with loads and stores", program.cost())?;
    Ok(text)
}
