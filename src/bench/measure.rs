//! Sets up, times and checks the cells of one comparison. `docs/method.md` gives the reasons.

use std::time::Instant;

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::contender::Contender;
use super::guest::Guest;
use super::judge::{Judge, Standard, float32_warning, sentinel};
use super::plan::{Comparison, Settings};
use super::record::{Cell, Promotion, Status};
use super::rounds::{self, MOST_ROUNDS, Pace, SHORTEST_BATCH_NS};
use super::setup::Setup;
use super::statistics::{Statistics, median};
use super::subject::{Failure, Measurable, Result, Subject};
use crate::backend::{Kind, Options, auto};
use crate::math::Precision;
use crate::matrix::Matrix;
use crate::{Backend, KernelBuilder};

/// A call that takes longer than this is not repeated just to warm the caches.
const SLOW_CALL_NS: u64 = 20_000_000;
/// Before each round: a CPU takes this long to settle after a change of vector width.
const WARM_UP_NS: u64 = 1_000_000;
/// Guests have pools of their own, whose threads spin for a while after a call.
const WARM_UP_AMONG_GUESTS_NS: u64 = 3_000_000;
const WARM_UP_SAMPLES: usize = 1_000;
/// The fastest of so many trials sizes the batches.
const TRIALS: usize = 3;

/// What measuring needs from outside, so that a test can fake it.
pub trait Harness {
    /// In nanoseconds since any fixed moment.
    fn now(&self) -> u64;

    fn should_stop(&self) -> bool;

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

/// One cell for each guest and entrant, or none if the harness stopped it.
pub fn measure(
    comparison: &Comparison,
    guests: &[&dyn Guest],
    settings: &Settings,
    harness: &dyn Harness,
) -> crate::Result<Vec<Cell>> {
    if comparison.precision == Precision::F64 {
        return measure_as::<f64>(comparison, guests, settings, harness);
    }
    let warning = float32_warning(comparison, settings.seed)?;
    let cells = measure_as::<f32>(comparison, guests, settings, harness)?;
    Ok(cells.into_iter().map(|cell| Cell { float32_warning: warning.clone(), ..cell }).collect())
}

fn measure_as<T: Measurable>(
    comparison: &Comparison,
    guests: &[&dyn Guest],
    settings: &Settings,
    harness: &dyn Harness,
) -> crate::Result<Vec<Cell>> {
    let &Comparison { equation, samples, layout, .. } = comparison;
    let inputs = Matrix::<T>::draw(equation, samples, layout, settings.seed)?;
    let mut outputs = Matrix::zeros(samples, comparison.outputs(), false)?;
    let options = Options::new(settings.adapter.as_deref())?;
    let mut track = Track {
        setup: Setup { comparison, options, harness, inputs: inputs.view() },
        settings,
        outputs: outputs.view_mut(),
        judge: Judge::new(comparison.builder()?, inputs.view())?,
        warm_up_ns: if guests.is_empty() { WARM_UP_NS } else { WARM_UP_AMONG_GUESTS_NS },
    };
    let program = comparison.builder()?.lower(T::PRECISION)?.code.program;
    let threads = settings.threads.iter().copied().max().unwrap_or(1);
    let (backend, call) = auto::forecast::<T>(program, options.isa, samples, threads);
    let blank = |name: &str, threads| Cell {
        auto: Some(Promotion { backend: backend.name().into(), call }),
        ..Cell::new(comparison.key(name, threads), Status::Ok)
    };

    let mut lanes = Vec::new();
    for &guest in guests.iter().take_while(|_| !harness.should_stop()) {
        lanes.push(Lane::new(blank(guest.name(), guest.threads()), |cell| track.enter_guest(guest, cell)));
    }
    for &(contender, threads) in comparison.entrants.iter().take_while(|_| !harness.should_stop()) {
        let adapter = contender.is_gpu().then(|| contender.describe(options.adapter).ok()).flatten();
        let cell = Cell { adapter, ..blank(contender.name(), threads) };
        lanes.push(Lane::new(cell, |cell| track.enter(contender, cell)));
    }
    track.race(&mut lanes);
    Ok(if harness.should_stop() { Vec::new() } else { lanes.into_iter().map(|lane| lane.cell).collect() })
}

/// A cell, and what fills it until it has had its last round.
struct Lane<'a, T> {
    cell: Cell,
    runner: Option<Runner<'a, T>>,
}

struct Runner<'a, T> {
    subject: Box<dyn Subject<T> + 'a>,
    /// The floor has no answer to hold to one.
    standard: Option<Standard>,
    pace: Pace,
    is_slow: bool,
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
        let blank = Cell::new(self.cell.key.clone(), status);
        self.cell = Cell { cause: Some(cause), adapter: self.cell.adapter.take(), ..blank };
        self.runner = None;
    }
}

/// What the cells of a comparison share.
struct Track<'a, T> {
    setup: Setup<'a, T>,
    settings: &'a Settings,
    outputs: ArrayViewMut2<'a, T>,
    judge: Judge<'a, T>,
    warm_up_ns: u64,
}

impl<'a, T: Measurable> Track<'a, T> {
    fn inputs(&self) -> ArrayView2<'a, T> {
        self.setup.inputs
    }

    fn time(&mut self, subject: &mut dyn Subject<T>, calls: usize) -> Result<u64> {
        let Setup { harness, inputs, .. } = &self.setup;
        let start = harness.now();
        (0..calls).try_for_each(|_| subject.call(inputs, &mut self.outputs))?;
        Ok((harness.now() - start).max(1))
    }

    fn enter_guest(&mut self, guest: &'a dyn Guest, cell: &mut Cell) -> Result<Runner<'a, T>> {
        let (evaluator, time) = self.setup.guest(guest)?;
        cell.setup_s = Some(time);
        self.ready(Box::new(evaluator), Some(guest.backend().map_or(Standard::Others, Standard::Ours)), None, cell)
    }

    fn enter(&mut self, contender: Contender, cell: &mut Cell) -> Result<Runner<'a, T>> {
        let threads = cell.key.threads;
        match contender.backend() {
            Some(backend) => self.enter_kernel(contender, backend, cell),
            None if contender == Contender::C => {
                let (code, phases) = self.setup.c(threads)?;
                (cell.setup_s, cell.setup) = (Some(phases.total_s()), Some(phases));
                self.ready(Box::new(code), Some(Standard::Others), None, cell)
            }
            None => self.ready(Box::new(self.setup.floor(threads)?), None, None, cell),
        }
    }

    fn enter_kernel(&mut self, contender: Contender, backend: Backend, cell: &mut Cell) -> Result<Runner<'a, T>> {
        let (kernel, phases) = self.setup.kernel(backend, cell.key.threads)?;
        (cell.setup_s, cell.setup) = (Some(phases.total_s()), Some(phases));
        if self.settings.load {
            cell.loading = Some(self.setup.compare_loading(&kernel, cell.key.threads)?);
        }
        let samples = cell.key.samples;
        let (slice, start) = (s![..samples.min(WARM_UP_SAMPLES), ..], self.setup.harness.now());
        kernel.eval_into(self.inputs().slice(slice), self.outputs.slice_mut(slice))?;
        let call_ns = (self.setup.harness.now() - start) * samples.div_ceil(WARM_UP_SAMPLES) as u64;
        let is_scalar = matches!(backend.kind(), Kind::Scalar | Kind::Baseline);
        let slow_call_ns = (is_scalar && call_ns >= SLOW_CALL_NS).then_some(call_ns);
        self.ready(T::subject(kernel, contender, self.inputs())?, Some(Standard::Ours(backend)), slow_call_ns, cell)
    }

    /// Warms a subject up and sizes its batches, unless its calls are known to be slow.
    fn ready(
        &mut self,
        mut subject: Box<dyn Subject<T> + 'a>,
        standard: Option<Standard>,
        slow_call_ns: Option<u64>,
        cell: &mut Cell,
    ) -> Result<Runner<'a, T>> {
        let call_ns = slow_call_ns.map_or_else(|| self.try_out(&mut *subject), Ok)?;
        let pace = Pace::new(self.settings, cell.key.samples, call_ns);
        (cell.bytes, cell.calls_per_batch) = (Some(self.setup.comparison.bytes()), pace.calls_per_batch(call_ns));
        Ok(Runner { subject, standard, pace, is_slow: call_ns >= SLOW_CALL_NS })
    }

    /// Roughly, the time of a call. The first may compile, or touch its memory for the first time.
    fn try_out(&mut self, subject: &mut dyn Subject<T>) -> Result<u64> {
        let mut call_ns = self.time(subject, 1)?;
        for _ in 0..TRIALS {
            let calls = (10 * SHORTEST_BATCH_NS).div_ceil(call_ns);
            call_ns = call_ns.min(self.time(subject, calls as usize)?.div_ceil(calls));
            if call_ns >= SLOW_CALL_NS {
                break;
            }
        }
        Ok(call_ns)
    }

    fn race(&mut self, lanes: &mut [Lane<'a, T>]) {
        for round in 0..MOST_ROUNDS {
            let mut running = Vec::from_iter(lanes.iter_mut().filter(|lane| lane.runner.is_some()));
            for turn in rounds::turns(round, running.len()) {
                if self.setup.harness.should_stop() {
                    return;
                }
                running[turn].attempt(|runner, cell| self.run_round(runner, cell, round));
            }
            running.retain(|lane| lane.runner.is_some());
            let paces = running.iter().filter_map(|lane| Some((lane.runner.as_ref()?.pace, &lane.cell)));
            let going_on = rounds::going_on(&Vec::from_iter(paces));
            for (lane, goes_on) in running.into_iter().zip(going_on) {
                if !goes_on || round + 1 == MOST_ROUNDS {
                    lane.attempt(|runner, cell| self.check_again(runner, cell));
                    lane.runner = None;
                }
            }
        }
    }

    /// The last round that a cell is sure to get is the one whose output is checked.
    fn run_round(&mut self, runner: &mut Runner<T>, cell: &mut Cell, round: usize) -> Result<()> {
        let is_checked = round + 1 == runner.pace.fewest_rounds();
        if is_checked {
            self.outputs.fill(sentinel());
        }
        let mut warmed = 0;
        while !runner.is_slow && warmed < self.warm_up_ns {
            warmed += self.time(&mut *runner.subject, cell.calls_per_batch)?;
        }
        let first = cell.batches_ns.len();
        loop {
            cell.batches_ns.push(self.time(&mut *runner.subject, cell.calls_per_batch)?);
            if runner.pace.ends(round, &cell.batches_ns[first..]) || self.setup.harness.should_stop() {
                break;
            }
        }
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

    /// After further rounds, in which `auto` may have changed its code.
    fn check_again(&mut self, runner: &mut Runner<T>, cell: &mut Cell) -> Result<()> {
        if cell.status != Status::Ok || cell.rounds_s.len() == runner.pace.fewest_rounds() {
            return Ok(());
        }
        self.outputs.fill(sentinel());
        self.time(&mut *runner.subject, 1)?;
        self.check(runner, cell)
    }

    fn check(&mut self, runner: &mut Runner<T>, cell: &mut Cell) -> Result<()> {
        let Some(standard) = runner.standard else { return Ok(()) };
        cell.kernel_ns = runner.subject.finish(&mut self.outputs)?;
        let mut verdict = self.judge.verdict(standard, self.outputs.view())?;
        if cell.loading.is_some_and(|loading| !loading.same_bits) {
            verdict.fault.get_or_insert("its bits change when it is saved and loaded".into());
        }
        cell.status = if verdict.fault.is_some() { Status::Wrong } else { Status::Ok };
        (cell.cause, cell.max_error) = (verdict.fault, Some(verdict.max_error));
        (cell.nan_share, cell.unjudged_share) = (Some(verdict.nan_share), Some(verdict.unjudged_share));
        Ok(())
    }
}
