//! One thread's way through a slab of curves: which attempts each gets, and what is recorded of them.

mod searches;

use std::ops::Range;

use ndarray::Array2;

use super::Ending;
use super::fits::Record;
use super::job::Job;
use crate::error::{ErrorKind, Result};
use crate::model::losses::Weighing;
use crate::model::rows::Rows;
use crate::model::rules::{Damping, Merit, SMALL};
use crate::model::statistics::{error_scale, propagate};
use crate::model::swarm::{End, Orders, Outcome, Slab, Swarm, Tasks};
use crate::model::{Dataset, FitLoss};

/// In one attempt. A curve that diverges must not cost as much as thousands that do not.
const MOST_STEPS: usize = 150;
/// From a start near the minimum, light damping gets there sooner. That attempt counts only if every step is kept, and
/// the lone solver's two then follow.
const QUICK_STEPS: usize = 12;
/// With a weaker pivot, `JᵀJ` has too few digits to be sure of; with one weaker still, it has none.
const SOUND_PIVOT: f64 = 1e-8;
const LEAST_PIVOT: f64 = 1e-12;

pub struct Worker<'a> {
    job: &'a Job<'a>,
    swarm: Swarm<'a>,
    slab: Slab,
    /// For each curve, in the code's order.
    starts: Vec<f64>,
    /// Whether each curve needs what only the lone solver has: a QR, or a look at a kink, a saddle or a NaN.
    needs_care: Vec<bool>,
}

impl<'a> Worker<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let swarm = Swarm::new(&job.code, job.curves.should_stop);
        Self { job, swarm, slab: Slab::default(), starts: Vec::new(), needs_care: Vec::new() }
    }

    pub fn fit(&mut self, part: &[Range<usize>], records: &mut [f64]) -> Result<()> {
        let job = self.job;
        job.load(part, &mut self.slab, &mut self.starts)?;
        let mut usable = Vec::with_capacity(self.slab.curves.len());
        for (curve, numbers) in records.chunks_exact_mut(job.record_len()).enumerate() {
            let fault = self.fault(curve);
            Record::new(numbers).mark(fault.unwrap_or(Ending::BadStart));
            usable.extend(fault.is_none().then_some(curve));
        }
        self.needs_care.clear();
        self.needs_care.resize(self.slab.curves.len(), !job.suits_swarm);
        if job.suits_swarm {
            self.take_best_guesses(&usable)?;
            let mut unfinished = usable.clone();
            let quick = Orders {
                most_steps: self.orders(Damping::Marquardt).most_steps.min(QUICK_STEPS),
                is_impatient: true,
                ..self.orders(Damping::Marquardt)
            };
            for orders in [quick, self.orders(Damping::Relative), self.orders(Damping::Marquardt)] {
                self.attempt(&unfinished, orders, Merit::beats, records)?;
                unfinished.retain(|&curve| !self.needs_care[curve] && !job.record(records, curve).merit().is_converged);
            }
            let restarted = self.search_where_poor(&usable, records)?;
            self.attempt(&restarted, self.orders(Damping::Relative), Merit::clearly_beats, records)?;
            self.find_exact_errors(&usable, records)?;
        }
        usable
            .into_iter()
            .filter(|&curve| self.needs_care[curve])
            .try_for_each(|curve| self.fit_alone(curve, job.record(records, curve)))
    }

    #[inline]
    fn start(&self, curve: usize) -> &[f64] {
        &self.starts[curve * self.job.code.parameters..][..self.job.code.parameters]
    }

    /// Why a curve cannot be fitted at all.
    #[inline]
    fn fault(&self, curve: usize) -> Option<Ending> {
        let (sums, free) = (self.slab.curves[curve], self.job.code.free);
        let is_of_counts = self.job.model.choices.weighing.loss == FitLoss::Poisson;
        let is_inside = |(index, start): (usize, &f64)| {
            let [low, high] = if index < free { self.slab.range(curve, index) } else { [f64::MIN, f64::MAX] };
            low < high && (low..=high).contains(start) && start.is_finite()
        };
        if !(sums.magnitude + sums.total_weight).is_finite()
            || (is_of_counts && self.slab.targets(curve).iter().any(|&count| count < 0.0))
        {
            Some(Ending::BadData)
        } else if sums.rows < free.max(1) {
            Some(Ending::TooFewRows)
        } else {
            (!self.start(curve).iter().enumerate().all(is_inside)).then_some(Ending::BadStart)
        }
    }

    fn orders(&self, damping: Damping) -> Orders<'static> {
        let choices = self.job.model.choices;
        Orders {
            weighing: choices.weighing,
            damping,
            most_steps: choices.most_steps.min(MOST_STEPS),
            is_impatient: false,
            // A loss's steps fall short, so its last would leave more to go.
            tolerance: if choices.weighing.loss == FitLoss::Linear { SMALL } else { SMALL / 30.0 },
            is_pinned: &[],
        }
    }

    /// Descends from each curve's start, and records the result if it `replaces` the one that is there.
    fn attempt(
        &mut self,
        curves: &[usize],
        orders: Orders,
        replaces: fn(Merit, Merit) -> bool,
        records: &mut [f64],
    ) -> Result<()> {
        let (job, mut failure) = (self.job, Ok(()));
        let mut tasks = Tasks { curves: curves.into(), starts: Vec::with_capacity(curves.len() * job.code.parameters) };
        curves.iter().for_each(|&curve| tasks.starts.extend_from_slice(self.start(curve)));
        self.swarm.run(&self.slab, &tasks, orders, &mut |task, outcome| {
            let (curve, [first_pivot, pivot]) = (curves[task], outcome.weakest_pivots());
            let ending = match outcome.end {
                End::NotFinite => return self.needs_care[curve] |= outcome.reading.cost.is_finite(),
                End::Converged if pivot >= LEAST_PIVOT && !outcome.has_inert() => Ending::Converged,
                _ if orders.is_impatient => return,
                End::Converged => Ending::Undetermined,
                End::StepLimit => Ending::StepLimit,
                End::Stalled => Ending::Stalled,
            };
            let merit = Merit {
                is_converged: ending == Ending::Converged,
                chi2: outcome.reading.cost.max(0.0),
                dof: outcome.dof(),
            };
            let mut record = job.record(records, curve);
            if replaces(merit, record.merit()) {
                let values = outcome.values(merit.is_converged && outcome.reading.is_within(SMALL));
                job.code.places.iter().zip(values).for_each(|(&place, value)| record.values[place] = value);
                record.summarise(ending, outcome.squares() / self.slab.curves[curve].total_weight, merit);
                let may_be_saddle = merit.is_converged && outcome.has_unmoved();
                let is_imprecise = first_pivot < SOUND_PIVOT && (pivot < SOUND_PIVOT || !merit.is_converged);
                // A search may begin a parameter at a true value of zero, where it only looks inert.
                let may_be_zero = job.searcher.is_some() && ending == Ending::Undetermined && pivot >= SOUND_PIVOT;
                self.needs_care[curve] =
                    may_be_zero || may_be_saddle || is_imprecise || (ending == Ending::Stalled && pivot >= SOUND_PIVOT);
                job.record_errors(outcome, &mut record).unwrap_or_else(|error| failure = Err(error));
            }
        })?;
        failure
    }

    /// A loss's own curvature takes one more pass.
    fn find_exact_errors(&mut self, curves: &[usize], records: &mut [f64]) -> Result<()> {
        let (job, orders, mut tasks, mut failure) =
            (self.job, self.orders(Damping::Relative), Tasks::default(), Ok(()));
        if matches!(orders.weighing.loss, FitLoss::Linear) {
            return Ok(());
        }
        for &curve in curves {
            let record = job.record(records, curve);
            if record.merit().is_converged {
                tasks.push(curve, job.code.places.iter().map(|&place| record.values[place]));
            }
        }
        let orders = Orders { weighing: Weighing { is_exact: true, ..orders.weighing }, most_steps: 0, ..orders };
        self.swarm.run(&self.slab, &tasks, orders, &mut |task, outcome| {
            let curve = tasks.curves[task];
            self.needs_care[curve] |= outcome.end == End::NotFinite || outcome.weakest_pivots()[1] < LEAST_PIVOT;
            job.record_errors(outcome, &mut job.record(records, curve)).unwrap_or_else(|error| failure = Err(error));
        })?;
        failure
    }

    fn fit_alone(&self, curve: usize, mut record: Record) -> Result<()> {
        let (job, slab, mut model) = (self.job, &self.slab, self.job.model.clone());
        if (job.curves.should_stop)() {
            return Err(ErrorKind::Interrupted.into());
        }
        model.choices.threads = 1;
        for (index, (&place, &start)) in job.code.places.iter().zip(self.start(curve)).enumerate() {
            let parameter = &mut model.parameters[place];
            parameter.start = start;
            parameter.range = if index < job.code.free { slab.range(curve, index) } else { parameter.range };
        }
        let names = &job.curves.parts.names;
        let fill = |mut columns: Vec<&mut [f64]>| {
            let places = job.sources.iter().copied().chain(names.len()..);
            places
                .zip(slab.columns.iter().chain(&slab.weights))
                .for_each(|(place, column)| columns[place].copy_from_slice(slab.of(column, curve)));
            Ok(())
        };
        let data =
            Dataset::of(names.clone(), Rows::new(vec![slab.samples], names.len(), slab.weights.is_some(), fill)?)?;
        let found = if job.suits_swarm {
            model.choices.most_steps = model.choices.most_steps.min(MOST_STEPS);
            model.fit_from_start(&data)
        } else {
            model.fit(&data)
        };
        // The data has been checked, so an error is that of a start which is not finite.
        let Ok(fit) = found else { return Ok(()) };
        let estimates = fit.estimates().chain(fit.derived().iter().map(|(_, estimate)| *estimate));
        for ((value, error), estimate) in record.values.iter_mut().zip(&mut *record.errors).zip(estimates) {
            (*value, *error) = (estimate.value, if fit.converged() { estimate.error } else { f64::NAN });
        }
        record.summarise(Ending::of(fit.stop()), fit.mse(), fit.merit());
        Ok(())
    }
}

impl Job<'_> {
    #[inline]
    fn record<'a>(&self, records: &'a mut [f64], curve: usize) -> Record<'a> {
        Record::new(&mut records[curve * self.record_len()..][..self.record_len()])
    }

    /// Also the derived quantities. The record has its values and its summary.
    #[inline]
    fn record_errors(&self, outcome: &Outcome, record: &mut Record) -> Result<()> {
        let (Merit { is_converged, chi2, dof }, places, free) = (record.merit(), &self.code.places, self.code.free);
        let scale = error_scale(self.model.is_absolute(), chi2, dof);
        let covariance = |first: usize, second: usize| match is_converged {
            true if first.max(second) >= free => 0.0,
            true if !outcome.is_held(first) && !outcome.is_held(second) => scale * outcome.inverse(first, second),
            _ => f64::NAN,
        };
        places.iter().enumerate().for_each(|(index, &place)| record.errors[place] = covariance(index, index).sqrt());
        if self.derivations.is_empty() {
            return Ok(());
        }
        let indices = Vec::from_iter((0..places.len()).filter_map(|place| places.iter().position(|&own| own == place)));
        let covariance =
            Array2::from_shape_fn([places.len(); 2], |(row, column)| covariance(indices[row], indices[column]));
        let is_exact = Vec::from_iter(indices.iter().map(|&index| index >= free || outcome.is_held(index)));
        for (derivation, place) in self.derivations.iter().zip(places.len()..) {
            let estimate = propagate(derivation, &record.values[..places.len()], &covariance, &is_exact)?;
            (record.values[place], record.errors[place]) = (estimate.value, estimate.error);
        }
        Ok(())
    }
}
