//! From the flags to the equations that are measured, each with its definitions and ranges.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};

use super::Arguments;
use crate::bench::equation::{Definition, Equation, Variable};
use crate::cli::files::formulas::{Entry, Formulas};
use crate::cli::flags::{self, DialectFlag};
use crate::math::Precision;
use crate::syntax::names;
use crate::{Dialect, Formula};

const BUILT_IN: &str = include_str!("../../../equations/tsang.txt");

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
    let indices = formulas.choose(&arguments.equations)?;
    let equations: Vec<_> =
        indices.iter().map(|&index| equation(formulas, index, &ranges, arguments.reading.dialect)).collect();

    let variables: HashSet<_> =
        equations.iter().flat_map(|equation| &equation.variables).map(|variable| &variable.name).collect();
    if let Some(unknown) = ranges.named.keys().find(|name| !variables.contains(name)) {
        bail!("--range names `{unknown}`, which is no variable of these equations");
    }
    for equation in &equations {
        check(equation, &arguments.precision).with_context(|| format!("in `{}`", equation.name))?;
    }
    Ok(equations)
}

fn check(equation: &Equation, precisions: &[Precision]) -> Result<()> {
    for &precision in precisions {
        equation.builder(false)?.lower(precision)?;
        let overflows =
            |Variable { low, high, .. }: &&Variable| precision.round(low.abs().max(high.abs())).is_infinite();
        if let Some(Variable { name, .. }) = equation.variables.iter().find(overflows) {
            bail!("the range of `{name}` needs ends that are finite in float32\nhint: use --precision f64");
        }
    }
    Ok(())
}

#[derive(Default)]
struct Ranges {
    named: HashMap<String, RangeInclusive<f64>>,
    others: Option<RangeInclusive<f64>>,
}

impl Ranges {
    fn parse(texts: &[String]) -> Result<Self> {
        let mut ranges = Self::default();
        for text in texts.iter().flat_map(|text| flags::list(text)) {
            match flags::assignment(text) {
                Some((name, range)) => drop(ranges.named.insert(flags::name(name)?, flags::range(range)?)),
                None => ranges.others = Some(flags::range(text)?),
            }
        }
        Ok(ranges)
    }
}

/// A name with a range is a variable, even if it spells a constant.
fn equation(formulas: &Formulas, index: usize, flagged: &Ranges, dialect: Option<DialectFlag>) -> Equation {
    let (entries, needed) = (&formulas.entries, formulas.needed_for(&[index]));
    let parts = || needed.iter().map(|&index| &entries[index]);
    // A later `for` overrides the one that came with a definition.
    let written: HashMap<_, _> =
        parts().flat_map(|entry| &entry.ranges).map(|(name, range)| (name.as_str(), range)).collect();
    let has_range = |name: &str| flagged.named.contains_key(name) || written.contains_key(name);
    let free = parts().flat_map(|entry| &entry.free).map(String::as_str);
    let variables = names::in_natural_order(free.filter(|name| names::constant(name).is_none() || has_range(name)));
    let variable = |name: &str| {
        let range = flagged.named.get(name).or(flagged.others.as_ref()).or(written.get(name).copied());
        let (low, high) = range.cloned().unwrap_or(0.0..=1.0).into_inner();
        Variable { name: name.into(), low, high }
    };
    // A record knows two dialects, and none of the user's functions. Any other text is written out.
    let is_gplearn = dialect == Some(DialectFlag::Gplearn);
    let recorded = if is_gplearn { Dialect::Gplearn } else { Dialect::Standard };
    let is_verbatim =
        parts().all(|entry| Formula::parse_as(entry.formula.text(), recorded).as_ref() == Ok(&entry.formula));
    let definition = |entry: &Entry| Definition {
        name: entry.name.clone(),
        text: if is_verbatim { entry.formula.text().into() } else { entry.formula.to_string() },
    };
    let Definition { name, text } = definition(&entries[index]);
    Equation {
        name,
        text,
        gplearn: is_gplearn && is_verbatim,
        definitions: parts().take(needed.len() - 1).map(definition).collect(),
        variables: variables.into_iter().map(variable).collect(),
    }
}
