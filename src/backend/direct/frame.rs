//! What surrounds the body of a loop: the calling convention, the stack and the counter.

use std::mem::offset_of;

use super::encode::{Assembler, Condition, Gpr, Integer, Rm, WithImmediate};
use super::opcode::Opcode;
use crate::codegen::jit::Frame;

// Both conventions let a function change all of these.

/// The start of the column in hand.
pub const COLUMN: Gpr = Gpr::RAX;
/// The first sample of the inputs to prefetch. Only the code that prefetches sets it.
pub const UPCOMING: Gpr = Gpr::RCX;
/// The iteration's first sample.
pub const SAMPLE: Gpr = Gpr::RDX;
/// These four hold the frame's fields of the same names.
pub const INPUTS: Gpr = Gpr::R8;
pub const OUTPUTS: Gpr = Gpr::R9;
pub const UNIFORMS: Gpr = Gpr::R10;
pub const SAVED: Gpr = Gpr::R11;

/// For the starts of columns. The caller keeps all of them, but on System V the first two.
pub const STARTS: [Gpr; 7] = [Gpr::RSI, Gpr::RDI, Gpr::RBX, Gpr(12), Gpr(13), Gpr(14), Gpr(15)];

const END: Rm = Rm::Based(Gpr::RBP, -8);
/// The end of the iterations that prefetch nothing: `END`, or zero.
const CACHED_END: Rm = Rm::Based(Gpr::RBP, -16);
const AHEAD: Rm = Rm::Based(Gpr::RBP, -24);
/// Below the frame pointer: those three, the registers for starts, and the vector registers that Windows preserves.
const GENERAL_BYTES: i32 = 8 * (3 + STARTS.len() as i32);
const FIXED_BYTES: usize = GENERAL_BYTES as usize + 10 * 16;
const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    SystemV,
    Windows,
}

impl Convention {
    /// That of `extern "C"`.
    pub const NATIVE: Self =
        if cfg!(any(windows, target_os = "cygwin", target_os = "uefi")) { Self::Windows } else { Self::SystemV };

    fn arguments(self) -> [Gpr; 3] {
        match self {
            Self::SystemV => [Gpr::RDI, Gpr::RSI, Gpr::RDX],
            Self::Windows => [Gpr::RCX, Gpr::RDX, Gpr::R8],
        }
    }

    /// The vector registers whose low 128 bits the caller keeps, each with its place in the stack.
    fn preserved(self) -> impl Iterator<Item = (u8, Rm)> {
        let registers = if self == Self::Windows { 6..16 } else { 0..0 };
        registers.zip(1..).map(|(register, place)| (register, Rm::Based(Gpr::RBP, -GENERAL_BYTES - 16 * place)))
    }

    /// The same for so many of [`STARTS`].
    fn preserved_starts(self, count: usize) -> impl Iterator<Item = (Gpr, Rm)> {
        let placed = STARTS.into_iter().zip(4..).map(|(register, place)| (register, Rm::Based(Gpr::RBP, -8 * place)));
        placed.take(count).skip(if self == Self::Windows { 0 } else { 2 })
    }
}

/// The code is laid out as: the exit, a prelude, the prefetches, the body, the exit again, then the entry. So every jump is to a
/// known position, and the entry is written once the size of the stack frame is known. `starts` counts the registers
/// in use among [`STARTS`].
impl Assembler {
    /// Returns the iteration's first sample. Gives its own position.
    pub fn exit(&mut self, starts: usize) -> usize {
        let position = self.code.len();
        self.zero_upper_halves();
        self.target.convention.preserved().for_each(|(register, place)| self.move_low(Opcode::Load, register, place));
        for (register, place) in self.target.convention.preserved_starts(starts) {
            self.integer(Integer::Move, register, place);
        }
        self.integer(Integer::Move, Gpr::RAX, Rm::Register(SAMPLE.0));
        self.leave();
        position
    }

    pub fn find_upcoming(&mut self) {
        self.integer(Integer::Move, UPCOMING, AHEAD);
        self.integer(Integer::Add, UPCOMING, Rm::Register(SAMPLE.0));
    }

    /// Goes back to the body, or to the prefetches before it. Those would only slow a loop whose columns are cached.
    pub fn next_iteration(&mut self, samples: usize, prefetches: usize, body: usize) {
        self.with_immediate(WithImmediate::Add, Rm::Register(SAMPLE.0), samples as i32);
        for (end, position) in [(CACHED_END, body), (END, prefetches)].into_iter().skip(usize::from(prefetches == body))
        {
            self.integer(Integer::Compare, SAMPLE, end);
            self.jump_if(Condition::Below, position);
        }
    }

    /// Leaves that many bytes free above an aligned stack pointer. Gives its own position.
    pub fn entry(&mut self, spill_bytes: usize, starts: usize, prelude: usize) -> usize {
        let (position, stack) = (self.code.len(), Rm::Register(Gpr::RSP.0));
        self.enter();
        // A page at a time, so as not to step over the guard page. Aligning takes up to a line more.
        let mut left = FIXED_BYTES + spill_bytes;
        while left > PAGE_BYTES - 128 {
            let step = left.min(PAGE_BYTES);
            self.with_immediate(WithImmediate::Sub, stack, step as i32);
            self.with_immediate(WithImmediate::Or, Rm::Based(Gpr::RSP, 0), 0);
            left -= step;
        }
        self.with_immediate(WithImmediate::Sub, stack, left as i32);
        self.with_immediate(WithImmediate::And, stack, -64);
        self.target.convention.preserved().for_each(|(register, place)| self.move_low(Opcode::Store, register, place));
        for (register, place) in self.target.convention.preserved_starts(starts) {
            self.integer(Integer::Store, register, place);
        }

        let [frame, start, end] = self.target.convention.arguments();
        let field = |offset: usize| Rm::Based(frame, offset as i32);
        self.integer(Integer::Store, end, END);
        self.integer(Integer::And, end, field(offset_of!(Frame, cached)));
        self.integer(Integer::Store, end, CACHED_END);
        self.integer(Integer::Move, COLUMN, field(offset_of!(Frame, ahead)));
        self.integer(Integer::Store, COLUMN, AHEAD);
        self.integer(Integer::Move, SAMPLE, Rm::Register(start.0));
        let fields = [
            (INPUTS, offset_of!(Frame, inputs)),
            (OUTPUTS, offset_of!(Frame, outputs)),
            (UNIFORMS, offset_of!(Frame, uniforms)),
            (SAVED, offset_of!(Frame, saved)),
        ];
        for (register, offset) in fields {
            self.integer(Integer::Move, register, field(offset));
        }
        self.jump(prelude);
        position
    }
}
