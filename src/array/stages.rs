//! A program split for the way that a call's arrays vary, and compiled on first use.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Dtype;
use super::nest::Nest;
use crate::backend::{Backend, Code, Evaluable, Kind, Options, Prologue};
use crate::error::Result;
use crate::math::Precision;
use crate::program::{self, Axes, Graph, Instruction, Program, Read, Term};
use crate::recent::Recent;
use crate::run::{Executable, Granule, Isa};

/// The vector instructions for each lane between two chances to stop.
const WORK_BETWEEN_STOPS: usize = 1 << 22;

/// What decides a program's stages.
#[derive(Clone, PartialEq)]
pub struct Key {
    /// The nest's loops.
    all: Axes,
    /// For each input, the loops that it varies along, or [`Key::WIDE`].
    inputs: SmallVec<[Axes; 8]>,
}

impl Key {
    /// A float64 scalar in a float32 kernel. Such scalars meet each other in float64, as Python's numbers do.
    const WIDE: Axes = Axes::MAX;

    /// `is_scalar` says which inputs have no axes at all.
    #[inline(always)]
    pub(super) fn new<T: Evaluable>(nest: &Nest, is_scalar: impl Fn(usize) -> bool) -> Self {
        let mut inputs = SmallVec::new();
        for (index, input) in nest.inputs.iter().enumerate() {
            let is_wide = T::PRECISION == Precision::F32 && input.dtype == Dtype::of::<f64>() && is_scalar(index);
            inputs.push(if is_wide { Self::WIDE } else { input.axes() });
        }
        Self { all: nest.all_axes(), inputs }
    }
}

/// The kernel that stages are made from.
pub trait Source<T: Evaluable>: Sync {
    fn variants(&self) -> &Variants<T>;
    fn variables(&self) -> usize;
    /// With nothing hoisted.
    fn program(&self) -> &Program;
    /// It may have to be built again.
    fn graph(&self) -> Result<Graph>;
    fn backend(&self) -> Backend;
    fn options(&self) -> Options<'_>;
    /// The program as it is compiled already, if it has no parameters.
    fn compiled(&self) -> Option<Arc<dyn Executable<T>>>;
}

/// The stages for each way that a kernel has been called.
pub type Variants<T> = Recent<Key, Arc<Stages<T>>>;

/// Each adds a slot for each of its outputs, in this order, but for the last.
pub struct Stages<T: Evaluable> {
    pub(super) wide_scalars: Option<Scalars<f64>>,
    pub(super) scalars: Option<Scalars<T>>,
    pub(super) early: Vec<Stage<T>>,
    pub(super) last: Stage<T>,
}

/// A stage that varies along no loop.
pub(super) struct Scalars<T> {
    pub prologue: Box<dyn Prologue<T>>,
    pub reads: Vec<usize>,
}

pub(super) struct Stage<T: Evaluable> {
    pub axes: Axes,
    pub outputs: usize,
    /// The samples between two chances to stop.
    pub longest_run: usize,
    /// Whether each slot that it reads varies along all of its axes, or along none.
    pub is_uniform_or_full: bool,
    pub backend: Backend,
    /// The slots that it reads, each with its axes.
    pub reads: Vec<(usize, Axes)>,
    program: program::Stage<Instruction>,
    /// Only a baseline has one.
    graph: Option<program::Stage<Term>>,
    /// For tiles of any shape, and for those within one row of the innermost loop.
    compiled: [OnceLock<Result<Compiled<T>>>; 2],
}

/// A stage's code, with the slots that it takes as columns and as uniforms.
pub(super) struct Compiled<T> {
    pub executable: Arc<dyn Executable<T>>,
    pub columns: Vec<usize>,
    pub uniforms: Vec<usize>,
}

impl<T: Evaluable> Stages<T> {
    pub(super) fn new(key: &Key, source: &dyn Source<T>) -> Result<Self> {
        let (variables, backend, isa) = (source.variables(), source.backend(), source.options().isa);
        let mut slots = Vec::from_iter(key.inputs.iter().map(|&axes| if axes == Key::WIDE { 0 } else { axes }));
        let whole_graph = || source.graph().map(|graph| graph.as_stage(variables, key.all));
        if backend.kind() == Kind::Baseline {
            let whole = Stage::new(source.program().as_stage(variables, key.all), &slots, backend);
            let last = Stage { graph: Some(whole_graph()?), ..whole };
            return Ok(Self { wide_scalars: None, scalars: None, early: Vec::new(), last });
        }

        let (mut wide_scalars, mut whole) = (None, source.program().as_stage(variables, key.all));
        if key.inputs.contains(&Key::WIDE) {
            let mut is_narrow =
                Vec::from_iter(key.inputs.iter().map(|&axes| if axes == Key::WIDE { 0 } else { key.all }));
            let (mut wide, narrow) = whole_graph()?.split(&mut is_narrow);
            if let Some(wide) = wide.pop() {
                slots.resize(is_narrow.len(), 0);
                wide_scalars = Some(Scalars::new(wide.into_graph().lower(Precision::F64).as_stage(0, 0), isa));
                whole = narrow.into_graph().lower(T::PRECISION).as_stage(0, key.all);
            }
        }
        let (mut early, last) = whole.split(&mut slots);
        let is_unsplit = early.is_empty() && wide_scalars.is_none();
        let scalars = early.first().is_some_and(|stage| stage.axes == 0).then(|| Scalars::new(early.remove(0), isa));
        // They have little to do, which would not pay for a slow compiler or a trip to the GPU.
        let early_backend =
            if matches!(backend, Backend::Interpreter | Backend::Ndarray) { backend } else { Backend::Auto };
        let early = early.into_iter().map(|stage| Stage::new(stage, &slots, early_backend)).collect();
        let last = Stage::new(last, &slots, backend);
        if let Some(executable) = source.compiled().filter(|_| is_unsplit && last.reads.len() == variables)
            && last.reads.iter().all(|&(_, axes)| axes != 0)
        {
            _ = last.compiled[0].set(Ok(Compiled {
                executable,
                columns: (0..variables).collect(),
                uniforms: Vec::new(),
            }));
        }
        Ok(Self { wide_scalars, scalars, early, last })
    }
}

fn position(slots: &[usize], slot: usize) -> Option<usize> {
    slots.binary_search(&slot).ok()
}

impl<T: Evaluable> Scalars<T> {
    fn new(stage: program::Stage<Instruction>, isa: &'static Isa) -> Self {
        let reads = stage.slots();
        let stage = stage.bound(|slot| Read::Parameter(position(&reads, slot).expect("it reads the slot")));
        Self { prologue: T::prologue(&stage.into_program(T::PRECISION), isa), reads }
    }
}

impl<T: Evaluable> Stage<T> {
    fn new(program: program::Stage<Instruction>, slots: &[Axes], backend: Backend) -> Self {
        let reads = Vec::from_iter(program.slots().into_iter().map(|slot| (slot, slots[slot])));
        let cost = program.items.iter().map(|item| item.cost(T::PRECISION)).sum::<usize>() + program.outputs.len();
        let on_cpu = Granule::LARGEST.round_up(WORK_BETWEEN_STOPS / cost).clamp(256, 1 << 18);
        Self {
            axes: program.axes,
            outputs: program.outputs.len(),
            longest_run: if backend.kind() == Kind::Gpu { 1 << 24 } else { on_cpu },
            is_uniform_or_full: reads.iter().all(|&(_, axes)| axes == 0 || axes == program.axes),
            backend,
            reads,
            program,
            graph: None,
            compiled: Default::default(),
        }
    }

    /// Within a row of the innermost loop, whatever does not vary along that is a uniform.
    pub fn compiled(&self, is_for_rows: bool, options: &Options) -> Result<&Compiled<T>> {
        let varying = if is_for_rows { 1 << self.axes.ilog2() } else { self.axes };
        let has_more_uniforms = is_for_rows && self.reads.iter().any(|&(_, axes)| axes != 0 && axes & varying == 0);
        let compiled = self.compiled[usize::from(has_more_uniforms)].get_or_init(|| self.compile(varying, options));
        compiled.as_ref().map_err(Clone::clone)
    }

    fn compile(&self, varying: Axes, options: &Options) -> Result<Compiled<T>> {
        let slots = |is_column| {
            Vec::from_iter(self.reads.iter().filter(|(_, axes)| (axes & varying != 0) == is_column).map(|read| read.0))
        };
        let (columns, uniforms) = (slots(true), slots(false));
        // A graph may name a slot in a part that no output needs.
        let uniform = |slot| Read::Parameter(position(&uniforms, slot).unwrap_or(0));
        let place = |slot| position(&columns, slot).map_or_else(|| uniform(slot), Read::Input);
        let code = Code {
            graph: self.graph.clone().map(|graph| graph.bound(place).into_graph()).unwrap_or_default(),
            program: self.program.clone().bound(place).into_program(T::PRECISION).into(),
        };
        Ok(Compiled { executable: T::compiler(self.backend)?.compile(&code, options)?.into(), columns, uniforms })
    }
}
