"""Robust losses: the scale that they take from the residuals, and errors that cover the truth."""

import numpy as np
import pytest
from scipy import stats

import exprbench as eb

LOSSES = ["soft_l1", "huber", "cauchy"]
X = np.linspace(0, 4, 100)
DECAY, TRUTH = "a*exp(-k*x) + c", {"a": 30, "c": 5, "k": 1.2}


def decays(count, outliers=0.0, seed=0):
    """With noise of 1, and this share of outliers of either sign, from 10 to 10,000."""
    random, shape = np.random.default_rng(seed), (count, X.size)
    far = random.choice([-1, 1], shape) * 10 ** random.uniform(1, 4, shape)
    return 30 * np.exp(-1.2 * X) + 5 + random.normal(size=shape) + far * (random.random(shape) < outliers)


def assert_covers(values, errors, unit=1):
    for name, true in TRUTH.items():
        true *= 1 if name == "k" else unit
        assert 0.6 < np.mean(abs(np.asarray(values[name]) - true) < errors[name]) < 0.76, name


@pytest.mark.parametrize("unit", [1e-7, 1, 1e5])
@pytest.mark.parametrize("outliers", [0, 0.05])
@pytest.mark.parametrize("loss", LOSSES)
def test_one_standard_error_covers_the_truth_of_many_curves(loss, outliers, unit):
    fits = eb.fit(DECAY, {"x": X}, unit * decays(1_000, outliers), loss=loss, axis=-1)
    assert fits.converged.all()
    assert_covers(fits.parameters, fits.errors, unit)


@pytest.mark.parametrize("outliers", [0, 0.05])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_lone_fit_has_the_same_values_and_errors(loss, outliers):
    targets = 1e5 * decays(25, outliers)
    fits = eb.fit(DECAY, {"x": X}, targets, loss=loss, axis=-1)
    for index, target in enumerate(targets):
        fit = eb.fit(DECAY, {"x": X}, target, loss=loss)
        for name, error in fit.errors.items():
            assert fits.parameters[name][index] == pytest.approx(fit.parameters[name], abs=5e-3 * error)
            assert fits.errors[name][index] == pytest.approx(error, 2e-3)


@pytest.mark.parametrize("outliers", [0, 0.05])
@pytest.mark.parametrize(
    "options",
    [
        *({"loss": loss, "f_scale": scale} for loss in LOSSES for scale in (1, 3)),
        *({"loss": loss, "f_scale": 0.05} for loss in ("soft_l1", "huber")),
        *({"loss": loss, "sigma": 1, "absolute_sigma": True} for loss in LOSSES),
    ],
    ids=str,
)
def test_errors_also_hold_for_a_given_scale_or_sigma(options, outliers):
    fits = eb.fit(DECAY, {"x": X}, decays(1_000, outliers), TRUTH, axis=-1, **options)
    assert_covers(fits.parameters, fits.errors)


def test_an_outlier_adds_no_more_to_the_errors_than_it_pulls():
    def fit(size):
        return eb.fit(DECAY, {"x": X}, decays(1)[0] + size * (np.arange(100) == 50), loss="huber")

    near, far = fit(20), fit(1e6)
    assert far.errors == pytest.approx(near.errors, 1e-3)
    assert far.f_scale == pytest.approx(1.345, 0.2)
    low, high = far.interval(0.95)["c"]
    assert (high - low) / 2 == pytest.approx(stats.t.ppf(0.975, 97) * far.errors["c"], 0.1)


def test_many_curves_may_have_every_parameter_fixed():
    fits = eb.fit("a*x", {"x": X}, np.array([X, X + 3]), fixed={"a": 1}, loss="huber", f_scale=1, axis=1)
    assert fits.chi2 == pytest.approx([0, 500])


@pytest.mark.parametrize("loss", LOSSES)
def test_exact_data_with_an_outlier_are_met_exactly(loss):
    target = 2 * X + 1 + 50 * (np.arange(100) == 7)
    fit, fits = (eb.fit("a*x + b", {"x": X}, target, loss=loss, axis=axis) for axis in (None, 0))
    assert fit.converged and fit.parameters == pytest.approx({"a": 2, "b": 1}, 1e-9)
    assert fits.converged and fits.parameters == pytest.approx({"a": 2, "b": 1}, 1e-9)
