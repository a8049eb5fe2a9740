//! Text to AST and back. `docs/language.md` gives the grammar.

mod ambiguity;
mod bits;
mod callee;
mod doubts;
mod foreign;
mod formula;
mod hints;
mod into_formula;
mod lexer;
pub mod lines;
mod literals;
pub mod names;
mod operator;
mod outline;
mod parser;
mod postfix;
mod printer;
mod scope;
mod substitute;

pub use callee::{Module, numpy as numpy_function};
pub use formula::{Dialect, Formula, Name, Node};
pub use into_formula::IntoFormula;
pub use lexer::{Lexer, Token};
pub use literals::Lifted;
pub use postfix::{Operator, Symbol};
pub use scope::Scope;
