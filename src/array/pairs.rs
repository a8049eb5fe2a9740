//! Two arrays whose numbers alternate in memory, as the parts of complex ones do. They are moved together, in vector code.

#![allow(unsafe_code)]

use super::Dtype;
use super::dtype::Stored;
use super::nest::Operand;
use super::region::{Span, volume};
use crate::math::Real;
use crate::run::Isa;

/// Whether the two fill a stretch of memory with floats of this machine, within the region.
#[inline]
pub fn alternate(first: &Operand, second: &Operand, region: &[Span]) -> bool {
    let bytes = if first.dtype == Dtype::of::<f32>() { size_of::<f32>() } else { size_of::<f64>() };
    second.start == first.start.wrapping_add(bytes)
        && [Dtype::of::<f32>(), Dtype::of::<f64>()].contains(&first.dtype)
        && (first.dtype, &first.strides) == (second.dtype, &second.strides)
        && first.even_stride(region) == Some(2 * bytes as isize)
}

/// # Safety
/// The operand is the first of two that [`alternate`] in the tile, and both can be read. Each column has room for the
/// tile, and overlaps nothing else.
pub unsafe fn split<T: Real>(isa: &Isa, first: &Operand, tile: &[Span], columns: [*mut T; 2]) {
    unsafe fn of<E: Stored, T: Real>(isa: &Isa, from: *const [E; 2], len: usize, [even, odd]: [*mut T; 2]) {
        // SAFETY: by the outer function's contract.
        let step = move |at| unsafe {
            let [a, b] = from.add(at).read_unaligned();
            even.add(at).write(a.to());
            odd.add(at).write(b.to());
        };
        isa.widest(
            #[inline(always)]
            || (0..len).for_each(step),
        );
    }
    let (from, len) = (first.at(tile), volume(tile));
    // SAFETY: by this function's contract.
    unsafe {
        if first.dtype.is_float32() {
            of::<f32, T>(isa, from.cast(), len, columns)
        } else {
            of::<f64, T>(isa, from.cast(), len, columns)
        }
    }
}

/// # Safety
/// As for [`split`], where the operands are the caller's to write and the columns hold the tile.
pub unsafe fn merge<T: Real>(isa: &Isa, columns: [*mut T; 2], first: &Operand, tile: &[Span]) {
    unsafe fn of<E: Stored, T: Real>(isa: &Isa, [even, odd]: [*mut T; 2], to: *mut [E; 2], len: usize) {
        // SAFETY: by the outer function's contract.
        let step = move |at| unsafe {
            to.add(at)
                .write_unaligned([E::from_f64(even.add(at).read().into()), E::from_f64(odd.add(at).read().into())])
        };
        isa.widest(
            #[inline(always)]
            || (0..len).for_each(step),
        );
    }
    let (to, len) = (first.at(tile), volume(tile));
    // SAFETY: by this function's contract.
    unsafe {
        if first.dtype.is_float32() {
            of::<f32, T>(isa, columns, to.cast(), len)
        } else {
            of::<f64, T>(isa, columns, to.cast(), len)
        }
    }
}
