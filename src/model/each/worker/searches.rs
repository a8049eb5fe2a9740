//! Starts for many curves: a full search on a few, a short one on each whose fit is then in doubt, and the plainest twins.

use super::{Origin, Worker};
use crate::error::Result;
use crate::model::FitLoss;
use crate::model::each::Ending;
use crate::model::each::assignment::{Assignment, Guesses};
use crate::model::each::fits::Record;
use crate::model::residuals::{Pattern, Sequence};
use crate::model::rules::Damping;
use crate::model::starts::{Candidate, Context, Effort, Excerpt, MOST_EXCERPTS, MOST_ROWS, Sampling, Searcher, Trials};
use crate::model::swarm::{PerCurve, Slab, Tasks};

/// The curves that get a full search.
const SEARCHED: usize = 5;
/// In standard errors, how far apart two guesses may be and still count as one.
const ALIKE: f64 = 4.0;

impl Worker<'_> {
    /// Searches on a few of so many curves, spread evenly.
    pub fn guesses(&mut self, count: usize) -> Result<Guesses> {
        let (assignment, mut guesses) = (self.assignment, Guesses::default());
        // Lone fits search for themselves, and need to share only the order of their like terms.
        let searcher = assignment
            .searcher
            .as_ref()
            .filter(|searcher| assignment.suits_swarm || !searcher.roles.like_terms.is_empty());
        let Some(searcher) = searcher else { return Ok(guesses) };
        let (mut costs, mut misfits, mut patterns, stretches) =
            (Vec::new(), Vec::new(), Vec::new(), SEARCHED.min(count));
        for stretch in 0..stretches {
            // The middle one, or the next that can be fitted.
            for number in ((2 * stretch + 1) * count / (2 * stretches)..(stretch + 1) * count / stretches).take(256) {
                assignment.load(&assignment.curves.only(number), &mut self.slab, &mut self.starts)?;
                if self.fault(0).is_some() {
                    continue;
                }
                let (slab, samplings) = self.excerpt(searcher, 0, None);
                let effort = Effort::full(&self.swarm);
                let mut trials = searcher.trials(&mut self.swarm, &slab);
                if let Some((found, _)) = searcher.search(&mut trials, &samplings, [&self.starts; 2], effort)? {
                    let mut fit =
                        [Candidate { curve: 0, samplings: &samplings, values: found.values, has_changed: false }];
                    searcher.measure(&mut trials, &mut fit, &mut guesses.separations)?;
                    searcher.twins.tidy(&searcher.roles, &mut trials, &guesses.separations, &mut fit)?;
                    let [Candidate { values, .. }] = fit;
                    // Each guess costs every curve a pass, so one that hardly differs from an earlier one is left out.
                    let (errors, unsolved) = (trials.errors(0, &values)?, searcher.roles.drawn());
                    let is_near = |guess: &Vec<f64>| {
                        unsolved.into_iter().all(|index| {
                            errors.get(index).is_some_and(|error| (guess[index] - values[index]).abs() < ALIKE * error)
                        })
                    };
                    let is_new = !(found.is_sound && guesses.starts.iter().any(is_near));
                    if assignment.suits_swarm {
                        self.starts.copy_from_slice(&values);
                        let (cost, pattern) = self.appraisal()?;
                        costs.push(cost);
                        misfits.push(cost / self.slab.roughness(0));
                        patterns.push(pattern.significance);
                    }
                    guesses.starts.extend(is_new.then_some(values));
                }
                break;
            }
        }
        Ok(Guesses {
            usual_cost: middle(costs),
            usual_misfit: middle(misfits).max(1.0),
            usual_pattern: middle(patterns),
            ..guesses
        })
    }

    /// Fits the slab's only curve from its start. Gives its cost for each degree of freedom, and its residuals' pattern.
    fn appraisal(&mut self) -> Result<(f64, Pattern)> {
        let (records, mut patterns) = (&mut vec![0.0; self.assignment.record_len()], [Pattern::NONE]);
        Record::new(records).mark(Ending::BadStart);
        self.needs_care = vec![false];
        self.scale_to_starts(&[0])?;
        self.attempt(&[0], self.orders(Damping::Marquardt), Origin::Search, records)?;
        self.find_patterns(&[0], records, &mut patterns)?;
        Ok((Record::new(records).merit().chi2 / self.spare_rows(0), patterns[0]))
    }

    /// Starts each curve from the guess that suits it best.
    pub(super) fn take_best_guesses(&mut self, curves: &[usize]) -> Result<()> {
        let Assignment { searcher: Some(searcher), guesses, code, .. } = self.assignment else { return Ok(()) };
        let mut least = vec![f64::INFINITY; self.slab.curves.len()];
        let despiked = self.assignment.model.choices.weighing.loss.is_robust().then(|| self.despiked());
        for guess in &guesses.starts {
            let mut tasks = self.tasks(curves);
            for (start, &curve) in tasks.starts.chunks_exact_mut(code.parameters).zip(curves) {
                for index in searcher.roles.unknown {
                    let [low, high] = self.slab.range(curve, index);
                    start[index] = guess[index].clamp(low, high);
                }
            }
            searcher.trials(&mut self.swarm, despiked.as_ref().unwrap_or(&self.slab)).screen(
                tasks,
                searcher.roles.solved,
                &mut |task, found| {
                    let curve = curves[task];
                    if found.cost < least[curve] {
                        least[curve] = found.cost;
                        self.starts[curve * code.parameters..][..code.parameters].copy_from_slice(&found.values);
                    }
                },
            )?;
        }
        Ok(())
    }

    /// The slab with the spikes taken out of its targets, for least squares to stand in for a robust loss.
    fn despiked(&self) -> Slab {
        let (slab, as_given) = (&self.slab, Sequence::AsGiven(self.slab.samples));
        let (places, mut sequences) = (Vec::from_iter(0..slab.samples), Vec::new());
        let mut targets = PerCurve { values: vec![0.0; slab.curves.len() * slab.samples], pitch: slab.samples };
        for (curve, own) in targets.values.chunks_exact_mut(slab.samples).enumerate() {
            let samples = slab.samples(curve, self.assignment.code.part);
            if curve == 0 || !slab.shares_variables() {
                sequences = samples.sequences();
            }
            let sequence = Sequence::main(&sequences, &as_given);
            samples
                .despiked(sequence, &places)
                .into_iter()
                .enumerate()
                .for_each(|(place, target)| own[sequence.row(place)] = target);
        }
        let columns = slab.columns[..slab.columns.len() - 1].iter().cloned().chain([targets]).collect();
        Slab {
            columns,
            weights: slab.weights.clone(),
            ranges: slab.ranges.clone(),
            curves: slab.curves.clone(),
            ..*slab
        }
    }

    /// Takes over once each curve has been fitted from its guess.
    pub(super) fn search_and_finish(
        &mut self,
        searcher: &Searcher,
        curves: &[usize],
        records: &mut [f64],
    ) -> Result<()> {
        let (assignment, mut patterns, mut changed) =
            (self.assignment, vec![Pattern::NONE; self.slab.curves.len()], curves.to_vec());
        for _ in 0..if self.slab.samples > MOST_ROWS { MOST_EXCERPTS } else { 1 } {
            self.find_patterns(&changed, records, &mut patterns)?;
            if assignment.model.choices.weighing.loss.is_robust() {
                self.find_exact_errors(&changed, records)?;
            }
            changed = self.search_where_poor(searcher, &changed, &patterns, records)?;
            self.settle_scales(&changed, records)?;
        }
        self.finish(curves, records)?;
        changed.extend(curves.iter().filter(|&&curve| self.needs_care[curve]));
        self.find_patterns(&changed, records, &mut patterns)?;

        let twins = self.start_at_twins(searcher, curves, records)?;
        self.attempt(&twins, self.orders(Damping::Marquardt), Origin::Twin, records)?;
        self.finish(&twins, records)?;
        for &curve in curves.iter().filter(|&&curve| patterns[curve].is_far_from_random()) {
            let mut record = assignment.record(records, curve);
            if record.merit().is_converged && !searcher.roles.drawn().is_empty() {
                record.doubt();
            }
        }
        Ok(())
    }

    fn find_patterns(&mut self, curves: &[usize], records: &mut [f64], patterns: &mut [Pattern]) -> Result<()> {
        let (tasks, part) = (self.assignment.reached(curves, records, |_| true), self.assignment.code.part);
        let weighings = Vec::from_iter(tasks.curves.iter().map(|&curve| self.weighing(curve)));
        let (slab, mut sequences) = (&self.slab, Vec::new());
        self.swarm.misses(slab, &tasks, &mut |task, misses| {
            let samples = slab.samples(tasks.curves[task], part);
            if task == 0 || !slab.shares_variables() {
                sequences = samples.sequences();
            }
            patterns[tasks.curves[task]] = samples.pattern(&sequences, weighings[task], misses);
        })
    }

    /// The rows of a curve that a search looks at, with those where these misses are striking.
    fn excerpt(&self, searcher: &Searcher, curve: usize, misses: Option<&[f64]>) -> (Slab, Vec<Sampling>) {
        let (code, is_robust) = (&self.assignment.code, self.assignment.model.choices.weighing.loss.is_robust());
        let (samples, as_given) = (self.slab.samples(curve, code.part), Sequence::AsGiven(self.slab.samples));
        let sequences = samples.sequences();
        let all = Sequence::main(&sequences, &as_given);
        let counted =
            Sequence::Sorted((0..all.len()).map(|place| all.row(place)).filter(|&row| samples.counts(row)).collect());
        let mut excerpt = Excerpt::new(&samples, &counted, is_robust, searcher.has_waves());
        if let Some(misses) = misses.filter(|_| !excerpt.is_whole()) {
            excerpt.add_striking(|row| misses[row]);
        }
        (excerpt.slab((0..code.free).map(|index| self.slab.range(curve, index))), excerpt.samplings)
    }

    /// Gives a short search to each curve whose fit is in doubt, and fits it again from what that finds. Says which.
    fn search_where_poor(
        &mut self,
        searcher: &Searcher,
        curves: &[usize],
        patterns: &[Pattern],
        records: &mut [f64],
    ) -> Result<Vec<usize>> {
        let (assignment, mut rivals, mut twins) = (self.assignment, Vec::new(), Vec::new());
        // A pattern that most curves have is the model's fault, and no search would mend it.
        let tolerated = Pattern::SUSPICIOUS.max(1.5 * assignment.guesses.usual_pattern);
        let (mut reached, is_robust) = (Vec::new(), assignment.model.choices.weighing.loss.is_robust());
        for &curve in curves {
            let record = assignment.record(records, curve);
            reached.clear();
            reached.extend(assignment.code.places.iter().map(|&place| record.values[place]));
            let negatives = searcher.twins.negative_magnitudes(&reached);
            let is_odd = negatives > 1
                && assignment
                    .guesses
                    .starts
                    .iter()
                    .all(|guess| searcher.twins.negative_magnitudes(guess) + 1 < negatives);
            if patterns[curve].significance <= tolerated && !is_odd && self.is_convincing(searcher, curve, &record) {
                continue;
            }
            let mut misses = None;
            if self.slab.samples > MOST_ROWS && record.merit().chi2.is_finite() {
                self.swarm
                    .misses(&self.slab, &Tasks::of(curve, [&reached[..]]), &mut |_, own| misses = Some(own.to_vec()))?;
            }
            let (slab, samplings) = self.excerpt(searcher, curve, misses.as_deref());
            let (start, effort) =
                (self.start(curve).to_vec(), Effort { tolerated, trusts_start: true, ..Effort::full(&self.swarm) });
            let found = searcher.search(
                &mut searcher.trials(&mut self.swarm, &slab),
                &samplings,
                [&start, &reached],
                effort,
            )?;
            if let Some((found, _)) =
                found.filter(|(_, is_better)| *is_better || is_robust || !record.merit().is_converged)
            {
                self.start_mut(curve).copy_from_slice(&found.values);
                let is_plainer = searcher.twins.negative_magnitudes(&found.values) + 1 < negatives;
                if is_plainer { &mut twins } else { &mut rivals }.push(curve);
            }
        }
        match is_robust {
            true => self.challenge_robustly(&rivals, records)?,
            false => self.attempt(&rivals, self.orders(Damping::Relative), Origin::Search, records)?,
        }
        self.attempt(&twins, self.orders(Damping::Relative), Origin::Twin, records)?;
        Ok([rivals, twins].concat())
    }

    /// Whether the fit converged, has found more than noise, and is as near its curve as the searched ones are to theirs.
    fn is_convincing(&self, searcher: &Searcher, curve: usize, record: &Record) -> bool {
        let Assignment { guesses, code, model, .. } = self.assignment;
        let (merit, spare, exact) = (record.merit(), self.spare_rows(curve), 1e-20 * self.slab.curves[curve].magnitude);
        // A faint curve's cost may be low beside the others', and still high for its own noise. A deviance has no scale.
        let usual = match model.choices.weighing.loss {
            FitLoss::Linear => guesses.usual_cost.min(guesses.usual_misfit * self.slab.roughness(curve)),
            FitLoss::Poisson => guesses.usual_cost,
            // A robust cost says more of a curve's outliers than of its fit.
            _ => f64::INFINITY,
        };
        merit.is_converged
            && searcher
                .is_significant(|index| record.values[code.places[index]], |index| record.errors[code.places[index]])
            && merit.chi2 <= exact.max(usual * (spare + 4.0 * spare.sqrt() + 4.0))
    }

    /// Moves the start of each curve that has a plainer twin there, and says which.
    fn start_at_twins(&mut self, searcher: &Searcher, curves: &[usize], records: &mut [f64]) -> Result<Vec<usize>> {
        let (assignment, slab) = (self.assignment, &self.slab);
        let own = |curve| {
            Vec::from_iter(
                slab.samples(curve, None).variables.iter().map(|values| Sampling::new(values, searcher.has_waves())),
            )
        };
        let distinct = if slab.shares_variables() || !searcher.has_waves() { 1 } else { slab.curves.len() };
        let (samplings, tasks) =
            (Vec::from_iter((0..distinct).map(own)), assignment.reached(curves, records, |_| true));
        let (roles, separations, mut fits) = (&searcher.roles, &assignment.guesses.separations, Vec::new());
        for (&curve, values) in tasks.curves.iter().zip(tasks.starts.chunks_exact(assignment.code.parameters)) {
            let (samplings, range) = (&samplings[curve.min(distinct - 1)][..], &|index| slab.range(curve, index));
            if searcher.twins.may_change(Context { roles, separations, samplings, range }, values) {
                fits.push(Candidate { curve, samplings, values: values.into(), has_changed: false });
            }
        }
        let (weighing, most_steps) = (assignment.model.choices.weighing, assignment.model.choices.most_steps);
        searcher.twins.tidy(
            roles,
            &mut Trials { swarm: &mut self.swarm, slab, weighing, most_steps },
            separations,
            &mut fits,
        )?;
        fits.retain(|fit| fit.has_changed);
        fits.iter().for_each(|fit| self.start_mut(fit.curve).copy_from_slice(&fit.values));
        Ok(fits.iter().map(|fit| fit.curve).collect())
    }

    fn spare_rows(&self, curve: usize) -> f64 {
        (self.slab.curves[curve].rows - self.assignment.code.free).max(1) as f64
    }
}

fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}
