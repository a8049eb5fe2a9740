//! AST to text, with the parentheses that keep its shape, here and in NumPy.

use std::fmt;

use super::operator::{Precedence, notation};
use super::{Formula, Node, names};
use crate::function::Function;
use crate::list::Id;

/// Something still to be printed.
#[derive(Clone, Copy)]
enum Piece {
    Text(&'static str),
    /// In parentheses if it binds more loosely than this.
    AtLeast(Precedence, Id<Node>),
    /// In parentheses unless it binds more tightly than this.
    Above(Precedence, Id<Node>),
}

impl Piece {
    fn whole(id: Id<Node>) -> Self {
        Self::AtLeast(Precedence::Or, id)
    }
}

/// The operator notation of a node that is printed as one.
fn as_operator(node: &Node, nodes: &[Node]) -> Option<(&'static str, Precedence)> {
    // Beside anything but conditions, `&` and `|` would read as bit operations.
    let is_condition = |id: &Id<Node>| match &nodes[id.index()] {
        Node::Call(Function::Not | Function::Invert, only) => {
            matches!(nodes[only[0].index()], Node::Name(_)) || nodes[only[0].index()].is_condition()
        }
        other => other.is_condition(),
    };
    match node {
        Node::Call(Function::And | Function::Or, sides) if !sides.iter().all(is_condition) => None,
        // Before a number, `~` would read as the complement.
        Node::Call(Function::Not, only) if !nodes[only[0].index()].is_condition() => None,
        // Between two numbers, `//` would read as Julia's rational.
        Node::Call(Function::FloorDiv, sides) if sides.iter().all(|&id| ends_in_number(id, nodes)) => None,
        Node::Call(Function::ShiftLeft | Function::ShiftRight, sides)
            if sides.iter().any(|id| matches!(nodes[id.index()], Node::Number(value) if value.fract() != 0.0)) =>
        {
            None
        }
        Node::Call(function, arguments) if arguments.len() <= 2 => notation(*function),
        Node::Chain { relation, .. } => notation(*relation),
        _ => None,
    }
}

fn ends_in_number(mut id: Id<Node>, nodes: &[Node]) -> bool {
    while let Node::Call(Function::Mul | Function::Neg, arguments) = &nodes[id.index()] {
        id = arguments[arguments.len() - 1];
    }
    matches!(nodes[id.index()], Node::Number(_) | Node::Integer(_))
}

/// A compound node's pieces, in reading order.
fn pieces(node: &Node, nodes: &[Node]) -> Vec<Piece> {
    use Piece::{Above, AtLeast, Text};
    match (node, as_operator(node, nodes)) {
        (&Node::Chain { earlier, last, .. }, Some((symbol, level))) => {
            vec![Piece::whole(earlier), Text(symbol), Above(level, last)]
        }
        (Node::Call(_, arguments), Some((symbol, level))) => match (level, arguments.as_slice()) {
            // To SymPy and Python, `~a < b` would negate only `a`.
            (Precedence::Not, &[only]) => vec![Text(symbol), AtLeast(Precedence::Atom, only)],
            (_, &[only]) => vec![Text(symbol), AtLeast(level, only)],
            (Precedence::Power, both) => vec![Above(level, both[0]), Text(symbol), AtLeast(Precedence::Sign, both[1])],
            (Precedence::Comparison, both) => vec![Above(level, both[0]), Text(symbol), Above(level, both[1])],
            (Precedence::And | Precedence::Or, both) => {
                let is_comparison = |id: Id<Node>| nodes[id.index()].level() == Precedence::Comparison;
                let side = |id, usual| if is_comparison(id) { Above(Precedence::Comparison, id) } else { usual };
                vec![side(both[0], AtLeast(level, both[0])), Text(symbol), side(both[1], Above(level, both[1]))]
            }
            (_, both) => vec![AtLeast(level, both[0]), Text(symbol), Above(level, both[1])],
        },
        (Node::Call(function, arguments), None) => {
            let paired = *function == Function::Piecewise;
            // Without a prefix, `log(2, x)` may be Julia's, whose base comes first.
            let needs_prefix =
                *function == Function::LogBase && matches!(nodes[arguments[0].index()], Node::Number(2.0 | 10.0));
            let name = if needs_prefix { "math.log" } else { function.name() };
            let mut pieces = vec![Text(name), Text(if paired { "((" } else { "(" })];
            for (position, &argument) in arguments.iter().enumerate() {
                if position > 0 {
                    pieces.push(Text(if paired && position % 2 == 0 { "), (" } else { ", " }));
                }
                pieces.push(Piece::whole(argument));
            }
            pieces.push(Text(if paired { "))" } else { ")" }));
            pieces
        }
        _ => Vec::new(),
    }
}

fn write_number(f: &mut fmt::Formatter<'_>, value: f64) -> fmt::Result {
    match value {
        f64::INFINITY => f.write_str("1e999"),
        0.0 | 1e-4..1e16 => write!(f, "{value}"),
        _ => write!(f, "{value:e}"),
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = |id: Id<Node>| {
            as_operator(&self.nodes[id.index()], &self.nodes).map_or(Precedence::Atom, |(_, level)| level)
        };
        let mut stack = vec![Piece::whole(Id::new(self.nodes.len() - 1))];
        while let Some(piece) = stack.pop() {
            let (id, bare) = match piece {
                Piece::Text(text) => {
                    f.write_str(text)?;
                    continue;
                }
                Piece::AtLeast(least, id) => (id, level(id) >= least),
                Piece::Above(outer, id) => (id, level(id) > outer),
            };
            match &self.nodes[id.index()] {
                _ if !bare => stack.extend([Piece::Text(")"), Piece::whole(id), Piece::Text("(")]),
                Node::Number(value) => write_number(f, *value)?,
                Node::Integer(value) => write!(f, "{value}")?,
                Node::Imaginary(value) => write_number(f, *value).and_then(|()| f.write_str("j"))?,
                Node::Name(name) => f.write_str(&names::quoted(&name.text))?,
                Node::Constant(name) => write!(f, "math.{name}")?,
                compound => stack.extend(pieces(compound, &self.nodes).into_iter().rev()),
            }
        }
        Ok(())
    }
}
