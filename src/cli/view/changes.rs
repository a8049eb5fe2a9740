//! The tables of a comparison between two records.

use super::results::titled_by;
use super::{Block, Table, answer, units};
use crate::bench::compare::Pair;
use crate::bench::ratio::Ratio;
use crate::bench::record::{Cell, Record};
use crate::bench::summary::grouped;

pub fn blocks(old: &Record, new: &Record, pairs: &[Pair]) -> Vec<Block> {
    let kinds = grouped(pairs, |pair| {
        let key = &pair.either().key;
        (key.layout, key.mode, key.precision)
    });
    let cells = kinds.iter().map(|(kind, pairs)| cells(titled_by(*kind, "Cells"), pairs));
    let tables = [circumstances(old, new)].into_iter().chain(cells).chain([by_backend(pairs)]);
    tables.map(Block::Table).chain([answer::meaning_of_ties()]).collect()
}

fn facts(record: &Record) -> Vec<(String, String)> {
    let machines = record.machines.iter().flat_map(|machine| machine.facts());
    let settings = record.settings.iter().flat_map(|settings| settings.facts());
    let backends = record
        .startup
        .iter()
        .filter(|cost| cost.name != "threads")
        .map(|cost| (cost.name.clone(), cost.description.clone()));
    let adapter = record.cells.iter().find_map(|cell| Some(("adapter in use".into(), cell.adapter.clone()?)));
    let version = record.versions.get_key_value("exprbench").map(|(name, version)| (name.clone(), version.clone()));
    machines
        .chain(settings)
        .map(|(name, value)| (name.into(), value))
        .chain(backends)
        .chain(adapter)
        .chain(version)
        .collect()
}

fn circumstances(old: &Record, new: &Record) -> Table {
    let mut table = Table::new("Machines and settings", ["", "old", "new", ""]).with_text_columns(4);
    let sides = [facts(old), facts(new)];
    let names = ["cpu"].into_iter().chain(sides.iter().flatten().map(|(name, _)| name.as_str()));
    for (name, _) in grouped(names, |&name| name) {
        let [old, new] = sides.each_ref().map(|facts| {
            let values: Vec<_> = facts.iter().filter(|fact| fact.0 == name).map(|fact| fact.1.as_str()).collect();
            (!values.is_empty()).then(|| values.join("; "))
        });
        let mark = if old.is_some() && new.is_some() && old != new { "<- differs" } else { "" };
        table.rows.push(vec![
            name.into(),
            old.unwrap_or("unknown".into()),
            new.unwrap_or("unknown".into()),
            mark.into(),
        ]);
    }
    table
}

fn direction(slowdown: Ratio) -> String {
    if slowdown.is_tie() {
        units::tie_or_ratio(slowdown)
    } else if slowdown.is_slower() {
        format!("{} slower", units::with_interval(slowdown))
    } else {
        format!("{} faster", units::with_interval(slowdown.inverse()))
    }
}

fn cells(title: String, pairs: &[&Pair]) -> Table {
    let figures = ["samples", "threads", "old median", "new median", "old samples/s", "new samples/s", "change"];
    let mut table = Table::new(title, ["equation", "backend"].into_iter().chain(figures)).with_text_columns(2);
    for pair in pairs {
        let (cell, sides) = (pair.either(), [pair.old, pair.new]);
        let figure = |side: Option<&Cell>, show: &dyn Fn(f64) -> String| {
            side.map_or("N/A".into(), |cell| {
                cell.timing().map_or(cell.status.name().into(), |timing| show(timing.median_s))
            })
        };
        let threads = match sides.map(|side| side.unwrap_or(cell).key.threads) {
            [old, new] if old != new => format!("{old} -> {new}"),
            [same, _] => same.to_string(),
        };
        let row = table.rows.push_mut(vec![cell.key.equation.clone(), cell.backend_label()]);
        row.extend([units::grouped(cell.key.samples), threads]);
        row.extend(sides.map(|side| figure(side, &units::time)));
        row.extend(sides.map(|side| figure(side, &|median| units::amount(cell.key.samples as f64 / median))));
        row.push(pair.change().map_or("N/A".into(), direction));
    }
    table
}

fn by_backend(pairs: &[Pair]) -> Table {
    let mut table = Table::new("By backend", ["backend", "geometric mean", "faster", "slower", "tie", "N/A"]);
    for (backend, pairs) in grouped(pairs, |pair| pair.either().backend_label()) {
        let changes: Vec<_> = pairs.iter().filter_map(|pair| pair.change()).collect();
        let count = |counts: fn(Ratio) -> bool| changes.iter().filter(|&&change| counts(change)).count();
        let (ties, slower) = (count(Ratio::is_tie), count(Ratio::is_slower));
        let overall = Ratio::geometric_mean(changes.iter().copied()).map_or("N/A".into(), direction);
        let counts = [changes.len() - ties - slower, slower, ties, pairs.len() - changes.len()];
        table.rows.push([backend, overall].into_iter().chain(counts.map(|count| count.to_string())).collect());
    }
    table
}
