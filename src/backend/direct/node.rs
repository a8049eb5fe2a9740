//! Machine instructions on values that have no register yet.

use super::opcode::Opcode;
use super::transfer::{Load, Store};
use crate::codegen::schedule::{Schedulable, Timing};
use crate::codegen::segments::{Destination, Origin};

/// A position in a list of nodes.
pub type Value = u32;
/// In place of a value, or of any other position.
pub const NONE: u32 = u32::MAX;

/// What a node does with its operands `[a, b, c]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// These four have no operands, but their bits or their index in the first two.
    Constant,
    Parameter,
    Input(Load),
    Restore,
    /// These two store `a`, and have their index in `b`.
    Output(Store),
    Save,
    /// Leaves the loop if any lane of the mask `a` is set.
    Stop,
    Unary(Opcode),
    Binary(Opcode),
    /// In this direction, by the immediate.
    Shift(u8),
    /// `a·b + c`. The immediate says which terms are negated.
    Fma,
    /// Any bitwise function, whose truth table is the immediate.
    Logic,
    /// The mask `c` chooses `b` over `a`.
    Blend,
    /// Gives a mask.
    Compare(Opcode),
    /// The rest are for AVX-512's mask registers. `a op b` within the mask `c`, and `a` elsewhere.
    BinaryWithin(Opcode),
    /// Compares within the mask `c`.
    CompareWithin(Opcode),
    OfMasks(Opcode),
    InvertMask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    pub immediate: u8,
    /// How many of the operands are values.
    pub arity: u8,
    pub operands: [Value; 3],
}

impl Node {
    pub fn new<const ARITY: usize>(kind: Kind, values: [Value; ARITY]) -> Self {
        let operands = std::array::from_fn(|position| values.get(position).copied().unwrap_or(0));
        Self { kind, immediate: 0, arity: ARITY as u8, operands }
    }

    pub fn with(self, immediate: u8) -> Self {
        Self { immediate, ..self }
    }

    pub fn leaf(origin: Origin) -> Self {
        let (kind, payload) = match origin {
            Origin::Constant(bits) => (Kind::Constant, bits),
            Origin::Parameter(index) => (Kind::Parameter, index.into()),
            Origin::Input(index) => (Kind::Input(Load::Lanes), index.into()),
            Origin::Saved(slot) => (Kind::Restore, slot.into()),
        };
        Self { kind, immediate: 0, arity: 0, operands: [payload as u32, (payload >> 32) as u32, 0] }
    }

    pub fn store(destination: Destination, value: Value) -> Self {
        let (kind, index) = match destination {
            Destination::Output(index) => (Kind::Output(Store::Lanes), index),
            Destination::Saved(slot) => (Kind::Save, slot),
        };
        Self { kind, immediate: 0, arity: 1, operands: [value, index, 0] }
    }

    /// Of a leaf.
    pub fn payload(&self) -> u64 {
        u64::from(self.operands[0]) | u64::from(self.operands[1]) << 32
    }

    pub fn values(&self) -> &[Value] {
        &self.operands[..self.arity as usize]
    }

    /// Whether it is the same in all lanes and iterations.
    pub fn is_uniform(&self) -> bool {
        matches!(self.kind, Kind::Constant | Kind::Parameter)
    }

    pub fn gives_mask(&self) -> bool {
        matches!(self.kind, Kind::Compare(_) | Kind::CompareWithin(_) | Kind::OfMasks(_) | Kind::InvertMask)
    }
}

impl Schedulable for Node {
    #[inline]
    fn operands(&self) -> impl Iterator<Item = usize> {
        self.values().iter().map(|&value| value as usize)
    }

    #[inline]
    fn timing(&self) -> Timing {
        use Opcode::*;
        match self.kind {
            Kind::Binary(Div) | Kind::Unary(Sqrt) => Timing::Division,
            Kind::Binary(Add | Sub | Mul | Scale) | Kind::BinaryWithin(_) | Kind::Unary(_) | Kind::Fma => Timing::Float,
            Kind::Binary(IntMul | MulSignedWords | MulUnsignedWords) => Timing::Float,
            Kind::Output(_) | Kind::Save | Kind::Stop => Timing::Quick,
            // Computing these early would fill no wait, and hold a register.
            _ => Timing::Lazy,
        }
    }
}

/// A list that holds each distinct node once.
pub struct Nodes {
    pub list: Vec<Node>,
    /// Open addressing. Once it is half full, more nodes are not remembered, which only repeats their work.
    table: Vec<Value>,
}

impl Nodes {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { list: Vec::with_capacity(capacity), table: vec![NONE; (2 * capacity).next_power_of_two()] }
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.table.fill(NONE);
    }

    #[inline(always)]
    pub fn insert(&mut self, node: Node) -> Value {
        // The kind is left to the comparison: few nodes differ in it alone.
        let key = node.payload() ^ u64::from(node.operands[2]) << 16;
        let mut place = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.table.len().ilog2())) as usize;
        while let Some(known) = self.list.get(self.table[place] as usize) {
            if *known == node {
                return self.table[place];
            }
            place = (place + 1) & (self.table.len() - 1);
        }
        let value = self.list.len() as Value;
        if self.list.len() < self.table.len() / 2 {
            self.table[place] = value;
        }
        self.list.push(node);
        value
    }
}
