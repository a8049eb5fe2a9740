//! Hashes of the results, so that no bit moves unseen. A change that means to move some updates the
//! snapshot, and sweeps those functions again.

use exprbench::Kernel;
use exprbench::ndarray::Array2;

use crate::cases::CASES;
use crate::support::{self, hash};
use crate::{builder, quick_points};

/// Of the values and gradients of all the formulas in a file.
fn file_hash(text: &str) -> u64 {
    let names: Vec<_> = (1..=10).map(|number| format!("x{number}")).collect();
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let formulas = lines.map(|line| line.split_once(" = ").map_or(line, |(_, formula)| formula));
    let builder = formulas.fold(Kernel::builder().variables(&names).gradient(&names), |all, text| all.formula(text));
    let inputs = Array2::from_shape_fn((500, 10), |(row, column)| {
        support::random_unit((10 * row + column) as u64) - if row % 2 == 0 { 0.0 } else { 0.5 }
    });
    hash(builder.build().unwrap().eval_all(inputs).unwrap())
}

#[test]
fn float32_bits() {
    let functions = CASES.iter().map(|case| {
        let (xs, ys): (Vec<_>, Vec<_>) = quick_points(case).into_iter().unzip();
        (case.formula, hash(builder(case).build().unwrap().eval_all([xs, ys]).unwrap()))
    });
    let files = [("tsang", include_str!("../../equations/tsang.txt")), ("sympy", include_str!("../data/sympy.txt"))];
    let hashes = functions.chain(files.map(|(name, text)| (name, file_hash(text))));
    insta::assert_snapshot!(hashes.map(|(name, hash)| format!("{hash:016x} {name}\n")).collect::<String>());
}
