//! Times calls on the arrays of one heat.

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::measure::Harness;
use super::rounds::SHORTEST_BATCH_NS;
use super::statistics::median;
use super::subject::{Result, Subject};

/// A call that takes longer than this is not repeated just to warm the caches.
pub const SLOW_CALL_NS: u64 = 20_000_000;
/// The fastest of so many trials sizes the batches.
const TRIALS: usize = 3;
/// A time that only explains the others is the median of so many batches.
const BRIEF_BATCHES: usize = 5;
/// A call's overhead is found from calls on so many samples and on half as many. Both are whole iterations of any
/// backend's loop, and too few for a second thread.
pub const OVERHEAD_SAMPLES: usize = 256;

pub struct Timer<'a, T> {
    pub harness: &'a dyn Harness,
    pub inputs: ArrayView2<'a, T>,
    pub outputs: ArrayViewMut2<'a, T>,
}

impl<T> Timer<'_, T> {
    /// On the first so many samples only.
    pub fn first(&mut self, samples: usize) -> Timer<'_, T> {
        let rows = s![..samples.min(self.inputs.nrows()), ..];
        Timer { harness: self.harness, inputs: self.inputs.slice(rows), outputs: self.outputs.slice_mut(rows) }
    }

    /// The nanoseconds that so many calls take together.
    pub fn time(&mut self, subject: &mut dyn Subject<T>, calls: usize) -> Result<u64> {
        let start = self.harness.now();
        (0..calls).try_for_each(|_| subject.call(&self.inputs, &mut self.outputs))?;
        Ok((self.harness.now() - start).max(1))
    }

    /// The seconds that a call would take on no samples, by the line through its times on all of them and on half.
    pub fn overhead(&mut self, subject: &mut dyn Subject<T>) -> Result<f64> {
        let [whole, half] = [self.inputs.nrows(), self.inputs.nrows() / 2].map(|samples| {
            let mut timer = self.first(samples);
            subject.change_inputs(timer.inputs).and_then(|()| timer.time_briefly(subject))
        });
        let (whole, half) = (whole?, half?);
        Ok((2.0 * half - whole).clamp(0.0, half.min(whole)))
    }

    /// The seconds of a call, from a few batches in a row.
    pub fn time_briefly(&mut self, subject: &mut dyn Subject<T>) -> Result<f64> {
        let calls = (5 * SHORTEST_BATCH_NS).div_ceil(try_out(&mut |calls| self.time(subject, calls))?) as usize;
        let batches = (0..BRIEF_BATCHES).map(|_| self.time(subject, calls)).collect::<Result<Vec<_>>>()?;
        Ok(median(batches.into_iter().map(|time| time as f64)) / 1e9 / calls as f64)
    }
}

/// Roughly, the nanoseconds of a call, given those of so many. The first may compile, or touch its memory for the
/// first time.
pub fn try_out(time: &mut dyn FnMut(usize) -> Result<u64>) -> Result<u64> {
    let mut call_ns = time(1)?;
    for _ in 0..TRIALS {
        let calls = (10 * SHORTEST_BATCH_NS).div_ceil(call_ns);
        call_ns = call_ns.min(time(calls as usize)?.div_ceil(calls));
        if call_ns >= SLOW_CALL_NS {
            break;
        }
    }
    Ok(call_ns)
}
