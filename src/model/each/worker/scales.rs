//! A robust loss on many curves: the scale that each takes from its own residuals, and the size of its errors.

use super::{Origin, Worker};
use crate::error::Result;
use crate::model::losses::Weighing;
use crate::model::robust::{self, Scatter};
use crate::model::rules::{Damping, Merit};
use crate::model::swarm::Tasks;

impl Worker<'_> {
    /// The loss, at this curve's scale.
    pub(super) fn weighing(&self, curve: usize) -> Weighing {
        let weighing = self.assignment.model.choices.weighing;
        Weighing { scale: weighing.scale * self.slab.curves[curve].loss_scale, ..weighing }
    }

    /// Takes each curve's scale from the residuals at its start.
    pub(super) fn scale_to_starts(&mut self, curves: &[usize]) -> Result<()> {
        if self.assignment.model.choices.finds_scale {
            let scales = self.scales(&self.tasks(curves))?;
            curves.iter().zip(scales).for_each(|(&curve, scale)| self.slab.curves[curve].loss_scale = scale);
        }
        Ok(())
    }

    /// Finds each curve's scale and its fit in turns, as a lone fit does.
    pub(super) fn settle_scales(&mut self, curves: &[usize], records: &mut [f64]) -> Result<()> {
        let (assignment, mut unsettled) = (self.assignment, curves.to_vec());
        for turn in (1..robust::MOST_RESCALINGS).filter(|_| assignment.model.choices.finds_scale) {
            unsettled.retain(|&curve| !self.needs_care[curve]);
            let tasks = assignment.reached(&unsettled, records, |record| turn == 1 || record.merit().is_converged);
            unsettled.clear();
            let reached = tasks.curves.iter().zip(tasks.starts.chunks_exact(assignment.code.parameters.max(1)));
            for ((&curve, values), scale) in reached.zip(self.scales(&tasks)?) {
                if !robust::has_settled(self.slab.curves[curve].loss_scale, scale) {
                    self.slab.curves[curve].loss_scale = scale;
                    self.start_mut(curve).copy_from_slice(values);
                    unsettled.push(curve);
                }
            }
            self.attempt(&unsettled, self.orders(Damping::Marquardt), Origin::Chosen, records)?;
        }
        Ok(())
    }

    /// Fits these curves again from their starts, and keeps each result whose capped cost is clearly lower.
    pub(super) fn challenge_robustly(&mut self, curves: &[usize], records: &mut [f64]) -> Result<()> {
        let (assignment, width) = (self.assignment, self.assignment.record_len());
        let kept = Vec::from_iter(
            curves.iter().map(|&curve| (records[curve * width..][..width].to_vec(), self.needs_care[curve])),
        );
        let before = self.capped_merits(curves, records)?;
        self.attempt(curves, self.orders(Damping::Marquardt), Origin::Chosen, records)?;
        let merits = self.capped_merits(curves, records)?.into_iter().zip(before);
        for ((&curve, (record, needs_care)), (new, old)) in curves.iter().zip(kept).zip(merits) {
            if !new.clearly_beats(old) {
                records[curve * width..][..width].copy_from_slice(&record);
                self.needs_care[curve] = needs_care;
                let values = assignment.code.places.iter().map(|&place| record[place]);
                self.start_mut(curve).iter_mut().zip(values).for_each(|(start, value)| *start = value);
            }
        }
        Ok(())
    }

    fn capped_merits(&mut self, curves: &[usize], records: &mut [f64]) -> Result<Vec<Merit>> {
        let tasks = self.assignment.reached(curves, records, |_| true);
        let scales = Vec::from_iter(tasks.curves.iter().map(|&curve| self.weighing(curve).scale));
        let mut costs = self.of_misses(&tasks, |task, misses| robust::capped_cost(misses, scales[task]))?.into_iter();
        let capped = |merit: Merit| Merit {
            chi2: merit.chi2.is_finite().then(|| costs.next()).flatten().unwrap_or(f64::INFINITY),
            ..merit
        };
        Ok(curves.iter().map(|&curve| self.assignment.record(records, curve).merit()).map(capped).collect())
    }

    /// For each task, the factor from the inverse of `JᵀJ` to the covariance. It starts where its curve's fit ended.
    pub(super) fn variances(&mut self, tasks: &Tasks, records: &mut [f64]) -> Result<Vec<f64>> {
        let (assignment, is_absolute) = (self.assignment, self.assignment.model.is_absolute());
        let merits = Vec::from_iter(tasks.curves.iter().map(|&curve| assignment.record(records, curve).merit()));
        if !assignment.model.choices.weighing.loss.is_robust() {
            return Ok(merits
                .iter()
                .map(|merit| Scatter::plain(is_absolute, merit.chi2, merit.dof).variance)
                .collect());
        }
        let weighings = Vec::from_iter(tasks.curves.iter().map(|&curve| self.weighing(curve)));
        self.of_misses(tasks, |task, misses| {
            Scatter::robust(weighings[task], is_absolute, misses, merits[task].dof).variance
        })
    }

    fn scales(&mut self, tasks: &Tasks) -> Result<Vec<f64>> {
        let (loss, free) = (self.assignment.model.choices.weighing.loss, self.assignment.code.free);
        let magnitudes = Vec::from_iter(tasks.curves.iter().map(|&curve| self.slab.curves[curve].magnitude));
        self.of_misses(tasks, |task, misses| robust::scale(loss, misses, free, magnitudes[task]))
    }

    /// A number for each task, from the misses of the samples that count.
    fn of_misses(&mut self, tasks: &Tasks, number: impl Fn(usize, &mut [f64]) -> f64) -> Result<Vec<f64>> {
        let (mut numbers, mut counted) = (Vec::with_capacity(tasks.curves.len()), Vec::new());
        self.swarm.misses(&self.slab, tasks, &mut |task, misses| {
            counted.clear();
            counted.extend(misses.iter().filter(|miss| !miss.is_nan()));
            numbers.push(number(task, &mut counted));
        })?;
        Ok(numbers)
    }
}
