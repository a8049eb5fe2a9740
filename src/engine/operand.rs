//! Arrays as the loops of a nest see them.

use std::borrow::Borrow;

use super::region::{Grid, PerLoop, Span};
use super::view::{Run, Runs};
use super::{Dtype, Interface};
use crate::math::Real;
use crate::program::Axes;
use crate::scratch::LINE_BYTES;

/// An array of any type, along any number of loops.
#[derive(Clone)]
pub struct Operand {
    pub start: *mut u8,
    pub dtype: Dtype,
    pub strides: PerLoop<isize>,
}

/// An array of the code's own type, along one loop. Generated code reads `start`, hence the fixed layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Column<T> {
    pub start: *mut T,
    /// In floats.
    pub stride: isize,
}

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
}

impl<T> Column<T> {
    pub fn contiguous(start: *mut T) -> Self {
        Self { start, stride: 1 }
    }

    pub fn sample(self, index: usize) -> *mut T {
        self.start.wrapping_offset(self.stride.wrapping_mul(index as isize))
    }
}

impl Strided for Operand {
    #[inline(always)]
    fn parts(&self) -> (*mut u8, Dtype, impl Borrow<[isize]>) {
        (self.start, self.dtype, &self.strides[..])
    }
}

impl<T: Real> Strided for Column<T> {
    const HAS_ONE_LOOP: bool = true;

    #[inline(always)]
    fn parts(&self) -> (*mut u8, Dtype, impl Borrow<[isize]>) {
        (self.start.cast(), Dtype::of_real::<T>(), [self.stride.wrapping_mul(size_of::<T>() as isize)])
    }
}

/// The tile loop is written once over this. For columns its bookkeeping folds away, which a short call would feel.
pub trait Strided {
    const HAS_ONE_LOOP: bool = false;

    /// Where the number for the first index of every loop is or would be, its type, and the strides in bytes.
    fn parts(&self) -> (*mut u8, Dtype, impl Borrow<[isize]>);

    #[inline(always)]
    fn dtype(&self) -> Dtype {
        self.parts().1
    }

    #[inline(always)]
    fn stride_along(&self, axis: usize) -> isize {
        self.parts().2.borrow()[axis]
    }

    /// The loops that it varies along.
    #[inline(always)]
    fn axes(&self) -> Axes {
        self.parts().2.borrow().iter().rev().fold(0, |later, &stride| later << 1 | Axes::from(stride != 0))
    }

    /// The address of a region's first number.
    #[inline(always)]
    fn at(&self, region: &[Span]) -> *mut u8 {
        let (start, _, strides) = self.parts();
        let offsets =
            region.iter().zip(strides.borrow()).map(|(span, stride)| stride.wrapping_mul(span.first as isize));
        offsets.fold(start, <*mut u8>::wrapping_offset)
    }

    /// The bytes from each of a cell's numbers to the next, if they are the same throughout every cell of the grid.
    #[inline(always)]
    fn even_stride(&self, Grid { region, steps }: &Grid) -> Option<isize> {
        let (_, dtype, strides) = self.parts();
        if let &[only] = strides.borrow() {
            return Some(only);
        }
        let mut loops = strides.borrow().iter().enumerate().rev().filter(|&(axis, _)| steps[axis] > 1);
        let Some((mut inner, &stride)) = loops.next() else { return Some(dtype.bytes() as isize) };
        let mut expected = stride;
        for (outer, &own) in loops {
            expected = expected.wrapping_mul(steps[inner] as isize);
            // The last cell in a loop that is cut may be shorter than the others.
            (own == expected && steps[inner] == region[inner].len).then_some(())?;
            inner = outer;
        }
        Some(stride)
    }

    /// Whether its numbers are lanes of this type as they lie, and aligned.
    #[inline(always)]
    fn is_of<T: Real>(&self) -> bool {
        let (start, dtype, strides) = self.parts();
        let offsets = strides.borrow().iter().fold(start.addr(), |all, &stride| all | stride as usize);
        dtype.is_lane_of::<T>() && offsets % size_of::<T>() == 0
    }

    /// An even stride as a count of floats, if the code can use such a column in place.
    #[inline(always)]
    fn in_place<T: Real>(&self, stride: isize, interface: &Interface) -> Option<isize> {
        let is_taken = stride == size_of::<T>() as isize || (stride != 0 && interface.takes_strides());
        (is_taken && self.is_of::<T>()).then_some(stride / size_of::<T>() as isize)
    }

    /// Whether each of its numbers lies so many bytes after the other's.
    #[inline(always)]
    fn follows(&self, other: &Self, bytes: usize) -> bool {
        let ((start, dtype, strides), other) = (self.parts(), other.parts());
        (start, dtype) == (other.0.wrapping_add(bytes), other.1) && strides.borrow().iter().eq(other.2.borrow())
    }

    /// Whether it has a cache line for each index of this loop, and lies in order along an outer one.
    fn lies_across(&self, axis: usize, lens: &[usize]) -> bool {
        let pace = |axis: usize| self.stride_along(axis).unsigned_abs();
        pace(axis) >= LINE_BYTES && (0..axis).any(|other| (1..LINE_BYTES).contains(&pace(other)) && lens[other] > 1)
    }

    /// Lists how a region's numbers lie in memory, in the fewest runs, from the outermost.
    #[inline(always)]
    fn list_runs(&self, region: &[Span], runs: &mut Runs) {
        for (span, &stride) in region.iter().zip(self.parts().2.borrow()).filter(|(span, _)| span.len > 1) {
            match runs.last_mut() {
                Some(outer) if outer.stride == stride.wrapping_mul(span.len as isize) => {
                    *outer = Run { len: outer.len * span.len, stride }
                }
                _ => runs.push(Run { len: span.len, stride }),
            }
        }
    }
}
