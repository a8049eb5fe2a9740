//! One fit with no start for some parameters: a first try, the search, and the plainest twin of the best.

use super::{Candidate, Effort, Excerpt, MOST_EXCERPTS, Searcher, Separations, Trials};
use crate::error::Result;
use crate::kernel::Element;
use crate::model::parameters::Model;
use crate::model::residuals::{Pattern, Samples, Sequence};
use crate::model::rules::Merit;
use crate::model::swarm::{Code, Swarm};
use crate::model::{Dataset, Fit, robust};

/// The work that each attempt of a searched fit may take, unless that is fewer steps than these.
const ATTEMPT_WORK: usize = 50_000_000;
const FEWEST_STEPS: usize = 150;
const MOST_ROWS_AT_FIRST: usize = 8_192;

impl Model {
    pub(in crate::model) fn fit<T: Element>(self, data: &Dataset<T>) -> Result<Fit> {
        self.fit_ordered(data, None)
    }

    /// Like terms are ordered by these separations, or else by the fit's own.
    pub(in crate::model) fn fit_ordered<T: Element>(
        mut self,
        data: &Dataset<T>,
        order: Option<&Separations>,
    ) -> Result<Fit> {
        if !Searcher::is_wanted(&self) {
            return self.fit_from_start(data);
        }
        let code = Code::new(&self, data)?;
        let Some(searcher) = Searcher::new(&self, &code)? else { return self.fit_from_start(data) };
        self.choices.most_steps =
            self.choices.most_steps.min((ATTEMPT_WORK / code.cost / data.rows()).max(FEWEST_STEPS));
        let samples = Samples {
            variables: code
                .variables
                .iter()
                .map(|name| Ok(&data.column(name)?[..data.rows()]))
                .collect::<Result<_>>()?,
            part: code.part,
            targets: data.targets().targets,
            weights: data.targets().weights,
        };
        let should_stop = || data.check_interrupt().is_err();
        let (swarm, sequences) = (Swarm::new(&code, &should_stop), samples.sequences());
        Lone { model: &self, data, searcher: &searcher, samples: &samples, sequences: &sequences, swarm }.fit(order)
    }
}

struct Lone<'a, T: Element> {
    model: &'a Model,
    data: &'a Dataset<T>,
    searcher: &'a Searcher,
    samples: &'a Samples<'a, T>,
    sequences: &'a [Sequence],
    swarm: Swarm<'a>,
}

impl<T: Element> Lone<'_, T> {
    fn fit(mut self, order: Option<&Separations>) -> Result<Fit> {
        let Self { model, data, searcher, samples, sequences, .. } = self;
        let (code, effort, is_robust) =
            (self.swarm.code, Effort::full(&self.swarm), model.choices.weighing.loss.is_robust());
        let as_given = Sequence::AsGiven(data.rows());
        let mut excerpt = Excerpt::new(samples, Sequence::main(sequences, &as_given), is_robust, searcher.has_waves());
        let ranges = || model.free().map(|parameter| parameter.range);
        let start = Vec::from_iter(code.places.iter().map(|&place| model.parameters[place].start));

        // On many rows, the search's own descent from the default start stands in for a fit from there.
        let mut best = (data.rows() <= MOST_ROWS_AT_FIRST).then(|| self.first_try());
        let (mut slab, mut pattern) = (excerpt.slab(ranges()), Pattern::NONE);
        for look in 1..=MOST_EXCERPTS {
            let present = best.as_ref().and_then(|best| best.as_ref().ok());
            let incumbent = present.map_or(start.clone(), |fit| self.values(fit));
            let mut trials = searcher.trials(&mut self.swarm, &slab);
            let found = searcher.search(&mut trials, &excerpt.samplings, [&start, &incumbent], effort)?;
            // That descent may also have gone on from a fit that stopped short, or that an outlier had led astray.
            let is_final =
                |is_sound: bool| present.is_some_and(|fit| fit.converged() || (fit.is_minimum() && !is_sound));
            let found =
                found.filter(|(found, is_better)| *is_better || !is_final(found.is_sound) || (is_robust && look == 1));
            let fit = match (found, best.take()) {
                (Some((found, _)), Some(best)) => self.challenge(best, &found.values),
                (Some((found, _)), None) => match self.model_at(&found.values).fit_from_start(data) {
                    Ok(fit) if fit.converged() => Ok(fit),
                    Ok(fit) => {
                        Ok(self.first_try().ok().filter(|first| first.merit().beats(fit.merit())).unwrap_or(fit))
                    }
                    Err(_) => self.first_try(),
                },
                (None, Some(fit)) if look > 1 => {
                    best = Some(fit);
                    break;
                }
                (None, best) => best.unwrap_or_else(|| self.first_try()),
            }?;
            let mut residuals = fit.misses(data)?;
            pattern = samples.pattern(sequences, fit.model.choices.weighing, &mut residuals);
            let is_sure = fit.converged()
                && pattern.significance <= effort.tolerated
                && searcher
                    .is_significant(|index| fit.values[code.places[index]], |index| fit.errors[code.places[index]]);
            best = Some(Ok(fit));
            if is_sure || excerpt.is_whole() || self.swarm.work() > effort.last_work {
                break;
            }
            excerpt.add_striking(|row| residuals[row]);
            slab = excerpt.slab(ranges());
        }

        let mut best = best.expect("there is a first look")?;
        // A phase that the data hardly determine may move by whole turns again as the twin is fitted.
        for _ in 0..2 {
            let mut twin =
                [Candidate { curve: 0, samplings: &excerpt.samplings, values: self.values(&best), has_changed: false }];
            searcher.tidy_alone(&mut searcher.trials(&mut self.swarm, &slab), order, &mut twin)?;
            if !twin[0].has_changed {
                break;
            }
            best = self.refit(best, &twin[0].values, Merit::matches)?;
        }
        best.is_in_doubt = pattern.is_far_from_random() && !searcher.roles.drawn().is_empty();
        Ok(best)
    }

    /// From the default start.
    fn first_try(&self) -> Result<Fit> {
        self.model.clone().fit_from_start(self.data)
    }

    /// A robust fit is judged by its capped cost, at its own scale.
    fn merit(&self, fit: &Fit) -> Result<Merit> {
        let Some(scale) = fit.loss_scale() else { return Ok(fit.merit()) };
        Ok(Merit { chi2: robust::capped_cost(&fit.misses(self.data)?, scale), ..fit.merit() })
    }

    /// In the code's order.
    fn values(&self, fit: &Fit) -> Vec<f64> {
        self.swarm.code.places.iter().map(|&place| fit.values[place]).collect()
    }

    fn model_at(&self, start: &[f64]) -> Model {
        let (mut model, mut values) = (self.model.clone(), start.to_vec());
        self.swarm.code.places.iter().zip(start).for_each(|(&place, &value)| values[place] = value);
        model.restart_at(&values);
        model
    }

    /// The better of the best so far and a fit from this start.
    fn challenge(&self, best: Result<Fit>, start: &[f64]) -> Result<Fit> {
        match best {
            Ok(best) => {
                let negatives = |values: &[f64]| self.searcher.twins.negative_magnitudes(values);
                let is_plainer = negatives(start) + 1 < negatives(&self.values(&best));
                self.refit(best, start, if is_plainer { Merit::ties } else { Merit::clearly_beats })
            }
            failure => self.data.check_interrupt().and(self.model_at(start).fit_from_start(self.data).or(failure)),
        }
    }

    /// Fits from this start, and keeps the result if it `replaces` the fit that there is.
    fn refit(&self, fit: Fit, start: &[f64], replaces: fn(Merit, Merit) -> bool) -> Result<Fit> {
        // Two costs compare only at one scale of the loss.
        let mut model = self.model_at(start);
        (model.choices.weighing, model.choices.finds_scale) = (fit.model.choices.weighing, false);
        let Ok(mut rival) = model.fit_from_start(self.data) else { return self.data.check_interrupt().and(Ok(fit)) };
        let steps = fit.steps + rival.steps;
        if !replaces(self.merit(&rival)?, self.merit(&fit)?) {
            return Ok(Fit { steps, ..fit });
        } else if self.model.choices.finds_scale {
            rival = self.model_at(&self.values(&rival)).fit_from_start(self.data)?;
        }
        Ok(Fit { steps, ..rival })
    }
}

impl Searcher {
    /// Tidies one fit. Unless the separations are given, they are its own, once its signs are settled.
    fn tidy_alone(&self, trials: &mut Trials, order: Option<&Separations>, fit: &mut [Candidate; 1]) -> Result<()> {
        let mut own = Separations::default();
        if order.is_none() {
            self.measure(trials, fit, &mut own)?;
        }
        self.twins.tidy(&self.roles, trials, order.unwrap_or(&own), fit)
    }

    /// Settles a fit's signs, and then adds how far apart its like terms are.
    pub fn measure(&self, trials: &mut Trials, fit: &mut [Candidate; 1], separations: &mut Separations) -> Result<()> {
        if self.roles.like_terms.is_empty() {
            return Ok(());
        }
        self.twins.tidy(&self.roles, trials, &Separations::default(), fit)?;
        self.twins.measure(&self.roles, trials, &fit[0], separations)
    }
}
