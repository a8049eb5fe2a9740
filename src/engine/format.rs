//! How a column lies in memory, for code that converts it in its own loop.

use super::Dtype;
use super::operand::Operand;
use super::region::PerLoop;
use crate::math::Real;

/// The layout of a column whose samples leave no gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The code's own lanes, aligned.
    Lanes,
    /// Numbers of another type, at any alignment.
    Converted(Dtype),
    /// Lanes that alternate with those of the next column, as the real parts of complex numbers do.
    Even,
    /// That next column.
    Odd,
}

/// Whether code reads a column or writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

/// Says whether some code can use such a column where it lies.
pub type Takes = fn(Format, Direction) -> bool;

/// An array along one loop.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub start: *mut u8,
    pub dtype: Dtype,
    /// In bytes.
    pub stride: isize,
}

impl Format {
    /// That of a column which follows `previous`. One that is `Even` has gaps unless the next is `Odd`.
    #[inline(always)]
    pub(super) fn of<T: Real>(Line { start, dtype, stride }: Line, previous: Option<(Self, *mut u8)>) -> Option<Self> {
        let (is_lanes, lane) = (dtype.is_lane_of::<T>() && start.cast::<T>().is_aligned(), size_of::<T>() as isize);
        match previous {
            Some((Self::Even, even)) => {
                (is_lanes && stride == 2 * lane && start == even.wrapping_offset(lane)).then_some(Self::Odd)
            }
            _ if is_lanes && stride == lane => Some(Self::Lanes),
            _ if is_lanes && stride == 2 * lane => Some(Self::Even),
            _ => (stride == dtype.bytes() as isize).then_some(Self::Converted(dtype)),
        }
    }

    /// The column at this address, for the engine's own transfers.
    pub(super) fn operand<T: Real>(self, start: *mut T) -> Operand {
        let (dtype, stride) = match self {
            Self::Lanes => (Dtype::of_real::<T>(), size_of::<T>()),
            Self::Converted(dtype) => (dtype, dtype.bytes()),
            Self::Even | Self::Odd => (Dtype::of_real::<T>(), 2 * size_of::<T>()),
        };
        Operand { start: start.cast(), dtype, strides: PerLoop::from_elem(stride as isize, 1) }
    }
}
