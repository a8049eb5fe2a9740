//! Boxes in the space of a nest's indices, and how they are cut up.

use std::ops::Range;

use smallvec::SmallVec;

use crate::program::Axes;

/// A value for each loop of a nest, from the outermost.
pub type PerLoop<T> = SmallVec<[T; 4]>;

/// Some indices of one loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub first: usize,
    pub len: usize,
}

impl Span {
    pub fn whole(len: usize) -> Self {
        Self { first: 0, len }
    }

    pub fn end(self) -> usize {
        self.first + self.len
    }
}

pub type Region = PerLoop<Span>;

#[inline]
pub fn volume(region: &[Span]) -> usize {
    region.iter().map(|span| span.len).product()
}

/// A region cut into cells, which are so many steps long in each loop, or less at its end.
pub struct Grid<'a> {
    pub region: &'a [Span],
    pub steps: &'a [usize],
}

impl Grid<'_> {
    #[inline]
    fn cuts(&self, axis: usize) -> usize {
        let (len, step) = (self.region[axis].len, self.steps[axis]);
        if step >= len { 1 } else { len.div_ceil(step) }
    }

    #[inline]
    pub fn count(&self) -> usize {
        (0..self.region.len()).map(|axis| self.cuts(axis)).product()
    }

    /// The cell with this number, where the last of the loops in `order` changes fastest.
    #[inline(always)]
    pub fn cell(&self, mut number: usize, order: impl DoubleEndedIterator<Item = usize>) -> Region {
        let mut cell = Region::new();
        self.region.iter().for_each(|&span| cell.push(span));
        for axis in order.rev() {
            let (cuts, step) = (self.cuts(axis), self.steps[axis]);
            if cuts > 1 {
                let offset = number % cuts * step;
                cell[axis] = Span { first: cell[axis].first + offset, len: step.min(cell[axis].len - offset) };
                number /= cuts;
            }
        }
        cell
    }

    /// Moves on to the next cell, with the last loop fastest. Gives the loops that it moved in, or all if its shape changed.
    #[inline(always)]
    pub fn advance(&self, cell: &mut [Span]) -> Axes {
        let mut changed = 0;
        for (axis, (span, whole)) in cell.iter_mut().zip(self.region).enumerate().rev() {
            let wraps = span.end() == whole.end();
            let first = if wraps { whole.first } else { span.end() };
            let next = Span { first, len: self.steps[axis].min(whole.end() - first) };
            changed |= if next.len == span.len { Axes::from(next != *span) << axis } else { Axes::MAX };
            *span = next;
            if !wraps {
                break;
            }
        }
        changed
    }
}

/// In consecutive parts.
#[inline]
pub fn ranges(Range { mut start, end }: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    // Not `step_by`, whose division a short call would feel.
    std::iter::from_fn(move || {
        let part = start..end.min(start.saturating_add(longest));
        start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

/// With only the first index of each other loop.
pub fn part_along(region: &[Span], axes: Axes) -> Region {
    region
        .iter()
        .enumerate()
        .map(|(axis, &span)| if axes >> axis & 1 == 1 { span } else { Span { len: 1, ..span } })
        .collect()
}

/// Cuts a shape into parts of at most so many elements, which keep the last axes whole.
pub fn slabs(shape: &[usize], most: usize) -> impl Iterator<Item = PerLoop<Range<usize>>> {
    let (region, mut steps, mut room) =
        (Region::from_iter(shape.iter().map(|&len| Span::whole(len))), PerLoop::from_slice(shape), most);
    for step in steps.iter_mut().rev() {
        *step = room.min(*step).max(1);
        room /= *step;
    }
    let count = if shape.contains(&0) { 0 } else { Grid { region: &region, steps: &steps }.count() };
    (0..count).map(move |number| {
        let cell = Grid { region: &region, steps: &steps }.cell(number, 0..region.len());
        cell.iter().map(|span| span.first..span.end()).collect()
    })
}
