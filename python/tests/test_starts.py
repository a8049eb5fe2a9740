"""Fits without a start, beside those that start at the truth."""

import numpy as np
import pytest
import scoreboard

import exprbench as eb

CASES = [
    ("a*exp(-(x - m)**2/(2*s**2)) + b", (400, 700), {"a": 900, "m": 532, "s": 4, "b": 50}),
    ("a*exp(-(x - m)**2/(2*s**2))", (4e-7, 7e-7), {"a": 2e-9, "m": 5.32e-7, "s": 5e-9}),
    ("a*sin(w*x + p) + b", (0, 10), {"a": 2, "w": 4 * np.pi, "p": 2, "b": 1}),
    ("a*sin(2*pi*x/T + p)", (0, 1e-3), {"a": 0.1, "T": 5e-5, "p": -1}),
    ("a*exp(-x/tau)*cos(2*pi*f*x + p)", (0, 2), {"a": 3, "tau": 0.8, "f": 17, "p": 1}),
    (
        "a/(1 + ((x - c)/w)**2) + h/(1 + ((x - d)/v)**2)",
        (100, 200),
        {"a": 5, "c": 131, "w": 2, "h": 3, "d": 170, "v": 4},
    ),
    ("a*exp(-x/s) + b*exp(-x/t)", (0, 5e3), {"a": 5, "s": 100, "b": 3, "t": 1_500}),
    ("low + (high - low)/(1 + exp(-(x - m)/s))", (1_950, 2_050), {"low": 2, "high": 90, "m": 2_010, "s": 6}),
    ("a*sqrt(x - c)", (-20, 10), {"a": 2, "c": -25}),
]


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize(("model", "span", "truth"), CASES, ids=[case[0] for case in CASES])
def test_the_true_minimum_is_found(model, span, truth, rows):
    x = np.linspace(*span, rows)
    clean = eb.Kernel(model)(x=x, **truth)
    y = clean + np.random.default_rng(rows).normal(0, 0.02 * np.ptp(clean), rows)
    fit = eb.fit(model, {"x": x}, y)
    assert fit.converged and fit.chi2 == pytest.approx(eb.fit(model, {"x": x}, y, truth).chi2, 1e-8)
    assert fit.parameters == eb.fit(model, {"x": x}, y).parameters


@pytest.mark.parametrize("family", scoreboard.FAMILIES)
def test_the_scoreboard(family):
    solved, warned, _ = np.transpose([scoreboard.attempt(scoreboard.FAMILIES[family], seed) for seed in range(20)])
    assert solved.mean() >= 0.95 and (solved + warned).all()


@pytest.mark.parametrize("family", ["3 Gaussian peaks", "narrow peak", "two waves", "wave in uneven samples"])
def test_many_curves_that_differ_are_solved_as_well(family):
    random = np.random.default_rng(0)
    problems = [scoreboard.FAMILIES[family](random) for _ in range(24)]
    # Shorter curves are filled up with missing samples.
    x, y = np.full((2, 24, max(problem.data["x"].size for problem in problems)), np.nan)
    least = []
    for curve, problem in enumerate(problems):
        target = scoreboard.measured(problem, random)[0]
        x[curve, : target.size], y[curve, : target.size] = problem.data["x"], target
        least.append(eb.fit(problem.model, problem.data, target, problem.truth).chi2)
    assert (eb.fit(problem.model, {"x": x}, y, axis=1).chi2 < 1.01 * np.array(least)).sum() >= 23


def test_residuals_that_stay_far_from_random_are_warned_of():
    random, x = np.random.default_rng(0), np.linspace(0, 10, 200)
    right = 5 * np.exp(-x / 3) + random.normal(0, 0.05, 200)
    wrong, model, shuffled = right + 0.5 * np.sin(2 * x), "a*exp(-x/s)", random.permutation(200)
    with pytest.warns(eb.FitWarning, match="the model may be wrong or the minimum local"):
        fit = eb.fit(model, {"x": x[shuffled]}, wrong[shuffled])
    assert fit.converged and fit.in_doubt and "IN DOUBT" in str(fit) and np.isfinite(fit.errors["s"])
    with pytest.warns(eb.FitWarning, match="are in doubt: of 3 curves, 2 converged; 1 left residuals"):
        fits = eb.fit(model, {"x": x}, np.array([right, wrong, right]), axis=1)
    assert fits.converged.all() and list(fits.status > 0) == [False, True, False]
    assert not eb.fit(model, {"x": x}, wrong, {"a": 5, "s": 3}).in_doubt


@pytest.mark.parametrize("rows", [12, 50, 400])
def test_noise_is_not_taken_for_a_pattern(rows):
    random, x = np.random.default_rng(0), np.linspace(0, 10, rows)
    clean, noise = 1_000 * np.exp(-x / 2), random.normal(size=(2_000, rows))
    for y in (clean + 30 * noise, clean * (1 + 0.05 * noise), clean + 0 * noise, (clean + 0 * noise).astype("f4")):
        assert not eb.fit("a*exp(-x/s)", {"x": x}, y, axis=1).status.any()


def test_an_answer_that_was_right_does_not_move():
    x = np.linspace(0, 4, 50)
    y = 3 * np.exp(-((x - 1.5) ** 2)) + np.random.default_rng(0).normal(0, 0.05, 50)
    model = "a*exp(-(x - m)**2/s**2)"
    assert eb.fit(model, {"x": x}, y).parameters == eb.fit(model, {"x": x}, y, dict.fromkeys("ams", 1)).parameters


@pytest.mark.filterwarnings("ignore:the fit is in doubt")
def test_given_starts_and_bounds_choose_the_minimum():
    x = np.linspace(0, 100, 400)
    y, model = 5 * np.exp(-((x - 20) ** 2)) + 2 * np.exp(-((x - 70) ** 2)), "a*exp(-(x - m)**2/s**2)"
    assert eb.fit(model, {"x": x}, y).parameters == pytest.approx({"a": 5, "m": 20, "s": 1})
    assert eb.fit(model, {"x": x}, y, bounds={"m": (50, None)}).parameters["m"] == pytest.approx(70)
    assert eb.fit(model, {"x": x}, y, {"m": 70, "a": 1, "s": 1}).parameters["m"] == pytest.approx(70)


SINE = "a*sin(2*pi*f*x + p) + c"


@pytest.mark.parametrize(("rows", "periods"), [(2_000, 300), (5_000, 500), (100_000, 9_000)])
def test_a_wave_may_have_more_periods_than_the_search_has_rows(rows, periods):
    x = np.linspace(0, 1, rows)
    y = 2 * np.sin(2 * np.pi * periods * x + 1) + 5 + np.random.default_rng(0).normal(0, 0.5, rows)
    assert eb.fit(SINE, {"x": x}, y).parameters["f"] == pytest.approx(periods, abs=0.05)


@pytest.mark.parametrize("first", [0, 0.123])
def test_the_lowest_of_the_frequencies_that_fit_alike_is_given(first):
    random, x = np.random.default_rng(0), first + np.linspace(0, 1, 150)
    periods = random.uniform(3, 30, 400)
    y = np.sin(2 * np.pi * periods[:, None] * x + 1) + random.normal(0, 0.05, (400, 150))
    assert [eb.fit(SINE, {"x": x}, one).parameters["f"] for one in y] == pytest.approx(periods, abs=0.05)
    assert eb.fit(SINE, {"x": x}, y, axis=1).parameters["f"] == pytest.approx(periods, abs=0.05)


@pytest.mark.parametrize("phase", [0, 1])
def test_a_parameter_that_is_truly_zero_is_determined(phase):
    x = np.linspace(0, 1, 150)
    y = np.sin(2 * np.pi * np.linspace(3.3, 9.1, 8)[:, None] * x + phase)
    assert all(eb.fit(SINE, {"x": x}, one).converged for one in y)
    assert eb.fit(SINE, {"x": x}, y, axis=1).converged.all()
    assert eb.fit(SINE, {"x": x}, y[0], {"a": 1, "f": 3.3, "p": phase + 1e-17, "c": 1e-17}).converged


def test_a_first_attempt_that_ran_out_of_steps_is_finished():
    x = np.linspace(0, 50e-9, 300)
    fit = eb.fit("a*exp(-x/s) + b*exp(-x/t) + c", {"x": x}, 1e4 * np.exp(-x / 1e-9) + 3e3 * np.exp(-x / 8e-9) + 50)
    assert fit.converged and sorted(fit.parameters[name] for name in "st") == pytest.approx([1e-9, 8e-9], 1e-9, 0)
