//! The loops that visit a broadcast shape: their order, and each array's strides along them.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::operand::Operand;
use super::region::{PerLoop, Span};
use super::sum::LEAF;
use super::{Arrays, Task, View};
use crate::error::{Error, Result};
use crate::math::Real;
use crate::program::Axes;
use crate::scratch::recyclable;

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

#[derive(Default)]
pub struct Nest {
    /// There is at least one, and none has length zero.
    pub loops: PerLoop<Loop>,
    /// The arrays, then the parameters, then the results of each stage.
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// Where any of these is true, a reduction leaves the term out.
    pub masks: Vec<Operand>,
}
recyclable!(Nest: inputs, outputs, masks);

/// Each loop, with its axis in the shape.
type Order = PerLoop<(usize, Role)>;

/// The loops of an evaluation follow its output's memory.
#[inline]
fn order_for_output(output: &View, shape: &[usize], order: &mut Order) {
    (0..shape.len()).filter(|&axis| shape[axis] > 1).for_each(|axis| order.push((axis, Role::Kept)));
    if order.len() > 1 {
        order.sort_by_key(|&(axis, _)| Reverse(output.stride(axis, shape.len()).unsigned_abs()));
    }
}

/// The loops of a leaf are adjacent and in the order of the shape. The others lie around them as in memory.
fn order_for_reduction(inputs: &[View], shape: &[usize], is_reduced: impl Fn(usize) -> bool, order: &mut Order) {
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
    /// Starts again, with these arrays. Panics unless the inputs broadcast to the shape, and the outputs have the one
    /// that the task gives. Every later access relies on that.
    #[inline]
    pub fn reset(&mut self, &Arrays { shape, inputs, masks, outputs }: &Arrays, task: Task) {
        let (mut order, outputs) = (Order::new(), outputs.iter().map(|output| &output.view));
        let is_reduced = |axis| matches!(task, Task::Reduce(_, axes) if axes.contains(&axis));
        let kept = shape.iter().enumerate().map(|(axis, &len)| if is_reduced(axis) { 1 } else { len });
        assert!(inputs.iter().chain(masks).all(|view| view.broadcasts_to(shape)));
        assert!(outputs.clone().all(|output| output.shape().eq(kept.clone())));
        match (task, outputs.clone().next()) {
            (Task::Evaluate, Some(output)) => order_for_output(output, shape, &mut order),
            _ => order_for_reduction(inputs, shape, is_reduced, &mut order),
        }
        self.loops.clear();
        order.iter().for_each(|&(axis, role)| self.loops.push(Loop { len: shape[axis], role }));
        if order.is_empty() {
            self.loops.push(Loop { len: 1, role: Role::Kept });
        }
        lay_out(&mut self.inputs, inputs.iter(), &order, shape.len());
        lay_out(&mut self.outputs, outputs, &order, shape.len());
        lay_out(&mut self.masks, masks.iter(), &order, shape.len());
        self.merge();
    }

    pub fn push_scalar<T: Real>(&mut self, value: &T) {
        self.inputs.push(Operand::scalar(value, self.loops.len()));
    }

    /// Makes one loop of any two that every operand steps through as one.
    fn merge(&mut self) {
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
