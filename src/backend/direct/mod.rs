//! The `direct` backend: x86-64 machine code straight from the lane primitives, in microseconds.
//!
//! ```text
//! op ─select, once→ template ─expand→ nodes ─plan→ order ─allocate and encode→ bytes → pages
//! ```

#![allow(unsafe_code)]

mod allocate;
mod columns;
mod convert;
mod emit;
mod encode;
mod expand;
mod frame;
#[cfg(any(test, feature = "cli"))]
pub mod listing;
mod masks;
mod memory;
mod node;
mod opcode;
mod plan;
mod select;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;
mod transfer;
mod variants;

use emit::EmittedLoop;
use encode::Assembler;
use expand::Expander;
use frame::Convention;
use memory::Pages;
use plan::Plan;
use variants::Variants;

use super::{Backend, Code, Compiler, Options, Provider};
use crate::codegen::calls::Calls;
use crate::codegen::jit::{self, Entry, Loops, Part, SavedSlots};
use crate::codegen::segments::Segments;
use crate::engine::{Direction, Executable, Format, Isa, Takes};
use crate::error::Result;
use crate::math::{Precision, Real};
use crate::program::Program;

/// The code of such a segment still fits a cache of 4,096 decoded instructions. Past that it runs at two thirds the speed.
const SEGMENT_COST: usize = 750;

pub struct Direct;

impl Provider for Direct {
    fn start(&self, options: &Options) -> Result<String> {
        Target::new(options.isa, Precision::F32)?;
        pages(&[])?;
        Ok(format!("x86-64 emitter, {}", options.isa.describe()))
    }
}

impl<T: Real> Compiler<T> for Direct {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        let target = Target::new(options.isa, T::PRECISION)?;
        let assembled = assemble(&code.program, target);
        let vectors = assembled.loops().map(|one| one.vectors.into()).fold(1, usize::max);
        let is_one_loop = assembled.is_whole && assembled.loops().count() == 1;
        let (memory, slots) = (pages(&assembled.bytes)?, assembled.slots);
        // SAFETY: each entry is a segment's loop with the signature of `Entry`, and `memory` holds them.
        let loops = unsafe {
            let linked = |part: Part<EmittedLoop>| match part {
                Part::Loop(one) => Part::Loop(std::mem::transmute::<*const u8, Entry>(memory.at(one.entry))),
                Part::Calls(calls) => Part::Calls(calls),
            };
            let parts = assembled.parts.into_iter().map(linked).collect();
            Loops { parts, memory, slots, lanes: target.lanes(), vectors }.into_generated(&code.program, options.isa)
        };
        Ok(match is_one_loop {
            true => Box::new(Variants::new(loops.taking(target.takes::<T>()), target)),
            false => Box::new(loops),
        })
    }
}

pub fn suits(isa: &Isa) -> bool {
    cfg!(target_arch = "x86_64") && isa.has_fma
}

fn pages(code: &[u8]) -> Result<Pages> {
    let remedy = "allow this program executable memory, or use the ndarray backend";
    Pages::holding(code).map_err(|cause| Backend::Direct.unavailable(format!("no executable memory: {cause}"), remedy))
}

#[derive(Clone, Copy, Debug)]
struct Target {
    /// Or else AVX2 with FMA.
    is_avx512: bool,
    precision: Precision,
    convention: Convention,
}

impl Target {
    fn new(isa: &Isa, precision: Precision) -> Result<Self> {
        if !suits(isa) {
            let cause = format!("it needs x86-64 with AVX2 and FMA, and the instruction set is {}", isa.name);
            return Err(Backend::Direct.unavailable(cause, "use the auto backend, which picks the best there is"));
        }
        Ok(Self { is_avx512: isa.is_avx512(), precision, convention: Convention::NATIVE })
    }

    fn takes<T: Real>(self) -> Takes {
        fn of<T: Real, const IS_AVX512: bool>(format: Format, direction: Direction) -> bool {
            let target = Target { is_avx512: IS_AVX512, precision: T::PRECISION, convention: Convention::NATIVE };
            convert::takes(target, format, direction)
        }
        if self.is_avx512 { of::<T, true> } else { of::<T, false> }
    }

    fn registers(self) -> u8 {
        if self.is_avx512 { 32 } else { 16 }
    }

    fn vector_bytes(self) -> usize {
        if self.is_avx512 { 64 } else { 32 }
    }

    fn lanes(self) -> usize {
        self.vector_bytes() / self.precision.bytes()
    }
}

struct Assembled {
    bytes: Vec<u8>,
    parts: Vec<Part<EmittedLoop>>,
    slots: SavedSlots,
    /// Whether the program is one segment.
    is_whole: bool,
}

impl Assembled {
    fn loops(&self) -> impl Iterator<Item = &EmittedLoop> {
        self.parts.iter().filter_map(|part| if let Part::Loop(one) = part { Some(one) } else { None })
    }
}

/// What the loops are compiled for.
struct Layout<'a> {
    /// As a tile lists them.
    formats: &'a [Format],
    may_take_four: bool,
}

fn assemble(program: &Program, target: Target) -> Assembled {
    assemble_for(program, target, Layout { formats: &[], may_take_four: true })
}

fn assemble_for(program: &Program, target: Target, Layout { formats, may_take_four }: Layout) -> Assembled {
    let (segments, cost) = (Segments::around_calls(program, SEGMENT_COST), program.cost());
    let (slots, is_whole) = (SavedSlots::new(&segments), segments.count() == 1);
    let may_take_four = may_take_four && jit::suits_four_vectors(program, target.vector_bytes());
    let mut assembler = Assembler { code: Vec::with_capacity(1024 + 24 * cost), target };
    let formats = formats.split_at(formats.len().saturating_sub(program.outputs.len()));
    let mut expander = Expander::new(target, 16 + 2 * cost / segments.count() + 8 * formats.0.len(), formats);
    let emit = |segment| {
        if let Some(calls) = Calls::of(&segments, segment) {
            return Some(Part::Calls(calls));
        }
        expander.nodes.clear();
        segments.translate(segment, &mut expander);
        // Between two calls there may be only inputs and constants.
        let nodes = Some(&expander.nodes.list).filter(|nodes| !nodes.is_empty())?;
        let plan = Plan::new(nodes, target, may_take_four);
        Some(Part::Loop(emit::segment(&mut assembler, nodes, &plan, slots, is_whole)))
    };
    let parts = (0..segments.count()).filter_map(emit).collect();
    Assembled { bytes: assembler.code, parts, slots, is_whole }
}
