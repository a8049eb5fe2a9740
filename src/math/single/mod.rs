//! The functions whose methods and coefficients are those of float32.

mod coefficients;
pub mod erf;
pub mod exp;
pub mod huge_angle;
pub mod hyperbolic;
pub mod inverse_trig;
pub mod log;
pub mod modulo;
pub mod pow;
pub mod roots;
pub mod trig;

/// Adding this to a float below 2^22 in magnitude leaves the nearest whole number in its low bits.
const ROUNDER: f32 = 12_582_912.0;
const EXPONENT_BITS: i32 = 0x7f80_0000;
const FRACTION_BITS: i32 = 0x007f_ffff;

/// 2^n, for a normal result.
const fn two_to(n: i32) -> f32 {
    f32::from_bits(((n + 127) as u32) << 23)
}
