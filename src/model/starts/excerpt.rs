//! The rows of one curve that a search looks at.

use fastrand::Rng;

use super::SEED;
use super::sampling::Sampling;
use crate::model::residuals::{Samples, Sequence};
use crate::model::swarm::{PerCurve, Slab};

/// A search sees all the rows of a curve with so many or fewer.
pub const MOST_ROWS: usize = 512;
/// Of a longer one it sees a row from each of so many stretches, and the surroundings of the few most striking.
const STRETCHES: usize = 384;
const STRIKING: usize = 12;
const SURROUNDINGS: [isize; 11] = [-16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16];

/// Chooses the rows of a curve, and keeps those of earlier choices.
pub struct Excerpt<'a, T> {
    samples: &'a Samples<'a, T>,
    /// Of the rows in which a narrow feature is a few neighbours.
    sequence: &'a Sequence,
    is_robust: bool,
    /// As places in the sequence.
    chosen: Vec<usize>,
    pub samplings: Vec<Sampling>,
}

impl<'a, T: Copy + Into<f64>> Excerpt<'a, T> {
    /// The sequence has all the rows that count, and no others.
    pub fn new(samples: &'a Samples<'a, T>, sequence: &'a Sequence, is_robust: bool, has_waves: bool) -> Self {
        let samplings = samples.variables.iter().map(|values| Sampling::new(values, has_waves)).collect();
        let (rows, mut random) = (sequence.len(), Rng::with_seed(SEED));
        let mut excerpt = Self { samples, sequence, is_robust, chosen: Vec::new(), samplings };
        if rows <= MOST_ROWS {
            excerpt.chosen.extend(0..rows);
        } else {
            // Evenly spaced rows would confuse frequencies.
            excerpt.chosen.extend(stretches(rows).map(|stretch| random.usize(stretch)));
            excerpt.add_striking(|row| samples.targets[row].into());
        }
        excerpt
    }

    pub fn is_whole(&self) -> bool {
        self.sequence.len() <= MOST_ROWS
    }

    /// Adds the rows around the places where this quantity changes most within a stretch, as it does at a narrow peak.
    pub fn add_striking(&mut self, of_row: impl Fn(usize) -> f64) {
        let last = self.sequence.len() - 1;
        let mut striking = Vec::from_iter(stretches(last + 1).map(|stretch| {
            let level = median(self.sequence.around(stretch.start, 2 * stretch.len(), &of_row));
            let height = |place: usize| match self.is_robust {
                true => median(self.sequence.around(place, 1, &of_row)) - level,
                false => of_row(self.sequence.row(place)) - level,
            };
            let heights = stretch.map(|place| (height(place).abs(), place));
            heights.fold((0.0, 0), |most, own| if own.0 > most.0 { own } else { most })
        }));
        striking.sort_by(|a, b| b.0.total_cmp(&a.0));
        for &(_, place) in &striking[..STRIKING] {
            self.chosen.extend(SURROUNDINGS.map(|offset| place.saturating_add_signed(offset).min(last)));
        }
        self.chosen.sort_unstable();
        self.chosen.dedup();
    }

    /// The chosen rows as a slab of one curve, with the free parameters' ranges. The search uses least squares in the
    /// place of a robust loss, and so then gets the targets without their spikes.
    pub fn slab(&self, ranges: impl Iterator<Item = [f64; 2]>) -> Slab {
        let Self { samples, sequence, chosen: places, .. } = self;
        let taken = |column: &[T]| Vec::from_iter(places.iter().map(|&place| column[sequence.row(place)].into()));
        let targets = if self.is_robust { samples.despiked(sequence, places) } else { taken(samples.targets) };
        let mut slab = Slab {
            samples: places.len(),
            columns: samples
                .variables
                .iter()
                .map(|column| taken(column))
                .chain([targets])
                .map(PerCurve::shared)
                .collect(),
            weights: samples.weights.map(taken).map(PerCurve::shared),
            ranges: ranges.map(|range| range.map(|end| PerCurve::shared(vec![end]))).collect(),
            curves: Vec::new(),
        };
        slab.survey(1);
        slab
    }
}

impl<T: Copy + Into<f64>> Samples<'_, T> {
    /// The targets at these places of the sequence. One that stands far out from its neighbours becomes their median.
    pub fn despiked(&self, sequence: &Sequence, places: &[usize]) -> Vec<f64> {
        let target = |row: usize| self.targets[row].into();
        let step = |&place: &usize| (target(sequence.row(place)) - target(sequence.row(place.saturating_sub(1)))).abs();
        let mut steps = Vec::from_iter(places.iter().map(step).chain([0.0]));
        let usual_step = *steps.select_nth_unstable_by(places.len() / 2, f64::total_cmp).1;
        let despiked = |&place: &usize| {
            let (own, mut five) = (target(sequence.row(place)), sequence.around(place, 1, target));
            five.sort_unstable_by(f64::total_cmp);
            // A steep slope or a narrow peak spreads any three of the neighbours, and two outliers do not.
            let spread = (five[2] - five[0]).min(five[3] - five[1]).min(five[4] - five[2]);
            if (own - five[2]).abs() > 6.0 * usual_step.max(spread) { five[2] } else { own }
        };
        places.iter().map(despiked).collect()
    }
}

impl Sequence {
    /// A quantity at five places that are so far apart, with this one in their middle unless it is near an end.
    fn around(&self, place: usize, stride: usize, of_row: impl Fn(usize) -> f64) -> [f64; 5] {
        let last = self.len() - 1;
        let first = place.saturating_sub(2 * stride).min(last.saturating_sub(4 * stride));
        std::array::from_fn(|step| of_row(self.row((first + step * stride).min(last))))
    }
}

fn stretches(rows: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..STRETCHES).map(move |stretch| stretch * rows / STRETCHES..(stretch + 1) * rows / STRETCHES)
}

fn median(mut five: [f64; 5]) -> f64 {
    five.sort_by(f64::total_cmp);
    five[2]
}
