//! From a list of formulas to the equations that are measured, each with its definitions and its samples.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::equation::{Definition, Equation, Input, Variable};
use super::ranges::Ranges;
use crate::formulas::values::Number;
use crate::formulas::{self, Entry, Formulas};
use crate::math::{Precision, Shortest};
use crate::syntax::names;
use crate::{Dialect, Formula};

/// The user's own samples.
pub struct Data {
    pub file: String,
    pub columns: HashMap<String, Arc<[f64]>>,
}

impl Data {
    /// Of the names that are columns.
    pub fn select(&self, wanted: &[&str]) -> (Vec<Variable>, Input) {
        let find = |name: &&str| {
            let column = names::find(name, |name| self.columns.get(name))?;
            let finite = || column.iter().copied().filter(|value| value.is_finite());
            let [low, high] = [f64::min, f64::max].map(|pick| finite().reduce(pick).unwrap_or(0.0));
            Some((Variable { name: (*name).into(), low, high }, Arc::clone(column)))
        };
        let (variables, columns) = wanted.iter().filter_map(find).unzip();
        let rows = self.columns.values().next().map_or(0, |column| column.len());
        (variables, Input { file: self.file.clone(), rows, columns })
    }
}

/// Also counts its complex formulas.
pub fn check(equation: &mut Equation, precisions: &[Precision]) -> Result<()> {
    for &precision in precisions {
        let (outputs, real) = (equation.builder(false)?.lower(precision)?.outputs(), equation.outputs(false));
        equation.complex_formulas += (outputs - real) / (1 + equation.gradient.len());
        let overflows =
            |Variable { low, high, .. }: &&Variable| precision.round(low.abs().max(high.abs())).is_infinite();
        if let Some(Variable { name, .. }) = equation.variables.iter().find(overflows) {
            bail!("the range of `{name}` needs ends that are finite in float32\nhint: use --precision f64");
        }
    }
    Ok(())
}

/// What gives the names in the formulas their values.
pub struct Surroundings<'a> {
    pub formulas: &'a Formulas,
    pub flagged: &'a Ranges,
    pub scalars: &'a [(String, Number)],
    pub data: Option<Data>,
    pub is_gplearn: bool,
}

impl Surroundings<'_> {
    /// The one kernel that has these entries, which are in ascending order, as its outputs.
    pub fn equation(&self, outputs: &[usize]) -> Equation {
        let needed = self.formulas.needed_for(outputs);
        let parts: Vec<_> = needed.iter().map(|&index| &self.formulas.entries[index]).collect();
        let given = self.scalars.iter().map(|(name, _)| name.as_str()).collect();
        let wanted = formulas::wanted(parts.iter().copied(), &given);
        let (variables, input) = self.data.as_ref().map(|data| data.select(&wanted)).unzip();

        // A record knows two dialects, and none of the user's functions. Any other text is written out.
        let recorded = if self.is_gplearn { Dialect::Gplearn } else { Dialect::Standard };
        let is_verbatim =
            parts.iter().all(|entry| Formula::parse_as(entry.formula.text(), recorded).as_ref() == Ok(&entry.formula));
        let definition = |(index, entry): (&usize, &&Entry)| Definition {
            name: entry.name.clone(),
            text: if is_verbatim { entry.formula.text().into() } else { entry.formula.to_string() },
            is_output: outputs.binary_search(index).is_ok(),
        };
        let scalar = |(name, value): &(String, Number)| Definition {
            name: name.clone(),
            text: Shortest(value.wide).to_string(),
            is_output: false,
        };
        let mut definitions: Vec<_> =
            self.scalars.iter().map(scalar).chain(needed.iter().zip(&parts).map(definition)).collect();
        let Definition { name, text, .. } = definitions.pop().expect("there is an output");
        let variables = variables.unwrap_or_else(|| self.drawn(&parts, &wanted));
        let name = if outputs.len() > 1 { format!("{}..{name}", self.formulas.entries[outputs[0]].name) } else { name };
        Equation {
            name,
            text,
            gplearn: self.is_gplearn && is_verbatim,
            definitions,
            variables,
            input,
            ..Equation::default()
        }
    }

    /// A name with a range is a variable, even if it spells a constant.
    fn drawn(&self, parts: &[&Entry], wanted: &[&str]) -> Vec<Variable> {
        // A later `for` overrides the one that came with a definition.
        let written: HashMap<_, _> =
            parts.iter().flat_map(|entry| &entry.ranges).map(|(name, range)| (name.as_str(), range)).collect();
        let is_variable =
            |name: &&&str| !names::may_be_constant(name) || self.flagged.names(name) || written.contains_key(**name);
        wanted.iter().filter(is_variable).map(|name| self.flagged.variable(name, written.get(name).copied())).collect()
    }
}
