//! The formulas in the function table, parsed on first use.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use super::{Binding, Graph, GraphBuilder, Term};
use crate::syntax::Formula;

/// The graph of a formula from the table. Its inputs are `x`, `y`, `z` and `f`, in that order.
pub fn graph(text: &'static str) -> &'static Graph {
    static PARSED: RwLock<BTreeMap<&str, &Graph>> = RwLock::new(BTreeMap::new());
    if let Some(graph) = PARSED.read().unwrap_or_else(PoisonError::into_inner).get(text) {
        return graph;
    }
    // With no lock held, as one template may use another.
    let graph = parse(text);
    let mut parsed = PARSED.write().unwrap_or_else(PoisonError::into_inner);
    parsed.entry(text).or_insert_with(|| Box::leak(Box::new(graph)))
}

fn parse(text: &str) -> Graph {
    let input = |name: &str| ["x", "y", "z", "f"].iter().position(|&known| known == name);
    let mut builder = GraphBuilder::default();
    let output = Formula::parse(text)
        .and_then(|formula| builder.add(&formula, |name| Some(Binding::Leaf(Term::Input(input(name)?)))))
        .expect("the table's formulas are valid");
    builder.finish(vec![output])
}
