//! A model and its derivatives, compiled for parameters that differ from lane to lane.

use std::sync::Arc;

use crate::backend::{self, Backend, Evaluable, Options};
use crate::engine::{Executable, Isa};
use crate::error::Result;
use crate::function::Function;
use crate::kernel::{Element, Kernel};
use crate::math::Precision;
use crate::model::dataset::PART;
use crate::model::parameters::Model;
use crate::model::problem::{TARGET, complex_model};
use crate::model::{Dataset, FitLoss, cache};
use crate::program::{Axes, Graph, Read};
use crate::syntax::Formula;

const BY_CURVE: Axes = 0b01;
const BY_SAMPLE_TOO: Axes = 0b11;

/// The work that changes equally often.
pub struct Pass {
    pub executable: Box<dyn Executable<f64>>,
    /// Among the columns, the parameters, and the outputs of the earlier stages.
    pub reads: Vec<usize>,
    pub outputs: usize,
}

pub struct Passes {
    /// These do not change along a curve.
    pub early: Vec<Pass>,
    /// It gives the residual and its derivatives.
    pub last: Pass,
    cost: usize,
}

impl Passes {
    fn new(graph: &Graph, columns: usize, parameters: usize, options: &Options) -> Result<Self> {
        let mut slots = [vec![BY_SAMPLE_TOO; columns], vec![BY_CURVE; parameters]].concat();
        let whole = graph.with_shared_reciprocals().lower(Precision::F64).as_stage(columns, BY_SAMPLE_TOO);
        let (early, last) = whole.split(&mut slots);
        let compile = |stage: crate::program::Stage<_>| {
            let (reads, outputs) = (stage.slots(), stage.outputs.len());
            let stage = stage.bound(|slot| Read::Input(reads.partition_point(|&other| other < slot)));
            let code = backend::Code { graph: Graph::default(), program: stage.into_program(Precision::F64).into() };
            Ok(Pass { executable: f64::compiler(Backend::Auto)?.compile(&code, options)?, reads, outputs })
        };
        let cost = last.items.iter().map(|item| item.cost(Precision::F64)).sum();
        Ok(Self { early: early.into_iter().map(compile).collect::<Result<_>>()?, last: compile(last)?, cost })
    }
}

pub struct Code {
    /// The data's columns that it reads, before the target.
    pub variables: Vec<String>,
    /// Which of those tells a complex target's two parts apart.
    pub part: Option<usize>,
    /// The model's place for each of its parameters, of which the free ones come first.
    pub places: Vec<usize>,
    pub parameters: usize,
    pub free: usize,
    /// The guards in a gradient are a third of its work, so they are used only where the bare one is NaN.
    pub(super) bare: Passes,
    pub(super) guarded: Passes,
    /// For counts it gives the model in place of the residual, in which a small one would be lost.
    pub(super) gives_model: bool,
    /// Roughly, the vector instructions for one sample.
    pub cost: usize,
    pub graph: Graph,
    pub(super) isa: &'static Isa,
}

impl Code {
    /// It takes only the names from the data.
    pub fn new<T: Element>(model: &Model, data: &Dataset<T>) -> Result<Arc<Self>> {
        let formula = data.real_form(&model.formula)?;
        let variables = Vec::from_iter(data.columns_of(&formula).into_iter().map(String::from));
        let mut places = Vec::from_iter(0..model.parameters.len());
        places.sort_by_key(|&place| model.parameters[place].is_fixed);
        let (names, free) = (places.iter().map(|&place| &model.parameters[place].name), model.free().count());
        let gives_model = model.choices.weighing.loss == FitLoss::Poisson;
        let key = variables.iter().chain(names.clone()).map(String::as_str);
        let names = Vec::from_iter(names);
        cache::compiled(&formula, key, &[variables.len(), free, usize::from(gives_model)], || {
            Self::compile(&formula, variables.clone(), &names, places.clone(), free, gives_model).map(Arc::new)
        })
    }

    fn compile(
        formula: &Formula,
        variables: Vec<String>,
        names: &[&String],
        places: Vec<usize>,
        free: usize,
        gives_model: bool,
    ) -> Result<Self> {
        let (builder, options) = (Kernel::builder(), Options::new(None)?);
        let builder =
            builder.formula(if gives_model { formula.clone() } else { formula.combined(Function::Sub, TARGET) });
        let builder = builder.variables(variables.iter().map(String::as_str).chain([TARGET])).parameters(names);
        let graph = builder.gradient(&names[..free]).lower(Precision::F64)?.code.graph;
        if graph.outputs.len() > 1 + free {
            return Err(complex_model());
        }
        let stages = |graph: &Graph| Passes::new(graph, variables.len() + 1, places.len(), &options);
        let bare = stages(&graph.with_bare_gradient(free)?)?;
        Ok(Self {
            cost: bare.cost + (free + 2) * (free + 3) / 2,
            guarded: stages(&graph)?,
            bare,
            parameters: places.len(),
            isa: options.isa,
            part: variables.iter().position(|name| name == PART),
            variables,
            places,
            free,
            gives_model,
            graph,
        })
    }
}
