//! The `ndarray` backend: each op runs over a block of samples, which stays in the cache for the next.

#![allow(unsafe_code)]

use super::{Code, Compiler, Options, Provider};
use crate::codegen::places::{self, Place, Placed, Work};
use crate::engine::{Executable, Intake, Interface, Isa, OpArgument, OpArguments, OpLoop, Tile, is_uncached};
use crate::error::Result;
use crate::math::{Op, Real};
use crate::program::{Instruction, Program};
use crate::scratch::{Lines, Recycled};

/// What temporaries may fill of a typical first-level cache, and of a second-level one.
const CACHE_BYTES: [usize; 2] = [16 << 10, 1 << 20];
/// In a shorter block, starting each pass costs more than the second-level cache does.
const SHORT_BLOCK_BYTES: usize = 2 << 10;
const LONGEST_BLOCK_BYTES: usize = 4 << 10;
/// Columns with this many bytes in all come from main memory.
const STREAMED_FROM: usize = 16 << 20;
/// How many of those a block may fetch. More would come in bursts, which the passes wait for.
const STREAMED_BYTES: usize = 10 << 10;

pub struct Blockwise;

impl Provider for Blockwise {
    fn start(&self, options: &Options) -> Result<String> {
        Ok(format!("SIMD, {}-bit vectors", options.isa.vector_bytes * 8))
    }
}

impl<T: Real> Compiler<T> for Blockwise {
    fn compile(&self, code: &Code, options: &Options) -> Result<Box<dyn Executable<T>>> {
        Ok(Box::new(Passes::new(&code.program, options.isa)))
    }
}

pub struct Passes<T> {
    interface: Interface,
    passes: Vec<Placed<T, OpLoop<T>>>,
    /// Pass `k` fetches the next block of column `k`, so that waiting for memory overlaps with work.
    columns: Vec<Place<T>>,
    temporaries: usize,
    block: usize,
    streamed_block: usize,
}

impl<T: Real> Passes<T> {
    pub fn new(program: &Program, isa: &'static Isa) -> Self {
        let uses = program.use_counts();
        let works = fused(program, &uses);
        let (passes, temporaries) = places::assign(program, uses, works, OpLoop::of);
        let inputs = program.inputs_as_loaded().map(|input| Place::Input(input as u32));
        let columns: Vec<_> = inputs.chain((0..program.outputs.len() as u32).map(Place::Output)).collect();
        let granule = OpLoop::<T>::granule(isa);
        let samples =
            |bytes: usize| (bytes / size_of::<T>()).max(1).next_multiple_of(granule.samples().max(T::PER_LINE));
        let [near, far] = CACHE_BYTES.map(|bytes| bytes / temporaries.max(1));
        let bytes = near.max(far.min(SHORT_BLOCK_BYTES)).min(LONGEST_BLOCK_BYTES);
        // A long program does not wait for memory.
        let streamed = if near < SHORT_BLOCK_BYTES / 2 { bytes } else { bytes.min(STREAMED_BYTES / columns.len()) };
        let (block, streamed_block) = (samples(bytes), samples(streamed));
        let interface = Interface::new(program, Intake::Vector { granule, vector_bytes: isa.vector_bytes }, isa);
        Self { interface, passes, columns, temporaries, block, streamed_block }
    }
}

/// The loop that computes each register, if one does. A short op with one use moves into its user's.
fn fused<T: Real>(program: &Program, uses: &[u32]) -> impl Iterator<Item = Option<Work<OpLoop<T>>>> + use<T> {
    // Each with its op, while that is alone in the loop.
    let mut works: Vec<Option<(Work<_>, Option<Op>)>> = Vec::with_capacity(program.instructions.len());
    for instruction in &program.instructions {
        let &Instruction::Apply(op, operands) = instruction else {
            works.push(None);
            continue;
        };
        let pair = (0..op.arity().min(2)).rev().find_map(|side| {
            let inner = operands[side].index();
            let (Some((mut work, Some(alone))), 1) = (works[inner], uses[inner]) else { return None };
            work.code = OpLoop::of_pair(alone, op, side == 0)?;
            if op.arity() == 2 {
                work.operands[work.arity] = operands[1 - side];
                work.arity += 1;
            }
            works[inner] = None;
            Some((work, None))
        });
        works.push(pair.or_else(|| Some((Work { code: OpLoop::of(op), operands, arity: op.arity() }, Some(op)))));
    }
    works.into_iter().map(|work| Some(work?.0))
}

impl<T: Real> Executable<T> for Passes<T> {
    fn interface(&self) -> &Interface {
        &self.interface
    }

    fn run(&self, tile: &Tile<T>) -> Result<()> {
        tile.check_for_vectors(&self.interface);
        let (samples, isa, mut scratch) = (tile.samples(), self.interface.isa, Recycled::<Lines<T>>::take());
        let prefetched = if is_uncached::<T>(tile.reach) || tile.ahead.is_some() { &self.columns[..] } else { &[] };
        let is_streamed = tile.reach.saturating_mul(self.columns.len() * size_of::<T>()) >= STREAMED_FROM;
        let block = if is_streamed { self.streamed_block } else { self.block };
        // A line apart, so that the temporaries do not compete for the same cache sets.
        let (pitch, mut first) = (block.min(samples.len()).next_multiple_of(T::PER_LINE) + T::PER_LINE, samples.start);
        let temporaries = scratch.reserve(self.temporaries * pitch);
        while first < samples.end {
            let len = block.min(samples.end - first);
            let locate = |place: &Place<T>| {
                let varying = |start: *mut T, offset| OpArgument { start: start.wrapping_add(offset), uniform: false };
                match place {
                    Place::Constant(value) => OpArgument { start: value, uniform: true },
                    Place::Uniform(index) => OpArgument { start: &tile.uniforms[*index as usize], uniform: true },
                    Place::Input(index) => varying(tile.inputs()[*index as usize].start, first),
                    Place::Output(index) => varying(tile.outputs()[*index as usize].start, first),
                    Place::Temporary(index) => varying(temporaries, *index as usize * pitch),
                }
            };
            for (index, Placed { code, operands: [a, b, c], result }) in self.passes.iter().enumerate() {
                let (operands, result) = ([locate(a), locate(b), locate(c)], locate(result).start);
                let upcoming = match (prefetched.get(index), tile.ahead) {
                    (Some(input @ Place::Input(_)), Some(ahead)) => locate(input).start.wrapping_offset(ahead),
                    (Some(column), _) => locate(column).start.wrapping_add(len),
                    // Fetching what is in the cache costs less than asking whether to fetch.
                    (None, _) => result,
                };
                // SAFETY: `len` is whole granules, which the columns and the temporaries all have. A
                // result is an output or a temporary, and two places are the same or disjoint.
                unsafe { code.run(isa, &OpArguments { operands, result: result.cast_mut(), len, upcoming }) };
            }
            first += len;
        }
        Ok(())
    }
}
