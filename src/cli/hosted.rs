//! What the Python package's benchmark borrows from the command's.

use super::files::records;
use super::view::{Block, html, results, terminal};
use crate::Formula;
use crate::syntax::{Node, names};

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

/// What is valid in the formula, and most likely not meant, where these names have values.
pub fn slips(formula: &Formula, bound: &[String]) -> Vec<String> {
    super::flags::distinct(formula.slips(|name| bound.iter().any(|other| other == name)))
}
