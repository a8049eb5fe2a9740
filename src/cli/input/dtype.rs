//! NumPy's types of numbers, from their bytes.

use npyz::{DType, Endianness, TypeChar};

/// Appends the numbers that start every `step` bytes.
type Decode = fn(bytes: &[u8], step: usize, to: &mut Vec<f64>);

#[derive(Clone, Copy)]
pub struct Scalar {
    pub decode: Decode,
    /// Of the number at the start, with every digit that it has.
    pub text: fn(&[u8]) -> String,
}

impl Scalar {
    /// None for text, dates, complex numbers and objects.
    pub fn of(dtype: &DType) -> Option<Self> {
        macro_rules! scalar {
            ($type:ty, $from:ident, $widen:expr) => {{
                fn first(bytes: &[u8]) -> $type {
                    <$type>::$from(*bytes.first_chunk().expect("a row holds all its fields"))
                }
                let decode: Decode = |bytes, step, to| to.extend(bytes.chunks(step).map(first).map($widen));
                Self { decode, text: |bytes| first(bytes).to_string() }
            }};
        }
        let DType::Plain(plain) = dtype else { return None };
        macro_rules! either_end {
            ($type:ty) => {
                either_end!($type, |value| value as f64)
            };
            ($type:ty, $widen:expr) => {
                match plain.endianness() {
                    Endianness::Big => scalar!($type, from_be_bytes, $widen),
                    _ => scalar!($type, from_le_bytes, $widen),
                }
            };
        }
        Some(match (plain.type_char(), plain.size_field()) {
            (TypeChar::Float, 2) => either_end!(half::f16, f64::from),
            (TypeChar::Float, 4) => either_end!(f32),
            (TypeChar::Float, 8) => either_end!(f64, f64::from),
            (TypeChar::Int, 1) => either_end!(i8),
            (TypeChar::Int, 2) => either_end!(i16),
            (TypeChar::Int, 4) => either_end!(i32),
            (TypeChar::Int, 8) => either_end!(i64),
            (TypeChar::Uint | TypeChar::Bool, 1) => either_end!(u8),
            (TypeChar::Uint, 2) => either_end!(u16),
            (TypeChar::Uint, 4) => either_end!(u32),
            (TypeChar::Uint, 8) => either_end!(u64),
            _ => return None,
        })
    }
}
