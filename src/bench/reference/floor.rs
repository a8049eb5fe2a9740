//! The least that any evaluator must do: read each input once, and write each output once.

use std::ops::Range;

use super::{Matrices, Shape};
use crate::bench::plan::Layout;
use crate::math::Real;
use crate::run::{Isa, is_uncached, prefetch};

/// The words that are moved in one step: two of the widest vectors.
const BLOCK: usize = 32;
/// In steps. The hardware's own prefetcher stops at each page, and follows only so many columns.
const AHEAD: usize = 8;

/// It sees floats as 32-bit words, and writes the exclusive or of what it reads, so that no read can be left out.
pub struct Floor {
    /// Columns, or for rows the parts into which a run of them is cut.
    read: Vec<usize>,
    shape: Shape,
    isa: &'static Isa,
}

impl Floor {
    /// Rows come in whole cache lines, with any unused inputs among them.
    pub fn new(used: Vec<usize>, shape: Shape, isa: &'static Isa) -> Self {
        assert!(used.iter().all(|&input| input < shape.inputs));
        Self { read: if shape.layout == Layout::Rows { (0..shape.inputs).collect() } else { used }, shape, isa }
    }

    /// # Safety
    /// The matrices have its shape and these samples, and nothing else uses those of the outputs.
    pub unsafe fn run(&self, matrices: &Matrices, samples: Range<usize>) {
        let words = self.words(samples.start)..self.words(samples.end);
        // SAFETY: every step lies within `words`. The last overlaps the one before it.
        self.isa.widest(
            #[inline(always)]
            || unsafe {
                if words.len() < BLOCK {
                    return words.for_each(|word| self.step::<1>(matrices, word, false));
                }
                for first in words.clone().step_by(BLOCK) {
                    self.step::<BLOCK>(matrices, first.min(words.end - BLOCK), is_uncached::<u32>(words.end));
                }
            },
        );
    }

    fn words(&self, floats: usize) -> usize {
        floats * self.shape.precision.bytes() / size_of::<u32>()
    }

    /// # Safety
    /// As for `run`, with the `N` words from `first` on in each column.
    #[inline(always)]
    unsafe fn step<const N: usize>(&self, matrices: &Matrices, first: usize, fetches_ahead: bool) {
        let (start, pitch, stride) = match self.shape.layout {
            Layout::Columns => (first, self.words(matrices.input_pitch), N),
            Layout::Rows => (first * self.shape.inputs, N, N * self.shape.inputs),
        };
        let mut mixed = [0_u32; N];
        for &input in &self.read {
            // SAFETY: by this function's contract.
            let words = unsafe { &*matrices.inputs.cast::<u32>().add(start + input * pitch).cast::<[u32; N]>() };
            for line in (0..N).step_by(f32::PER_LINE).filter(|_| fetches_ahead) {
                prefetch(words.as_ptr().wrapping_add(AHEAD * stride + line));
            }
            mixed.iter_mut().zip(words).for_each(|(mixed, word)| *mixed ^= word);
        }
        for output in 0..self.shape.outputs {
            let place = output * self.words(matrices.output_pitch) + first;
            // SAFETY: likewise.
            unsafe { matrices.outputs.cast::<u32>().add(place).cast::<[u32; N]>().write(mixed) };
        }
    }
}
