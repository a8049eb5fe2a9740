//! From the flags to the equations that are measured, each with its definitions and ranges.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::Arguments;
use super::data::Data;
use super::ranges::Ranges;
use crate::bench::equation::{Definition, Equation, Variable};
use crate::cli::files::formulas::{Entry, Formulas};
use crate::cli::flags::{self, DialectFlag, Number};
use crate::cli::{binding, files};
use crate::math::{Precision, Shortest};
use crate::syntax::names;
use crate::{Dialect, Formula};

pub const BUILT_IN: &str = include_str!("../../../equations/tsang.txt");

pub fn read(arguments: &Arguments) -> Result<Formulas> {
    let mut formulas = Formulas::new(&arguments.reading)?;
    if let Some(path) = &arguments.file {
        formulas.add_file(path)?;
    }
    arguments.expr.iter().try_for_each(|text| formulas.add_argument(text).context("in --expr"))?;
    if arguments.file.is_none() && arguments.expr.is_empty() {
        formulas.add_lines(BUILT_IN)?;
    }
    ensure!(!formulas.entries.is_empty(), "there are only functions; add a formula that calls them");
    Ok(formulas)
}

pub fn chosen(formulas: &Formulas, arguments: &Arguments) -> Result<Vec<Equation>> {
    let ranges = Ranges::parse(&arguments.range).context("in --range")?;
    let (indices, scalars) =
        (formulas.choose(&arguments.equations)?, flags::assignments(&arguments.set).context("in --set")?);
    let given: Vec<_> = scalars.iter().map(|(name, _)| name.clone()).collect();
    binding::check_scalars(&given, formulas)?;
    let (needed, given) = (formulas.needed_for(&indices), binding::set(&given));
    let wanted = binding::wanted(needed.iter().map(|&index| &formulas.entries[index]), &given);
    let read = |path: &PathBuf| Data::read(path, &wanted, arguments).with_context(|| files::describe(path));
    let data = arguments.input.as_ref().map(read).transpose()?;

    let context =
        Surroundings { formulas, flagged: &ranges, scalars: &scalars, data, dialect: arguments.reading.dialect };
    let groups = indices.chunks(if arguments.together { indices.len() } else { 1 });
    let mut equations: Vec<_> = groups.map(|outputs| context.equation(outputs)).collect();
    if arguments.race {
        ensure!(equations.len() > 1, "--race needs two formulas or more; give each with --expr");
        // The same variables in the same order get the same samples.
        let Equation { variables, input, .. } = context.equation(&indices);
        for equation in &mut equations {
            (equation.variables, equation.input) = (variables.clone(), input.clone());
        }
    }
    let bound: HashSet<_> = equations
        .iter()
        .flat_map(|one| {
            one.variables.iter().map(|variable| &*variable.name).chain(one.definitions.iter().map(|part| &*part.name))
        })
        .collect();
    binding::report_lone_eulers(needed.iter().map(|&index| &formulas.entries[index].formula), |name| {
        bound.contains(name)
    });

    ranges.check_names(&equations)?;
    for equation in &mut equations {
        check(equation, &arguments.precision).with_context(|| format!("in `{}`", equation.name))?;
    }
    let is_complex = |equation: &&Equation| equation.complex_formulas > 0;
    if arguments.race
        && let Some(complex) = equations.iter().find(is_complex)
        && let Some(real) = equations.iter().find(|equation| !is_complex(equation))
    {
        bail!("`{}` is complex and `{}` is real, so they cannot race", complex.name, real.name);
    }
    Ok(equations)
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
    pub dialect: Option<DialectFlag>,
}

impl Surroundings<'_> {
    /// The one kernel that has these entries, which are in ascending order, as its outputs.
    pub fn equation(&self, outputs: &[usize]) -> Equation {
        let needed = self.formulas.needed_for(outputs);
        let parts: Vec<_> = needed.iter().map(|&index| &self.formulas.entries[index]).collect();
        let given = self.scalars.iter().map(|(name, _)| name.as_str()).collect();
        let wanted = binding::wanted(parts.iter().copied(), &given);
        let (variables, input) = self.data.as_ref().map(|data| data.select(&wanted)).unzip();

        // A record knows two dialects, and none of the user's functions. Any other text is written out.
        let is_gplearn = self.dialect == Some(DialectFlag::Gplearn);
        let recorded = if is_gplearn { Dialect::Gplearn } else { Dialect::Standard };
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
            gplearn: is_gplearn && is_verbatim,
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
