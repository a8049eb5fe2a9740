"""Which nulls reach a result and which values a reduction leaves out, beside each library's own answer."""

import pickle
import random
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import sympy as sp
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import exprbench as eb

NUMBERS, TRUTHS = "xyz", "pq"
NAMES = NUMBERS + TRUTHS


def pandas_where(test, yes, no):
    """pandas' `where` and `mask` disagree on a null test, and NumPy's raises. So it is null."""
    return yes.where(test.fillna(False), no).mask(test.isna())


def arrow_series(values, nulls):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, mask=nulls)))


# How each makes a column of values and nulls, and its `where`.
LIBRARIES = {
    "masked": (np.ma.MaskedArray, np.ma.where),
    "pandas": (lambda values, nulls: pd.Series(pd.array(values)).mask(nulls), pandas_where),
    "pandas on Arrow": (arrow_series, pandas_where),
    "polars": (
        lambda values, nulls: pl.Series(values).scatter(np.flatnonzero(nulls), None),
        lambda test, yes, no: pl.select(pl.when(test).then(yes).otherwise(no)).to_series(),
    ),
}


def listed(column):
    items = column.to_list() if isinstance(column, pl.Series) else column.tolist()
    return [None if one is pd.NA else one for one in items]


def formula(rng, depth, is_condition):
    """A text that Python, our language and NumExpr read alike."""
    if depth == 0:
        return rng.choice(TRUTHS if is_condition else NUMBERS)
    numbers = ["({n} + {n})", "({n} - 2*{n})", "({n}*{n})", "where({c}, {n}, {n})", "where({c}, {n}, {n})"]
    conditions = ["({n} < {n})", "({n} > 0)", "({c} & {c})", "({c} | {c})", "(~{c})", "where({c}, {c}, {c})"]
    head, *rest = rng.choice(conditions if is_condition else numbers).split("{")
    return head + "".join(formula(rng, rng.randrange(depth), part[0] == "c") + part[2:] for part in rest)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_give_the_librarys_own_values_and_nulls(seed, library):
    rng, numbers, (make, where) = random.Random(seed), np.random.default_rng(seed), LIBRARIES[library]
    text, columns = formula(rng, 4, seed % 3 == 0), {}
    for name in NAMES:
        values = numbers.integers(-2, 3, 40).astype(bool if name in TRUTHS else rng.choice(["f8", "f4", "i8"]))
        columns[name] = make(values, numbers.random(40) < rng.choice([0, 0.3, 0.3]))
    expected, kernel = eval(text, {"where": where}, columns), eb.Kernel(text, variables=list(NAMES))
    for found in (kernel(**columns), pickle.loads(pickle.dumps(kernel))(columns), eb.evaluate(text, columns)):
        assert type(found) is type(expected) and listed(found) == listed(expected), text
    present = [float(one) for one in listed(expected) if one is not None]
    assert kernel.sum(columns) == sum(present), text
    if present:
        assert [kernel.mean(columns), kernel.min(columns), kernel.max(columns)] == pytest.approx(
            [np.mean(present), min(present), max(present)]
        )
    out = kernel(**columns, out=np.ma.empty(40))
    assert out.tolist() == listed(expected)
    if library == "masked":
        lazy = {name: da.from_array(one, 7) for name, one in columns.items()}
        assert kernel(lazy).compute(scheduler="sync").tolist() == listed(expected)
        assert kernel.sum(lazy).compute(scheduler="sync") == sum(present)


@pytest.mark.parametrize("library", LIBRARIES)
def test_lambdify_has_the_same_rule(library):
    (make, where), (x, y) = LIBRARIES[library], sp.symbols("x y")
    first, second = make(np.array([4.0, -1, 6, 1, -3]), np.arange(5) == 3), make(np.full(5, 5.0), np.arange(5) % 2 == 0)
    chosen, either, own = eb.lambdify([x, y], [sp.Piecewise((x, x > 0), (y, True)), (x > 0) | (y > 9), 2 * x])(
        first, second
    )
    assert listed(chosen) == listed(where(first > 0, first, second))
    assert listed(either) == listed((first > 0) | (second > 9))
    assert listed(own) == listed(2 * first)


def test_each_item_of_a_matrix_has_its_own_mask():
    x, y = sp.symbols("x y")
    found = eb.lambdify([x, y], sp.Matrix([[x, y]]))(np.ma.array([1.0, 2], mask=[1, 0]), np.ones(2))
    assert found.tolist() == [[[None, 2], [1, 1]]]


def test_arrow_has_three_valued_logic():
    p, q = pa.array([True, False, None] * 3), pa.chunked_array([[True] * 3, [False] * 3 + [None] * 3])
    assert eb.Kernel("p or q")(p, q).equals(pc.or_kleene(p, q))
    assert eb.evaluate("p & q").equals(pc.and_kleene(p, q))
    x = pa.array([1.0, None, 3.0] * 3)
    assert eb.Kernel("where(p, x, 0)")(p, x).equals(pc.if_else(p, x, 0.0))
    assert eb.Kernel("x").mean(x) == pc.mean(x).as_py()


def test_only_the_formulas_own_logic_hides_a_null():
    null, zero = pl.Series([None], dtype=pl.Int64), pl.Series([0])
    for text in ["copysign(a, n)", "xlogy(a, n)", "fmin(a, n)", "a & n", "a*n", "a + zeros_like(n)", "a & ~n"]:
        assert eb.Kernel(text)(zero, null).to_list() == [None], text
    assert eb.evaluate("(zero - 1) | null").to_list() == [None]
    assert eb.Kernel("1 < a < n")(zero, null).to_list() == [False]
    assert eb.Kernel("n < a < 1 < 2")(zero, null).to_list() == [None]
    assert eb.evaluate("where(True, zero, null)").to_list() == [0]


def test_definitions_parameters_and_derivatives_follow_the_nulls():
    x, y = np.ma.array([1.0, -1, 2], mask=[0, 0, 1]), np.ma.array([np.nan, 3, 4], mask=[1, 0, 0])
    kernel = eb.Kernel("x = 2*x\nf = where(x > 0, k*x, y*y)", parameters={"k": 5}, gradient=["y"])
    assert [one.tolist() for one in kernel(x, y)] == [[2, -2, None], [0, 0, None], [10, 9, None], [0, 6, None]]
    assert kernel.sum(x, y).tolist() == [0, 0, 19, 6]


def test_nulls_change_neither_the_precision_nor_whole_numbers():
    kernel, null = eb.Kernel("where(x > 0.1, y, x)"), np.ma.array(np.float32([1]), mask=True)
    assert_array_equal(kernel(np.float32([0.1]), null).filled(0), np.float32([0.1]), strict=True)
    late = pl.Series([2**60 + 1, 2**60, None])
    assert eb.Kernel("where(t > t0, t - t0, -1)")(late, 2**60).to_list() == [1, -1, -1]
    assert eb.evaluate("sum(where(late > 0, late, 7))") == 2**61 + 8
    assert eb.Kernel("where(abs(z) > 1, z, y)")(null, np.array([2j])).tolist() == [2j]


def test_a_label_that_one_side_lacks_decides_nothing():
    old, new = pd.Series([1, 2], ["u", "v"]), pd.Series([2.0, 3], ["v", "w"])
    assert listed(eb.Kernel("old != new")(old=old, new=new)) == [None, False, None]
    assert_array_equal(eb.evaluate("where(old < new, 1, 0)").astype(float), [np.nan, 0, np.nan])
    assert_array_equal(eb.Kernel("where(old < 2, old, new)")(old=old, new=new), [1, 2, np.nan])
    pd.testing.assert_series_equal(eb.evaluate("old + new"), old + new)
    assert eb.Kernel("old + new").sum(new, old) == (old + new).sum()
    assert eb.Kernel("old != new").sum(new, old) == 0


def with_nan(rng, shape):
    values = rng.normal(size=shape)
    values[rng.random(shape) < 0.2] = -0.5
    values[0] = values[..., -1] = np.nan
    return values


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty", "ignore:invalid value")
@pytest.mark.parametrize("skipna", [None, True, False])
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("shape", [(5, 4), (500, 300)])
def test_a_reduction_is_the_containers_own(shape, name, skipna):
    kernel, values = eb.Kernel("sqrt(x + 0.4)"), with_nan(np.random.default_rng(0), shape)
    ours, options = getattr(kernel, name), {} if skipna is None else {"skipna": skipna}
    grid = xr.DataArray(values, {"t": np.arange(shape[0])}, ["t", "s"])
    for given in (grid, grid.chunk({"t": shape[0] // 2, "s": shape[1] // 2}), grid.T):
        for dim in ("t", "s", None):
            found, expected = ours(given, axis=dim, skipna=skipna), getattr(kernel(given), name)(dim, **options)
            xr.testing.assert_allclose(found, expected, 1e-12)
    frame = pd.DataFrame(values[:, -4:])
    for given in (frame, frame.convert_dtypes()):
        for axis in (0, 1):
            found, expected = ours(given, axis=axis, skipna=skipna), getattr(kernel(given), name)(axis=axis, **options)
            assert_allclose(found.astype(float), expected.astype(float), 1e-12)
        expected = getattr(kernel(given[2]), name)(**options)
        assert_allclose(ours(given[2], skipna=skipna), np.nan if expected is pd.NA else expected, 1e-12)
    numpys = getattr(np, f"nan{name}" if skipna else name)
    assert_allclose(ours(values, axis=0, skipna=skipna), numpys(kernel(values), axis=0), 1e-12)
    assert_array_equal(ours(np.asfortranarray(values), skipna=skipna), ours(values, skipna=skipna))


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_polars_and_masks_leave_out_nulls_and_keep_their_own_view_of_nan(name):
    kernel = eb.Kernel("sqrt(x)")
    ours = getattr(kernel, name)
    for given in (pl.Series([4.0, None, -1, 16]), np.ma.array([4.0, 0, -1, 16], mask=[0, 1, 0, 0])):
        assert_array_equal(ours(given), getattr(kernel(given), name)())
        assert ours(given, skipna=True) == getattr(np, name)([2, 4])
        assert np.isnan(ours(given[:2], skipna=False)) and ours(given[:2]) == 2
    assert_array_equal(ours(pd.Series([], dtype=float)), getattr(pd.Series([], dtype=float), name)())


def test_each_output_skips_its_own_nan():
    kernel = eb.Kernel(["a + y", "y > 1"], parameters={"a": 1}, gradient=["a"])
    y = pd.Series([1.0, np.nan, 3])
    for name in ("sum", "mean", "min", "max"):
        assert getattr(kernel, name)(y).tolist() == [getattr(one, name)() for one in kernel(y)]
    assert eb.evaluate("sum(2*y)") == 8 and eb.evaluate("prod(y)") == 3
    assert eb.Kernel("1j*y").sum(y) == 4j and eb.Kernel("y").sum(np.nan, skipna=True) == 0
    with pytest.raises(TypeError, match="`skipna` is"):
        kernel.sum(y, skipna="no")


def test_an_extreme_of_conditions_passes_over_masked_blocks():
    lazy = da.from_array(np.ma.array([1.0, 1, -1, -1], mask=[1, 1, 0, 0]), 2)
    assert not eb.Kernel("x > 0").max(lazy).compute() and eb.Kernel("x < 0").min(lazy).compute()


def test_leaving_values_out_makes_no_array_of_them():
    points = np.ma.masked_greater(np.linspace(-1, 1, 3_000), 0.9)
    tracemalloc.start()
    found = eb.Kernel("where(x > 0, sqrt(y), x)").mean(points[:, None], points, axis=1, skipna=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000**2
    assert found.mask[-1] and found[[0, 2_000]].tolist() == pytest.approx([-1, np.sqrt(points[1_500:]).mean()])


@pytest.mark.parametrize("door", [eb.Kernel("a + b"), lambda a, b, out: eb.evaluate("a + b", out=out)])
def test_out_never_writes_an_inputs_mask(door):
    def inputs():
        return np.ma.array([1.0, 2, 3], mask=[1, 0, 0]), np.ma.array([1.0, 2, 3], mask=[0, 1, 0])

    a, b = inputs()
    assert door(a, b, out=np.ma.array(np.empty(3), mask=a.mask)).tolist() == [None, None, 6]
    assert a.mask.tolist() == [True, False, False]
    borrower = np.ma.array([1.0, 2, 3], mask=a.mask)
    assert door(borrower, b, out=a).tolist() == [None, None, 6] and borrower.mask.tolist() == [True, False, False]
    a, b = inputs()
    door(a[1:], b[1:], out=a[1:])
    assert a.tolist() == [None, None, 6]
