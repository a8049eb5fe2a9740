//! The sink of a reduction: from a tile's values to a result for each of its leaves.

#![allow(unsafe_code)]

use std::slice;

use super::fold::Layout;
use super::nest::{Loop, Operand, Role};
use super::region::{Region, Span};
use super::{Reduction, convert};
use crate::math::Real;
use crate::run::Isa;
use crate::scratch::Lines;

/// Where the result of each leaf goes.
#[derive(Clone, Copy)]
pub struct Leaves<'a> {
    pub reduction: Reduction,
    pub loops: &'a [Loop],
    pub masks: &'a [Operand],
    /// In the loop that is cut, their indices count leaves.
    pub outputs: &'a [Operand],
    pub divisor: Option<f64>,
}

impl Leaves<'_> {
    /// # Safety
    /// The masks have the tile's numbers, and `room` is free for them and an overrun.
    pub unsafe fn apply_masks<T: Real>(&self, isa: &Isa, values: &mut [T], tile: &[Span], room: *mut T) {
        let identity = T::nearest(self.reduction.identity());
        for mask in self.masks {
            // SAFETY: by this function's contract.
            let flags = unsafe {
                convert::gather(isa, mask, tile, room);
                slice::from_raw_parts(room, values.len())
            };
            values
                .iter_mut()
                .zip(flags)
                .for_each(|(value, &flag)| *value = if flag.into() == 0.0 { *value } else { identity });
        }
    }

    /// # Safety
    /// The results of the tile's leaves are the caller's to write.
    pub unsafe fn reduce<T: Real>(
        &self,
        isa: &Isa,
        values: &[T],
        output: usize,
        tile: &[Span],
        scratch: &mut Lines<f64>,
    ) {
        let (mut layout, mut leaves) = (Layout { groups: 1, terms: 1, width: 1, leaf: 1 }, Region::new());
        let mut is_past_leaf = false;
        for (&span, one) in tile.iter().zip(self.loops) {
            match one.role {
                Role::Within | Role::Cut(_) => {
                    layout.terms *= span.len;
                    layout.leaf *= one.in_a_leaf();
                    is_past_leaf = true;
                }
                _ if is_past_leaf => layout.width *= span.len,
                _ => layout.groups *= span.len,
            }
            leaves.push(one.leaves_of(span));
        }
        let (results, scratch) = scratch.floats(layout.results() + layout.scratch()).split_at_mut(layout.results());
        self.reduction.leaves(isa, values, layout, scratch, results);
        if let Some(divisor) = self.divisor {
            results.iter_mut().for_each(|result| *result /= divisor);
        }
        // SAFETY: by this function's contract, and there is a result for each leaf.
        unsafe { convert::scatter(isa, results.as_ptr(), &self.outputs[output], &leaves) };
    }
}
