//! What the length of a run of vector code is a multiple of.

/// A number of samples that is a power of two, up to [`Self::LARGEST`]. So of any two granules, the
/// smaller divides the larger, which the driver's bounds rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Granule(usize);

impl Granule {
    pub const LARGEST: Self = Self(64);

    pub fn new(samples: usize) -> Self {
        assert!(samples.is_power_of_two() && samples <= Self::LARGEST.0, "{samples} samples are no granule");
        Self(samples)
    }

    pub const fn samples(self) -> usize {
        self.0
    }

    pub fn round_down(self, len: usize) -> usize {
        len & !(self.0 - 1)
    }

    pub fn round_up(self, len: usize) -> usize {
        self.round_down(len + (self.0 - 1))
    }
}
