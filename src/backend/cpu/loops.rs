//! One SIMD loop for each op, compiled ahead of time for every instruction set.

#![allow(unsafe_code)]

use std::slice;

use fearless_simd::{Simd, dispatch};

use super::Isa;
use crate::math::{Float, LaneFunction, Lanes, Op, VectorPair, Visitor};

#[derive(Clone, Copy)]
pub struct Operand {
    pub start: *const f32,
    /// Whether it is one float for all samples.
    pub uniform: bool,
}

#[derive(Clone, Copy)]
pub struct Loop(unsafe fn(&Isa, &[Operand; 3], *mut f32, usize));

impl Loop {
    pub fn of(op: Op) -> Self {
        struct Pick;
        impl Visitor for Pick {
            type Output = Loop;
            fn visit<F: LaneFunction>(self) -> Loop {
                Loop::applying::<F>()
            }
        }
        op.visit(Pick)
    }

    fn applying<F: LaneFunction>() -> Self {
        // SAFETY: this is only called by `run`, which has the same contract.
        Self(
            |isa, operands, result, len| dispatch!(isa.level, simd => unsafe { apply::<_, F>(simd, operands, result, len) }),
        )
    }

    /// What a loop's length is a multiple of.
    pub fn granule(isa: &Isa) -> usize {
        2 * isa.lanes
    }

    /// # Safety
    /// `len` is a multiple of the granule. The result, and each operand that the op takes and that is
    /// not uniform, has that many floats. The result may be an operand, but overlaps none in part.
    #[inline]
    pub unsafe fn run(self, isa: &Isa, operands: &[Operand; 3], result: *mut f32, len: usize) {
        // SAFETY: by this function's contract.
        unsafe { self.0(isa, operands, result, len) }
    }
}

/// # Safety
/// As for [`Loop::run`].
#[inline(always)]
unsafe fn apply<S: Simd, F: LaneFunction>(simd: S, operands: &[Operand; 3], mut result: *mut f32, len: usize) {
    let (lanes, width) = (VectorPair(simd), VectorPair::<S>::LEN);
    // A uniform operand is a vector that is read again and again, so that one loop serves all cases.
    let mut repeated = [[0.0; 2 * Isa::WIDEST]; 3];
    let mut cursors = [(operands[0].start, width); 3];
    for ((cursor, operand), repeated) in cursors.iter_mut().zip(operands).zip(&mut repeated).take(F::ARITY) {
        *cursor = if operand.uniform {
            // SAFETY: a uniform operand is one float.
            lanes.store(lanes.float(unsafe { *operand.start }), &mut repeated[..width]);
            (repeated.as_ptr(), 0)
        } else {
            (operand.start, width)
        };
    }
    for _ in 0..len / width {
        let mut values = [Float(lanes, lanes.float(0.0)); 3];
        for (value, (at, step)) in values.iter_mut().zip(&mut cursors).take(F::ARITY) {
            // SAFETY: the cursor has moved fewer than `len` floats, in whole steps.
            value.1 = lanes.load(unsafe { slice::from_raw_parts(*at, width) });
            *at = at.wrapping_add(*step);
        }
        // SAFETY: so has the result's, and the operands' borrows have ended.
        lanes.store(F::apply(values).1, unsafe { slice::from_raw_parts_mut(result, width) });
        result = result.wrapping_add(width);
    }
}
