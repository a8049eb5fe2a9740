//! The instructions that move vectors to and from a column. None touches a byte outside the iteration's samples.

use super::allocate::{Place, Registers};
use super::encode::{Assembler, Form, Instruction, Prefix, Rm};
use super::opcode::{Map, Opcode};
use crate::math::Precision;

/// What a vector is filled from. An integer is extended to the lane's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    Lanes,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F32,
    /// Two vectors of pairs are four blocks of 16 bytes. One shuffle of the even blocks with the odd ones gives a
    /// part of each pair, in order.
    EvenBlocks,
    OddBlocks,
}

/// What a vector is written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Lanes,
    /// The low bits of each lane. With AVX2, whose packing saturates, the other bits of these two must be zero.
    Low8,
    Low16,
    Low32,
    F32,
    /// The pairs of a vector's samples fill two vectors.
    FirstPairs,
    SecondPairs,
}

impl Load {
    pub fn sample_bytes(self, precision: Precision) -> usize {
        match self {
            Self::Lanes => precision.bytes(),
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::EvenBlocks | Self::OddBlocks => 2 * precision.bytes(),
        }
    }
}

impl Store {
    pub fn sample_bytes(self, precision: Precision) -> usize {
        match self {
            Self::Lanes => precision.bytes(),
            Self::Low8 => 1,
            Self::Low16 => 2,
            Self::Low32 | Self::F32 => 4,
            Self::FirstPairs | Self::SecondPairs => 2 * precision.bytes(),
        }
    }

    /// Whether it works in registers of its own.
    pub fn narrows(self) -> bool {
        matches!(self, Self::Low8 | Self::Low16 | Self::Low32 | Self::F32)
    }
}

const BLOCK_BYTES: usize = 16;

const WIDEN_FLOATS: Form = Form::new(Prefix::None, Map::X0F, 0x5a);
const NARROW_FLOATS: Form = Form::new(Prefix::X66, Map::X0F, 0x5a).wide();
const BROADCAST_BLOCK: Form = Form::new(Prefix::X66, Map::X0F38, 0x1a);
const INSERT_HIGH_BLOCK: Form = Form::new(Prefix::X66, Map::X0F3A, 0x18).with(1);
const EXTRACT_HIGH_BLOCK: Form = Form::new(Prefix::X66, Map::X0F3A, 0x19).with(1);
const STORE_BLOCK: Form = Form::new(Prefix::None, Map::X0F, 0x11).short();
const STORE_HALF_BLOCK: Form = Form::new(Prefix::X66, Map::X0F, 0xd6).short();
/// Only AVX-512 has it.
const STORE_LOW_HALF: Form = Form::new(Prefix::X66, Map::X0F3A, 0x1b).with(0);

/// Each of these halves the lanes of two vectors, within each block.
const PACK_64: Form = Form::new(Prefix::None, Map::X0F, 0xc6).with(0b10_00_10_00);
const PACK_32: Form = Form::new(Prefix::X66, Map::X0F38, 0x2b);
const PACK_16: Form = Form::new(Prefix::X66, Map::X0F, 0x67);
/// Each of these takes turns between the pieces of two blocks.
const INTERLEAVE_64: Form = Form::new(Prefix::X66, Map::X0F3A, 0x00).wide().with(0b11_01_10_00);
const INTERLEAVE_32: [Form; 2] =
    [Form::new(Prefix::X66, Map::X0F, 0x62).short(), Form::new(Prefix::X66, Map::X0F, 0x6a).short()];
const INTERLEAVE_16: Form = Form::new(Prefix::X66, Map::X0F, 0x61).short();

/// The opcode of `vpmovsx`, from integers of so many bytes.
fn extension(bytes: usize, precision: Precision) -> u8 {
    match bytes {
        1 => precision.either(0x21, 0x22),
        2 => precision.either(0x23, 0x24),
        _ => 0x25,
    }
}

/// Added to that, for `vpmovzx`. With another prefix, the same opcode is AVX-512's truncating store.
const UNSIGNED: u8 = 0x10;

impl Assembler {
    pub fn load(&mut self, load: Load, to: u8, from: Rm) {
        let bytes = load.sample_bytes(self.target.precision);
        let extend = |signs| Form::new(Prefix::X66, Map::X0F38, extension(bytes, self.target.precision) + signs);
        let form = match load {
            Load::Lanes => return self.vector(Instruction::new(Opcode::Load, to, 0, from)),
            Load::I8 | Load::I16 | Load::I32 => extend(0),
            Load::U8 | Load::U16 | Load::U32 => extend(UNSIGNED),
            Load::F32 => WIDEN_FLOATS,
            Load::EvenBlocks | Load::OddBlocks => {
                let low = from.after(if load == Load::OddBlocks { BLOCK_BYTES } else { 0 });
                self.form(BROADCAST_BLOCK, to, 0, low);
                return self.form(INSERT_HIGH_BLOCK, to, to, low.after(2 * BLOCK_BYTES));
            }
        };
        self.form(form.touching(bytes * self.target.lanes()), to, 0, from);
    }

    /// Writes so many vectors. A store that narrows overwrites `work`, which may be the registers that it reads.
    pub fn store(&mut self, store: Store, vectors: u8, from: Registers, work: Registers, to: Place) {
        let (target, bytes) = (self.target, store.sample_bytes(self.target.precision));
        if !target.is_avx512 && store.narrows() && store != Store::F32 {
            return self.pack(bytes, vectors, from, work, to.of(0));
        }
        let touched = bytes * target.lanes();
        for (from, work, to) in (0..vectors).map(|vector| (from.of(vector), work.of(vector), to.of(vector))) {
            match store {
                Store::Lanes | Store::FirstPairs => self.vector(Instruction::new(Opcode::Store, from, 0, to)),
                Store::SecondPairs => {
                    self.vector(Instruction::new(Opcode::Store, from, 0, to.after(target.vector_bytes())))
                }
                Store::F32 => {
                    self.form(NARROW_FLOATS, work, 0, Rm::Register(from));
                    let form = if target.is_avx512 { STORE_LOW_HALF } else { STORE_BLOCK };
                    self.form(form.touching(touched), work, 0, to);
                }
                Store::Low8 | Store::Low16 | Store::Low32 => {
                    let truncate = Form::new(Prefix::XF3, Map::X0F38, extension(bytes, target.precision) + UNSIGNED);
                    self.form(truncate.touching(touched), from, 0, to);
                }
            }
        }
    }

    /// AVX2 has no narrowing store, so the iteration's vectors are packed together. Each block then has a piece of
    /// each vector, and the pieces of the two blocks take turns in memory.
    fn pack(&mut self, bytes: usize, vectors: u8, mut from: Registers, work: Registers, to: Rm) {
        let (lane_bytes, mut count) = (self.target.precision.bytes(), vectors);
        for (width, pack) in [(8, PACK_64), (4, PACK_32), (2, PACK_16)] {
            if bytes < width && width <= lane_bytes {
                for first in (0..count).step_by(2) {
                    let second = Rm::Register(from.of((first + 1).min(count - 1)));
                    self.form(pack, work.of(first / 2), from.of(first), second);
                }
                (from, count) = (work, count.div_ceil(2));
            }
        }
        let piece = BLOCK_BYTES * bytes / lane_bytes;
        if piece == 8 {
            for (register, index) in (0..count).map(|index| (work.of(index), usize::from(index))) {
                self.form(INTERLEAVE_64, register, 0, Rm::Register(register));
                self.vector(Instruction::new(Opcode::Store, register, 0, to.after(index * 2 * BLOCK_BYTES)));
            }
            return;
        }
        let (low, high, ordered) = (work.of(0), work.of(1), work.of(vectors - 1));
        self.form(EXTRACT_HIGH_BLOCK, low, 0, Rm::Register(high));
        let all_bytes = 2 * piece * usize::from(vectors);
        for (block, interleave) in INTERLEAVE_32.into_iter().enumerate().take(all_bytes.div_ceil(BLOCK_BYTES)) {
            self.form(if piece == 4 { interleave } else { INTERLEAVE_16 }, ordered, low, Rm::Register(high));
            let store = if all_bytes < BLOCK_BYTES { STORE_HALF_BLOCK } else { STORE_BLOCK };
            self.form(store, ordered, 0, to.after(block * BLOCK_BYTES));
        }
    }
}
