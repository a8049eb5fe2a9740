//! What `exprbench score` and `exprbench fit` share: formulas, the data to hold them to, and a CSV of results.

pub mod fit;
pub mod score;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::files::destination;
use super::files::formulas::{Formulas, Reading};
use super::flags;
use super::input::{self, Unnamed};
use super::view::{self, terminal, units};
use super::{console, files};
use crate::math::Precision;
use crate::syntax::names;
use crate::{Dataset, Element, Formula, limits};

#[derive(Args)]
#[group(id = "job")]
pub struct Arguments {
    /// The formula
    #[arg(allow_hyphen_values = true, required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// Formulas: one a line, or a CSV with a Formula or Equation column
    #[arg(long)]
    file: Option<PathBuf>,
    /// The data: a CSV or another text table, a .npy or a .npz
    #[arg(long, value_name = "FILE")]
    input: PathBuf,
    /// Names for the input's columns, such as x1..x9,y
    #[arg(long, value_name = "NAMES")]
    vars: Vec<String>,
    /// The column that the formulas should give
    #[arg(long, value_name = "NAME")]
    target: String,
    /// A column of weights for the rows' errors, such as 1/σ²
    #[arg(long, value_name = "NAME")]
    weights: Option<String>,
    /// Write the results as CSV; - is standard output
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// The floats to compute in
    #[arg(long, value_enum, default_value = "f64")]
    precision: Precision,
    #[command(flatten)]
    reading: Reading,
}

/// The formulas that could be read, with their names, and their data.
struct Job<T: Element> {
    formulas: Vec<(String, Formula)>,
    /// The others have been reported.
    are_all_read: bool,
    /// Whether symbolic regression made the formulas, so that all their names are features.
    are_evolved: bool,
    /// The input's, used or not, besides the target and the weights.
    columns: Vec<String>,
    data: Dataset<T>,
}

impl Arguments {
    fn load<T: Element>(&self) -> Result<Job<T>> {
        input::check_format(&self.input)?;
        self.csv.iter().try_for_each(|path| destination::check(path, [&self.input].into_iter().chain(&self.file)))?;
        let mut read = Formulas::new(&self.reading)?;
        read.is_tolerant = true;
        read.add_either(self.file.as_deref(), self.text.as_deref())?;

        // Each must stand alone, so the earlier formulas that it uses are written out.
        let mut formulas: Vec<(String, Formula)> = Vec::with_capacity(read.entries.len());
        let mut written = 0;
        for entry in &read.entries {
            let used: HashMap<_, _> =
                entry.uses.iter().map(|&index| (formulas[index].0.as_str(), &formulas[index].1)).collect();
            let formula = entry
                .formula
                .inlined(|name| names::find(name, |name| used.get(name).copied()))
                .with_context(|| format!("in `{}`", entry.name))?;
            written += formula.nodes().len() - entry.formula.nodes().len();
            limits::INLINED.check(written).with_context(|| format!("in `{}`", entry.name))?;
            formulas.push((entry.name.clone(), formula));
        }
        let wanted: HashSet<_> = formulas.iter().flat_map(|(_, formula)| formula.names()).collect();
        let (data, columns) =
            self.dataset(&names::in_natural_order(wanted.into_iter())).with_context(|| files::describe(&self.input))?;
        let target = flags::name(&self.target)?;
        if data.variables().contains(&target) {
            console::warn(format!("a formula uses `{target}`, which is the target"));
        }
        if data.dropped() > 0 {
            let (dropped, all) = (units::grouped(data.dropped()), units::grouped(data.dropped() + data.rows()));
            console::warn(format!("dropped {dropped} of {all} rows, for a missing value in a column that is used"));
        }
        Ok(Job { formulas, are_all_read: read.failures == 0, are_evolved: read.are_evolved, columns, data })
    }

    /// The wanted names that are columns, and the names of all that could be.
    fn dataset<T: Element>(&self, wanted: &[&str]) -> Result<(Dataset<T>, Vec<String>)> {
        let roles = [&self.target]
            .into_iter()
            .chain(&self.weights)
            .map(|text| flags::name(text))
            .collect::<Result<Vec<_>>>()?;
        let all_wanted: Vec<_> = wanted.iter().copied().chain(roles.iter().map(String::as_str)).collect();
        let mut source = input::open::<T>(&self.input, &self.vars, &all_wanted, Unnamed::Refused)?;
        let present: HashSet<_> = source.names().iter().map(String::as_str).collect();
        if let Some(name) = roles.iter().find(|name| !present.contains(name.as_str())) {
            let hint = names::suggest(name, source.names().iter().map(String::as_str));
            return Err(anyhow!(
                "it has no column `{name}`{}",
                hint.map_or(String::new(), |hint| format!("\nhint: {hint}"))
            ));
        }
        let column = |name: &str| names::find(name, |name| present.get(name).copied());
        let variables: Vec<String> = flags::distinct(wanted.iter().filter_map(|name| column(name)).map(String::from));
        let chosen: Vec<_> = variables
            .iter()
            .cloned()
            .chain(flags::distinct(roles.iter().filter(|name| !variables.contains(name)).cloned()))
            .collect();
        let columns = input::read_columns(&mut *source, &chosen, usize::MAX)?;
        let role = |index: usize| {
            chosen.iter().position(|name| Some(name) == roles.get(index)).map(|position| &columns[position])
        };
        let (inputs, target): (Vec<_>, &Vec<T>) =
            (variables.iter().zip(&columns).collect(), role(0).context("the target is missing")?);
        let data = match role(1) {
            Some(weights) => Dataset::weighted(inputs, target, weights)?,
            None => Dataset::new(inputs, target)?,
        };
        Ok((data, source.names().iter().filter(|name| !roles.contains(name)).cloned().collect()))
    }

    /// Shows the blocks, unless the CSV goes to standard output.
    fn report<const N: usize>(
        &self,
        blocks: &[view::Block],
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Result<()> {
        if !self.csv.as_deref().is_some_and(files::is_standard_stream) {
            console::print(terminal::render(blocks))?;
        }
        let Some(path) = &self.csv else { return Ok(()) };
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(header)?;
        for row in rows {
            writer.write_record(row)?;
        }
        destination::write(path, &writer.into_inner()?)
    }
}

/// For a spreadsheet, which would run text that starts with a sign. It still parses.
fn formula_cell(formula: &Formula) -> String {
    let text = formula.to_string();
    if text.starts_with('-') { format!("({text})") } else { text }
}

/// To six digits.
fn figure(value: f64) -> String {
    crate::math::Shortest(format!("{value:.5e}").parse().unwrap_or(value)).to_string()
}
