//! A fixed piece of work like a setup, whose time says how fast the machine is at the moment.
//!
//! A neighbour on the same core can slow scalar code by two thirds for many seconds, and so for a whole run. No
//! interval from that run's own rounds can show it.

use std::collections::BTreeMap;
use std::hint::black_box;

use super::measure::Harness;
use super::record::Cell;
use super::statistics::median;

const REPEATS: usize = 5;
/// A neighbour explains no more than this. The limit also keeps a slower build from excusing itself.
const LARGEST_CORRECTION: f64 = 2.0;

/// In seconds. Records are compared by it, so the work must never change.
pub fn time(harness: &dyn Harness) -> f64 {
    let once = |_| {
        let start = harness.now();
        let mut names = BTreeMap::new();
        for number in 0..64_u32 {
            names.insert(black_box(number.wrapping_mul(0x9e37_79b1)).to_string(), vec![number; 4]);
        }
        drop(black_box(names));
        (harness.now() - start).max(1) as f64 / 1e9
    };
    median((0..REPEATS).map(once))
}

/// The factor that brings the new cell's setup time to the speed that the machine had for the old one.
pub fn correction(old: &Cell, new: &Cell) -> f64 {
    let [old, new] = [old, new].map(|cell| cell.yardstick_s.filter(|_| !cell.setup_repeats().is_empty()));
    old.zip(new).map_or(1.0, |(old, new)| (old / new).clamp(LARGEST_CORRECTION.recip(), LARGEST_CORRECTION))
}
