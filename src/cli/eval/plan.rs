//! From the flags to what is evaluated: a kernel, its parameters' values, and the columns of its variables.

use anyhow::{Context, Result, bail};

use super::Arguments;
use crate::cli::files::formulas::Formulas;
use crate::cli::flags::{self, Number};
use crate::cli::input::{self, Origin, Source, Unnamed, Wanted};
use crate::cli::{Outcome, binding, console};
use crate::kernel::Blueprint;
use crate::syntax::names;
use crate::{Element, SavedKernel};

pub struct Plan<T> {
    pub blueprint: Blueprint,
    pub values: Vec<Number>,
    /// With the variables' columns chosen.
    pub source: Option<Box<dyn Source<T>>>,
    /// Of reading the formulas.
    pub outcome: Outcome,
}

impl<T: Element> Plan<T> {
    pub fn of_formulas(arguments: &Arguments) -> Result<Self> {
        let mut formulas = Formulas::new(&arguments.reading)?;
        formulas.add_either(arguments.file.as_deref(), arguments.text.as_deref())?;
        let (scalars, values): (Vec<_>, Vec<_>) =
            flags::any_assignments(&arguments.set).context("in --set")?.into_iter().unzip();
        let gradient = flags::name_list(&arguments.grad).context("in --grad")?;
        let chosen = formulas.choose(&arguments.equations)?;
        let (needed, given) = (formulas.needed_for(&chosen), binding::set(&scalars));
        let entries = || needed.iter().map(|&index| &formulas.entries[index]);
        let wanted = binding::wanted(entries(), &given);
        binding::check_scalars(&scalars, &formulas)?;

        let mut source = open(arguments, &wanted)?;
        let columns = source.as_ref().map_or(&[][..], |source| source.names());
        let (present, variables) = (binding::set(columns), binding::variables(&wanted, columns, origin(&source))?);
        binding::report_hidden_columns(&present, &scalars, &formulas);
        let is_formula = |name: &str| entries().any(|entry| entry.is_usable && entry.name == name);
        binding::report_lone_eulers(entries().map(|entry| &entry.formula), |name| {
            present.contains(name) || given.contains(name) || is_formula(name)
        });
        // A derivative by a column that no formula uses is zero.
        let unused = gradient.iter().filter(|name| present.contains(name.as_str()) && !given.contains(name.as_str()));
        let variables = flags::distinct(variables.into_iter().chain(unused.cloned()));
        source.iter_mut().try_for_each(|source| choose(&mut **source, &variables, arguments))?;

        let builder = formulas.builder(&chosen).variables(variables).parameters(scalars).gradient(gradient);
        Ok(Self { blueprint: Blueprint::Parsed(builder), values, source, outcome: formulas.outcome(Outcome::Fine) })
    }

    pub fn of_saved(saved: SavedKernel, arguments: &Arguments) -> Result<Self> {
        let given = flags::any_assignments(&arguments.set).context("in --set")?;
        let is_given = |name: &str| given.iter().any(|(own, _)| own == name);
        let unset = |names: &'_ [String]| Vec::from_iter(names.iter().filter(|name| !is_given(name)).cloned());
        let (mut variables, parameters) = (unset(saved.variables()), unset(saved.parameters()));

        let mut source = open(arguments, &Vec::from_iter(variables.iter().map(String::as_str)))?;
        let columns = source.as_ref().map_or(&[][..], |source| source.names());
        let present = binding::set(columns);
        for (name, _) in given.iter().filter(|(name, _)| present.contains(name.as_str())) {
            console::note(format!("--set overrides the column `{name}`"));
        }
        if let Some(name) = saved.lower(T::PRECISION)?.constants().iter().find(|name| present.contains(**name)) {
            bail!(
                "`{name}` is a column, but a constant in the kernel\n\
                 hint: save it with --vars {name} for the column, or write `math.{name}` for the constant"
            );
        }
        // A column wins over a parameter's saved value.
        variables.extend(parameters.into_iter().filter(|name| present.contains(name.as_str())));
        let (scalars, values): (Vec<_>, Vec<_>) =
            binding::saved_scalars(&saved, given, &binding::set(&variables))?.into_iter().unzip();
        let column = |name: &String| {
            let found = names::find(name, |name| present.get(name).map(|&column| column.to_owned()));
            found.ok_or_else(|| binding::no_column(name, columns, origin(&source)))
        };
        let chosen = variables.iter().map(column).collect::<Result<Vec<_>>>()?;
        source.iter_mut().try_for_each(|source| choose(&mut **source, &chosen, arguments))?;

        let blueprint = if variables == saved.variables() {
            Blueprint::Saved(saved)
        } else {
            Blueprint::Parsed(saved.builder()?.variables(variables).parameters(&scalars).parameter_values([]))
        };
        Ok(Self { blueprint, values, source, outcome: Outcome::Fine })
    }
}

fn open<T: Element>(arguments: &Arguments, wanted: &[&str]) -> Result<Option<Box<dyn Source<T>>>> {
    let wanted = Wanted::new(wanted, &Vec::from_iter(arguments.keep.iter().map(String::as_str)));
    let open = |path| input::open(path, &arguments.layout, &wanted, Unnamed::Wanted);
    arguments.input.as_deref().map(open).transpose().with_context(|| arguments.describe_input())
}

fn origin<T>(source: &Option<Box<dyn Source<T>>>) -> Origin {
    source.as_ref().map_or(Origin::NoInput, |source| source.origin())
}

fn choose<T: Element>(source: &mut dyn Source<T>, columns: &[String], arguments: &Arguments) -> Result<()> {
    if let Some(name) = arguments.keep.iter().find(|name| !source.names().contains(name)) {
        bail!("in --keep: {}", binding::no_column(name, source.names(), source.origin()));
    }
    source.choose(columns, &arguments.keep).with_context(|| arguments.describe_input())
}
