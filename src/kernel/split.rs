//! A kernel in two parts, so that its parameters meet each other in float64, as Python's numbers do.

use std::sync::Arc;

use super::compile::Lowered;
use super::saved::Origin;
use super::{Element, Kernel, KernelBuilder, Names};
use crate::backend::{Backend, Code, Options};
use crate::error::Result;
use crate::math::Precision;
use crate::program::Graph;

impl KernelBuilder {
    /// The first kernel, if any is needed, has no variables and gives the terms that depend on parameters alone. The
    /// second takes those as further parameters. Neither has values of its own, and neither can be saved.
    #[doc(hidden)]
    pub fn build_split<T: Element>(&self) -> Result<(Option<Kernel<f64>>, Kernel<T>)> {
        let (builder, options) = (self.clone().parameter_values([]), Options::new(None)?);
        let mut whole = builder.lower(T::PRECISION)?;
        let Some(scalars) =
            (T::PRECISION == Precision::F32).then(|| whole.code.graph.hoist(self.parameters.len())).flatten()
        else {
            return Ok((None, builder.compile(whole, &options)?));
        };
        // No text can spell these.
        let passed: Vec<_> = (0..scalars.outputs.len()).map(|index| format!("\0{index}")).collect();
        let Names { variables, outputs, .. } = whole.names;
        let rest = part(whole.code.graph, variables, [&self.parameters[..], &passed].concat(), outputs, T::PRECISION)?;
        let scalars = part(scalars, Arc::default(), self.parameters.clone(), passed, Precision::F64)?;
        Ok((
            Some(Kernel::builder().backend(Backend::Interpreter).compile(scalars, &options)?),
            builder.compile(rest, &options)?,
        ))
    }
}

fn part(
    graph: Graph,
    variables: Arc<[String]>,
    parameters: Vec<String>,
    outputs: Vec<String>,
    precision: Precision,
) -> Result<Lowered> {
    let names = Names::new(variables, parameters, outputs, Vec::new(), Vec::new())?;
    Ok(Lowered {
        names,
        origin: Origin::Part,
        prologue: None,
        code: Code { program: graph.lower(precision).into(), graph },
    })
}
