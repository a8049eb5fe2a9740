//! Symbolic regression's load: many different formulas, each parsed and run once, with `auto`.
//!
//! Prints the seconds for all of them. With `FORMULAS` set, writes them to that file for a peer.

mod support;

use std::hint::black_box;
use std::time::Instant;

use exprbench::Kernel;
use support::{columns, random_bits};

const FORMULAS: usize = 10_000;
const NODES: u64 = 30;
const SAMPLES: usize = 1_000;
const VARIABLES: [&str; 5] = ["x0", "x1", "x2", "x3", "x4"];

/// Valid in Python too. A leaf is a constant only on the right of an operator, so nothing folds.
fn formula(nodes: u64, random: &mut impl FnMut(u64) -> u64) -> String {
    match nodes {
        1 => VARIABLES[random(5) as usize].into(),
        _ if nodes == 2 || random(4) == 0 => {
            format!(
                "{}({})",
                ["sin", "cos", "exp", "log", "sqrt", "abs", "tanh"][random(7) as usize],
                formula(nodes - 1, random)
            )
        }
        _ => {
            let right = 1 + random(nodes - 2);
            let (left, operator) = (formula(nodes - 1 - right, random), ["+", "-", "*", "/"][random(4) as usize]);
            let is_constant = right == 1 && random(2) == 0;
            let right =
                if is_constant { format!("{}", (1 + random(500)) as f64 / 100.0) } else { formula(right, random) };
            format!("({left} {operator} {right})")
        }
    }
}

fn main() {
    let mut draws = 0..;
    let mut random = |below| random_bits(draws.next().unwrap()) % below;
    let formulas: Vec<_> = (0..FORMULAS).map(|_| formula(NODES, &mut random)).collect();
    if let Some(path) = std::env::var_os("FORMULAS") {
        std::fs::write(path, formulas.join("\n")).unwrap();
    }
    let inputs: Vec<_> = VARIABLES.into_iter().zip(columns(VARIABLES.len(), SAMPLES)).collect();
    let time = |_| {
        let start = Instant::now();
        formulas.iter().for_each(|text| _ = black_box(Kernel::new(text).unwrap().eval(&inputs).unwrap()));
        start.elapsed()
    };
    println!("{}", (0..3).map(time).min().unwrap().as_secs_f64());
}
