//! What a record comes to: which backend to use, what else could be had, and whether its results can be trusted.

use super::results::titled;
use super::{Block, Table, units};
use crate::Backend;
use crate::bench::contender::Contender;
use crate::bench::ratio::{CONFIDENCE_PERCENT, Ratio, TIE_PERCENT};
use crate::bench::record::{Record, Status};
use crate::bench::summary::{Section, Series, Standing, grouped};

pub fn blocks(record: &Record) -> Vec<Block> {
    let sections = Section::all(&record.cells);
    let tables = sections.iter().flat_map(|section| [Some(fastest(section)), outlook(section)]).flatten();
    tables.map(Block::Table).chain(remarks(record)).collect()
}

pub fn remarks(record: &Record) -> [Block; 2] {
    let count = |status| record.cells.iter().filter(|cell| cell.status == status).count();
    let checks = match [Status::Ok, Status::Wrong, Status::Failed].map(count) {
        [0, 0, 0] => "Nothing was timed.".into(),
        [_, 0, 0] => "Every timed result was checked, and is within its error bounds.".into(),
        [right, wrong, failed] => format!(
            "Every timed result was checked: {right} right, {wrong} WRONG, {failed} FAILED. Only the right ones count."
        ),
    };
    [meaning_of_ties(), Block::Text(checks)]
}

pub fn meaning_of_ties() -> Block {
    Block::Text(format!(
        "± is a {CONFIDENCE_PERCENT}% interval. A difference inside it, or under {TIE_PERCENT}%, is a tie."
    ))
}

pub fn fastest(section: &Section) -> Table {
    let cells = section.series.iter().flat_map(|series| &series.cells);
    let is_single = grouped(cells, |cell| &cell.key.equation).len() == 1;
    let title = if is_single { "The fastest" } else { "The fastest, by geometric mean over the equations" };
    let header = ["samples per call", "for many calls", "for one call, with setup", "runner-up for many calls"];
    let mut table = Table::new(titled(section, title), header).with_text_columns(4);
    for &samples in &section.sizes {
        let ranking = section.ranking(samples);
        let first = Vec::from_iter(ranking.iter().filter(|standing| standing.rank == Some(1)));
        let series = Vec::from_iter(first.iter().map(|standing| standing.series));
        let many = first.first().map(|leader| winners(section, &series, leader.time));
        let once = section.fastest_once(samples).map(|(series, time)| winners(section, &series, time));
        let next = ranking
            .iter()
            .find(|standing| standing.rank > Some(1))
            .and_then(|next| Some(format!("{} ({} the time)", next.series.label, units::with_interval(next.ratio?))));
        let texts = [Some(units::grouped(samples)), many, once, next];
        table.rows.push(texts.map(|text| text.unwrap_or("none".into())).into());
    }
    table
}

/// In the order of the backends, so that a tie reads the same in every run.
fn winners(section: &Section, tied: &[&Series], time: f64) -> String {
    let is_tied = |series: &&Series| tied.iter().any(|one| one.label == series.label);
    let labels = Vec::from_iter(section.series.iter().filter(is_tied).map(|series| series.label.as_str()));
    format!("{}{} ({})", if labels.len() > 1 { "tie: " } else { "" }, labels.join(", "), units::time(time))
}

/// The questions that follow, as far as the record can answer them.
pub fn outlook(section: &Section) -> Option<Table> {
    let answers = |samples| {
        let ranking = section.ranking(samples);
        [
            auto(section, samples),
            beside(&ranking, Contender::C, would_c_be_faster),
            beside(&ranking, Contender::Floor, left_to_gain),
        ]
    };
    let rows = Vec::from_iter(section.sizes.iter().map(|&samples| answers(samples)));
    let questions = ["auto, the library's default, runs", "would C be faster?", "left to gain, by the floor"];
    let answered = Vec::from_iter((0..questions.len()).filter(|&column| rows.iter().any(|row| row[column].is_some())));
    let header = ["samples per call"].into_iter().chain(answered.iter().map(|&column| questions[column]));
    let mut table = Table::new(titled(section, "Beside the fastest"), header).with_text_columns(1 + answered.len());
    for (&samples, row) in section.sizes.iter().zip(&rows) {
        let texts = answered.iter().map(|&column| row[column].clone().unwrap_or("unknown".into()));
        table.rows.push([units::grouped(samples)].into_iter().chain(texts).collect());
    }
    (!answered.is_empty()).then_some(table)
}

fn auto(section: &Section, samples: usize) -> Option<String> {
    let cells = section.series.iter().flat_map(|series| &series.cells).filter(|cell| cell.key.samples == samples);
    let promotions = Vec::from_iter(cells.filter_map(|cell| cell.auto.as_ref()));
    let first_tier = Backend::Ndarray.name();
    let backend = &promotions.iter().find(|one| one.backend != first_tier).or(promotions.first())?.backend;
    let calls = || promotions.iter().filter(|one| one.backend == *backend).map(|one| one.call as usize);
    let later = |calls: String| format!("{first_tier}, then {backend} from call {calls}");
    Some(match (calls().min()?, calls().max()?) {
        (_, ..=1) => format!("{backend} from the first call"),
        (soonest, latest) if soonest == latest => later(units::grouped(latest)),
        (soonest, latest) => later(format!("{} to {}", units::grouped(soonest), units::grouped(latest))),
    })
}

/// What a reference's ratio to the leader says. Of several thread counts, its best counts.
fn beside(ranking: &[Standing], reference: Contender, words: fn(Ratio) -> String) -> Option<String> {
    let own = ranking.iter().find(|standing| standing.series.backend() == reference.name())?;
    let (text, all) = (words(own.ratio?), ranking[0].equations);
    Some(if own.equations < all { format!("{text}, on {} of {all}", own.equations) } else { text })
}

fn would_c_be_faster(ratio: Ratio) -> String {
    if ratio.is_tie() {
        units::tie_or_ratio(ratio)
    } else if ratio.is_slower() {
        format!("no, {} the time", units::with_interval(ratio))
    } else {
        format!("yes, {} as fast", units::with_interval(ratio.inverse()))
    }
}

fn left_to_gain(ratio: Ratio) -> String {
    let gain = ratio.inverse();
    if gain.is_slower() { format!("at most {}", units::with_interval(gain)) } else { "nothing".into() }
}
