//! A formula's tree in plain values, for spelling it in another language.

use super::{Formula, Node, names};

impl Formula {
    /// Each node is a function with the earlier nodes that are its arguments, or else a name, a number, or both for
    /// a constant. An imaginary number has the name `1j`.
    #[doc(hidden)]
    pub fn outline(&self) -> Vec<(&str, Vec<usize>, Option<f64>)> {
        let value = |constant: Option<(_, f64)>| constant.map(|(_, value)| value);
        Vec::from_iter(self.nodes().iter().map(|node| match node {
            Node::Number(value) => ("", Vec::new(), Some(*value)),
            Node::Integer(value) => ("", Vec::new(), Some(*value as f64)),
            Node::Imaginary(value) => ("1j", Vec::new(), Some(*value)),
            Node::Constant(name) => ("", Vec::new(), value(names::qualified_constant(name))),
            Node::Name(name) => (&*name.text, Vec::new(), value(names::constant(&name.text))),
            Node::Call(function, arguments) => (function.name(), arguments.iter().map(|id| id.index()).collect(), None),
            Node::Chain { earlier, last, .. } => ("a chain of comparisons", vec![earlier.index(), last.index()], None),
        }))
    }
}
