//! A kernel density estimate: every point against every sample, with no array of the pairs.

use exprbench::Kernel;
use exprbench::ndarray::{Array1, Axis};

fn main() -> exprbench::Result<()> {
    let builder = Kernel::builder().formula("exp(-((x - sample)/h)**2/2)/(h*sqrt(2*pi))").variables(["x", "sample"]);
    let kernel = builder.parameters(["h"]).parameter_values([0.25]).build_as::<f64>()?;
    // Any type of number will do, and is converted on the way.
    let samples = Array1::from_iter((0..20_000_u32).map(|k| (k * k % 7) as u8));
    let points = Array1::linspace(-2.0, 6.0, 801);

    let inputs = [points.view().insert_axis(Axis(1)).into(), samples.view().into()];
    let density = kernel.broadcast(&inputs)?.mean(&[1])?.remove(0);
    for (point, density) in points.iter().zip(&density).step_by(50) {
        println!("{point:5.1} {}", "#".repeat((100.0 * density) as usize));
    }
    assert!((density.sum() * 0.01 - 1.0).abs() < 1e-9, "a density's area is 1");
    Ok(())
}

#[test]
fn it_runs() -> exprbench::Result<()> {
    main()
}
