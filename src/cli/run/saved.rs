//! A saved kernel as an equation to measure.

use anyhow::{Context, Result};

use super::Arguments;
use crate::SavedKernel;
use crate::bench::equation::{Definition, Equation, Parameter};
use crate::bench::ranges::Ranges;
use crate::bench::surroundings::{self, Data};
use crate::cli::flags::{self, Number};
use crate::cli::{binding, files};
use crate::kernel::format::Text;
use crate::math::Shortest;

pub fn equation(saved: &SavedKernel, arguments: &Arguments) -> Result<Equation> {
    let ranges = Ranges::parse(&arguments.range).context("in --range")?;
    let given = flags::assignments(&arguments.set).context("in --set")?;
    let scalars = binding::saved_scalars(saved, given, &binding::Names::new())?;
    let is_scalar: binding::Names = scalars.iter().map(|(name, _)| name.as_str()).collect();
    let wanted: Vec<_> =
        saved.variables().iter().map(String::as_str).filter(|name| !is_scalar.contains(name)).collect();
    let (variables, input) = match &arguments.input {
        Some(path) => {
            let data = Data::read(path, &wanted, arguments).with_context(|| files::describe(path))?;
            let (variables, input) = data.select(&wanted);
            (variables, Some(input))
        }
        None => (wanted.iter().map(|name| ranges.variable(name, None)).collect(), None),
    };

    let mut definitions = definitions(&saved.description().entries);
    let Definition { name, text, .. } = definitions.pop().context("the kernel has no formulas to time")?;
    let first = definitions.iter().find(|definition| definition.is_output);
    let parameter =
        |(name, value): &(String, Number)| Parameter { name: name.clone(), value: Shortest(value.wide).to_string() };
    let mut equation = Equation {
        name: first.map_or(name.clone(), |first| format!("{}..{name}", first.name)),
        text,
        definitions,
        variables,
        input,
        parameters: scalars.iter().map(parameter).collect(),
        gradient: saved.description().gradient.clone(),
        ..Equation::default()
    };
    ranges.check_names(std::slice::from_ref(&equation))?;
    surroundings::check(&mut equation, &arguments.precision)?;
    Ok(equation)
}

/// Up to the last output.
fn definitions(entries: &[Text]) -> Vec<Definition> {
    let (end, mut outputs) = (entries.iter().rposition(|entry| entry.is_output).map_or(0, |last| last + 1), 0);
    let definition = |Text { name, label, is_output, formula }: &Text| {
        outputs += usize::from(*is_output);
        let name = name.clone().or(label.clone()).unwrap_or_else(|| format!("expr{outputs}"));
        Definition { name, text: formula.clone(), is_output: *is_output }
    };
    entries[..end].iter().map(definition).collect()
}
