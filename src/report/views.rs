//! Reports for a program that has no terminal of its own, each as plain text and as HTML.

use super::{Block, fits, html, results, terminal};
use crate::Fit;
use crate::bench::record::Record;

/// The verdict of a record in JSON, and its report as a page.
pub fn of_record(json: &str) -> anyhow::Result<(String, String)> {
    let record = Record::from_json(json)?;
    let notes = results::faults(&record).chain(results::warnings(&record)).map(Block::Text);
    let verdict = Vec::from_iter(results::in_short(&record).into_iter().chain(notes));
    Ok((plain(&verdict), html::render(&record, &[])?))
}

/// A fit's report, and the same as a part of a page.
pub fn of_fit(fit: &Fit) -> (String, String) {
    let blocks = fits::blocks(fit, None);
    (plain(&blocks), html::blocks(&blocks).into_string())
}

fn plain(blocks: &[Block]) -> String {
    anstream::adapter::strip_str(&terminal::render(blocks)).to_string()
}
