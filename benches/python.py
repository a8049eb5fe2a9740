#!/usr/bin/env python3
"""Print the Python table of docs/performance.md: `lambdify` and `evaluate` against what they replace.

Needs `pip install '.[peers]'`. All is in float64, and each call allocates its result.
"""

import math
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numexpr
import numpy as np
import peers
import symengine
import sympy

import exprbench as eb

Call = Callable[[], Any]
Pair = tuple[Call, Call]
ROUNDS = 7
ROUND_SECONDS = 0.02


def times(pair: Pair) -> tuple[float, float]:
    """Ours and theirs: the medians of rounds that they take in turns."""
    timers = [timeit.Timer(call) for call in pair]
    counts = [math.ceil(ROUND_SECONDS / min(timer.repeat(3, 1))) for timer in timers]
    rounds = [[timer.timeit(n) / n for timer, n in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    return median(one[0] for one in rounds), median(one[1] for one in rounds)


def row(what: str, pairs: Sequence[Pair], *, is_checked: bool = True) -> str:
    for pair in pairs if is_checked else ():
        np.testing.assert_allclose(pair[0](), pair[1](), rtol=1e-7, atol=1e-9)
    found = list(map(times, pairs))
    ours, theirs = (geometric_mean(side) * 1e6 for side in zip(*found, strict=True))
    figures = (float(f"{figure:.3g}") for figure in (ours, theirs, theirs / ours, min(b / a for a, b in found)))
    return f"| {what} | " + " | ".join(f"{figure:,.10g}" for figure in figures) + " |"


def equations() -> Iterator[str]:
    texts = list(peers.read_equations(peers.EQUATIONS).values())
    symbols, expressions = sympy.symbols("x1:11"), [sympy.sympify(text.replace("max", "Max")) for text in texts]
    makers = [
        (partial(eb.lambdify, symbols, one), partial(sympy.lambdify, symbols, one, "numpy")) for one in expressions
    ]
    for samples in (100, 10_000, 1_000_000):
        columns = list(np.random.default_rng(0).random((10, samples)))
        calls = [(partial(ours(), *columns), partial(theirs(), *columns)) for ours, theirs in makers]
        yield row(f"`lambdify`, against SymPy's on NumPy: {samples:,} samples", calls)

    names = dict(zip(map(str, symbols), columns, strict=True)) | {"pi": math.pi}
    texts = [text.replace("max", "maximum") for text in texts]
    for name in ("sin", "cos", "tan"):
        texts = [text.replace(f"a{name}(", f"arc{name}(") for text in texts]
    calls = [(partial(eb.evaluate, text, names), partial(numexpr.evaluate, text, names)) for text in texts]
    yield row("`evaluate`, against NumExpr's: 1,000,000 samples", calls)
    yield row("Making the function, against SymPy", makers, is_checked=False)

    point = np.random.default_rng(0).random(10).tolist()
    functions = [(eb.lambdify(symbols, one), sympy.lambdify(symbols, one, "math")) for one in expressions]
    calls = [(partial(ours, *point), partial(theirs, *point)) for ours, theirs in functions]
    yield row("A call on floats, against SymPy's on `math`", calls)


def pendulum() -> Iterator[str]:
    lines = peers.read_equations(Path(__file__).with_name("pendulum.txt"))
    parts = [(sympy.Symbol(name), sympy.sympify(text)) for name, text in lines.items()]
    definitions = [part for part in parts if part[0].name.startswith("x")]
    whole: dict[Any, Any] = {}
    for symbol, expression in parts:
        whole[symbol] = expression.xreplace(whole)
    outputs = parts[len(definitions) :]
    symbols, expressions = sympy.symbols("q:4 u:4 m:4 l:4 g"), [whole[symbol] for symbol, _ in outputs]
    ours = eb.lambdify(symbols, expressions)
    # With the subexpressions that `cse=True` finds, which is SymPy at its best.
    reduced = [expression for _, expression in outputs]
    theirs = sympy.lambdify(symbols, reduced, "math", cse=lambda same: (definitions, same))
    point = np.random.default_rng(0).uniform(1, 2, len(symbols)).tolist()
    yield row("The same, on the pendulum", [(partial(ours, *point), partial(theirs, *point))])

    rows = np.random.default_rng(0).uniform(1, 2, (1_000_000, len(symbols)))
    columns, compiled = list(rows.T.copy()), symengine.Lambdify(symbols, expressions, backend="llvm", cse=True)
    yield row(
        "The pendulum, against SymEngine's LLVM: 1,000,000 states",
        [(partial(ours, *columns), lambda: compiled(rows).T)],
    )


def importing() -> str:
    script = "import time, numpy; t = time.perf_counter(); import exprbench; print(time.perf_counter() - t)"
    seconds = median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(ROUNDS))
    return f"`import exprbench` takes {seconds * 1e3:.1f} ms after NumPy."


def main() -> None:
    print("| | ours, µs | theirs, µs | times as fast | on the worst formula |\n|---|--:|--:|--:|--:|")
    for line in (*equations(), *pendulum()):
        print(line)
    print(f"\n{importing()}")


if __name__ == "__main__":
    main()
