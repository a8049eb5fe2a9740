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
use outcome::Ends;
pub use outcome::{End, Outcome};
use row::{LANES, Lanes, Row};
pub use slab::{PerCurve, Slab};

use super::losses::Weighing;
use super::rules::{self, Damping, Throttle, Verdict};
use crate::error::{ErrorKind, Result};
use crate::program::Set;

pub type Interrupt<'a> = &'a (dyn Fn() -> bool + Sync);

/// What the fits of one run have in common.
#[derive(Clone, Copy)]
pub struct Orders {
    pub weighing: Weighing,
    pub damping: Damping,
    pub most_steps: usize,
    /// Whether a step that is not kept ends a fit, as the limit on steps would.
    pub is_impatient: bool,
    /// In standard errors.
    pub tolerance: f64,
    /// The free parameters that stay where they start.
    pub pinned: Set,
}

impl Orders {
    /// For one pass at each start, with no step.
    pub fn evaluation(weighing: Weighing) -> Self {
        Self {
            weighing,
            damping: Damping::Relative,
            most_steps: 0,
            is_impatient: false,
            tolerance: 0.0,
            pinned: Set::NONE,
        }
    }
}

/// Fits to be made.
#[derive(Clone, Default)]
pub struct Tasks {
    /// Each one's place in the slab.
    pub curves: Vec<usize>,
    /// For each, the free parameters and then the fixed.
    pub starts: Vec<f64>,
}

impl Tasks {
    /// All on one curve.
    pub fn of<'a>(curve: usize, starts: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut tasks = Self::default();
        starts.into_iter().for_each(|start| tasks.push(curve, start.iter().copied()));
        tasks
    }

    pub fn push(&mut self, curve: usize, start: impl IntoIterator<Item = f64>) {
        self.curves.push(curve);
        self.starts.extend(start);
    }
}

pub struct Swarm<'a> {
    pub code: &'a Code,
    should_stop: Interrupt<'a>,
    evaluator: Evaluator<'a>,
    solver: Solver,
    point: Point,
    trial: Point,
    ends: Ends,
    active: Lanes,
    tasks: [usize; LANES],
    /// The rows that count in each lane's curve.
    rows: Row,
    /// They are -1 until the start is evaluated.
    steps: Row,
    /// Each lane's throttle.
    strength: Row,
    growth: Row,
    /// What each lane began with.
    first_values: Vec<Row>,
    first_cost: Row,
    first_pivot: Row,
    /// The largest curvatures so far.
    steepest: Vec<Row>,
    penalties: Vec<Row>,
    /// Of the step to the trial.
    share: Row,
    expected: Row,
    work: usize,
}

impl<'a> Swarm<'a> {
    pub fn new(code: &'a Code, should_stop: Interrupt<'a>) -> Self {
        let (rows, zero) = (|| vec![Row::ZERO; code.free], Row::ZERO);
        Self {
            code,
            should_stop,
            evaluator: Evaluator::new(code),
            solver: Solver::new(code.free),
            point: Point::new(code.free, code.parameters),
            trial: Point::new(code.free, code.parameters),
            ends: Ends::new(code.free, code.parameters),
            active: Lanes::default(),
            tasks: [0; LANES],
            rows: zero,
            steps: zero,
            strength: zero,
            growth: zero,
            first_values: rows(),
            first_cost: zero,
            first_pivot: zero,
            steepest: rows(),
            penalties: rows(),
            share: zero,
            expected: zero,
            work: 0,
        }
    }

    /// Makes each fit, and reports it with its number as it ends.
    pub fn run(
        &mut self,
        slab: &Slab,
        tasks: &Tasks,
        orders: Orders,
        report: &mut dyn FnMut(usize, &Outcome),
    ) -> Result<()> {
        let mut waiting = 0..tasks.curves.len();
        let has_own_ranges = !orders.pinned.is_empty() || slab.ranges.iter().flatten().any(|column| column.pitch > 0);
        let is_bound = |column: &PerCurve| column.values.iter().any(|end| end.is_finite());
        self.solver.has_bounds = has_own_ranges || slab.ranges.iter().flatten().any(is_bound);
        self.active = Lanes::default();
        if !waiting.is_empty() {
            self.evaluator.begin(slab);
        }
        for pass in 0_usize.. {
            for (lane, task) in (!self.active).zip(&mut waiting) {
                self.load(lane, slab, tasks, task);
                if has_own_ranges || pass == 0 {
                    self.load_ranges(lane, slab, tasks.curves[task], orders.pinned);
                }
            }
            if !self.active.is_some() {
                break;
            }
            if pass % 32 == 0 && (self.should_stop)() {
                return Err(ErrorKind::Interrupted.into());
            }
            self.work += LANES * slab.samples.max(self.code.free) * self.code.cost;
            self.evaluator.evaluate(&mut self.trial, orders.weighing, self.active)?;
            let ended = self.code.isa.widest(
                #[inline(always)]
                || self.step(orders),
            );
            ended.for_each(|lane| report(self.tasks[lane], &Outcome::new(self, lane)));
        }
        Ok(())
    }

    /// Roughly, the instructions that it has run, counting each lane. It measures time, and is the same on every machine.
    pub fn work(&self) -> usize {
        self.work
    }

    /// Reports the weighted differences between the model and the target at each task's start. One is NaN where its
    /// sample does not count.
    pub fn misses(&mut self, slab: &Slab, tasks: &Tasks, report: &mut dyn FnMut(usize, &mut [f64])) -> Result<()> {
        if tasks.curves.is_empty() {
            return Ok(());
        }
        self.evaluator.begin(slab);
        let mut misses = vec![0.0; LANES * slab.samples];
        for first in (0..tasks.curves.len()).step_by(LANES) {
            let numbers = first..tasks.curves.len().min(first + LANES);
            numbers.clone().enumerate().for_each(|(lane, task)| self.load(lane, slab, tasks, task));
            self.evaluator.misses(&self.trial.values, &mut misses[..numbers.len() * slab.samples])?;
            numbers.zip(misses.chunks_exact_mut(slab.samples)).for_each(|(task, own)| report(task, own));
        }
        Ok(())
    }

    #[inline]
    fn load(&mut self, lane: usize, slab: &Slab, tasks: &Tasks, task: usize) {
        let (curve, count) = (tasks.curves[task], self.code.parameters);
        self.trial.values.iter_mut().zip(&tasks.starts[task * count..]).for_each(|(row, &value)| row[lane] = value);
        self.evaluator.load(lane, slab, curve);
        self.rows[lane] = slab.curves[curve].rows as f64;
        self.steps[lane] = -1.0;
        self.tasks[lane] = task;
        self.active = self.active | Lanes::only(lane);
    }

    fn load_ranges(&mut self, lane: usize, slab: &Slab, curve: usize, pinned: Set) {
        for index in 0..self.code.free {
            let range = if pinned.has(index) { [self.trial.values[index][lane]; 2] } else { slab.range(curve, index) };
            self.solver.set_range(index, lane, range);
        }
    }

    #[inline(always)]
    fn throttle(&self, lane: usize) -> Throttle {
        Throttle { strength: self.strength[lane], growth: self.growth[lane] }
    }

    /// From the sums of one trial to the values of the next. Gives the lanes whose fits have ended.
    #[inline(always)]
    fn step(&mut self, orders: Orders) -> Lanes {
        self.solver.undamped(&mut self.trial, &self.evaluator.magnitude);
        self.note_starts();
        let ended = self.judge(orders);
        if ended.is_some() {
            self.ends.prepare(&self.point, &self.solver, &self.first_values, &self.rows);
        }
        self.active = self.active & !ended;
        self.propose(orders.damping);
        ended
    }

    #[inline(always)]
    fn note_starts(&mut self) {
        let is_new = Row::from(|lane| -self.steps[lane]);
        let if_new = |new: &Row, old: &Row| Row::choose(&is_new, new, old);
        for ((first, steepest), value) in self.first_values.iter_mut().zip(&mut self.steepest).zip(&self.trial.values) {
            *first = if_new(value, first);
            *steepest = if_new(&Row::ZERO, steepest);
        }
        self.first_cost = if_new(&self.trial.cost, &self.first_cost);
        self.first_pivot = if_new(&self.trial.weakest_pivot, &self.first_pivot);
    }

    /// Makes each lane's trial its point, if it is to be kept, and says which fits end.
    #[inline(always)]
    fn judge(&mut self, orders: Orders) -> Lanes {
        let (point, trial, rows) = (&self.point, &self.trial, &self.rows);
        let (new, first) = (Lanes::with(|lane| self.steps[lane] < 0.0), Throttle::new(orders.damping));
        let better =
            Lanes::with(|lane| point.reading(lane, rows).gives_way_to(&trial.reading(lane, rows), self.share[lane]));
        let unkept = self.active & !(Lanes::with(|lane| trial.is_finite(lane)) & (new | better));
        let relaxed =
            |lane: usize| self.throttle(lane).relaxed((point.cost[lane] - trial.cost[lane]) / self.expected[lane]);
        let relaxed = Row::from(|lane| relaxed(lane).strength);
        let mut strength = Row::choose(&Row::from(|lane| -self.steps[lane]), &Row::all(first.strength), &relaxed);
        let mut growth = Row::all(first.growth);

        let (mut converged, mut stalled) = (Lanes::default(), Lanes::default());
        for lane in unkept & !new {
            let is_in_place = self.trial.values.iter().zip(&self.point.values).all(|(new, old)| new[lane] == old[lane]);
            let mut throttle = self.throttle(lane);
            match throttle.tighten(&self.point.reading(lane, &self.rows), is_in_place) {
                Verdict::Retry => (strength[lane], growth[lane]) = (throttle.strength, throttle.growth),
                Verdict::Converged => converged = converged | Lanes::only(lane),
                Verdict::Stalled => stalled = stalled | Lanes::only(lane),
            }
            self.trial.copy_lane(&self.point, lane);
        }
        std::mem::swap(&mut self.point, &mut self.trial);
        (self.strength, self.growth) = (strength, growth);
        self.steps = Row::from(|lane| self.steps[lane] + 1.0);

        converged = converged | Lanes::with(|lane| self.point.reading(lane, &self.rows).is_done(orders.tolerance));
        let spent = Lanes::with(|lane| self.steps[lane] >= orders.most_steps as f64);
        (self.ends.not_finite, self.ends.converged, self.ends.stalled) = (unkept & new, converged, stalled);
        self.active & (converged | stalled | spent | if orders.is_impatient { unkept } else { unkept & new })
    }

    /// Takes a damped step from each lane's point to its next trial.
    #[inline(always)]
    fn propose(&mut self, damping: Damping) {
        let mut pending = self.active;
        while pending.is_some() {
            let strength = Row::from(|lane| self.throttle(lane).strength_at(&self.point.reading(lane, &self.rows)));
            for (index, (penalty, steepest)) in self.penalties.iter_mut().zip(&mut self.steepest).enumerate() {
                let (first, value, curvature) =
                    (&self.first_values[index], &self.point.values[index], self.point.curvature(index));
                *steepest = Row::from(|lane| steepest[lane].max(curvature[lane]));
                *penalty = Row::from(|lane| {
                    let unit = damping.penalty(first[lane], value[lane], steepest[lane], self.first_cost[lane]);
                    if strength[lane] == 0.0 { 0.0 } else { strength[lane] * unit }
                });
            }
            let [share, along, damped] = self.solver.damped(&self.point, &self.penalties, &mut self.trial.values);
            self.share = share;
            self.expected = Row::from(|lane| rules::expected(share[lane], along[lane], damped[lane]));
            let is_too_tight = |lane| {
                self.throttle(lane).is_too_tight(
                    &self.point.reading(lane, &self.rows),
                    share[lane],
                    self.expected[lane],
                )
            };
            pending = self.active & Lanes::with(is_too_tight);
            pending.for_each(|lane| self.strength[lane] = self.throttle(lane).eased().strength);
        }
    }
}
