//! Formulas as tools write them, against values computed elsewhere, on every backend.

use exprbench::Backend;

use crate::{Desk, project_file, support};

fn backends() -> impl Iterator<Item = Backend> {
    Backend::ALL.iter().copied().filter(|&backend| support::available(backend))
}

fn check_against(formulas: &str, expected: &str, backend: Backend) {
    let files = ["--file", &project_file(formulas), "--input", &project_file("tests/data/points.csv")];
    let ran = Desk::new().run(&format!("eval --precision f32 --backend {backend}"), &files).fine();
    let expected = std::fs::read_to_string(project_file(expected)).unwrap();
    assert_eq!((ran.out.lines().next(), ran.out.lines().count()), (expected.lines().next(), expected.lines().count()));
    for (found, expected) in ran.rows().iter().zip(expected.lines().skip(1)) {
        for (column, (found, expected)) in
            found.iter().zip(expected.split(',')).enumerate().filter(|(_, pair)| !pair.1.is_empty())
        {
            let [found, expected] = [found, expected].map(|cell| cell.parse::<f64>().unwrap());
            assert!(
                (found - expected).abs() <= 1e-4 * (1.0 + expected.abs()),
                "{backend}, formula {}: {found}, not {expected}",
                column + 1
            );
        }
    }
}

#[test]
fn the_tsang_equations() {
    backends().for_each(|backend| check_against("equations/tsang.txt", "tests/data/tsang.expected.csv", backend));
}

#[test]
fn what_sympy_prints() {
    for backend in backends().filter(|&backend| backend != Backend::Meval) {
        check_against("tests/data/sympy.txt", "tests/data/sympy.expected.csv", backend);
    }
}

/// Each value goes in as a column, so that the backend computes with it, and again with `--set`.
#[test]
fn pitfalls() {
    let desk = Desk::new();
    for backend in backends().filter(|&backend| backend != Backend::Meval) {
        for line in include_str!("../data/pitfalls.tsv").lines().filter(|line| !line.starts_with('#')) {
            let [formula, values, expected] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let (names, numbers): (String, String) =
                (values.split_whitespace().map(|pair| pair.split_once('=').unwrap()))
                    .map(|(name, number)| (format!(",{}", name.trim_matches('`')), format!(",{number}")))
                    .unzip();
            desk.write("point.csv", format!("row{names}\n1{numbers}\n"));
            let sets: String = values.split_whitespace().map(|pair| format!(" --set {pair}")).collect();
            for flags in ["--input point.csv", &sets] {
                let ran = desk.run(&format!("eval --precision f32 --backend {backend} {flags}"), &[formula]);
                if expected == "refuse" {
                    ran.refused("error");
                    continue;
                }
                let [found, expected] =
                    [ran.fine().out.lines().last().unwrap(), expected].map(|text| text.parse::<f64>().unwrap());
                let is_right =
                    (found - expected).abs() <= 1e-5 * expected.abs() || (found.is_nan() && expected.is_nan());
                assert!(is_right, "{backend}: {formula} with {values} is {found}");
            }
        }
    }
}

#[test]
fn pasted_formulas_keep_their_meaning_or_are_refused() {
    let desk = Desk::new();
    for line in include_str!("../data/pasted.tsv").lines().filter(|line| !line.starts_with('#')) {
        let [formula, dialect, values, expected] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let pairs = values.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let (names, numbers): (String, String) =
            pairs.map(|(name, number)| (format!(",{name}"), format!(",{number}"))).unzip();
        desk.write("point.csv", format!("row{names}\n1{numbers}\n"));
        let sets: String = values.split_whitespace().map(|pair| format!(" --set {pair}")).collect();
        for (flags, tolerance) in
            [("--input point.csv --precision f32", 1e-5), ("--input point.csv", 1e-10), (&sets, 1e-10)]
        {
            let ran = desk.run(&format!("eval --dialect {dialect} {flags}"), &[formula]);
            if let Some(word) = expected.strip_prefix("refuse ") {
                ran.refused(word);
            } else if expected == "warn" {
                assert!(ran.fine().err.contains("warning"), "{formula}");
            } else {
                assert_eq!(ran.err, "", "{formula}");
                let [found, expected] =
                    [ran.fine().out.lines().last().unwrap(), expected].map(|text| text.parse::<f64>().unwrap());
                assert!((found - expected).abs() <= tolerance * expected.abs(), "{formula} is {found}");
            }
        }
    }
    assert_eq!(desk.run("eval e**(-t)+exp(t) --set t=0", &[]).fine().err, "");
}

#[test]
fn a_caret_on_named_conditions_is_refused() {
    Desk::new().write("f.txt", "p = x > 0\np ^ y\n").run("eval --file f.txt --set x=1,y=1", &[]).refused("Xor");
}

#[test]
fn a_wrapped_line_is_joined_or_refused() {
    let eval = |text: &str| Desk::new().write("f.txt", text).run("eval --file f.txt --set x=1", &[]);
    for (text, values) in [
        ("m = 2*x\n    + 3*x\n", "5\n"),
        ("m = 2*x  # first\r\n  # second:\r\n\t- 3*x\r\n  / 2\r\nm*4", "0.5\n2\n"),
        ("2*x +\n  3*x", "5\n"),
        ("f(u) = max(\n    2*u,\n    -3*u\n)\nf(x)", "2\n"),
        ("m = 2*x\n-3*x", "2\n-3\n"),
        ("2*x\n\n  + 3*x", "2\n3\n"),
        ("a = 2*x\n    b = 3*x\n    (a + b)", "2\n3\n5\n"),
    ] {
        assert_eq!(eval(text).fine().out, values, "{text}");
    }
    for text in ["m = 2*x\n+ 3*x", "m = 2*x\n+3*x", "m = 2*x\n- 3*x", "m = 2*x\n    -3*x"] {
        eval(text).refused("may continue the one above");
    }
}

#[test]
fn no_command_makes_up_a_value_for_a_foreign_constant() {
    let desk = Desk::new();
    desk.write("d.csv", "x,y\n1,2\n2,4\n3,6\n");
    let (bench, fit) = ("--debug --runs 1 --backends ndarray --expr", "fit --input d.csv --target y");
    for (name, ours) in [("Pi", "`pi`"), ("M_PI", "`pi`"), ("M_LN2", "`log(2)`"), ("Sqrt[2]", "`sqrt(2)`")] {
        for command in [bench, fit, "save --output k", "eval --input d.csv", "score --input d.csv --target y"] {
            desk.run(command, &[&format!("x*{name}")]).refused(ours);
        }
    }
    desk.run(bench, &["x*Pi for Pi in 1..2"]).fine();
    desk.run("save x*Pi --vars Pi --output k", &[]).fine();
    assert!(desk.run(fit, &["x*Pi", "--start", "Pi=1", "--csv", "-"]).fine().out.contains("Pi,2"));
}

#[test]
fn an_equation_is_no_model() {
    let desk = Desk::new();
    desk.write("d.csv", "x,y\n1,2\n2,4\n3,6\n");
    for (command, text) in [("fit", "y == a*x"), ("fit", "Eq(y - a*x, 0)"), ("score", "y == 2*x")] {
        desk.run(&format!("{command} --input d.csv --target y"), &[text]).refused("is an equation");
    }
    desk.run("score x==2 --input d.csv --target y", &[]).fine();
}

#[test]
fn gplearn_needs_its_dialect() {
    let (desk, file) = (Desk::new(), project_file("tests/data/gplearn.txt"));
    desk.run("eval --set X0=1,X1=2,X2=1 --file", &[&file]).refused("--dialect gplearn");
    assert_eq!(
        desk.run("eval --set X0=1,X1=2,X2=1 --dialect gplearn --precision f32 --file", &[&file]).fine().out,
        "-1.9990001\n1\n2\n"
    );
}

#[test]
fn a_pysr_hall_of_fame() {
    let ran = Desk::new().run(
        "eval --precision f32 --set x0=1,x1=2.5,x2=0.5 --file",
        &[&project_file("tests/data/pysr_hall_of_fame.csv")],
    );
    assert_eq!(ran.fine().out, "1.25\n1.75\n-0.2\n8.5\n");
}

#[test]
fn inspect_shows_each_stage() {
    let stages = [
        ("ast", Backend::Ndarray, "Sin [v0]"),
        ("program", Backend::Ndarray, "vector instructions"),
        ("direct", Backend::Direct, "vfmadd213ps"),
        ("clif", Backend::Cranelift, "fmul"),
        ("llvm", Backend::Llvm, "define i64 @kernel"),
        ("asm", Backend::Llvm, "kernel:"),
        ("wgsl", Backend::Wgpu, "fn op_Sin("),
    ];
    for (stage, _, expected) in stages.into_iter().filter(|&(_, backend, _)| support::available(backend)) {
        assert!(Desk::new().run("inspect -sin(x)*y --emit", &[stage]).fine().out.contains(expected), "{stage}");
    }
}
