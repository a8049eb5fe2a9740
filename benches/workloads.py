#!/usr/bin/env python3
"""The scoreboard: thirty everyday array jobs, beside NumPy, NumExpr, JAX and a Numba loop. Needs `.[test]`.

A size is the number of points at which the formula is taken, before any sum. Each contender starts from NumPy's arrays
(JAX from its own copies), allocates its result, and may use all cores. Compiling is not timed, and an answer counts
only if it is NumPy's. The Numba loop has `fastmath`, and `prange` from 100,000 points on.
"""

from __future__ import annotations

import argparse
import cmath
import contextlib
import math
import re
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import scipy.special

import exprbench as eb

SIZES = (10_000, 1_000_000)
RANDOM = np.random.default_rng(0)
NUMPY = vars(np) | {name: getattr(scipy.special, name) for name in "gammaln digamma erfinv j1 gammainc wofz".split()}
Data = dict[str, Any]
Call = Callable[[], Any]


class Job(NamedTuple):
    family: str
    name: str
    # As NumPy spells it.
    text: str
    data: Callable[[int], Data]
    # Of a sum.
    axis: int | None = None
    door: str = "Kernel"

    @property
    def summed(self) -> str:
        return self.text if self.axis is None else f"sum({self.text}, axis={self.axis})"


def uniform(shape: Any, low: float = 0.1, high: float = 1.0) -> Any:
    return RANDOM.uniform(low, high, shape)


def columns(names: str, low: float = 0.1, high: float = 1.0, dtype: str = "f8") -> Callable[[int], Data]:
    return lambda n: {name: uniform(n, low, high).astype(dtype) for name in names.split()}


def waves(names: str) -> Callable[[int], Data]:
    return lambda n: {name: uniform(n, -1) + 1j * uniform(n, -1) for name in names.split()}


def grid(*axes: str) -> Callable[[int], Data]:
    """An open grid. Each argument names the variables along one axis."""

    def data(n: int) -> Data:
        shapes = 1 + (round(n ** (1 / len(axes))) - 1) * np.eye(len(axes), dtype=int)
        return {name: uniform(shape) for names, shape in zip(axes, shapes, strict=True) for name in names.split()}

    return data


def matrix_columns(names: str) -> Callable[[int], Data]:
    return lambda n: dict(zip(names.split(), uniform((n, len(names.split()))).T, strict=True))


def narrow(n: int) -> Data:
    return {"p": uniform((n // 3, 3)), "c": uniform((1, 3)), "s": uniform((1, 3))}


JOBS = [
    Job("grid", "mode", "sin(3*x)*cos(2*y)*exp(-y)", grid("x", "y")),
    Job("grid", "sombrero", "sin(9*sqrt(x**2 + y**2))/sqrt(x**2 + y**2)", grid("x", "y")),
    Job("grid", "sweep", "a*exp(-k*t)*cos(6*t + 1)", grid("a k", "t")),
    Job("grid", "vortex", "sin(x)*cos(y)*cos(z) + 0.1*cos(2*x)*(cos(2*z) + 2)", grid("x", "y", "z")),
    Job("layout", "table", "sqrt(x**2 + y**2 + z**2)", matrix_columns("x y z")),
    Job("layout", "narrow", "(p - c)/s", narrow),
    Job("layout", "mixed", "x*exp(-y)", lambda n: columns("x", dtype="f4")(n) | columns("y")(n)),
    Job("layout", "counts", "k*log(m) - m", lambda n: columns("k", 0, 50, "i8")(n) | columns("m")(n)),
    Job("pairs", "kde", "exp(-50*(x - c)**2)", grid("x", "c"), axis=1),
    Job("pairs", "potential", "m/sqrt((x - a)**2 + (y - b)**2 + (z - c)**2 + 0.01)", grid("x y z", "a b c m"), axis=1),
    Job("pairs", "lines", "s/(1 + ((f - c)/w)**2)", grid("s c w", "f"), axis=0),
    Job("pairs", "distance", "(p - c)**2*s", narrow, axis=1),
    Job("mask", "filter", "(a > 0.3) & (b < 0.8) & (c*a > 0.2)", columns("a b c"), door="evaluate"),
    Job("mask", "ndvi", "where(n + r > 0, (n - r)/(n + r), 0.0)", columns("n r", 0, 9000, "i2"), door="evaluate"),
    Job("mask", "flags", "where((q & 8) == 0, q >> 4, -1)", columns("q", 0, 60000, "i4"), door="evaluate"),
    Job("mask", "ids", "(i*31 + j) % 1000", columns("i j", 0, 1e15, "i8"), door="evaluate"),
    Job("complex", "bode", "(1 + 2j*w)/((1j*w)**2 + 0.2j*w + 1)", columns("w")),
    Job("complex", "wave", "a*exp(1j*40*r)/r", columns("a r")),
    Job("complex", "fresnel", "abs((u - sqrt(v - 0.3))/(u + sqrt(v - 0.3)))**2", waves("u v")),
    Job("complex", "product", "u*v + u", waves("u v"), door="evaluate"),
    Job("special", "poisson", "k*log(m) - m - gammaln(k + 1)", columns("k m", 1, 50)),
    Job("special", "dirichlet", "digamma(a) - digamma(a + b)", columns("a b", 0.1, 30)),
    Job("special", "airy", "(2*j1(x)/x)**2", columns("x", 0.1, 30)),
    Job("special", "probit", "erfinv(2*p - 1)", columns("p", 0.001, 0.999)),
    Job("special", "voigt", "real(wofz(x + 1j*g))", lambda n: columns("x", -10, 10)(n) | columns("g")(n)),
    Job("special", "chi2", "gammainc(a, x)", columns("a x", 0.5, 20)),
    Job("cheap", "axpy", "2*a + 3*b", columns("a b"), door="evaluate"),
    Job("cheap", "cubic", "((0.25*x + 0.75)*x - 1.5)*x - 2", columns("x")),
    Job("cheap", "lennard", "4*((1/r)**12 - (1/r)**6)", columns("r", 0.9, 3)),
    Job("cheap", "gaussian", "exp(-(x - 0.5)**2/0.08)/0.5", columns("x")),
]


def as_function(job: Job, data: Data, library: dict[str, Any]) -> Any:
    total = "" if job.axis is None else f".sum(axis={job.axis})"
    return eval(f"lambda {', '.join(data)}: ({job.text}){total}", dict(library))


def with_exprbench(job: Job, data: Data) -> Call:
    if job.door == "evaluate":
        text = job.summed
        return lambda: eb.evaluate(text, data)
    kernel, arrays = eb.Kernel(job.text, variables=list(data)), list(data.values())
    return (lambda: kernel(*arrays)) if job.axis is None else lambda: kernel.sum(*arrays, axis=job.axis)


def with_numpy(job: Job, data: Data) -> Call:
    function, arrays = as_function(job, data, NUMPY), list(data.values())
    return lambda: function(*arrays)


def with_numexpr(job: Job, data: Data) -> Call:
    import numexpr

    text = job.summed
    return lambda: numexpr.evaluate(text, data)


def with_jax(job: Job, data: Data) -> Call:
    import jax
    import jax.scipy.special

    jax.config.update("jax_enable_x64", True)
    function = jax.jit(as_function(job, data, vars(jax.numpy) | vars(jax.scipy.special)))
    arrays = list(map(jax.device_put, data.values()))
    return lambda: function(*arrays).block_until_ready()


def with_numba(job: Job, data: Data) -> Call:
    import numba

    shape, like = np.broadcast_shapes(*(array.shape for array in data.values())), with_numpy(job, data)()
    kept = [axis for axis in range(len(shape)) if axis != job.axis]

    def element(name: re.Match[str]) -> str:
        if name[0] not in data:
            return name[0]
        return f"{name[0]}[{', '.join(f'i{axis}' if n > 1 else '0' for axis, n in enumerate(data[name[0]].shape))}]"

    value, place = re.sub(r"\b[A-Za-z_]\w*", element, job.text), f"out[{', '.join(f'i{axis}' for axis in kept)}]"
    summed = ["total = 0.0", f"for i{job.axis} in range(shape[{job.axis}]):", f" total += {value}", f"{place} = total"]
    lines = [f"def loop({', '.join(data)}, out, shape):"]
    lines += [f"{' ' * depth}for i{axis} in prange(shape[{axis}]):" for depth, axis in enumerate(kept, 1)]
    lines += [" " * (len(kept) + 1) + line for line in ([f"{place} = {value}"] if job.axis is None else summed)]
    scope = vars(cmath if re.search(r"\dj", job.text) else math) | {"prange": numba.prange, "gammaln": math.lgamma}
    scope |= {name: NUMPY[name] for name in ("sqrt", "exp", "log", "real")}
    scope["where"] = numba.njit(lambda test, a, b: a if test else b)
    exec("\n".join(lines), scope)
    loop = numba.njit(fastmath=True, error_model="numpy", parallel=math.prod(shape) >= 100_000)(scope["loop"])
    arrays = list(data.values())

    def call() -> Any:
        out = np.empty(like.shape, like.dtype)
        loop(*arrays, out, shape)
        return out

    return call


RIVALS = {"NumPy": with_numpy, "NumExpr": with_numexpr, "JAX": with_jax, "Numba": with_numba}


class Lead(NamedTuple):
    """How many times as fast exprbench is."""

    over_numpy: float
    over_best: float
    best: str


def measure(job: Job, size: int) -> Lead:
    """Each time is the best of five rounds, which are taken in turns."""
    data = job.data(size)
    right, calls = with_numpy(job, data)(), {"exprbench": with_exprbench(job, data)}
    tolerances = (0, 0) if right.dtype.kind in "biu" else (1e-6, 1e-9)
    np.testing.assert_allclose(calls["exprbench"](), right, *tolerances)
    for name, rival in RIVALS.items():
        # A rival may lack a function, or get it wrong.
        with contextlib.suppress(Exception):
            np.testing.assert_allclose((call := rival(job, data))(), right, *tolerances)
            calls[name] = call
    repeats = {name: max(1, round(0.02 / timeit.timeit(call, number=2))) for name, call in calls.items()}
    times = dict.fromkeys(calls, math.inf)
    for _ in range(5):
        for name, call in calls.items():
            # The last contender's threads may still spin.
            time.sleep(0.005)
            times[name] = min(times[name], min(timeit.repeat(call, number=repeats[name], repeat=2)) / repeats[name])
    ours = times.pop("exprbench")
    best = min(times, key=times.__getitem__)
    return Lead(times["NumPy"] / ours, times[best] / ours, best)


def picture(leads: dict[tuple[str, str], list[Lead]]) -> str:
    """Two bars for each job, on a logarithmic scale."""
    left, step, top, octave, colours = 46, 27, 44, 26, ("#56b4e9", "#0072b2")
    width, level = left + step * len(leads) + 10, top + 6 * octave
    parts = [f'<rect width="100%" height="100%" fill="white"/><text x="{left}" y="18" font-weight="bold">']
    parts.append("Times as fast as the best of NumPy, NumExpr, JAX and a Numba loop</text>")
    for place, (size, colour) in enumerate(zip(SIZES, colours, strict=True)):
        parts.append(f'<text x="{width - 250 + 115 * place}" y="18" fill="{colour}">■ {size:,} points</text>')
    for power in range(-2, 7, 2):
        y, colour = level - power * octave, "#ddd" if power else "black"
        parts.append(f'<path d="M{left} {y}H{width - 10}" stroke="{colour}"/>')
        parts.append(f'<text x="{left - 6}" y="{y + 4}" text-anchor="end">{2.0**power:g}</text>')
    families = [family for family, _ in leads]
    for place, ((family, name), own) in enumerate(leads.items()):
        x, bottom = left + step * place, level + 3 * octave
        for offset, lead, colour in zip((3, 14), own, colours, strict=True):
            height = -octave * math.log2(lead.over_best)
            parts.append(f'<path d="M{x + offset} {level}v{height:.0f}h10V{level}z" fill="{colour}"/>')
        parts.append(f'<text transform="translate({x + 18} {bottom}) rotate(-60)" text-anchor="end">{name}</text>')
        if families.index(family) == place:
            parts.append(f'<path d="M{x} {top - 14}V{bottom}" stroke="#ddd"/>')
            parts.append(f'<text x="{x + 4}" y="{top - 4}">{family}</text>')
    head = f'viewBox="0 0 {width} {level + 3 * octave + 60}" font-family="sans-serif" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {head}>\n' + "\n".join(parts) + "\n</svg>\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", choices={job.family for job in JOBS}, help="by default, all")
    parser.add_argument("--picture", type=Path, help="such as docs/workloads.svg")
    asked = parser.parse_args()
    leads = {}
    for job in (job for job in JOBS if job.family in (asked.families or [job.family])):
        own = leads[job.family, job.name] = [measure(job, size) for size in SIZES]
        cells = (f"{lead.over_numpy:6.2f} x NumPy, {lead.over_best:5.2f} x {lead.best:8}" for lead in own)
        print(f"{job.family:8}{job.name:10}", *cells, flush=True)
    print("\n| times as fast | NumPy: 10,000 | 1,000,000 | The best: 10,000 | 1,000,000 |\n|---|--:|--:|--:|--:|")
    for family in dict.fromkeys(family for family, _ in leads):
        sizes = list(zip(*(own for (other, _), own in leads.items() if other == family), strict=True))
        means = (geometric_mean(lead[field] for lead in size) for field in (0, 1) for size in sizes)
        print(f"| `{family}` | " + " | ".join(f"{mean:.2f}" for mean in means) + " |")
    wins = [sum(own[place].over_best > 1 for own in leads.values()) for place in range(len(SIZES))]
    print(f"\nThe fastest on {wins[0]} and {wins[1]} of {len(leads)} jobs")
    if asked.picture:
        asked.picture.write_text(picture(leads), encoding="utf-8")


if __name__ == "__main__":
    main()
