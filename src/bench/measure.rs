//! Sets up, times and checks the cells of one heat. `docs/method.md` gives the reasons.

use std::time::Instant;

use super::contender::Contender;
use super::deviation::Deviation;
use super::guest::Guest;
use super::judge::{Judge, float32_warning, sentinel};
use super::plan::{Comparison, Settings};
use super::record::{Cell, Promotion, Status};
use super::rounds::{self, MOST_ROUNDS, Pace};
use super::setup::{Entrant, Prepared, Setup, SetupTimes};
use super::statistics::{Statistics, median};
use super::subject::{Failure, Measurable, Result, Subject};
use super::summary::grouped;
use super::timer::{OVERHEAD_SAMPLES, SLOW_CALL_NS, Timer};
use crate::KernelBuilder;
use crate::backend::{Kind, Options, auto};
use crate::engine::threads;
use crate::math::Precision;
use crate::matrix::Matrix;

/// Before each round: a CPU takes this long to settle after a change of vector width.
const WARM_UP_NS: u64 = 1_000_000;
/// Guests have pools of their own, whose threads spin for a while after a call.
const WARM_UP_AMONG_GUESTS_NS: u64 = 3_000_000;
const WARM_UP_SAMPLES: usize = 1_000;

/// What measuring needs from outside, so that a test can fake it.
pub trait Harness {
    /// In nanoseconds since any fixed moment.
    fn now(&self) -> u64;

    fn should_stop(&self) -> bool;

    /// Whether the clock runs while code of ours does. The floor cannot be timed by one that only guests move.
    fn times_own_code(&self) -> bool {
        true
    }

    fn parse(&self, comparison: &Comparison, _: Contender) -> crate::Result<KernelBuilder> {
        comparison.builder()
    }
}

/// The real clock, and a way to ask whether the user has interrupted.
pub struct Real<F>(pub Instant, pub F);

impl<F: Fn() -> bool> Harness for Real<F> {
    fn now(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }

    fn should_stop(&self) -> bool {
        self.1()
    }
}

/// One cell for each guest and entrant of each comparison, or none if the harness stopped it.
///
/// The comparisons of a heat have the same variables and outputs. All their cells take turns on the same samples.
pub fn measure(
    heat: &[Comparison],
    guests: &[&dyn Guest],
    settings: &Settings,
    harness: &dyn Harness,
) -> crate::Result<Vec<Cell>> {
    match heat[0].precision {
        Precision::F32 => measure_as::<f32>(heat, guests, settings, harness),
        Precision::F64 => measure_as::<f64>(heat, guests, settings, harness),
    }
}

fn measure_as<T: Measurable>(
    heat: &[Comparison],
    guests: &[&dyn Guest],
    settings: &Settings,
    harness: &dyn Harness,
) -> crate::Result<Vec<Cell>> {
    let first @ &Comparison { equation, samples, layout, .. } = &heat[0];
    let inputs = Matrix::<T>::draw(equation, samples, layout, settings.seed)?;
    let mut outputs = Matrix::zeros(samples, first.outputs(), false)?;
    let few_inputs = Matrix::<T>::draw(equation, OVERHEAD_SAMPLES, layout, settings.seed)?;
    let mut few_outputs = Matrix::zeros(OVERHEAD_SAMPLES, first.outputs(), false)?;
    let (inputs, options) = (inputs.view(), Options::new(settings.adapter.as_deref())?);
    let course = |comparison| {
        let setup = Setup { comparison, options, harness, inputs };
        Ok(Course { judge: Judge::new(comparison.builder()?, inputs)?, setup })
    };
    let courses = heat.iter().map(course).collect::<crate::Result<Vec<_>>>()?;
    let mut track = Track {
        timer: Timer { harness, inputs, outputs: outputs.view_mut() },
        short_timer: Timer { harness, inputs: few_inputs.view(), outputs: few_outputs.view_mut() },
        settings,
        warm_up_ns: if guests.is_empty() { WARM_UP_NS } else { WARM_UP_AMONG_GUESTS_NS },
    };

    let mut lanes = Vec::new();
    for course in &courses {
        let (comparison, common) = (course.setup.comparison, course.common_facts(first, settings)?);
        let ours = comparison.entrants.iter().map(|&(contender, threads)| Entrant::Ours(contender, threads));
        for entrant in guests.iter().map(|&guest| Entrant::Guest(guest)).chain(ours) {
            if harness.should_stop() {
                return Ok(Vec::new());
            }
            let key = comparison.key(entrant.name(), entrant.threads());
            let gpu = entrant.contender().filter(|contender| contender.is_gpu());
            let adapter = gpu.and_then(|contender| contender.describe(options.adapter).ok());
            lanes.push(Lane::new(Cell { key, adapter, ..common.clone() }, |cell| track.enter(course, entrant, cell)));
        }
    }
    track.race(&mut lanes);
    let mut cells = Vec::from_iter(lanes.into_iter().map(|lane| lane.cell));
    for course in courses.iter().take_while(|_| harness.times_own_code() && !harness.should_stop()) {
        track.time_floors(course, &mut cells);
    }
    Ok(if harness.should_stop() { Vec::new() } else { cells })
}

/// What the cells of one formula share.
struct Course<'a, T> {
    setup: Setup<'a, T>,
    judge: Judge<'a, T>,
}

impl<T: Measurable> Course<'_, T> {
    /// A cell with what holds for every backend. `first` leads the heat.
    fn common_facts(&self, first: &Comparison, settings: &Settings) -> crate::Result<Cell> {
        let Setup { comparison, options, inputs, .. } = self.setup;
        let program = comparison.builder()?.lower(T::PRECISION)?.code.program;
        let bytes = comparison.bytes_with(program.inputs().len());
        let threads = settings.threads.iter().copied().max().unwrap_or(1);
        let (backend, call) = auto::forecast::<T>(program, options.isa, comparison.samples, threads);
        let is_float32 = T::PRECISION == Precision::F32;
        let follows_first = !std::ptr::eq(comparison, first);
        Ok(Cell {
            bytes: Some(bytes),
            auto: Some(Promotion { backend: backend.name().into(), call }),
            float32_warning: if is_float32 { float32_warning(comparison, settings.seed)? } else { None },
            deviation: follows_first.then(|| Deviation::between([comparison, first], inputs)).transpose()?,
            ..Cell::new(comparison.key("", 1), Status::Ok)
        })
    }
}

/// A cell, and what fills it until it has had its last round.
struct Lane<'a, T> {
    cell: Cell,
    runner: Option<Runner<'a, T>>,
}

struct Runner<'a, T> {
    course: &'a Course<'a, T>,
    entrant: Entrant<'a>,
    subject: Box<dyn Subject<T> + 'a>,
    setups: SetupTimes,
    pace: Pace,
    is_slow: bool,
    /// The helper threads that took part, summed over the timed calls.
    helpers: usize,
}

impl<'a, T> Lane<'a, T> {
    fn new(cell: Cell, enter: impl FnOnce(&mut Cell) -> Result<Runner<'a, T>>) -> Self {
        let mut lane = Self { cell, runner: None };
        match enter(&mut lane.cell) {
            Ok(runner) => lane.runner = Some(runner),
            Err(failure) => lane.fail(failure),
        }
        lane
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Runner<'a, T>, &mut Cell) -> Result<()>) {
        if let Some(Err(failure)) = self.runner.as_mut().map(|runner| step(runner, &mut self.cell)) {
            self.fail(failure);
        }
    }

    fn fail(&mut self, Failure { status, cause }: Failure) {
        let Cell { key, adapter, float32_warning, .. } = self.cell.clone();
        self.cell = Cell { cause: Some(cause), adapter, float32_warning, ..Cell::new(key, status) };
        self.runner = None;
    }
}

/// What all the cells of a heat share.
struct Track<'a, T> {
    timer: Timer<'a, T>,
    /// On the few samples that show a call's overhead.
    short_timer: Timer<'a, T>,
    settings: &'a Settings,
    warm_up_ns: u64,
}

impl<T: Measurable> Track<'_, T> {
    /// Sets an entrant up, warms it up and sizes its batches.
    fn enter<'a>(&mut self, course: &'a Course<'a, T>, entrant: Entrant<'a>, cell: &mut Cell) -> Result<Runner<'a, T>> {
        let (mut setups, mut slow_call_ns) = (SetupTimes::new(self.settings), None);
        let mut subject: Box<dyn Subject<T>> = match setups.time(&course.setup, entrant)? {
            Prepared::Guest(evaluator) => Box::new(evaluator),
            Prepared::Reference(reference) => {
                cell.scalar_functions = reference.scalar_functions();
                Box::new(reference)
            }
            Prepared::Kernel(kernel, contender) => {
                if self.settings.load {
                    cell.loading = Some(course.setup.compare_loading(&kernel, cell.key.threads)?);
                }
                let slices = cell.key.samples.div_ceil(WARM_UP_SAMPLES) as u64;
                let call_ns = slices * self.timer.first(WARM_UP_SAMPLES).time(&mut kernel.clone(), 1)?;
                let is_scalar = matches!(kernel.backend().kind(), Kind::Scalar | Kind::Baseline);
                slow_call_ns = (is_scalar && call_ns >= SLOW_CALL_NS).then_some(call_ns);
                T::subject(kernel, contender, self.timer.inputs)?
            }
        };
        let call_ns = slow_call_ns.map_or_else(|| self.timer.try_out(&mut *subject), Ok)?;
        let pace = Pace::new(self.settings, cell.key.samples, call_ns);
        cell.calls_per_batch = pace.calls_per_batch(call_ns);
        Ok(Runner { course, entrant, subject, setups, pace, is_slow: call_ns >= SLOW_CALL_NS, helpers: 0 })
    }

    fn race(&mut self, lanes: &mut [Lane<T>]) {
        for round in 0..MOST_ROUNDS {
            let mut running = Vec::from_iter(lanes.iter_mut().filter(|lane| lane.runner.is_some()));
            for turn in rounds::turns(round, running.len()) {
                if self.timer.harness.should_stop() {
                    return;
                }
                running[turn].attempt(|runner, cell| self.run_round(runner, cell, round));
            }
            running.retain(|lane| lane.runner.is_some());
            let paces = running.iter().filter_map(|lane| Some((lane.runner.as_ref()?.pace, &lane.cell)));
            let going_on = rounds::going_on(&Vec::from_iter(paces));
            for (lane, goes_on) in running.into_iter().zip(going_on) {
                if !goes_on || round + 1 == MOST_ROUNDS {
                    lane.attempt(|runner, cell| self.finish(runner, cell));
                    lane.runner = None;
                }
            }
        }
    }

    /// The last round that a cell is sure to get is the one whose output is checked.
    fn run_round(&mut self, runner: &mut Runner<T>, cell: &mut Cell, round: usize) -> Result<()> {
        if round > 0 && runner.setups.is_due_another() {
            runner.setups.time(&runner.course.setup, runner.entrant)?;
        }
        let is_checked = round + 1 == runner.pace.fewest_rounds();
        if is_checked {
            self.timer.outputs.fill(sentinel());
        }
        let mut warmed = 0;
        while !runner.is_slow && warmed < self.warm_up_ns {
            warmed += self.timer.time(&mut *runner.subject, cell.calls_per_batch)?;
        }
        let first = cell.batches_ns.len();
        threads::take_helper_count();
        loop {
            cell.batches_ns.push(self.timer.time(&mut *runner.subject, cell.calls_per_batch)?);
            if runner.pace.ends(round, &cell.batches_ns[first..]) || self.timer.harness.should_stop() {
                break;
            }
        }
        runner.helpers += threads::take_helper_count();
        let batch_ns = median(cell.batches_ns[first..].iter().map(|&time| time as f64));
        cell.rounds_s.push(batch_ns / 1e9 / cell.calls_per_batch as f64);
        if is_checked {
            self.check(runner, cell)?;
        }
        if round + 1 >= runner.pace.fewest_rounds() {
            cell.statistics = Some(Statistics::of(&cell.batches_ns, cell.calls_per_batch));
        }
        Ok(())
    }

    /// After a cell's last round.
    fn finish(&mut self, runner: &mut Runner<T>, cell: &mut Cell) -> Result<()> {
        runner.setups.record(cell);
        // In the rounds since the first check, `auto` may have changed its code.
        if cell.status == Status::Ok && cell.rounds_s.len() > runner.pace.fewest_rounds() {
            self.timer.outputs.fill(sentinel());
            self.timer.time(&mut *runner.subject, 1)?;
            self.check(runner, cell)?;
        }
        if runner.entrant.uses_our_threads() {
            let calls = cell.batches_ns.len() * cell.calls_per_batch;
            cell.threads_at_work = Some(1.0 + runner.helpers as f64 / calls as f64);
        }
        if cell.status == Status::Ok && !cell.key.is_reference() {
            cell.overhead_s = self.short_timer.overhead(&mut *runner.subject).ok();
        }
        Ok(())
    }

    fn check(&mut self, runner: &mut Runner<T>, cell: &mut Cell) -> Result<()> {
        let Some(standard) = runner.entrant.standard() else { return Ok(()) };
        cell.kernel_ns = runner.subject.finish(&mut self.timer.outputs)?;
        let mut verdict = runner.course.judge.verdict(standard, self.timer.outputs.view())?;
        if cell.loading.is_some_and(|loading| !loading.same_bits) {
            verdict.fault.get_or_insert("its bits change when it is saved and loaded".into());
        }
        cell.status = if verdict.fault.is_some() { Status::Wrong } else { Status::Ok };
        (cell.cause, cell.max_error) = (verdict.fault, Some(verdict.max_error));
        (cell.nan_share, cell.unjudged_share) = (Some(verdict.nan_share), Some(verdict.unjudged_share));
        Ok(())
    }

    /// Gives the CPU cells of one formula the floor's time at their thread count. The floor needs no row for that.
    fn time_floors(&mut self, Course { setup, .. }: &Course<T>, cells: &mut [Cell]) {
        let own = cells.iter_mut().filter(|cell| cell.key.equation == setup.comparison.equation.name);
        let on_cpu = own.filter(|cell| cell.timing().is_some() && !cell.key.is_reference() && !cell.key.is_gpu());
        for (threads, cells) in grouped(on_cpu, |cell| cell.key.threads) {
            let floor_s = setup.floor(threads).and_then(|mut floor| self.timer.time_briefly(&mut floor)).ok();
            cells.into_iter().for_each(|cell| cell.floor_s = floor_s);
        }
    }
}
