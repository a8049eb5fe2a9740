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

/// Where a subnormal compares as zero, it may be chosen in error, so it must become zero too.
#[inline(always)]
pub fn flushed<L: Lanes>(chosen: Float<L>) -> Float<L> {
    if chosen.0.may_flush() { chosen * 1.0 } else { chosen }
}

#[inline(always)]
pub fn min<L: Lanes>(a: Float<L>, b: Float<L>) -> Float<L> {
    flushed(b.eq(b).select(a.at_most(b), b))
}

#[inline(always)]
pub fn max<L: Lanes>(a: Float<L>, b: Float<L>) -> Float<L> {
    flushed(b.eq(b).select(a.at_least(b), b))
}

#[inline(always)]
pub fn sign<L: Lanes>(x: Float<L>) -> Float<L> {
    x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, flushed(x.abs())))
}

#[inline(always)]
pub fn heaviside<L: Lanes>(x: Float<L>, at_zero: Float<L>) -> Float<L> {
    x.eq(0.0).select(at_zero, x.gt(0.0).select(1.0, x.lt(0.0).select(0.0, x)))
}
