"""Of minima that fit equally well, a fit with no start gives the one that people expect, for one curve and for many."""

import numpy as np
import pytest

import exprbench as eb

X, DAYS = {"x": np.linspace(0, 10, 120)}, {"x": np.arange(73) * 5.0}
MONTHS = {"x": (np.arange("2000-01", "2006-01", dtype="M8[M]").astype("M8[D]") - np.datetime64("2000")).astype(float)}
IMAGE = {"x": np.arange(21.0), "y": np.arange(19.0)[:, None]}
OMEGA = {"w": 2 * np.pi * np.geomspace(1e-2, 1e5, 50)}
PEAKS = " + ".join(f"a{n}*exp(-(x - m{n})**2/(2*s{n}**2))" for n in (1, 2, 3))
TURNED = "a*exp(-((x - u)*cos(r) + (y - v)*sin(r))**2/s1**2 - ((y - v)*cos(r) - (x - u)*sin(r))**2/s2**2)"

# Each truth is the twin that is expected.
CASES = [
    ("a1*exp(-x/t1) + exp(-x/t2)*a2", X, dict(a1=1, t1=0.5, a2=2, t2=4)),
    ("b*exp(-k2*x) + a*exp(-k1*x)", X, dict(a=3, k1=0.2, b=2, k2=2)),
    ("A*(f*exp(-x/t1) + (1 - f)*exp(-x/t2))", X, dict(A=5, f=0.7, t1=0.5, t2=4)),
    ("a*(exp(-x/s) - exp(-x/t))", X, dict(a=2, s=4, t=0.5)),
    ("a/((1 + 1j*w*t1)*(1 + 1j*w*t2))", OMEGA, dict(a=2, t1=1e-3, t2=1e-2)),
    (PEAKS, X, dict(a1=1, m1=2, s1=0.6, a2=3, m2=5, s2=0.2, a3=2, m3=8, s3=0.4)),
    ("a*exp(-(x - m)**2/s**2) + b*exp(-(x - n)**2/t**2)", X, dict(a=2, m=5.05, s=0.3, b=1, n=5, t=2)),
    ("A/(s*sqrt(2*pi))*exp(-(x - m)**2/(2*s**2))", X, dict(A=3, m=6, s=0.5)),
    ("a*exp(-(x - m)**2/s**2)*(1 + tanh(k*(x - m)/s))", X, dict(a=3, m=6, s=1.5, k=-2)),
    ("a*exp(-(x - u)**2/(2*sx**2) - (y - v)**2/(2*sy**2))", IMAGE, dict(a=7, u=9.4, v=8.1, sx=3.4, sy=2.1)),
    (TURNED, IMAGE, dict(a=7, u=9.4, v=8.1, s1=2, s2=5, r=-0.6)),
    ("a*sin(w*x + p) + c", X, dict(a=2, w=1.2, p=-2.5, c=-1)),
    ("a*cos(2*pi*(f*x + p))", X, dict(a=2, f=1.3, p=0.4)),
    ("a*sin(w*x + p*pi/180)", X, dict(a=2, w=3, p=150)),
    ("a*sin(w*x + p)**2 + c", X, dict(a=2, w=2, p=1.2, c=1)),
    ("b*(1 + m*cos(w*x + p))", X, dict(b=5, m=0.4, w=4, p=3)),
    ("a1*sin(w1*x + p1) + a2*sin(w2*x + p2)", X, dict(a1=1, w1=2, p1=3, a2=2, w2=7, p2=-2)),
    ("a*sin(w*x + p) + b*sin(2*w*x + q)", X, dict(a=2, w=2, p=-2, b=1, q=2.5)),
    ("a*exp(1j*(w*x + p))", X, dict(a=2, w=-3, p=2)),
    ("a*cos(u*x + v*y + p)", IMAGE, dict(a=2, u=0.7, v=-1.1, p=2)),
    ("c + A*sin(2*pi*x/P + p)", DAYS, dict(c=0.4, A=0.2, P=365.25, p=1)),
    ("c + A*cos(2*pi*(x - x0)/P)", DAYS, dict(c=0.4, A=0.2, P=120, x0=100)),
    ("a*sin(2*pi*x/P) + b*cos(2*pi*x/P)", DAYS, dict(a=-1, b=2, P=90)),
    ("c + A*sin(2*pi*x/P + p)", MONTHS, dict(c=9, A=8, P=365.25, p=-2)),
    ("R0 + 1/(1/R2 + 1/(1j*w*L)) + 1/(1/R1 + 1j*w*C)", OMEGA, dict(R0=0.015, R2=0.03, L=3e-7, R1=0.004, C=0.5)),
]


def curves(model, data, truth, count):
    clean, random = eval(model, vars(np) | data | truth), np.random.default_rng(0)
    noise = random.normal(size=(2, count, *clean.shape)) * 2e-3 * abs(clean).max()
    return clean + noise[0] + (1j * noise[1] if np.iscomplexobj(clean) else 0)


@pytest.mark.parametrize(("model", "data", "truth"), CASES, ids=[case[0] for case in CASES])
def test_the_expected_twin_is_given(model, data, truth):
    targets = curves(model, data, truth, 50)
    for target in targets[:8]:
        fit = eb.fit(model, data, target)
        assert fit.converged and fit.parameters == pytest.approx(truth, rel=0.15, abs=0)
    fits = eb.fit(model, data, targets, axis=tuple(range(1, targets.ndim)))
    assert fits.converged.all()
    for name, value in truth.items():
        assert fits.parameters[name] == pytest.approx(value, rel=0.15, abs=0)
        assert fits.errors[name][7] == pytest.approx(fit.errors[name], 1e-2)


@pytest.mark.parametrize(("rows", "loss"), [(200, "linear"), (200, "poisson"), (200, "huber"), (5_000, "linear")])
def test_peaks_that_move_from_curve_to_curve_keep_their_order(rows, loss):
    random, x, count = np.random.default_rng(0), np.linspace(0, 10, rows), 100 if rows == 200 else 8
    m1, m2, s1, s2 = (random.uniform(*ends, (count, 1)) for ends in [(1, 4), (6, 9), (0.1, 0.5), (0.1, 0.5)])
    counts = random.poisson(900 * np.exp(-(((x - m1) / s1) ** 2)) + 600 * np.exp(-(((x - m2) / s2) ** 2)) + 300)
    model = "a1*exp(-((x - m1)/s1)**2) + a2*exp(-((x - m2)/s2)**2) + c"
    fits = eb.fit(model, {"x": x}, counts, loss=loss, axis=-1)
    for name, values in dict(m1=m1, m2=m2, s1=s1, s2=s2).items():
        assert fits.parameters[name] == pytest.approx(values[:, 0], abs=0.07)


def test_waves_of_any_phase_have_positive_amplitudes():
    phases = np.linspace(-3.1, 3.1, 200)
    targets = 2 * np.sin(3 * X["x"] + phases[:, None]) + np.random.default_rng(0).normal(0, 0.01, (200, 120))
    fits = eb.fit("height = 2*a\na*sin(w*x + p)", X, targets, axis=-1)
    assert fits.parameters["p"] == pytest.approx(phases, abs=0.01)
    assert fits.derived["height"][0] == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize(
    ("case", "options", "expected"),
    [
        (0, {"start": {"t1": 5}}, {"t1": 4, "t2": 0.5}),
        (0, {"bounds": {"t1": (1, None)}}, {"t1": 4, "t2": 0.5}),
        (0, {"bounds": {"a1": (1.5, 3)}}, {"t1": 4, "t2": 0.5}),
        (0, {"bounds": dict.fromkeys(["a1", "a2", "t1", "t2"], (0, None))}, {"t1": 0.5, "t2": 4}),
        (7, {"start": {"s": -1}}, {"A": -3, "s": -0.5}),
        (7, {"bounds": {"s": (None, 0)}}, {"A": -3, "s": -0.5}),
        (11, {"start": {"a": -2, "p": 0.6}}, {"a": -2, "p": np.pi - 2.5}),
        (11, {"bounds": {"p": (0, 2 * np.pi)}}, {"a": 2, "p": 2 * np.pi - 2.5}),
        (20, {"start": {"P": 1 / (1 / 5 + 1 / 365.25)}}, {"A": 0.2, "P": 4.93}),
    ],
    ids=str,
)
def test_no_start_or_bound_is_overridden(case, options, expected, axis):
    model, data, _ = CASES[case]
    found = eb.fit(model, data, curves(*CASES[case], 1)[0], axis=axis, **options).parameters
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.05)
