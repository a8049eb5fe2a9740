//! Float64, and the warning that float32 is not enough.

use exprbench::Backend;

use crate::{Desk, Ran, support};

fn warnings(ran: &Ran) -> usize {
    ran.err.lines().filter(|line| line.starts_with("warning:") && line.ends_with("--precision f64")).count()
}

/// Evaluates a formula in `x` and `y` over the rows that `row` makes from 0, 1, 2 and so on.
fn over(formula: &str, rows: u32, row: impl Fn(f64) -> [f64; 2]) -> Ran {
    let lines: String = (0..rows).map(|index| row(index.into())).map(|[x, y]| format!("{x:e},{y:e}\n")).collect();
    Desk::new().write("in.csv", format!("x,y\n{lines}")).run("eval --input in.csv", &[formula]).fine()
}

#[test]
fn science_is_right_in_float64_and_draws_a_warning_where_float32_is_not() {
    let desk = Desk::new();
    for line in include_str!("../data/science.tsv").lines().filter(|line| !line.starts_with('#')) {
        let [formula, values, expected, verdict] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (names, numbers): (Vec<_>, Vec<_>) = values.split(' ').map(|pair| pair.split_once('=').unwrap()).unzip();
        desk.write("point.csv", format!("{}\n{}\n", names.join(","), numbers.join(",")));
        for flags in ["--input point.csv", &format!("--set {}", values.replace(' ', ","))] {
            for backend in support::cpu_backends() {
                let run = |precision| {
                    desk.run(&format!("eval --backend {backend} {flags} --precision {precision}"), &[formula]).fine()
                };
                let (narrow, wide) = (run("f32"), run("f64"));
                assert_eq!(
                    (warnings(&narrow), warnings(&wide)),
                    (usize::from(verdict == "warn"), 0),
                    "{formula}: {narrow:?}"
                );
                let [found, expected] =
                    [wide.out.lines().last().unwrap(), expected].map(|text| text.parse::<f64>().unwrap());
                let is_right =
                    (found - expected).abs() <= 1e-6 * expected.abs() || (found.is_nan() && expected.is_nan());
                assert!(is_right, "{backend}: {formula} is {found}");
            }
        }
    }
}

#[test]
fn the_warning_names_the_output_a_row_both_values_and_the_remedy() {
    let ran = over("x*y", 3, |row| [[1.0, 1.0], [1e20, 1e20], [1e30, 1e30]][row as usize]);
    let expected = "warning: for `expr1` in row 3, float32 gives inf where float64 gives 1e40; use --precision f64\n\
                    note: `expr1` has 2 infinite among 3 results\n";
    assert_eq!(ran.err, expected);
    assert_eq!(
        over("log(x)", 1_500, |row| [row - 2.0; 2]).err,
        "note: `expr1` has 2 NaN and 1 infinite among 1,500 results\n"
    );
}

#[test]
fn real_differences_are_found_in_small_and_large_inputs() {
    let track = |row: f64| [48.137_154 + 1.3e-5 * row, 48.137_167 + 1.3e-5 * row];
    let ordinary_but =
        |special: f64, values: [f64; 2]| move |row: f64| if row == special { values } else { [2.0, 1.0] };
    let alarms = [
        over("(y - x)*111195", 500, track),
        over("(y - x)*111195", 300_000, |row| if row < 200_000.0 { [0.0, 1e-5] } else { track(row) }),
        over("x - y", 5_000, |row| [1.7e9 + row + 0.5, 1.7e9 + row]),
        over("x - y", 9_000, ordinary_but(8_765.0, [2_460_000.6, 2_460_000.5])),
        // An outlier hides nothing.
        over("x - y", 50, |row| if row == 7.0 { [1e12, 0.0] } else { [2_460_000.6, 2_460_000.5] }),
        over("x*x/y", 300_000, ordinary_but(234_567.0, [1e30, 1e30])),
        over("x*x/y", 300_000, ordinary_but(234_567.0, [1e-30, 1e-60])),
        over("exp(x)/(1 + exp(x))", 200, |row| [row; 2]),
        over("exp(-x)", 1, |_| [120.0; 2]),
    ];
    assert_eq!(alarms.each_ref().map(warnings), [1; 9]);
}

#[test]
fn zero_crossings_tails_and_random_data_raise_no_alarm() {
    let random = |row: f64| [0, 1].map(|column| support::random_fraction(2 * row as u64 + column));
    let quiet = [
        over("x - y", 300_000, random),
        over("sin(300*x)*exp(-9*y) + log(x + y)", 300_000, random),
        over("sin(pi*x)", 401, |row| [row / 10.0; 2]),
        over("sin(pi*x)", 1, |_| [1.0; 2]),
        over("x + y - 0.3", 1, |_| [0.1, 0.2]),
        over("exp(-x**2)", 2_001, |row| [row / 10.0 - 100.0; 2]),
        over("exp(-x)", 20, |row| [120.0 * row; 2]),
        over("log(1 + exp(-x))", 500, |row| [row / 10.0; 2]),
        over("1 - tanh(x)", 300_000, |row| [30.0 - row / 1e4; 2]),
    ];
    assert_eq!(quiet.map(|ran| ran.err), [""; 9]);
}

#[test]
fn float64_round_trips_through_csv_and_npy() {
    let values: Vec<_> =
        (0..5000).map(|k| f64::from_bits(support::random_bits(k))).chain([-0.0, 0.1, 1e15, 5e-324]).collect();
    let desk = Desk::new();
    desk.write("in.csv", values.iter().fold("x\n".to_owned(), |text, value| format!("{text}{value:e}\n")));
    desk.run("eval x --precision f64 --input in.csv --output out.npy", &[]).fine();
    let ran = desk.run("eval x --precision f64 --input out.npy", &[]).fine();
    assert_eq!(ran.rows().len(), values.len());
    assert!(ran.rows().iter().zip(values).all(|(row, value)| support::same_bits(row[0].parse().unwrap(), value)));
    assert_eq!(
        desk.run("eval x*y --precision f64 --set x=pi,y=1e-50 --grad y", &[]).fine().out,
        "3.1415926535897933e-50\n3.141592653589793\n"
    );
}

#[test]
fn the_benchmark_has_an_axis_of_precision() {
    let desk = Desk::new();
    let flags = "--debug --runs 2 --backends interpreter,ndarray --precision f32,f64 --mode value,gradient --csv r.csv --json r.json";
    let ran = desk.run(flags, &["--expr", "tiny = 1e-50*x", "--expr", "sin(x)"]).fine();
    assert!(ran.out.contains("What float64 costs") && ran.out.contains("U(0, 1)\nWarning: for sample"), "{}", ran.out);
    assert_eq!(warnings(&ran), 1);
    let csv = desk.read("r.csv");
    assert_eq!([",ok,", ",f32\n", ",f64\n"].map(|part| csv.matches(part).count()), [16, 8, 8]);
    for record in ["r.csv", "r.json"] {
        assert_eq!(desk.run("report --csv - --html r.html", &[record]).fine().out, csv);
    }
    desk.run("--debug --runs 1 --backends ndarray --expr x --range -1e308..1e308 --precision f64", &[]).fine();
    desk.run("--debug --expr x --range 0..1e60", &[]).refused("--precision f64");
}

#[test]
fn the_gpu_says_why_it_has_no_float64() {
    if support::available(Backend::Wgpu) {
        let ran = Desk::new().run("--gpu --debug --expr x --precision f64", &[]).fine();
        assert!(
            ran.out.contains("unsupported: wgpu cannot express float64: WGSL has only 32-bit floats"),
            "{}",
            ran.out
        );
        Desk::new().run("eval 1 --backend wgpu --precision f64", &[]).refused("WGSL has only");
        Desk::new().run("inspect x --emit wgsl --precision f64", &[]).refused("WGSL has only");
    }
}

#[test]
fn inspect_shows_float64_code() {
    let stages = [
        ("program", Backend::Ndarray, "3.141592653589793"),
        ("clif", Backend::Cranelift, "i64x2"),
        ("llvm", Backend::Llvm, "x double>"),
    ];
    for (stage, _, expected) in stages.into_iter().filter(|&(_, backend, _)| support::available(backend)) {
        assert!(
            Desk::new().run("inspect pi*sin(x) --precision f64 --emit", &[stage]).fine().out.contains(expected),
            "{stage}"
        );
    }
}
