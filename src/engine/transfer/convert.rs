//! Moves a tile between an array of any type and layout, and adjacent floats.

use crate::engine::Isa;
use crate::engine::dtype::{Stored, with_transferred};
use crate::engine::operand::Strided;
use crate::engine::region::{Span, volume};
use crate::engine::view::{Run, Runs};
use crate::math::Real;

/// The floats past its end that a gather may write. A short row is then one store, and no loop.
pub const OVERRUN: usize = 8;

/// A column of so many floats is copied sooner than a vector loop is set up.
const SHORT: usize = 128;

const ONE: Run = Run { len: 1, stride: 0 };

/// The two innermost runs of a tile.
#[derive(Clone, Copy)]
struct Plane {
    rows: Run,
    row: Run,
}

/// Calls `visit` with the address of each plane, and the position of its first number in the tile.
#[inline(always)]
fn planes_of(operand: &impl Strided, tile: &[Span], visit: &impl Fn(*mut u8, Plane, usize)) {
    if let [span] = tile {
        return visit(
            operand.at(tile),
            Plane { rows: ONE, row: Run { len: span.len, stride: operand.stride_along(0) } },
            0,
        );
    }
    let mut runs = Runs::new();
    operand.list_runs(tile, &mut runs);
    for_each_plane(operand.at(tile), &runs, 0, visit);
}

fn for_each_plane(start: *mut u8, runs: &[Run], position: usize, visit: &impl Fn(*mut u8, Plane, usize)) {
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
pub unsafe fn read<T: Real>(from: &impl Strided, tile: &[Span]) -> T {
    // SAFETY: by this function's contract.
    with_transferred!(from.dtype(), E => unsafe { from.at(tile).cast::<E>().read_unaligned().to() })
}

/// # Safety
/// `to` has room for `len` floats and [`OVERRUN`] more.
#[inline(always)]
pub unsafe fn repeat<T: Real>(value: T, to: *mut T, len: usize) {
    // SAFETY: by this function's contract.
    (0..len).step_by(OVERRUN).for_each(|at| unsafe { to.add(at).cast::<[T; OVERRUN]>().write([value; OVERRUN]) });
}

/// # Safety
/// The operand has the tile's numbers. `to` has room for them and [`OVERRUN`] more, and overlaps none of them.
#[inline]
pub unsafe fn gather<T: Real, A: Strided>(isa: &Isa, from: &A, tile: &[Span], to: *mut T) {
    if A::HAS_ONE_LOOP && tile[0].len <= SHORT && from.is_of::<T>() {
        let (start, run) = (from.at(tile), Run { len: tile[0].len, stride: from.stride_along(0) });
        // SAFETY: by this function's contract.
        return (0..run.len).for_each(|at| unsafe { to.add(at).write(run.at(start, at).cast::<T>().read()) });
    }
    let convert: unsafe fn(&Isa, *mut u8, Plane, *mut T) = with_transferred!(from.dtype(), E => gather_plane::<E, T>);
    // SAFETY: by this function's contract. The planes come in order, so each overwrites what the last overran.
    let visit = |start, plane, position| unsafe { convert(isa, start, plane, to.add(position)) };
    planes_of(from, tile, &visit);
}

/// # Safety
/// The tile's numbers of the operand are the caller's to write. `from` has as many floats, and overlaps none of them.
#[inline]
pub unsafe fn scatter<T: Real>(isa: &Isa, from: *const T, to: &impl Strided, tile: &[Span]) {
    let convert: unsafe fn(&Isa, *const T, *mut u8, Plane) = with_transferred!(to.dtype(), E => scatter_plane::<E, T>);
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
                            repeat(read(from), to, row.len);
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
        let write = |from: *const T, to: *mut u8| to.cast::<E>().write_unaligned(E::from_lane(from.read()));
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

/// # Safety
/// The operand is the first of two whose native floats alternate in the tile, and both can be read. Each column has room for the
/// tile, and overlaps nothing else.
pub unsafe fn split_pair<T: Real>(isa: &Isa, first: &impl Strided, tile: &[Span], columns: [*mut T; 2]) {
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
        if first.dtype().bytes() == size_of::<f32>() {
            of::<f32, T>(isa, from.cast(), len, columns)
        } else {
            of::<f64, T>(isa, from.cast(), len, columns)
        }
    }
}

/// # Safety
/// As for [`split_pair`], where the operands are the caller's to write and the columns hold the tile.
pub unsafe fn merge_pair<T: Real>(isa: &Isa, columns: [*mut T; 2], first: &impl Strided, tile: &[Span]) {
    unsafe fn of<E: Stored, T: Real>(isa: &Isa, [even, odd]: [*mut T; 2], to: *mut [E; 2], len: usize) {
        // SAFETY: by the outer function's contract.
        let step = move |at| unsafe {
            to.add(at).write_unaligned([E::from_lane(even.add(at).read()), E::from_lane(odd.add(at).read())])
        };
        isa.widest(
            #[inline(always)]
            || (0..len).for_each(step),
        );
    }
    let (to, len) = (first.at(tile), volume(tile));
    // SAFETY: by this function's contract.
    unsafe {
        if first.dtype().bytes() == size_of::<f32>() {
            of::<f32, T>(isa, columns, to.cast(), len)
        } else {
            of::<f64, T>(isa, columns, to.cast(), len)
        }
    }
}
