//! Starts for many curves: a full search on a few, and a short one on each whose fit is then in doubt.

use super::Worker;
use crate::error::Result;
use crate::model::FitLoss;
use crate::model::each::fits::Record;
use crate::model::each::job::{Guesses, Job};
use crate::model::starts::{Effort, Searcher};
use crate::model::swarm::Tasks;

/// The curves that get a full search.
const SEARCHED: usize = 5;
/// The standard errors that an amplitude must have. A shape that was fitted to noise has up to about four.
const SIGNIFICANT: f64 = 5.0;

impl Worker<'_> {
    /// Searches on a few of so many curves, spread evenly.
    pub fn guesses(&mut self, count: usize) -> Result<Guesses> {
        let Some(searcher) = &self.job.searcher else { return Ok(Guesses::default()) };
        let (mut starts, mut costs, mut misfits) = (Vec::new(), Vec::new(), Vec::new());
        let stretches = SEARCHED.min(count);
        for stretch in 0..stretches {
            // The middle one, or the next that can be fitted.
            for number in ((2 * stretch + 1) * count / (2 * stretches)..(stretch + 1) * count / stretches).take(256) {
                self.job.load(&self.job.curves.only(number), &mut self.slab, &mut self.starts)?;
                if self.fault(0).is_none() {
                    let found = searcher.search(&mut self.swarm, &self.slab, 0, [&self.starts; 2], Effort::FULL)?;
                    if let Some((found, _)) = found {
                        costs.push(found.cost / self.spare_rows(0));
                        misfits.push(found.cost / self.spare_rows(0) / self.slab.roughness(0));
                        starts.push(found.values);
                    }
                    break;
                }
            }
        }
        Ok(Guesses { starts, usual_cost: middle(costs), usual_misfit: middle(misfits).max(1.0) })
    }

    /// Starts each curve from the guess that suits it best.
    pub(super) fn take_best_guesses(&mut self, curves: &[usize]) -> Result<()> {
        let Job { searcher: Some(searcher), guesses, code, .. } = self.job else { return Ok(()) };
        let mut least = vec![f64::INFINITY; self.slab.curves.len()];
        for guess in &guesses.starts {
            let mut tasks = Tasks::default();
            for &curve in curves {
                let value = |(index, &own): (usize, &f64)| match searcher.is_unknown.get(index) {
                    Some(true) => {
                        guess[index].clamp(self.slab.range(curve, index)[0], self.slab.range(curve, index)[1])
                    }
                    _ => own,
                };
                tasks.push(curve, self.start(curve).iter().enumerate().map(value));
            }
            searcher.screen(&mut self.swarm, &self.slab, tasks, &mut |task, found| {
                let curve = curves[task];
                if found.cost < least[curve] {
                    least[curve] = found.cost;
                    self.starts[curve * code.parameters..][..code.parameters].copy_from_slice(&found.values);
                }
            })?;
        }
        Ok(())
    }

    /// Gives a short search to each curve whose fit is in doubt. Says which of them have a new start.
    pub(super) fn search_where_poor(&mut self, curves: &[usize], records: &mut [f64]) -> Result<Vec<usize>> {
        let Job { searcher: Some(searcher), code, .. } = self.job else { return Ok(Vec::new()) };
        let mut restarted = Vec::new();
        for &curve in curves {
            let record = self.job.record(records, curve);
            let Some(effort) = self.effort(searcher, curve, &record) else { continue };
            let reached = Vec::from_iter(code.places.iter().map(|&place| record.values[place]));
            let start = &mut self.starts[curve * code.parameters..][..code.parameters];
            if let Some((found, is_better)) =
                searcher.search(&mut self.swarm, &self.slab, curve, [start, &reached], effort)?
                && (is_better || !record.merit().is_converged)
            {
                start.copy_from_slice(&found.values);
                restarted.push(curve);
            }
        }
        Ok(restarted)
    }

    /// None if the fit converged, is as near its curve as the noise allows, and has found more than noise.
    fn effort(&self, searcher: &Searcher, curve: usize, record: &Record) -> Option<Effort> {
        let Job { guesses, code, model, .. } = self.job;
        let (merit, spare, exact) = (record.merit(), self.spare_rows(curve), 1e-20 * self.slab.curves[curve].magnitude);
        // A faint curve's cost may be low beside the others', and still high for its own noise. A deviance has no scale.
        let usual = match model.choices.weighing.loss {
            FitLoss::Poisson => guesses.usual_cost,
            _ => guesses.usual_cost.min(guesses.usual_misfit * self.slab.roughness(curve)),
        };
        let enough = exact.max(usual * (spare + 4.0 * spare.sqrt() + 4.0));
        let is_significant =
            |&index: &usize| record.values[code.places[index]].abs() > SIGNIFICANT * record.errors[code.places[index]];
        let is_sure = merit.is_converged && searcher.amplitudes.iter().all(is_significant);
        (!is_sure || merit.chi2 > enough).then_some(Effort {
            draws: 256,
            descents: 16,
            patience: 1,
            // A curve that is already near its model is most likely only noise.
            work: if merit.chi2 > enough { Effort::FULL.work / 8 } else { 0 },
            enough: if is_sure { enough } else { exact },
            trusts_start: true,
        })
    }

    fn spare_rows(&self, curve: usize) -> f64 {
        (self.slab.curves[curve].rows - self.job.code.free).max(1) as f64
    }
}

fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}
