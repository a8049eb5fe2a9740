//! A kernel in words, for `explain`.

use exprbench::Reduction;
use exprbench::nodes::{Node, NodeId};

use super::kernel::{Input, Listing};

pub fn purpose(reduction: Reduction) -> &'static str {
    match reduction {
        Reduction::Sum => "summed",
        Reduction::Mean => "averaged",
        Reduction::Min => "reduced to its minimum",
        Reduction::Max => "reduced to its maximum",
        _ => "reduced",
    }
}

/// A heading, and a line for each array, operation and result. Scalars are shown by their values in this call.
pub fn kernel(listing: &Listing, shape: &[usize], purpose: &str) -> String {
    let (mut names, mut lines) = (Vec::<String>::new(), Vec::new());
    for (index, node) in listing.nodes().iter().enumerate() {
        let name = |id: &NodeId| names[id.index()].as_str();
        let definition = match node {
            Node::Input(input, dtype) => match &listing.inputs[*input as usize] {
                Input::Array(memory) => format!("an array of {dtype}, {}", tuple(&memory.layout.shape)),
                Input::Scalar(scalar) | Input::Parameter(_, scalar) => {
                    names.push(scalar.number.to_string());
                    continue;
                }
            },
            Node::Constant(_) => {
                let own = listing.constants.iter().find(|(id, _)| id.index() == index);
                names.push(own.expect("each constant is listed").1.number.to_string());
                continue;
            }
            Node::Cast(only, dtype) => format!("{dtype}({})", name(only)),
            Node::Apply(op, operands) => {
                format!("{}({})", op.name(), Vec::from_iter(operands[..op.arity()].iter().map(name)).join(", "))
            }
        };
        names.push(format!("t{}", lines.len()));
        lines.push(format!("    t{} = {definition}", lines.len()));
    }
    let results = Vec::from_iter(listing.outputs().iter().map(|id| names[id.index()].as_str())).join(", ");
    format!("over {}\n{}\n    {purpose}: {results}", tuple(shape), lines.join("\n"))
}

fn tuple(shape: &[usize]) -> String {
    let lengths = Vec::from_iter(shape.iter().map(usize::to_string)).join(", ");
    format!("({lengths}{})", if shape.len() == 1 { "," } else { "" })
}
