//! Trigonometry of angles from 2^17 up, by Payne and Hanek's reduction: only the bits of 1/π near
//! the angle's exponent affect its fraction of a turn.

use super::coefficients::{INVERSE_PI_WORDS, PI_PARTS};
use super::trig::{sin_reduced, tan_reduced};
use super::{FRACTION_BITS, two_to};
use crate::math::{Float, Int, Single};

const QUARTER_TURN: i32 = 1 << 30;

/// Word `offset / 32 + skip` of 1/π, picked without a gather.
#[inline(always)]
fn word<L: Single>(offset: Int<L>, skip: usize) -> Int<L> {
    let mut word = offset.constant(INVERSE_PI_WORDS[skip] as i32);
    let mut index = 1;
    while index <= 4 {
        let reached = (offset.constant(32 * index as i32 - 1) - offset) >> 31;
        let change = INVERSE_PI_WORDS[skip + index - 1] ^ INVERSE_PI_WORDS[skip + index];
        word = word ^ (reached & change as i32);
        index += 1;
    }
    word
}

/// The 32 bits that start `count` bits into `high` and run on into `low`.
#[inline(always)]
fn funnel<L: Single>(high: Int<L>, low: Int<L>, count: Int<L>) -> Int<L> {
    high.shift_left_by(count) | low.shift_right_by(1).shift_right_by(count ^ 31)
}

/// One step of long multiplication: 24 bits times a byte, plus the carry, fits a lane.
#[inline(always)]
fn carry<L: Single>(below: Int<L>, digits: Int<L>, byte: Int<L>) -> Int<L> {
    (digits * (byte & 0xff) + below).shift_right_by(8)
}

/// The fraction of `|x| / 2π`, as the high and low words of a 64-bit fixed-point number.
#[inline(always)]
fn turns<L: Single>(x: Float<L>) -> (Int<L>, Int<L>) {
    let digits = (x.bits() & FRACTION_BITS) | (1 << 23);
    // |x| / 2π = digits · 2^(exponent - 151) / π, and the table starts 32 bits before the point.
    let offset = (x.abs().bits() >> 23) - (151 - 32);
    let count = offset & 31;
    let words = [word(offset, 0), word(offset, 1), word(offset, 2), word(offset, 3)];
    let top = funnel(words[0], words[1], count);
    let middle = funnel(words[1], words[2], count);
    let bottom = funnel(words[2], words[3], count);

    let none = digits.constant(0);
    let into_low = carry(carry(carry(none, digits, bottom >> 8), digits, bottom >> 16), digits, bottom >> 24);
    let halfway = carry(carry(into_low, digits, middle), digits, middle >> 8);
    let into_high = carry(carry(halfway, digits, middle >> 16), digits, middle >> 24);
    (digits * top + into_high, digits * middle + into_low)
}

/// A signed fraction of a turn in radians, as a float and its error.
#[inline(always)]
fn radians<L: Single>(high: Int<L>, low: Int<L>) -> (Float<L>, Float<L>) {
    let coarse = (high & !0xff).to_float();
    let medium = (((high & 0xff) << 16) | low.shift_right_by(16)).to_float() * two_to(-16);
    let sum = coarse + medium;
    let rest = (low & 0xffff).to_float().mul_add(two_to(-32), (coarse - sum) + medium);
    let (unit, unit_error) = (PI_PARTS[0] * two_to(-31), PI_PARTS[1] * two_to(-31));
    let small = sum.mul_add(unit_error, rest * unit);
    let r = sum.mul_add(unit, small);
    (r, sum.exact_mul_add(unit, -r) + small)
}

#[inline(always)]
fn sin_of_turns<L: Single>(high: Int<L>, low: Int<L>) -> Float<L> {
    let (r, _) = radians((high << 1) >> 1, low);
    sin_reduced(r).flip_sign(high + QUARTER_TURN)
}

#[inline(always)]
pub fn sin<L: Single>(x: Float<L>) -> Float<L> {
    let (high, low) = turns(x);
    sin_of_turns(high, low).flip_sign(x.bits())
}

#[inline(always)]
pub fn cos<L: Single>(x: Float<L>) -> Float<L> {
    let (high, low) = turns(x);
    sin_of_turns(high + QUARTER_TURN, low)
}

#[inline(always)]
pub fn tan<L: Single>(x: Float<L>) -> Float<L> {
    let (high, low) = turns(x);
    let (r, error) = radians((high << 2) >> 2, low);
    let odd = ((high + QUARTER_TURN / 2) << 1).is_negative();
    tan_reduced(r, error, odd).flip_sign(x.bits())
}
