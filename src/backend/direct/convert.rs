//! The nodes that turn a column's numbers into lanes and back, with the bits that the engine's staging gives.

use super::node::{Kind, Node, Nodes, Value};
use super::opcode::{self, Opcode};
use super::transfer::{Load, Store};
use super::{Target, masks};
use crate::codegen::segments::Origin;
use crate::engine::{Direction, Dtype, Format, Primitive};
use crate::math::Precision;

/// Whether a loop converts such a column itself.
pub fn takes(target: Target, format: Format, direction: Direction) -> bool {
    match (format, direction) {
        (Format::Lanes, _) => true,
        // Only AVX2's shuffles have been run.
        (Format::Even | Format::Odd, _) => !target.is_avx512,
        (Format::Converted(dtype), Direction::Load) => load_of(dtype, target.precision).is_some(),
        (Format::Converted(dtype), Direction::Store) => store_of(dtype, target.precision).is_some(),
    }
}

fn load_of(dtype: Dtype, precision: Precision) -> Option<Load> {
    Some(match (dtype.native()?, precision) {
        (Primitive::Bool | Primitive::U8, _) => Load::U8,
        (Primitive::I8, _) => Load::I8,
        (Primitive::U16, _) => Load::U16,
        (Primitive::I16, _) => Load::I16,
        (Primitive::I32, Precision::F32) => Load::Lanes,
        (Primitive::I32, Precision::F64) => Load::I32,
        (Primitive::U32, Precision::F64) => Load::U32,
        (Primitive::F32, Precision::F64) => Load::F32,
        _ => return None,
    })
}

/// A float's value is not stored as an integer here, as that must saturate.
fn store_of(dtype: Dtype, precision: Precision) -> Option<Store> {
    Some(match (dtype.native()?, precision) {
        (Primitive::Bool, _) => Store::Low8,
        (Primitive::F32, Precision::F64) => Store::F32,
        _ if !dtype.is_raw() => return None,
        (Primitive::I8 | Primitive::U8, _) => Store::Low8,
        (Primitive::I16 | Primitive::U16, _) => Store::Low16,
        (Primitive::I32 | Primitive::U32, Precision::F64) => Store::Low32,
        _ => return None,
    })
}

/// Adds the nodes for formats that the target [`takes`].
pub struct Converter<'a> {
    pub nodes: &'a mut Nodes,
    pub target: Target,
}

impl Converter<'_> {
    pub fn load(&mut self, input: u32, format: Format) -> Value {
        let dtype = match format {
            Format::Lanes => return self.fetch(Load::Lanes, input),
            Format::Even => return self.part(input, self.target.precision.either(0b10_00_10_00, 0b0000)),
            Format::Odd => return self.part(input - 1, self.target.precision.either(0b11_01_11_01, 0b1111)),
            Format::Converted(dtype) => dtype,
        };
        let loaded = self.fetch(load_of(dtype, self.target.precision).expect("the target takes it"), input);
        match dtype.native() {
            Some(Primitive::Bool) => {
                let zero = self.constant(0);
                let is_true = self.nodes.insert(Node::new(Kind::Compare(Opcode::IntGreater), [loaded, zero]));
                self.indicator(is_true, self.target.precision.encode(1.0))
            }
            _ if dtype.is_integer() && !dtype.is_raw() => self.float_of(loaded),
            _ => loaded,
        }
    }

    /// For any format but those of a pair.
    pub fn store(&mut self, output: u32, format: Format, mut value: Value) {
        let Format::Converted(dtype) = format else { return self.put(Store::Lanes, output, value) };
        let store = store_of(dtype, self.target.precision).expect("the target takes it");
        if dtype.native() == Some(Primitive::Bool) {
            let is_true = self.truth_of(value);
            value = self.indicator(is_true, 1);
        } else if matches!(store, Store::Low8 | Store::Low16) && !self.target.is_avx512 {
            value = self.with_constant(Opcode::And, value, (1 << (8 * dtype.bytes())) - 1);
        }
        self.put(store, output, value);
    }

    pub fn store_pair(&mut self, even_output: u32, parts: [Value; 2]) {
        let blocks =
            [Opcode::UnpackLow, Opcode::UnpackHigh].map(|half| self.nodes.insert(Node::new(Kind::Binary(half), parts)));
        for (store, halves) in [(Store::FirstPairs, 0x20), (Store::SecondPairs, 0x31)] {
            let pairs = self.nodes.insert(Node::new(Kind::Binary(Opcode::PermuteHalves), blocks).with(halves));
            self.put(store, even_output, pairs);
        }
    }

    fn fetch(&mut self, load: Load, input: u32) -> Value {
        self.nodes.insert(Node { kind: Kind::Input(load), ..Node::leaf(Origin::Input(input)) })
    }

    fn put(&mut self, store: Store, output: u32, value: Value) {
        self.nodes.list.push(Node { kind: Kind::Output(store), immediate: 0, arity: 1, operands: [value, output, 0] });
    }

    /// The lanes of each pair that a shuffle's immediate picks.
    fn part(&mut self, even_input: u32, lanes: u8) -> Value {
        let blocks = [Load::EvenBlocks, Load::OddBlocks].map(|load| self.fetch(load, even_input));
        self.nodes.insert(Node::new(Kind::Binary(Opcode::Shuffle), blocks).with(lanes))
    }

    fn constant(&mut self, bits: u64) -> Value {
        self.nodes.insert(Node::leaf(Origin::Constant(bits)))
    }

    fn with_constant(&mut self, opcode: Opcode, value: Value, bits: u64) -> Value {
        let constant = self.constant(bits);
        self.nodes.insert(Node::new(Kind::Binary(opcode), [value, constant]))
    }

    /// Of an integer of up to 32 bits.
    fn float_of(&mut self, integer: Value) -> Value {
        /// The floats around it are the whole numbers, in the order of their bits.
        const SHIFTER: u64 = (1.5 / f64::EPSILON).to_bits();
        if self.target.precision == Precision::F32 {
            return self.nodes.insert(Node::new(Kind::Unary(Opcode::IntToFloat), [integer]));
        }
        let shifted = self.with_constant(Opcode::IntAdd, integer, SHIFTER);
        self.with_constant(Opcode::Sub, shifted, SHIFTER)
    }

    /// These bits where the mask is set, and zero elsewhere.
    fn indicator(&mut self, mask: Value, bits: u64) -> Value {
        let [no, yes] = [0, bits].map(|bits| self.constant(bits));
        self.nodes.insert(match self.target.is_avx512 {
            true => Node::new(Kind::Blend, [no, yes, mask]),
            false => Node::new(Kind::Binary(Opcode::And), [yes, mask]),
        })
    }

    /// The mask of the lanes that are not zero. For a condition, that is the mask that it was made from.
    fn truth_of(&mut self, value: Value) -> Value {
        let comparison = Node::new(Kind::Compare(Opcode::Compare), [value, self.constant(0)]);
        masks::insert(self.nodes, comparison.with(opcode::EQUAL | opcode::INVERTED), self.target)
    }
}
