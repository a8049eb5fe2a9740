//! The encoder against an independent decoder, both calling conventions, and the stack.

mod formats;

use std::arch::asm;

use super::encode::{Assembler, Gpr, Instruction, Rm};
use super::listing::decode;
use super::opcode::{self, Opcode};
use super::{Convention, Pages, Target, assemble};
use crate::codegen::jit::Frame;
use crate::engine::{Batch, Isa};
use crate::math::Precision;
use crate::tests::support::available;
use crate::{Backend, Kernel};

fn targets() -> impl Iterator<Item = Target> {
    let both = |is_avx512| {
        [Precision::F32, Precision::F64].map(|precision| Target {
            is_avx512,
            precision,
            convention: Convention::NATIVE,
        })
    };
    [false, true].into_iter().flat_map(both)
}

fn exists(opcode: Opcode, target: Target) -> bool {
    match opcode {
        Opcode::IntToFloat => target.precision == Precision::F32,
        Opcode::IntMul => target.precision == Precision::F32 || target.is_avx512,
        Opcode::MulSignedWords | Opcode::MulUnsignedWords => target.precision == Precision::F64,
        Opcode::ToFloat32 | Opcode::FromFloat32 => target.precision == Precision::F64 && !target.is_avx512,
        Opcode::BlendByVector | Opcode::Test | Opcode::PermuteHalves => !target.is_avx512,
        _ => target.is_avx512 || (opcode as u8) < Opcode::BlendByMask as u8,
    }
}

/// Each with its text. The displacements are around the limits of the short forms.
fn addresses(target: Target) -> Vec<(Rm, String)> {
    let names = [(Gpr::RAX, "rax"), (Gpr::RSP, "rsp"), (Gpr::RBP, "rbp"), (Gpr::R11, "r11")];
    let mut all = vec![(Rm::Code(0x40), "[0x40]".to_owned())];
    for ((base, name), offset) in names
        .into_iter()
        .flat_map(|base| [-0x2040, -0x80, 0x10, 0x44, 0x80, 0x200, 0x1fc0, 0x2000].map(|at: i32| (base, at)))
    {
        let offset_text = format!("{}{:#x}", if offset < 0 { '-' } else { '+' }, offset.abs());
        all.push((Rm::Based(base, offset), format!("[{name}{offset_text}]")));
        for (index, index_name) in [(Gpr::RDX, "rdx"), (Gpr::R9, "r9")] {
            let scale = target.precision.bytes() as u8 / if index == Gpr::RDX { 1 } else { 2 };
            all.push((Rm::Indexed(base, index, scale, offset), format!("[{name}+{index_name}*{scale}{offset_text}]")));
        }
    }
    all
}

/// The instruction, and how the decoder should print it. None if it has no such form.
fn spelled(
    opcode: Opcode,
    target: Target,
    [a, b, c]: [u8; 3],
    memory: Option<&(Rm, String)>,
) -> Option<(Instruction, String)> {
    use Opcode::*;
    let vector = |number: u8| format!("{}mm{number}", if target.is_avx512 { 'z' } else { 'y' });
    let [a, b, c] = [a, b, c].map(|number| number % if opcode.is_on_masks() { 8 } else { target.registers() });
    let name = |number: u8| if opcode.is_on_masks() { format!("k{number}") } else { vector(number) };
    let (rm, last) = memory.cloned().unwrap_or((Rm::Register(c), name(c)));
    let (unary, binary) = (Instruction::new(opcode, a, 0, rm), Instruction::new(opcode, a, b, rm));
    let (first, second) = (name(a), name(b));
    let (mut instruction, mut operands) = match (opcode, memory) {
        (Store | MaskStore | Broadcast, None) | (Shift | MaskAnd | MaskOr | MaskNot | MaskTest, Some(_)) => {
            return None;
        }
        (Store | MaskStore, _) => (unary, format!("{last}, {first}")),
        (
            Load | Broadcast | Sqrt | Round | IntToFloat | Test | Exponent | Mantissa | MaskLoad | MaskNot | MaskTest,
            _,
        ) => (unary, format!("{first}, {last}")),
        (ToFloat32, _) => (unary, format!("xmm{a}, {last}")),
        (FromFloat32, _) => (unary, format!("{first}, {}", last.replace("ymm", "xmm"))),
        (Shift, _) => (Instruction { register: opcode::SHIFT_LEFT, ..binary }, format!("{second}, {last}")),
        (Compare | IntEqual | IntGreater, _) if target.is_avx512 => {
            (Instruction { register: a % 8, mask: 5, ..binary }, format!("k{}{{k5}}, {second}, {last}", a % 8))
        }
        (BlendByMask, _) => (Instruction { mask: 3, ..binary }, format!("{first}{{k3}}, {second}, {last}")),
        _ => (binary, format!("{first}, {second}, {last}")),
    };
    if opcode.takes_immediate() {
        instruction.immediate = 0xd0;
        operands += if opcode == BlendByVector { ", ymm13" } else { ", 0xd0" };
    }
    let mnemonic = match (opcode.mnemonic(target.precision), opcode, target.is_avx512) {
        (plain, And | AndNot | Or | Xor, true) => {
            format!("{plain}{}", if target.precision == Precision::F32 { 'd' } else { 'q' })
        }
        (plain, Round, true) => plain.replace("round", "rndscale"),
        (plain, ..) => plain.into(),
    };
    Some((instruction, format!("{mnemonic} {operands}")))
}

#[test]
fn every_form_of_every_opcode_decodes_to_what_was_meant() {
    for target in targets() {
        let (addresses, mut expected) = (addresses(target), Vec::new());
        let mut assembler = Assembler { code: Vec::new(), target };
        for &opcode in Opcode::ALL.iter().filter(|&&opcode| exists(opcode, target)) {
            let (registers, before) = ((0..32).map(|n: u8| [n, 31 - n, n.wrapping_mul(11)]), expected.len());
            for (registers, memory) in
                registers.flat_map(|all| addresses.iter().map(Some).chain([None]).map(move |memory| (all, memory)))
            {
                if let Some((instruction, text)) = spelled(opcode, target, registers, memory) {
                    assembler.vector(instruction);
                    expected.push(text);
                }
            }
            assert!(expected.len() > before);
        }
        let found: Vec<_> = decode(&assembler.code, 0).map(|(_, text)| text).collect();
        for (found, expected) in found.iter().zip(&expected) {
            let without_sizes =
                ["zmmword ptr ", "ymmword ptr ", "xmmword ptr ", "qword ptr ", "dword ptr ", "word ptr ", "byte ptr "];
            assert_eq!(
                &without_sizes.iter().fold(found.clone(), |text, size| text.replace(size, "")),
                expected,
                "{target:?}"
            );
        }
        assert_eq!(found.len(), expected.len());
    }
}

/// Hundreds of values are live at once, in one segment.
fn crowded() -> crate::KernelBuilder {
    let nested: String = (1..200).map(|k| format!("x*{k}.5 - (")).collect();
    Kernel::builder().formula(format!("{nested}sin(x){}", ")".repeat(199)))
}

#[test]
fn a_large_frame_is_touched_a_page_at_a_time() {
    for target in targets() {
        let assembled = assemble(&crowded().lower(target.precision).unwrap().code.program, target);
        let entry = assembled.loops().next().unwrap().entry;
        let (mut untouched, mut total) = (0, 0);
        for (_, text) in decode(&assembled.bytes[entry..], entry) {
            if let Some(bytes) = text.strip_prefix("sub rsp, ") {
                let bytes = usize::from_str_radix(bytes.trim_start_matches("0x"), 16).unwrap();
                (untouched, total) = (untouched + bytes, total + bytes);
                assert!(untouched <= 4096, "{target:?}");
            } else if text.starts_with("or qword ptr [rsp]") {
                untouched = 0;
            }
        }
        assert!(total > 8192, "{target:?}: {total}");
    }
}

#[test]
fn code_for_windows_takes_its_arguments_and_keeps_its_registers() {
    if !available(Backend::Direct) {
        return;
    }
    let x: Vec<f32> = (0..256).map(|k| k as f32 / 7.0).collect();
    let expected = crowded().backend(Backend::Interpreter).build().unwrap().eval([&x]).unwrap().to_vec();
    for isa in Isa::all().iter().filter(|isa| isa.has_fma) {
        let target = Target { convention: Convention::Windows, ..Target::new(isa, Precision::F32).unwrap() };
        let assembled = assemble(&crowded().lower(Precision::F32).unwrap().code.program, target);
        let (pages, mut found) = (Pages::holding(&assembled.bytes).unwrap(), vec![0.0; x.len()]);
        let mut batch = Batch::new(x.len());
        batch.push_input((&x).into());
        batch.push_output((&mut found).into());
        let frame = Frame::new(&batch.tile(), isa);
        let (mut kept, mut floats) = ([1_usize, 2], [6.0_f64, 10.0, 15.0]);
        let reached: usize;
        // SAFETY: the entry is a function of that convention, which gets its 32 bytes of stack, and the columns
        // have whole iterations.
        unsafe {
            asm!(
                "sub rsp, 32", "call rax", "add rsp, 32",
                inout("rax") pages.at(assembled.loops().next().unwrap().entry).expose_provenance() => reached,
                in("rcx") &raw const frame, in("rdx") 0_usize, in("r8") x.len(),
                inout("rsi") kept[0], inout("rdi") kept[1],
                inout("xmm6") floats[0], inout("xmm10") floats[1], inout("xmm15") floats[2],
                clobber_abi("win64"),
            );
        }
        drop(batch);
        assert_eq!((reached, kept, floats, &found), (x.len(), [1, 2], [6.0, 10.0, 15.0], &expected), "{}", isa.name);
    }
}
