//! x86-64 instructions as bytes.

use super::Target;
use super::opcode::{Map, Opcode};
use crate::math::Precision;

const REX: u8 = 0x40;
const VEX: u8 = 0xc4;
const SHORT_VEX: u8 = 0xc5;
const EVEX: u8 = 0x62;

/// A general register, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpr(pub u8);

impl Gpr {
    pub const RAX: Self = Self(0);
    pub const RCX: Self = Self(1);
    pub const RDX: Self = Self(2);
    pub const RBX: Self = Self(3);
    pub const RSP: Self = Self(4);
    pub const RBP: Self = Self(5);
    pub const RSI: Self = Self(6);
    pub const RDI: Self = Self(7);
    pub const R8: Self = Self(8);
    pub const R9: Self = Self(9);
    pub const R10: Self = Self(10);
    pub const R11: Self = Self(11);
}

/// What an instruction's ModR/M byte names: a register of the instruction's kind, or memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(u8),
    Based(Gpr, i32),
    /// A base, an index, the bytes that the index counts in, and a displacement.
    Indexed(Gpr, Gpr, u8, i32),
    /// A position in the code itself.
    Code(u32),
}

/// The instructions on general registers: `register ← register op rm`, unless they say otherwise.
#[derive(Clone, Copy)]
pub enum Integer {
    Add = 0x03,
    And = 0x23,
    Compare = 0x3b,
    /// `rm ← register`.
    Store = 0x89,
    Move = 0x8b,
    /// `register ← the address of rm`.
    Address = 0x8d,
}

/// The same with an immediate.
#[derive(Clone, Copy)]
pub enum WithImmediate {
    Add = 0,
    Or = 1,
    And = 4,
    Sub = 5,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Below = 0x82,
    NotZero = 0x85,
}

/// One vector instruction: `register ← other op rm`, for most opcodes.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub opcode: Opcode,
    pub register: u8,
    /// Zero where there is none.
    pub other: u8,
    pub rm: Rm,
    /// Zero for all lanes.
    pub mask: u8,
    /// For an fma, what is added to its opcode.
    pub immediate: u8,
}

impl Instruction {
    pub fn new(opcode: Opcode, register: u8, other: u8, rm: Rm) -> Self {
        Self { opcode, register, other, rm, mask: 0, immediate: 0 }
    }
}

#[derive(Clone, Copy)]
pub enum Prefix {
    None = 0,
    X66 = 1,
    XF3 = 2,
}

/// A vector instruction whose encoding does not follow from the precision, as that of an [`Opcode`] does.
#[derive(Clone, Copy)]
pub struct Form {
    prefix: Prefix,
    map: Map,
    byte: u8,
    is_wide: bool,
    is_short: bool,
    immediate: Option<u8>,
    memory_bytes: usize,
}

impl Form {
    pub const fn new(prefix: Prefix, map: Map, byte: u8) -> Self {
        Self { prefix, map, byte, is_wide: false, is_short: false, immediate: None, memory_bytes: 1 }
    }

    /// With the W bit.
    pub const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    /// On 128 bits, which only AVX2 code uses.
    pub const fn short(self) -> Self {
        Self { is_short: true, ..self }
    }

    pub const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    /// With the size of its memory operand, in which AVX-512 counts a short displacement.
    pub const fn touching(self, memory_bytes: usize) -> Self {
        Self { memory_bytes, ..self }
    }
}

impl Rm {
    /// So many bytes further on, or so many registers.
    #[inline(always)]
    pub fn after(self, distance: usize) -> Self {
        match self {
            Self::Register(first) => Self::Register(first + distance as u8),
            Self::Based(base, displacement) => Self::Based(base, displacement + distance as i32),
            Self::Indexed(base, index, scale, displacement) => {
                Self::Indexed(base, index, scale, displacement + distance as i32)
            }
            Self::Code(position) => Self::Code(position + distance as u32),
        }
    }

    /// The bits above the low three of its index and of its base. A vector register has two such bits.
    #[inline(always)]
    fn extension(self) -> u8 {
        match self {
            Self::Register(number) => number >> 3,
            Self::Based(base, _) => base.0 >> 3,
            Self::Indexed(base, index, ..) => index.0 >> 3 << 1 | base.0 >> 3,
            Self::Code(_) => 0,
        }
    }
}

pub struct Assembler {
    pub code: Vec<u8>,
    pub target: Target,
}

impl Assembler {
    /// ModR/M and what follows it. A short displacement counts in `2^unit` bytes, and `after` more
    /// bytes will end the instruction.
    #[inline(always)]
    fn operands(&mut self, register: u8, rm: Rm, unit: u32, after: usize) {
        const HAS_SIB: u8 = 4;
        let mod_rm = |mode: u8, low: u8| mode << 6 | (register & 7) << 3 | low & 7;
        let (base, sib, displacement) = match rm {
            Rm::Register(number) => return self.code.push(mod_rm(3, number)),
            Rm::Code(position) => {
                self.code.push(mod_rm(0, 5));
                return self.distance_to(position as usize, after);
            }
            Rm::Based(base, displacement) => (base, (base.0 & 7 == HAS_SIB).then_some(0x24), displacement),
            Rm::Indexed(base, index, scale, displacement) => {
                (base, Some((scale.trailing_zeros() as u8) << 6 | (index.0 & 7) << 3 | base.0 & 7), displacement)
            }
        };
        let is_short = displacement.trailing_zeros() >= unit && i8::try_from(displacement >> unit).is_ok();
        let mode = if is_short { 1 } else { 2 };
        match sib {
            Some(sib) => self.code.extend_from_slice(&[mod_rm(mode, HAS_SIB), sib]),
            None => self.code.push(mod_rm(mode, base.0)),
        }
        match is_short {
            true => self.code.push((displacement >> unit) as u8),
            false => self.code.extend_from_slice(&displacement.to_le_bytes()),
        }
    }

    /// From the end of the instruction.
    #[inline(always)]
    fn distance_to(&mut self, position: usize, after: usize) {
        let end = self.code.len() + size_of::<u32>() + after;
        self.code.extend_from_slice(&(position.wrapping_sub(end) as u32).to_le_bytes());
    }

    #[inline(always)]
    pub fn vector(&mut self, Instruction { opcode, register, other, rm, mask, immediate }: Instruction) {
        let Target { precision, is_avx512, .. } = self.target;
        let (encoding, is_double) = (opcode.encoding(precision), u8::from(precision == Precision::F64));
        let byte = encoding.byte + if opcode.is_fma() { immediate } else { 0 };
        // Register numbers are stored inverted.
        let first = !(register >> 3 << 7 | rm.extension() << 5) & 0xe0 | encoding.map as u8;
        let second = (!other & 15) << 3 | u8::from(encoding.is_prefixed);
        let unit = if is_avx512 && !opcode.is_on_masks() {
            let (first, second, third) =
                (first | !register & 16, is_double << 7 | second | 4, 0x40 | (!other & 16) >> 1 | mask);
            self.code.extend_from_slice(&[EVEX, first, second, third, byte]);
            if opcode == Opcode::Broadcast { precision.bytes().ilog2() } else { 6 }
        } else {
            let is_long = !opcode.is_on_masks() || matches!(opcode, Opcode::MaskAnd | Opcode::MaskOr);
            let second = (is_double & u8::from(opcode.has_width_bit())) << 7 | second | u8::from(is_long) << 2;
            // The short form has no room for W, for another map, or for a high index or base.
            match second < 0x80 && rm.extension() == 0 && matches!(encoding.map, Map::X0F) {
                true => self.code.extend_from_slice(&[SHORT_VEX, first & 0x80 | second, byte]),
                false => self.code.extend_from_slice(&[VEX, first, second, byte]),
            }
            0
        };
        self.operands(register, rm, unit, opcode.takes_immediate().into());
        if opcode.takes_immediate() {
            self.code.push(immediate);
        }
    }

    pub fn form(&mut self, form: Form, register: u8, other: u8, rm: Rm) {
        let first = !(register >> 3 << 7 | rm.extension() << 5) & 0xe0 | form.map as u8;
        let second = u8::from(form.is_wide) << 7 | (!other & 15) << 3 | form.prefix as u8;
        let unit = if self.target.is_avx512 {
            self.code.extend([EVEX, first | !register & 16, second | 4, 0x40 | (!other & 16) >> 1, form.byte]);
            form.memory_bytes.ilog2()
        } else {
            self.code.extend([VEX, first, second | u8::from(!form.is_short) << 2, form.byte]);
            0
        };
        self.operands(register, rm, unit, form.immediate.is_some().into());
        self.code.extend(form.immediate);
    }

    /// With a REX prefix, then these bytes of opcode.
    fn legacy(&mut self, is_wide: bool, opcode: &[u8], register: u8, rm: Rm) {
        self.code.push(REX | u8::from(is_wide) << 3 | register >> 3 << 2 | rm.extension());
        self.code.extend_from_slice(opcode);
        self.operands(register, rm, 0, 0);
    }

    pub fn integer(&mut self, operation: Integer, register: Gpr, rm: Rm) {
        self.legacy(true, &[operation as u8], register.0, rm);
    }

    pub fn with_immediate(&mut self, operation: WithImmediate, rm: Rm, immediate: i32) {
        self.legacy(true, &[0x81], operation as u8, rm);
        self.code.extend(immediate.to_le_bytes());
    }

    pub fn prefetch(&mut self, address: Rm) {
        const INTO_ALL_LEVELS: u8 = 1;
        self.legacy(false, &[0x0f, 0x18], INTO_ALL_LEVELS, address);
    }

    /// The low 128 bits of a vector register, by `Load` or `Store`.
    pub fn move_low(&mut self, opcode: Opcode, register: u8, address: Rm) {
        self.legacy(false, &[0x0f, opcode.encoding(Precision::F32).byte], register, address);
    }

    /// To a position that is in the code already.
    pub fn jump_if(&mut self, condition: Condition, position: usize) {
        self.code.extend([0x0f, condition as u8]);
        self.distance_to(position, 0);
    }

    pub fn jump(&mut self, position: usize) {
        self.code.push(0xe9);
        self.distance_to(position, 0);
    }

    /// `push rbp; mov rbp, rsp`.
    pub fn enter(&mut self) {
        self.code.push(0x55);
        self.integer(Integer::Move, Gpr::RBP, Rm::Register(Gpr::RSP.0));
    }

    /// `leave; ret`.
    pub fn leave(&mut self) {
        self.code.extend([0xc9, 0xc3]);
    }

    /// Spares the caller's SSE code a penalty.
    pub fn zero_upper_halves(&mut self) {
        self.code.extend([0xc5, 0xf8, 0x77]);
    }
}
