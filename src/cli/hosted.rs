//! What the Python package borrows from the command.

use std::io;
use std::path::Path;

use super::files::{destination, records};
use super::view::{Block, html, results, terminal};
use crate::syntax::{Node, SYMPYS_CONSTANTS, names};
use crate::{Dialect, Formula};

/// A record's verdict as plain text, and its report as a page.
pub fn views(json: String) -> anyhow::Result<(String, String)> {
    let record = records::parse(json)?;
    let notes = results::faults(&record).chain(results::warnings(&record)).map(Block::Text);
    let verdict = terminal::render(&Vec::from_iter(results::ending(&record).into_iter().chain(notes)));
    Ok((anstream::adapter::strip_str(&verdict).to_string(), html::render(&record, &[])?))
}

/// A node of a tree, for spelling it in another language: a function with the earlier nodes that are its
/// arguments, or else a name, a number, or both if the name is a constant's.
pub type Part = (String, Vec<usize>, Option<f64>);

pub fn tree(formula: &Formula) -> Vec<Part> {
    let part = |node: &Node| match node {
        Node::Number(value) => (String::new(), Vec::new(), Some(*value)),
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

/// Refuses what a fit of the formula might misread, given all the columns of the data. `symbols` are names that are
/// known to be no constants, and the result is those of them that need a start to be parameters.
pub fn check_for_fit(
    formula: &Formula,
    columns: &[String],
    started: &[String],
    symbols: &[String],
) -> crate::Result<Vec<String>> {
    let is_column = |name: &str| names::find(name, |name| columns.iter().find(|column| *column == name)).is_some();
    let is_settled = |name: &str| is_column(name) || started.iter().any(|other| other == name);
    let may_be_constant =
        |name: &str| names::constant(name).is_some() || SYMPYS_CONSTANTS.iter().any(|(other, _)| *other == name);
    let needy: Vec<_> = symbols.iter().filter(|name| may_be_constant(name) && !is_settled(name)).cloned().collect();
    formula.check_for_fit(columns, |name| is_settled(name) || needy.iter().any(|other| other == name))?;
    Ok(needy)
}

/// A text that reads today as this stored one did when it was written.
pub fn migrated(text: &str) -> String {
    match Formula::parse_stored(text, Dialect::Standard) {
        Ok(stored) if Formula::parse(text).as_ref() != Ok(&stored) => stored.to_string(),
        _ => text.into(),
    }
}
