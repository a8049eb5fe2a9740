//! Reports of made-up times, against snapshots.

use super::{Block, Table, answer, changes, html, markdown, results, terminal, units};
use crate::bench::compare::pairs;
use crate::bench::machine::Machine;
use crate::bench::plan::{Key, Settings};
use crate::bench::record::{Cell, Phases, Promotion, Record, Status};
use crate::bench::statistics::Statistics;
use crate::bench::tests::{equation, settings};

/// `llvm` sets up 10 ms later than `ndarray` and saves 1 ns a sample. `meval` is wrong on `g`.
fn record(slowdown: u64) -> Record {
    let backends = ["ndarray", "llvm", "meval"].map(String::from).into();
    let (settings, equations) = (
        Settings { backends, sizes: vec![1_000, 100_000], ..settings() },
        vec![equation("f", "x*y"), equation("g", "x < y")],
    );
    let keys: Vec<_> = settings.plan(&equations).iter().flat_map(|comparison| comparison.keys()).collect();
    let cells = keys.into_iter().map(|key| {
        let (per_sample, compile_ns) = match key.backend.as_str() {
            "ndarray" => (2, 1_000),
            "llvm" => (slowdown, 10_001_000),
            _ => (500, 20_000),
        };
        let is_wrong = key.backend == "meval" && key.equation == "g";
        let phases = Phases { parse_ns: 2_000, lower_ns: 3_000, compile_ns, first_call_ns: 4_000 };
        Cell {
            statistics: Some(Statistics::of(
                &[100, 99, 101, 100, 105].map(|percent| percent * per_sample * key.samples as u64),
                100,
            )),
            rounds_s: [100.0, 99.0, 101.0, 100.0, 105.0]
                .iter()
                .cycle()
                .skip(key.backend.len())
                .take(5)
                .map(|percent| percent * 1e-11 * (per_sample as usize * key.samples) as f64)
                .collect(),
            auto: Some(Promotion { backend: "direct".into(), call: 100_000 / key.samples as u64 }),
            setup_s: Some(phases.seconds().iter().sum()),
            setup: Some(phases),
            max_error: Some(1e-7),
            cause: is_wrong.then(|| "sample 3 is 1.0, but should be 0.0".into()),
            ..Cell::new(key, if is_wrong { Status::Wrong } else { Status::Ok })
        }
    });
    let machine = Machine {
        cpu: "Test CPU".into(),
        cores: 2,
        vectors: "avx2, 256-bit vectors".into(),
        system: "linux x86_64".into(),
    };
    Record { machines: vec![machine], settings: Some(settings), equations, ..Record::of_cells(cells.collect()) }
}

fn plain(blocks: &[Block]) -> String {
    anstream::adapter::strip_str(&terminal::render(blocks)).to_string()
}

#[test]
fn terminal_report() {
    insta::assert_snapshot!(plain(&results::whole(&record(1))));
}

#[test]
fn markdown_report() {
    insta::assert_snapshot!(markdown::render(&results::equation(&record(1), "g")));
}

#[test]
fn comparison() {
    let (old, mut new) = (record(3), record(1));
    new.machines[0].cores = 8;
    new.cells.remove(0);
    insta::assert_snapshot!(plain(&changes::blocks(&old, &new, &pairs(&old, &new))));
}

#[test]
fn one_slow_batch_among_few_does_not_turn_a_slowdown_into_noise() {
    let timed = |batches: &[u64]| {
        let mut record = record(1);
        record.cells[0].statistics = Some(Statistics::of(batches, 1));
        record.cells[0].rounds_s = batches.iter().map(|&time| time as f64 / 1e9).collect();
        record
    };
    let (old, new) = (timed(&[100, 101, 99, 102, 900]), timed(&[189, 190, 187, 192, 188]));
    assert!(pairs(&old, &new)[0].regressed_by_more_than(50.0));
    assert!(!pairs(&old, &timed(&[101, 104, 99, 103, 102]))[0].regressed_by_more_than(0.0));
}

#[test]
fn the_page_opens_with_the_answer_and_survives_an_empty_record() {
    let page = html::render(&record(1), &[]).unwrap();
    let opening = &page[..page.find("<svg").unwrap()];
    assert!(
        ["llvm (100 µs)", "ndarray (210 µs)", "wrong result in g meval"].iter().all(|text| opening.contains(text))
            && !opening.contains("f = x*y"),
        "{opening}"
    );
    assert!(page.contains("f = x*y") && page.contains("10.1 M vs ndarray"));
    assert_eq!(page.matches("<svg").count(), 3);
    assert!(html::render(&Record::of_cells(Vec::new()), &[]).is_ok());
}

#[test]
fn the_verdict_names_ties_and_what_the_references_show() {
    let mut record = record(2);
    let like = |cell: &Cell, backend: &str, factor: f64| Cell {
        key: Key { backend: backend.into(), ..cell.key.clone() },
        rounds_s: cell.rounds_s.iter().map(|time| time * factor).collect(),
        ..cell.clone()
    };
    let own = record.cells.iter().filter(|cell| cell.key.backend == "ndarray");
    let factors = |cell: &Cell| if cell.key.samples == 1_000 { [3.0, 0.25] } else { [0.5, 1.01] };
    let references = own.flat_map(|cell| [like(cell, "c", factors(cell)[0]), like(cell, "floor", factors(cell)[1])]);
    record.cells.extend(Vec::from_iter(references));
    insta::assert_snapshot!(plain(&answer::blocks(&record)));
}

#[test]
fn a_wide_table_wraps_its_words_and_splits_its_figures() {
    let mut table =
        Table::new("wide", ["name"].into_iter().map(String::from).chain((0..30).map(|size| format!("size {size}"))));
    table.rows.push(["long ".repeat(40)].into_iter().chain((0..30).map(|size| format!("{size}.00x ±1%"))).collect());
    let text = plain(&[Block::Table(table)]);
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    assert!((0..30).all(|size| text.contains(&format!(" {size}.00x ±1%"))));
}

#[test]
fn units_roll_over_at_a_thousand() {
    assert_eq!(
        [9.996e-9, 999.4e-9, 999.6e-9, 0.25, 1234.0].map(units::time),
        ["10.0 ns", "999 ns", "1.00 µs", "250 ms", "1234 s"]
    );
    assert_eq!(units::grouped(1_002_003), "1,002,003");
}
