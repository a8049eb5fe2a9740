//! Many small fits at once, one in each lane of a vector. A lane whose fit ends takes the next, so none waits for another.
//!
//! No lane reads another's numbers, and so no result depends on its neighbours.

mod algebra;
mod code;
mod evaluate;
mod outcome;
mod row;
mod slab;

use algebra::{Point, Solver};
pub use code::Code;
use evaluate::Evaluator;
pub use outcome::{End, Outcome};
use row::{LANES, Row};
pub use slab::{Column, Slab};

use super::losses::Weighing;
use super::rules::{self, Damping, Reading, Throttle, Trial, Verdict};
use crate::error::{ErrorKind, Result};

pub type Interrupt<'a> = &'a (dyn Fn() -> bool + Sync);

/// What the fits of one run have in common.
#[derive(Clone, Copy)]
pub struct Orders<'a> {
    pub weighing: Weighing,
    pub damping: Damping,
    pub most_steps: usize,
    /// In standard errors.
    pub tolerance: f64,
    /// Whether each free parameter stays where it starts. It is empty if none does.
    pub is_pinned: &'a [bool],
}

/// Fits to be made.
#[derive(Default)]
pub struct Tasks {
    /// Each one's place in the slab.
    pub curves: Vec<usize>,
    /// For each, the free parameters and then the fixed.
    pub starts: Vec<f64>,
}

impl Tasks {
    pub fn push(&mut self, curve: usize, start: impl IntoIterator<Item = f64>) {
        self.curves.push(curve);
        self.starts.extend(start);
    }
}

#[derive(Clone, Copy, Default)]
struct Lane {
    /// None while it is idle.
    task: Option<usize>,
    /// None until its start is evaluated.
    steps: Option<usize>,
    throttle: Throttle,
    at: Reading,
    first_pivot: f64,
}

pub struct Swarm<'a> {
    pub code: &'a Code,
    should_stop: Interrupt<'a>,
    evaluator: Evaluator<'a>,
    solver: Solver,
    point: Point,
    trial: Point,
    lanes: [Lane; LANES],
    /// The values that each lane began with, and its largest curvatures since.
    first_values: Vec<Row>,
    steepest: Vec<Row>,
    first_cost: Row,
    penalties: Vec<Row>,
    /// Of the step to the trial.
    share: Row,
    expected: Row,
}

impl<'a> Swarm<'a> {
    pub fn new(code: &'a Code, should_stop: Interrupt<'a>) -> Self {
        let rows = || vec![Row::ZERO; code.free];
        Self {
            code,
            should_stop,
            evaluator: Evaluator::new(code),
            solver: Solver::new(code.free),
            point: Point::new(code.free, code.parameters),
            trial: Point::new(code.free, code.parameters),
            lanes: Default::default(),
            first_values: rows(),
            steepest: rows(),
            first_cost: Row::ZERO,
            penalties: rows(),
            share: Row::ZERO,
            expected: Row::ZERO,
        }
    }

    /// Makes each fit, and reports it with its number as it ends.
    pub fn run(
        &mut self,
        slab: &Slab,
        tasks: &Tasks,
        orders: Orders,
        report: &mut dyn FnMut(usize, &mut Outcome),
    ) -> Result<()> {
        let (mut waiting, mut scratch, isa) = (0..tasks.curves.len(), Vec::new(), self.code.isa);
        self.evaluator.begin(slab);
        self.lanes = Default::default();
        for pass in 0_usize.. {
            for lane in 0..LANES {
                if self.lanes[lane].task.is_none()
                    && let Some(task) = waiting.next()
                {
                    self.load(lane, slab, tasks, task, orders);
                }
            }
            if self.lanes.iter().all(|lane| lane.task.is_none()) {
                break;
            }
            if pass % 32 == 0 && (self.should_stop)() {
                return Err(ErrorKind::Interrupted.into());
            }
            self.evaluator.evaluate(&mut self.trial, orders.weighing)?;
            let ends = isa.widest(
                #[inline(always)]
                || {
                    self.solver.undamped(&mut self.trial, &self.evaluator.magnitude);
                    self.judge(orders)
                },
            );
            for (lane, end) in ends.into_iter().enumerate() {
                if let Some(end) = end
                    && let Some(task) = self.lanes[lane].task.take()
                {
                    report(task, &mut Outcome::new(self, lane, end, &mut scratch));
                }
            }
            isa.widest(
                #[inline(always)]
                || self.propose(orders.damping),
            );
        }
        Ok(())
    }

    #[inline]
    fn load(&mut self, lane: usize, slab: &Slab, tasks: &Tasks, task: usize, orders: Orders) {
        let (curve, count) = (tasks.curves[task], self.code.parameters);
        for (index, &value) in tasks.starts[task * count..][..count].iter().enumerate() {
            self.trial.values[index][lane] = value;
            self.point.values[index][lane] = value;
            if index < self.code.free {
                let range =
                    if orders.is_pinned.get(index) == Some(&true) { [value; 2] } else { slab.range(curve, index) };
                self.solver.set_range(index, lane, range);
                self.first_values[index][lane] = value;
                self.steepest[index][lane] = 0.0;
            }
        }
        self.evaluator.load(lane, slab, curve);
        let at = Reading { rows: slab.curves[curve].rows as f64, ..Reading::default() };
        self.lanes[lane] =
            Lane { task: Some(task), steps: None, throttle: Throttle::new(orders.damping), at, first_pivot: 0.0 };
    }

    /// Makes each lane's trial its point, if it is to be kept, and says which fits end.
    #[inline(always)]
    fn judge(&mut self, orders: Orders) -> [Option<End>; LANES] {
        let mut ends = [None; LANES];
        for (index, (lane, end)) in
            self.lanes.iter_mut().zip(&mut ends).enumerate().filter(|(_, (lane, _))| lane.task.is_some())
        {
            let reading = self.trial.reading(index, lane.at.rows);
            let verdict = if lane.steps.is_some() {
                let trial = Trial { reading, share: self.share[index], expected: self.expected[index] };
                let is_in_place =
                    || self.trial.values.iter().zip(&self.point.values).all(|(new, old)| new[index] == old[index]);
                lane.throttle.judge(&lane.at, &trial, is_in_place)
            } else {
                self.first_cost[index] = self.trial.cost[index];
                lane.first_pivot = self.trial.weakest_pivot[index];
                Verdict::Keep
            };
            let steps = *lane.steps.insert(lane.steps.map_or(0, |steps| steps + 1));
            match (&verdict, reading) {
                (Verdict::Keep, Some(reading)) => lane.at = reading,
                (Verdict::Keep, None) => {
                    *end = Some(End::NotFinite);
                    continue;
                }
                _ => self.trial.copy_lane(&self.point, index),
            }
            *end = match verdict {
                Verdict::Converged => Some(End::Converged),
                Verdict::Stalled => Some(End::Stalled),
                _ if lane.at.is_done(orders.tolerance) => Some(End::Converged),
                _ => (steps == orders.most_steps).then_some(End::StepLimit),
            };
        }
        std::mem::swap(&mut self.point, &mut self.trial);
        ends
    }

    /// Takes a damped step from each lane's point to its next trial.
    #[inline(always)]
    fn propose(&mut self, damping: Damping) {
        let mut has_work = self.lanes.iter().any(|lane| lane.task.is_some());
        while has_work {
            let strength = Row::from(|lane| self.lanes[lane].throttle.strength(&self.lanes[lane].at));
            for (index, penalty) in self.penalties.iter_mut().enumerate() {
                let (first, value, curvature) =
                    (&self.first_values[index], &self.point.values[index], self.point.curvature(index));
                let steepest = Row::from(|lane| self.steepest[index][lane].max(curvature[lane]));
                *penalty = Row::from(|lane| {
                    let unit = damping.penalty(first[lane], value[lane], steepest[lane], self.first_cost[lane]);
                    if strength[lane] == 0.0 { 0.0 } else { strength[lane] * unit }
                });
                self.steepest[index] = steepest;
            }
            let [share, along, damped] = self.solver.damped(&self.point, &self.penalties, &mut self.trial.values);
            self.share = share;
            self.expected = Row::from(|lane| rules::expected(share[lane], along[lane], damped[lane]));
            has_work = false;
            for (index, lane) in self.lanes.iter_mut().enumerate() {
                has_work |=
                    lane.task.is_some() && lane.throttle.eases_off(&lane.at, share[index], self.expected[index]);
            }
        }
    }
}
