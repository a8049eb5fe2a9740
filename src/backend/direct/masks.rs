//! Keeps conditions as masks from one op to the next.
//!
//! Between ops, a condition is the float 1 or 0. So a comparison's template ends by turning its mask into that float,
//! and the template of a choice starts by comparing it with zero. These rules drop both, where masks are vectors.

use super::Target;
use super::node::{Kind, Node, Nodes, Value};
use super::opcode::{EQUAL, INVERTED, Opcode};
use crate::codegen::segments::Origin;

/// A longer chain of logic is not searched, and goes through a float once more.
const MOST_DEPTH: u32 = 6;

/// Adds a node, or fewer that give the same bits.
#[inline(always)]
pub fn insert(nodes: &mut Nodes, node: Node, target: Target) -> Value {
    use Opcode::{And, AndNot, Compare, Max, Mul};
    let may_simplify =
        matches!(node.kind, Kind::Compare(Compare) | Kind::Binary(And | AndNot | Max | Mul) | Kind::Blend);
    let simpler = (may_simplify && !target.is_avx512).then(|| Masks { nodes, target }.simplified(node)).flatten();
    simpler.unwrap_or_else(|| nodes.insert(node))
}

struct Masks<'a> {
    nodes: &'a mut Nodes,
    target: Target,
}

impl Masks<'_> {
    #[inline]
    fn simplified(&mut self, node: Node) -> Option<Value> {
        use Opcode::{And, AndNot, Compare, Max, Mul, Or};
        let [a, b, c] = node.operands;
        Some(match node.kind {
            Kind::Binary(opcode @ (Mul | Max)) => {
                let ((one, first), (_, second)) = (self.indicated(a)?, self.indicated(b)?);
                let [first, second] = [first, second].map(|mask| self.made(mask));
                let joined = self.binary(if opcode == Mul { And } else { Or }, first, second);
                self.binary(And, one, joined)
            }
            Kind::Compare(Compare) if node.immediate & !INVERTED == EQUAL && self.is_constant(b, 0) => {
                let (_, (mask, is_inverted)) = self.indicated(a)?;
                self.made((mask, is_inverted != (node.immediate == EQUAL)))
            }
            Kind::Binary(And) => self.binary(AndNot, self.inverted(b)?, a),
            Kind::Binary(AndNot) => self.binary(And, b, self.inverted(a)?),
            Kind::Blend => self.nodes.insert(Node::new(Kind::Blend, [b, a, self.inverted(c)?])),
            _ => return None,
        })
    }

    fn node(&self, value: Value) -> Node {
        self.nodes.list[value as usize]
    }

    fn all_ones(&self) -> u64 {
        u64::MAX >> (64 - self.target.precision.bits())
    }

    fn is_constant(&self, value: Value, bits: u64) -> bool {
        self.node(value).kind == Kind::Constant && self.node(value).payload() == bits
    }

    fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.nodes.insert(Node::new(Kind::Binary(opcode), [a, b]))
    }

    /// What it is the bitwise inverse of.
    fn inverted(&self, value: Value) -> Option<Value> {
        let Node { kind, operands: [inner, ones, _], .. } = self.node(value);
        (kind == Kind::Binary(Opcode::Xor) && self.is_constant(ones, self.all_ones())).then_some(inner)
    }

    /// A mask, or its inverse.
    fn made(&mut self, (mask, is_inverted): (Value, bool)) -> Value {
        if !is_inverted {
            return mask;
        }
        let ones = self.nodes.insert(Node::leaf(Origin::Constant(self.all_ones())));
        self.binary(Opcode::Xor, mask, ones)
    }

    /// If it is 1 within a mask and 0 elsewhere: that constant, the mask, and whether the mask is inverted.
    #[inline]
    fn indicated(&self, value: Value) -> Option<(Value, (Value, bool))> {
        let (one, mask, is_inverted) = match self.node(value) {
            Node { kind: Kind::Binary(Opcode::And), operands: [one, mask, _], .. } => (one, mask, false),
            Node { kind: Kind::Binary(Opcode::AndNot), operands: [mask, one, _], .. } => (one, mask, true),
            _ => return None,
        };
        (self.is_constant(one, self.target.precision.encode(1.0)) && self.is_mask(mask, MOST_DEPTH))
            .then_some((one, (mask, is_inverted)))
    }

    /// Whether each lane is all ones or all zeros.
    fn is_mask(&self, value: Value, depth: u32) -> bool {
        use Opcode::{And, AndNot, Or, Xor};
        match self.node(value) {
            node @ Node { kind: Kind::Binary(And | AndNot | Or | Xor), .. } => {
                depth > 0 && node.values().iter().all(|&operand| self.is_mask(operand, depth - 1))
            }
            node => node.gives_mask() || self.is_constant(value, self.all_ones()),
        }
    }
}
