//! What the Python package and the fuzzer borrow from the command.

use std::io;
use std::path::Path;

use super::files::{destination, records};
use super::input::{self, Layout, Unnamed, Wanted};
pub use super::run::hosted::{Host, Request, Task, Values, benchmark};
pub use crate::bench::guest::{Evaluator, Guest};
pub use crate::report::picture::draw as fit_picture;
use crate::report::{Block, fits, html, results, terminal};
pub use crate::syntax::lines::has_names;
use crate::syntax::{Node, names};
use crate::{Fit, Fitter, Formula};

/// A record's verdict as plain text, and its report as a page.
pub fn views(json: String) -> anyhow::Result<(String, String)> {
    let record = records::parse(json)?;
    let notes = results::faults(&record).chain(results::warnings(&record)).map(Block::Text);
    let verdict = terminal::render(&Vec::from_iter(results::in_short(&record).into_iter().chain(notes)));
    Ok((anstream::adapter::strip_str(&verdict).to_string(), html::render(&record, &[])?))
}

/// A node of a tree, for spelling it in another language: a function with the earlier nodes that are its
/// arguments, or else a name, a number, or both for a constant. An imaginary number has the name `1j`.
pub type Part = (String, Vec<usize>, Option<f64>);

pub fn tree(formula: &Formula) -> Vec<Part> {
    let part = |node: &Node| match node {
        Node::Number(value) => (String::new(), Vec::new(), Some(*value)),
        Node::Integer(value) => (String::new(), Vec::new(), Some(*value as f64)),
        Node::Imaginary(value) => ("1j".into(), Vec::new(), Some(*value)),
        Node::Constant(name) => (String::new(), Vec::new(), names::qualified_constant(name).map(|(_, value)| value)),
        Node::Name(name) => (name.text.to_string(), Vec::new(), names::constant(&name.text).map(|(_, value)| value)),
        Node::Call(function, arguments) => {
            (function.name().into(), arguments.iter().map(|id| id.index()).collect(), None)
        }
        Node::Chain { earlier, last, .. } => {
            ("a chain of comparisons".into(), vec![earlier.index(), last.index()], None)
        }
    };
    formula.nodes().iter().map(part).collect()
}

/// Replaces a file whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    destination::write(&std::path::absolute(path)?, bytes).map_err(|error| {
        let kind = error.downcast_ref().map_or(io::ErrorKind::Other, io::Error::kind);
        io::Error::new(kind, format!("{error:#}"))
    })
}

pub fn in_natural_order(all: &[String]) -> Vec<String> {
    names::in_natural_order(all.iter().map(String::as_str)).into_iter().map(String::from).collect()
}

/// The names that a text takes for constants, unless they are declared.
pub fn constants() -> Vec<&'static str> {
    names::CONSTANTS.map(|(name, _)| name).into()
}

/// Those of a table's columns that a fit reads.
pub fn columns_of(fitter: &Fitter, mut columns: Vec<String>) -> crate::Result<Vec<String>> {
    let formulas = fitter.formulas.as_ref().map_err(Clone::clone)?;
    columns.retain(|column| formulas.iter().any(|(_, formula)| formula.uses(column)));
    Ok(columns)
}

/// With the table's other columns, and the names that are known to be no constants.
pub fn in_context(mut fitter: Fitter, unused_columns: Vec<String>, symbols: Vec<String>) -> Fitter {
    (fitter.unused_columns, fitter.symbols) = (unused_columns, symbols);
    fitter
}

/// A fit's report as plain text, and as a part of a page.
pub fn fit_views(fit: &Fit) -> (String, String) {
    let blocks = fits::blocks(fit, None);
    (anstream::adapter::strip_str(&terminal::render(&blocks)).to_string(), html::blocks(&blocks).into_string())
}

/// The columns `x` and `y` of an input with these bytes, for the fuzzer.
pub fn read_table(bytes: Vec<u8>, has_names: bool) -> anyhow::Result<Vec<Vec<f64>>> {
    let layout = Layout { vars: if has_names { Vec::new() } else { vec!["x,y".into()] }, ..Layout::default() };
    let (stream, wanted) = (Box::new(io::Cursor::new(bytes)), Wanted::new(&["x", "y"], &[]));
    let mut source = input::from_stream(stream, None, Path::new("-"), &layout, &wanted, Unnamed::Wanted)?;
    let chosen = super::binding::variables(&["x", "y"], source.names(), source.origin())?;
    input::read_columns(&mut *source, &chosen, 1 << 20)
}
