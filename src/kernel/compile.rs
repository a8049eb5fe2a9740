//! From a description to a program, and from that to a kernel.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builder::{Entry, KernelBuilder};
use super::call::check_count;
use super::saved::{Origin, Recipe};
use super::{Compiled, Element, Kernel, Names};
use crate::backend::{Code, Options};
use crate::error::{Error, ErrorKind, Result};
use crate::math::Precision;
use crate::program::{Binding, Graph, GraphBuilder, Program, Term};
use crate::syntax::names;

pub struct Lowered {
    names: Names,
    origin: Origin,
    /// With nothing hoisted.
    whole: Arc<Program>,
    prologue: Option<Program>,
    pub code: Code,
}

impl Lowered {
    pub(super) fn new(names: Names, origin: Origin, graph: Graph, whole: Program) -> Self {
        let (whole, parameters) = (Arc::new(whole), names.parameters.len());
        let (prologue, program) = match (parameters > 0).then(|| whole.hoisted(names.variables.len(), parameters)) {
            Some(Some([prologue, rest])) => (Some(prologue), Arc::new(rest)),
            _ => (None, Arc::clone(&whole)),
        };
        Self { names, origin, whole, prologue, code: Code { graph, program } }
    }

    /// The constants that the formulas use, and that no input can shadow any more.
    pub fn constants(&self) -> &[&'static str] {
        &self.names.constants
    }
}

impl KernelBuilder {
    /// The half of `build` that is the same for every backend.
    pub(crate) fn lower(&self, precision: Precision) -> Result<Lowered> {
        self.first_error.clone().map_or(Ok(()), Err)?;
        let names = self.names()?;
        let leaf = |name: &str| {
            let position = *names.positions.get(name)?;
            Some(position.checked_sub(names.variables.len()).map_or(Term::Input(position), Term::Parameter))
        };
        let with_suggestion = |error| names::with_suggestion(error, names.variables.iter().chain(&names.parameters));

        let mut graph = GraphBuilder::default();
        let (mut defined, mut outputs) = (FxHashMap::default(), Vec::new());
        for Entry { name, formula, is_output, .. } in &*self.entries {
            let resolve = |name: &str| defined.get(name).copied().or_else(|| leaf(name).map(Binding::Leaf));
            let term = graph.add(formula, resolve).map_err(with_suggestion)?;
            outputs.extend(is_output.then_some(term));
            if let Some(name) = name
                && defined.insert(name.as_str(), Binding::Formula(term)).is_some()
            {
                return Err(ErrorKind::DuplicateName { name: name.clone() }.into());
            }
        }
        if !self.gradient.is_empty() {
            let unknown = |name: &String| with_suggestion(ErrorKind::UnknownVariable { name: name.clone() }.into());
            let leaves = self.gradient.iter().map(|name| names::find(name, leaf).ok_or_else(|| unknown(name)));
            let gradients = graph.gradients(&outputs, &leaves.collect::<Result<Vec<_>>>()?, precision)?;
            let with_gradient = |(value, gradient)| std::iter::once(value).chain(gradient);
            outputs = outputs.into_iter().zip(gradients).flat_map(with_gradient).collect();
        }
        let graph = graph.finish(outputs);
        let program = graph.lower(precision);
        let origin = Origin::Parsed { entries: Arc::clone(&self.entries), gradient: self.gradient.clone() };
        Ok(Lowered::new(names, origin, graph, program))
    }

    pub(crate) fn compile<T: Element>(
        &self,
        Lowered { names, origin, whole, prologue, code }: Lowered,
        options: &Options,
    ) -> Result<Kernel<T>> {
        assert_eq!(code.program.precision, T::PRECISION);
        if self.threads == Some(0) {
            return Err(Error::usage("a kernel needs at least one thread"));
        }
        if !self.values.is_empty() {
            check_count("parameter values", names.parameters.len(), self.values.len())?;
        }
        let executable = T::compiler(self.backend)?.compile(&code, options)?;
        let threads = self.threads.unwrap_or(usize::MAX);
        Ok(Kernel(Arc::new(Compiled {
            names,
            values: self.values.iter().map(|&value| T::nearest(value)).collect(),
            prologue: prologue.as_ref().map(|program| T::prologue(program, options.isa)),
            recipe: Recipe { origin, values: self.values.clone(), program: whole },
            executable: executable.into(),
            variants: Default::default(),
            reads: Default::default(),
            isa: options.isa,
            adapter: options.adapter.map(String::from),
            adder: T::adder(options.isa),
            backend: self.backend,
            threads,
        })))
    }
}
