"""Many curves in one call, beside lone fits."""

import _thread
import pickle
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import exprbench as eb

PEAK = "area = a*w*sqrt(2*pi)\na*exp(-(x - c)**2/(2*w**2)) + b"
X = np.linspace(-5, 5, 41)
START = {"a": 30, "b": 4, "c": 0, "w": 1}


def peaks(*shape, seed=0, reach=0.6):
    rng = np.random.default_rng(seed)
    a, c, w = (rng.uniform(low, high, (*shape, 1)) for low, high in [(30, 60), (-reach, reach), (0.7, 1.3)])
    return rng.poisson(a * np.exp(-((X - c) ** 2) / (2 * w**2)) + 5).astype(float)


def assert_like_lone(fits, index, lone):
    assert fits.converged[index] and lone.converged and fits.dof[index] == lone.dof
    assert (fits.mse[index], fits.chi2[index]) == pytest.approx((lone.mse, lone.chi2), 2e-4)
    for name, value in lone.parameters.items():
        assert fits.parameters[name][index] == pytest.approx(value, abs=5e-3 * np.nan_to_num(lone.errors[name]))
        assert fits.errors[name][index] == pytest.approx(lone.errors[name], 2e-3, nan_ok=True)
    for name, (value, error) in lone.derived.items():
        assert [one[index] for one in fits.derived[name]] == pytest.approx([value, error], 2e-3)


def same_maps(first, second, index=...):
    for name in first.parameters:
        assert_array_equal(first.parameters[name][index], second.parameters[name])
        assert_array_equal(first.errors[name][index], second.errors[name])


@pytest.mark.filterwarnings("ignore:dropped")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": np.linspace(1, 3, 41), "absolute_sigma": True},
        {"weights": np.arange(41) % 3},
        {"bounds": {"w": (0.9, 1.1), "b": (5, None)}, "start": START | {"b": 6}},
        {"fixed": {"b": 5}},
        *({"loss": loss, "f_scale": 4.0} for loss in ("soft_l1", "huber", "cauchy")),
        {"loss": "poisson"},
    ],
    ids=lambda options: str(options.get("loss", list(options))),
)
def test_each_curve_agrees_with_a_lone_fit(options):
    y, options = peaks(40), {"start": START} | options
    y[3, :4] = y[20, 17] = np.nan
    fits = eb.fit(PEAK, {"x": X}, y, axis=-1, **options)
    for index, curve in enumerate(y):
        assert_like_lone(fits, index, eb.fit(PEAK, {"x": X}, curve, **options))


@pytest.mark.filterwarnings("ignore:dropped")
def test_every_setting_may_differ_by_curve():
    y, rng = peaks(3, 4), np.random.default_rng(1)
    x, sigma, highest, level = (
        X + rng.normal(0, 0.01, (4, 41)),
        np.sqrt(y + 1),
        np.array([1, 1, 2, 2.0]),
        [[4], [5], [6]],
    )
    x[1, 7] = np.nan
    start = {"a": y.max(-1), "c": 0, "w": 0.8}
    fits = eb.fit(PEAK, {"x": x}, y, start, sigma=sigma, bounds={"w": (0, highest)}, fixed={"b": level}, axis=2)
    for row, column in np.ndindex(3, 4):
        options = {"sigma": sigma[row, column], "bounds": {"w": (0, highest[column])}, "fixed": {"b": level[row][0]}}
        lone = eb.fit(PEAK, {"x": x[column]}, y[row, column], start | {"a": y[row, column].max()}, **options)
        assert_like_lone(fits, (row, column), lone)


def test_bad_curves_are_marked_and_change_no_other():
    y, start = peaks(700), START | {"w": np.ones(700)}
    clean = eb.fit(PEAK, {"x": X}, y, start, axis=1)
    y[0], y[1, 3:], y[2, 5], start["w"][3], y[4], y[5] = np.nan, np.nan, np.inf, np.nan, 5, np.exp(X)
    with pytest.warns(eb.FitWarning, match="of 700 curves, 694 converged; .*2 had too few"):
        fits = eb.fit(PEAK, {"x": X}, y, start, axis=1)
    assert not fits.converged[:6].any() and np.isnan(fits.errors["a"][:6]).all()
    assert "infinite" in fits.statuses[fits.status[2]] and "started" in fits.statuses[fits.status[3]]
    for name in START:
        assert_array_equal(fits.parameters[name][6:], clean.parameters[name][6:])
        assert_array_equal(fits.errors[name][6:], clean.errors[name][6:])


def test_no_bit_depends_on_neighbours_threads_types_or_layout():
    y = peaks(3_000)
    y[5, 0] = np.nan
    fits = eb.fit(PEAK, {"x": X}, y, START, axis=1)
    same_maps(fits, eb.fit(PEAK, {"x": X}, y[2_000:10:-7].astype("u2"), START, axis=1), slice(2_000, 10, -7))
    same_maps(fits, eb.fit(PEAK, {"x": X}, y.T.astype("f4", order="C"), START, axis=0))
    same_maps(fits, eb.fit(PEAK, {"x": X}, y[5], START, axis=0), 5)
    eb.set_num_threads(1)
    try:
        same_maps(fits, eb.fit(PEAK, {"x": X}, np.ma.masked_invalid(y), START, axis=1))
    finally:
        eb.set_num_threads(64)
    same_maps(fits, pickle.loads(pickle.dumps(fits)))


def test_maps_have_the_inputs_labels():
    y = peaks(3, 4)
    plain = eb.fit(PEAK, {"x": X}, y, START | {"a": y.max(-1)}, axis=-1)
    cube = xr.DataArray(y, {"row": [7, 8, 9], "column": list("pqrs"), "x": X}).transpose("x", "row", "column")
    tops = cube.max("x").T.isel(row=[2, 0, 1])
    for same in (cube, cube.chunk({"row": 2, "x": 10})):
        fits = eb.fit(PEAK, {"x": cube.x}, same, START | {"a": tops}, axis="x")
        assert fits.converged.dims == ("row", "column") and (fits.mse.chunks is None) == (same.chunks is None)
        assert fits.parameters["c"].sel(row=8, column="s") == plain.parameters["c"][1, 3]
    wells = pd.DataFrame(y[0].T, columns=list("ABCD"))
    fits = eb.fit(PEAK, {"x": pd.Series(X)[::-1]}, wells, START | {"a": wells.max()[::-1]}, axis=0)
    assert fits.parameters["c"]["C"] == plain.parameters["c"][0, 2]


def test_dask_is_fitted_lazily():
    y, reads = peaks(6, 41), []
    lazy = da.from_array(y, (4, 41, 20)).map_blocks(lambda block: reads.append(1) or block, meta=y[:0])
    fits = eb.fit(PEAK, {"x": X}, lazy, START | {"a": y.max(-1)}, axis=-1)
    assert not reads and "not computed" in repr(fits)
    same_maps(eb.fit(PEAK, {"x": X}, y, START | {"a": y.max(-1)}, axis=-1), fits)


def test_a_curve_may_be_an_image_or_complex_or_long():
    rng, (rows, columns) = np.random.default_rng(2), np.ogrid[:5, :6]
    spots = 9 * np.exp(-((rows - 2) ** 2 + (columns - 3) ** 2) / 2) + rng.normal(0, 0.1, (3, 5, 6))
    arcs = 4 / (1 + 0.7j * X) + rng.normal(0, 0.1, (3, 41))
    times = np.linspace(0, 3, 5_000)
    for model, data, targets, axis in [
        ("a*exp(-((y - v)**2 + (x - u)**2)/s)", {"y": rows, "x": columns}, spots, (1, 2)),
        ("r/(1 + 1j*x*t)", {"x": X}, arcs, 1),
        ("a*exp(-k*t)", {"t": times}, 3 * np.exp(-2 * times) + rng.normal(0, 0.1, (3, 5_000)), 1),
        ("a + b*t", {"t": 1.7e9 + X}, X + rng.normal(0, 0.1, (3, 41)), 1),
    ]:
        assert_like_lone(eb.fit(model, data, targets, axis=axis), 1, eb.fit(model, data, targets[1]))


def test_no_curve_needs_a_start():
    y = peaks(300, reach=3.5)
    fits, started = eb.fit(PEAK, {"x": X}, y, axis=1), eb.fit(PEAK, {"x": X}, y, START | {"c": X[y.argmax(1)]}, axis=1)
    assert fits.converged.all()
    assert_allclose(fits.chi2, started.chi2, 1e-5)


@pytest.mark.parametrize(("decades", "noise"), [(3, 0.03), (0, 0.15)])
def test_a_faint_or_noisy_curve_needs_no_start_either(decades, noise):
    random, x = np.random.default_rng(0), np.linspace(400, 700, 150)
    centres, heights = random.uniform(420, 680, (400, 1)), 10 ** random.uniform(0, decades, (400, 1))
    y = heights * (np.exp(-((x - centres) ** 2) / 32) + 0.3 + random.normal(0, noise, (400, 150)))
    assert_allclose(eb.fit(PEAK, {"x": x}, y, axis=1).parameters["c"], centres[:, 0], atol=6)


def test_a_curves_columns_may_be_an_open_grid():
    grid = {"u": np.arange(4.0)[:, None], "v": np.arange(5.0)}
    image = (2 * grid["u"] + 5 * grid["v"])[..., None]
    assert_allclose(eb.fit("a*u + b*v", grid, image * [1, 2], axis=(0, 1)).parameters["a"], [2, 4])
    with pytest.raises(ValueError, match="along a curve or across"):
        eb.fit("a*u + b*v", grid, image * np.ones(5), axis=(0, 1))


def test_mistakes_with_containers_name_their_cause():
    y = peaks(6)
    frame, lazy = pd.DataFrame(y.T, columns=list("uvwxyz")), da.from_array(y, chunks=(2, -1))
    assert eb.fit(PEAK, {"x": X}, frame, START, sigma=pd.Series(0.1, frame.columns), axis=0).converged.all()
    cube = xr.DataArray(y, dims=("pixel", "x"))
    for data, target, start, axis, message in [
        (pd.Series(X, range(100, 141)), frame, {}, 0, "none of the target's labels"),
        (X, lazy[lazy[:, 0] > 0], {}, 1, "compute_chunk_sizes"),
        (X, lazy, {"a": np.ones(4)}, 1, "the values for `a`"),
        (X, cube, {"a": cube}, "x", "`a` vary along `x`"),
    ]:
        with pytest.raises(ValueError, match=message):
            eb.fit(PEAK, {"x": data}, target, START | start, axis=axis)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((41, 41), {"axis": 0}, "along a curve or across"),
        ((5, 40), {"axis": 1}, "does not broadcast"),
        ((5, 41), {"axis": 2}, "axis"),
        ((5, 41), {"axis": 1, "start": {"a": np.ones(4)}}, "the curves have"),
        ((5, 41), {"axis": 1, "start": {"q": np.ones(5)}}, "not in the formula"),
    ],
)
def test_errors_name_their_cause(shape, options, message):
    with pytest.raises(ValueError, match=message):
        eb.fit(PEAK, {"x": X}, np.ones(shape), **options)


def test_a_cube_is_not_copied_and_progress_is_told():
    cube, told = np.broadcast_to(peaks(500).astype("u2"), (40, 500, 41)), []
    tracemalloc.start()
    fits = eb.fit(PEAK, {"x": X}, cube, START, axis=-1, progress=lambda *counts: told.append(counts))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fits.converged.all() and peak < cube.size and told[-1] == (20_000, 20_000)


@pytest.mark.parametrize("sigma", [None, 1.0])
def test_a_curve_that_does_not_fit_in_memory_raises(sigma):
    ones = np.broadcast_to(1.0, (2, 2**56))
    with pytest.raises(MemoryError):
        eb.fit("a*x", {"x": ones[0]}, ones, sigma=sigma, axis=-1)


def test_ctrl_c_stops_a_long_run():
    cube = np.broadcast_to(np.tile(peaks(100), 100), (100_000, 100, 4_100))[..., :4_000]
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        eb.fit(PEAK, {"x": np.tile(X, 100)[:4_000]}, cube, START, axis=-1)


def test_the_example_draws_its_maps(tmp_path):
    script = Path(__file__).parents[2] / "examples/spectral_image.py"
    said = subprocess.check_output([sys.executable, script, "--side", "20"], cwd=tmp_path, text=True)
    assert said.startswith("of 400 curves, 400 converged") and (tmp_path / "spectral_image.png").stat().st_size > 0
