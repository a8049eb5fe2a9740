//! The loops that visit a broadcast shape: their order, and each array's strides along them.

#![allow(unsafe_code)]

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::region::{PerLoop, Span};
use super::view::{Run, Runs};
use super::{Dtype, Job, View};
use crate::backend::Evaluable;
use crate::error::{Error, Result};
use crate::math::Real;
use crate::program::Axes;
use crate::run::reduce::LEAF;
use crate::scratch::Buffer;

/// The length of each axis.
pub type Shape = SmallVec<[usize; 4]>;

/// Where a leaf has fewer terms, and no array's layout says otherwise, vectors run along the kept axes.
const SHORT_LEAF: usize = 8;

/// The shape that they all broadcast to, by NumPy's rule.
#[inline]
pub fn broadcast<'a>(views: impl Iterator<Item = &'a View<'a>> + Clone) -> Result<Shape> {
    let mut shape = Shape::from_elem(1, views.clone().map(|view| view.axes.len()).max().unwrap_or(0));
    for view in views.clone() {
        for (common, own) in shape.iter_mut().rev().zip(view.shape().rev()) {
            if *common == 1 {
                *common = own;
            } else if own != 1 && own != *common {
                let arrays = views.filter(|view| !view.axes.is_empty());
                let shapes = Vec::from_iter(arrays.take(20).map(|view| format!("{:?}", Vec::from_iter(view.shape()))));
                return Err(Error::usage(format!("the shapes {} do not broadcast together", shapes.join(", "))));
            }
        }
    }
    match shape.iter().try_fold(1_isize, |count, &len| count.checked_mul(len.max(1).try_into().ok()?)) {
        Some(_) => Ok(shape),
        None => Err(Error::usage(format!("the arrays broadcast to {shape:?}, which has too many elements to count"))),
    }
}

/// Lists the axes from slowest to fastest, as the first view that fills the shape has them. Says whether any does.
#[inline]
pub fn memory_order(views: &[View], shape: &[usize], order: &mut Shape) -> bool {
    let rank = shape.len();
    (0..rank).for_each(|axis| order.push(axis));
    let fills = |view: &&View| (0..rank).all(|axis| shape[axis] == 1 || view.stride(axis, rank) != 0);
    let Some(view) = views.iter().find(fills) else { return false };
    let pace = |&axis: &usize| Reverse(view.stride(axis, rank).unsigned_abs());
    if !order.iter().filter(|&&axis| shape[axis] > 1).is_sorted_by_key(pace) {
        order.sort_by_key(pace);
    }
    true
}

/// What a loop is to a reduction.
///
/// The terms of one result fall into *leaves*, which depend on the shape alone. A leaf takes as many of the last
/// reduced axes whole as fit in [`LEAF`] terms, and a stretch of the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It is not reduced.
    Kept,
    /// A leaf has all of it.
    Within,
    /// A leaf has so many of its indices.
    Cut(usize),
    /// A leaf has one of its indices. The number is its axis in the shape.
    Outer(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub len: usize,
    pub role: Role,
}

impl Loop {
    /// How many of its indices one leaf has.
    #[inline]
    pub fn in_a_leaf(self) -> usize {
        match self.role {
            Role::Within => self.len,
            Role::Cut(len) => len,
            Role::Kept | Role::Outer(_) => 1,
        }
    }

    /// The numbers of the leaves that some of its indices make up.
    #[inline]
    pub fn leaves_of(self, span: Span) -> Span {
        match self.role {
            Role::Within => Span::whole(1),
            Role::Cut(len) => Span { first: span.first / len, len: span.len.div_ceil(len) },
            Role::Kept | Role::Outer(_) => span,
        }
    }
}

/// An array, as the loops see it.
#[derive(Clone)]
pub struct Operand {
    /// Where the number for the first index of every loop is, or would be.
    pub start: *mut u8,
    pub dtype: Dtype,
    /// In bytes.
    pub strides: PerLoop<isize>,
}

// SAFETY: it is only dereferenced in unsafe code, which gives each thread its own part of what is written.
unsafe impl Sync for Operand {}

impl Operand {
    pub fn scalar<T: Real>(value: &T, loops: usize) -> Self {
        let start = std::ptr::from_ref(value).cast_mut().cast();
        Self { start, dtype: Dtype::of_real::<T>(), strides: PerLoop::from_elem(0, loops) }
    }

    /// Adjacent numbers for a region, with the loops in this order. It does not vary along any others.
    pub fn dense<T: Real>(first: *mut T, region: &[Span], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let (mut strides, mut start, mut stride) = (PerLoop::from_elem(0, region.len()), first, 1);
        for axis in order.rev() {
            strides[axis] = (stride * size_of::<T>()) as isize;
            start = start.wrapping_sub(region[axis].first.wrapping_mul(stride));
            stride *= region[axis].len;
        }
        Self { start: start.cast(), dtype: Dtype::of_real::<T>(), strides }
    }

    #[inline]
    pub fn axes(&self) -> Axes {
        self.strides.iter().rev().fold(0, |later, &stride| later << 1 | Axes::from(stride != 0))
    }

    /// The address of a region's first number.
    #[inline]
    pub fn at(&self, region: &[Span]) -> *mut u8 {
        let offsets = region.iter().zip(&self.strides).map(|(span, stride)| stride.wrapping_mul(span.first as isize));
        offsets.fold(self.start, <*mut u8>::wrapping_offset)
    }

    /// The bytes from each of a region's numbers to the next, if they are the same throughout.
    #[inline]
    pub fn even_stride(&self, region: &[Span]) -> Option<isize> {
        let mut loops = region.iter().zip(&self.strides).rev().filter(|(span, _)| span.len > 1);
        let Some((span, &stride)) = loops.next() else { return Some(self.dtype.bytes() as isize) };
        let follows = |inner: isize, (span, &outer): (&Span, &isize)| {
            (outer == inner).then(|| outer.wrapping_mul(span.len as isize))
        };
        loops.try_fold(stride.wrapping_mul(span.len as isize), follows).map(|_| stride)
    }

    /// Whether it has the same numbers, in the same order, in both regions.
    #[inline]
    pub fn is_same_on(&self, one: &[Span], other: &[Span]) -> bool {
        let is_same = |((one, other), &stride): ((&Span, &Span), &isize)| {
            one.len == other.len && (stride == 0 || one.first == other.first)
        };
        one.len() == other.len() && one.iter().zip(other).zip(&self.strides).all(is_same)
    }

    /// Lists how a region's numbers lie in memory, in the fewest runs, from the outermost.
    #[inline(always)]
    pub fn list_runs(&self, region: &[Span], runs: &mut Runs) {
        for (span, &stride) in region.iter().zip(&self.strides).filter(|(span, _)| span.len > 1) {
            match runs.last_mut() {
                Some(outer) if outer.stride == stride.wrapping_mul(span.len as isize) => {
                    *outer = Run { len: outer.len * span.len, stride }
                }
                _ => runs.push(Run { len: span.len, stride }),
            }
        }
    }
}

#[derive(Default)]
pub struct Nest {
    /// There is at least one, and none has length zero.
    pub loops: PerLoop<Loop>,
    /// One for each slot.
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// Where any of these is true, a reduction leaves the term out.
    pub masks: Vec<Operand>,
}

impl Buffer for Nest {
    fn bytes(&self) -> usize {
        self.inputs.bytes() + self.outputs.bytes() + self.masks.bytes()
    }
}

/// Each loop, with its axis in the shape.
pub type Order = PerLoop<(usize, Role)>;

/// The loops of an evaluation follow its output's memory.
#[inline]
pub fn order_for_output(output: &View, shape: &[usize], order: &mut Order) {
    (0..shape.len()).filter(|&axis| shape[axis] > 1).for_each(|axis| order.push((axis, Role::Kept)));
    if order.len() > 1 {
        order.sort_by_key(|&(axis, _)| Reverse(output.stride(axis, shape.len()).unsigned_abs()));
    }
}

/// The loops of a leaf are adjacent and in the order of the shape. The others lie around them as in memory.
pub fn order_for_reduction(inputs: &[View], shape: &[usize], is_reduced: impl Fn(usize) -> bool, order: &mut Order) {
    let (mut leaf, mut terms) = (Order::new(), 1);
    for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1 && is_reduced(axis)) {
        let room = LEAF / terms;
        leaf.push((axis, if shape[axis] <= room { Role::Within } else { Role::Cut(room) }));
        terms *= shape[axis].min(room);
        if shape[axis] > room {
            break;
        }
    }
    let is_leafs = |axis: &usize| leaf.iter().any(|(own, _)| own == axis);
    let mut axes = Shape::new();
    let place = match memory_order(inputs, shape, &mut axes) {
        true => axes.iter().rposition(is_leafs).unwrap_or(axes.len()),
        false if terms < SHORT_LEAF => 0,
        false => axes.len(),
    };
    let others = |axes: &[usize], order: &mut Order| {
        for &axis in axes.iter().filter(|&axis| shape[*axis] > 1 && !is_leafs(axis)) {
            order.push((axis, if is_reduced(axis) { Role::Outer(axis) } else { Role::Kept }));
        }
    };
    others(&axes[..place], order);
    leaf.iter().rev().for_each(|&one| order.push(one));
    others(&axes[place..], order);
}

impl Nest {
    /// Starts again, with the job's arrays along these loops.
    #[inline]
    pub fn reset<T: Evaluable>(&mut self, job: &Job<T>, order: &Order) {
        self.loops.clear();
        order.iter().for_each(|&(axis, role)| self.loops.push(Loop { len: job.shape[axis], role }));
        if order.is_empty() {
            self.loops.push(Loop { len: 1, role: Role::Kept });
        }
        let (rank, loops) = (job.shape.len(), self.loops.len());
        lay_out(&mut self.inputs, job.inputs.iter(), order, rank);
        lay_out(&mut self.outputs, job.outputs.iter().map(|output| &output.view), order, rank);
        lay_out(&mut self.masks, job.masks.iter(), order, rank);
        job.parameters.iter().for_each(|value| self.inputs.push(Operand::scalar(value, loops)));
    }

    /// Makes one loop of any two that every operand steps through as one.
    pub fn merge(&mut self) {
        for inner in (1..self.loops.len()).rev() {
            let (outer, Loop { len, role }) = (inner - 1, self.loops[inner]);
            let is_even = |one: &Operand| one.strides[outer] == one.strides[inner].wrapping_mul(len as isize);
            let may_merge = self.loops[outer].role == role && matches!(role, Role::Kept | Role::Within);
            if may_merge && self.inputs.iter().chain(&self.outputs).chain(&self.masks).all(is_even) {
                self.loops[inner].len *= self.loops[outer].len;
                self.loops.remove(outer);
                for operand in self.inputs.iter_mut().chain(&mut self.outputs).chain(&mut self.masks) {
                    operand.strides.remove(outer);
                }
            }
        }
    }

    #[inline(always)]
    pub fn region(&self) -> PerLoop<Span> {
        let mut region = PerLoop::new();
        self.loops.iter().for_each(|one| region.push(Span::whole(one.len)));
        region
    }

    pub fn all_axes(&self) -> Axes {
        (1 << self.loops.len()) - 1
    }
}

/// It overwrites the last call's operands, as moving new ones in would be much of a small call's time.
#[inline(always)]
fn lay_out<'a>(
    operands: &mut Vec<Operand>,
    views: impl ExactSizeIterator<Item = &'a View<'a>>,
    order: &Order,
    rank: usize,
) {
    operands.resize_with(views.len(), || Operand::scalar(&0.0_f64, 0));
    for (operand, view) in operands.iter_mut().zip(views) {
        (operand.start, operand.dtype) = (view.start, view.dtype);
        operand.strides.clear();
        order.iter().for_each(|&(axis, _)| operand.strides.push(view.stride(axis, rank)));
        if order.is_empty() {
            operand.strides.push(0);
        }
    }
}

/// The loops in a set, from the outermost.
pub fn members(axes: Axes) -> impl DoubleEndedIterator<Item = usize> + Clone {
    (0..(Axes::BITS - axes.leading_zeros()) as usize).filter(move |axis| axes >> axis & 1 == 1)
}
