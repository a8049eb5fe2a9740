//! Standard output, standard error and the progress bar.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::report::terminal::{self, BOLD, RED};
use crate::report::{Block, inert};

const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// Colour goes only to a terminal. A closed pipe is no error, as files may still be wanted.
pub fn print(text: impl Display) -> io::Result<()> {
    match write!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints a report, fitted to the terminal.
pub fn show(blocks: &[Block]) -> io::Result<()> {
    print(terminal::render_within(blocks, columns()))
}

/// By `COLUMNS`, or else of the terminal that standard output is.
fn columns() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok()).filter(|&columns| columns > 0);
    stated.or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
}

pub fn note(message: impl Display) {
    tell(BOLD, "note", message);
}

pub fn warn(message: impl Display) {
    tell(YELLOW, "warning", message);
}

pub fn error(message: impl Display) {
    tell(RED, "error", message);
}

fn tell(style: Style, kind: &str, message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(inert).collect();
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{style}{kind}:{style:#} {}", lines.join("\n"));
}

/// On standard error, if that is a terminal. With no length, it counts rows.
pub fn progress(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{bar:40} {percent:>3}% {wide_msg}"),
        None => (ProgressBar::no_length(), "{spinner} {wide_msg}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}
