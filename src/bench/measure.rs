//! Times the cells of one comparison, in rotating rounds. `docs/method.md` gives the reasons.

use std::time::Instant;

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::judge::{Judge, float32_warning, sentinel};
use super::plan::{Comparison, Contender, Settings};
use super::record::{Cell, Status};
use super::setup::Setup;
use super::statistics::Statistics;
use super::subject::{Measurable, Subject};
use crate::backend::{Kind, Options};
use crate::math::Precision;
use crate::matrix::Matrix;
use crate::{Backend, Error, ErrorKind, Kernel, KernelBuilder, Result};

const SAMPLES_PER_CELL: usize = 10_000_000;
const FEWEST_CALLS: usize = 5;
pub const MOST_BATCHES: usize = 1_000;
const ROUNDS: usize = 5;
/// Hundreds of times what reading the clock costs.
const SHORTEST_BATCH_NS: u64 = 20_000;
/// A call that takes longer than this is not repeated just to warm the caches.
const SLOW_CALL_NS: u64 = 20_000_000;
/// Before each round: a CPU takes this long to settle after a change of vector width.
const WARM_UP_NS: u64 = 1_000_000;
const WARM_UP_SAMPLES: usize = 1_000;

/// What measuring needs from outside, so that a test can fake it.
pub trait Harness {
    /// In nanoseconds since any fixed moment.
    fn now(&self) -> u64;

    fn should_stop(&self) -> bool;

    fn parse(&self, comparison: &Comparison, _: Contender) -> Result<KernelBuilder> {
        comparison.builder()
    }
}

/// The real clock, and a way to ask whether the user has interrupted.
pub struct Real(pub Instant, pub fn() -> bool);

impl Harness for Real {
    fn now(&self) -> u64 {
        self.0.elapsed().as_nanos() as u64
    }

    fn should_stop(&self) -> bool {
        self.1()
    }
}

/// Pays a backend's one-time costs, those of its first kernel too, and describes it.
pub fn start(backend: Backend, adapter: Option<&str>) -> Result<String> {
    let options = Options::new(adapter)?;
    let description = backend.engine()?.start(&options)?;
    let builder = Kernel::builder().formula("exp(x) + 1").backend(backend);
    builder.compile::<f32>(builder.lower(Precision::F32)?, &options)?.eval_point(&[0.0])?;
    Ok(description)
}

/// One cell for each entrant, or none if the harness stopped it.
pub fn measure(comparison: &Comparison, settings: &Settings, harness: &impl Harness) -> Result<Vec<Cell>> {
    if comparison.precision == Precision::F64 {
        return measure_as::<f64>(comparison, settings, harness);
    }
    let warning = float32_warning(comparison, settings.seed)?;
    let cells = measure_as::<f32>(comparison, settings, harness)?;
    Ok(cells.into_iter().map(|cell| Cell { float32_warning: warning.clone(), ..cell }).collect())
}

fn measure_as<T: Measurable>(
    comparison: &Comparison,
    settings: &Settings,
    harness: &impl Harness,
) -> Result<Vec<Cell>> {
    let &Comparison { equation, samples, layout, .. } = comparison;
    let inputs = Matrix::<T>::draw(equation, samples, layout, settings.seed)?;
    let mut outputs = Matrix::zeros(samples, comparison.outputs(), false)?;
    let judge = Judge::new(comparison.builder()?, inputs.view())?;
    let mut track = Track { comparison, settings, harness, inputs: inputs.view(), outputs: outputs.view_mut(), judge };

    let mut runners: Vec<_> = comparison.entrants.iter().map(|&entrant| track.enter(entrant)).collect();
    for round in 0..ROUNDS {
        for turn in (0..runners.len()).cycle().skip(round).take(runners.len()) {
            if let Ok(runner) = &mut runners[turn]
                && let Err(error) = track.run_round(runner, round)
            {
                runners[turn] = Err(error);
            }
            if harness.should_stop() {
                return Ok(Vec::new());
            }
        }
    }
    let finish = |(runner, &entrant): (Result<Runner<T>>, _)| {
        let cell = runner.map_or_else(
            |error| failed(Cell::new(comparison.key(entrant), Status::Failed), &error),
            |runner| runner.cell,
        );
        Cell { adapter: adapter(entrant.0, settings), ..cell }
    };
    Ok(runners.into_iter().zip(&comparison.entrants).map(finish).collect())
}

fn failed(cell: Cell, error: &Error) -> Cell {
    let unsupported = matches!(error.kind(), ErrorKind::Unsupported { .. } | ErrorKind::Limit { .. });
    Cell {
        status: if unsupported { Status::Unsupported } else { cell.status },
        cause: Some(error.kind().to_string()),
        ..cell
    }
}

fn adapter(contender: Contender, settings: &Settings) -> Option<String> {
    let describe = || contender.backend.engine()?.start(&Options::new(settings.adapter.as_deref())?);
    contender.is_gpu().then(describe)?.ok()
}

/// What the cells of a comparison share.
struct Track<'a, T, H> {
    comparison: &'a Comparison<'a>,
    settings: &'a Settings,
    harness: &'a H,
    inputs: ArrayView2<'a, T>,
    outputs: ArrayViewMut2<'a, T>,
    judge: Judge<'a, T>,
}

struct Runner<T> {
    subject: Box<dyn Subject<T>>,
    backend: Backend,
    cell: Cell,
    /// Planned, if the budget lasts.
    batches: usize,
    is_slow: bool,
}

impl<T: Measurable, H: Harness> Track<'_, T, H> {
    fn time(&mut self, subject: &mut Box<dyn Subject<T>>, calls: usize) -> Result<u64> {
        let start = self.harness.now();
        (0..calls).try_for_each(|_| subject.call(&self.inputs, &mut self.outputs))?;
        Ok((self.harness.now() - start).max(1))
    }

    fn enter(&mut self, entrant: (Contender, usize)) -> Result<Runner<T>> {
        let options = Options::new(self.settings.adapter.as_deref())?;
        let setup = Setup { comparison: self.comparison, entrant, options, harness: self.harness, inputs: self.inputs };
        let (kernel, phases) = setup.build()?;
        let loading = self.settings.load.then(|| setup.compare_loading(&kernel)).transpose()?;
        let samples = self.inputs.nrows();
        let slice = s![..samples.min(WARM_UP_SAMPLES), ..];
        let start = self.harness.now();
        kernel.eval_into(self.inputs.slice(slice), self.outputs.slice_mut(slice))?;
        let mut call_ns = (self.harness.now() - start).max(1) * samples.div_ceil(WARM_UP_SAMPLES) as u64;

        let mut subject = T::subject(kernel, entrant.0, self.inputs)?;
        if call_ns < SLOW_CALL_NS || matches!(entrant.0.backend.kind(), Kind::Vector | Kind::Gpu) {
            call_ns = self.time(&mut subject, 1)?;
        }
        let is_slow = call_ns >= SLOW_CALL_NS;
        if !is_slow {
            let calls = (10 * SHORTEST_BATCH_NS).div_ceil(call_ns);
            call_ns = self.time(&mut subject, calls as usize)?.div_ceil(calls);
        }
        let (batches, calls_per_batch) = schedule(samples, call_ns, self.settings.runs);
        let cell = Cell {
            setup_s: Some(phases.total_s()),
            setup: Some(phases),
            loading,
            bytes: Some(self.comparison.bytes()),
            calls_per_batch,
            batches_ns: Vec::with_capacity(batches),
            ..Cell::new(self.comparison.key(entrant), Status::Ok)
        };
        Ok(Runner { subject, backend: entrant.0.backend, cell, batches, is_slow })
    }

    /// The last round, which has at least one batch, is the one whose output is checked.
    fn run_round(
        &mut self,
        Runner { subject, backend, cell, batches, is_slow }: &mut Runner<T>,
        round: usize,
    ) -> Result<()> {
        let (is_last, count) = (round + 1 == ROUNDS, *batches * (round + 1) / ROUNDS - *batches * round / ROUNDS);
        let is_capped = self.settings.budget_s > 0.0 && self.settings.runs.is_none();
        let allowance = if is_capped { (self.settings.budget_s * 1e9) as u64 / ROUNDS as u64 } else { u64::MAX };
        if is_last {
            self.outputs.fill(sentinel());
        }
        let mut warmed = 0;
        while !*is_slow && warmed < WARM_UP_NS {
            warmed += self.time(subject, cell.calls_per_batch)?;
        }
        let mut spent = 0;
        for _ in 0..count {
            spent += *cell.batches_ns.push_mut(self.time(subject, cell.calls_per_batch)?);
            if spent >= allowance || self.harness.should_stop() {
                break;
            }
        }
        if is_last {
            cell.kernel_ns = subject.finish(&mut self.outputs)?;
            let mut verdict = self.judge.verdict(*backend, self.outputs.view())?;
            if cell.loading.is_some_and(|loading| !loading.same_bits) {
                verdict.fault.get_or_insert("its bits change when it is saved and loaded".into());
            }
            cell.status = if verdict.fault.is_some() { Status::Wrong } else { Status::Ok };
            (cell.cause, cell.max_error) = (verdict.fault, Some(verdict.max_error));
            (cell.nan_share, cell.unjudged_share) = (Some(verdict.nan_share), Some(verdict.unjudged_share));
            cell.statistics = Some(Statistics::of(&cell.batches_ns, cell.calls_per_batch));
        }
        Ok(())
    }
}

/// The batches, and the calls in each.
pub(super) fn schedule(samples: usize, call_ns: u64, runs: Option<usize>) -> (usize, usize) {
    let for_the_clock = SHORTEST_BATCH_NS.div_ceil(call_ns) as usize;
    if let Some(runs) = runs {
        return (runs, for_the_clock);
    }
    let calls = (SAMPLES_PER_CELL / samples).max(FEWEST_CALLS);
    let per_batch = for_the_clock.max(calls.div_ceil(MOST_BATCHES)).min(calls / FEWEST_CALLS);
    (calls.div_ceil(per_batch), per_batch)
}
