//! Reports of made-up times, against snapshots.

use super::{Block, Table, answer, changes, html, markdown, results, terminal, units};
use crate::bench::compare::Change;
use crate::bench::machine::{Cache, Machine};
use crate::bench::plan::{Key, Settings};
use crate::bench::ratio::Ratio;
use crate::bench::record::{Cell, Invocation, Phases, Promotion, Record, Status};
use crate::bench::statistics::Statistics;
use crate::bench::tests::{SKEWED, equation, settings, timed};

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
            bytes: Some(12 * key.samples as u64),
            overhead_s: Some(0.6e-6),
            floor_s: Some(0.8e-9 * key.samples as f64),
            threads_at_work: Some(1.0),
            cause: is_wrong.then(|| "sample 3 is 1.0, but should be 0.0".into()),
            ..Cell::new(key, if is_wrong { Status::Wrong } else { Status::Ok })
        }
    });
    let machine = Machine {
        cpu: "Test CPU".into(),
        cores: 2,
        vectors: "avx2, 256-bit vectors".into(),
        system: "linux x86_64".into(),
        caches: vec![Cache { level: 1, kibibytes: 32 }, Cache { level: 2, kibibytes: 1024 }],
    };
    let invocation =
        Invocation { date: "2026-01-02T03:04:05Z".into(), command: "exprbench".into(), label: Some("main".into()) };
    Record {
        machines: vec![machine],
        invocations: vec![invocation],
        settings: Some(settings),
        equations,
        ..Record::of_cells(cells.collect())
    }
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
    insta::assert_snapshot!(plain(&changes::blocks(&old, &new, &Change::all(&old, &new))));
}

#[test]
fn a_ratio_has_a_margin_only_where_that_is_narrow_and_even() {
    let shown = |rounds: &[f64]| units::judged(Ratio::paired(&timed("a", rounds), &timed("b", &[100.0; 10])).unwrap());
    assert_eq!(shown(&[199.0, 201.0].repeat(5)), "2.00x ±1%");
    assert_eq!(shown(&[4.99, 5.01].repeat(5)), "0.0500x ±1%");
    assert_eq!(shown(&[100.0, 102.0].repeat(5)), "tie, 1.01x ±2%");
    assert_eq!(shown(&[80.0, 120.0].repeat(5)), "too noisy, 1.00x (0.800 to 1.20)");
    assert_eq!(shown(&SKEWED), "3.00x (2.00 to 12.0)");
}

#[test]
fn the_answer_says_when_it_is_too_noisy_to_tell() {
    let cells = vec![timed("ndarray", &[100.0; 10]), timed("llvm", &[70.0, 140.0].repeat(5))];
    let text = plain(&results::in_short(&Record::of_cells(cells), Vec::new()));
    assert!(text.contains("too noisy to tell: ndarray, llvm") && !text.contains("tie:"), "{text}");
}

#[test]
fn the_page_has_a_histogram_for_each_cell_with_raw_times() {
    let page = html::render(&Record::of_cells(vec![timed("ndarray", &[100.0, 100.0, 200.0])]), &[]).unwrap();
    assert!(page.contains(r#"d="M0 24v-24h1v24zM39 24v-12h1v12z""#), "{page}");
}

#[test]
fn every_line_fits_a_terminal_and_no_number_is_broken() {
    let (old, new) = (record(3), record(1));
    let blocks = results::whole(&old).into_iter().chain(changes::blocks(&old, &new, &Change::all(&old, &new)));
    let blocks = Vec::from_iter(blocks);
    let times = |text: &str| {
        ["ns", "µs", "ms"].map(|unit| (0..10).map(|n| text.matches(&format!("{n} {unit}")).count()).sum::<usize>())
    };
    for columns in 80..120 {
        let text = anstream::adapter::strip_str(&terminal::render_within(&blocks, Some(columns))).to_string();
        assert_eq!(text.lines().find(|line| line.chars().count() > columns), None);
        assert_eq!(times(&text), times(&plain(&blocks)), "{text}");
    }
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
    assert!(opening.contains("Test CPU; 2 cores") && opening.contains("main, 2026-01-02"));
    assert!(page.contains("f = x*y") && page.contains("10.0 M vs ndarray"));
    assert_eq!(page.matches("<svg").count(), 3);
    assert!(html::render(&Record::of_cells(Vec::new()), &[]).is_ok());
}

#[test]
fn the_verdict_names_ties_and_what_the_references_show() {
    let mut record = record(2);
    let like = |cell: &Cell, backend: &str, factor: f64| Cell {
        key: Key { backend: backend.into(), ..cell.key.clone() },
        rounds_s: cell.rounds_s.iter().map(|time| time * factor).collect(),
        statistics: cell.statistics.map(|all| Statistics { median_s: all.median_s * factor, ..all }),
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
