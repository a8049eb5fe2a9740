//! The formulas in our own tables, parsed on first use.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Graph, Term, Typer, Value};
use crate::math::Precision;
use crate::syntax::Scope;

type Addresses = (*const str, *const [&'static str]);

/// The graph of a formula from the table of functions. Its inputs are `x`, `y`, `z`, `f` and `g`, in that order.
pub fn graph(text: &'static str) -> Rc<Graph> {
    with_inputs(text, &["x", "y", "z", "f", "g"])
}

/// The text may have several formulas, each ended by a semicolon. `name = …` defines one for those that follow, and
/// the others are the outputs.
pub(super) fn with_inputs(text: &'static str, inputs: &'static [&str]) -> Rc<Graph> {
    thread_local! {
        /// A lock that is held during a `fork` would never be released in the child.
        static PARSED: RefCell<FxHashMap<Addresses, Rc<Graph>>> = RefCell::default();
    }
    let key = (std::ptr::from_ref(text), std::ptr::from_ref(inputs));
    let known = PARSED.try_with(|parsed| parsed.borrow().get(&key).cloned());
    known.ok().flatten().unwrap_or_else(|| {
        // With nothing borrowed, as one template may use another.
        let graph = Rc::new(parse(text, inputs));
        _ = PARSED.try_with(|parsed| parsed.borrow_mut().insert(key, Rc::clone(&graph)));
        graph
    })
}

fn parse(text: &str, inputs: &[&str]) -> Graph {
    let (mut typer, mut defined, mut outputs) = (Typer::new(Precision::F64), FxHashMap::default(), Vec::new());
    for statement in text.split_terminator(';').map(str::trim) {
        let (name, formula) = statement.split_once(" = ").map_or((None, statement), |(name, rest)| (Some(name), rest));
        let resolve = |typer: &mut Typer, name: &str| {
            let input = || inputs.iter().position(|&known| known == name);
            defined.get(name).copied().or_else(|| Some(Value::Real(typer.graph.leaf(Term::Input(input()?)))))
        };
        let value = Scope::for_templates().parse(formula).and_then(|formula| typer.add(&formula, resolve));
        let value = value.expect("our own formulas are valid");
        match name {
            Some(name) => drop(defined.insert(name, value)),
            None => outputs.push(typer.real(value)),
        }
    }
    typer.graph.finish(outputs)
}
