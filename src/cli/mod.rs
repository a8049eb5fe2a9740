//! The command line. Not part of the library's interface.

mod backends;
mod binding;
mod compare;
mod console;
mod eval;
mod files;
mod flags;
mod input;
mod inspect;
mod interrupts;
mod model;
mod report;
mod run;
mod save;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

pub use self::input::read_table;
use crate::ErrorKind;
use crate::report::inert;

/// Finds the fastest way to evaluate a formula over arrays.
///
/// With no subcommand, times the ten Tsang equations, or your own, on every CPU backend, and checks
/// every answer. Exit status: 0 fine; 1 a wrong result, a failed backend, a failed gate, nothing
/// timed, or a fit that did not converge; 2 bad usage or input.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Evaluate formulas at a point, or over a CSV or NumPy file
    Eval(eval::Arguments),
    /// Rank formulas by their errors against a column of data
    Score(model::Arguments),
    /// Fit formulas to a column of data, with errors and a report
    Fit(model::fit::Arguments),
    /// Save formulas as a kernel, for --kernel, Rust or Python to load
    Save(save::Arguments),
    /// Show how two records differ
    Compare(compare::Arguments),
    /// Merge records, and show or convert them
    Report(report::Arguments),
    /// Show what a formula compiles to
    Inspect(inspect::Arguments),
    /// List the backends and adapters, and how to get the missing ones
    Backends,
}

/// The exit status.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Fine = 0,
    Fault = 1,
    BadInput = 2,
    Interrupted = 130,
}

impl Outcome {
    fn fault_if(is_fault: bool) -> Self {
        if is_fault { Self::Fault } else { Self::Fine }
    }

    fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<crate::Error>().map(crate::Error::kind) {
            Some(ErrorKind::Unavailable { .. } | ErrorKind::Backend { .. }) => Self::Fault,
            _ => Self::BadInput,
        }
    }
}

/// Runs the `exprbench` command.
pub fn main() -> ExitCode {
    run_with(std::env::args_os()).into()
}

/// The command, for a host that has its own arguments. Gives the exit status.
pub fn run_with(words: impl IntoIterator<Item = OsString>) -> u8 {
    let words = Vec::from_iter(words);
    let arguments = CommandLine::try_parse_from(&words).unwrap_or_else(|error| with_tip_on_formulas(error).exit());
    let result = match arguments.command {
        None => run::run(arguments.run, command_line(&words)),
        Some(Command::Eval(arguments)) => eval::run(arguments),
        Some(Command::Score(arguments)) => model::score::run(arguments),
        Some(Command::Fit(arguments)) => model::fit::run(arguments),
        Some(Command::Save(arguments)) => save::run(arguments),
        Some(Command::Compare(arguments)) => compare::run(arguments),
        Some(Command::Report(arguments)) => report::run(arguments),
        Some(Command::Inspect(arguments)) => inspect::run(arguments),
        Some(Command::Backends) => backends::run(),
    };
    let outcome = result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Outcome::Fine;
        }
        console::error(format!("{error:#}"));
        Outcome::of(&error)
    });
    outcome as u8
}

/// A bare word that is like no subcommand is most likely a formula.
fn with_tip_on_formulas(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand)
        && error.get(ContextKind::SuggestedSubcommand).is_none()
        && !Command::has_subcommand(word)
    {
        let word = quoted(&inert(word));
        let tip = format!("to time a formula, write `--expr {word}`; to evaluate it, `exprbench eval {word}`");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// As a POSIX shell would take it. The program's own path is left out.
fn command_line(words: &[OsString]) -> String {
    words.iter().skip(1).fold("exprbench".into(), |line, word| format!("{line} {}", quoted(&word.to_string_lossy())))
}

fn quoted(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into()
}
