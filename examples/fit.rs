//! Fits a formula's literals to noisy data, by gradient descent with momentum.
//!
//! Run it with `cargo run --release --example fit`.

use exprbench::ndarray::{Array1, Axis, s};
use exprbench::{Formula, Kernel, Result};

const SAMPLES: usize = 2_000;

fn fit() -> Result<(Formula, Vec<f32>)> {
    let t = Array1::linspace(0.0, 4.0, SAMPLES);
    let observed = Kernel::new("2.5*exp(-0.7*t) + 0.4 + 0.05*sin(1e6*t**2)")?.eval([&t])?;

    let guess = Formula::parse("1*exp(-1*t) + 0")?.lift_literals();
    let kernel = Kernel::builder()
        .formula(guess.formula())
        .parameters(guess.parameters())
        .gradient(guess.parameters())
        .build()?;

    let mut values = guess.values().to_vec();
    let mut velocity = Array1::<f32>::zeros(values.len());
    for _ in 0..1_000 {
        // Column 0 is the formula's value; the others are its derivatives.
        let outputs = kernel.with_parameters(&values).eval_all([&t])?;
        let residuals = &outputs.index_axis(Axis(1), 0) - &observed;
        let slope = residuals.dot(&outputs.slice(s![.., 1..])) / SAMPLES as f32;
        velocity = 0.9 * velocity - 0.05 * slope;
        values.iter_mut().zip(&velocity).for_each(|(value, step)| *value += step);
    }
    Ok((guess.with_values(&values)?, values))
}

fn main() -> Result<()> {
    println!("{}", fit()?.0);
    Ok(())
}

#[test]
fn recovers_the_parameters() {
    let (formula, values) = fit().unwrap();
    assert!(values.iter().zip([2.5, -0.7, 0.4]).all(|(found, truth)| (found - truth).abs() < 0.02), "{formula}");
}
