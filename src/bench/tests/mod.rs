//! Measuring, with a fake clock and with planted faults.

mod races;
mod references;
mod verdicts;

use std::cell::Cell as Counter;

use super::contender::Contender;
use super::equation::{Equation, Variable};
use super::judge::{Judge, Standard, sentinel};
use super::machine::LIBRARIES;
use super::measure::{Harness, measure};
use super::plan::{Comparison, Layout, Mode, Settings, Shard};
use super::record::{Cell, Phases, Status};
use super::statistics::Statistics;
use super::summary::Section;
use crate::math::Precision;
use crate::matrix::Matrix;
use crate::{Backend, KernelBuilder, Result};

/// Each reading is a millisecond after the last. All but the interpreter get the planted formula, if there is one.
#[derive(Default)]
struct Fake {
    readings: Counter<u64>,
    planted: Option<&'static str>,
}

impl Harness for Fake {
    fn now(&self) -> u64 {
        self.readings.replace(self.readings.get() + 1) * 1_000_000
    }

    fn should_stop(&self) -> bool {
        false
    }

    fn parse(&self, comparison: &Comparison, contender: Contender) -> Result<KernelBuilder> {
        let text = self
            .planted
            .filter(|_| contender.backend() != Some(Backend::Interpreter))
            .unwrap_or(&comparison.equation.text);
        Equation { text: text.into(), ..comparison.equation.clone() }.builder(comparison.mode == Mode::Gradient)
    }
}

pub fn equation(name: &str, text: &str) -> Equation {
    let variables = ["x", "y"].map(|name| Variable { name: name.into(), low: 0.0, high: 1.0 }).into();
    Equation { name: name.into(), text: text.into(), variables, ..Equation::default() }
}

pub fn settings() -> Settings {
    Settings {
        backends: vec!["interpreter".into(), "ndarray".into()],
        sizes: vec![10_000],
        threads: vec![1],
        layouts: vec![Layout::Columns],
        modes: vec![Mode::Value],
        precisions: vec![Precision::F32],
        seed: 0,
        runs: None,
        budget_s: 0.02,
        adapter: None,
        shard: None,
        load: false,
        race: false,
    }
}

/// Rounds that are all 2 to 12 times as slow as 100 µs.
pub const SKEWED: [f64; 10] = [200.0, 200.0, 210.0, 250.0, 300.0, 300.0, 600.0, 800.0, 900.0, 1200.0];

/// A cell with one call in each round. Its setup takes 20 µs.
pub fn timed(backend: &str, rounds_us: &[f64]) -> Cell {
    let key = settings().plan(&[equation("f", "x")])[0].key(backend, 1);
    let batches_ns = Vec::from_iter(rounds_us.iter().map(|time| (time * 1e3).round() as u64));
    Cell {
        statistics: Some(Statistics::of(&batches_ns, 1)),
        rounds_s: rounds_us.iter().map(|time| time / 1e6).collect(),
        calls_per_batch: 1,
        batches_ns,
        setup_s: Some(20e-6),
        ..Cell::new(key, Status::Ok)
    }
}

fn cells(text: &str, planted: Option<&'static str>, settings: &Settings) -> Vec<Cell> {
    measure(&settings.plan(&[equation("f", text)])[..1], &[], settings, &Fake { planted, ..Fake::default() }).unwrap()
}

#[test]
fn a_wrong_backend_is_caught_and_left_out_of_the_ranking() {
    let plants = [
        ("exp(x)*y*1.00001", "should be"),
        ("where(x < 0.001, nan, exp(x)*y)", ""),
        // Within the error bound, but not the interpreter's bits.
        ("exp2(x*log2(e))*y", "bits differ"),
    ];
    for (planted, cause) in plants {
        let cells = cells("exp(x)*y", Some(planted), &settings());
        assert_eq!([cells[0].status, cells[1].status], [Status::Ok, Status::Wrong], "{planted}");
        assert!(cells[1].cause.as_ref().unwrap().contains(cause), "{:?}", cells[1].cause);
        assert_eq!(Section::all(&cells)[0].ranking(10_000).len(), 1);
    }
}

#[test]
fn float64_is_held_to_its_own_bounds() {
    let settings = Settings { precisions: vec![Precision::F64], ..settings() };
    for (planted, cause) in [("exp(x)*y*(1 + 1e-14)", "should be"), ("exp2(x*log2(e))*y", "bits differ")] {
        let cells = cells("exp(x)*y", Some(planted), &settings);
        assert_eq!([cells[0].status, cells[1].status], [Status::Ok, Status::Wrong], "{planted}");
        assert!(cells[1].cause.as_ref().unwrap().contains(cause), "{:?}", cells[1].cause);
    }
}

#[test]
fn a_formula_that_underflows_gets_a_warning_and_its_true_error() {
    let cell = &cells("1e-50*x", None, &settings())[0];
    assert!(cell.float32_warning.as_ref().unwrap().contains("float32 gives 0 where") && cell.max_error > Some(0.4));
    assert_eq!(cells("1e-20*(x - y)", None, &settings())[0].float32_warning, None);
}

#[test]
fn a_wrong_gradient_is_caught() {
    let settings = Settings { modes: vec![Mode::Gradient], ..settings() };
    let cells = cells("floor(x) + y", Some("y + (x - floor(x*2**30)/2**30)"), &settings);
    assert!(cells[1].cause.as_ref().unwrap().starts_with("output 2"), "{:?}", cells[1].cause);
}

#[test]
fn a_failing_backend_does_not_stop_the_others() {
    let cells = cells("x", Some("x +"), &settings());
    assert_eq!([cells[0].status, cells[1].status], [Status::Ok, Status::Failed]);
}

#[test]
fn an_unwritten_output_is_caught_even_where_nan_is_right() {
    let equation = equation("f", "log(-1 - x)");
    let inputs = Matrix::draw(&equation, 10_000, Layout::Rows, 0).unwrap();
    let builder = equation.builder(false).unwrap();
    let mut outputs = builder.build().unwrap().eval_all(inputs.view()).unwrap();
    let judge = Judge::new(builder, inputs.view()).unwrap();
    assert_eq!(judge.verdict(Standard::Ours(Backend::Ndarray), outputs.view()).unwrap().fault, None);
    outputs[[7, 0]] = sentinel::<f32>();
    assert_eq!(
        judge.verdict(Standard::Ours(Backend::Ndarray), outputs.view()).unwrap().fault.unwrap(),
        "sample 7 was never written"
    );
}

#[test]
fn ill_conditioned_formulas_raise_no_false_alarm() {
    for (text, is_hopeless) in [
        ("x/y - x/(y + 1e-9)", true),
        ("1e-20*(exp(x) + 1e6 - 1e6)", true),
        ("1e-20*exp(x)", false),
        ("exp(-300*x)", false),
        ("(exp(x) + 1e6) - 1e6", true),
        ("tan(1e7*exp(x))", true),
        ("floor(10*sin(x))", false),
    ] {
        for cell in cells(text, None, &settings()) {
            assert_eq!((cell.status, cell.unjudged_share.unwrap() > 0.5), (Status::Ok, is_hopeless), "{text}");
        }
    }
}

#[test]
fn the_phases_add_up_to_the_setup_that_is_shown() {
    let mut cells =
        [1, 2, 3, 4].map(|samples| cells("x", None, &Settings { sizes: vec![samples], ..settings() }).remove(0));
    assert_eq!(cells[0].setup_s, Some(0.004));
    for (cell, [parse_ns, lower_ns]) in cells.iter_mut().zip([[9, 1], [1, 20], [30, 2], [5, 50]]) {
        let phases = Phases { parse_ns, lower_ns, compile_ns: 0, first_call_ns: 0 };
        (cell.setup, cell.setup_s) = (Some(phases), Some(phases.total_s()));
    }
    let series = &Section::all(&cells)[0].series[0];
    assert_eq!(series.phases(), Some([1e-9, 20e-9, 0.0, 0.0]));
    assert_eq!(series.setup(), Some(1e-9 + 20e-9));
}

#[test]
fn statistics_are_per_call() {
    let found = Statistics::of(&[8_000_000_000, 2_000_000_000, 4_000_000_000, 6_000_000_000], 2);
    assert_eq!(found.values(), [2.5, (5.0_f64 / 3.0).sqrt(), 2.5, 1.0, 4.0, 4.0]);
}

#[test]
fn samples_are_the_same_in_any_layout() {
    let variables =
        [Variable { name: "x".into(), low: -3.0, high: 5.0 }, Variable { name: "y".into(), low: -3.0, high: 5.0 }];
    let equation = Equation { variables: variables.into(), ..equation("f", "x") };
    let draw = |layout, seed| Matrix::<f32>::draw(&equation, 10_000, layout, seed).unwrap().view().to_owned();
    let samples = draw(Layout::Columns, 1);
    assert!(samples == draw(Layout::Rows, 1) && samples != draw(Layout::Columns, 2));
    let unrounded = Matrix::<f64>::draw(&equation, 10_000, Layout::Rows, 1).unwrap();
    assert!(
        unrounded
            .view()
            .iter()
            .zip(&samples)
            .all(|(&wide, &narrow)| (1e-18..1e-6).contains(&(wide - f64::from(narrow)).abs()))
    );
    assert!(samples.iter().all(|x| (-3.0..=5.0).contains(x)) && (samples.mean().unwrap() - 1.0).abs() < 0.1);
    assert!((&samples.column(0) - 1.0).dot(&(&samples.column(1) - 1.0)).abs() < 2_000.0);
}

#[test]
fn shards_cover_the_plan_once() {
    let equations = ["a", "b", "c"].map(|name| equation(name, "x"));
    let keys = |shard| {
        Settings { shard, sizes: vec![1, 2, 3], ..settings() }
            .plan(&equations)
            .iter()
            .flat_map(Comparison::keys)
            .collect::<Vec<_>>()
    };
    let shared: Vec<_> = (1..=4).flat_map(|index| keys(Some(Shard { index, count: 4 }))).collect();
    assert!(shared.len() == 18 && keys(None).iter().all(|key| shared.contains(key)));
}

#[test]
fn recorded_versions_are_those_of_the_lock_file() {
    let lock = include_str!("../../../Cargo.lock").replace('\r', "");
    for (name, version) in LIBRARIES {
        assert!(lock.contains(&format!("name = \"{name}\"\nversion = \"{version}.")), "{name}");
    }
}
