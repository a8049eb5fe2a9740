//! Rows to columns, in registers.

#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod dense;
mod quads;

use super::Isa;
use crate::math::Real;
use crate::run::Column;

/// The columns that a transpose writes at the least.
pub const FEWEST_TARGETS: usize = 4;

/// Inputs that are the columns of one row-major matrix.
#[derive(Clone, Copy)]
pub struct Rows<T> {
    leftmost: Column<T>,
    width: usize,
}

impl<T: Real> Rows<T> {
    /// None also for a narrow matrix with gaps between its rows, where four floats would be too many.
    pub fn of(columns: &[Column<T>]) -> Option<Self> {
        let &[leftmost, _, ..] = columns else { return None };
        let rows = Self { leftmost, width: columns.len() };
        let follows = |(k, column): (usize, &Column<T>)| {
            column.start == leftmost.start.wrapping_add(k) && column.stride == leftmost.stride
        };
        ((rows.width.min(leftmost.stride.unsigned_abs()) >= 4 || rows.is_dense())
            && columns.iter().enumerate().all(follows))
        .then_some(rows)
    }

    fn is_dense(self) -> bool {
        self.leftmost.stride == self.width as isize
    }

    /// Where a row starts, if all that follows belongs to the matrix.
    pub fn dense_from(self, row: usize) -> Option<*mut T> {
        self.is_dense().then(|| self.leftmost.at(row))
    }

    /// Copies at least the `used` columns of `count` rows from `first` on. Says how many rows it did,
    /// which may leave out the last one, or all if they are few.
    ///
    /// # Safety
    /// The matrix has those rows, and at least `end` in all. `to` has a contiguous column with room for
    /// them for each of the matrix's, and at least [`FEWEST_TARGETS`]. `used` is in ascending order.
    pub unsafe fn transpose(
        self,
        isa: &Isa,
        used: &[usize],
        to: &[Column<T>],
        first: usize,
        count: usize,
        end: usize,
    ) -> usize {
        let from = Self { leftmost: Column { start: self.leftmost.at(first), ..self.leftmost }, ..self };
        // SAFETY: by this function's contract.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if let super::isa::Unit::Avx512(avx512) = isa.unit
                && self.is_dense()
                // This one moves every column.
                && self.width <= 6 * used.len()
                && let Some(done) = dense::run(avx512, from, to, count)
            {
                return done;
            }
            // In a narrow matrix, a quad runs on into the next row.
            quads::run(isa, from, used, to, count.min(end - first - usize::from(self.width < 4)))
        }
    }
}

/// Where each step of `rows` starts. The last one may overlap the one before.
#[inline(always)]
fn steps(count: usize, rows: usize) -> impl Iterator<Item = usize> {
    let steps = if count < rows { 0 } else { count.div_ceil(rows) };
    (0..steps).map(move |step| (step * rows).min(count - rows))
}
