//! What becomes of a tile's results.

use super::fold::LeafLayout;
use super::nest::{Loop, Role};
use super::operand::Operand;
use super::region::{Region, Span, ranges};
use super::sum::{Cells, LEAF, Terms};
use super::{Isa, Reduction};
use crate::math::Real;
use crate::scratch::Lines;

pub enum Sink<'a, T, A = Operand> {
    /// An output that is aliased, being also an input, must not be written until its whole tile is computed.
    Store {
        outputs: &'a [A],
        is_aliased: bool,
    },
    Fold(Fold<'a>),
    /// For a region of one loop. The cells get the terms of each leaf from sample `first` on.
    Leaves {
        leaves: Leaves<'a, T>,
        first: usize,
        cells: &'a Cells,
    },
}

impl<T, A> Sink<'_, T, A> {
    /// The indices of a loop that one leaf has, and that so stay in one tile.
    pub fn unit(&self, axis: usize) -> usize {
        match self {
            Self::Store { .. } => 1,
            Self::Fold(fold) => fold.loops[axis].in_a_leaf(),
            Self::Leaves { .. } => LEAF,
        }
    }
}

/// Reduces each output by itself, to one number for each leaf.
#[derive(Clone, Copy)]
pub struct Fold<'a> {
    pub reduction: Reduction,
    pub loops: &'a [Loop],
    /// Where any of these is not zero, the term is left out.
    pub masks: &'a [Operand],
    /// In the loop that is cut, their indices count leaves.
    pub outputs: &'a [Operand],
    pub divisor: Option<f64>,
}

impl Fold<'_> {
    pub fn mask<T: Real>(&self, values: &mut [T], flags: &[T]) {
        let identity = T::nearest(self.reduction.identity());
        for (value, &flag) in values.iter_mut().zip(flags) {
            *value = if flag.into() == 0.0 { *value } else { identity };
        }
    }

    /// How the tile's values lie, and the numbers of its leaves.
    #[inline]
    pub fn leaves_of(&self, tile: &[Span], leaves: &mut Region) -> LeafLayout {
        let (mut layout, mut is_past_leaf) = (LeafLayout { groups: 1, terms: 1, width: 1, leaf: 1 }, false);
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
        layout
    }

    pub fn reduce<'a, T: Real>(
        &self,
        isa: &Isa,
        values: &[T],
        layout: LeafLayout,
        memory: &'a mut Lines<f64>,
    ) -> &'a [f64] {
        let count = layout.results();
        let (results, scratch) = memory.floats(count + layout.scratch()).split_at_mut(count);
        self.reduction.leaves(isa, values, layout, scratch, results);
        self.divisor.inspect(|divisor| results.iter_mut().for_each(|result| *result /= divisor));
        results
    }
}

/// Reduces all outputs together, to so many terms for each leaf.
#[derive(Clone, Copy)]
pub struct Leaves<'a, T> {
    pub width: usize,
    pub terms: Terms<'a, T>,
}

impl<T: Real> Leaves<'_, T> {
    /// Hands over each leaf's first sample and its terms, for results that start at sample `first`.
    #[inline(always)]
    pub(super) fn each(
        self,
        first: usize,
        results: Results<T>,
        memory: &mut Lines<f64>,
        mut take: impl FnMut(usize, &[f64]),
    ) {
        let terms = memory.floats(self.width);
        terms.fill(0.0);
        for leaf in ranges(0..results.len, LEAF) {
            (self.terms)(
                first + leaf.start,
                Results { floats: &results.floats[leaf.start..], len: leaf.len(), ..results },
                terms,
            );
            take(first + leaf.start, terms);
        }
    }
}

/// The outputs of some samples.
#[derive(Clone, Copy)]
pub struct Results<'a, T> {
    pub(super) floats: &'a [T],
    pub(super) pitch: usize,
    pub outputs: usize,
    pub len: usize,
}

impl<'a, T> Results<'a, T> {
    pub fn column(self, output: usize) -> &'a [T] {
        &self.floats[output * self.pitch..][..self.len]
    }
}
