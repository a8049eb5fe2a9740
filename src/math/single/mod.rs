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
