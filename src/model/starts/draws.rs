//! Random values that the parameters may plausibly have, given one curve's numbers.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;

use super::SEED;
use super::roles::Roles;
use super::sampling::Sampling;
use super::units::Unit;
use crate::error::Result;
use crate::model::swarm::Slab;
use crate::program::Set;

/// Where a signal stands out: the target, or what a fit left of it.
pub struct Leads {
    /// From the row that is furthest from the signal's median to the nearest.
    rows: Vec<usize>,
    /// For each variable, the periods in its span at which the signal has most power.
    cycles: Vec<Vec<f64>>,
}

pub struct Draws<'a> {
    roles: &'a Roles,
    /// It has one curve, with no row missing.
    slab: &'a Slab,
    samplings: &'a [Sampling],
    /// The variables that vary.
    varying: Vec<usize>,
    is_complex: bool,
    pub random: Rng,
}

impl<'a> Draws<'a> {
    pub fn new(roles: &'a Roles, slab: &'a Slab, samplings: &'a [Sampling], part: Option<usize>) -> Self {
        let varies = |&variable: &usize| samplings[variable].span.is_normal() && Some(variable) != part;
        let varying = (0..samplings.len()).filter(varies).collect();
        Self { roles, slab, samplings, varying, is_complex: part.is_some(), random: Rng::with_seed(SEED) }
    }

    /// `most_cycles` says how far each variable's periodogram goes.
    pub fn leads(&self, signal: &[f64], most_cycles: impl Fn(&Sampling) -> usize) -> Result<Leads> {
        let median = *signal.to_vec().select_nth_unstable_by(signal.len() / 2, f64::total_cmp).1;
        let mut rows = Vec::from_iter(0..signal.len());
        rows.sort_by(|&a, &b| (signal[b] - median).abs().total_cmp(&(signal[a] - median).abs()));
        let mut cycles = vec![Vec::new(); self.samplings.len()];
        for &variable in self.varying.iter().filter(|_| self.roles.oscillating.meets(self.roles.drawn())) {
            let sampling = &self.samplings[variable];
            cycles[variable] =
                sampling.strongest_cycles(&self.slab.columns[variable].values, signal, most_cycles(sampling))?;
        }
        Ok(Leads { rows, cycles })
    }

    /// Draws these parameters anew, all with an eye on the same row, so that a peak's centre and height belong together.
    pub fn redraw(&mut self, parameters: Set, leads: &Leads, values: &mut [f64]) {
        let (waves, rows) = (&self.roles.waves, leads.rows.len());
        let rank = if self.random.u8(..3) == 0 {
            self.random.usize(..rows)
        } else {
            self.between(1.0, rows as f64) as usize - 1
        };
        for index in parameters {
            values[index] =
                self.like_another(index, values).unwrap_or_else(|| self.within_bounds(index, leads.rows[rank], leads));
        }
        for &frequency in waves.frequencies.iter().filter(|frequency| parameters.has(frequency.parameter)) {
            let (index, drawn) = (frequency.parameter, values[frequency.parameter]);
            if let Some(cycles) = self.strong_cycles(&leads.cycles[frequency.variable]) {
                let ([low, high], is_backwards) =
                    (self.slab.range(0, index), self.is_complex || self.varying.len() > 1);
                values[index] = if is_backwards && self.random.bool() { -drawn.abs() } else { drawn.abs() };
                if !(waves.tune(frequency, cycles, self.samplings, values) && (low..=high).contains(&values[index])) {
                    values[index] = drawn;
                }
            }
        }
        for phase in waves.phases.iter().filter(|phase| parameters.has(phase.parameter)) {
            let (index, drawn, range) = (phase.parameter, values[phase.parameter], self.slab.range(0, phase.parameter));
            values[index] = phase.period(values) * self.random.f64();
            values[index] = Some(phase.principal(1.0, range, self.samplings, values))
                .filter(|&value| value <= range[1])
                .unwrap_or(drawn);
        }
    }

    /// Changes each drawn parameter by up to a quarter, but leaves places as they are, and turns phases at random.
    pub fn nudge(&mut self, values: &mut [f64]) {
        for index in self.roles.drawn().filter(|&index| self.roles.sizes[index].place.is_none()) {
            let [low, high] = self.slab.range(0, index);
            let nudged = match self.roles.waves.phase_of(index) {
                Some(phase) => values[index] + phase.period(values) * (self.random.f64() - 0.5),
                None => values[index] * self.between(0.8, 1.25),
            };
            values[index] = nudged.clamp(low, high);
        }
    }

    /// Most often one of the strongest, or half of that for a wave that is squared.
    fn strong_cycles(&mut self, strongest: &[f64]) -> Option<f64> {
        if strongest.is_empty() || self.random.u8(..6) == 0 {
            return None;
        }
        let cycles = strongest[self.random.usize(..strongest.len()).min(self.random.usize(..strongest.len()))];
        let blur = if self.random.u8(..4) == 0 { self.random.f64() - 0.5 } else { 0.0 };
        Some((cycles + blur) * if self.random.u8(..5) == 0 { 0.5 } else { 1.0 })
    }

    /// Now and then, a value near that of another parameter in the same unit, as two widths or two qualities often have.
    fn like_another(&mut self, index: usize, values: &[f64]) -> Option<f64> {
        let (roles, [low, high]) = (self.roles, self.slab.range(0, index));
        let powers = |index: usize| {
            let (size, is_angle) = (&roles.sizes[index], roles.waves.phase_of(index).is_some());
            let unit = size.unit.as_ref().filter(|_| size.place.is_none() && !is_angle)?;
            unit.as_slice()?.split_last().map(|(_, powers)| powers)
        };
        let own = powers(index).filter(|_| self.random.u8(..4) == 0)?;
        let others = Set::from_iter(roles.drawn().filter(|&other| other != index && powers(other) == Some(own)));
        let other = others.into_iter().nth(self.random.usize(..others.count().max(1)))?;
        Some(values[other].abs() * self.between(0.2, 5.0)).filter(|&value| low < value && value < high)
    }

    fn within_bounds(&mut self, index: usize, row: usize, leads: &Leads) -> f64 {
        let [low, high] = self.slab.range(0, index);
        let inside = (0..4).map(|_| self.plausible(index, row, leads)).find(|&value| low < value && value < high);
        match (inside, (high - low).is_finite()) {
            (Some(value), is_bounded) if !is_bounded || self.random.u8(..4) > 0 => value,
            (_, true) => low + (high - low) * self.random.f64(),
            _ if low.is_finite() => low + self.plausible(index, row, leads).abs(),
            _ => high - self.plausible(index, row, leads).abs(),
        }
    }

    fn plausible(&mut self, index: usize, row: usize, leads: &Leads) -> f64 {
        let (roles, size) = (self.roles, &self.roles.sizes[index]);
        let is_tuned = roles.waves.frequencies.iter().any(|frequency| frequency.parameter == index);
        if roles.oscillating.has(index)
            && !is_tuned
            && self.random.bool()
            && let Some(&variable) = self.random.choice(&self.varying)
            && let Some(cycles) = self.strong_cycles(&leads.cycles[variable])
        {
            // In a sawtooth or a Bessel function, it may be a frequency in either unit, or a period.
            let frequency = cycles / self.samplings[variable].span;
            return [frequency, TAU * frequency, PI * frequency, frequency.recip()][self.random.usize(..4)];
        }
        let sign = if self.random.u8(..if size.is_magnitude() { 10 } else { 4 }) == 0 { -1.0 } else { 1.0 };
        match (size.place, &size.unit, self.random.u8(..8)) {
            (Some((variable, sign)), _, 0..5) => sign * self.slab.columns[variable].values[row],
            (_, Some(unit), 0..7) if let Some(value) = self.in_unit(unit, row) => sign * value,
            _ => self.in_any_unit(sign, row),
        }
    }

    /// None where that would be zero or infinite.
    fn in_unit(&mut self, unit: &Unit, row: usize) -> Option<f64> {
        let (mut value, mut is_pure) = (libm::exp(unit[unit.len() - 1]), true);
        for (column, &power) in unit.iter().enumerate().take(unit.len() - 1).filter(|(_, power)| **power != 0.0) {
            let own = self.slab.columns[column].values[row].abs();
            let size = match (self.samplings.get(column), self.random.u8(..8)) {
                (Some(sampling), 0..5) => sampling.span * self.between(0.5 / sampling.places.max(30) as f64, 2.0),
                (Some(_), 5) => own,
                (Some(_), _) => own * self.between(0.1, 30.0),
                (None, 0..4) => own * self.between(0.3, 3.0),
                // The target may sit on a large offset.
                (None, _) => {
                    let targets = self.slab.targets(0);
                    (targets[row] - targets[self.random.usize(..targets.len())]).abs() * self.between(0.5, 3.0)
                }
            };
            (value, is_pure) = (value * libm::pow(size, power), false);
        }
        if is_pure {
            // A resonance's quality is its place over its width. That is likely where the samples are a narrow band.
            let variable = self.random.choice(&self.varying);
            let remoteness =
                variable.map_or(0.0, |&variable| self.samplings[variable].low.abs() / self.samplings[variable].span);
            value *= match (remoteness > 20.0, self.random.u8(..8)) {
                (true, 2..6) | (_, 0) => remoteness.max(1.0) * self.between(1.0, 100.0),
                (_, 0..4) => self.between(1e-2, 20.0),
                _ => self.between(0.4, 1.5),
            };
        }
        value.is_normal().then_some(value)
    }

    fn in_any_unit(&mut self, sign: f64, row: usize) -> f64 {
        let Some(&variable) = self.random.choice(&self.varying) else { return sign * self.between(1e-3, 1e3) };
        let (value, Sampling { span, places, .. }) =
            (self.slab.columns[variable].values[row], self.samplings[variable]);
        let finest = 1.0 / places.max(30) as f64;
        match self.random.u8(..16) {
            0..3 => value,
            3..5 => sign * span * self.between(finest, 2.0),
            5..7 => sign / span * self.between(0.3, 1.0 / finest),
            7 => sign * self.slab.targets(0)[row],
            8 => sign * value * self.between(0.1, 100.0),
            9 => sign * (span * self.between(finest.sqrt() / 3.0, 1.0)).powi([2, -2, -2, -3][self.random.usize(..4)]),
            10 if value > 0.0 => libm::log(value),
            11 if value > 0.0 => libm::log10(value),
            _ => sign * self.between(1e-2, 10.0),
        }
    }

    /// With an even chance for each order of magnitude.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low * libm::exp(self.random.f64() * libm::log(high / low))
    }
}
