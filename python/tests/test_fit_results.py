"""What follows a fit: groups, tables, indexing, predictions, the intervals of derived quantities, and pictures."""

import pickle
import pydoc
import re
from xml.etree import ElementTree

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import exprbench as eb

T = np.linspace(0.1, 8, 40)
NOISE = np.random.default_rng(0).normal(0, 0.03, (6, 40))
RATES = np.array([[0.3, 0.5, 0.7], [0.9, 1.1, 1.3]])
CUBE = 5 * np.exp(-RATES[..., None] * T) + NOISE.reshape(2, 3, 40)
DECAY = "half = log(2)/k\na*exp(-k*t)"


def plate():
    """Three wells of unlike lengths, with their rows mixed."""
    wells = [
        pd.DataFrame({"well": name, "day": day, "t": T, "y": CUBE[0, place], "s": 0.02 + T / 99})[:count]
        for place, (name, day, count) in enumerate([("B2", 7, 40), ("A1", 7, 9), ("C3", 3, 20)])
    ]
    return pd.concat(wells, ignore_index=True).sample(frac=1, random_state=1)


def assert_same(fit, alone):
    assert fit.parameters == pytest.approx(alone.parameters, rel=1e-6) and fit.dof == alone.dof
    assert_allclose(fit.covariance, alone.covariance, 1e-5)
    assert_allclose(list(fit.interval().values()), list(alone.interval().values()), 1e-5)


@pytest.mark.parametrize("container", [lambda frame: frame, lambda frame: frame.to_dict("list"), pl.from_pandas])
def test_each_group_has_the_fit_of_its_own_rows(container):
    frame = plate()
    fits = eb.fit(DECAY, container(frame), "y", sigma="s", by="well")
    table = fits.to_frame()
    assert list(fits) == fits.groups == list(table.index) == list(frame.well.unique()) and table.index.name == "well"
    assert list(table)[:6] == ["a", "a_error", "k", "k_error", "half", "half_error"]
    fitted = np.asarray(fits.predict())
    for well, rows in frame.groupby("well"):
        alone = eb.fit(DECAY, rows, "y", sigma="s")
        assert_same(fits[well], alone)
        assert table.loc[well, ["half", "half_error"]].tolist() == pytest.approx(alone.derived["half"], rel=1e-4)
        assert (table.dof[well], table.status[well]) == (len(rows) - 2, "converged")
        assert fits.to_dataset().k.sel(well=well) == table.k[well]
        assert_allclose(fitted[frame.well == well], alone.predict().value, 1e-5)
        assert_allclose(fits.predict({"t": [0, 1]})[fits.groups.index(well)], alone.predict([0, 1]).value, 1e-5)
    assert_array_equal(fits.predict(container(frame[::-1])), fitted[::-1])
    with pytest.raises(KeyError, match="Z9"):
        fits["Z9"]


@pytest.mark.filterwarnings("ignore::exprbench.FitWarning")
def test_groups_pair_up_by_label_and_take_their_own_settings():
    frame = plate()
    plain = eb.fit("a*exp(-k*t)", frame, "y", by="well")
    moved = eb.fit("a*exp(-k*t)", frame, frame.y.sort_index(), by=frame.well[::-1])
    assert_allclose(moved.parameters["k"][plain.groups], plain.parameters["k"], 1e-5)
    assert plain["A1"].residuals.index.equals(frame.index[frame.well == "A1"])
    assert eb.fit("a*exp(-k*t)", frame, "y", by="day")[3].dof == 18
    both = eb.fit("a*exp(-k*t)", frame, "y", by=["day", "well"])
    assert both[7, "A1"].dof == 7 and both.to_frame().index.names == ["day", "well"]
    assert both.to_dataset().dof.sel(day=3, well="C3") == 18

    heights = {"A1": 4.9, "B2": 5.0, "C3": 5.1}
    for given in (heights, pd.Series(heights)):
        fits = eb.fit("a*exp(-k*t)", frame, "y", by="well", fixed={"a": given}, bounds={"k": (0.4, None)})
        assert fits.parameters["a"].to_dict() == heights and fits["C3"].errors["a"] == 0 and fits["B2"].at_bound["k"]
    with pytest.raises(ValueError, match="lack the group"):
        eb.fit("a*exp(-k*t)", frame, "y", by="well", start={"a": {"A1": 1}})
    with pytest.raises(TypeError, match="not both"):
        eb.fit("a*t", frame, "y", by="well", axis=0)


def test_a_row_without_a_label_is_dropped_and_a_short_group_is_marked():
    data = {"g": ["a", None, "a", "a", "b"], "x": [1, 2, 2, 3, 1], "y": [2.1, 99, 3.9, 6, 1]}
    with pytest.warns(UserWarning, match="dropped 1 of 5"), pytest.warns(eb.FitWarning, match="too few"):
        fits = eb.fit("mse*x + c", data, "y", by="g")
    table = fits.to_frame()
    assert table.converged.tolist() == [True, False] and table.mse["a"] == pytest.approx(1.95) and "mse_" in table
    assert np.isnan(fits.predict()).tolist() == [False, True, False, False, True]
    with pytest.raises(ValueError, match="too few rows"):
        fits["b"]


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_map_is_indexed_and_predicted_with_its_labels(is_lazy):
    coords = {"row": ["top", "bottom"], "x": [0.5, 1.5, 2.5], "t": T}
    cube = xr.DataArray(da.from_array(CUBE, (1, 2, 40)) if is_lazy else CUBE, coords).transpose("row", "t", "x")
    fits = eb.fit(DECAY, cube.coords, cube, axis="t", bounds={"k": (RATES / 2, None)})
    alone = eb.fit(DECAY, {"t": T}, CUBE[1, 2])
    for key in [(1, 2), (-1, -1), ("bottom", 2.5), {"row": "bottom", "x": 2.5}]:
        assert_same(fits[key], alone)
    assert fits[1, 2].residuals.dims == ("t",)
    dataset, fitted, finer = fits.to_dataset(), fits.predict(), fits.predict({"t": [0.0, 9.0]})
    assert isinstance(dataset.k.data, da.Array) == isinstance(fitted.data, da.Array) == is_lazy
    assert fits.to_frame().k["bottom", 2.5] == dataset.k[1, 2] == pytest.approx(alone.parameters["k"], rel=1e-5)
    assert fitted.dims == cube.dims and abs(cube - fitted).max() < 0.15
    assert_allclose(finer.sel(t=0), dataset.a)
    with pytest.raises(IndexError, match="one curve"):
        fits[1]


def test_plain_and_wide_tables_of_curves():
    cube = CUBE.copy()
    fits = eb.fit("a*exp(-k*t)", {"t": T}, cube, axis=-1)
    assert fits.to_frame().k[1, 2] == fits.to_dataset().k[1, 2] == fits.parameters["k"][1, 2]
    assert [fit.dof for _, fit in fits.items()] == [38] * len(fits) and fits.predict(T[:5]).shape == (2, 3, 5)
    assert_allclose(fits.predict()[1, 2], fits[1, 2].predict().value, 1e-5)
    stored = pickle.loads(pickle.dumps(fits))
    assert stored.to_frame().equals(fits.to_frame()) and str(stored) == str(fits)
    cube[1, 2] *= 2
    with pytest.raises(ValueError, match="has changed"):
        fits[1, 2]

    wide = pd.DataFrame(CUBE[0].T, pd.Index(T, name="t"), ["A1", "A2", "A3"])
    fits = eb.fit("a*exp(-k*t)", wide, wide, axis=0)
    assert_same(fits["A2"], eb.fit("a*exp(-k*t)", wide, "A2"))
    assert list(fits.to_frame().index) == list(fits) == list(fits.predict()) == ["A1", "A2", "A3"]


def test_columns_are_found_by_name_whatever_their_order_or_spelling():
    data = {"x1": np.cos(T), "x0": T}
    curves = np.array([[2], [3]]) * T + 5 * np.cos(T) + NOISE[:2]
    fits = eb.fit("a*x[0] + b*x[1]", data, curves, axis=1)
    assert abs(fits.predict() - curves).max() < 0.1
    assert_allclose(fits.predict({"x0": [1], "x1": [0]}), [[2], [3]], 0.01)
    assert_allclose(fits[1].predict(np.eye(2)).value, [3, 5], 0.01)
    assert fits[1].predict({"x0": [], "x1": []}).low.shape == (0,)
    assert np.isnan(fits[1].predict({"x0": np.nan, "x1": 1}).value)


def test_many_fits_print_their_values():
    fits = eb.fit("a*exp(-k*t)", plate(), "y", by="well")
    assert re.search(r"A1 .* 0\.[45]\d+ ± ", str(fits)) and "<table>" in fits._repr_html_()
    rates = np.linspace(1, 2, 101)
    many = eb.fit("exp(-k*t)", {"t": T}, np.exp(-rates[:, None] * T), axis=1)
    assert re.search(r"k +1 +1.25 +1.5 +1.75 +2 ", str(many)) and "101 converged" in str(many)


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_the_bands_of_a_line_are_the_textbook_ones(origin):
    x, y = np.arange(40) / 4, 2 * np.arange(40) / 4 + 1 + NOISE[0]
    fit, line, new = eb.fit("a*x + b", {"x": x + origin}, y), stats.linregress(x, y), np.array([-3, 5, 20.0])
    error, noise = line.stderr * np.sqrt(x.var() + (new - x.mean()) ** 2), line.stderr * np.sqrt(40 * x.var())
    for stored in (fit, pickle.loads(pickle.dumps(fit))):
        curve, single = stored.predict({"x": new + origin}, 0.9), stored.predict(new + origin, 0.9, observation=True)
        assert_allclose(curve.value, line.slope * new + line.intercept, atol=1e-4)
        assert_allclose([curve.error, single.error], [error, np.hypot(error, noise)], 1e-4)
        assert_allclose(single.high - single.low, 2 * stats.t.ppf(0.95, 38) * single.error, 1e-6)


def test_a_new_observation_has_the_noise_that_the_fit_knows_of():
    frame, new = plate().query("well == 'B2'"), pd.DataFrame({"t": [1, np.nan, 3], "s": 0.5}, list("abc"))
    fit = eb.fit("a*exp(-k*t)", frame, "y", sigma="s", absolute_sigma=True)
    curve, single = fit.predict(new), fit.predict(new, observation=True)
    assert single.error.index.equals(new.index) and single.value.isna().tolist() == [False, True, False]
    assert_allclose(single.error, np.hypot(curve.error, 0.5))
    assert_allclose(curve.high - curve.value, stats.norm.ppf(0.975) * curve.error)
    assert_allclose(fit.predict(new, observation=True, weights=4).error, single.error)
    assert_allclose(fit.predict(observation=True).error, np.hypot(fit.predict().error, frame.s))
    with pytest.raises(ValueError, match="needs its own"):
        fit.predict([1.0], observation=True)
    with pytest.raises(KeyError, match="no column `t`"):
        fit.predict({"time": [1.0]})
    with pytest.raises(ValueError, match="confidence"):
        fit.predict([1.0], level=95)

    counts = eb.fit("a + 0*t", {"t": T[:4]}, [7, 9, 12, 8], loss="poisson").predict(1, observation=True)
    assert counts.error == pytest.approx(np.sqrt(9 / 4 + 9))


def test_predictions_of_complex_bounded_and_undetermined_fits():
    target = 3 / (1 + 0.5j * T) + NOISE[0] + 1j * NOISE[1]
    fit = eb.fit("r/(1 + 1j*tau*w)", {"w": T}, target)
    assert_allclose(fit.predict(T).value, target - fit.residuals, 1e-12)
    assert fit.predict(0).error == pytest.approx(fit.errors["r"] + 0j)
    held = eb.fit("a*x + b", {"x": T}, T + NOISE[0], bounds={"b": (1, None)})
    assert held.predict(2).error == pytest.approx(2 * held.errors["a"])
    with pytest.warns(eb.FitWarning):
        assert eb.fit("a*b*x + c", {"x": T}, T + NOISE[0]).predict([0, 1]).error[1] == np.inf


def test_a_derived_quantity_has_the_interval_that_it_would_as_a_parameter():
    data, y = {"t": T[::5]}, CUBE[0, 1, ::5] + 15 * NOISE[0, ::5]
    found = eb.fit("area = a/k\nhalf = log(2)/k\nsix = 2*c\na*exp(-k*t)", data, y, fixed={"c": 3}).interval()
    assert found["area"] == pytest.approx(eb.fit("area*k*exp(-k*t)", data, y).interval()["area"], rel=1e-5)
    assert found["half"] == pytest.approx(np.log(2) / np.array(found["k"][::-1]), rel=1e-5) and found["six"] == (6, 6)
    least = np.mean([found["k"][0], eb.fit(DECAY, data, y).parameters["k"]])
    assert eb.fit(DECAY, data, y, bounds={"k": (least, None)}).interval()["half"][1] == pytest.approx(np.log(2) / least)

    # The rate may be zero, so the half-life has no upper end.
    level = eb.fit(DECAY, data, 5 - data["t"] / 200 + 3 * NOISE[2, ::5]).interval()
    assert level["k"][0] < 0 and level["half"] == pytest.approx((np.log(2) / level["k"][1], np.inf), rel=1e-4)


def test_a_band_agrees_with_scipy():
    (a, k), covariance = optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), T, CUBE[0, 1])
    slopes = np.exp(-k * 2) * np.array([1, -2 * a])
    found = eb.fit(DECAY, {"t": T}, CUBE[0, 1]).predict(2)
    assert found.error == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=1e-4)


def shapes(picture, kind):
    return [one for one in ElementTree.fromstring(picture.svg).iter() if one.tag.endswith(kind)]


def test_a_dose_of_zero_has_its_place_on_a_logarithmic_axis():
    dose = np.array([0, *np.logspace(-3, 2, 11)])
    fit = eb.fit("top/(1 + dose/ic50)", {"dose": dose}, 9 / (1 + dose / 0.3) + NOISE[0, :12])
    places = [float(one.get("cx")) for one in shapes(fit.plot(), "circle")[:12]]
    assert np.ptp(np.diff(places)[1:]) <= 1 and places[1] - places[0] > 50
    assert {"0", "0.001", "100", "dose"} <= {one.text.strip() for one in shapes(fit.plot(), "text")}
    assert shapes(fit.plot(), "polygon") and not shapes(fit.plot(None), "polygon")
    assert len({one.get("cx") for one in shapes(fit.plot(logx=False), "circle")}) < 12

    decay = eb.fit("a*exp(-k*t)", {"t": T - 1}, 5 * np.exp(-T))
    heights = [float(one.get("cy")) for one in shapes(decay.plot(logy=True), "circle")[:40]]
    assert np.ptp(np.diff(heights)) <= 1
    with pytest.raises(ValueError, match="cannot be logarithmic"):
        decay.plot(logx=True)


def test_a_report_names_its_columns_and_help_describes_each_field():
    assert "Target: y, with sigma s" in str(eb.fit(DECAY, plate().query("well == 'A1'"), "y", sigma="s"))
    for kind in (eb.Fit, eb.Fits, eb.Prediction):
        text = pydoc.render_doc(kind, renderer=pydoc.plaintext)
        assert all(f"  {name}: " in text for name in kind.__annotations__ if not name.startswith("_"))


def test_times_that_float64_cannot_tell_apart_are_refused():
    first, steps = np.datetime64("2024-01-01", "ns"), np.arange(6)
    close = first + steps * np.timedelta64(40, "ns")
    with pytest.raises(TypeError, match="too close together"):
        eb.fit("a*t + b", {"t": close}, steps)
    assert eb.fit("a*t + b", {"t": close - close.min()}, steps).parameters["a"] == pytest.approx(25e6)
    apart = first + steps * np.timedelta64(40_000_001, "ns")
    assert eb.fit("a*(t - 1704067200)", {"t": apart}, steps).parameters["a"] == pytest.approx(25, rel=1e-5)
