//! One number for each lane of a swarm.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// Two of the widest vectors.
pub const LANES: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row([f64; LANES]);

impl Row {
    pub const ZERO: Self = Self::all(0.0);

    pub const fn all(value: f64) -> Self {
        Self([value; LANES])
    }

    /// Where it is inlined, the compiler makes vector code of this loop.
    #[inline(always)]
    pub fn from(of_lane: impl Fn(usize) -> f64) -> Self {
        let mut row = Self::ZERO;
        for lane in 0..LANES {
            row[lane] = of_lane(lane);
        }
        row
    }
}

impl Deref for Row {
    type Target = [f64; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
