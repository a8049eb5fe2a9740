//! What is valid in a formula, and most likely not meant.

use super::{Formula, Node};
use crate::function::Function;

impl Formula {
    /// `is_bound` says whether a name is something else than the constant that it spells.
    pub(crate) fn slips(&self, is_bound: impl Fn(&str) -> bool) -> Vec<String> {
        let (mut slips, mut is_base) = (Vec::new(), vec![false; self.nodes.len()]);
        let mut has_name = Vec::with_capacity(self.nodes.len());
        for node in self.nodes.iter() {
            has_name.push(match node {
                Node::Call(_, arguments) => arguments.iter().any(|argument| has_name[argument.index()]),
                other => !matches!(other, Node::Number(_)),
            });
            match node {
                Node::Call(Function::Pow, both) => is_base[both[0].index()] = has_name[both[1].index()],
                Node::Call(function @ (Function::Min | Function::Max), only) if only.len() == 1 => {
                    let name = function.name();
                    slips.push(format!(
                        "`{name}` of one argument is that argument, and not the {name}imum over all samples"
                    ));
                }
                _ => {}
            }
        }
        for (node, is_base) in self.nodes.iter().zip(is_base) {
            if let (Node::Name(name), false) = (node, is_base)
                && matches!(&*name.text, "e" | "E")
                && !is_bound(&name.text)
            {
                let name = &name.text;
                slips.push(format!(
                    "`{name}` has no value of its own here, so it is Euler's number; write `exp(1)` if that is meant"
                ));
            }
        }
        slips
    }
}
