//! Runs the cells of one heat in turns, whatever they call. `docs/method.md` gives the reasons.

use super::measure::Harness;
use super::plan::Settings;
use super::record::{Cell, Status};
use super::rounds::{self, MOST_ROUNDS, Pace};
use super::statistics::{Statistics, median};
use super::subject::{Failure, Result};
use super::timer::SLOW_CALL_NS;
use crate::engine::threads;

/// Before each round: a CPU takes this long to settle after a change of vector width.
pub const WARM_UP_NS: u64 = 1_000_000;
/// Guests have pools of their own, whose threads spin for a while after a call.
pub const WARM_UP_AMONG_GUESTS_NS: u64 = 3_000_000;

/// A contender that is set up, with what it runs on.
pub trait Runner {
    /// The nanoseconds that so many calls take together.
    fn time(&mut self, calls: usize) -> Result<u64>;

    /// Times its setup once more, if that is due.
    fn repeat_setup(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes sure that the next check cannot pass on an earlier call's results.
    fn clear_results(&mut self) {}

    /// Gives the cell its status.
    fn check(&mut self, cell: &mut Cell) -> Result<()>;

    /// Adds the figures that wait for the last round.
    fn finish(&mut self, cell: &mut Cell);
}

pub struct Entry<'a> {
    pub runner: Box<dyn Runner + 'a>,
    /// Roughly what a call takes, with anything that is done for it off the clock.
    pub call_ns: u64,
    /// Only those threads can be counted. A driver or a peer has its own.
    pub uses_our_threads: bool,
}

/// A cell, and what fills it until it has had its last round.
pub struct Lane<'a> {
    cell: Cell,
    running: Option<Running<'a>>,
}

struct Running<'a> {
    entry: Entry<'a>,
    pace: Pace,
    /// The helper threads that took part, summed over the timed calls.
    helpers: usize,
}

impl<'a> Lane<'a> {
    pub fn new(mut cell: Cell, settings: &Settings, enter: impl FnOnce(&mut Cell) -> Result<Entry<'a>>) -> Self {
        let entry = match enter(&mut cell) {
            Ok(entry) => entry,
            Err(failure) => return Self::failed(&cell, failure),
        };
        let pace = Pace::new(settings, cell.key.samples, entry.call_ns);
        cell.calls_per_batch = pace.calls_per_batch(entry.call_ns);
        Self { cell, running: Some(Running { entry, pace, helpers: 0 }) }
    }

    fn failed(cell: &Cell, Failure { status, cause }: Failure) -> Self {
        let Cell { key, adapter, float32_warning, .. } = cell.clone();
        Self { cell: Cell { cause: Some(cause), adapter, float32_warning, ..Cell::new(key, status) }, running: None }
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Running<'a>, &mut Cell) -> Result<()>) {
        if let Some(Err(failure)) = self.running.as_mut().map(|running| step(running, &mut self.cell)) {
            *self = Self::failed(&self.cell, failure);
        }
    }
}

/// The lanes' cells, or none if the harness stopped the race.
pub fn race(mut lanes: Vec<Lane>, harness: &dyn Harness, warm_up_ns: u64) -> Vec<Cell> {
    for round in 0..MOST_ROUNDS {
        let mut field = Vec::from_iter(lanes.iter_mut().filter(|lane| lane.running.is_some()));
        for turn in rounds::turns(round, field.len()) {
            if harness.should_stop() {
                return Vec::new();
            }
            field[turn].attempt(|running, cell| running.run_round(cell, round, harness, warm_up_ns));
        }
        field.retain(|lane| lane.running.is_some());
        let paces = field.iter().filter_map(|lane| Some((lane.running.as_ref()?.pace, &lane.cell)));
        let going_on = rounds::going_on(&Vec::from_iter(paces));
        for (lane, goes_on) in field.into_iter().zip(going_on) {
            if !goes_on || round + 1 == MOST_ROUNDS {
                lane.attempt(Running::finish);
                lane.running = None;
            }
        }
    }
    if harness.should_stop() { Vec::new() } else { lanes.into_iter().map(|lane| lane.cell).collect() }
}

impl Running<'_> {
    /// The last round that a cell is sure to get is the one whose results are checked.
    fn run_round(&mut self, cell: &mut Cell, round: usize, harness: &dyn Harness, warm_up_ns: u64) -> Result<()> {
        let Entry { runner, call_ns, .. } = &mut self.entry;
        if round > 0 {
            runner.repeat_setup()?;
        }
        let is_checked = round + 1 == self.pace.fewest_rounds();
        if is_checked {
            runner.clear_results();
        }
        let mut warmed = 0;
        while *call_ns < SLOW_CALL_NS && warmed < warm_up_ns {
            warmed += runner.time(cell.calls_per_batch)?.max(*call_ns * cell.calls_per_batch as u64);
        }
        let first = cell.batches_ns.len();
        threads::take_helper_count();
        loop {
            cell.batches_ns.push(runner.time(cell.calls_per_batch)?);
            if self.pace.ends(round, &cell.batches_ns[first..]) || harness.should_stop() {
                break;
            }
        }
        self.helpers += threads::take_helper_count();
        let batch_ns = median(cell.batches_ns[first..].iter().map(|&time| time as f64));
        cell.rounds_s.push(batch_ns / 1e9 / cell.calls_per_batch as f64);
        if is_checked {
            runner.check(cell)?;
        }
        if round + 1 >= self.pace.fewest_rounds() {
            cell.statistics = Some(Statistics::of(&cell.batches_ns, cell.calls_per_batch));
        }
        Ok(())
    }

    fn finish(&mut self, cell: &mut Cell) -> Result<()> {
        let Entry { runner, uses_our_threads, .. } = &mut self.entry;
        // In the rounds since the first check, `auto` may have changed its code.
        if cell.status == Status::Ok && cell.rounds_s.len() > self.pace.fewest_rounds() {
            runner.clear_results();
            runner.time(1)?;
            runner.check(cell)?;
        }
        let calls = cell.batches_ns.len() * cell.calls_per_batch;
        cell.threads_at_work = uses_our_threads.then(|| 1.0 + self.helpers as f64 / calls as f64);
        runner.finish(cell);
        Ok(())
    }
}
