//! Arrays that broadcast, in every layout and type, against the same samples as plain columns.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use exprbench::ndarray::{Array, Array1, ArrayD, Axis, IxDyn, Slice, arr0, arr1, arr2, s};
use exprbench::{Backend, Element, ErrorKind, Kernel, Reduction, View, ViewMut};

use crate::support::{self, Dice, same_bits};

const FORMULAS: [&str; 5] = [
    "x - 2*y + z",
    "sin(x)*cos(y)*exp(z/9) + sqrt(abs(x*z)) + 2**y",
    "where(x > y, log(1 + x*x), z**7)/(2 + tanh(y))",
    "y",
    "besselj(0, x) + 3",
];

impl Dice {
    /// An array with these values, whose axes lie in any order, direction and spacing.
    fn laid_out<E: Clone + Default>(&mut self, values: &ArrayD<E>) -> ArrayD<E> {
        let mut order = Vec::from_iter(0..values.ndim());
        (1..order.len()).for_each(|last| order.swap(last, self.below(last + 1)));
        let steps: Vec<isize> = order.iter().map(|_| self.pick(&[1, 1, 1, 1, -1, 2])).collect();
        let lengths = Vec::from_iter(order.iter().map(|&axis| values.shape()[axis] * steps[axis].unsigned_abs()));
        let inverse = Vec::from_iter((0..order.len()).filter_map(|axis| order.iter().position(|&own| own == axis)));
        let mut array = ArrayD::default(lengths).permuted_axes(inverse);
        array.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[axis.axis.index()]));
        array.assign(values);
        array
    }

    /// Small whole numbers, which every type holds, in a shape that broadcasts to this one.
    fn values(&mut self, shape: &[usize]) -> ArrayD<f64> {
        let lacking = self.pick(&[0, 0, 0, 1]).min(shape.len());
        let own = Vec::from_iter(shape[lacking..].iter().map(|&length| self.pick(&[1, length, length])));
        ArrayD::from_shape_simple_fn(own, || self.below(12) as f64)
    }

    fn stored(&mut self, values: &ArrayD<f64>) -> Stored {
        // A float64 scalar would be computed with in float64.
        match self.below(if values.ndim() == 0 { 3 } else { 5 }) {
            0 => Stored::Byte(self.laid_out(&values.mapv(|value| value as u8))),
            1 => Stored::Long(self.laid_out(&values.mapv(|value| value as i64))),
            2 | 3 => Stored::Single(self.laid_out(&values.mapv(|value| value as f32))),
            _ => Stored::Double(self.laid_out(values)),
        }
    }
}

enum Stored {
    Byte(ArrayD<u8>),
    Long(ArrayD<i64>),
    Single(ArrayD<f32>),
    Double(ArrayD<f64>),
}

impl Stored {
    fn view(&self) -> View<'_> {
        match self {
            Self::Byte(array) => array.into(),
            Self::Long(array) => array.into(),
            Self::Single(array) => array.into(),
            Self::Double(array) => array.into(),
        }
    }
}

fn kernel<T: Element>(formula: &str, backend: Backend, threads: usize) -> Kernel<T> {
    let builder = Kernel::builder().formula(formula).variables(["x", "y"]).parameters(["z"]).gradient(["x"]);
    builder.backend(backend).threads(threads).build_as().unwrap()
}

fn check_case<T: Element + Copy + Default + Into<f64>>(seed: u64, backends: &[Backend], from: fn(f64) -> T) {
    let mut dice = Dice::new(seed);
    let (formula, room) = (dice.pick(&FORMULAS), dice.pick(&[300, 20_000, 20_000, 200_000]));
    let shape = dice.shape(room);
    let values = [0; 3].map(|_| dice.values(&shape));
    let [first, second] = [0; 2].map(|_| values.each_ref().map(|values| dice.stored(values)));
    let [first, second] = [&first, &second].map(|stored| stored.each_ref().map(Stored::view));
    let (one, other) = (kernel::<T>(formula, dice.pick(backends), 1), kernel::<T>(formula, Backend::Auto, 3));
    let (one, other) = (one.broadcast(&first).unwrap(), other.broadcast(&second).unwrap());
    let (shape, context) = (one.shape(), format!("seed {seed}: {formula} on {:?}", one.shape()));

    let columns =
        values.each_ref().map(|own| Array1::from_iter(own.broadcast(shape).unwrap().iter().copied().map(from)));
    let plain = Kernel::builder().formula(formula).variables(["x", "y", "z"]).gradient(["x"]).build_as::<T>().unwrap();
    let plain = plain.eval_all(&columns).unwrap();
    let mut outputs = [0; 2].map(|_| dice.laid_out(&ArrayD::<f64>::zeros(shape)));
    other.eval_into(&mut outputs.each_mut().map(ViewMut::from)).unwrap();
    for ((new, given), expected) in one.eval_all().unwrap().iter().zip(&outputs).zip(plain.columns()) {
        assert!(new.iter().zip(expected).all(|(&found, &expected)| same_bits(found, expected)), "{context}");
        assert!(given.iter().zip(expected).all(|(&found, &expected)| same_bits(found, expected.into())), "{context}");
    }

    let axes = Vec::from_iter((0..shape.len()).filter(|_| dice.below(3) > 0));
    let reductions = [Reduction::Sum, Reduction::Sum, Reduction::Mean, Reduction::Min, Reduction::Max];
    let reduction = dice.pick(&reductions);
    let along = |values: &ArrayD<f64>, start, combine: fn(f64, f64) -> f64| {
        axes.iter().rev().fold(values.clone(), |rest, &axis| rest.fold_axis(Axis(axis), start, |&a, &b| combine(a, b)))
    };
    let (found, again) = (one.reduce(reduction, &axes).unwrap(), other.reduce(reduction, &axes).unwrap());
    assert!(found[0].iter().zip(&again[0]).all(|(&a, &b)| same_bits(a, b)), "{context}, {reduction:?} of {axes:?}");
    let count = axes.iter().map(|&axis| shape[axis]).product::<usize>() as f64;
    let expected = match reduction {
        Reduction::Min => along(&outputs[0], f64::INFINITY, f64::min),
        Reduction::Max => along(&outputs[0], f64::NEG_INFINITY, f64::max),
        _ => along(&outputs[0], 0.0, |a, b| a + b) / if reduction == Reduction::Mean { count } else { 1.0 },
    };
    let scale = along(&outputs[0].mapv(f64::abs), 0.0, |a, b| a + b);
    assert_eq!(found[0].shape(), expected.shape());
    let is_close = |((found, expected), scale): ((&f64, &f64), &f64)| (found - expected).abs() <= 1e-11 * scale;
    assert!(found[0].iter().zip(&expected).zip(&scale).all(is_close), "{context}, {reduction:?} of {axes:?}");
}

#[test]
fn no_bit_depends_on_shapes_types_layouts_backends_or_threads() {
    let backends = support::cpu_backends();
    for seed in 0..500 {
        check_case::<f32>(2 * seed, &backends, |value| value as f32);
        check_case::<f64>(2 * seed + 1, &backends, |value| value);
    }
}

#[test]
fn a_grid_with_more_hoisted_terms_than_a_block_holds() {
    let kernel = Kernel::builder().formula("sin(x)*y + cos(x)").build_as::<f64>().unwrap();
    let (x, y) = (Array::linspace(0.0, 9.0, 700_001), arr2(&[[1.0], [2.0], [-3.0]]));
    let inputs = [(&x).into(), (&y).into()];
    let grid = kernel.broadcast(&inputs).unwrap();
    let (values, sums) = (grid.eval().unwrap(), grid.sum(&[1]).unwrap().remove(0));
    for (row, &y) in y.iter().enumerate() {
        let columns = [x.clone(), x.mapv(|_| y)];
        assert!(values.index_axis(Axis(0), row) == kernel.eval(&columns).unwrap().into_dyn());
        assert_eq!(sums[row], kernel.sum(&columns).unwrap()[0]);
    }
    let whole = grid.sum(&[0, 1]).unwrap()[0][IxDyn(&[])];
    assert!((whole - 3.0 * x.cos().sum()).abs() < 1e-6);
}

#[test]
fn rows_that_run_in_place_one_by_one_have_the_bits_of_columns() {
    let backends = support::cpu_backends();
    for (seed, shape) in [[1, 50, 100], [3, 23, 131], [2, 7, 1_000], [1, 700, 67]].into_iter().enumerate() {
        let mut dice = Dice::new(seed as u64);
        let mut random = |shape: [usize; 3]| Array::from_shape_simple_fn(shape, || dice.below(1_000) as f64 / 97.0);
        let [planes, rows, row] = shape;
        let (x, y, z) = (random([planes, rows, 1]), random([1, rows, 1]), random([planes, rows + 1, row + 3]));
        let (w, c) = (random([1, rows, 1]).mapv(|value| value as i16), random([1, 1, row]));
        let z = z.slice(s![.., 1.., 2..row + 2]);
        let inputs = [(&x).into(), (&y).into(), z.into(), (&w).into(), (&c).into()];
        let whole = [x.view(), y.view(), z, w.mapv(f64::from).view(), c.view()]
            .map(|array| array.broadcast(shape).unwrap().as_standard_layout().into_owned());
        let columns = whole.each_ref().map(View::from);
        for &backend in &backends {
            let builder = Kernel::builder().formula("(x - c)*(y - z)/(w + c + 1)").formula("c - z");
            let kernel = builder.variables(["x", "y", "z", "w", "c"]).backend(backend).build_as::<f64>().unwrap();
            let [found, expected] = [&inputs, &columns].map(|inputs| kernel.broadcast(inputs).unwrap());
            assert_eq!(found.eval_all(), expected.eval_all(), "{backend} on {shape:?}");
            for axes in [&[2][..], &[0, 2], &[1, 2], &[1]] {
                assert_eq!(found.sum(axes), expected.sum(axes), "{backend} along {axes:?} of {shape:?}");
            }
        }
    }
}

#[test]
fn float64_scalars_meet_in_float64_and_a_float32_one_does_not() {
    let kernel = Kernel::new("x*(y - z)").unwrap();
    let span = |late: View| kernel.broadcast(&[(&1_f32).into(), late, (&1.7e9).into()]).unwrap().eval().unwrap();
    assert_eq!(span((&(1.7e9 + 30.0)).into()), arr0(30.0).into_dyn());
    assert_eq!(span((&(1.7e9_f32 + 30.0)).into()), arr0(0.0).into_dyn());
}

#[test]
fn every_backend_takes_a_grid() {
    let (x, y) = (arr2(&[[1_i32], [2]]), arr1(&[false, true]));
    for &backend in Backend::ALL.iter().filter(|&&backend| support::available(backend)) {
        let builder = Kernel::builder().formula("k*k*x + 2*y").parameters(["k"]).parameter_values([3.0]);
        let (kernel, inputs) = (builder.backend(backend).build().unwrap(), [(&x).into(), (&y).into()]);
        let grid = kernel.broadcast(&inputs).unwrap();
        assert_eq!(grid.eval().unwrap(), arr2(&[[9.0, 11.0], [18.0, 20.0]]).into_dyn(), "{backend}");
        assert_eq!(grid.max(&[0]).unwrap()[0], arr1(&[18.0, 20.0]).into_dyn(), "{backend}");
    }
}

#[test]
fn reductions_of_nan_and_of_nothing() {
    let (kernel, values, none) =
        (Kernel::new("x").unwrap(), arr1(&[2.0, f32::NAN, 3.0]), ArrayD::<u8>::zeros(vec![2, 0]));
    let reduce = |view: View, reduction, axis| Ok(kernel.broadcast(&[view])?.reduce(reduction, &[axis])?[0].sum());
    let of_values = |reduction| reduce((&values).into(), reduction, 0).unwrap();
    assert!(of_values(Reduction::Min).is_nan() && of_values(Reduction::Max).is_nan());
    assert_eq!([Reduction::NanMin, Reduction::NanMax].map(of_values), [2.0, 3.0]);
    let of_none = |reduction, axis| -> exprbench::Result<f64> { reduce((&none).into(), reduction, axis) };
    assert_eq!(
        [of_none(Reduction::Sum, 1), of_none(Reduction::Product, 1), of_none(Reduction::Min, 0)],
        [0.0, 2.0, 0.0].map(Ok)
    );
    assert!(of_none(Reduction::Mean, 1).unwrap().is_nan() && of_none(Reduction::Min, 1).is_err());
}

#[test]
fn a_bad_call_names_its_cause() {
    let (kernel, one) = (Kernel::new("x + y").unwrap(), arr0(1.0));
    let message = |shapes: [&[usize]; 2], call: &dyn Fn(exprbench::Broadcast) -> exprbench::Result<()>| {
        let inputs = shapes.map(|shape| one.broadcast(shape).unwrap().into());
        kernel.broadcast(&inputs).and_then(call).unwrap_err().to_string()
    };
    let cases = [
        (message([&[2], &[3]], &|_| Ok(())), "the shapes [2], [3] do not broadcast"),
        (message([&[1 << 40, 1], &[1 << 40]], &|_| Ok(())), "too many elements"),
        (message([&[1 << 30, 1], &[1 << 30]], &|grid| grid.eval().map(drop)), "not enough memory"),
        (message([&[2], &[2]], &|grid| grid.sum(&[1]).map(drop)), "no axis 1 in the shape [2]"),
        (message([&[2], &[2]], &|grid| grid.sum(&[0, 0]).map(drop)), "given twice"),
        (message([&[2], &[2]], &|grid| grid.eval_into(&mut [(&mut arr1(&[0.0; 3])).into()])), "has the shape [3]"),
    ];
    cases.iter().for_each(|(found, cause)| assert!(found.contains(cause), "{found}"));
    assert!(kernel.broadcast(&[(&one).into()]).is_err());
}

#[test]
fn a_long_call_can_be_stopped() {
    let (kernel, x, asked) = (Kernel::new("exp(x*y)").unwrap(), Array1::<f32>::zeros(1 << 20), AtomicUsize::new(0));
    let (inputs, should_stop) =
        ([x.view().insert_axis(Axis(1)).into(), (&x).into()], || asked.fetch_add(1, Relaxed) > 9);
    let outcome = kernel.broadcast(&inputs).unwrap().stop_when(&should_stop).sum(&[1]);
    assert_eq!(outcome.unwrap_err().kind(), &ErrorKind::Interrupted);
}
