//! Runs of a swarm that try starts out: a screening of one pass, or a descent.

use crate::error::Result;
use crate::model::losses::Weighing;
use crate::model::rules::{self, Damping};
use crate::model::swarm::{End, Orders, Outcome, Slab, Swarm, Tasks};
use crate::program::Set;

/// Where a trial ended.
#[derive(Clone)]
pub struct Found {
    /// Of all the parameters, with the free ones first.
    pub values: Vec<f64>,
    pub cost: f64,
    /// The weighted sum of the squared residuals, whatever the loss.
    pub squares: f64,
    /// Whether it is a minimum at which the parameters are determined.
    pub is_sound: bool,
    /// How much rounding may change the cost.
    pub noise: f64,
}

impl Found {
    fn of(outcome: &Outcome, takes_step: bool) -> Option<Self> {
        let rules::Reading { cost, gain, noise, .. } = outcome.reading;
        let gain = if takes_step { rules::expected(outcome.share(), gain, 0.0) } else { 0.0 };
        (outcome.end != End::NotFinite && !outcome.is_lost_in_rounding()).then(|| Self {
            values: outcome.values(takes_step).collect(),
            cost: cost - gain,
            squares: outcome.squares() - gain,
            is_sound: outcome.end == End::Converged && outcome.weakest_pivots()[1] >= rules::LEAST_PIVOT,
            noise,
        })
    }
}

pub struct Trials<'a, 'b> {
    pub swarm: &'a mut Swarm<'b>,
    pub slab: &'a Slab,
    pub weighing: Weighing,
    pub most_steps: usize,
}

impl Trials<'_, '_> {
    /// Solves for these parameters, in which the model is linear, by least squares. It reports each task that is finite.
    pub fn screen(&mut self, mut tasks: Tasks, solved: Set, report: &mut dyn FnMut(usize, Found)) -> Result<()> {
        // From zero, the sums cancel least.
        for (start, &curve) in tasks.starts.chunks_exact_mut(self.swarm.code.parameters).zip(&tasks.curves) {
            for index in solved {
                let [low, high] = self.slab.range(curve, index);
                start[index] = 0_f64.clamp(low, high);
            }
        }
        let orders = Orders { pinned: !solved, ..Orders::evaluation(Weighing::LINEAR) };
        self.swarm.run(self.slab, &tasks, orders, &mut |task, outcome| {
            Found::of(outcome, true).into_iter().for_each(|found| report(task, found));
        })
    }

    /// Where each task leads in so many steps, in their order. It is None for a start that is not finite.
    pub fn descend(
        &mut self,
        tasks: &Tasks,
        pinned: Set,
        damping: Damping,
        steps: usize,
    ) -> Result<Vec<Option<Found>>> {
        let (mut ends, most_steps) = (vec![None; tasks.curves.len()], steps.min(self.most_steps));
        let orders = Orders { damping, most_steps, tolerance: 1e-2, pinned, ..Orders::evaluation(self.weighing) };
        self.swarm.run(self.slab, tasks, orders, &mut |task, outcome| ends[task] = Found::of(outcome, false))?;
        Ok(ends)
    }

    /// The standard errors of the free parameters at these values, as far as the scatter about them shows.
    pub fn errors(&mut self, curve: usize, values: &[f64]) -> Result<Vec<f64>> {
        let (mut errors, free) = (Vec::new(), self.swarm.code.free);
        self.swarm.run(
            self.slab,
            &Tasks::of(curve, [values]),
            Orders::evaluation(self.weighing),
            &mut |_, outcome| {
                let variance = (outcome.reading.cost + outcome.reading.noise) / outcome.dof().max(1.0);
                errors.extend((0..free).map(|index| (variance * outcome.inverse(index, index)).sqrt()));
            },
        )?;
        Ok(errors)
    }
}
