//! Tests that reach inside: to force an instruction set, or to use the verifier and the function table.

mod conformance;
mod gradients;
mod saved;
#[path = "../../tests/support/mod.rs"]
pub mod support;
mod syntax;
mod trees;
