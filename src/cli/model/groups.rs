//! `exprbench fit --by`: one model, fitted to each group of rows.

use anyhow::Result;

use super::{Arguments, Job};
use crate::cli::files::sheet;
use crate::cli::{Outcome, console};
use crate::math::Shortest;
use crate::report::{self, Block, Table, units};
use crate::{Element, Ending, Estimate, Fitter};

/// The terminal shows so many groups, and the CSV has all.
const MOST_SHOWN: usize = 400;
/// A table has so many parameters, which keeps it within 120 columns.
const SIDE_BY_SIDE: usize = 3;

pub fn fit<T: Element>(arguments: &Arguments, job: &Job<T>, fitter: &Fitter, by: &str) -> Result<Outcome> {
    let labels = &job.groups.distinct;
    let progress = console::progress(Some(labels.len() as u64));
    let fits = fitter.fit_groups(&job.data, &job.groups.numbers, labels.len(), &|done| progress.inc(done as u64))?;
    progress.finish_and_clear();

    let names = [fits.parameters(), fits.derived()].concat();
    let maps = Vec::from_iter(names.iter().filter_map(|name| fits.values(name).zip(fits.errors(name))));
    let estimate =
        |index: usize, group: usize| Estimate { value: maps[index].0[[group]], error: maps[index].1[[group]] };
    let (mse, endings) = (fits.mse(), fits.endings());

    let mut blocks = Vec::new();
    for first in (0..names.len().max(1)).step_by(SIDE_BY_SIDE) {
        let shown = first..names.len().min(first + SIDE_BY_SIDE);
        let header =
            [by].into_iter().chain(names[shown.clone()].iter().map(String::as_str)).chain(["mse", "converged"]);
        let mut table = Table::new("", header);
        for (group, label) in labels.iter().enumerate().take(MOST_SHOWN) {
            let row = table.rows.push_mut(vec![units::shortened(label, 24)]);
            row.extend(shown.clone().map(|index| estimate(index, group).to_string()));
            row.extend([
                units::figure(mse[[group]]),
                if endings[[group]].is_converged() { "yes" } else { "no" }.into(),
            ]);
        }
        blocks.push(Block::Table(table));
    }
    blocks.push(report::fits::columns(fits.variables()));
    if labels.len() > MOST_SHOWN {
        blocks.push(Block::Text(format!(
            "These are the first of {} groups. --csv has all.",
            units::grouped(labels.len())
        )));
    }
    let row = |(group, index): (usize, usize)| {
        let Estimate { value, error } = estimate(index, group);
        let numbers = [value, error, mse[[group]]].map(|number| Shortest(number).to_string());
        let texts = [sheet::defused(&labels[group]), sheet::defused(&names[index])];
        texts.into_iter().chain(numbers).chain([endings[[group]].is_converged().to_string()])
    };
    let rows = (0..labels.len()).flat_map(|group| (0..names.len()).map(move |index| (group, index))).map(row);
    arguments.report(&blocks, &["group", "parameter", "value", "std_error", "mse", "converged"], rows)?;

    for ending in Ending::ALL.iter().filter(|&&ending| ending != Ending::Converged) {
        if let Some(first) = endings.iter().position(|own| own == ending) {
            let count = units::grouped(endings.iter().filter(|&own| own == ending).count());
            let (all, first) = (units::grouped(labels.len()), &labels[first]);
            let cause = fits.common_cause().map(|cause| format!("; {cause}")).unwrap_or_default();
            let message = format!("{count} of {all} groups {ending}; the first is `{first}`{cause}");
            if ending.is_converged() { console::warn(message) } else { console::error(message) }
        }
    }
    Ok(Outcome::fault_if(endings.iter().any(|ending| !ending.is_converged())))
}
