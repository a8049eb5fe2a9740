//! Moves a tile's numbers between an array and the slots.

#![allow(unsafe_code)]

mod convert;
#[cfg(target_arch = "x86_64")]
mod dense;
mod transpose;

pub use convert::{OVERRUN, gather, merge_pair, read, repeat, scatter, split_pair};
pub use transpose::RowMajor;
