//! Of several minima that fit equally well, the one that people expect.

use std::f64::consts::{PI, TAU};

use super::{Found, Searcher};
use crate::error::Result;
use crate::model::rules::Damping;
use crate::model::swarm::{Slab, Swarm, Tasks};

impl Searcher {
    /// On evenly spaced samples, a frequency fits as well as any that is a whole number of sampling rates away.
    pub(super) fn without_aliases(
        &self,
        swarm: &mut Swarm,
        slab: &Slab,
        curve: usize,
        mut best: Found,
        drawn: &[usize],
        spacings: &[f64],
    ) -> Result<Found> {
        for &index in drawn.iter().filter(|&&index| self.is_angular[index]) {
            let (value, [low, high]) = (best.values[index], slab.range(curve, index));
            let lower = spacings.iter().flat_map(|&spacing| folded(value, TAU / spacing));
            for lower in lower.filter(|lower| (low..=high).contains(lower)) {
                let mut start = best.values.clone();
                start[index] = lower;
                let end = self.descend(swarm, slab, curve, &[&start], Damping::Marquardt, 32)?.pop();
                let has_stayed = |end: &Found| (end.values[index] - lower).abs() < 1e-2 * lower.abs();
                if let Some(twin) = end.filter(|end| has_stayed(end) && !best.beats(end)) {
                    best = twin;
                    break;
                }
            }
        }
        Ok(best)
    }

    /// Many models fit as well with a width or a frequency of either sign, or with a phase that is whole turns away. People
    /// expect the positive one, and a phase within half a turn.
    pub(super) fn tidied(
        &self,
        swarm: &mut Swarm,
        slab: &Slab,
        curve: usize,
        mut best: Found,
        drawn: &[usize],
    ) -> Result<Found> {
        let oddness = |found: &Found| {
            let own = |(index, value): (usize, &f64)| match self.is_angular[index] {
                true if value.abs() <= PI => 0,
                true => 1 + 2 * usize::from(*value < 0.0),
                false => usize::from(*value < 0.0),
            };
            found.values[..self.is_angular.len()].iter().enumerate().map(own).sum::<usize>()
        };
        let angular = Vec::from_iter(drawn.iter().copied().filter(|&index| self.is_angular[index]));
        while oddness(&best) > 0 {
            let mut tasks = Tasks::default();
            let mut change = |indices: &[usize], change: fn(f64) -> f64| {
                let mut values = best.values.clone();
                indices.iter().for_each(|&index| values[index] = change(values[index]));
                let is_inside = |&index: &usize| {
                    let [low, high] = slab.range(curve, index);
                    (low..=high).contains(&values[index])
                };
                if indices.iter().all(is_inside) {
                    tasks.push(curve, values);
                }
            };
            drawn.iter().for_each(|&index| change(&[index], |value| -value));
            change(&angular, |value| -value);
            for &index in &angular {
                change(&[index], |angle| (angle + PI).rem_euclid(TAU) - PI);
                change(&[index], |angle| angle.rem_euclid(TAU) - PI);
            }
            let mut twins = Vec::new();
            self.screen(swarm, slab, tasks, &mut |_, found| {
                twins.extend((oddness(&found) < oddness(&best)).then_some(found.values))
            })?;
            let ends = self.descend(
                swarm,
                slab,
                curve,
                &Vec::from_iter(twins.iter().map(Vec::as_slice)),
                Damping::Relative,
                4,
            )?;
            match ends
                .into_iter()
                .filter(|found| oddness(found) < oddness(&best) && !best.beats(found))
                .min_by_key(oddness)
            {
                Some(plainer) => best = plainer,
                None => break,
            }
        }
        Ok(best)
    }
}

/// What a value would be below half of this angular sampling rate, for each way in which it may set a frequency above that.
fn folded(value: f64, rate: f64) -> impl Iterator<Item = f64> {
    let fold = move |angular: f64| (angular.abs() > rate / 2.0).then(|| angular - rate * (angular / rate).round());
    [1.0, TAU, 2.0, 2.0 * TAU].into_iter().flat_map(move |unit| {
        let (as_frequency, as_period) = (fold(unit * value), fold(unit / value));
        as_frequency.map(|angular| angular / unit).into_iter().chain(as_period.map(|angular| unit / angular))
    })
}
