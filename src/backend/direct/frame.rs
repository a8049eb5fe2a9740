//! What surrounds the body of a loop: the calling convention, the stack and the counter.

use std::mem::offset_of;

use super::encode::{Assembler, Condition, Gpr, Integer, Rm, WithImmediate};
use super::opcode::Opcode;
use crate::codegen::jit::Frame;

// Both conventions let a function change all of these.

/// The start of the column in hand.
pub const COLUMN: Gpr = Gpr::RAX;
/// The first sample of the inputs to prefetch.
pub const UPCOMING: Gpr = Gpr::RCX;
/// The iteration's first sample.
pub const SAMPLE: Gpr = Gpr::RDX;
/// These four hold the frame's fields of the same names.
pub const INPUTS: Gpr = Gpr::R8;
pub const OUTPUTS: Gpr = Gpr::R9;
pub const UNIFORMS: Gpr = Gpr::R10;
pub const SAVED: Gpr = Gpr::R11;

const END: Rm = Rm::Based(Gpr::RBP, -8);
/// Below the frame pointer, for `END` and the vector registers that Windows preserves.
const FIXED_BYTES: usize = 16 + 10 * 16;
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
        registers.zip(2..).map(|(register, place)| (register, Rm::Based(Gpr::RBP, -16 * place)))
    }
}

/// The code is laid out as: the exit, a prelude, the body, the exit again, then the entry. So every jump is to a
/// known position, and the entry is written once the size of the stack frame is known.
impl Assembler {
    /// Returns the iteration's first sample. Gives its own position.
    pub fn exit(&mut self) -> usize {
        let position = self.code.len();
        self.zero_upper_halves();
        self.target.convention.preserved().for_each(|(register, place)| self.move_low(Opcode::Load, register, place));
        self.integer(Integer::Move, Gpr::RAX, Rm::Register(SAMPLE.0));
        self.leave();
        position
    }

    pub fn next_iteration(&mut self, samples: usize, body: usize) {
        for counter in [UPCOMING, SAMPLE] {
            self.with_immediate(WithImmediate::Add, Rm::Register(counter.0), samples as i32);
        }
        self.integer(Integer::Compare, SAMPLE, END);
        self.jump_if(Condition::Below, body);
        self.exit();
    }

    /// Leaves that many bytes free above an aligned stack pointer. Gives its own position.
    pub fn entry(&mut self, spill_bytes: usize, prelude: usize) -> usize {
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

        let [frame, start, end] = self.target.convention.arguments();
        self.integer(Integer::Store, end, END);
        self.integer(Integer::Move, SAMPLE, Rm::Register(start.0));
        let fields = [
            (INPUTS, offset_of!(Frame, inputs)),
            (OUTPUTS, offset_of!(Frame, outputs)),
            (UNIFORMS, offset_of!(Frame, uniforms)),
            (SAVED, offset_of!(Frame, saved)),
            // Last, as Windows passes the frame in it.
            (UPCOMING, offset_of!(Frame, ahead)),
        ];
        for (register, offset) in fields {
            self.integer(Integer::Move, register, Rm::Based(frame, offset as i32));
        }
        self.integer(Integer::Add, UPCOMING, Rm::Register(SAMPLE.0));
        self.jump(prelude);
        position
    }
}
