//! The answer to a race between ways of writing a formula.

use super::results::{self, titled};
use super::{Block, Table, answer, units, why};
use crate::bench::places::are_tied;
use crate::bench::race::{Finisher, finishers};
use crate::bench::record::Record;
use crate::bench::summary::Section;

pub fn blocks(record: &Record) -> Vec<Block> {
    let mut blocks = Vec::from_iter(record.equations.iter().map(results::own_formula));
    for section in &Section::all(&record.cells) {
        let tables = [fastest(section), standings(section), deviations(section, record), why_winners_won(section)];
        blocks.extend(tables.map(Block::Table));
    }
    blocks
}

fn fastest(section: &Section) -> Table {
    let header = ["samples per call", "for many calls", "runner-up"];
    let mut table = Table::new(titled(section, "The fastest formula"), header).with_text_columns(3);
    for &samples in &section.sizes {
        let (first, rest): (Vec<_>, Vec<_>) = finishers(section, samples).into_iter().partition(|one| one.is_first);
        let is_certain = are_tied(first.iter().map(|one| one.ratio));
        let names = Vec::from_iter(first.iter().map(|one| one.entry.0.key.equation.as_str()));
        let winners = first.first().and_then(median).map(|time| answer::winners(&names, is_certain, time));
        let next = rest.first().and_then(|next| Some(answer::runner_up(&next.entry.0.key.equation, next.ratio?)));
        let texts = [Some(units::grouped(samples)), winners, next];
        table.rows.push(texts.map(|text| text.unwrap_or("none".into())).into());
    }
    table
}

fn median(finisher: &Finisher) -> Option<f64> {
    finisher.entry.0.timing().map(|timing| timing.median_s)
}

fn standings(section: &Section) -> Table {
    let header = ["samples", "formula", "backend", "median", "ratio"];
    let mut table = Table::new(titled(section, "Each formula on its fastest backend"), header).with_text_columns(3);
    for &samples in &section.sizes {
        for one @ Finisher { entry: (cell, backend), .. } in finishers(section, samples) {
            let row = table.rows.push_mut(vec![units::grouped(samples), cell.key.equation.clone()]);
            row.extend([backend.into(), median(&one).map(units::time).unwrap_or_default()]);
            row.push(one.ratio.map_or(units::ratio(1.0), units::judged));
        }
    }
    table
}

/// Each formula's from the largest size that it ran at.
fn deviations(section: &Section, record: &Record) -> Table {
    let first = record.equations.first().map_or("the first", |equation| &equation.name);
    let title = format!("How far the values differ from those of {first}, on the same samples");
    let header = ["formula", "values that differ", "largest difference", "relative"];
    let mut table = Table::new(titled(section, &title), header).with_text_columns(2);
    for equation in &record.equations {
        let cells = section.series.iter().flat_map(|series| &series.cells);
        let own = cells.filter(|cell| cell.key.equation == equation.name).filter_map(|cell| cell.deviation);
        let Some(found) = own.max_by_key(|deviation| deviation.values) else { continue };
        let [values, unequal, non_finite] = [found.values, found.unequal, found.non_finite].map(units::grouped);
        let count = match found.non_finite {
            0 => format!("{unequal} of {values}"),
            _ => format!("{unequal} of {values}; in {non_finite} a side is NaN or infinite"),
        };
        let row = table.rows.push_mut(vec![equation.name.clone(), count]);
        let largest = |value: f64| if value == 0.0 { "0".into() } else { units::error(Some(value)) };
        let has_finite = found.unequal == 0 || found.unequal > found.non_finite;
        row.extend([found.largest_absolute, found.largest_relative].map(largest).into_iter().filter(|_| has_finite));
    }
    table
}

fn why_winners_won(section: &Section) -> Table {
    let mut table = why::empty_table(section);
    for &samples in &section.sizes {
        if let Some(Finisher { entry: (cell, backend), .. }) = finishers(section, samples).first() {
            table.rows.push(why::row(section, &format!("{} on {backend}", cell.key.equation), &[cell]));
        }
    }
    table
}
