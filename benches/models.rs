//! Sums beside `eval_into`, a large fit, and populations.
//!
//! `FORMULAS` names a file of `name = formula` lines in X1 to X5, to use in place of the random ones.

mod support;

use std::hint::black_box;

use exprbench::ndarray::Array1;
use exprbench::{Backend, Dataset, Element, Fitter, Formula, Kernel, Loss, Operator, Population, Symbol};
use support::{columns, equations, fastest, random_formulas, widened};

const VARIABLES: [&str; 5] = ["X1", "X2", "X3", "X4", "X5"];

fn sums<T: Element + From<f32>>(backend: Backend) {
    let ratio = |samples: usize| {
        let inputs = widened::<T>(columns(10, samples));
        let mut output = Array1::from(inputs[0].clone());
        let log_ratio = |text: &&str| {
            let kernel = Kernel::builder().formula(text).backend(backend).build_as::<T>().unwrap();
            let (inputs, mut times) = (&inputs[..kernel.variables().len()], [f64::INFINITY; 2]);
            for _ in 0..5 {
                let tries = (2_000_000 / samples).clamp(2, 200);
                times[0] = times[0].min(fastest(tries, || _ = black_box(kernel.sum(inputs).unwrap())));
                times[1] = times[1].min(fastest(tries, || kernel.eval_into(inputs, &mut output).unwrap()));
            }
            (times[0] / times[1]).ln()
        };
        format!(" {:.2} |", (equations().iter().map(log_ratio).sum::<f64>() / equations().len() as f64).exp())
    };
    println!(
        "| `{backend}`, {} |{}",
        std::any::type_name::<T>(),
        [1_000, 10_000, 100_000, 1_000_000, 4_000_000].map(ratio).concat()
    );
}

fn large_fit() {
    let t = Array1::linspace(0.0, 4.0, 1_000_000);
    let truth =
        Kernel::builder().formula("2.5*exp(-0.7*t)*cos(3*t + 0.5) + 0.4 + 0.05*sin(1e9*t**2)").build_as::<f64>();
    let y = truth.unwrap().eval([&t]).unwrap();
    let start = [("a", 1.0), ("b", 1.0), ("w", 2.5), ("p", 1.0), ("c", 1.0)];
    let fitter = Fitter::new("a*exp(-b*t)*cos(w*t + p) + c").start(start);
    let fit = || fitter.fit(&Dataset::new([("t", &t)], &y).unwrap()).unwrap();
    let time = fastest(5, || assert!(fit().converged()));
    println!("\nFive parameters on 1,000,000 rows: {:.1} ms, {} steps\n", time / 1e3, fit().steps());
}

/// Of a formula in which every operation has its own parentheses.
fn postfix(text: &str) -> Vec<Symbol<'_>> {
    let (mut symbols, mut waiting) = (Vec::new(), Vec::new());
    for piece in text.split_inclusive(['(', ')', ' ']) {
        let word = piece.trim_end_matches(['(', ')', ' ']);
        match (word, word.parse()) {
            _ if piece.ends_with('(') => waiting.push((!word.is_empty()).then(|| Operator::new(word, 1).unwrap())),
            ("+" | "-" | "*" | "/", _) => *waiting.last_mut().unwrap() = Operator::new(word, 2).ok(),
            ("", _) => {}
            (_, number) => symbols.push(number.map_or(Symbol::Name(word), Symbol::Number)),
        }
        if piece.ends_with(')') {
            symbols.extend(waiting.pop().unwrap().map(Symbol::Apply));
        }
    }
    symbols
}

fn dataset(rows: usize) -> Dataset<f32> {
    let inputs: Vec<Vec<_>> =
        columns(5, rows).iter().map(|all| all.iter().map(|unit| 0.5 + 1.5 * unit).collect()).collect();
    let target = Kernel::new("2.5*exp(-1.3*x) + 0.7*sin(y)").unwrap().eval(&inputs[..2]).unwrap();
    Dataset::new(VARIABLES.into_iter().zip(inputs).collect::<Vec<_>>(), &target).unwrap()
}

fn populations(texts: &[String], rows: usize, threads: usize) {
    let (data, trees) = (dataset(rows), texts.iter().map(|text| postfix(text)).collect::<Vec<_>>());
    let score = |population: &Population<f32>| black_box(population.score(&data, Loss::Squared).unwrap());
    let build = |texts: &[String]| Population::with_threads(VARIABLES, texts, threads).unwrap();
    let from_text = fastest(7, || drop(score(&build(texts))));
    let from_trees = fastest(7, || {
        let formulas = trees.iter().map(|tree| Formula::from_postfix(tree.iter().copied()).unwrap());
        score(&Population::with_threads(VARIABLES, formulas, threads).unwrap());
    });
    let built = build(texts);
    let again = fastest(5, || drop(score(&built)));

    // A factor for each use of a variable, as Operon fits them.
    let finite = texts.iter().zip(score(&built)).filter(|(_, loss)| *loss < 1e30);
    let factored: Vec<_> = finite
        .take(100)
        .map(|(text, _)| VARIABLES.iter().fold(text.clone(), |text, name| text.replace(name, &format!("(1.0*{name})"))))
        .collect();
    let fit = fastest(3, || drop(build(&factored).fit(&data, 10).unwrap())) / factored.len() as f64;
    let [from_text, from_trees, again] = [from_text, from_trees, again].map(|all| all / texts.len() as f64);
    println!("| {rows} | {threads} | {from_text:.1} | {from_trees:.1} | {again:.2} | {fit:.0} |");
}

fn main() {
    println!(
        "| a sum's time over `eval_into`'s | 1,000 | 10,000 | 100,000 | 1,000,000 | 4,000,000 |\n|---|--:|--:|--:|--:|--:|"
    );
    for backend in [Backend::Auto, Backend::Ndarray] {
        sums::<f32>(backend);
        sums::<f64>(backend);
    }
    large_fit();

    let random = |count| {
        random_formulas(30).take(count).map(|text| text.replace('x', "X").replace("eXp", "exp").replace("X0", "X5"))
    };
    let texts: Vec<String> = match std::env::var("FORMULAS") {
        Ok(path) => std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .filter_map(|line| Some(line.split_once(" = ")?.1.into()))
            .collect(),
        Err(_) => random(1_000).collect(),
    };
    println!(
        "| rows | threads | µs a formula: from text | from a tree | scored again | ten steps of a fit |\n|--:|--:|--:|--:|--:|--:|"
    );
    for (rows, threads) in [(1_000, 1), (10_000, 1), (1_000, 2), (10_000, 2)] {
        populations(&texts, rows, threads);
    }
    let (many, data) = (random(1_000_000).collect::<Vec<_>>(), dataset(1_000));
    let [tenth, all] = [100_000, 1_000_000].map(|count| {
        fastest(2, || drop(Population::new(VARIABLES, &many[..count]).unwrap().score(&data, Loss::Squared)))
    });
    println!("\n100,000 formulas: {:.2} s; 1,000,000: {:.2} s", tenth / 1e6, all / 1e6);
}
