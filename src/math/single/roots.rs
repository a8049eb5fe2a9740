//! The cube root and the hypotenuse.

use super::coefficients::CBRT;
use super::log::split;
use super::{ROUNDER, two_to};
use crate::math::{Float, Single};

/// With `|x| = m·2^(3k + j)` and `j` from -1 to 1: a 13-bit guess at `∛(m·2^j)`, one Newton step,
/// and a factor 2^k.
#[inline(always)]
pub fn cbrt<L: Single>(x: Float<L>) -> Float<L> {
    const CBRT_2: f32 = 1.259_921;
    let a = x.abs();
    let (m, e) = split(a);
    let rounded = e.mul_add(1.0 / 3.0, ROUNDER + 127.0);
    let j = (rounded - (ROUNDER + 127.0)).mul_add(-3.0, e);
    let cube = m * j.polynomial([1.0, 0.75, 0.25]);
    let guess = m.polynomial(CBRT) * j.lt(0.0).select(1.0 / CBRT_2, j.gt(0.0).select(CBRT_2, 1.0));
    let square = guess * guess;
    let root = guess - square.mul_add(guess, -cube) / (square * 3.0);
    let magnitude = root * (rounded.bits() << 23).as_float();
    (a.gt(0.0) & a.lt(f32::INFINITY)).select(magnitude.flip_sign(x.bits()), x)
}

/// `√(x² + y²)`, scaled by a power of two so that the squares neither overflow nor vanish.
#[inline(always)]
pub fn hypot<L: Single>(x: Float<L>, y: Float<L>) -> Float<L> {
    let (a, b) = (x.abs(), y.abs());
    let larger = a.at_least(b);
    let up = larger.lt(two_to(-40)).select(two_to(100), 1.0);
    let factor = larger.gt(two_to(40)).select(two_to(-80), up);
    let (u, v) = (a * factor, b * factor);
    let length = u.mul_add(u, v * v).sqrt() / factor;
    (a.eq(f32::INFINITY) | b.eq(f32::INFINITY)).select(f32::INFINITY, length)
}
