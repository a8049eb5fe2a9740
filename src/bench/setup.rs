//! Times the way to a first result, from text or from bytes.

use ndarray::{Array2, ArrayView2, s};

use super::contender::Contender;
use super::guest::{Evaluator, Guest};
use super::judge::digest;
use super::measure::Harness;
use super::plan::Comparison;
use super::record::{Loading, Phases};
use super::reference::{Reference, Threads};
use super::subject::{Failure, Result, Subject};
use crate::backend::Options;
use crate::kernel::Blueprint;
use crate::{Backend, Element, Kernel, SavedKernel};

/// A setup is repeated so often, or less if it has taken this long. Only the first finds the caches as another
/// backend left them, so the middle one does not depend on the order.
const REPEATS: usize = 5;
const REPEATS_NS: u64 = 25_000_000;
/// Building and loading take so many turns each, or fewer if they have taken this long.
const TURNS: usize = 9;
const TURNS_NS: u64 = 500_000_000;
/// On which a loaded kernel must have the built one's bits.
const COMPARED_SAMPLES: usize = 1_000;

pub struct Setup<'a, T> {
    pub comparison: &'a Comparison<'a>,
    pub options: Options<'a>,
    pub harness: &'a dyn Harness,
    pub inputs: ArrayView2<'a, T>,
}

impl<T: Element> Setup<'_, T> {
    pub fn kernel(&self, backend: Backend, threads: usize) -> Result<(Kernel<T>, Phases)> {
        self.typical(|| self.build(backend, threads), Phases::total_s)
    }

    pub fn guest<'g>(&self, guest: &'g dyn Guest) -> Result<(Box<dyn Evaluator + 'g>, f64)> {
        let once = || {
            let mut lap = self.stopwatch();
            Ok((guest.set_up().map_err(Failure::unsupported)?, lap().max(1) as f64 / 1e9))
        };
        self.typical(once, |&time| time)
    }

    pub fn c(&self, threads: usize) -> Result<(Reference, Phases)> {
        let (threads, mut result) = (self.threads(threads)?, self.result());
        let once = || {
            let mut lap = self.stopwatch();
            let (builder, parse_ns) = (self.harness.parse(self.comparison, Contender::C)?, lap());
            let (lowered, lower_ns) = (builder.lower(T::PRECISION)?, lap());
            let mut code = Reference::c(&lowered.code.graph, &builder.values, self.comparison, threads)?;
            let compile_ns = lap();
            code.call(&self.inputs.slice(s![..1, ..]), &mut result.view_mut())?;
            Ok((code, Phases { parse_ns, lower_ns, compile_ns, first_call_ns: lap() }))
        };
        self.typical(once, Phases::total_s)
    }

    pub fn floor(&self, threads: usize) -> Result<Reference> {
        let used = self.comparison.builder()?.lower(T::PRECISION)?.code.program.inputs();
        Ok(Reference::floor(used, self.comparison, self.options.isa, self.threads(threads)?))
    }

    /// The two take turns, so that neither finds the caches warmer.
    pub fn compare_loading(&self, built: &Kernel<T>, threads: usize) -> Result<Loading> {
        let (bytes, start) = (built.to_bytes()?, self.harness.now());
        let load = || self.time(built.backend(), threads, || SavedKernel::from_bytes(&bytes).map(Blueprint::Saved));
        let (mut builds, mut loads) = (Vec::new(), Vec::new());
        while builds.is_empty() || (builds.len() < TURNS && self.harness.now() - start < TURNS_NS) {
            builds.push(self.build(built.backend(), threads)?.1);
            loads.push(load()?.1);
        }
        let [build, load_phases] = [builds, loads].map(|turns| Phases::typical(turns).expect("each has had a turn"));
        let compared = self.inputs.slice(s![..self.inputs.nrows().min(COMPARED_SAMPLES), ..]);
        let same_bits = digest(built.eval_all(compared)?.view()) == digest(load()?.0.eval_all(compared)?.view());
        Ok(Loading { build, load: load_phases, file_bytes: bytes.len(), same_bits })
    }

    /// The last thing that was set up, with the times of the middle one.
    fn typical<S, P>(&self, mut once: impl FnMut() -> Result<(S, P)>, total: fn(&P) -> f64) -> Result<(S, P)> {
        let (start, mut all) = (self.harness.now(), Vec::new());
        loop {
            let (subject, times) = once()?;
            all.push(times);
            if all.len() == REPEATS || self.harness.now() - start >= REPEATS_NS {
                all.sort_by(|a, b| total(a).total_cmp(&total(b)));
                return Ok((subject, all.swap_remove((all.len() - 1) / 2)));
            }
        }
    }

    fn build(&self, backend: Backend, threads: usize) -> Result<(Kernel<T>, Phases)> {
        let parse = || self.harness.parse(self.comparison, Contender::Ours(backend)).map(Blueprint::Parsed);
        self.time(backend, threads, parse)
    }

    fn time(
        &self,
        backend: Backend,
        threads: usize,
        read: impl FnOnce() -> crate::Result<Blueprint>,
    ) -> Result<(Kernel<T>, Phases)> {
        let (options, mut result) = (Options { avoids_caches: true, ..self.options }, self.result());
        let mut lap = self.stopwatch();
        let (blueprint, parse_ns) = (read()?.on(backend, threads), lap());
        let (lowered, lower_ns) = (blueprint.lower(T::PRECISION)?, lap());
        let (kernel, compile_ns) = (blueprint.compile(lowered, &options)?, lap());
        kernel.eval_into(self.inputs.slice(s![..1, ..]), &mut result)?;
        Ok((kernel, Phases { parse_ns, lower_ns, compile_ns, first_call_ns: lap() }))
    }

    /// A reference shares its calls as our backends share theirs.
    fn threads(&self, most: usize) -> Result<Threads> {
        let code = self.comparison.builder()?.lower(T::PRECISION)?.code;
        let work = T::compiler(Backend::Ndarray)?.compile(&code, &self.options)?.work(self.comparison.samples);
        Ok(Threads { most, work })
    }

    /// Room for the outputs of one sample.
    fn result(&self) -> Array2<T> {
        Array2::default((1, self.comparison.outputs()))
    }

    /// Gives the nanoseconds since it was last asked.
    fn stopwatch(&self) -> impl FnMut() -> u64 {
        let mut last = self.harness.now();
        move || {
            let now = self.harness.now();
            now - std::mem::replace(&mut last, now)
        }
    }
}
