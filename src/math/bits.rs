//! Functions of the bits of floats, and of the whole numbers that floats hold.
//!
//! A *word* is half of a lane. A whole number that fills a lane is worked on as two floats, one for each word.

use super::{Float, Lanes, Precision, Real, Rounding};

const fn word_bits<L: Lanes>() -> u32 {
    L::Real::PRECISION.bits() / 2
}

const fn word<L: Lanes>() -> f64 {
    (1_u64 << word_bits::<L>()) as f64
}

/// From here to twice this, the floats are the whole numbers, and the bits count them.
const fn counting<L: Lanes>() -> f64 {
    1.0 / L::Real::PRECISION.epsilon()
}

/// Of whole numbers of either sign that are at most a quarter of [`counting`].
#[inline(always)]
fn and_of_small<L: Lanes>(x: Float<L>, y: Float<L>) -> Float<L> {
    (x.to_int() & y.to_int()).to_float()
}

/// NaN unless both are whole, and too small to have lost a bit to rounding.
#[inline(always)]
pub fn and<L: Lanes>(x: Float<L>, y: Float<L>) -> Float<L> {
    let x_high = (x * (1.0 / word::<L>())).round(Rounding::Down);
    let y_high = (y * (1.0 / word::<L>())).round(Rounding::Down);
    let low = and_of_small(x_high.mul_add(-word::<L>(), x), y_high.mul_add(-word::<L>(), y));
    let are_whole = x.round(Rounding::Down).eq(x) & y.round(Rounding::Down).eq(y);
    let are_small = x.abs().lt(2.0 * counting::<L>()) & y.abs().lt(2.0 * counting::<L>());
    (are_whole & are_small).select(and_of_small(x_high, y_high).mul_add(word::<L>(), low), f64::NAN)
}

/// The signed integer with the lane's bits, less its [`low_word`].
#[inline(always)]
pub fn high_word<L: Lanes>(raw: Float<L>) -> Float<L> {
    let biased = raw.constant((counting::<L>() + word::<L>() / 2.0) * word::<L>());
    (raw.bits().shift_right_unsigned(word_bits::<L>()) ^ biased.bits()).as_float() - biased
}

#[inline(always)]
pub fn low_word<L: Lanes>(raw: Float<L>) -> Float<L> {
    let (zero, mask) = (raw.constant(counting::<L>()), raw.bits().repeating((1 << word_bits::<L>()) - 1));
    ((raw.bits() & mask) | zero.bits()).as_float() - zero
}

/// A lane with the bits of `high + low`, which wrap. `high` is a multiple of a word.
#[inline(always)]
pub fn joined_words<L: Lanes>(high: Float<L>, low: Float<L>) -> Float<L> {
    let high_bits = (high + 1.5 * counting::<L>() * word::<L>()).bits() << word_bits::<L>();
    (high_bits + low.to_int()).as_float()
}

/// The power of two that brings a positive normal number to at least 2 and below 4.
#[inline(always)]
pub fn unit<L: Lanes>(x: Float<L>) -> Float<L> {
    let exponent_field = x.constant(f64::INFINITY).bits();
    (exponent_field - (x.bits() & exponent_field)).as_float()
}

/// The nearest float32.
#[inline(always)]
pub fn narrow<L: Lanes>(x: Float<L>) -> Float<L> {
    const PAST_LARGEST: f64 = 2.0 * (1_u128 << 127) as f64;
    const TO_OVERFLOW: f64 = f64::from_bits((1023 + 1024 - 128) << 52);
    if L::Real::PRECISION == Precision::F32 {
        return x;
    }
    let power = (x.bits() & x.constant(f64::INFINITY).bits()).as_float();
    // Its last place in float64 is that of `x` in float32.
    let shifter = power.at_least(Precision::F32.smallest_normal()).at_most(PAST_LARGEST) * f64::from(1 << 29);
    (((x.abs() + shifter) - shifter) * TO_OVERFLOW * (1.0 / TO_OVERFLOW)).flip_sign(x.bits())
}
