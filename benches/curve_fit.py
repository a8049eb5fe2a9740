#!/usr/bin/env python3
"""`curve_fit` beside SciPy's, on ten ordinary NumPy models. Needs `.[test]`.

The data has 1% noise, and each start is 5% off. Tracing is timed, and compiling is not. The results must agree.
"""

from __future__ import annotations

import math
import statistics
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special, stats

import exprbench as eb

SIZES = (100, 10_000, 100_000)
FLOOR = 1e-15


def cooling(t: Any, excess: float, rate: float, room: float) -> Any:
    return room + excess * np.exp(-rate * t)


def ringdown(t: Any, height: float, tau: float, frequency: float, phase: float, level: float) -> Any:
    return height * np.exp(-t / tau) * np.cos(2 * np.pi * frequency * t + phase) + level


def arrhenius(kelvin: Any, log_prefactor: float, barrier: float) -> Any:
    return np.exp(log_prefactor - barrier / (8.314462618 * kelvin))


def bell(x: Any, height: float, middle: float, width: float) -> Any:
    return height * np.exp(-0.5 * ((x - middle) / width) ** 2)


def two_peaks(x: Any, *p: float) -> Any:
    return bell(x, *p[:3]) + bell(x, *p[3:6]) + p[6] * x + p[7]


def inhibition(s: Any, vmax: float, km: float, ki: float) -> Any:
    return vmax * s / (km + s + s**2 / ki)


def fano(energy: Any, scale: float, resonance: float, width: float, q: float) -> Any:
    reduced = (energy - resonance) / max(abs(width) / 2, FLOOR)
    return scale * (q + reduced) ** 2 / (1 + reduced**2) / max(1 + q * q, FLOOR)


def voigt(nu: Any, area: float, centre: float, doppler: float, pressure: float) -> Any:
    if doppler < FLOOR:
        doppler = FLOOR
    return area / (np.sqrt(np.pi) * doppler) * special.wofz((nu - centre + 1j * pressure) / doppler).real


def gompertz(t: Any, plateau: float, rate: float, inflection: float) -> Any:
    return plateau * np.exp(-np.exp(-rate * (np.asarray(t, dtype=float) - inflection)))


def tilted_spot(
    xy: Any, peak: float, cx: float, cy: float, major: float, minor: float, angle: float, sky: float
) -> Any:
    dx, dy = xy[0] - float(cx), xy[1] - float(cy)
    along, across = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
    return (sky + peak * np.exp(-0.5 * ((along / major) ** 2 + (across / minor) ** 2))).ravel()


def psychometric(stimulus: Any, threshold: float, spread: float, lapse: float) -> Any:
    """It cannot be traced, so SciPy fits it."""
    return 0.5 + (0.5 - lapse) * stats.norm.cdf(stimulus, loc=threshold, scale=spread)


# Each with the range of its variable, and its true parameters.
MODELS: list[tuple[Callable[..., Any], tuple[float, float], list[float]]] = [
    (cooling, (0, 8), [2.5, 0.7, 0.4]),
    (ringdown, (0, 10), [1.5, 4.0, 0.3, 0.6, 0.2]),
    (arrhenius, (280, 420), [13.0, 4.2e4]),
    (two_peaks, (0, 12), [3.0, 4.0, 0.8, 1.8, 7.0, 1.1, 0.05, 0.3]),
    (inhibition, (0.01, 50), [10.0, 2.0, 30.0]),
    (fano, (-5, 7), [4.0, 1.0, 0.9, 2.5]),
    (voigt, (-6, 8), [5.0, 1.0, 0.8, 0.5]),
    (gompertz, (0, 30), [9.0, 0.35, 8.0]),
    (tilted_spot, (0, 20), [50.0, 9.0, 11.0, 2.0, 3.5, 0.5, 4.0]),
    (psychometric, (-4, 6), [1.0, 1.3, 0.04]),
]


def times_scipy(model: Callable[..., Any], ends: tuple[float, float], true: list[float], size: int) -> float:
    side = np.linspace(*ends, math.isqrt(size))
    x = np.meshgrid(side, side) if model is tilted_spot else np.linspace(*ends, size)
    clean = model(x, *true)
    y = clean + np.random.default_rng(1).normal(0, 0.01 * np.ptp(clean), clean.shape)
    start = [value * (1.05 if place % 2 else 0.95) for place, value in enumerate(true)]
    calls = [partial(fit, model, x, y, start) for fit in (optimize.curve_fit, eb.curve_fit)]
    (expected, covariance), (found, _) = (call()[:2] for call in calls)
    assert np.all(abs(found - expected) < 0.01 * np.sqrt(np.diag(covariance))), model.__name__
    repeats = [math.ceil(0.01 / timeit.timeit(call, number=1)) for call in calls]
    rounds = [
        [timeit.timeit(call, number=count) / count for call, count in zip(calls, repeats, strict=True)]
        for _ in range(3)
    ]
    theirs, ours = np.min(rounds, axis=0)
    return float(theirs / ours)


def main() -> None:
    warnings.simplefilter("ignore", eb.FallbackWarning)
    print(f"{'times as fast':16}", *(f"{size:9,}" for size in SIZES))
    rows = []
    for model, ends, true in MODELS:
        rows.append([times_scipy(model, ends, true, size) for size in SIZES])
        print(f"{model.__name__:16}", *(f"{lead:9.2f}" for lead in rows[-1]), flush=True)
    print(
        f"{'geometric mean':16}", *(f"{statistics.geometric_mean(column):9.2f}" for column in zip(*rows, strict=True))
    )


if __name__ == "__main__":
    main()
