//! Which names of a description are variables, parameters, constants and outputs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::builder::{Entry, KernelBuilder, owned};
use crate::error::{Error, ErrorKind, Result};
use crate::limits;
use crate::program::Kind;
use crate::syntax::names;

pub struct Names {
    pub variables: Arc<[String]>,
    pub parameters: Vec<String>,
    /// A complex result has two.
    pub outputs: Vec<String>,
    /// Of each result: a formula, or a derivative.
    pub kinds: Vec<Kind>,
    /// The results' names, if they are not those of the outputs.
    pub(super) complex_results: Option<Vec<String>>,
    pub has_bit_operations: bool,
    /// Whether it takes or gives integers, which no column of floats can stand for.
    pub is_for_arrays: bool,
    /// Of the variables, then the parameters.
    pub positions: FxHashMap<SmolStr, usize>,
    /// Those that the formulas use, unshadowed.
    pub constants: Vec<&'static str>,
}

impl Names {
    pub(super) fn new(
        variables: Arc<[String]>,
        parameters: Vec<String>,
        outputs: Vec<String>,
        mut constants: Vec<&'static str>,
    ) -> Result<Self> {
        let count = variables.len() + parameters.len();
        limits::NAMES.check(count)?;
        let mut positions = FxHashMap::with_capacity_and_hasher(count, Default::default());
        for (position, name) in variables.iter().chain(&parameters).enumerate() {
            if positions.insert(SmolStr::new(name), position).is_some() {
                return Err(ErrorKind::DuplicateName { name: name.clone() }.into());
            }
        }
        constants.retain(|&name| !positions.contains_key(name));
        Ok(Self {
            variables,
            parameters,
            outputs,
            kinds: Vec::new(),
            complex_results: None,
            has_bit_operations: false,
            is_for_arrays: false,
            positions,
            constants,
        })
    }

    /// Completes it, once the graph has shown what each result is.
    pub(super) fn with_kinds(mut self, kinds: Vec<Kind>, has_bit_operations: bool) -> Self {
        if kinds.contains(&Kind::Complex) {
            let outputs = in_parts(&self.outputs, kinds.iter().map(|&kind| kind == Kind::Complex));
            self.complex_results = Some(std::mem::replace(&mut self.outputs, outputs));
        }
        Self { kinds, has_bit_operations, ..self }
    }

    /// With a variable for each part of those that are complex.
    pub(super) fn with_complex_variables(self, are_complex: impl Iterator<Item = bool> + Clone) -> Result<Self> {
        if !are_complex.clone().any(|is_complex| is_complex) {
            return Ok(self);
        }
        Self::new(in_parts(&self.variables, are_complex).into(), self.parameters, self.outputs, self.constants)
    }

    /// Refuses a call on columns or at a point, if it takes or gives integers.
    #[inline]
    pub fn check_takes_floats(&self) -> Result<()> {
        let hint = || "call `broadcast`, with arrays of the nodes' types".to_owned();
        if self.is_for_arrays {
            Err(Error::of_type("the kernel takes or gives integers").with_hint(hint()))
        } else {
            Ok(())
        }
    }

    pub fn results(&self) -> &[String] {
        self.complex_results.as_ref().unwrap_or(&self.outputs)
    }

    pub fn kind_of_output(&self, output: usize) -> Option<Kind> {
        if self.complex_results.is_none() {
            return self.kinds.get(output).copied();
        }
        self.kinds.iter().flat_map(|&kind| std::iter::repeat_n(kind, kind.outputs())).nth(output)
    }
}

fn in_parts(names: &[String], are_complex: impl Iterator<Item = bool>) -> Vec<String> {
    let parts = |(name, is_complex): (&String, bool)| {
        let endings: &[_] = if is_complex { &["_re", "_im"] } else { &[""] };
        Vec::from_iter(endings.iter().map(|ending| format!("{name}{ending}")))
    };
    names.iter().zip(are_complex).flat_map(parts).collect()
}

impl KernelBuilder {
    pub(super) fn names(&self) -> Result<Names> {
        self.first_error.clone().map_or(Ok(()), Err)?;
        if let Some(list) = &self.list {
            return self.names_of_nodes(list);
        }
        // Names that no earlier formula and no parameter accounts for.
        let mut bound: FxHashSet<&str> = self.parameters.iter().map(String::as_str).collect();
        let (mut free, mut constants) = (Vec::new(), Vec::new());
        for entry in &*self.entries {
            for name in
                entry.formula.names().filter(|name| names::find(name, |name| bound.get(name).map(drop)).is_none())
            {
                match names::constant(name) {
                    Some((spelling, _)) if !constants.contains(&spelling) => constants.push(spelling),
                    None if self.variables.is_none() => free.push(name),
                    _ => {}
                }
            }
            bound.extend(entry.name.as_deref());
        }
        let variables = self.variables.clone().unwrap_or_else(|| owned(names::in_natural_order(free.into_iter())));
        let outputs = self.entries.iter().filter(|entry| entry.is_output);
        let outputs = output_names(outputs.map(|entry| entry.label.as_ref().or(entry.name.as_ref())), &self.gradient)?;
        let names = Names::new(variables, self.parameters.clone(), outputs, constants)?;
        self.check_shadowing(&names.positions)?;
        Ok(names)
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
}

/// `titles` has an entry for each formula that is an output.
pub(super) fn output_names<'a>(
    titles: impl Iterator<Item = Option<&'a String>> + Clone,
    gradient: &[String],
) -> Result<Vec<String>> {
    limits::OUTPUTS.check(titles.clone().count().saturating_mul(1 + gradient.len()))?;
    let (mut names, mut bytes) = (Vec::new(), 0);
    for (title, number) in titles.zip(1..) {
        let name = title.cloned().unwrap_or_else(|| format!("expr{number}"));
        bytes += gradient.iter().map(|variable| name.len() + variable.len()).sum::<usize>();
        limits::DERIVATIVE_NAMES.check(bytes)?;
        names.push(name.clone());
        names.extend(gradient.iter().map(|variable| ["d_", &name, "_d_", variable].concat()));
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
