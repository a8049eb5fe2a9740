"""Layouts, types, labels and `out=`."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from sympy.abc import x, y

import exprbench as eb

KERNEL = eb.Kernel("x - 2*y")
WAYS = {"kernel": KERNEL, "lambdify": eb.lambdify([x, y], x - 2 * y), "evaluate": lambda x, y: eb.evaluate("x - 2*y")}
INTO = {
    "kernel": lambda x, y, out: KERNEL(x, y, out=out),
    "evaluate": lambda x, y, out: eb.evaluate("x - 2*y", out=out),
}


def packed(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = [
    np.asarray,
    np.asfortranarray,
    np.flip,
    packed,
    unaligned,
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: np.repeat(array, 3, axis=-1)[..., ::3],
    lambda array: np.broadcast_to(array[:1], array.shape),
    lambda array: array[..., :1],
    lambda array: np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0),
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shape", [(0,), (1,), (67,), (200_003,), (3, 0), (301, 499), (2, 3, 50_001)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_any_pair_of_layouts(way, shape, dtype):
    values = np.random.default_rng(0).random((2, *shape)).astype(dtype)
    for first in (layout(values[0]) for layout in LAYOUTS):
        for second in (layout(values[1]) for layout in LAYOUTS):
            found, expected = WAYS[way](first, second), first - 2 * second
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape) and (found == expected).all()


@pytest.mark.parametrize("way", WAYS)
def test_nothing_is_copied_whole(way):
    first, second = np.arange(4_000_000).reshape(2_000, -1)[::-1], np.ones(2_000, ">f8")
    tracemalloc.start()
    result = WAYS[way](first, second)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result[0, 0] == first[0, 0] - 2 and peak < 1.2 * result.nbytes


@pytest.mark.parametrize("way", ["kernel", "lambdify"])
def test_only_float32_stays_float32(way):
    single = np.ones(3, "f4")
    for other, dtype in [
        (2, "f4"),
        (0.1, "f4"),
        (np.float32(2), "f4"),
        (np.float64(2), "f8"),
        (np.ones(3, "i1"), "f8"),
    ]:
        assert WAYS[way](single, other).dtype == dtype
    assert WAYS[way]([1, 2], np.ones(2, "f2")).dtype == "f8"


@pytest.mark.parametrize("way", INTO)
@pytest.mark.parametrize("length", [10, 300_001])
def test_out_may_overlap_an_input(way, length):
    whole, shifted = slice(length), slice(1, length + 1)
    for source, target in [
        (whole, whole),
        (whole, shifted),
        (shifted, whole),
        (slice(length, 0, -1), whole),
        (slice(1), whole),
    ]:
        memory = np.arange(length + 1.0)
        expected = memory[source] - 2 * memory[whole]
        out = memory[target]
        assert INTO[way](memory[source], memory[whole], out) is out
        assert_array_equal(out, expected)


@pytest.mark.parametrize("way", INTO)
def test_out_may_have_any_layout_but_must_fit(way):
    values = np.arange(12.0).reshape(3, 4)
    for out in (packed(values), values.astype(">f4"), np.empty((4, 3)).T, np.empty((2, 3, 8))[..., ::-2]):
        assert (INTO[way](values, 1.0, out) == values - 2).all()
    for out, error in [
        (np.empty(4), ValueError),
        (unaligned(values), ValueError),
        (values.astype(int), TypeError),
        (3.0, TypeError),
    ]:
        with pytest.raises(error):
            INTO[way](values, 1.0, out)


@pytest.mark.parametrize("way", WAYS)
def test_bad_shapes_and_sizes_are_ordinary_errors(way):
    with pytest.raises(ValueError, match="broadcast"):
        WAYS[way](np.ones(2), np.ones(3))
    with pytest.raises(MemoryError):
        WAYS[way](np.broadcast_to(1.0, 1 << 50), 1.0)


@pytest.mark.parametrize("way", ["kernel", "lambdify"])
def test_labels_are_kept(way):
    function = WAYS[way]
    first, second = pd.Series([1.0, 2.0], ["a", "b"], name="n"), pd.Series([10, 20, None], ["b", "a", "c"], "Int64")
    pd.testing.assert_series_equal(function(first, 1), first - 2)
    pd.testing.assert_series_equal(function(first, second), first - 2 * second)
    pd.testing.assert_series_equal(function(first.set_axis([0, 0]), np.ones(2)), first.set_axis([0, 0]) - 2)
    pd.testing.assert_frame_equal(function(first.to_frame(), 1), first.to_frame() - 2)
    assert function(pl.Series("n", [1, None]), 1).to_list() == [-1, None]
    masked = function(np.ma.array([1.0, 2.0, 3.0], mask=[1, 0, 0]), np.ma.array([[1], [2]], mask=[[0], [1]]))
    assert masked.tolist() == [[None, 0, 1], [None] * 3]


def test_an_unused_arguments_labels_change_no_value():
    first, function = pd.Series([1.0, 2.0], ["b", "a"]), eb.lambdify([x, y], 2 * x)
    for unused in (pd.Series([1.0, 2.0], ["a", "c"]), np.ma.array([1.0, 2.0], mask=[0, 1]), pl.Series([1, None])):
        pd.testing.assert_series_equal(function(first, unused), 2 * first)
    pd.testing.assert_series_equal(function(1, first), 0 * first + 2)
    assert function(np.ma.masked_values([1, -999.0], -999), 0).filled().tolist() == [2, -999]


@pytest.mark.parametrize("way", ["kernel", "lambdify"])
def test_an_unused_float32_narrows_nothing(way):
    function = eb.Kernel("y**2", variables="x, y") if way == "kernel" else eb.lambdify([x, y], y**2)
    assert function(np.zeros(2, "f4"), 1e30).tolist() == [1e30**2] * 2


def test_an_unlabelled_array_beside_reordered_labels_is_refused():
    first, kernel = pd.Series([1.0, 2.0], ["b", "a"]), eb.Kernel("x*z + y")
    assert kernel(first, first, np.array([1.0, 10])).tolist() == [2, 22]
    grid = xr.DataArray(np.eye(2), {"t": [0, 1]}, ["t", "k"])
    for pair in [(first, first[::-1]), (grid, grid[::-1]), (grid, grid.T)]:
        with pytest.raises(TypeError, match="without labels"):
            kernel(*pair, np.array([1.0, 10]))


def test_frames_keep_their_columns_and_nulls():
    frame = pd.DataFrame({"p": [1.0, 2.0], "q": [3.0, 5.0]}, ["a", "b"])
    for other in (frame.mean()[::-1], frame[::-1], frame.astype("Float32").mask(frame > 4)):
        pd.testing.assert_frame_equal(KERNEL(frame, other), frame - 2 * other)
    pd.testing.assert_series_equal(KERNEL.sum(frame, 1, axis=1), (frame - 2).sum(axis=1))
    table = pl.DataFrame({"p": [1.0, None], "q": [2.0, 3.0]})
    assert KERNEL(table, table["q"]).equals(table - 2 * table["q"])


def test_a_bad_axis_is_named():
    for axis, error in [(2, np.exceptions.AxisError), ((0, -2), ValueError), (0.5, TypeError), ("t", TypeError)]:
        with pytest.raises(error, match="axis"):
            KERNEL.sum(np.ones((2, 2)), 1, axis=axis)


def test_a_sum_over_pairs_takes_memory_for_its_result_alone():
    resource, points = pytest.importorskip("resource"), np.linspace(0, 1, 30_000)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert_array_equal(eb.Kernel("sin(x) + 0*cos(y)").max(points[:, None], points, axis=1), eb.Kernel("sin(x)")(points))
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.2 * before


def test_columns_of_one_matrix_are_written_in_place():
    matrix = np.arange(600_000.0).reshape(-1, 3)
    expected = matrix[:, 0] - 2 * matrix[:, 1]
    assert_array_equal(KERNEL(matrix[:, 0], matrix[:, 1], out=matrix[:, 2]), expected)
    assert_array_equal(KERNEL(matrix[:, 0], matrix[:, 1], out=matrix[:, 0]), expected)
