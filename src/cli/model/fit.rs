//! `exprbench fit`: fits each formula to a data set.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::{Job, figure, formula_cell};
use crate::cli::files::{destination, kernels, sheet};
use crate::cli::view::{Block, Table, units};
use crate::cli::{Outcome, console, flags};
use crate::math::{Precision, Shortest};
use crate::{Element, Fit, Fitter, Formula};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    job: super::Arguments,
    /// Where parameters start, such as a=2,b=-1e3 [default: 1]
    #[arg(long, value_name = "NAME=VALUE")]
    start: Vec<String>,
    /// Save the fitted formula as a kernel
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    match arguments.job.precision {
        Precision::F32 => run_as::<f32>(arguments),
        Precision::F64 => run_as::<f64>(arguments),
    }
}

fn run_as<T: Element>(Arguments { job, start, save }: Arguments) -> Result<Outcome> {
    if let Some(path) = &save {
        ensure!(!destination::is_stream(path), "--save needs the name of a file");
        destination::check(path, [&job.input].into_iter().chain(&job.file).chain(&job.csv))?;
    }
    let start = flags::assignments(&start).context("in --start")?;
    let Job { formulas, mut are_all_read, are_evolved, columns, data } = job.load::<T>()?;
    ensure!(save.is_none() || formulas.len() == 1, "--save takes one formula, but there are {}", formulas.len());
    // A lone formula gets them all, and so says what is wrong with one.
    let applies = |name: &str, formula: &Formula| job.file.is_none() || formula.names().any(|own| own == name);
    if let Some((name, _)) = start.iter().find(|(name, _)| !formulas.iter().any(|(_, formula)| applies(name, formula)))
    {
        bail!("--start gives `{name}`, which no formula uses");
    }

    let is_settled = |name: &str| data.has(name) || start.iter().any(|(given, _)| given == name);
    let fit = |formula: &Formula| {
        if let Some(name) = formula.variables().into_iter().find(|name| are_evolved && !is_settled(name)) {
            bail!("the data has no column for the feature `{name}`\nhint: name the columns with --vars");
        }
        formula.check_for_fit(&columns, is_settled)?;
        let own = start.iter().filter(|(name, _)| applies(name, formula)).map(|(name, value)| (name, value.wide));
        Ok(Fitter::new(formula).start(own).fit(&data)?)
    };
    let (progress, mut fits) = (console::progress(Some(formulas.len() as u64)), Vec::new());
    for (name, formula) in progress.wrap_iter(formulas.iter()) {
        match fit(formula) {
            Ok(fit) => fits.push((name, fit)),
            Err(error) if job.file.is_none() => return Err(error),
            Err(error) => {
                progress.suspend(|| console::error(format!("in `{name}`: {error}")));
                are_all_read = false;
            }
        }
    }
    progress.finish_and_clear();

    let blocks: Vec<_> = fits.iter().flat_map(|(name, fit)| blocks(name, fit, data.rows())).collect();
    let header = ["equation", "parameter", "value", "std_error", "mse", "converged", "formula"];
    job.report(&blocks, header, fits.iter().flat_map(|(name, fit)| rows(name, fit)))?;
    for (name, fit) in &fits {
        if !fit.converged() {
            console::error(format!("`{name}` did not converge: {}", fit.stop()));
        } else if fit.parameters().len() == data.rows() {
            console::warn(format!("`{name}` has as many parameters as there are rows, so their errors are unknown"));
        }
    }
    if let (Some(path), [(_, fit)]) = (&save, &fits[..]) {
        kernels::write(path, &fit.kernel(), T::PRECISION)?;
    }
    Ok(if are_all_read { Outcome::fault_if(fits.iter().any(|(_, fit)| !fit.converged())) } else { Outcome::BadInput })
}

fn blocks(name: &str, fit: &Fit, rows: usize) -> Vec<Block> {
    let verdict =
        if fit.converged() { "Converged".into() } else { format!("DID NOT CONVERGE: {}. Stopped", fit.stop()) };
    let title = format!(
        "{verdict} after {} steps, with mse {} on {} rows",
        fit.steps(),
        figure(fit.mse()),
        units::grouped(rows)
    );
    let mut table = Table::new(title, ["parameter", "value", "standard error"]);
    let row = |((name, &value), &error): ((&String, &f64), &f64)| {
        vec![name.clone(), Shortest(value).to_string(), figure(error)]
    };
    table.rows.extend(fit.parameters().iter().zip(fit.values()).zip(fit.errors()).map(row));
    vec![Block::Heading(name.into()), Block::Formula(fit.formula().to_string()), Block::Table(table)]
}

/// One for each parameter, or one without any.
fn rows(name: &str, fit: &Fit) -> impl Iterator<Item = [String; 7]> {
    let formula = formula_cell(fit.formula());
    (0..fit.parameters().len().max(1)).map(move |index| {
        let parameter = fit.parameters().get(index).map_or(String::new(), |name| sheet::defused(name));
        let [value, error] = [fit.values(), fit.errors()]
            .map(|all| all.get(index).map_or(String::new(), |&one| Shortest(one).to_string()));
        [
            sheet::defused(name),
            parameter,
            value,
            error,
            Shortest(fit.mse()).to_string(),
            fit.converged().to_string(),
            formula.clone(),
        ]
    })
}
