//! The search for a start, where the user gave none.
//!
//! Each round draws hundreds of starts, solves for the linear parameters at each, and descends from the best few. From the
//! second round on, half of the draws change only part of the best so far, which finds several peaks one after another.

mod scales;
mod twins;

use fastrand::Rng;
use scales::Scales;

use super::losses::Weighing;
use super::parameters::Model;
use super::rules::{self, Damping};
use super::swarm::{Code, Column, End, Interrupt, Orders, Outcome, Slab, Swarm, Tasks};
use super::{Dataset, Fit};
use crate::error::Result;
use crate::kernel::Element;

/// With more, a swarm's sums would not stay in the cache, and draws would hardly ever hit.
pub const MOST_PARAMETERS: usize = 24;
/// The search sees so many rows of a large data set.
const MOST_ROWS: usize = 512;
const SEED: u64 = 29;

/// How hard to look.
#[derive(Clone, Copy)]
pub struct Effort {
    pub draws: usize,
    pub descents: usize,
    /// It ends after so many rounds in a row without progress, or twice that for a hard model.
    pub patience: usize,
    /// The vector instructions, in each of eight lanes, past which it begins no further round.
    pub work: usize,
    /// It ends at a cost this low.
    pub enough: f64,
    /// Whether the start suits similar data, so that changing one of its values may be enough.
    pub trusts_start: bool,
}

impl Effort {
    pub const FULL: Self =
        Self { draws: 512, descents: 32, patience: 2, work: 200_000_000, enough: 0.0, trusts_start: false };
}

/// Values of all the parameters, with the free ones first.
#[derive(Clone)]
pub struct Found {
    pub values: Vec<f64>,
    pub cost: f64,
    /// Whether it is a minimum at which the parameters are determined.
    is_sound: bool,
    /// How much rounding may change the cost.
    noise: f64,
}

impl Found {
    fn of(outcome: &Outcome, takes_step: bool) -> Option<Self> {
        let share = if takes_step { outcome.share() } else { 0.0 };
        let rules::Reading { cost, gain, noise, .. } = outcome.reading;
        (outcome.end != End::NotFinite).then(|| Self {
            values: outcome.values(takes_step).collect(),
            cost: cost - rules::expected(share, gain, 0.0),
            is_sound: outcome.end == End::Converged && outcome.weakest_pivots()[1] > 1e-12,
            noise,
        })
    }

    fn beats(&self, other: &Self) -> bool {
        let margin = if self.is_sound && !other.is_sound { -1e-6 } else { 1e-3 };
        self.cost * (1.0 + margin) + other.noise * margin.signum() < other.cost
    }
}

/// Where a draw comes from.
#[derive(PartialEq)]
enum Origin<'a> {
    New,
    /// These values, with at most so many of them drawn again.
    Changed(&'a [f64], usize),
}

/// What the search needs to know of the free parameters.
pub struct Searcher {
    pub is_unknown: Vec<bool>,
    /// All but those that are unknown and linear, which are solved for.
    is_pinned: Vec<bool>,
    is_angular: Vec<bool>,
    /// The linear ones that scale a shape which the others set.
    pub amplitudes: Vec<usize>,
    weighing: Weighing,
    most_steps: usize,
}

impl Searcher {
    /// None if every parameter has a start, or the model is linear and so has one minimum.
    pub fn new(model: &Model, code: &Code) -> Option<Self> {
        let is_unknown = Vec::from_iter(model.free().map(|parameter| !parameter.has_start));
        let is_linear = code.graph.linear_parameters(code.free);
        (is_unknown.contains(&true) && is_linear.contains(&false)).then(|| Self {
            is_pinned: is_unknown.iter().zip(&is_linear).map(|(unknown, linear)| !(unknown & linear)).collect(),
            is_angular: code.graph.angular_parameters(code.free),
            amplitudes: code.graph.amplitudes(&is_linear),
            is_unknown,
            weighing: model.choices.weighing,
            most_steps: model.choices.most_steps,
        })
    }

    /// Solves for each task's unknown linear parameters, in one pass.
    pub fn screen(
        &self,
        swarm: &mut Swarm,
        slab: &Slab,
        mut tasks: Tasks,
        report: &mut dyn FnMut(usize, Found),
    ) -> Result<()> {
        let count = swarm.code.parameters;
        // From zero, the sums cancel least.
        for (start, &curve) in tasks.starts.chunks_exact_mut(count).zip(&tasks.curves) {
            for index in (0..self.is_pinned.len()).filter(|&index| !self.is_pinned[index]) {
                let [low, high] = slab.range(curve, index);
                start[index] = 0_f64.clamp(low, high);
            }
        }
        let orders = Orders {
            weighing: Weighing::LINEAR,
            damping: Damping::Relative,
            most_steps: 0,
            is_impatient: false,
            tolerance: 0.0,
            is_pinned: &self.is_pinned,
        };
        swarm.run(slab, &tasks, orders, &mut |task, outcome| {
            Found::of(outcome, true).into_iter().for_each(|found| report(task, found));
        })
    }

    /// Where each start leads in so many steps, in their order.
    fn descend(
        &self,
        swarm: &mut Swarm,
        slab: &Slab,
        curve: usize,
        starts: &[&[f64]],
        damping: Damping,
        steps: usize,
    ) -> Result<Vec<Found>> {
        let (mut tasks, mut ends) = (Tasks::default(), vec![None; starts.len()]);
        starts.iter().for_each(|start| tasks.push(curve, start.iter().copied()));
        let orders = Orders {
            weighing: self.weighing,
            damping,
            most_steps: steps.min(self.most_steps),
            is_impatient: false,
            tolerance: 1e-2,
            is_pinned: &[],
        };
        swarm.run(slab, &tasks, orders, &mut |task, outcome| ends[task] = Found::of(outcome, false))?;
        Ok(ends.into_iter().flatten().collect())
    }

    /// The best point that it finds, and whether that is better than where `incumbent` leads. The parameters that are
    /// not unknown always begin at their values in `start`.
    pub fn search(
        &self,
        swarm: &mut Swarm,
        slab: &Slab,
        curve: usize,
        [start, incumbent]: [&[f64]; 2],
        effort: Effort,
    ) -> Result<Option<(Found, bool)>> {
        const FIRST_STEPS: usize = 16;
        const LATER_STEPS: usize = 48;
        let drawn =
            Vec::from_iter((0..self.is_pinned.len()).filter(|&index| self.is_unknown[index] && self.is_pinned[index]));
        let mut best = self.descend(swarm, slab, curve, &[incumbent], Damping::Relative, LATER_STEPS)?.pop();
        let is_enough = |best: &Option<Found>| {
            best.as_ref().is_some_and(|best| best.is_sound && best.cost <= effort.enough.max(4.0 * best.noise))
        };
        if is_enough(&best) {
            return Ok(best.map(|best| (best, false)));
        }
        let scales = Scales::new(slab, curve, drawn.iter().any(|&index| self.is_angular[index]))?;
        let (mut random, mut is_better, mut idle_rounds) = (Rng::with_seed(SEED), false, 0);
        let passes = effort.draws + effort.descents * FIRST_STEPS + 16 * LATER_STEPS;
        let rounds = if drawn.is_empty() {
            1
        } else {
            (effort.work / (passes * slab.samples.max(32) * swarm.code.cost)).clamp(2, 12)
        };
        for round in 0..rounds {
            // The draws that are all new, and those that change part of the best.
            let mut groups = [Vec::new(), Vec::new()];
            let origin = |task: usize| match task % 4 {
                _ if drawn.len() < 2 => Origin::New,
                1 | 3
                    if round > 0
                        && let Some(best) = &best =>
                {
                    Origin::Changed(&best.values, 1 + task / 2 % 3)
                }
                1.. if effort.trusts_start => Origin::Changed(start, 1),
                _ => Origin::New,
            };
            let is_changed = |task: usize| usize::from(origin(task) != Origin::New);
            let mut tasks = Tasks::default();
            for task in 0..if drawn.is_empty() { 1 } else { effort.draws } {
                let chosen = [0; 3].map(|_| drawn.get(random.usize(..drawn.len().max(1))).copied().unwrap_or(0));
                let (from, redrawn) = match origin(task) {
                    Origin::New => (start, &drawn[..]),
                    Origin::Changed(from, count) => (from, &chosen[..count]),
                };
                tasks.push(curve, from.iter().copied());
                for &index in redrawn {
                    tasks.starts[task * start.len() + index] =
                        scales.draw(&mut random, slab.range(curve, index), self.is_angular[index]);
                }
            }
            self.screen(swarm, slab, tasks, &mut |task, found| groups[is_changed(task)].push(found))?;
            let each = effort.descents / groups.iter().filter(|group| !group.is_empty()).count().max(1);
            groups.iter_mut().for_each(|group| keep_best(group, each));

            let damping = if round % 2 == 0 { Damping::Relative } else { Damping::Marquardt };
            let starts = Vec::from_iter(groups.iter().flatten().map(|found| &found.values[..]));
            let mut ends = self.descend(swarm, slab, curve, &starts, damping, FIRST_STEPS)?;
            keep_best(&mut ends, 15);
            let starts = Vec::from_iter(
                ends.iter().chain(best.iter().filter(|best| !best.is_sound)).map(|found| &found.values[..]),
            );
            idle_rounds += 1;
            for found in self.descend(swarm, slab, curve, &starts, Damping::Marquardt, LATER_STEPS)? {
                if best.as_ref().is_none_or(|best| found.beats(best)) {
                    (best, is_better, idle_rounds) = (Some(found), true, 0);
                }
            }
            let is_hard = drawn.len() > 2 || !best.as_ref().is_some_and(|best| best.is_sound);
            if is_enough(&best) || idle_rounds >= effort.patience << usize::from(is_hard) {
                break;
            }
        }
        match best {
            Some(best) if is_better => {
                let lowest = self.without_aliases(swarm, slab, curve, best, &drawn, &scales.spacings())?;
                Ok(Some((self.tidied(swarm, slab, curve, lowest, &drawn)?, true)))
            }
            _ => Ok(best.map(|best| (best, false))),
        }
    }
}

/// Draws that differ only where it does not matter have one cost, and only the first of them is kept.
fn keep_best(all: &mut Vec<Found>, count: usize) {
    all.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    all.dedup_by(|later, earlier| later.cost - earlier.cost <= 1e-6 * earlier.cost.abs());
    all.truncate(count);
}

/// A start for a lone fit that promises better than `first`, in the model's order.
pub fn better_start<T: Element>(model: &Model, data: &Dataset<T>, first: Option<&Fit>) -> Result<Option<Vec<f64>>> {
    if model.free().all(|parameter| parameter.has_start) || model.free().count() > MOST_PARAMETERS {
        return Ok(None);
    }
    let code = Code::new(model, data)?;
    let Some(searcher) = Searcher::new(model, &code) else { return Ok(None) };
    let should_stop: Interrupt = &|| data.check_interrupt().is_err();
    let start = Vec::from_iter(code.places.iter().map(|&place| model.parameters[place].start));
    let incumbent = first.map_or(start.clone(), |fit| code.places.iter().map(|&place| fit.values()[place]).collect());
    let slab = subsample(model, &code, data)?;
    let found = searcher.search(&mut Swarm::new(&code, should_stop), &slab, 0, [&start, &incumbent], Effort::FULL)?;
    // The search's own descent from the first fit may have gone on to a minimum.
    let has_failed = !first.is_some_and(Fit::converged);
    Ok(found.filter(|(found, is_better)| *is_better || (has_failed && found.is_sound)).map(|(found, _)| {
        let mut values = found.values.clone();
        code.places.iter().zip(found.values).for_each(|(&place, value)| values[place] = value);
        values
    }))
}

/// One row at random from each stretch of the data, as evenly spaced ones would confuse frequencies.
fn subsample<T: Element>(model: &Model, code: &Code, data: &Dataset<T>) -> Result<Slab> {
    let (samples, mut random) = (data.rows().min(MOST_ROWS), Rng::with_seed(SEED));
    let edge = |sample: usize| sample * data.rows() / samples;
    let rows = Vec::from_iter((0..samples).map(|sample| random.usize(edge(sample)..edge(sample + 1))));
    let taken = |column: &[T]| Column::shared(rows.iter().map(|&row| column[row].into()).collect());
    let columns = code.variables.iter().map(|name| data.column(name)).chain([Ok(data.targets().targets)]);
    let mut slab = Slab {
        samples,
        left_out: data.rows() - samples,
        columns: columns.map(|column| column.map(taken)).collect::<Result<_>>()?,
        weights: data.targets().weights.map(taken),
        ranges: model.free().map(|parameter| parameter.range.map(|end| Column::shared(vec![end]))).collect(),
        curves: Vec::new(),
    };
    slab.survey(1);
    Ok(slab)
}
