//! Times the way to a kernel's first result, from text or from bytes.

use ndarray::{Array2, ArrayView2, s};

use super::judge::digest;
use super::measure::Harness;
use super::plan::{Comparison, Contender};
use super::record::{Loading, Phases};
use crate::backend::Options;
use crate::kernel::Blueprint;
use crate::{Element, Kernel, Result, SavedKernel};

/// Building and loading take so many turns each, or fewer if they have taken this long.
const TURNS: usize = 9;
const TURNS_NS: u64 = 500_000_000;
/// On which a loaded kernel must have the built one's bits.
const COMPARED_SAMPLES: usize = 1_000;

pub struct Setup<'a, T, H> {
    pub comparison: &'a Comparison<'a>,
    pub entrant: (Contender, usize),
    pub options: Options<'a>,
    pub harness: &'a H,
    pub inputs: ArrayView2<'a, T>,
}

impl<T: Element, H: Harness> Setup<'_, T, H> {
    pub fn build(&self) -> Result<(Kernel<T>, Phases)> {
        self.time(|| self.harness.parse(self.comparison, self.entrant.0).map(Blueprint::Parsed))
    }

    /// The two take turns, so that neither finds the caches warmer.
    pub fn compare_loading(&self, built: &Kernel<T>) -> Result<Loading> {
        let (bytes, start) = (built.to_bytes()?, self.harness.now());
        let load = || self.time(|| SavedKernel::from_bytes(&bytes).map(Blueprint::Saved));
        let (mut builds, mut loads) = (Vec::new(), Vec::new());
        while builds.is_empty() || (builds.len() < TURNS && self.harness.now() - start < TURNS_NS) {
            builds.push(self.build()?.1);
            loads.push(load()?.1);
        }
        let [build, load_phases] = [builds, loads].map(|turns| Phases::typical(turns).expect("each has had a turn"));
        let compared = self.inputs.slice(s![..self.inputs.nrows().min(COMPARED_SAMPLES), ..]);
        let same_bits = digest(built.eval_all(compared)?.view()) == digest(load()?.0.eval_all(compared)?.view());
        Ok(Loading { build, load: load_phases, file_bytes: bytes.len(), same_bits })
    }

    fn time(&self, read: impl FnOnce() -> Result<Blueprint>) -> Result<(Kernel<T>, Phases)> {
        let (point, mut result) = (self.inputs.slice(s![..1, ..]), Array2::default((1, self.comparison.outputs())));
        let mut last = self.harness.now();
        let mut lap = || {
            let now = self.harness.now();
            now - std::mem::replace(&mut last, now)
        };
        let (blueprint, parse_ns) = (read()?.on(self.entrant.0.backend, self.entrant.1), lap());
        let (lowered, lower_ns) = (blueprint.lower(T::PRECISION)?, lap());
        let (kernel, compile_ns) = (blueprint.compile(lowered, &self.options)?, lap());
        kernel.eval_into(point, &mut result)?;
        Ok((kernel, Phases { parse_ns, lower_ns, compile_ns, first_call_ns: lap() }))
    }
}
