//! Text to AST and back. `docs/language.md` gives the grammar.

mod callee;
mod formula;
mod lexer;
mod literals;
pub mod names;
mod operator;
mod parser;
mod printer;

pub use formula::{Dialect, Formula, Node};
pub use literals::Lifted;
