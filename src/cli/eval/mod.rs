//! `exprbench eval`: formulas at a point, or streamed over a file.

mod audit;
mod binding;
mod csv_input;
mod decimals;
mod npy_input;
mod output;
mod source;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use ndarray::s;
use npyz::AutoSerialize;

use self::audit::Audit;
use self::source::{Block, Source};
use super::files::formulas::Formulas;
use super::files::{self, destination};
use super::flags::{self, DialectFlag};
use super::view::units;
use super::{Outcome, console};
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
    /// The samples: a CSV with a header, or a .npy of samples × variables
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The names of the .npy's columns, such as a,b,x1..x9
    #[arg(long, value_name = "NAMES", requires = "input")]
    vars: Vec<String>,
    /// A CSV or .npy to write, in place of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Follow each formula with its derivatives by these variables
    #[arg(long, value_name = "NAMES")]
    grad: Vec<String>,
    /// The floats to compute in
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// One of auto, interpreter, ndarray, direct, cranelift, llvm, wgpu and meval
    #[arg(long, default_value = "auto", value_parser = backend)]
    backend: Backend,
    /// Use the GPU adapter whose line in `exprbench backends` contains this
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// How to read the formulas
    #[arg(long, value_enum, default_value_t)]
    dialect: DialectFlag,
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
    let mut formulas = Formulas::new(arguments.dialect);
    match (&arguments.file, &arguments.text) {
        (Some(path), _) => formulas.add_file(path)?,
        (None, text) => formulas.add_argument(text.as_deref().unwrap_or_default())?,
    }
    let (scalars, values): (Vec<_>, Vec<_>) = binding::scalars(&arguments.set).context("in --set")?.into_iter().unzip();
    let gradient = flags::name_list(&arguments.grad).context("in --grad")?;
    let free = formulas.entries.iter().flat_map(|entry| &entry.free);
    let unset = |name: &&String| !scalars.contains(name);
    let wanted = names::in_natural_order(free.filter(unset).map(String::as_str));
    binding::check_scalars(&scalars, &formulas)?;
    arguments.input.iter().chain(&arguments.output).try_for_each(|path| check_format(path))?;
    if let Some(output) = &arguments.output {
        destination::check(output, arguments.input.iter().chain(&arguments.file))?;
    }

    let in_input = || arguments.describe_input();
    let mut source =
        arguments.input.as_ref().map(|path| open(path, &arguments.vars, &wanted)).transpose().with_context(in_input)?;
    let columns = source.as_ref().map_or(&[][..], |source| source.names());
    binding::report_hidden_columns(columns, &scalars, &formulas);
    let mut variables = binding::variables(&wanted, columns, source.is_some())?;
    // A derivative by a column that no formula uses is zero.
    let is_unused = |name: &&String| columns.contains(name) && !wanted.contains(&name.as_str());
    variables.extend(flags::distinct(gradient.iter().filter(unset).filter(is_unused).cloned()));
    source.iter_mut().try_for_each(|source| source.choose(&variables)).with_context(in_input)?;

    let builder = describe(&formulas).variables(variables).parameters(scalars).gradient(gradient);
    let kernel = build::<T>(&builder, &arguments)?;
    let (rounded, unrounded): (Vec<T>, _) = values.iter().map(|value| (value.get::<T>(), value.wide)).unzip();
    let (call, mut audit) =
        (kernel.with_parameters(&rounded), Audit::new(&builder, T::PRECISION, kernel.outputs(), unrounded)?);
    let outcome = match source {
        Some(source) => stream(&kernel, call, source, &mut audit, &arguments)?,
        None => point(&kernel, call, &mut audit, arguments.output.as_deref())?,
    };
    audit.report(arguments.input.is_some());
    Ok(outcome)
}

/// Formats that would else be taken for CSV.
fn check_format(path: &Path) -> Result<()> {
    let is_other =
        ["npz", "xlsx", "xls", "parquet", "json", "gz"].iter().any(|extension| files::has_extension(path, extension));
    ensure!(!is_other, "{} is neither a CSV nor a .npy file", path.display());
    Ok(())
}

fn open<T: Element>(path: &Path, vars: &[String], wanted: &[&str]) -> Result<Box<dyn Source<T>>> {
    if files::has_extension(path, "npy") {
        return npy_input::open(path, flags::name_list(vars).context("in --vars")?, wanted);
    }
    ensure!(vars.is_empty(), "--vars names the columns of a .npy file; those of a CSV file are named by its header");
    Ok(Box::new(csv_input::CsvSource::open(path, wanted)?))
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

fn stream<T: Element + AutoSerialize>(
    kernel: &Kernel<T>,
    call: Call<T>,
    mut source: Box<dyn Source<T>>,
    audit: &mut Audit,
    arguments: &Arguments,
) -> Result<Outcome> {
    let mut sink = output::Sink::create(arguments.output.as_deref(), kernel.outputs())?;
    if arguments.output.is_some() {
        console::catch_interrupts()?;
    }
    let rows = (BLOCK_FLOATS / (kernel.variables().len() + kernel.outputs().len())).max(64);
    let mut block = Block::new(rows, kernel.variables().len())?;
    let mut outputs = zeros(rows, kernel.outputs().len())?;
    let (progress, mut done) = (console::progress(source.progress().1), 0);
    loop {
        let count = source.read(&mut block).with_context(|| arguments.describe_input())?;
        call.eval_into(block.values.slice(s![..count, ..]), outputs.slice_mut(s![..count, ..]))?;
        audit.observe(&block, outputs.slice(s![..count, ..]))?;
        progress.suspend(|| sink.write(outputs.slice(s![..count, ..])))?;
        if console::is_interrupted() {
            return Ok(Outcome::Interrupted);
        }
        if count < rows {
            return sink.finish().map(|()| Outcome::Fine);
        }
        done += count;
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
