#!/usr/bin/env python3
"""`jit` or Numba's decorator beside NumPy, and `curve_fit` beside SciPy's, on twenty functions. Needs `.[test]`.

The functions run unchanged. Compiling is not timed, and a time counts only if the answer is NumPy's or SciPy's.
"""

from __future__ import annotations

import argparse
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy_functions import CASES, Case, Function
from scipy import optimize

import exprbench as eb


def leaves(value: Any) -> list[Any]:
    """The arrays and numbers in a result, or in a tuple of arguments."""
    value = list(value.values()) if isinstance(value, dict) else value
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple | list) else [value]


def lead(theirs: Callable[[], Any], ours: Callable[[], Any]) -> float:
    """How many times as fast ours is, by the best of five rounds in turns."""
    calls = [(call, max(1, round(0.01 / min(timeit.repeat(call, number=1, repeat=2))))) for call in (theirs, ours)]
    slow, quick = np.min([[timeit.timeit(call, number=n) / n for call, n in calls] for _ in range(5)], axis=0)
    return float(slow / quick)


def over_numpy(decorator: Callable[[Function], Function], case: Case, points: int) -> float:
    fast, ours, theirs = decorator(case.function), case.make(points), case.make(points)
    for got, want in zip(leaves([fast(*ours), ours]), leaves([case.function(*theirs), theirs]), strict=True):
        if not isinstance(want, str):
            np.testing.assert_allclose(got, want, 1e-9, 1e-11, strict=True)
    return lead(partial(case.function, *theirs), partial(fast, *ours))


def over_scipy(case: Case, points: int) -> float:
    """With 1% noise, from a start that is 5% off."""
    x, *true = case.make(points)
    clean = case.function(x, *true)
    y = clean + np.random.default_rng(1).normal(0, 0.01 * np.ptp(clean), clean.shape)
    start = [value * (1.05 if place % 2 else 0.95) for place, value in enumerate(true)]
    theirs, ours = (partial(fit, case.function, x, y, start) for fit in (optimize.curve_fit, eb.curve_fit))
    (got, our_covariance), (want, covariance) = ours(), theirs()
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_array_less(abs(got - want), 0.05 * errors)
    np.testing.assert_allclose(np.sqrt(np.diag(our_covariance)), errors, 0.02)
    return lead(theirs, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contender", nargs="?", choices=["jit", "numba", "curve_fit"], default="jit")
    parser.add_argument("--sizes", help="the numbers of points, such as 1e2,1e4")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    is_fit = asked.contender == "curve_fit"
    sizes = [int(float(size)) for size in (asked.sizes or ("1e2,1e4,1e5" if is_fit else "1e2,1e4,1e6")).split(",")]
    measure: Callable[[Case, int], float] = over_scipy if is_fit else partial(over_numpy, eb.jit)
    if asked.contender == "numba":
        import numba

        measure = partial(over_numpy, numba.njit(parallel=True, fastmath=True, error_model="numpy"))

    rows = []
    print(f"{'times as fast':24}", *(f"{size:9}" for size in sizes))
    for case in (case for case in CASES if case.is_model or not is_fit):
        try:
            rows.append([measure(case, size) for size in sizes])
            print(f"{case.function.__name__:24}", *(f"{ratio:9.2f}" for ratio in rows[-1]), flush=True)
        except Exception as error:
            print(f"{case.function.__name__:24} {'wrong' if isinstance(error, AssertionError) else 'refused'}")
    print(f"{f'mean of {len(rows)}':24}", *(f"{geometric_mean(column):9.2f}" for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
