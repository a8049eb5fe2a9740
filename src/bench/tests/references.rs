//! The rows `c` and `floor`.

use std::hint::black_box;

use super::{cells, equation, settings};
use crate::bench::contender::Contender;
use crate::bench::plan::{Layout, Mode, Settings};
use crate::bench::record::{Record, Status};
use crate::bench::reference::{Compiler, Reference, Threads};
use crate::bench::subject::Subject;
use crate::bench::summary::Section;
use crate::engine::Isa;
use crate::function::{Function, Meaning};
use crate::math::Precision;
use crate::matrix::Matrix;
use crate::tests::support::usable;

fn has_compiler() -> bool {
    usable("c", cfg!(target_os = "linux"), Contender::C.start(None).map(drop))
}

fn with_c() -> Settings {
    Settings { backends: vec!["interpreter".into(), "c".into()], sizes: vec![1_003], runs: Some(1), ..settings() }
}

#[test]
fn c_computes_every_function_of_ours_but_the_special_ones() {
    for precision in [Precision::F32, Precision::F64].into_iter().filter(|_| has_compiler()) {
        let call = |function: &Function| {
            let Meaning::Core(core) = &function.row().meaning else { return None };
            // Within the domain of each.
            let x = if matches!(function, Function::Acosh | Function::Asec | Function::Acsc | Function::Acoth) {
                "x + 1.5"
            } else {
                "x"
            };
            let arguments = [x, "y + 0.1", "x*y"][..core.slopes.len()].join(", ");
            let is_named = function.name().starts_with(char::is_alphabetic);
            (is_named && !core.is_special()).then(|| format!("{}({arguments})", function.name()))
        };
        let mut equation = equation("f", "gamma(x + 1)/lgamma(y + 3) - factorial(x)*2 + j0(x) + j1(y)");
        let output =
            |(index, text)| crate::bench::equation::Definition { name: format!("g{index}"), text, is_output: true };
        equation.definitions.extend(Function::ALL.iter().filter_map(call).enumerate().map(output));
        let settings = Settings { precisions: vec![precision], ..with_c() };
        let cells =
            crate::bench::measure::measure(&settings.plan(&[equation])[..1], &[], &settings, &super::Fake::default());
        assert_eq!(cells.unwrap()[1].cause, None);
    }
}

#[test]
fn c_takes_rows_gradients_and_threads() {
    let settings = Settings {
        layouts: vec![Layout::Rows],
        modes: vec![Mode::Gradient],
        threads: vec![2],
        sizes: vec![300_001],
        ..with_c()
    };
    if has_compiler() {
        assert_eq!(cells("sin(x)*exp(y) - 3", None, &settings)[1].status, Status::Ok);
        assert_eq!(cells("besselk(0, x)", None, &with_c())[1].status, Status::Unsupported);
    }
}

#[test]
fn c_is_checked_but_neither_wins_nor_fails_the_run() {
    if has_compiler() {
        let wrong = cells("exp(x)*y", Some("exp(x)*y*1.01"), &with_c());
        assert!(wrong[1].status == Status::Wrong && !Record::of_cells(wrong).has_faults());
        let mut right = cells("exp(x)*y", Some("exp2(x*log2(e))*y*1.00001"), &with_c());
        right[1].statistics.as_mut().unwrap().median_s /= 10.0;
        let sections = Section::all(&right);
        assert_eq!(Vec::from_iter(sections[0].ranking(1_003).iter().map(|standing| standing.rank)), [Some(1), None]);
    }
}

#[test]
fn a_compiler_that_links_with_fast_math_leaves_subnormals_alone() {
    if has_compiler() {
        Compiler::probe("cc -Ofast".into(), Isa::chosen().unwrap()).unwrap();
        assert_eq!((black_box(f32::MIN_POSITIVE) / black_box(2.0)).to_bits(), 1 << 22);
    }
}

#[test]
fn the_floor_reads_every_input_and_writes_every_output() {
    let kinds = [Layout::Columns, Layout::Rows].map(|layout| [(layout, Mode::Value, 1), (layout, Mode::Gradient, 3)]);
    let cases = kinds.concat().into_iter().flat_map(|kind| [5, 256, 100_003].map(|samples| (kind, samples)));
    for ((layout, mode, written), samples) in cases {
        let settings = Settings { layouts: vec![layout], modes: vec![mode], sizes: vec![samples], ..settings() };
        let equations = [equation("f", "x*y")];
        let threads = Threads { most: 2, work: samples * 100 };
        let mut floor = Reference::floor(vec![0, 1], &settings.plan(&equations)[0], Isa::chosen().unwrap(), threads);
        let mut inputs = Matrix::<f32>::zeros(samples, 2, layout == Layout::Rows).unwrap();
        for place in [[0, 0], [samples / 2, 1], [samples - 1, 0], [samples - 1, 1]] {
            let mut outputs = Matrix::<f32>::zeros(samples, written, false).unwrap();
            outputs.view_mut().fill(9.0);
            inputs.view_mut().fill(0.0);
            inputs.view_mut()[place] = 1.0;
            assert!(floor.call(&inputs.view(), &mut outputs.view_mut()).is_ok());
            assert!(
                outputs.view().columns().into_iter().all(|column| (1.0..=2.0).contains(&column.sum())),
                "{layout} {place:?}"
            );
        }
    }
}
