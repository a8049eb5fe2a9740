//! Hashes of sums, fits and scores, so that no bit moves unseen when the order of their work changes.

use exprbench::ndarray::{Array1, Array2, ArrayD, Axis};
use exprbench::{Curves, Dataset, Element, FitLoss, Fitter, Kernel, Loss, Population, Reduction, View, Weights};

use crate::support::{hash, random_fraction};

/// Around the lanes of a leaf, a leaf, a tile and a thread's part.
const LENGTHS: [usize; 9] = [1, 31, 33, 100, 512, 513, 2_049, 9_001, 70_001];

/// Of both signs and of many sizes, so that any other order of additions rounds differently.
fn term(index: usize) -> f64 {
    (random_fraction(2 * index as u64) - 0.4) * f64::from(1 << (random_fraction(2 * index as u64 + 1) * 20.0) as u32)
}

fn sums<T: Element + Copy>(round: fn(f64) -> T) -> [(&'static str, u64); 2] {
    let kernel = Kernel::builder().formula("x*y + sin(x)").formula("1 + y/1e9").build_as::<T>().unwrap();
    let of_columns = LENGTHS.into_iter().flat_map(|len| {
        let rows = Array2::from_shape_fn((len, 2), |(row, column)| round(term(2 * row + column)));
        [kernel.sum(&rows).unwrap(), kernel.mean(&rows).unwrap()].into_iter().flatten()
    });
    let shapes: [&[usize]; 7] = [&[9_001], &[700, 3], &[3, 700], &[40, 33], &[600, 40], &[5, 130, 7], &[3, 20, 530]];
    let mut of_arrays = Vec::new();
    for shape in shapes {
        let filled = |shape: &[usize]| {
            let terms = (0..shape.iter().product()).map(|index| round(term(index)));
            ArrayD::from_shape_vec(shape, terms.collect()).unwrap()
        };
        let (x, y) = (filled(&shape[shape.len() - 1..]), filled(shape));
        let inputs = [View::from(&x), View::from(&y)];
        for chosen in 1..1 << shape.len() {
            let axes = Vec::from_iter((0..shape.len()).filter(|axis| chosen >> axis & 1 == 1));
            for reduction in [Reduction::Sum, Reduction::Mean, Reduction::Product] {
                of_arrays
                    .extend(kernel.broadcast(&inputs).unwrap().reduce(reduction, &axes).unwrap().into_iter().flatten());
            }
        }
    }
    [("sums of columns", hash(of_columns)), ("reductions of arrays", hash(of_arrays))]
}

/// A decay with noise, which is positive.
fn decay(len: usize, seed: usize) -> [Array1<f64>; 2] {
    let x = Array1::from_shape_fn(len, |row| 4.0 * row as f64 / len as f64);
    let clean = Kernel::builder().formula("30*exp(-1.3*x) + 5").build_as::<f64>().unwrap().eval([&x]).unwrap();
    [x, clean + Array1::from_shape_fn(len, |row| random_fraction((seed * len + row) as u64))]
}

fn fitter() -> Fitter {
    Fitter::new("a*exp(-k*x) + c").start([("a", 20.0), ("k", 1.0), ("c", 3.0)])
}

fn models<T: Element + Copy>(round: fn(f64) -> T) -> [(&'static str, u64); 3] {
    let (mut linear, mut counts, mut scores) = (Vec::new(), Vec::new(), Vec::new());
    let population = Population::<T>::new(["x"], ["30*exp(-x)", "35/(1 + x)", "log(x - 1)"]).unwrap();
    for len in [31, 513, 9_001] {
        let [x, y] = decay(len, 0).map(|column| column.mapv(round));
        for data in [Dataset::new([("x", &x)], &y).unwrap(), Dataset::weighted([("x", &x)], &y, &y).unwrap()] {
            let fit = fitter().fit(&data).unwrap();
            linear.extend([fit.values(), fit.errors(), &[fit.mse()]].concat());
            scores.extend(
                [Loss::Squared, Loss::Absolute].into_iter().flat_map(|loss| population.score(&data, loss).unwrap()),
            );
            scores.extend(population.score_scaled(&data, Loss::Squared).unwrap().iter().map(|scaled| scaled.loss));
        }
        let data = Dataset::new([("x", &x)], &y).unwrap();
        counts.extend(fitter().loss(FitLoss::Poisson, 1.0).fit(&data).unwrap().values());
    }
    [("fits by products", hash(linear)), ("fits by QR", hash::<f64>(counts)), ("scores", hash(scores))]
}

fn many_fits() -> u64 {
    let mut targets = Array2::zeros((37, 0));
    (0..40).for_each(|curve| targets.push(Axis(1), decay(37, curve)[1].view()).unwrap());
    let x = decay(37, 0)[0].clone().insert_axis(Axis(1));
    let curves = Curves::new([("x", View::from(&x))], (&targets).into(), Weights::Equal, &[0]).unwrap();
    let fits = fitter().fit_each(&curves).unwrap();
    hash(["a", "k", "c"].into_iter().flat_map(|name| fits.values(name).unwrap().to_owned()))
}

fn listed(precision: &str, hashes: impl IntoIterator<Item = (&'static str, u64)>) -> String {
    hashes.into_iter().map(|(name, hash)| format!("{hash:016x} {name} in {precision}\n")).collect()
}

#[test]
fn bits_of_sums() {
    insta::assert_snapshot!(listed("float32", sums(|value| value as f32)) + &listed("float64", sums(|value| value)));
}

#[test]
fn bits_of_fits_and_scores() {
    let double = models(|value| value).into_iter().chain([("many fits", many_fits())]);
    insta::assert_snapshot!(listed("float32", models(|value| value as f32)) + &listed("float64", double));
}
