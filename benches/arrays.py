#!/usr/bin/env python3
"""Time grids, mixed layouts and sums over pairs beside NumPy, and print the table of docs/performance.md."""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import exprbench as eb

SIZES = (100, 10_000, 1_000_000)
RANDOM = np.random.default_rng(0)
Data = dict[str, Any]


def grid(*axes: str) -> Callable[[int], Data]:
    """Each argument names the variables along one axis."""

    def data(size: int) -> Data:
        side, places = round(size ** (1 / len(axes))), range(len(axes))
        shapes = [[side if other == axis else 1 for other in places] for axis in places]
        return {
            name: RANDOM.uniform(0.1, 1, shape) for names, shape in zip(axes, shapes, strict=True) for name in names
        }

    return data


def pixels(size: int) -> Data:
    return {"p": RANDOM.integers(0, 256, (size // 3, 3), np.uint8), "w": RANDOM.random(3)}


def crosswise(size: int) -> Data:
    x, y = RANDOM.random((2, round(size**0.5), round(size**0.5)))
    return {"x": x, "y": y.T}


# Each has a formula, its data, and the axis of any sum.
JOBS = {
    "A separable grid": ("sin(3*x)*cos(2*y)", grid("x", "y"), None),
    "A radial grid": ("cos(9*sqrt(x**2 + y**2))", grid("x", "y"), None),
    "Bytes in three colours": ("sqrt(p*w)", pixels, None),
    "A matrix and a transpose": ("x*y + 1", crosswise, None),
    "A kernel density": ("exp(-50*(x - c)**2)", grid("x", "c"), 1),
    "A sum down a matrix": ("(x - 0.5)**2", lambda size: {"x": crosswise(size)["x"]}, 0),
}


def speedup(text: str, data: Data, axis: int | None) -> float:
    kernel, arrays = eb.Kernel(text, variables=list(data)), data.values()
    ours = partial(kernel, *arrays) if axis is None else partial(kernel.sum, *arrays, axis=axis)
    total = "" if axis is None else f".sum({axis})"
    theirs = partial(eval(f"lambda {', '.join(data)}: ({text}){total}", vars(np)), *arrays)
    np.testing.assert_allclose(ours(), theirs(), 1e-12, 1e-12)
    calls = max(1, round(0.01 / timeit.timeit(theirs, number=1)))
    rounds = [[timeit.timeit(call, number=calls) for call in (ours, theirs)] for _ in range(9)]
    return min(slow for _, slow in rounds) / min(fast for fast, _ in rounds)


def main() -> None:
    print("| times as fast as NumPy | Formula | " + " | ".join(f"{size:,}" for size in SIZES) + " |")
    print("|---|---|" + "--:|" * len(SIZES))
    for name, (text, data, axis) in JOBS.items():
        print(f"| {name} | `{text}` | " + " | ".join(f"{speedup(text, data(n), axis):.1f}" for n in SIZES) + " |")


if __name__ == "__main__":
    main()
