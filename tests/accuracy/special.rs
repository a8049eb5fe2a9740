//! The special functions against mpmath. `SPECIAL` names a longer file of its values.

use exprbench::Kernel;

#[test]
fn each_is_within_its_documented_error() {
    let longer = std::env::var("SPECIAL").map(|path| std::fs::read_to_string(path).unwrap());
    let text = longer.as_deref().unwrap_or(include_str!("../data/special.tsv"));
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split('\t').collect()).collect();
    for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
        let (formula, mut worst) = (rows[0][0], 0.0_f64);
        let (wide, narrow) =
            (Kernel::builder().formula(formula).build_as::<f64>().unwrap(), Kernel::new(formula).unwrap());
        // Near one of their zeros, these are judged by their size around it.
        let has_zeros = ["besselj", "bessely", "loggamma"].iter().any(|name| formula.starts_with(name));
        for row in rows {
            let [x, expected] = [row[1], row[2]].map(|cell| cell.parse::<f64>().unwrap());
            let error = (wide.eval_point(&[x]).unwrap() - expected).abs()
                / expected.abs().max(if has_zeros { 0.1 } else { 0.0 });
            assert!(error < 1e-14, "{formula} at {x}: {error:e}");
            worst = worst.max(error);
            let rounded = wide.eval_point(&[(x as f32).into()]).unwrap() as f32;
            assert!(crate::support::same_bits(narrow.eval_point(&[x as f32]).unwrap(), rounded));
        }
        println!("| `{formula}` | {worst:.0e} |");
    }
}
