//! One SIMD loop for each op, and for each pair of short ops, compiled for every instruction set.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::slice;

use super::isa::with_vectors;
use super::{Granule, Isa};
use crate::math::{Float, LaneFunction, Lanes, Op, Real, Vectors, Visitor, functions};

#[derive(Clone, Copy)]
pub struct OpArgument<T> {
    pub start: *const T,
    /// Whether it is one float for all samples.
    pub uniform: bool,
}

pub struct OpArguments<T> {
    pub operands: [OpArgument<T>; 3],
    pub result: *mut T,
    pub len: usize,
    /// As many floats to fetch into the cache meanwhile. Any address will do.
    pub upcoming: *const T,
}

#[derive(Clone, Copy)]
pub struct OpLoop<T>(unsafe fn(&Isa, &OpArguments<T>));

/// `Outer(Inner(x, y), z)`, or `Outer(z, Inner(x, y))`. Each op rounds as it would alone.
struct Pair<Inner, Outer, const INNER_IS_LEFT: bool>(PhantomData<(Inner, Outer)>);

impl<Inner: LaneFunction, Outer: LaneFunction, const INNER_IS_LEFT: bool> LaneFunction
    for Pair<Inner, Outer, INNER_IS_LEFT>
{
    const ARITY: usize = Inner::ARITY + Outer::ARITY - 1;

    #[inline(always)]
    fn apply<L: Lanes>(operands: [Float<L>; 3]) -> Float<L> {
        let (inner, other) = (Inner::apply(operands), operands[Inner::ARITY]);
        Outer::apply(if INNER_IS_LEFT { [inner, other, other] } else { [other, inner, other] })
    }
}

impl<T: Real> OpLoop<T> {
    pub fn of(op: Op) -> Self {
        struct Pick<T>(PhantomData<T>);
        impl<T: Real> Visitor for Pick<T> {
            type Output = OpLoop<T>;
            fn visit<F: LaneFunction>(self) -> OpLoop<T> {
                OpLoop::applying::<F>()
            }
        }
        op.visit(Pick(PhantomData))
    }

    /// One loop for two ops that are short enough to be bound by their stores. It takes the inner op's
    /// operands, then the outer one's other operand.
    pub fn of_pair(inner: Op, outer: Op, inner_is_left: bool) -> Option<Self> {
        use functions::{Abs, Add, Div, Mul, Sqrt, Sub};
        fn around<T: Real, Inner: LaneFunction>(outer: Op, inner_is_left: bool) -> Option<OpLoop<T>> {
            Some(match (outer, inner_is_left) {
                (Op::Add, _) => OpLoop::applying::<Pair<Inner, Add, true>>(),
                (Op::Mul, _) => OpLoop::applying::<Pair<Inner, Mul, true>>(),
                (Op::Sub, true) => OpLoop::applying::<Pair<Inner, Sub, true>>(),
                (Op::Sub, false) => OpLoop::applying::<Pair<Inner, Sub, false>>(),
                (Op::Div, true) => OpLoop::applying::<Pair<Inner, Div, true>>(),
                (Op::Div, false) => OpLoop::applying::<Pair<Inner, Div, false>>(),
                (Op::Abs, _) => OpLoop::applying::<Pair<Inner, Abs, true>>(),
                (Op::Sqrt, _) => OpLoop::applying::<Pair<Inner, Sqrt, true>>(),
                _ => return None,
            })
        }
        match inner {
            Op::Add => around::<T, Add>(outer, inner_is_left),
            Op::Sub => around::<T, Sub>(outer, inner_is_left),
            Op::Mul => around::<T, Mul>(outer, inner_is_left),
            Op::Div => around::<T, Div>(outer, inner_is_left),
            Op::Abs => around::<T, Abs>(outer, inner_is_left),
            Op::Sqrt => around::<T, Sqrt>(outer, inner_is_left),
            _ => None,
        }
    }

    fn applying<F: LaneFunction>() -> Self {
        // SAFETY: this is only called by `run`, which has the same contract.
        Self(|isa, arguments| with_vectors!(isa.unit, T, vectors => unsafe { apply::<T, _, F>(vectors, arguments) }))
    }

    pub fn granule(isa: &Isa) -> Granule {
        Granule::new(2 * isa.lanes(T::PRECISION))
    }

    /// # Safety
    /// `len` is a multiple of the granule. The result, and each operand that the op takes and that is
    /// not uniform, has that many floats. The result may be an operand, but overlaps none in part.
    #[inline]
    pub unsafe fn run(self, isa: &Isa, arguments: &OpArguments<T>) {
        // SAFETY: by this function's contract.
        unsafe { self.0(isa, arguments) }
    }
}

/// # Safety
/// As for [`OpLoop::run`].
#[inline(always)]
unsafe fn apply<T: Real, V: Vectors<Real = T>, F: LaneFunction>(
    lanes: V,
    &OpArguments { ref operands, result, len, upcoming }: &OpArguments<T>,
) {
    let width = V::LEN;
    // A uniform operand is a vector that is read again and again, so that one loop serves all cases.
    let mut repeated = [[T::default(); 2 * Isa::WIDEST / size_of::<f32>()]; 3];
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
    for first in (0..len / width).map(|step| step * width) {
        let mut values = [Float(lanes, lanes.float(T::default())); 3];
        for (value, (at, step)) in values.iter_mut().zip(&mut cursors).take(F::ARITY) {
            // SAFETY: the cursor has moved fewer than `len` floats, in whole steps.
            value.1 = lanes.load(unsafe { slice::from_raw_parts(*at, width) });
            *at = at.wrapping_add(*step);
        }
        (0..width.div_ceil(T::PER_LINE)).for_each(|line| prefetch(upcoming.wrapping_add(first + line * T::PER_LINE)));
        // SAFETY: the result has `len` floats, and the operands' borrows have ended.
        lanes.store(F::apply(values).1, unsafe { slice::from_raw_parts_mut(result.add(first), width) });
    }
}

#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
