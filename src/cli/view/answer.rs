//! What a record comes to: which backend to use, and whether its results can be trusted.

use super::results::titled;
use super::{Block, Table, units};
use crate::bench::record::{Record, Status};
use crate::bench::summary::{Section, grouped};

pub fn blocks(record: &Record) -> Vec<Block> {
    let is_single = grouped(&record.cells, |cell| &cell.key.equation).len() == 1;
    let title = if is_single { "The fastest" } else { "The fastest, by geometric mean over the equations" };
    let sections = Section::all(&record.cells);
    sections.iter().map(|section| Block::Table(fastest(section, title))).chain([Block::Text(checks(record))]).collect()
}

fn checks(record: &Record) -> String {
    let count = |status| record.cells.iter().filter(|cell| cell.status == status).count();
    match [Status::Ok, Status::Wrong, Status::Failed].map(count) {
        [0, 0, 0] => "Nothing was timed.".into(),
        [_, 0, 0] => "Every timed result was checked, and is within its error bounds.".into(),
        [right, wrong, failed] => format!(
            "Every timed result was checked: {right} right, {wrong} WRONG, {failed} FAILED. Only the right ones count."
        ),
    }
}

fn fastest(section: &Section, title: &str) -> Table {
    let header = ["samples per call", "for many calls", "for one call, with setup", "runner-up for many calls"];
    let mut table = Table::new(titled(section, title), header).with_text_columns(4);
    for &samples in &section.sizes {
        let mut ranking = section.ranking(samples);
        ranking.retain(|standing| standing.is_complete);
        let totals =
            ranking.iter().filter_map(|standing| Some((standing.time + standing.series.setup()?, standing.series)));
        let once = totals
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(time, series)| format!("{} ({})", series.label, units::time(time)));
        let best = ranking.first().map(|best| format!("{} ({})", best.series.label, units::time(best.time)));
        let next = ranking.get(1).map(|next| format!("{} ({} the time)", next.series.label, units::ratio(next.ratio)));
        table
            .rows
            .push([Some(units::grouped(samples)), best, once, next].map(|text| text.unwrap_or("none".into())).into());
    }
    table
}
