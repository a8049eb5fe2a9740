//! The formulas in the function table, parsed on first use.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Binding, Graph, GraphBuilder, Term};
use crate::syntax::Formula;

/// The graph of a formula from the table. Its inputs are `x`, `y`, `z`, `f` and `g`, in that order.
pub fn graph(text: &'static str) -> Rc<Graph> {
    thread_local! {
        /// By the text's address. A lock that is held during a `fork` would never be released in the child.
        static PARSED: RefCell<FxHashMap<*const str, Rc<Graph>>> = RefCell::default();
    }
    let known = PARSED.try_with(|parsed| parsed.borrow().get(&std::ptr::from_ref(text)).cloned());
    known.ok().flatten().unwrap_or_else(|| {
        // With nothing borrowed, as one template may use another.
        let graph = Rc::new(parse(text));
        _ = PARSED.try_with(|parsed| parsed.borrow_mut().insert(text, Rc::clone(&graph)));
        graph
    })
}

fn parse(text: &str) -> Graph {
    let input = |name: &str| ["x", "y", "z", "f", "g"].iter().position(|&known| known == name);
    let mut builder = GraphBuilder::default();
    let output = Formula::parse(text)
        .and_then(|formula| builder.add(&formula, |name| Some(Binding::Leaf(Term::Input(input(name)?)))))
        .expect("the table's formulas are valid");
    builder.finish(vec![output])
}
