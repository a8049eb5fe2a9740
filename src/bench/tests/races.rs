//! Rounds, budgets and ties, among guests whose calls only move a fake clock.

use std::cell::{Cell as Shared, RefCell};

use rand::RngExt;
use rand_pcg::Pcg64;

use super::{equation, settings};
use crate::Backend;
use crate::bench::guest::{Evaluator, Guest};
use crate::bench::measure::{Harness, measure};
use crate::bench::plan::{Comparison, Settings};
use crate::bench::ratio::{Ratio, Verdict};
use crate::bench::record::{Cell, Status};
use crate::bench::summary::Section;

const SAMPLES: usize = 10_000;

/// A machine whose speed changes by up to `noise` whenever another guest takes over.
struct Machine {
    now: Shared<u64>,
    noise: f64,
    /// The guest that ran last, and how much slower than usual it is running.
    turn: Shared<(&'static str, f64)>,
    random: RefCell<Pcg64>,
}

impl Machine {
    fn new(noise: f64, seed: u128) -> Self {
        Self { now: 0.into(), noise, turn: ("", 1.0).into(), random: Pcg64::new(seed, 0).into() }
    }

    fn race(&self, calls_ns: &[u64], settings: &Settings) -> Vec<Cell> {
        let guests =
            ["a", "b", "d"].into_iter().zip(calls_ns).map(|(name, &call_ns)| Runner { name, call_ns, machine: self });
        let (guests, equations) = (Vec::from_iter(guests), [equation("f", "0")]);
        let comparison = Comparison { entrants: Vec::new(), ..settings.plan(&equations).remove(0) };
        measure(&[comparison], &Vec::from_iter(guests.iter().map(|guest| guest as &dyn Guest)), settings, self).unwrap()
    }
}

impl Harness for Machine {
    fn now(&self) -> u64 {
        self.now.get()
    }

    fn should_stop(&self) -> bool {
        false
    }

    fn times_own_code(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
struct Runner<'a> {
    name: &'static str,
    call_ns: u64,
    machine: &'a Machine,
}

impl Guest for Runner<'_> {
    fn name(&self) -> &str {
        self.name
    }

    fn threads(&self) -> usize {
        1
    }

    fn backend(&self) -> Option<Backend> {
        None
    }

    /// It takes 1 µs, and ten times that for the first to set anything up.
    fn set_up(&self) -> Result<Box<dyn Evaluator + '_>, String> {
        self.machine.now.update(|now| now + if now == 0 { 10_000 } else { 1_000 });
        Ok(Box::new(*self))
    }
}

impl Evaluator for Runner<'_> {
    fn call(&mut self) -> Result<(), String> {
        let Machine { now, noise, turn, random } = self.machine;
        if turn.get().0 != self.name {
            turn.set((self.name, 1.0 + noise * random.borrow_mut().random::<f64>()));
        }
        now.update(|now| now + (self.call_ns as f64 * turn.get().1) as u64);
        Ok(())
    }

    fn resize(&mut self, samples: usize) -> Result<(), String> {
        self.call_ns = 100 + 3 * samples as u64;
        Ok(())
    }

    fn answer(&mut self) -> Result<Vec<f64>, String> {
        Ok(vec![0.0; SAMPLES])
    }
}

fn timed_s(cell: &Cell) -> f64 {
    cell.batches_ns.iter().sum::<u64>() as f64 / 1e9
}

#[test]
fn a_cell_is_timed_for_its_budget_whatever_its_calls_take() {
    for (budget_s, call_ns) in [(0.05, 100), (0.05, 1_000_000), (5.0, 1_000_000), (5.0, 30_000)] {
        let cell = Machine::new(0.0, 0).race(&[call_ns], &Settings { budget_s, ..settings() }).remove(0);
        assert!((budget_s..1.06 * budget_s).contains(&timed_s(&cell)), "{budget_s} {call_ns}: {}", timed_s(&cell));
        assert!(cell.status == Status::Ok && cell.rounds_s.len() == 10 && cell.batches_ns.len() <= 250);
    }
}

#[test]
fn slow_calls_number_five_and_runs_are_exact() {
    let cell = |call_ns, budget_s, runs| {
        Machine::new(0.0, 0).race(&[call_ns], &Settings { budget_s, runs, ..settings() }).remove(0)
    };
    let calls = |cell: Cell| cell.statistics.unwrap().runs * cell.calls_per_batch;
    assert_eq!(calls(cell(1_000_000_000, 0.05, None)), 5);
    assert_eq!(calls(cell(1_000_000, 0.0, None)), 10_000_000 / SAMPLES);
    for runs in [1, 2, 7, 13, 1_000] {
        let cell = cell(100, 1e-9, Some(runs));
        assert_eq!((cell.statistics.unwrap().runs, cell.calls_per_batch), (runs, 200));
    }
}

#[test]
fn setup_does_not_depend_on_the_order() {
    let cells = Machine::new(0.0, 0).race(&[100, 100], &settings());
    assert_eq!([cells[0].setup_s, cells[1].setup_s], [Some(1e-6); 2]);
}

#[test]
fn only_a_close_race_gets_more_rounds() {
    let rounds = |noise| {
        Vec::from_iter(
            Machine::new(noise, 1).race(&[20_000, 21_000, 90_000], &settings()).iter().map(|cell| cell.rounds_s.len()),
        )
    };
    assert_eq!(rounds(0.5), [40, 40, 10]);
    let clear = Machine::new(0.01, 1).race(&[20_000, 20_000, 30_000], &settings());
    assert!(clear.iter().all(|cell| cell.rounds_s.len() == 10));
}

#[test]
fn equals_never_differ_and_a_fifth_is_found_in_19_of_20_noisy_races() {
    let count = |noise, call_ns, verdicts: &[Verdict]| {
        let race = |seed| Machine::new(noise, seed).race(&[50_000, call_ns], &settings());
        let verdict = |cells: Vec<Cell>| Ratio::paired(&cells[1], &cells[0]).unwrap().verdict();
        (0..200).map(race).map(verdict).filter(|verdict| verdicts.contains(verdict)).count()
    };
    assert!(count(0.5, 50_000, &[Verdict::Tie, Verdict::TooNoisy]) >= 190);
    assert!(count(0.5, 50_000, &[Verdict::TooNoisy]) >= 180);
    assert!(count(0.1, 50_000, &[Verdict::Tie]) >= 190);
    assert!(count(0.5, 60_000, &[Verdict::Slower]) >= 190);
}

#[test]
fn the_interval_holds_the_true_ratio_and_ignores_a_disturbed_round() {
    let counted = Settings { runs: Some(10), ..settings() };
    let race = |seed| Machine::new(0.3, seed).race(&[500_000, 1_000_000], &counted);
    let holds = |ratio: Ratio| (ratio.low()..=ratio.high()).contains(&2.0);
    let hits = (0..400).map(race).filter(|cells| holds(Ratio::paired(&cells[1], &cells[0]).unwrap())).count();
    assert!((388..400).contains(&hits), "{hits}");

    let mut cells = Machine::new(0.0, 0).race(&[500_000, 1_000_000], &counted);
    cells[0].rounds_s[3] *= 50.0;
    let ratio = Ratio::paired(&cells[1], &cells[0]).unwrap();
    assert!([ratio.low(), ratio.value(), ratio.high()].iter().all(|end| (end - 2.0).abs() < 1e-9));
}

#[test]
fn a_sure_but_small_difference_is_a_tie_and_shares_the_first_rank() {
    let cells = Machine::new(0.0, 0).race(&[103_000, 100_000, 107_000], &settings());
    let sections = Section::all(&cells);
    let ranking = sections[0].ranking(SAMPLES);
    let ranks = Vec::from_iter(ranking.iter().map(|standing| (standing.series.backend(), standing.rank)));
    assert_eq!(ranks, [("b", Some(1)), ("a", Some(1)), ("d", Some(3))]);
}

#[test]
fn a_setup_is_repeated_over_the_rounds_and_the_overhead_is_the_part_that_does_not_grow() {
    let cell = Machine::new(0.0, 0).race(&[50_000], &settings()).remove(0);
    assert_eq!(cell.setups_s, [1e-6; 10]);
    assert!((cell.overhead_s.unwrap() / 100e-9 - 1.0).abs() < 1e-9);
}
