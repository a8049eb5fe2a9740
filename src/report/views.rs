//! Reports for a program that has no terminal of its own, each as plain text and as HTML.

use super::many::{self, Overview};
use super::{Block, fits, html, results, terminal};
use crate::Fit;
use crate::bench::record::Record;

/// The verdict of a record in JSON, and its report as a page.
pub fn of_record(json: &str) -> anyhow::Result<(String, String)> {
    let record = Record::from_json(json)?;
    let notes = results::faults(&record).chain(results::warnings(&record)).map(Block::Text);
    let verdict = results::in_short(&record, notes.collect());
    Ok((plain(&verdict), html::render(&record, &[])?))
}

/// A fit's report, and the same as a part of a page. The names are what to call those arrays.
pub fn of_fit(fit: &Fit, target: &str, sigma: Option<&str>, weights: Option<&str>) -> (String, String) {
    let mut blocks = fits::blocks(fit, None);
    blocks.push(fits::provenance(None, target, sigma, weights));
    (plain(&blocks), html::blocks(&blocks).into_string())
}

/// The same for many fits. It lists them under a title if they have labels, and else sums them up.
pub fn of_many(overview: &Overview, verdict: String, labels: Option<(String, Vec<String>)>) -> (String, String) {
    let mut blocks = vec![Block::Text(verdict)];
    match labels {
        Some((title, labels)) => blocks.extend(many::listing(overview, &title, &labels, None)),
        None => blocks.push(many::summary(overview)),
    }
    (plain(&blocks), html::blocks(&blocks).into_string())
}

fn plain(blocks: &[Block]) -> String {
    anstream::adapter::strip_str(&terminal::render(blocks)).to_string()
}
