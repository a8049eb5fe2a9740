//! One number, or one bit, for each lane of a swarm.

use std::ops::{BitAnd, BitOr, Deref, DerefMut, Not};

/// Two of the widest vectors.
pub const LANES: usize = 16;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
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

    /// `yes` where the test is above zero. Mixing the bits leaves the compiler no branch to make of it.
    #[inline(always)]
    pub fn choose(test: &Self, yes: &Self, no: &Self) -> Self {
        Self::from(|lane| {
            let mask = u64::from(test[lane] > 0.0).wrapping_neg();
            f64::from_bits(no[lane].to_bits() ^ (yes[lane].to_bits() ^ no[lane].to_bits()) & mask)
        })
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

/// A set of lanes. Going through only these takes one branch that cannot be foreseen, and not one for each lane.
#[derive(Clone, Copy, Default)]
pub struct Lanes(u16);

impl Lanes {
    #[inline(always)]
    pub fn with(is_member: impl Fn(usize) -> bool) -> Self {
        let mut bits = 0;
        for lane in 0..LANES {
            bits |= u16::from(is_member(lane)) << lane;
        }
        Self(bits)
    }

    #[inline(always)]
    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn has(self, lane: usize) -> bool {
        self.0 & 1 << lane != 0
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let first = self.is_some().then(|| self.0.trailing_zeros() as usize % LANES);
        self.0 &= self.0.wrapping_sub(1);
        first
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Lanes {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}
