//! The shape of a sweep's tiles, which are sized for the caches and hold whole leaves.

use super::operand::Strided;
use super::region::{PerLoop, Span, volume};
use super::sink::Sink;
use super::sum::LEAF;
use super::{Granule, Intake, Interface};
use crate::math::Real;

/// With the rows that they are filled from, the columns of a tile along one loop fit a typical first-level cache.
pub const NEAR_BYTES: usize = 16 << 10;
/// Any other tile fills about this much of a second-level cache. A smaller one loses more to its bookkeeping.
const FAR_BYTES: usize = 48 << 10;
/// Each trip to another device costs more than a small tile's work.
const REMOTE_BYTES: usize = 16 << 20;
/// A region of so many samples is one tile.
pub const FEWEST_SAMPLES: usize = 256;
/// From this length on, a row gains more by having uniforms than it loses by being a tile of its own.
const LONG_ROW: usize = 512;
/// A shorter row is never a tile of its own.
pub const SHORTEST_ROW: usize = Granule::LARGEST.samples();
/// The side of a tile that reads or reduces across the grain of an array.
const CROSSWISE: usize = 32;
/// The vector instructions for each lane between two chances to stop.
const WORK_BETWEEN_STOPS: usize = 1 << 22;

/// The most samples that code may run without a chance to stop. They are whole granules.
pub fn between_stops(interface: &Interface) -> usize {
    match interface.intake {
        Intake::Remote => 1 << 24,
        // A special function of a high order can take a thousand times its estimate.
        _ if interface.has_scalar_calls => FEWEST_SAMPLES,
        _ => Granule::LARGEST.round_up(WORK_BETWEEN_STOPS / interface.cost).clamp(FEWEST_SAMPLES, 1 << 18),
    }
}

#[derive(Default)]
pub struct Tiling {
    /// A tile's length in each loop.
    pub steps: PerLoop<usize>,
    /// The only loop in which the region has several indices, if it has no other.
    pub line: Option<usize>,
    /// Roughly, the vector instructions that filling and draining the slots takes.
    pub overhead: usize,
}

impl Tiling {
    /// Fills in a new one where it stands, as moving it would be much of a small call's time.
    #[inline(always)]
    pub fn plan<T: Real, A: Strided>(
        &mut self,
        interface: &Interface,
        inputs: &[A],
        sink: &Sink<T, A>,
        region: &[Span],
    ) {
        let samples = volume(region);
        region.iter().for_each(|span| self.steps.push(span.len));
        self.line = region.iter().position(|span| span.len == samples);
        if samples > FEWEST_SAMPLES {
            self.shorten(interface, inputs, sink, samples);
        }
    }

    /// Whether each row of the innermost loop should be a tile: the code can use it where it lies, and the copies
    /// that this spares are worth a call and a tail for each row. The steps are still the region's lengths.
    fn suits_single_rows<T: Real, A: Strided>(
        &self,
        interface: &Interface,
        inputs: &[A],
        sink: &Sink<T, A>,
        longest: usize,
    ) -> bool {
        /// In vector instructions.
        const CALL: usize = 48;
        let [.., rows, row] = self.steps[..] else { return false };
        let (outer, inner) = (self.steps.len() - 2, self.steps.len() - 1);
        let outputs = match *sink {
            Sink::Store { outputs, is_aliased: false } => outputs,
            Sink::Fold(_) if (0..inner).all(|axis| sink.unit(axis) == 1) => &[],
            _ => return false,
        };
        let read = interface.inputs.iter().map(|&input| &inputs[input]);
        let is_copied =
            |one: &&A| ![0, one.stride_along(inner).wrapping_mul(row as isize)].contains(&one.stride_along(outer));
        let copies = read.clone().chain(outputs).filter(is_copied).count() * (row / interface.isa.lanes(T::PRECISION));
        let is_in_place = |one: &A| one.in_place::<T>(one.stride_along(inner), interface).is_some();
        rows > 1
            && (SHORTEST_ROW..=longest).contains(&row)
            && copies >= CALL + interface.cost / 2
            && read.filter(|input| input.stride_along(inner) != 0).chain(outputs).all(is_in_place)
    }

    fn shorten<T: Real, A: Strided>(&mut self, interface: &Interface, inputs: &[A], sink: &Sink<T, A>, samples: usize) {
        let (is_remote, columns) = (interface.intake == Intake::Remote, interface.inputs.len() + interface.outputs);
        let fitting = |bytes: usize, columns: usize| (bytes / size_of::<T>() / columns).min(between_stops(interface));
        let read = interface.inputs.iter().map(|&input| &inputs[input]);
        self.overhead = samples / 4 * columns;

        if let Some(axis) = self.line {
            let is_staged = |operand: &&A| operand.in_place::<T>(operand.stride_along(axis), interface).is_none();
            let longest = match *sink {
                Sink::Store { outputs, is_aliased: false }
                    if !read.clone().chain(outputs).any(|one| is_staged(&one)) =>
                {
                    self.overhead = 0;
                    Some(between_stops(interface))
                }
                Sink::Store { outputs, .. } if !is_remote && read.clone().chain(outputs).all(A::is_of::<T>) => {
                    Some(Granule::LARGEST.round_up(fitting(NEAR_BYTES, columns).max(1)))
                }
                Sink::Leaves { leaves, .. } => {
                    self.overhead = samples / 8 * leaves.width;
                    let slots = read.clone().filter(is_staged).count() + interface.outputs;
                    Some((fitting(if is_remote { REMOTE_BYTES } else { NEAR_BYTES }, slots) / LEAF).max(1) * LEAF)
                }
                _ => None,
            };
            if let Some(longest) = longest {
                return self.steps[axis] = longest.min(samples);
            }
        }

        if !is_remote && self.suits_single_rows(interface, inputs, sink, fitting(FAR_BYTES, interface.outputs)) {
            let outer = self.steps.len() - 1;
            return self.steps[..outer].fill(1);
        }

        // It takes whole leaves, and fills up from the innermost loop.
        let longest = fitting(if is_remote { REMOTE_BYTES } else { FAR_BYTES }, columns).max(FEWEST_SAMPLES);
        let innermost = self.steps.iter().rposition(|&len| len > 1).unwrap_or(0);
        let is_crosswise = read.clone().any(|input| input.lies_across(innermost, &self.steps));
        let mut room = (longest / (0..self.steps.len()).map(|axis| sink.unit(axis)).product::<usize>()).max(1);
        for (axis, step) in self.steps.iter_mut().enumerate().rev() {
            let (unit, is_row) = (sink.unit(axis), axis == innermost);
            let most = match sink {
                Sink::Fold(_) if is_row && unit == 1 => room.max(CROSSWISE.min(8 * longest / FEWEST_SAMPLES)),
                Sink::Store { .. } if is_row && is_crosswise => room.min(2 * CROSSWISE),
                _ => room,
            };
            // Even parts leave no sliver at the end, and round ones no tail.
            let units = step.div_ceil(unit);
            let taken = match units.div_ceil(units.div_ceil(most)) {
                even if unit > 1 || even <= CROSSWISE => even,
                even if even < LONG_ROW => even.next_multiple_of(16),
                even => Granule::LARGEST.round_up(even),
            };
            *step = (*step).min(taken * unit);
            room = if is_row && *step >= LONG_ROW && !is_remote { 1 } else { (room / taken.min(units)).max(1) };
        }
    }
}
