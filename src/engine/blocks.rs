//! How a nest is cut into blocks, so that what waits between two steps takes little memory.

use super::nest::{Loop, Role, members};
use super::region::PerLoop;
use crate::program::Axes;

/// Of all the buffers of a block.
const MOST_BYTES: usize = 2 << 20;

/// Memory that holds so many bytes for each index of some loops, or for each leaf in them.
#[derive(Clone, Copy)]
pub struct BlockBuffer {
    pub axes: Axes,
    pub bytes: usize,
    pub is_of_leaves: bool,
}

impl BlockBuffer {
    fn size(self, loops: &[Loop], steps: &[usize]) -> usize {
        let count =
            |axis: usize| if self.is_of_leaves { steps[axis].div_ceil(loops[axis].in_a_leaf()) } else { steps[axis] };
        members(self.axes).map(count).fold(self.bytes, usize::saturating_mul)
    }
}

/// The loops in which one result has several leaves, in the order in which those are taken in, from the slowest.
///
/// The loop that is cut comes first. So a block can be narrow in it and still hold all of the others, and then a term
/// that varies along it alone is computed only once.
pub fn leaf_order(loops: &[Loop]) -> PerLoop<usize> {
    let rank = |&axis: &usize| match loops[axis].role {
        Role::Cut(_) => Some(0),
        Role::Outer(logical) => Some(1 + logical),
        Role::Kept | Role::Within => None,
    };
    let mut order: PerLoop<_> = (0..loops.len()).filter(|axis| rank(axis).is_some()).collect();
    order.sort_by_key(rank);
    order
}

pub fn kept(loops: &[Loop]) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..loops.len()).filter(|&axis| loops[axis].role == Role::Kept)
}

/// A block's length in each loop.
pub fn steps(loops: &[Loop], buffers: impl Iterator<Item = BlockBuffer> + Clone) -> PerLoop<usize> {
    let mut steps: PerLoop<_> = loops.iter().map(|one| one.len).collect();
    while buffers.clone().map(|buffer| buffer.size(loops, &steps)).fold(0, usize::saturating_add) > MOST_BYTES {
        let largest = buffers.clone().max_by_key(|buffer| buffer.size(loops, &steps)).map_or(0, |buffer| buffer.axes);
        let units = |axis: usize| steps[axis].div_ceil(loops[axis].in_a_leaf());
        // Cutting any later one of these would take the leaves out of their order.
        let slowest = leaf_order(loops).into_iter().find(|&axis| units(axis) > 1);
        let candidates = kept(loops).chain(slowest).filter(|&axis| units(axis) > 1);
        let Some(axis) = candidates.filter(|axis| largest >> axis & 1 == 1).max_by_key(|&axis| steps[axis]).or(slowest)
        else {
            break;
        };
        steps[axis] = units(axis).div_ceil(2) * loops[axis].in_a_leaf();
    }
    steps
}
