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

pub fn volume(region: &[Span]) -> usize {
    region.iter().map(|span| span.len).product()
}

/// A region cut into cells, which are so many steps long in each loop, or less at its end.
pub struct Grid<'a> {
    pub region: &'a [Span],
    pub steps: &'a [usize],
}

impl Grid<'_> {
    fn cuts(&self, axis: usize) -> usize {
        let (len, step) = (self.region[axis].len, self.steps[axis]);
        if step >= len { 1 } else { len.div_ceil(step) }
    }

    pub fn count(&self) -> usize {
        (0..self.region.len()).map(|axis| self.cuts(axis)).product()
    }

    /// The cell with this number, where the last of the loops in `order` changes fastest.
    #[inline(always)]
    pub fn cell(&self, mut number: usize, order: impl DoubleEndedIterator<Item = usize>) -> Region {
        let mut cell = Region::from_slice(self.region);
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
