//! Fits a damped oscillation to noisy data, and prints each parameter with its standard error.
//!
//! Run it with `cargo run --release --example fit`.

use exprbench::ndarray::Array1;
use exprbench::{Dataset, Fit, Fitter, Kernel, Result};

fn fit() -> Result<Fit> {
    let t = Array1::linspace(0.0, 4.0, 2_000);
    let truth = Kernel::builder().formula("2.5*exp(-0.7*t)*cos(3*t) + 0.4 + 0.05*sin(1e6*t**2)").build_as::<f64>()?;
    let data = Dataset::new([("t", &t)], &truth.eval([&t])?)?;
    Fitter::new("a*exp(-b*t)*cos(w*t) + c").start([("w", 2.5)]).fit(&data)
}

fn main() -> Result<()> {
    let fit = fit()?;
    for ((name, value), error) in fit.parameters().iter().zip(fit.values()).zip(fit.errors()) {
        println!("{name} = {value:.4} ± {error:.4}");
    }
    println!("{}: {}", fit.stop(), fit.formula());
    Ok(())
}

#[test]
fn recovers_the_parameters() {
    let fit = fit().unwrap();
    let mut misses = fit.values().iter().zip([2.5, 0.7, 0.4, 3.0]).map(|(found, truth)| (found - truth).abs());
    assert!(fit.converged() && fit.errors().iter().all(|error| misses.next().unwrap() < 4.0 * error), "{fit:?}");
}
