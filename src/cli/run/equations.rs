//! From the flags to the equations that are measured.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::Arguments;
use crate::bench::equation::Equation;
use crate::bench::ranges::Ranges;
use crate::bench::surroundings::{Data, Surroundings, check};
use crate::cli::flags::{self, DialectFlag};
use crate::cli::{binding, files};
use crate::formulas::{BUILT_IN, Formulas};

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

    let is_gplearn = arguments.reading.dialect == Some(DialectFlag::Gplearn);
    let context = Surroundings { formulas, flagged: &ranges, scalars: &scalars, data, is_gplearn };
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
