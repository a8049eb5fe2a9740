//! Text that has a meaning here, and another one in the language that it most likely came from.

use super::callee::Module;
use super::operator::Precedence;
use super::{Node, Scope};
use crate::error::{Error, ErrorKind, Result};
use crate::function::Function;
use crate::list::Id;

/// An operand, as it was written.
#[derive(Clone, Copy)]
pub struct Subtree {
    pub node: Id<Node>,
    /// Whether an infix operator made it, outside parentheses.
    pub is_bare: bool,
}

fn refusal(problem: impl Into<String>, hint: impl Into<String>) -> Result<()> {
    Err(Error::from(ErrorKind::Syntax { problem: problem.into() }).with_hint(hint.into()))
}

pub fn check_call(name: &str, module: Option<Module>, candidates: &[Function], count: usize) -> Result<()> {
    match (name, candidates) {
        (_, [extreme @ (Function::Min | Function::Max)]) if count == 1 => refusal(
            format!("`{name}` of one argument would work over a whole array, but a formula sees one sample at a time"),
            format!("pass the {}imum as a scalar; or, for each sample, write `{name}(a, b)`", extreme.name()),
        ),
        ("jn" | "yn", [cylindrical]) if module != Some(Module::Numpy) => refusal(
            format!("`{name}` is spherical in SymPy, and cylindrical in SciPy"),
            format!(
                "write `{0}(n, x)` for SciPy's, or for a positive x `sqrt(pi/(2*x))*{0}(n + 1/2, x)` for SymPy's",
                cylindrical.name()
            ),
        ),
        _ => Ok(()),
    }
}

/// The nodes that have been read so far.
pub struct Context<'a> {
    pub nodes: &'a [Node],
    pub scope: &'a Scope,
}

impl Context<'_> {
    pub fn check_infix(&self, symbol: &str, left: Subtree, right: Subtree) -> Result<()> {
        match symbol {
            "^" if self.may_be_xor(left.node, right.node) || self.may_be_xor(right.node, left.node) => refusal(
                "`^` is a power here, but on conditions NumPy and SymPy mean Xor",
                "for exclusive or, write `(a) != (b)`; for the power, write `**`",
            ),
            "&" | "|" if self.is_bit_mask(left, false) || self.is_bit_mask(right, right.is_bare) => refusal(
                "this is a bit operation, but `&` and `|` only join conditions here",
                "to test the bit of value 8, write `flags // 8 % 2 == 1`",
            ),
            "&" | "|" if self.is_regrouped(left, right, 0) || self.is_regrouped(right, left, 1) => refusal(
                format!("NumPy would apply this `{symbol}` before the comparison beside it"),
                format!("say which comes first, as in `(a {symbol} b) == c` or `a {symbol} (b == c)`"),
            ),
            _ => Ok(()),
        }
    }

    fn node(&self, id: Id<Node>) -> &Node {
        &self.nodes[id.index()]
    }

    fn is_condition(&self, id: Id<Node>) -> bool {
        match self.node(id) {
            Node::Name(name) => self.scope.is_condition(&name.text),
            other => other.is_condition(),
        }
    }

    fn number(&self, id: Id<Node>) -> Option<f64> {
        if let Node::Number(value) = *self.node(id) { Some(value) } else { None }
    }

    /// A literal beside a condition, as in `(-1)^(x < 0)`, shows a power, but for the 1 that flips it. Julia's `^` always is one.
    fn may_be_xor(&self, condition: Id<Node>, other: Id<Node>) -> bool {
        let unsigned = if let Node::Call(Function::Neg, only) = self.node(other) { only[0] } else { other };
        let shows_power = self.number(unsigned).is_some() && self.number(other) != Some(1.0);
        self.scope.dialect != super::Dialect::Pysr && self.is_condition(condition) && !shows_power
    }

    /// A literal that is no truth value, or the `8 == 8` that `flags & 8 == 8` comes to here.
    fn is_bit_mask(&self, side: Subtree, may_be_split: bool) -> bool {
        let is_above_one = |id| self.number(id).is_some_and(|value| value > 1.0);
        match self.node(side.node) {
            Node::Call(Function::Neg | Function::Not, only) => is_above_one(only[0]),
            comparison @ Node::Call(_, sides) if comparison.level() == Precedence::Comparison => {
                may_be_split && is_above_one(sides[0]) && self.number(sides[1]).is_some()
            }
            _ => self.number(side.node).is_some_and(|value| value != 0.0 && value != 1.0),
        }
    }

    /// Whether NumPy would join `neighbour` to the nearer side of a comparison, and run. It refuses to join floats,
    /// so `a > 1 & b < 2` has no other meaning than ours.
    fn is_regrouped(&self, neighbour: Subtree, comparison: Subtree, nearer: usize) -> bool {
        let node = self.node(comparison.node);
        let (Node::Call(relation, sides), Precedence::Comparison, true) = (node, node.level(), comparison.is_bare)
        else {
            return false;
        };
        let is_equality = matches!(relation, Function::Equal | Function::NotEqual);
        self.is_condition(sides[nearer]) || (is_equality && !neighbour.is_bare)
    }
}
