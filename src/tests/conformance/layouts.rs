//! Every length, stride and split between threads.

use ndarray::{Array1, Array2, ArrayView2, Axis, ShapeBuilder, Zip, s};

use super::{any, builder, kernels};
use crate::backend::Kind;
use crate::engine::sum::{LEAF, Totals};
use crate::tests::support::random_fraction;
use crate::{Element, Kernel, KernelBuilder};

in_both_precisions!(
    a_result_depends_on_no_length_layout_neighbour_or_thread,
    contiguous_strided_and_repeated_columns_in_one_call,
    rows_of_every_width_and_stride,
    a_sum_depends_on_no_backend_layout_thread_or_block,
);

fn a_result_depends_on_no_length_layout_neighbour_or_thread<T: Element>() {
    let mut rows =
        Array2::from_shape_fn((150_000, 7), |(row, column)| T::nearest(random_fraction((7 * row + column) as u64)));
    // Some lanes take the slow path.
    rows.slice_mut(s![70..;4099, 0]).fill(T::nearest(1e25));
    let columns = rows.t().as_standard_layout().into_owned().reversed_axes();
    let builder = Kernel::builder()
        .variables(["a", "b", "c", "d", "e", "f", "g"])
        .formula("sin(a)*b + exp(d) - f/g")
        .formula("g")
        .formula("2");
    for (target, kernel) in kernels(&builder, any) {
        let whole = target.compile(&builder.clone().threads(1)).unwrap().eval_all(&columns).unwrap();
        for inputs in [&columns, &rows] {
            for part in [s![.., ..], s![..;-1, ..], s![3..9000;5, ..]] {
                assert_eq!(kernel.eval_all(inputs.slice(part)).unwrap(), whole.slice(part), "{target:?}");
            }
            for len in 0..200 {
                // Row-major, between guards that must stay as they are.
                let mut found = Array2::from_elem((len + 2, 3), T::nearest(-1.0));
                kernel.eval_into(inputs.slice(s![1..=len, ..]), found.slice_mut(s![1..=len, ..])).unwrap();
                assert_eq!(found.slice(s![1..=len, ..]), whole.slice(s![1..=len, ..]), "{target:?}, {len}");
                assert!(found.row(0).iter().chain(found.row(len + 1)).all(|&guard| guard.into() == -1.0));
                assert_eq!(
                    kernel.eval_all(inputs.slice(s![..len, ..])).unwrap(),
                    whole.slice(s![..len, ..]),
                    "{target:?}, {len}"
                );
            }
        }
    }
}

fn contiguous_strided_and_repeated_columns_in_one_call<T: Element>() {
    let numbers = Array1::from_iter((0..30_000).map(|k| T::nearest(k.into())));
    let builder = builder(&["x + 2*y - z"]);
    for (target, kernel) in kernels(&builder, any) {
        for len in [1, 63, 64, 1_025, 10_000] {
            let (seven, backwards) = (numbers.slice(s![7..8]), numbers.slice(s![..3 * len;-3]));
            let (x, y) = (numbers.slice(s![..len]), seven.broadcast(len).unwrap());
            let expected = Zip::from(x).and(backwards).map_collect(|&x, &z| T::nearest(x.into() + 14.0 - z.into()));
            assert_eq!(kernel.eval([x, y, backwards]).unwrap(), expected, "{target:?}");
        }
    }
}

fn rows_of_every_width_and_stride<T: Element>() {
    for width in 1..=18 {
        let names: Vec<_> = (0..width).map(|column| format!("x{column}")).collect();
        let chosen: Vec<_> = (0..width).filter(|column| width < 6 || column % 7 != 2).collect();
        let builder = chosen
            .iter()
            .map(|&column| &names[column])
            .fold(Kernel::builder().variables(&names), KernelBuilder::formula);
        // The narrow ones are long enough for threads.
        let len = if width < 4 { 200_000 } else { 1_100 };
        let numbered =
            |columns| Array2::from_shape_fn((len, columns), |(row, column)| T::nearest((20 * row + column) as f64));
        let (dense, wider) = (numbered(width), numbered(width + 1));
        let (one_row, floats) = (dense.row(1), dense.as_slice().unwrap());
        let overlapping = ArrayView2::from_shape((500, width).strides((1, 1)), floats).unwrap();
        let matrices = [
            dense.view(),
            wider.slice(s![.., 1..]),
            dense.slice(s![..;-1, ..]),
            one_row.broadcast((500, width)).unwrap(),
            overlapping,
        ];
        for (target, kernel) in kernels(&builder, |kind| kind == Kind::Vector) {
            for matrix in &matrices {
                for count in (0..70).chain([matrix.nrows()]) {
                    let rows = matrix.slice(s![matrix.nrows() - count.., ..]);
                    assert_eq!(kernel.eval_all(rows).unwrap(), rows.select(Axis(1), &chosen), "{target:?}");
                }
            }
        }
    }
}

fn a_sum_depends_on_no_backend_layout_thread_or_block<T: Element>() {
    let mut rows =
        Array2::from_shape_fn((100_003, 3), |(row, column)| T::nearest(random_fraction((3 * row + column) as u64)));
    rows.slice_mut(s![70..;40_099, 0]).fill(T::nearest(1e25));
    let columns = rows.t().as_standard_layout().into_owned().reversed_axes();
    let builder = builder(&["sin(x)*y - exp(z)", "y**30"]).gradient(["y"]);
    let mut first = None;
    for (target, kernel) in kernels(&builder, Kind::has_interpreters_bits) {
        let (alone, mut totals) = (target.compile::<T>(&builder.clone().threads(1)).unwrap(), Totals::new(4));
        for block in rows.axis_chunks_iter(Axis(0), 7 * LEAF) {
            kernel.with_parameters(&[]).add_to(block, &mut totals).unwrap();
        }
        let sums = [
            kernel.sum(&columns).unwrap(),
            kernel.sum(&rows).unwrap(),
            alone.sum(&columns).unwrap(),
            totals.values().collect(),
        ];
        let expected = first.get_or_insert_with(|| sums[0].clone());
        assert!(sums.iter().all(|sums| sums == *expected), "{target:?}: {sums:?}");
        for len in [0, 1, 31, 32, 33, 511, 513, 5_000] {
            let part = columns.slice(s![..len, ..]);
            let plain = kernel.eval_all(part).unwrap().mapv(Into::<f64>::into).sum_axis(Axis(0));
            assert!(
                kernel.sum(part).unwrap().iter().zip(plain).all(|(a, b)| (a - b).abs() <= 1e-12 * (1.0 + b.abs())),
                "{len}"
            );
        }
    }
}
