//! A program written against what e4eb56d added to the public interface: arrays, fits, populations and saving. Never
//! edit this file: if it stops compiling or passing, so do users' programs.

use exprbench::ndarray::{Array1, Array2, ArrayD, Axis, arr1, arr2};
use exprbench::num_complex::Complex;
use exprbench::{
    Backend, Curves, Dataset, Dtype, Ending, Estimate, Fit, FitLoss, Fits, Fitter, Kernel, Loss, Population, Reduction,
    Result, SavedKernel, Scaled, Setting, Stop, View, ViewMut, Weights,
};

fn is_near(found: f64, expected: f64) -> bool {
    (found - expected).abs() < 1e-7
}

fn flat<T: Copy>(array: &ArrayD<T>) -> Vec<T> {
    array.iter().copied().collect()
}

#[test]
fn float64_and_sums() -> Result<()> {
    let kernel: Kernel<f64> = Kernel::builder().formula("k*x").parameters(["k"]).gradient(["k"]).build_as()?;
    let call = kernel.with_parameters(&[2.0]);
    assert_eq!(call.sum([[1.0, 3.0]])?.to_vec(), [8.0, 4.0]);
    assert_eq!(call.mean([[1.0, 3.0]])?.to_vec(), [4.0, 2.0]);
    Ok(())
}

#[test]
fn arrays_of_any_shape_and_type() -> Result<()> {
    let (kernel, x, y) = (Kernel::new("x*y")?, arr1(&[1.0_f32, 2.0]), arr1(&[1_u16, 2, 3]));
    let inputs: [View; 2] = [x.view().insert_axis(Axis(1)).into(), (&y).into()];
    let grid = kernel.broadcast(&inputs)?.stop_when(&|| false);
    assert_eq!((grid.shape(), Vec::<Dtype>::from_iter(grid.dtypes()).len()), (&[2, 3][..], 1));
    assert_eq!(flat(&grid.eval()?), [1.0, 2.0, 3.0, 2.0, 4.0, 6.0]);
    assert_eq!(grid.eval_all()?, [grid.eval()?]);
    let reduced = [grid.sum(&[1])?, grid.mean(&[1])?, grid.min(&[1])?, grid.max(&[1])?];
    assert_eq!(reduced.map(|outputs| flat(&outputs[0])), [[6.0, 12.0], [2.0, 4.0], [1.0, 2.0], [3.0, 6.0]]);
    assert_eq!(flat(&grid.reduce(Reduction::Sum, &[0, 1])?[0]), [18.0]);

    let mut whole = Array2::<i32>::zeros((2, 3));
    grid.eval_into(&mut [ViewMut::from(&mut whole)])?;
    assert_eq!(whole, arr2(&[[1, 2, 3], [2, 4, 6]]));
    Ok(())
}

#[test]
fn complex_arrays() -> Result<()> {
    let (kernel, z) = (Kernel::new("z*z")?, arr1(&[Complex::new(1.0_f32, 2.0), Complex::new(0.0, 1.0)]));
    let inputs = [View::from(&z)];
    let squares = kernel.broadcast(&inputs)?;
    assert_eq!(flat(&squares.eval_complex()?[0]), [Complex::new(-3.0, 4.0), Complex::new(-1.0, 0.0)]);
    assert_eq!(flat(&squares.sum_complex(&[0])?[0]), [Complex::new(-4.0, 4.0)]);
    Ok(())
}

#[test]
fn a_fit() -> Result<()> {
    let data = Dataset::new([("x", [0.0, 1.0, 2.0, 3.0])], &[1.1, 2.9, 4.9, 7.1])?;
    assert_eq!((data.variables(), data.rows(), data.dropped()), (&["x".to_owned()][..], 4, 0));
    let fitter = Fitter::new("a*x + b + c").start([("a", 1.0)]).fixed([("c", 0.0)]).bounds([("b", -5.0..=5.0)]);
    let fitter = fitter.absolute_sigma(false).most_steps(100).threads(1);
    let fit: Fit = fitter.fit(&data)?;
    assert!(fit.converged() && matches!(fit.stop(), Stop::Converged) && fit.steps() > 0);
    assert_eq!(fit.parameters(), ["a", "b", "c"]);
    assert_eq!((fit.dof(), fit.is_fixed(2), fit.at_bound()[1]), (2, true, false));
    assert!(is_near(fit.values()[0], 2.0) && is_near(fit.values()[1], 1.0));
    assert!(is_near(fit.chi2(), 0.04) && is_near(fit.mse(), 0.01) && fit.r2() > 0.99 && fit.aic().is_finite());
    let Estimate { value, error, .. } = fit.estimates().next().unwrap();
    assert!(value == fit.values()[0] && error == fit.errors()[0] && is_near(error, 0.004_f64.sqrt()));
    assert!(is_near(fit.covariance()[[0, 0]], 0.004) && is_near(fit.correlation()[[0, 0]], 1.0));
    assert!(fit.residuals(&data)?.iter().all(|residual| is_near(residual.abs(), 0.1)));
    let [low, high] = fit.interval(&data, 0.95)?[0];
    assert!(low < 1.8 && high > 2.2);
    assert!(is_near(fit.kernel().build_as::<f64>()?.eval_point(&[10.0])?, 21.0));
    assert!(is_near(fitter.loss(FitLoss::Huber, 0.5).fit(&data)?.values()[0], 2.0));
    Ok(())
}

#[test]
fn many_fits() -> Result<()> {
    let (x, y) = (Array1::from(vec![1.0, 2.0, 3.0]), arr2(&[[2.0, 4.0, 6.0], [3.0, 6.0, 9.0]]));
    let starts = arr1(&[1.0, 4.0]);
    let curves = Curves::new([("x", (&x).into())], (&y).into(), Weights::Equal, &[1])?;
    let fits: Fits = Fitter::new("a*x").fit_each(&curves.with(Setting::Start, "a", (&starts).into())?)?;
    assert!(fits.values("a").unwrap().iter().zip([2.0, 3.0]).all(|(&found, right)| is_near(found, right)));
    assert!(fits.errors("a").is_some() && fits.values("b").is_none() && fits.parameters() == ["a"]);
    assert!(fits.mse().iter().chain(fits.chi2()).all(|&sum| is_near(sum, 0.0)));
    assert_eq!((flat(&fits.dof()), flat(&fits.converged())), (vec![2, 2], vec![true, true]));
    assert_eq!(flat(&fits.endings()), [Ending::Converged; 2]);
    Ok(())
}

#[test]
fn a_population() -> Result<()> {
    let data = Dataset::<f32>::new([("x", [1.0, 2.0, 3.0])], &[2.0, 4.0, 6.0])?;
    let mut population = Population::new(data.variables(), ["x", "1.5*x", "x +"])?;
    assert_eq!(population.score(&data, Loss::Absolute)?, [2.0, 1.0, f64::INFINITY]);
    let Scaled { slope, loss, .. } = population.score_scaled(&data, Loss::Squared)?[0];
    assert!(is_near(slope, 2.0) && is_near(loss, 0.0));
    assert_eq!(Vec::from_iter(population.errors().map(|(index, _)| index)), [2]);
    assert!(population.fit(&data, 10)?[1] < 1e-9 && population.formulas().len() == 3);
    Ok(())
}

#[test]
fn saving() -> Result<()> {
    let builder = Kernel::builder().formula("k*x**2").parameters(["k"]).parameter_values([3.0]);
    let kernel = builder.build_as::<f64>()?;
    assert_eq!(Kernel::<f64>::from_bytes(&kernel.to_bytes()?)?.eval_point(&[2.0])?, 12.0);
    let saved = SavedKernel::from_bytes(&kernel.with_parameters(&[5.0]).to_bytes()?)?;
    assert!(saved.is_float64() && saved.variables() == ["x"] && saved.parameters() == ["k"]);
    assert_eq!(saved.parameter_values(), [5.0]);
    assert_eq!(saved.builder()?.gradient(["x"]).build()?.outputs().len(), 2);
    assert_eq!(saved.backend(Backend::Interpreter).threads(1).build_as::<f32>()?.eval_point(&[2.0])?, 20.0);
    Ok(())
}
