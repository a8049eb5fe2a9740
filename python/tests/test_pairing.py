"""How containers pair up, in calls and in fits, and what times mean there."""

import datetime
import decimal
import fractions

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy as sp
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import exprbench as eb

SUM, STEPS = eb.Kernel("x + y"), np.arange(6.0)
LINE = 2 * STEPS + 5
DOORS = [SUM, eb.lambdify(sp.symbols("x y"), sp.sympify("x + y"), strict=True), lambda x, y: eb.evaluate("x + y")]


def assert_line(fit):
    assert_allclose(fit.parameters["a"], 2)
    assert_allclose(fit.parameters["b"], 5)


@pytest.mark.parametrize("door", DOORS)
def test_an_index_gives_an_index_and_an_array_an_array(door):
    index, nullable = pd.Index([1.0, 2.0], name="t"), pd.array([1.5, None])
    pd.testing.assert_index_equal(door(index, 1), index + 1)
    pd.testing.assert_index_equal(door(index, index.rename("s")), index + index.rename("s"))
    pd.testing.assert_index_equal(door(index, nullable), index + nullable)
    pd.testing.assert_extension_array_equal(door(nullable, np.ones(2)), nullable + np.ones(2))
    for other in (pd.Series([3.0, 4], [1, 0], name="v"), pd.DataFrame(np.eye(2))):
        assert door(other, index).equals(other + index)
    pd.testing.assert_series_equal(door(index.to_series(), nullable), index.to_series() + nullable)


@pytest.mark.parametrize("door", DOORS)
def test_pandas_other_types_of_numbers(door):
    assert door(pd.Series([0.0, 2], dtype="Sparse[float]"), 1).tolist() == [1, 3]
    assert door(pd.DataFrame({"u": [0, 2], "v": [1, 0]}).astype("Sparse[int]"), 1).values.tolist() == [[1, 2], [3, 1]]
    arrow = pd.Series([1, None], dtype="double[pyarrow]")
    pd.testing.assert_series_equal(door(arrow, 1), arrow + 1)


def test_polars_runs_down_the_rows():
    frame = pl.DataFrame({"u": [1.0, 2.0], "v": [3.0, None]})
    assert SUM(frame, pl.Series([10, 20])).equals(frame + pl.Series([10, 20]))
    assert SUM(pl.Series("one", [1.0]), frame["v"]).equals(pl.Series("one", [1.0]) + frame["v"], check_names=True)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (pl.Series([1, 2]), np.eye(2)),
        (pl.Series([1, 2]), np.ones((2, 1))),
        (pl.DataFrame(np.eye(2)), np.ones(2)),
        (pl.DataFrame(np.eye(2)), pd.Series([1, 2])),
        (pd.DataFrame(np.eye(2)), pl.Series([1, 2])),
        (pd.Series([1, 2]), np.eye(2)),
        (xr.DataArray([1, 2], dims="t"), np.eye(2)),
        (xr.DataArray(np.eye(2), dims=["t", "s"]), pd.Series([1, 2]).rename_axis("t")),
    ],
)
def test_an_array_that_may_run_along_either_axis_is_refused(x, y):
    for door in (SUM, SUM.sum, DOORS[2]):
        with pytest.raises(TypeError, match="along either axis"):
            door(x, y)


def test_an_array_that_fits_one_way_broadcasts():
    assert SUM.sum(STEPS[:, None], pd.Series([1, 2]), axis=1).tolist() == (2 * STEPS + 3).tolist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frames_integers_are_not_rounded_for_its_other_columns(frame):
    with pytest.raises(TypeError, match="`x`, a frame whose integers"):
        SUM(frame({"ns": [2**60 + 7], "v": [0.5]}), -(2**60))
    assert_array_equal(SUM(frame({"ns": [2**60 + 7], "v": np.int32([1])}), -(2**60))["ns"], [7])


def test_an_index_is_a_column():
    frame = pd.DataFrame({"t": STEPS, "k": 1.0, "v": LINE})
    for data in (frame.set_index("t"), frame.set_index(["k", "t"]), dd.from_pandas(frame.set_index("t"), 2)):
        assert_line(eb.fit("a*t + b", data, "v"))
        assert eb.Population(["2*t + 5"]).score(data, "v").tolist() == [0]
    indexed = frame.set_index("t")
    pd.testing.assert_series_equal(eb.Kernel("v - t")(indexed), indexed.eval("v - t"))
    pd.testing.assert_series_equal(eb.evaluate("v - t", indexed, {"t": 0}), indexed.eval("v - t"))
    assert eb.Kernel("v - t*w").sum(indexed, w=2) == 30
    assert eb.Kernel("t")(indexed.assign(t=7.0)).tolist() == [7] * 6
    assert eb.fit("a*v + b", indexed, "t").residuals.index.equals(indexed.index)


def test_arrows_tables_and_records_have_columns():
    table = pa.table({"t": [*STEPS, None], "v": [*LINE, 0]})
    for data in (table, table.to_batches()[0]):
        with pytest.warns(match="dropped 1"):
            assert_line(eb.fit("a*t + b", data, "v"))
        assert eb.Kernel("v - 2*t")(data).to_pylist() == [5] * 6 + [None]
    assert eb.Kernel("v - 2*t")(np.rec.fromarrays([STEPS, LINE], names="t, v").view(np.ndarray)).tolist() == [5] * 6


def test_a_fit_pairs_dasks_series_by_label():
    t, v = (dd.from_pandas(one, 2, sort=False) for one in (pd.Series(STEPS)[::-1], pd.Series(LINE)))
    assert_line(eb.fit("a*t + b", {"t": t}, v))


@pytest.mark.parametrize("width", [1, 2, 7])
def test_a_column_runs_down_a_frame_of_replicates(width):
    values = np.tile(LINE[:, None], width)
    for t in (pd.Series(STEPS), pd.Series(STEPS)[::-1], STEPS, pd.Index(STEPS), list(STEPS), pl.Series(STEPS)):
        fit = eb.fit("a*t + b", {"t": t}, pd.DataFrame(values))
        assert_line(fit)
        assert fit.residuals.shape == (6, width)
    for t in (pl.Series(STEPS), STEPS):
        assert_line(eb.fit("a*t + b", {"t": t}, pl.DataFrame(values)))
        assert_line(eb.fit("a*t + b", {"t": t}, pl.DataFrame(values), axis=0))
    assert eb.Population(["2*t + 5"]).score({"t": pd.Series(STEPS)}, pd.DataFrame(values)).tolist() == [0]


def test_a_column_runs_along_the_axis_whose_labels_it_has():
    wide = pd.DataFrame([LINE, LINE], ["p", "q"])
    for axis in (None, 1, "columns"):
        assert_line(eb.fit("a*t + b", {"t": pd.Series(STEPS)[::-1]}, wide, sigma=pd.Series(1, ["q", "p"]), axis=axis))
    square = pd.DataFrame(np.tile(LINE[:, None], 6))
    assert_line(eb.fit("a*t + b", {"t": pd.Series(STEPS)}, square, axis=0))
    assert_line(eb.fit("a*t + b", {"t": pd.Series(STEPS)}, square.T, axis=1))
    assert_line(eb.fit("a*t + b", {"t": pd.Series(STEPS)}, square.to_numpy()[:, :4], axis=0))
    for t in (pd.Series(STEPS), STEPS):
        with pytest.raises(TypeError, match="`t`, which may run down the target's rows or along"):
            eb.fit("a*t + b", {"t": t}, square)
    for t in (pd.Series(STEPS), xr.DataArray(STEPS)):
        with pytest.raises(ValueError, match="along a curve or across"):
            eb.fit("a*t + b", {"t": t}, square.to_numpy(), axis=0)


@pytest.mark.parametrize("convert", [lambda one: one, lambda one: one.to_xarray()])
def test_a_fit_tells_of_labels_that_one_side_lacks(convert):
    t, v = pd.Series(STEPS).rename_axis("i"), pd.Series(LINE).rename_axis("i")
    with pytest.warns(match="dropped 2 of 6 rows, for a missing label"):
        assert_line(eb.fit("a*t + b", {"t": convert(t[1:])}, convert(v[:-1])))
    with pytest.warns(match="dropped 1 of 6"):
        assert eb.Population(["2*t + 5"]).score({"t": convert(t[1:])}, convert(v)).tolist() == [0]
    with pytest.raises(ValueError, match="no row is left, as `t` lacks labels"):
        eb.fit("a*t + b", {"t": convert(t[3:])}, convert(v[:3]))
    wells = pd.DataFrame({"p": v, "q": v}).rename_axis(columns="well")
    target = wells if isinstance(convert(t), pd.Series) else xr.DataArray(wells)
    with pytest.warns(match="left out, as `t` lacks labels"):
        assert_line(eb.fit("a*t + b", {"t": convert(t[1:])}, target, axis=0))
    slopes = pd.Series([3.0, 2.0], ["q", "p"]).rename_axis("well")
    assert list(eb.fit("a*t + b", {"t": convert(t)}, target, fixed={"a": convert(slopes)}, axis=0).parameters["a"]) == [
        2,
        3,
    ]
    with pytest.raises(ValueError, match="the values for `a` must have each of the curves' labels"):
        eb.fit("a*t + b", {"t": convert(t)}, target, fixed={"a": convert(slopes[:1])}, axis=0)


DAYS = pd.date_range("2024-05-01 00:00:00.123", periods=6, unit="ms")
ZONED, SPANS = DAYS.tz_localize("Asia/Tokyo"), DAYS - pd.Timestamp("2024-01-01")
TIMES = [
    *(times.to_numpy().astype(f"{times.dtype.kind}8[{unit}]") for times in (DAYS, SPANS) for unit in ("ns", "ms", "D")),
    *(make(times) for times in (DAYS, ZONED, SPANS) for make in (pd.Index, pd.Series, list, pl.Series)),
    *map(xr.DataArray, (DAYS, SPANS)),
    *(list(times.to_pydatetime()) for times in (DAYS, ZONED)),
    pd.Series(ZONED).convert_dtypes(dtype_backend="pyarrow"),
    pd.Series(DAYS).dt.date,
    pl.Series(DAYS).dt.date(),
    list(SPANS.to_pytimedelta()),
]


@pytest.mark.parametrize("t", TIMES)
def test_a_time_as_a_setting_has_the_columns_unit(t):
    text = "a*(t - t0)/86400 + b"
    assert_line(eb.fit(text, {"t": t}, LINE, fixed={"t0": t[0]}))
    assert_line(eb.fit(text, {"t": t}, np.stack([LINE, LINE]), fixed={"t0": t[0]}, axis=1))
    fit = eb.fit("2*(t - t0)/86400 + 3", {"t": t}, LINE - 4, start={"t0": t[2]}, bounds={"t0": (t[0], t[3])})
    assert fit.parameters["t0"] == pytest.approx(eb.fit("c", {}, t[1:2]).parameters["c"], abs=1e-2)


def test_times_may_differ_in_unit_and_between_curves():
    t = DAYS.to_numpy().astype("M8[ns]")
    for day in (np.timedelta64(1, "D"), np.timedelta64(86400 * 10**9, "ns"), datetime.timedelta(1), pd.Timedelta("1D")):
        assert_line(eb.fit("a*(t - t0)/day + b", {"t": t}, LINE, fixed={"t0": DAYS[0].to_pydatetime(), "day": day}))
    fits = eb.fit("a*(t - t0)/86400 + b", {"t": t}, np.stack([LINE, LINE - 2]), fixed={"t0": t[:2]}, axis=1)
    assert_line(fits)
    assert_line(eb.fit("a*(t - t0)/86400 + b", {"t": pa.array(ZONED)}, LINE, fixed={"t0": ZONED[0].tz_convert("UTC")}))


@pytest.mark.parametrize(
    ("t", "t0", "message"),
    [
        (STEPS, np.timedelta64(1, "ns"), "a duration, as no column"),
        (STEPS, DAYS[0], "in the columns' unit"),
        (SPANS, DAYS[0], "in the columns' unit"),
        (ZONED, DAYS[0], "give both a time zone"),
        (DAYS, ZONED[0], "give both a time zone"),
        (SPANS, np.timedelta64(1, "M"), "no length in seconds"),
    ],
)
def test_a_time_whose_unit_the_columns_lack_is_refused(t, t0, message):
    for options in ({"fixed": {"t0": t0}}, {"start": {"t0": t0}}, {"bounds": {"t0": (None, t0)}}):
        with pytest.raises(TypeError, match=f"(?s)'t0'.*{message}"):
            eb.fit("a*(t - t0)", {"t": t}, LINE, **options)


def test_a_fit_takes_the_numbers_that_databases_and_sympy_give():
    decimals = [*map(decimal.Decimal, STEPS), None]
    for t in (decimals, pl.Series(decimals), pd.Series([*STEPS, pd.NA]), pd.Categorical([*STEPS, None])):
        with pytest.warns(match="dropped 1"):
            assert_line(eb.fit("a*t + b", {"t": t}, [*LINE, 0]))
    for b in (sp.Integer(5), sp.sqrt(25.0), fractions.Fraction(5), np.float32(5), np.array(5), xr.DataArray(5)):
        assert_line(eb.fit("a*t + b", {"t": STEPS}, LINE, fixed={"b": b}))
    with pytest.raises(TypeError, match="`t`, which has both a date without a time zone and a number"):
        eb.fit("a*t", {"t": [DAYS[0], 1]}, [1, 2])
