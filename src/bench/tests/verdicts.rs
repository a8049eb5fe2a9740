//! Verdicts, the gate and bottlenecks, on made-up rounds.

use super::{SKEWED, equation, settings, timed};
use crate::bench::bottleneck::{Bottleneck, Limit};
use crate::bench::compare::{Change, Measure, Objection};
use crate::bench::measure::measure;
use crate::bench::plan::Settings;
use crate::bench::ratio::{Ratio, Verdict};
use crate::bench::record::{Cell, Record, Status};
use crate::bench::summary::Section;

const STEADY: [f64; 10] = [100.0, 100.1, 100.2, 100.3, 100.4, 100.5, 100.6, 100.7, 100.8, 100.9];

fn first_place(cells: &[Cell]) -> Vec<String> {
    Section::all(cells)[0].fastest(10_000).unwrap().series.iter().map(|series| series.label.clone()).collect()
}

fn objections(old: Vec<Cell>, new: Vec<Cell>, percent: f64) -> Vec<(Measure, Objection)> {
    let [old, new] = [old, new].map(Record::of_cells);
    Change::all(&old, &new).iter().filter_map(|change| Some((change.measure, change.objection(percent)?))).collect()
}

#[test]
fn a_backend_that_lost_every_round_twice_over_is_never_first() {
    let mut random = fastrand::Rng::with_seed(1);
    for rounds in (1..=40).cycle().take(2_000) {
        let mut disturbed = |time: f64| if random.u8(..3) == 0 { time * (1.0 + 50.0 * random.f64()) } else { time };
        let mut winner = Vec::from_iter((0..rounds).map(|_| disturbed(100.0)));
        let loser = Vec::from_iter(winner.iter().map(|time| disturbed(2.001 * time)));
        // The winner may go on alone, into a busy spell.
        winner.extend(vec![1e5; random.usize(..30)]);
        assert_eq!(
            first_place(&[timed("loser", &loser), timed("winner", &winner)]),
            ["winner"],
            "{winner:?} {loser:?}"
        );
    }
}

#[test]
fn a_few_slow_rounds_on_either_side_leave_a_separation() {
    let slowed = |time: f64, places: [usize; 2]| {
        Vec::from_iter((0..10).map(|round| if places.contains(&round) { 30.0 * time } else { time }))
    };
    let (fast, slow) = (timed("a", &slowed(100.0, [0, 5])), timed("b", &slowed(130.0, [2, 9])));
    for ratio in [Ratio::paired(&slow, &fast), Ratio::across(&slow, &fast)].map(Option::unwrap) {
        assert!(ratio.verdict() == Verdict::Slower && (ratio.value() - 1.3).abs() < 1e-9, "{ratio:?}");
    }
}

#[test]
fn a_ratio_is_that_of_the_medians() {
    let (over, under) = (timed("a", &SKEWED), timed("b", &STEADY));
    for ratio in [Ratio::paired(&over, &under), Ratio::across(&over, &under)].map(Option::unwrap) {
        assert!((ratio.value() - 300.0 / 100.45).abs() < 1e-9 && ratio.low() > 1.9);
    }
}

#[test]
fn the_gate_passes_only_what_is_shown_to_be_within_its_limit() {
    let gate = |new: &[f64], percent| objections(vec![timed("a", &STEADY)], vec![timed("a", new)], percent);
    assert_eq!(gate(&STEADY, 1.0), []);
    assert_eq!(gate(&STEADY.map(|time| 1.4 * time), 50.0), []);
    assert_eq!(gate(&[100.0, 101.0, 900.0, 99.0, 102.0, 100.0, 98.0, 700.0, 100.0, 101.0], 10.0), []);
    assert_eq!(gate(&SKEWED, 50.0)[0], (Measure::Calls, Objection::Regressed));
    assert_eq!(gate(&[70.0, 180.0].repeat(5), 50.0)[0], (Measure::Calls, Objection::TooNoisy));
    assert_eq!(gate(&[100.0], 50.0)[0], (Measure::Calls, Objection::TooNoisy));
}

#[test]
fn one_slow_batch_among_few_does_not_turn_a_slowdown_into_noise() {
    let old = vec![timed("a", &[100.0, 101.0, 99.0, 102.0, 900.0])];
    let new = vec![timed("a", &[189.0, 190.0, 187.0, 192.0, 188.0])];
    assert_eq!(objections(old, new, 50.0), [(Measure::Calls, Objection::Regressed)]);
}

#[test]
fn the_gate_holds_setups_to_the_limit_by_their_own_repeats() {
    let with_setups = |repeats_us: [f64; 5]| {
        let setups_s = repeats_us.map(|time| time / 1e6).to_vec();
        vec![Cell { setup_s: Some(setups_s[0]), setups_s, ..timed("a", &STEADY) }]
    };
    let gate = |new| objections(with_setups([19.8, 19.9, 20.0, 20.1, 90.0]), with_setups(new), 50.0);
    assert_eq!(gate([21.8, 21.9, 22.0, 22.1, 22.2]), []);
    assert_eq!(gate([39.8, 39.9, 40.0, 40.1, 40.2]), [(Measure::Setup, Objection::Regressed)]);
    assert_eq!(gate([20.0, 35.0, 35.0, 36.0, 60.0]), []);
    let unsure = with_setups([16.0, 30.0, 30.0, 31.0, 32.0]);
    assert_eq!(objections(unsure, with_setups([22.0; 5]), 50.0), [(Measure::Setup, Objection::TooNoisy)]);
}

#[test]
fn a_setup_is_judged_at_equal_speeds_of_the_machine() {
    let cell = |setup_s, yardstick_s| {
        let (setups_s, yardstick_s) = (vec![setup_s; 5], Some(yardstick_s));
        vec![Cell { setup_s: Some(setup_s), setups_s, yardstick_s, ..timed("a", &STEADY) }]
    };
    let passes = |setup_s, yardstick_s| objections(cell(1.0, 1.0), cell(setup_s, yardstick_s), 50.0).is_empty();
    assert_eq!([passes(1.7, 1.7), passes(1.7, 1.0), passes(1.0, 0.6), passes(9.0, 9.0)], [true, false, false, false]);
}

#[test]
fn the_gate_fails_a_cell_that_is_lost_or_wrong() {
    let (right, other) = (timed("a", &STEADY), timed("b", &STEADY));
    let with = |status| Cell { status, ..right.clone() };
    let gate = |old: Option<Cell>, new: Option<Cell>| {
        let [old, new] = [old, new].map(|cell| cell.into_iter().chain([other.clone()]).collect());
        objections(old, new, 50.0).first().map(|&(_, objection)| objection)
    };
    assert_eq!(gate(Some(right.clone()), None), Some(Objection::Vanished));
    assert_eq!(gate(Some(right.clone()), Some(with(Status::Unsupported))), Some(Objection::Broken));
    assert_eq!(gate(None, Some(with(Status::Wrong))), Some(Objection::Broken));
    assert_eq!(gate(Some(with(Status::Unsupported)), None), None);
    assert_eq!(gate(None, Some(right.clone())), None);
}

#[test]
fn the_limit_is_the_overhead_or_memory_or_else_arithmetic() {
    let limit = |overhead_us: f64, floor_us: Option<f64>| {
        let (overhead_s, floor_s) = (Some(overhead_us / 1e6), floor_us.map(|time| time / 1e6));
        let cells = [Cell { overhead_s, floor_s, ..timed("ndarray", &[100.0; 10]) }];
        Bottleneck::of(&Section::all(&cells)[0], &[&cells[0]]).limit()
    };
    assert_eq!(limit(60.0, Some(30.0)), Some(Limit::Overhead));
    assert_eq!(limit(1.0, Some(90.0)), Some(Limit::Memory));
    assert_eq!(limit(1.0, Some(30.0)), Some(Limit::Arithmetic));
    assert_eq!(limit(1.0, None), None);
}

#[test]
fn the_formulas_of_a_race_take_turns_on_the_same_samples() {
    let equations = [("a", "x + y"), ("b", "y + x"), ("c", "(x + y)/2"), ("d", "where(x < 2, nan, y)")];
    let equations = equations.map(|(name, text)| equation(name, text));
    let settings = Settings { race: true, backends: vec!["ndarray".into()], ..settings() };
    let [heat] = &settings.heats(&equations)[..] else { panic!("a race of one size is one heat") };
    let cells = measure(heat, &[], &settings, &super::Fake::default()).unwrap();
    let found = |index: usize| cells[index].deviation.map(|one| (one.unequal, one.non_finite, one.largest_relative));
    assert_eq!([0, 1, 2, 3].map(found), [None, Some((0, 0, 0.0)), Some((10_000, 0, 0.5)), Some((10_000, 10_000, 0.0))]);
}
