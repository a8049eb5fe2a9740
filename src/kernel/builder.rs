//! From formulas and declarations to a kernel.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::{Compiled, Kernel, Names};
use crate::backend::{Backend, Code, Interpreted, Options};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::program::{Binding, GraphBuilder, Program, Term};
use crate::syntax::{Formula, names};

/// Text in the standard dialect, or a [`Formula`].
#[expect(private_bounds, reason = "seals the trait and hides its methods")]
pub trait IntoFormula: Parse {}

impl<T: Parse> IntoFormula for T {}

pub(crate) trait Parse {
    fn to_formula(&self) -> Result<Formula>;
}

impl Parse for str {
    fn to_formula(&self) -> Result<Formula> {
        Formula::parse(self)
    }
}

impl Parse for String {
    fn to_formula(&self) -> Result<Formula> {
        Formula::parse(self)
    }
}

impl Parse for Formula {
    fn to_formula(&self) -> Result<Formula> {
        Ok(self.clone())
    }
}

impl<T: Parse + ?Sized> Parse for &T {
    fn to_formula(&self) -> Result<Formula> {
        T::to_formula(self)
    }
}

/// Describes a [`Kernel`]. Any error is reported by [`build`](Self::build).
///
/// ```
/// let kernel = exprbench::Kernel::builder()
///     .define("r2", "x**2 + y**2")
///     .named("well", "-depth*exp(-r2)")
///     .parameters(["depth"])
///     .gradient(["x", "depth"])
///     .build()?;
/// assert_eq!(kernel.outputs(), ["well", "d_well_d_x", "d_well_d_depth"]);
/// let values = kernel.with_parameters(&[2.0]).eval_all(&[("x", [0.0]), ("y", [0.0])])?;
/// assert_eq!(values.row(0).to_vec(), [-2.0, 0.0, -1.0]);
/// # Ok::<(), exprbench::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct KernelBuilder {
    entries: Vec<Entry>,
    first_error: Option<Error>,
    variables: Option<Arc<[String]>>,
    parameters: Vec<String>,
    gradient: Vec<String>,
    backend: Backend,
    threads: Option<usize>,
    adapter: Option<String>,
}

#[derive(Clone, Debug)]
struct Entry {
    name: Option<String>,
    formula: Formula,
    is_output: bool,
    /// What its output is called, if that is not its name.
    label: Option<String>,
}

fn owned<List: FromIterator<String>>(names: impl IntoIterator<Item = impl AsRef<str>>) -> List {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

impl KernelBuilder {
    /// Adds an output, called `expr1` if it is the first formula, and so on.
    pub fn formula(self, formula: impl IntoFormula) -> Self {
        self.add(None, formula.to_formula(), true)
    }

    /// Adds an output that later formulas can use by its name.
    pub fn named(self, name: &str, formula: impl IntoFormula) -> Self {
        self.add(Some(name), formula.to_formula(), true)
    }

    /// Names a formula for later ones to use, without making it an output.
    pub fn define(self, name: &str, formula: impl IntoFormula) -> Self {
        self.add(Some(name), formula.to_formula(), false)
    }

    /// Declares the variables and their order. They may go unused, and they shadow constants such
    /// as `e`. By default they are those in the text, in natural order.
    pub fn variables(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { variables: Some(owned(names)), ..self }
    }

    /// Declares the scalars that each call passes with [`Kernel::with_parameters`].
    pub fn parameters(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { parameters: owned(names), ..self }
    }

    /// Follows each output with its derivatives with respect to these variables and parameters.
    pub fn gradient(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { gradient: owned(names), ..self }
    }

    /// Replaces the default, [`Backend::Auto`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The most threads that a call uses. By default, all of the caller's rayon pool.
    pub fn threads(self, most: usize) -> Self {
        Self { threads: Some(most), ..self }
    }

    /// For [`Backend::Wgpu`]: the first adapter whose name or API contains this text, in any case.
    pub fn adapter(self, name: &str) -> Self {
        Self { adapter: Some(name.into()), ..self }
    }

    /// Compiles the kernel.
    pub fn build(&self) -> Result<Kernel> {
        self.compile(self.lower()?, &Options::new(self.adapter.as_deref())?)
    }

    /// Adds an output whose name means nothing to later formulas.
    #[cfg(feature = "cli")]
    pub(crate) fn labelled(mut self, label: &str, formula: &Formula) -> Self {
        self.entries.push(Entry { name: None, formula: formula.clone(), is_output: true, label: Some(label.into()) });
        self
    }

    fn add(mut self, name: Option<&str>, formula: Result<Formula>, is_output: bool) -> Self {
        match formula {
            Ok(formula) => self.entries.push(Entry { name: name.map(String::from), formula, is_output, label: None }),
            Err(error) => self.first_error = self.first_error.or(Some(error)),
        }
        self
    }

    /// The half of `build` that is the same for every backend.
    pub(crate) fn lower(&self) -> Result<Lowered> {
        self.first_error.clone().map_or(Ok(()), Err)?;
        let names = self.names()?;
        let leaf = |name: &str| {
            let position = *names.positions.get(name)?;
            Some(position.checked_sub(names.variables.len()).map_or(Term::Input(position), Term::Parameter))
        };
        let with_suggestion = |error: Error| match error.kind() {
            ErrorKind::UnknownVariable { name } => {
                let declared = names.variables.iter().chain(&names.parameters).map(String::as_str);
                let hint = names::suggest(name, declared);
                error.with_hint(hint)
            }
            _ => error,
        };

        let mut graph = GraphBuilder::default();
        let (mut defined, mut outputs) = (FxHashMap::default(), Vec::new());
        for Entry { name, formula, is_output, .. } in &self.entries {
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
            let leaves = self.gradient.iter().map(|name| leaf(name).ok_or_else(|| unknown(name)));
            let gradients = graph.gradients(&outputs, &leaves.collect::<Result<Vec<_>>>()?)?;
            let with_gradient = |(value, gradient)| std::iter::once(value).chain(gradient);
            outputs = outputs.into_iter().zip(gradients).flat_map(with_gradient).collect();
        }
        let graph = graph.finish(outputs);
        let mut program = graph.lower();
        let prologue = if self.parameters.is_empty() { None } else { program.hoist(self.parameters.len()) };
        Ok(Lowered { names, prologue, code: Code { graph, program } })
    }

    pub(crate) fn compile(&self, Lowered { names, prologue, code }: Lowered, options: &Options) -> Result<Kernel> {
        if self.threads == Some(0) {
            return Err(Error::usage("a kernel needs at least one thread"));
        }
        let executable = self.backend.engine()?.compile(&code, options)?;
        let prologue = prologue.map(|program| Interpreted::new(&program, options.isa));
        let threads = self.threads.unwrap_or(usize::MAX);
        Ok(Kernel(Arc::new(Compiled { names, prologue, executable, backend: self.backend, threads })))
    }

    fn names(&self) -> Result<Names> {
        // Names that no earlier formula and no parameter accounts for.
        let mut bound: FxHashSet<&str> = self.parameters.iter().map(String::as_str).collect();
        let (mut free, mut constants) = (Vec::new(), Vec::new());
        for entry in &self.entries {
            for name in entry.formula.names().filter(|name| !bound.contains(name)) {
                match names::constant(name) {
                    Some((spelling, _)) if !constants.contains(&spelling) => constants.push(spelling),
                    None if self.variables.is_none() => free.push(name),
                    _ => {}
                }
            }
            bound.extend(entry.name.as_deref());
        }
        let variables = self.variables.clone().unwrap_or_else(|| owned(names::in_natural_order(free.into_iter())));
        let count = variables.len() + self.parameters.len();
        limits::NAMES.check(count)?;
        let mut positions = FxHashMap::with_capacity_and_hasher(count, Default::default());
        for (position, name) in variables.iter().chain(&self.parameters).enumerate() {
            if positions.insert(SmolStr::new(name), position).is_some() {
                return Err(ErrorKind::DuplicateName { name: name.clone() }.into());
            }
        }
        self.check_shadowing(&positions)?;
        constants.retain(|&name| !positions.contains_key(name));
        Ok(Names {
            variables,
            parameters: self.parameters.clone(),
            outputs: self.output_names()?,
            positions,
            constants,
        })
    }

    /// `x = x + 1` is fine, but a formula must not hide a declared name that nothing has yet used.
    fn check_shadowing(&self, declared: &FxHashMap<SmolStr, usize>) -> Result<()> {
        let hiding = |entry: &Entry| entry.name.clone().filter(|name| declared.contains_key(name.as_str()));
        let relevant = self.entries.iter().rposition(|entry| hiding(entry).is_some()).map_or(0, |last| last + 1);
        let mut used = FxHashSet::default();
        for entry in &self.entries[..relevant] {
            used.extend(entry.formula.names());
            if let Some(name) = hiding(entry).filter(|name| !used.contains(name.as_str())) {
                return Err(ErrorKind::DuplicateName { name }.into());
            }
        }
        Ok(())
    }

    fn output_names(&self) -> Result<Vec<String>> {
        let outputs = self.entries.iter().filter(|entry| entry.is_output);
        limits::OUTPUTS.check(outputs.clone().count().saturating_mul(1 + self.gradient.len()))?;
        let mut names = Vec::new();
        for (entry, number) in outputs.zip(1..) {
            let name = entry.label.as_ref().or(entry.name.as_ref()).cloned().unwrap_or_else(|| format!("expr{number}"));
            let derivatives: Vec<_> = self.gradient.iter().map(|variable| format!("d_{name}_d_{variable}")).collect();
            names.push(name);
            names.extend(derivatives);
        }
        let mut seen = FxHashSet::default();
        if let Some(name) = names.iter().find(|&name| names.len() > 1 && !seen.insert(name)) {
            return Err(ErrorKind::DuplicateName { name: name.clone() }.into());
        }
        if names.is_empty() {
            return Err(Error::usage("a kernel needs at least one formula"));
        }
        Ok(names)
    }
}

pub struct Lowered {
    names: Names,
    prologue: Option<Program>,
    pub code: Code,
}
