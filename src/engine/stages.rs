//! A program split for the way that a call's arrays vary, and compiled on first use.

use std::sync::Arc;

use once_cell::race::OnceBox;
use smallvec::SmallVec;

use super::nest::Nest;
use super::operand::Strided;
use super::tiling::SHORTEST_ROW;
use super::{Dtype, Executable, Granule, Intake, Interface, Isa, Tile};
use crate::backend::{Backend, Code, Evaluable, Kind, Options, Prologue};
use crate::error::Result;
use crate::math::{Precision, Real};
use crate::program::{Axes, Graph, Instruction, Program, Read, Stage, Term};
use crate::recent::Recent;

/// What decides a program's stages.
#[derive(Clone, PartialEq)]
pub struct StageKey {
    /// The nest's loops.
    all: Axes,
    /// For each input, the loops that it varies along, or [`StageKey::WIDE`].
    inputs: SmallVec<[Axes; 8]>,
}

impl StageKey {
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
pub trait Compilable<T: Evaluable>: Sync {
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
pub type Variants<T> = Recent<StageKey, Arc<Stages<T>>>;

/// Each adds an input for each of its outputs, in this order, but for the last.
pub struct Stages<T: Evaluable> {
    pub(super) wide_scalars: Option<Scalars<f64>>,
    pub(super) scalars: Option<Scalars<T>>,
    pub(super) early: Vec<StageCode<T>>,
    pub(super) last: StageCode<T>,
}

/// A stage that varies along no loop.
pub(super) struct Scalars<T> {
    pub prologue: Box<dyn Prologue<T>>,
    pub reads: Vec<usize>,
}

pub(super) struct StageCode<T> {
    pub axes: Axes,
    /// What is known of it before it is compiled. Its inputs are all those that vary.
    pub interface: Interface,
    backend: Backend,
    /// The inputs that it reads, each with its axes.
    reads: Vec<(usize, Axes)>,
    program: Stage<Instruction>,
    /// Only a baseline has one.
    graph: Option<Stage<Term>>,
    /// For tiles of any shape, and for those within one row of the innermost loop. They take no lock, which a `fork`
    /// could leave held for ever.
    compiled: [OnceBox<WithUniforms<T>>; 2],
}

/// Code, and the inputs that it takes as uniforms.
type WithUniforms<T> = (Arc<dyn Executable<T>>, Vec<usize>);

impl<T: Evaluable> Stages<T> {
    pub(super) fn new(key: &StageKey, kernel: &dyn Compilable<T>) -> Result<Self> {
        let (variables, backend, isa) = (kernel.variables(), kernel.backend(), kernel.options().isa);
        let mut slots = Vec::from_iter(key.inputs.iter().map(|&axes| if axes == StageKey::WIDE { 0 } else { axes }));
        let whole_graph = || kernel.graph().map(|graph| graph.as_stage(variables, key.all));
        if backend.kind() == Kind::Baseline {
            let whole = StageCode::new(kernel.program().as_stage(variables, key.all), &slots, backend, isa);
            let last = StageCode { graph: Some(whole_graph()?), ..whole };
            return Ok(Self { wide_scalars: None, scalars: None, early: Vec::new(), last });
        }

        let (mut wide_scalars, mut whole) = (None, kernel.program().as_stage(variables, key.all));
        if key.inputs.contains(&StageKey::WIDE) {
            let mut is_narrow =
                Vec::from_iter(key.inputs.iter().map(|&axes| if axes == StageKey::WIDE { 0 } else { key.all }));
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
        let early = early.into_iter().map(|stage| StageCode::new(stage, &slots, early_backend, isa)).collect();
        let last = StageCode::new(last, &slots, backend, isa);
        if let Some(executable) = kernel.compiled().filter(|_| is_unsplit && last.reads.iter().all(|read| read.1 != 0))
        {
            _ = last.compiled[0].set(Box::new((executable, Vec::new())));
        }
        Ok(Self { wide_scalars, scalars, early, last })
    }
}

fn position(slots: &[usize], slot: usize) -> Option<usize> {
    slots.binary_search(&slot).ok()
}

impl<T: Evaluable> Scalars<T> {
    fn new(stage: Stage<Instruction>, isa: &'static Isa) -> Self {
        let reads = stage.slots();
        let stage = stage.bound(|slot| Read::Parameter(position(&reads, slot).expect("it reads the slot")));
        Self { prologue: T::prologue(&stage.into_program(T::PRECISION), isa), reads }
    }
}

impl<T: Evaluable> StageCode<T> {
    fn new(program: Stage<Instruction>, slots: &[Axes], backend: Backend, isa: &'static Isa) -> Self {
        let reads = Vec::from_iter(program.slots().into_iter().map(|slot| (slot, slots[slot])));
        let inputs = reads.iter().filter(|read| read.1 != 0).map(|read| read.0).collect();
        let (outputs, intake) =
            (program.outputs.len(), if backend.kind() == Kind::Gpu { Intake::Remote } else { copying(isa) });
        let cost = program.items.iter().map(|item| item.cost(T::PRECISION)).sum::<usize>() + outputs;
        let has_scalar_calls =
            program.items.iter().any(|item| matches!(item, Instruction::Apply(op, _) if op.is_scalar()));
        let interface = Interface { inputs, outputs, uniforms: 0, cost, has_scalar_calls, intake, formats: None, isa };
        Self { axes: program.axes, interface, backend, reads, program, graph: None, compiled: Default::default() }
    }

    /// The code for tiles of this shape, and its uniforms. Within one row, those are all that is constant along it.
    #[inline]
    pub fn compiled(&self, steps: &[usize], options: &Options) -> Result<(&dyn Executable<T>, &[usize])> {
        let (innermost, samples) = (self.axes.ilog2() as usize, steps.iter().product::<usize>());
        let is_for_rows = samples >= SHORTEST_ROW
            && samples == steps[innermost]
            && self.reads.iter().any(|&(_, axes)| axes != 0 && axes >> innermost == 0);
        let varying = if is_for_rows { 1 << innermost } else { self.axes };
        let (executable, uniforms) = self.compiled[usize::from(is_for_rows)].get_or_try_init(|| {
            let uniforms = Vec::from_iter(self.reads.iter().filter(|read| read.1 & varying == 0).map(|read| read.0));
            let place = |slot| position(&uniforms, slot).map_or(Read::Input(slot), Read::Parameter);
            let code = Code {
                graph: self.graph.clone().map(|graph| graph.bound(place).into_graph()).unwrap_or_default(),
                program: self.program.clone().bound(place).into_program(T::PRECISION).into(),
            };
            T::compiler(self.backend)?.compile(&code, options).map(|compiled| Box::new((compiled.into(), uniforms)))
        })?;
        Ok((&**executable, uniforms))
    }
}

/// The intake of code that takes contiguous columns of any length.
fn copying(isa: &Isa) -> Intake {
    Intake::Vector { granule: Granule::new(1), vector_bytes: isa.vector_bytes }
}

/// The code whose outputs are its inputs.
pub(super) struct Identity(pub Interface);

impl Identity {
    pub fn new(count: usize, isa: &'static Isa) -> Self {
        let (inputs, intake) = ((0..count).collect(), copying(isa));
        Self(Interface {
            inputs,
            outputs: count,
            uniforms: 0,
            cost: 2 * count,
            has_scalar_calls: false,
            intake,
            formats: None,
            isa,
        })
    }
}

impl<T: Real> Executable<T> for Identity {
    fn interface(&self) -> &Interface {
        &self.0
    }

    fn run(&self, tile: &Tile<T>) -> Result<()> {
        (0..self.0.outputs).for_each(|k| tile.write_slice(k, tile.input_slice(k).expect("it is contiguous")));
        Ok(())
    }
}
