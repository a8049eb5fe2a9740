//! Moves a tile between an array of any type and layout, and adjacent floats.

#![allow(unsafe_code)]

use super::dtype::{Stored, with_stored};
use super::nest::Operand;
use super::region::Span;
use super::view::{Run, Runs};
use crate::math::Real;
use crate::run::Isa;

/// The floats past its end that a gather may write. A short row is then one store, and no loop.
pub const OVERRUN: usize = 8;

/// The two innermost runs of a tile.
#[derive(Clone, Copy)]
struct Plane {
    rows: Run,
    row: Run,
}

/// Calls `visit` with the address of each plane, and the position of its first number in the tile.
#[inline(always)]
fn planes_of(operand: &Operand, tile: &[Span], visit: &impl Fn(*mut u8, Plane, usize)) {
    let mut runs = Runs::new();
    operand.list_runs(tile, &mut runs);
    for_each_plane(operand.at(tile), &runs, 0, visit);
}

fn for_each_plane(start: *mut u8, runs: &[Run], position: usize, visit: &impl Fn(*mut u8, Plane, usize)) {
    const ONE: Run = Run { len: 1, stride: 0 };
    match *runs {
        [] => visit(start, Plane { rows: ONE, row: ONE }, position),
        [row] => visit(start, Plane { rows: ONE, row }, position),
        [rows, row] => visit(start, Plane { rows, row }, position),
        [outer, ref inner @ ..] => {
            let count: usize = inner.iter().map(|run| run.len).product();
            for index in 0..outer.len {
                for_each_plane(outer.at(start, index), inner, position + index * count, visit);
            }
        }
    }
}

impl Run {
    #[inline(always)]
    fn at(self, start: *mut u8, index: usize) -> *mut u8 {
        start.wrapping_offset(self.stride * index as isize)
    }
}

/// # Safety
/// The operand has a number for the tile's first index.
#[inline]
pub unsafe fn read<T: Real>(from: &Operand, tile: &[Span]) -> T {
    // SAFETY: by this function's contract.
    with_stored!(from.dtype, E => unsafe { from.at(tile).cast::<E>().read_unaligned().to() })
}

/// # Safety
/// The operand has the tile's numbers. `to` has room for them and [`OVERRUN`] more, and overlaps none of them.
pub unsafe fn gather<T: Real>(isa: &Isa, from: &Operand, tile: &[Span], to: *mut T) {
    let convert: unsafe fn(&Isa, *mut u8, Plane, *mut T) = with_stored!(from.dtype, E => gather_plane::<E, T>);
    // SAFETY: by this function's contract. The planes come in order, so each overwrites what the last overran.
    let visit = |start, plane, position| unsafe { convert(isa, start, plane, to.add(position)) };
    planes_of(from, tile, &visit);
}

/// # Safety
/// The tile's numbers of the operand are the caller's to write. `from` has as many floats, and overlaps none of them.
pub unsafe fn scatter<T: Real>(isa: &Isa, from: *const T, to: &Operand, tile: &[Span]) {
    let convert: unsafe fn(&Isa, *const T, *mut u8, Plane) = with_stored!(to.dtype, E => scatter_plane::<E, T>);
    // SAFETY: by this function's contract.
    let visit = |start, plane, position| unsafe { convert(isa, from.add(position), start, plane) };
    planes_of(to, tile, &visit);
}

/// # Safety
/// As for [`gather`].
unsafe fn gather_plane<E: Stored, T: Real>(isa: &Isa, start: *mut u8, Plane { rows, row }: Plane, to: *mut T) {
    let distinct_rows = if rows.stride == 0 { 1 } else { rows.len };
    let each_row = (0..distinct_rows).map(move |index| (rows.at(start, index), to.wrapping_add(index * row.len)));
    // SAFETY: every index is within the plane, and a repeated number overruns its row by less than `OVERRUN`.
    unsafe {
        let read = |from: *mut u8| from.cast::<E>().read_unaligned().to::<T>();
        // With AVX-512, the compiler would turn the other loops into scatters and gathers, which are slow.
        if row.stride == size_of::<E>() as isize {
            isa.widest(
                #[inline(always)]
                move || {
                    for (from, to) in each_row {
                        (0..row.len).for_each(|at| to.add(at).write(read(from.add(at * size_of::<E>()))));
                    }
                },
            );
        } else {
            isa.vectorized(
                #[inline(always)]
                move || {
                    for (from, to) in each_row {
                        if row.stride == 0 {
                            let repeated = [read(from); OVERRUN];
                            (0..row.len)
                                .step_by(OVERRUN)
                                .for_each(|at| to.add(at).cast::<[T; OVERRUN]>().write(repeated));
                        } else {
                            (0..row.len).for_each(|at| to.add(at).write(read(row.at(from, at))));
                        }
                    }
                },
            );
        }
        // Equal rows are copied in ever longer stretches.
        let (mut done, all) = (distinct_rows * row.len, rows.len * row.len);
        while done < all {
            to.add(done).copy_from_nonoverlapping(to, done.min(all - done));
            done *= 2;
        }
    }
}

/// # Safety
/// As for [`scatter`].
unsafe fn scatter_plane<E: Stored, T: Real>(isa: &Isa, from: *const T, start: *mut u8, Plane { rows, row }: Plane) {
    let each_row = (0..rows.len).map(move |index| (from.wrapping_add(index * row.len), rows.at(start, index)));
    // SAFETY: every index is within the plane.
    unsafe {
        let write = |from: *const T, to: *mut u8| to.cast::<E>().write_unaligned(E::from_f64(from.read().into()));
        if row.stride == size_of::<E>() as isize {
            isa.widest(
                #[inline(always)]
                move || {
                    for (from, to) in each_row {
                        (0..row.len).for_each(|at| write(from.add(at), to.add(at * size_of::<E>())));
                    }
                },
            );
        } else {
            each_row.for_each(|(from, to)| (0..row.len).for_each(|at| write(from.add(at), row.at(to, at))));
        }
    }
}
