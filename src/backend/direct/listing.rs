//! The generated code as text, by a decoder that shares nothing with the encoder.

use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

use super::{Assembled, Target, assemble};
use crate::backend::{Code, Options};
use crate::codegen::jit::Part;
use crate::error::Result;

/// Each instruction with its position, for bytes that start at `position`.
pub(super) fn decode(bytes: &[u8], position: usize) -> impl Iterator<Item = (usize, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_use_pseudo_ops(!cfg!(test));
    Decoder::with_ip(64, bytes, position as u64, DecoderOptions::NONE).into_iter().map(move |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip() as usize, text)
    })
}

pub fn text(code: &Code, options: &Options) -> Result<String> {
    let Assembled { bytes, parts, .. } = assemble(&code.program, Target::new(options.isa, code.program.precision)?);
    let (mut text, mut position) = (String::new(), 0_usize);
    for (segment, part) in parts.iter().enumerate() {
        let Part::Loop(one) = part else {
            let _ = writeln!(text, "segment {segment} calls a special function for each sample");
            continue;
        };
        let _ = writeln!(text, "segment {segment}, entered at {:#x}:", one.entry);
        for at in (position.next_multiple_of(8)..one.instructions.start).step_by(8) {
            let bits: u64 = bytemuck::pod_read_unaligned(&bytes[at..at + 8]);
            let _ = writeln!(text, "{at:#8x}  dq {bits:#x}");
        }
        for (at, instruction) in decode(&bytes[one.instructions.clone()], one.instructions.start) {
            let _ = writeln!(text, "{at:#8x}  {instruction}");
        }
        position = one.instructions.end;
    }
    Ok(text)
}
