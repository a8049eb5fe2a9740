//! A segment that only calls a scalar function for each sample. The loops around it then need to make no calls.

#![allow(unsafe_code)]

use std::ops::Range;

use super::jit::{Frame, SavedSlots};
use super::segments::{Destination, Origin, Segments, Translator};
use crate::math::{self, Op, Real};

#[derive(Debug)]
pub struct Calls {
    op: Op,
    operands: [Origin; 3],
    destinations: Vec<Destination>,
}

impl Calls {
    /// None if the segment is no lone call.
    pub fn of(segments: &Segments, segment: usize) -> Option<Self> {
        let mut calls =
            Self { op: segments.call(segment)?, operands: [Origin::Constant(0); 3], destinations: Vec::new() };
        segments.translate(segment, &mut calls);
        Some(calls)
    }

    /// # Safety
    /// As for an [`Entry`](super::jit::Entry) of the same program, whose precision is that of `T`.
    pub unsafe fn run<T: Real>(&self, frame: &Frame, slots: SavedSlots, samples: Range<usize>) {
        let slot = |slot: u32| frame.saved.wrapping_byte_add(slots.offset(slot as usize)).cast::<T>();
        for sample in samples {
            // SAFETY: the frame has every column, uniform and slot that the program names, with these samples.
            unsafe {
                let operands = self.operands.map(|origin| match origin {
                    Origin::Constant(bits) => {
                        T::nearest(T::PRECISION.either(f32::from_bits(bits as u32).into(), f64::from_bits(bits)))
                    }
                    Origin::Parameter(index) => *frame.uniforms.cast::<T>().add(index as usize),
                    Origin::Input(index) => *(*frame.inputs.add(index as usize)).start.cast::<T>().wrapping_add(sample),
                    Origin::Saved(index) => *slot(index).wrapping_add(sample),
                });
                let result = math::call(self.op, operands);
                for &destination in &self.destinations {
                    let start = match destination {
                        Destination::Output(index) => (*frame.outputs.add(index as usize)).start.cast::<T>(),
                        Destination::Saved(index) => slot(index),
                    };
                    start.wrapping_add(sample).write(result);
                }
            }
        }
    }
}

impl Translator for Calls {
    /// The result needs no place of its own, as nothing else is stored.
    type Value = Origin;

    fn load(&mut self, origin: Origin) -> Origin {
        origin
    }

    fn apply(&mut self, _: Op, operands: [Origin; 3]) -> Origin {
        self.operands = operands;
        operands[0]
    }

    fn store(&mut self, destination: Destination, _: Origin) {
        self.destinations.push(destination);
    }
}
