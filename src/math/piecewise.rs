//! Functions that choose among their arguments. Each of them but `choose` passes NaN on.

use super::{Float, Lanes, Mask};

#[inline(always)]
pub fn indicator<L: Lanes>(mask: Mask<L>) -> Float<L> {
    mask.select(1.0, 0.0)
}

/// Any value but zero is true, NaN included.
#[inline(always)]
pub fn choose<L: Lanes>(condition: Float<L>, yes: Float<L>, no: Float<L>) -> Float<L> {
    condition.eq(0.0).select(no, yes)
}

#[inline(always)]
pub fn min<L: Lanes>(a: Float<L>, b: Float<L>) -> Float<L> {
    b.eq(b).select(a.at_most(b), b)
}

#[inline(always)]
pub fn max<L: Lanes>(a: Float<L>, b: Float<L>) -> Float<L> {
    b.eq(b).select(a.at_least(b), b)
}

#[inline(always)]
pub fn sign<L: Lanes>(x: Float<L>) -> Float<L> {
    x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, x.abs()))
}

#[inline(always)]
pub fn heaviside<L: Lanes>(x: Float<L>, at_zero: Float<L>) -> Float<L> {
    x.eq(0.0).select(at_zero, x.gt(0.0).select(1.0, x.lt(0.0).select(0.0, x)))
}
