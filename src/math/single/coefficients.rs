//! Written by `scripts/coefficients.py`; edit that script, not this file.
//! Polynomials list their lowest coefficient first.

#![allow(clippy::excessive_precision, clippy::approx_constant)]

/// `e^r = 1 + r·P(r)` for |r| ≤ ln(2)/2, to 23.4 bits.
pub const EXP: [f32; 5] = [9.99999702e-01, 4.99991477e-01, 1.66676372e-01, 4.18980941e-02, 8.29028618e-03];

/// `2^r = 1 + r·P(r)` for |r| ≤ 1/2, to 25.9 bits.
pub const EXP2: [f32; 6] =
    [6.93147182e-01, 2.40226477e-01, 5.55033237e-02, 9.61843785e-03, 1.33989006e-03, 1.53533532e-04];

/// `e^r - 1 = r + r²·P(r)` for |r| ≤ ln(2)/2, to 25.8 bits.
pub const EXPM1: [f32; 5] = [4.99999970e-01, 1.66665435e-01, 4.16672006e-02, 8.36653821e-03, 1.38825143e-03];

/// `2·atanh(s) = 2s + s³·P(s²)` for |s| ≤ 3 - √8, to 30.2 bits.
pub const LOG: [f32; 3] = [6.66667759e-01, 3.99775863e-01, 2.98706353e-01];

/// 2/ln(2).
pub const LOG2_SLOPE: [f32; 1] = [2.88539004e+00];

/// `2·atanh(s)/ln(2) = LOG2_SLOPE·s + s·P(s²)` for |s| ≤ 3 - √8, to 31.8 bits.
pub const LOG2: [f32; 5] = [3.85314110e-08, 9.61796701e-01, 5.77083588e-01, 4.11672831e-01, 3.40727866e-01];

/// `sin(r) = r + r³·P(r²)` for |r| ≤ π/2, to 27.0 bits.
pub const SIN: [f32; 4] = [-1.66666597e-01, 8.33306648e-03, -1.98094320e-04, 2.60512093e-06];

/// `tan(r) = r + r³·P(r²)` for |r| ≤ π/4, to 25.6 bits.
pub const TAN: [f32; 6] =
    [3.33331406e-01, 1.33392274e-01, 5.33752702e-02, 2.45604534e-02, 2.90821795e-03, 9.51217767e-03];

/// `asin(s) = s + s³·P(s²)` for |s| ≤ 1/2, to 27.6 bits.
pub const ASIN: [f32; 5] = [1.66667521e-01, 7.49530941e-02, 4.54691723e-02, 2.41846517e-02, 4.21585292e-02];

/// `atan(t) = t + t³·P(t²)` for |t| ≤ 1, to 25.6 bits.
pub const ATAN: [f32; 8] = [
    -3.33331525e-01,
    1.99937671e-01,
    -1.42109990e-01,
    1.06657527e-01,
    -7.55161345e-02,
    4.32040319e-02,
    -1.63626727e-02,
    2.91927019e-03,
];

/// `acos(a) = √(1 - a)·(π/2 + a·P(a))` for 0 ≤ a ≤ 1, to 25.8 bits.
pub const ACOS: [f32; 7] = [
    -2.14600310e-01,
    8.89923871e-02,
    -5.02320826e-02,
    3.10248677e-02,
    -1.72551721e-02,
    6.77808328e-03,
    -1.29060261e-03,
];

/// `∛m = P(m)` for √½ ≤ m ≤ √2, to 13.7 bits.
pub const CBRT: [f32; 4] = [4.92512286e-01, 7.39708543e-01, -2.90368825e-01, 5.82172498e-02];

/// `erf(a) = a + a·P(a²)` for |a| ≤ 1, to 26.6 bits.
pub const ERF_NEAR: [f32; 7] =
    [1.28379166e-01, -3.76126260e-01, 1.12835936e-01, -2.68541072e-02, 5.18881483e-03, -8.01405578e-04, 7.86565506e-05];

/// `erf(1 + t) = 1 - 2^P(t)` for 0 ≤ t ≤ 3, to 27.2 bits.
pub const ERF_FAR: [f32; 7] = [
    -2.66841674e+00,
    -3.80722117e+00,
    -1.21640563e+00,
    -5.96765690e-02,
    1.38987852e-02,
    -2.33563944e-03,
    1.83289172e-04,
];

/// `(1 + 2a)·e^(a²)·erfc(a) = 1 + t·P(t)` for t = a/(a + 2) and 0 ≤ a ≤ 10.1, to 25.7 bits.
pub const ERFC: [f32; 10] = [
    1.74323988e+00,
    -3.28368950e+00,
    1.66916203e+00,
    5.54855645e-01,
    -4.90740418e-01,
    3.47980745e-02,
    -6.13244712e-01,
    7.98570752e-01,
    -3.08694124e-01,
    2.40476262e-02,
];

/// ln(2); a whole number up to 512 times the first part is exact.
pub const LN_2_PARTS: [f32; 2] = [6.93145752e-01, 1.42860677e-06];

/// log10(2), split in the same way.
pub const LOG10_2_PARTS: [f32; 2] = [3.01025391e-01, 4.60503861e-06];

/// π to 72 bits.
pub const PI_PARTS: [f32; 3] = [3.14159250e+00, 1.50995788e-07, 1.07806051e-14];

/// The bits of 1/π, starting with the word before the point.
pub const INVERSE_PI_WORDS: [u32; 8] =
    [0x00000000, 0x517cc1b7, 0x27220a94, 0xfe13abe8, 0xfa9a6ee0, 0x6db14acc, 0x9e21c820, 0xff28b1d5];
