"""Formulas, shapes, types, layouts, containers, reductions and `out=` drawn together, beside NumPy, SymPy and NumExpr.

The rivals get their inputs in the type that the manual says we compute in. They may differ in nothing else.
"""

import random

import dask.array as da
import numexpr
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy as sp
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from test_arrays import LAYOUTS

import exprbench as eb

NAMES = "xyz"
ARITHMETIC = ["({} + {})", "({} - 2*{})", "({}*{})", "({}/(1 + {}**2))"]
FUNCTIONS = ["(sin({}) + {})", "(exp(-{}**2)*{})", "(tanh({}) - sqrt(1 + {}**2))"]
TYPES = ["f8", "f8", "f4", "f4", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "?"]


class Case:
    def __init__(self, seed, templates=ARITHMETIC + FUNCTIONS):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.door = self.rng.choice(["kernel", "lambdify", "evaluate"])
        first, second, third = self.rng.sample(NAMES, 3)
        outer, inner = self.rng.choices(templates, k=2)
        self.text = outer.format(*self.rng.sample([inner.format(first, second), third], 2))
        # NumExpr's integers and float16 have rules of their own, which `test_evaluate.py` covers.
        kinds = ["f8", "f4"] if self.door == "evaluate" else TYPES
        self.types = self.rng.choice([["f4"] * 3, self.rng.choices(kinds, k=3), self.rng.choices(kinds, k=3)])
        self.dtype = np.dtype("f4" if set(self.types) == {"f4"} else "f8")
        self.tolerance = 1e-4 if "f4" in self.types and (self.door == "evaluate" or self.dtype == "f4") else 1e-12

    def values(self, shape, dtype, layouts=LAYOUTS):
        values = np.asarray(self.numbers.uniform(0, 3, shape)).astype(dtype)
        laid_out = self.rng.choice(layouts)(values) if values.ndim else values
        return laid_out if laid_out.shape == values.shape else values

    def arrays(self):
        lengths = self.rng.sample([1, 2, 3, 5, 33, 70], self.rng.randrange(4)) + self.rng.choice([[], [], [0], [600]])
        self.rng.shuffle(lengths)
        lengths = lengths[-2:] if 600 in lengths else lengths
        shapes = [[self.rng.choice([1, length, length]) for length in lengths] for _ in NAMES]
        shapes = [shape[self.rng.choice([0, 0, 1]) :] for shape in shapes]
        return [self.values(shape, dtype) for shape, dtype in zip(shapes, self.types, strict=True)]

    def ours(self, inputs, **options):
        if self.door == "evaluate":
            return eb.evaluate(self.text, dict(zip(NAMES, inputs, strict=True)), **options)
        if self.door == "kernel":
            return eb.Kernel(self.text)(*inputs, **options)
        return eb.lambdify(sp.symbols(list(NAMES)), sp.sympify(self.text), strict=True)(*inputs)

    def sympys(self, inputs):
        return sp.lambdify(sp.symbols(list(NAMES)), sp.sympify(self.text), "numpy")(*inputs)

    def numpys(self, inputs):
        return eval(self.text, vars(np) | dict(zip(NAMES, inputs, strict=True)))

    def reduction(self, rank):
        axes = self.rng.sample(range(-rank, 0), self.rng.randint(0, rank))
        axis = self.rng.choice([None, tuple(axes), *axes, *(rank + axis for axis in axes)])
        return self.rng.choice(["sum", "mean", "min", "max"]), {"axis": axis, "keepdims": self.rng.random() < 0.3}

    def assert_close(self, found, expected):
        assert np.shape(found) == np.shape(expected), self.text
        assert_allclose(found, expected, self.tolerance, 100 * self.tolerance, err_msg=self.text)


def widened(case, inputs):
    return [one.astype(case.dtype) for one in inputs]


@pytest.mark.parametrize("seed", range(400))
def test_plain_arrays(seed):
    case = Case(seed)
    inputs = case.arrays()
    found = case.ours(inputs)
    assert found.dtype == case.dtype
    for rival in (case.numpys, case.sympys):
        case.assert_close(found, rival(widened(case, inputs)))
    assert_array_equal(case.ours([np.ravel(one) for one in np.broadcast_arrays(*inputs)]), np.ravel(found))
    if case.door == "evaluate" and found.size:
        theirs = numexpr.evaluate(case.text, dict(zip(NAMES, inputs, strict=True)))
        assert theirs.dtype == found.dtype
        case.assert_close(found, theirs)

    if case.door != "lambdify":
        writable = [
            one for one in inputs if one.shape == found.shape and one.dtype == case.dtype and one.flags.writeable
        ]
        own = case.values(found.shape, case.rng.choice(["f8", "f4"]))
        out = case.rng.choice([own if own.flags.writeable else own.copy(), *writable])
        out = np.flip(out) if out.ndim and case.rng.random() < 0.5 else out
        assert case.ours(inputs, out=out) is out
        assert_array_equal(out, found.astype(out.dtype))


@pytest.mark.filterwarnings("ignore:Mean of empty slice", "ignore:invalid value encountered")
@pytest.mark.parametrize("seed", range(300))
def test_reductions(seed):
    case = Case(seed)
    inputs, kernel = case.arrays(), eb.Kernel(case.text, gradient=["x"] * case.rng.randrange(2))
    outputs = kernel(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    name, options = case.reduction(outputs[0].ndim)
    try:
        expected = [getattr(np, name)(output.astype(float), **options) for output in outputs]
    except ValueError:
        with pytest.raises(ValueError, match="length 0"):
            getattr(kernel, name)(*inputs, **options)
        return
    found = getattr(kernel, name)(*inputs, **options)
    assert found.dtype == (float if name in ("sum", "mean") else outputs[0].dtype)
    assert found.shape == np.shape(expected if len(expected) > 1 else expected[0])
    assert_allclose(np.ravel(found), np.ravel(expected), 1e-12, 1e-10)
    assert_array_equal(getattr(kernel, name)(*(one.copy("F") for one in inputs), **options), found)


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("seed", range(100))
def test_masks_and_dask(seed, is_lazy):
    case = Case(seed)
    inputs = [
        one if one.size else np.ones([max(length, 1) for length in one.shape], one.dtype) for one in case.arrays()
    ]
    if not is_lazy or seed % 2:
        inputs[1] = np.ma.array(inputs[1], mask=case.numbers.random(inputs[1].shape) < 0.3)
    given = list(inputs)
    for place in case.rng.sample(range(3), case.rng.randint(1, 3) if is_lazy else 0):
        given[place] = da.from_array(
            inputs[place], [length // case.rng.choice([1, 2]) or 1 for length in inputs[place].shape]
        )
    values = case.numpys([np.asarray(one, case.dtype) for one in inputs])
    expected = np.ma.array(values, mask=np.broadcast_to(np.ma.getmaskarray(inputs[1]), np.shape(values)))

    def check(found, expected):
        assert isinstance(found, da.Array) == is_lazy
        found = found.compute(scheduler="synchronous") if is_lazy else found
        # A lone sum of no values is 0, and any other reduction of none NaN.
        if np.ndim(expected) or not np.ma.is_masked(expected):
            assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
            case.assert_close(np.ma.filled(found, 0), np.ma.filled(expected, 0))

    check(case.ours(given), expected)
    name, options = case.reduction(expected.ndim)
    check(getattr(eb.Kernel(case.text), name)(*given, **options), getattr(expected.astype(float), name)(**options))


@pytest.mark.parametrize("seed", range(100))
def test_xarray(seed):
    case, sizes, inputs = Case(seed), {"t": 5, "lat": 4, "lon": 3}, []
    for dtype in case.types:
        dims = case.rng.sample(list(sizes), case.rng.randint(1, 3))
        coords = {dim: case.rng.sample(range(sizes[dim] + seed % 2), sizes[dim]) for dim in dims}
        array = xr.DataArray(case.values([sizes[dim] for dim in dims], dtype), coords, dims)
        inputs.append(array.chunk(2) if seed % 5 == 0 else array)
    found, expected = case.ours(inputs), case.numpys(widened(case, inputs))
    assert found.dtype == case.dtype and isinstance(found.data, da.Array) == (seed % 5 == 0)
    expected = expected.reindex_like(found).transpose(*found.dims) if expected.sizes == found.sizes else expected
    xr.testing.assert_allclose(found, expected, case.tolerance, case.tolerance)
    dim = case.rng.choice(found.dims)
    xr.testing.assert_allclose(eb.Kernel(case.text).sum(*inputs, axis=dim), expected.sum(dim), 1e-4, 1e-4)


@pytest.mark.parametrize("seed", range(150))
def test_pandas(seed):
    case, inputs = Case(seed), []
    case.types = [case.rng.choice(["f8", "i4" if case.door != "evaluate" else "f8"]) for _ in NAMES]
    case.dtype, case.tolerance = np.dtype("f8"), 1e-12
    levels = pd.MultiIndex.from_product([["n", "s"], [1, 2]], names=["site", "day"])
    indexes = case.rng.choice(
        [
            [pd.Index(case.rng.sample("abcde", 4)) for _ in NAMES],
            [pd.Index(list("abab")), pd.Index(list("ba")), pd.Index(list("abc"))],
            [levels, levels.swaplevel()[::-1], pd.Index([2, 1], name="day")],
        ]
    )
    is_nullable = seed % 3 == 0
    for dtype, index in zip(case.types, indexes, strict=True):
        series = pd.Series(case.values(len(index), dtype, LAYOUTS[:3]), index)
        inputs.append(series.convert_dtypes().mask(case.numbers.random(len(index)) < 0.2) if is_nullable else series)
    found, expected = (
        case.ours(inputs),
        case.numpys([one.astype("Float64" if is_nullable else float) for one in inputs]),
    )
    expected = expected.reorder_levels(found.index.names) if found.index.nlevels > 1 else expected
    pd.testing.assert_series_equal(found.sort_index(kind="stable"), expected.sort_index(kind="stable"))


@pytest.mark.parametrize("seed", range(50))
def test_polars(seed):
    case = Case(seed, ARITHMETIC)
    types = ["f4" if dtype == "f2" else dtype for dtype in case.types]
    inputs = [
        pl.Series("v", case.values(9, dtype, LAYOUTS[:1])).scatter(case.rng.sample(range(9), seed % 3), None)
        for dtype in types
    ]
    found, expected = case.ours(inputs), case.numpys([one.cast(pl.Float64) for one in inputs])
    assert found.is_null().equals(expected.is_null())
    assert_allclose(found.drop_nulls(), expected.drop_nulls(), 1e-4, 1e-4)
