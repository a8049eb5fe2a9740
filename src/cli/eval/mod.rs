//! `exprbench eval`: formulas at a point, or streamed over a file.

mod audit;
mod binding;
mod output;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use ndarray::{Array2, ArrayView2, s};
use npyz::AutoSerialize;

use self::audit::Audit;
use super::files::formulas::{Formulas, Reading};
use super::files::{self, destination};
use super::flags;
use super::input::{Block, Source, Unnamed, check_format, open};
use super::view::units;
use super::{Outcome, console};
use crate::backend::reduce::{LEAF, Totals};
use crate::backend::{Kind, Options};
use crate::kernel::zeros;
use crate::math::{Precision, Shortest};
use crate::syntax::names;
use crate::{Backend, Call, Element, Kernel, KernelBuilder};

/// The inputs and outputs held at a time.
const BLOCK_FLOATS: usize = 1 << 17;

#[derive(Args)]
pub struct Arguments {
    /// The formula
    #[arg(allow_hyphen_values = true, required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// Formulas: one a line, or a CSV with a Formula or Equation column
    #[arg(long)]
    file: Option<PathBuf>,
    /// A scalar; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// The samples: a CSV or another text table, a .npy or a .npz
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Names for the input's columns, such as a,b,x1..x9
    #[arg(long, value_name = "NAMES", requires = "input")]
    vars: Vec<String>,
    /// A CSV or .npy to write, in place of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Follow each formula with its derivatives by these variables
    #[arg(long, value_name = "NAMES")]
    grad: Vec<String>,
    /// Give only the sum or the mean of each output, added up in float64
    #[arg(long, value_enum, requires = "input")]
    reduce: Option<Reduce>,
    /// The floats to compute in
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// One of auto, interpreter, ndarray, direct, cranelift, llvm, wgpu and meval
    #[arg(long, default_value = "auto", value_parser = backend)]
    backend: Backend,
    /// Use the GPU adapter whose line in `exprbench backends` contains this
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum Reduce {
    Sum,
    Mean,
}

impl Arguments {
    fn describe_input(&self) -> String {
        files::describe(self.input.as_deref().unwrap_or(Path::new("")))
    }
}

/// Data from a file must travel in any case, so `wgpu-resident` is `wgpu` here.
fn backend(name: &str) -> crate::Result<Backend> {
    if name == "wgpu-resident" { Ok(Backend::Wgpu) } else { name.parse() }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    match arguments.precision {
        Precision::F32 => run_as::<f32>(arguments),
        Precision::F64 => run_as::<f64>(arguments),
    }
}

fn run_as<T: Element + AutoSerialize>(arguments: Arguments) -> Result<Outcome> {
    let mut formulas = Formulas::new(&arguments.reading)?;
    formulas.add_either(arguments.file.as_deref(), arguments.text.as_deref())?;
    let (scalars, values): (Vec<_>, Vec<_>) =
        flags::assignments(&arguments.set).context("in --set")?.into_iter().unzip();
    let gradient = flags::name_list(&arguments.grad).context("in --grad")?;
    let free = formulas.entries.iter().flat_map(|entry| &entry.free);
    let unset = |name: &&String| !scalars.contains(name);
    let wanted = names::in_natural_order(free.filter(unset).map(String::as_str));
    binding::check_scalars(&scalars, &formulas)?;
    arguments.input.iter().chain(&arguments.output).try_for_each(|path| check_format(path))?;
    if let Some(output) = &arguments.output {
        ensure!(!files::has_extension(output, "npz"), "the output is a CSV or a .npy file, and cannot be a .npz");
        destination::check(output, arguments.input.iter().chain(&arguments.file))?;
    }

    let in_input = || arguments.describe_input();
    let mut source = arguments
        .input
        .as_ref()
        .map(|path| open(path, &arguments.vars, &wanted, Unnamed::Wanted))
        .transpose()
        .with_context(in_input)?;
    let columns = source.as_ref().map_or(&[][..], |source| source.names());
    binding::report_hidden_columns(columns, &scalars, &formulas);
    let mut variables = binding::variables(&wanted, columns, source.is_some())?;
    // A derivative by a column that no formula uses is zero.
    let is_unused = |name: &&String| columns.contains(name) && !wanted.contains(&name.as_str());
    variables.extend(flags::distinct(gradient.iter().filter(unset).filter(is_unused).cloned()));
    source.iter_mut().try_for_each(|source| source.choose(&variables, &[])).with_context(in_input)?;

    let builder = describe(&formulas).variables(variables).parameters(scalars).gradient(gradient);
    let kernel = build::<T>(&builder, &arguments)?;
    let (rounded, unrounded): (Vec<T>, _) = values.iter().map(|value| (value.get::<T>(), value.wide)).unzip();
    let (call, mut audit) =
        (kernel.with_parameters(&rounded), Audit::new(&builder, T::PRECISION, kernel.outputs(), unrounded)?);
    let outcome = match source {
        Some(source) => over_file(&kernel, call, source, &mut audit, &arguments)?,
        None => point(&kernel, call, &mut audit, arguments.output.as_deref())?,
    };
    audit.report(arguments.input.is_some());
    Ok(formulas.outcome(outcome))
}

fn describe(formulas: &Formulas) -> KernelBuilder {
    formulas.entries.iter().fold(Kernel::builder(), |builder, entry| match entry.is_usable {
        true => builder.named(&entry.name, &entry.formula),
        false => builder.labelled(&entry.name, &entry.formula),
    })
}

fn build<T: Element>(builder: &KernelBuilder, arguments: &Arguments) -> Result<Kernel<T>> {
    let (builder, is_gpu) = (builder.clone().backend(arguments.backend), arguments.backend.kind() == Kind::Gpu);
    ensure!(is_gpu || arguments.adapter.is_none(), "--adapter needs --backend wgpu");
    let options = Options::new(arguments.adapter.as_deref())?;
    let kernel = builder.compile(builder.lower(T::PRECISION)?, &options)?;
    if is_gpu {
        console::note(format!("on {}", arguments.backend.engine()?.start(&options)?));
    }
    Ok(kernel)
}

fn over_file<T: Element + AutoSerialize>(
    kernel: &Kernel<T>,
    call: Call<T>,
    source: Box<dyn Source<T>>,
    audit: &mut Audit,
    arguments: &Arguments,
) -> Result<Outcome> {
    let (path, names) = (arguments.output.as_deref(), kernel.outputs());
    let Some(reduce) = arguments.reduce else {
        let mut sink = output::Sink::create(path, names)?;
        let count = stream(kernel, call, source, audit, arguments, |_, results| Ok(sink.write(results)?))?;
        return count.map_or(Ok(Outcome::Interrupted), |_| sink.finish().map(|()| Outcome::Fine));
    };
    let (mut sink, mut totals) = (output::Sink::create(path, names)?, Totals::new(names.len()));
    let add = |inputs: ArrayView2<T>, _: ArrayView2<T>| Ok(call.add_to(inputs, &mut totals).map(drop)?);
    let Some(count) = stream(kernel, call, source, audit, arguments, add)? else { return Ok(Outcome::Interrupted) };
    let divisor = if let Reduce::Mean = reduce { count as f64 } else { 1.0 };
    sink.write(Array2::from_shape_vec((1, names.len()), totals.values().map(|sum| sum / divisor).collect())?.view())?;
    sink.finish().map(|()| Outcome::Fine)
}

/// Hands on the inputs and the results of each block. Gives the number of rows, unless it is interrupted.
fn stream<T: Element>(
    kernel: &Kernel<T>,
    call: Call<T>,
    mut source: Box<dyn Source<T>>,
    audit: &mut Audit,
    arguments: &Arguments,
    mut take: impl FnMut(ArrayView2<T>, ArrayView2<T>) -> Result<()>,
) -> Result<Option<usize>> {
    if arguments.output.is_some() {
        console::catch_interrupts()?;
    }
    let unit = if arguments.reduce.is_some() { LEAF } else { 64 };
    let rows = BLOCK_FLOATS.div_ceil(kernel.variables().len() + kernel.outputs().len()).next_multiple_of(unit);
    let (mut block, mut outputs) = (Block::new(rows, kernel.variables().len())?, zeros(rows, kernel.outputs().len())?);
    let (progress, mut done) = (console::progress(source.progress().1), 0);
    loop {
        let count = source.read(&mut block).with_context(|| arguments.describe_input())?;
        let (inputs, mut results) = (block.values.slice(s![..count, ..]), outputs.slice_mut(s![..count, ..]));
        call.eval_into(inputs, &mut results)?;
        audit.observe(&block, results.view())?;
        progress.suspend(|| take(inputs, results.view()))?;
        done += count;
        if console::is_interrupted() || count < rows {
            return Ok((!console::is_interrupted()).then_some(done));
        }
        progress.set_message(format!("{} rows", units::grouped(done)));
        progress.set_position(source.progress().0);
    }
}

fn point<T: Element + AutoSerialize>(
    kernel: &Kernel<T>,
    call: Call<T>,
    audit: &mut Audit,
    output: Option<&Path>,
) -> Result<Outcome> {
    let values = call.eval_all(())?;
    audit.observe(&Block::new(1, 0)?, values.view())?;
    if output.is_some() {
        let mut sink = output::Sink::create(output, kernel.outputs())?;
        sink.write(values.view())?;
        sink.finish()?;
    } else {
        console::print(values.iter().map(|&value| format!("{}\n", Shortest(value))).collect::<String>())?;
    }
    Ok(Outcome::Fine)
}
