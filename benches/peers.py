#!/usr/bin/env python3
"""Time the evaluators that a user would pick instead of exprbench, on the same work.

Every peer gets U(0, 1) samples in columns, a reused output where it takes one, and all
cores. `c` is gcc -Ofast -march=native with glibc's vector math and OpenMP. `floor` only adds up the
columns that the equation reads. Times are medians per call and include Python's call overhead.
"""

import argparse
import ast
import ctypes
import math
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.floating[Any]]
Call = Callable[[], Any]
Bind = Callable[[Sequence[Column], Column], Call]
"""Takes the inputs and the output, and gives the call to time."""

EQUATIONS = Path(__file__).parent.parent / "equations/tsang.txt"
NUMPY_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "max": "maximum", "min": "minimum"}
C_NAMES = {"abs": "fabs", "max": "fmax", "min": "fmin"}
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
THREADED_FROM = 20_000


@dataclass(frozen=True)
class Precision:
    real: type[np.floating[Any]]
    c_type: str
    c_suffix: str


PRECISIONS = {"f32": Precision(np.float32, "float", "f"), "f64": Precision(np.float64, "double", "")}


@dataclass(frozen=True)
class Timing:
    equation: str
    backend: str
    samples: int
    setup_s: float
    median_s: float


def read_equations(path: Path) -> dict[str, str]:
    lines = (line.split("#")[0].partition("=") for line in path.read_text().splitlines())
    return {name.strip(): text.strip() for name, _, text in lines if text}


def variables(text: str) -> list[str]:
    return sorted(set(re.findall(r"\bx\d+\b", text)), key=lambda name: int(name[1:]))


def in_numpy(text: str) -> str:
    return re.sub(r"\w+(?=\()", lambda name: NUMPY_NAMES.get(name[0], name[0]), text)


def typed(node: ast.expr, precision: Precision, module: str | None, subscript: str = "") -> str:
    """Spell it for a NumPy-like module, or else in C, so that no literal widens it."""

    def spell(child: ast.expr) -> str:
        return typed(child, precision, module, subscript)

    match node:
        case ast.BinOp(left, ast.Pow(), right) if module is None:
            return f"pow{precision.c_suffix}({spell(left)},{spell(right)})"
        case ast.BinOp(left, ast.Pow(), ast.Constant(int() as count)):
            return f"({'*'.join([spell(left)] * count)})"
        case ast.BinOp(left, operator, right):
            return f"({spell(left)}{OPERATORS[type(operator)]}{spell(right)})"
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{spell(operand)})"
        case ast.Call(ast.Name(name), arguments):
            function = (
                f"{module}.{NUMPY_NAMES.get(name, name)}"
                if module
                else f"{C_NAMES.get(name, name)}{precision.c_suffix}"
            )
            return f"{function}({','.join(map(spell, arguments))})"
        case ast.Name("pi"):
            return spell(ast.Constant(math.pi))
        case ast.Name(name):
            return name + subscript
        case ast.Constant(int() | float() as value):
            return f"real({value})" if module else f"{float(value)}{precision.c_suffix}"
    raise ValueError(f"cannot translate {ast.unparse(node)}")


def tree(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def peer_numpy(text: str, names: list[str], precision: Precision) -> Bind:
    function = eval(f"lambda {','.join(names)}: {in_numpy(text)}", vars(np).copy())
    return lambda columns, _: lambda: function(*columns)


def peer_numexpr(text: str, names: list[str], precision: Precision) -> Bind:
    import numexpr

    literals: dict[str, str] = {}
    body = re.sub(r"\bpi\b|\b\d+\.\d+", lambda m: literals.setdefault(m[0], f"c{len(literals)}"), in_numpy(text))
    values = [precision.real(math.pi if literal == "pi" else literal) for literal in literals]
    kind = float if precision.real is np.float32 else np.float64  # To NumExpr, `float` is float32.
    program = numexpr.NumExpr(body, [(name, kind) for name in [*names, *literals.values()]])
    return lambda columns, out: lambda: program(*columns, *values, out=out, casting="same_kind", ex_uses_vml=False)


def peer_numba(text: str, names: list[str], precision: Precision) -> Bind:
    import numba

    scope: dict[str, Any] = {"np": np, "real": precision.real, "prange": numba.prange}
    body = typed(tree(text), precision, "np", "[i]")
    exec(f"def f(out,{','.join(names)}):\n for i in prange(len(out)): out[i] = {body}\n return out", scope)
    serial, parallel = (numba.njit(fastmath=True, parallel=threaded)(scope["f"]) for threaded in (False, True))

    def bind(columns: Sequence[Column], out: Column) -> Call:
        function = parallel if len(out) >= THREADED_FROM else serial
        return lambda: function(out, *columns)

    return bind


def peer_jax(text: str, names: list[str], precision: Precision) -> Bind:
    """On JAX's default device, with the data already there."""
    import jax

    jax.config.update("jax_enable_x64", precision.real is np.float64)
    source = f"lambda {','.join(names)}: {typed(tree(text), precision, 'jnp')}"
    function = jax.jit(eval(source, {"jnp": jax.numpy, "real": precision.real}))

    def bind(columns: Sequence[Column], _: Column) -> Call:
        resident = [jax.device_put(column) for column in columns]
        return lambda: function(*resident).block_until_ready()

    return bind


def peer_c(text: str, names: list[str], precision: Precision) -> Bind:
    loop = f"for (long i = 0; i < n; i++) out[i] = {typed(tree(text), precision, None, '[i]')};"
    inputs = "".join(f"const {precision.c_type} *restrict {name} = x[{k}];" for k, name in enumerate(names))
    source = f"""#include <math.h>
void f(long n, {precision.c_type} *restrict out, const {precision.c_type} **x) {{ {inputs}
if (n < {THREADED_FROM}) {{
#pragma omp simd
{loop} }} else {{
#pragma omp parallel for simd
{loop} }} }}"""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-Ofast", "-march=native", "-mprefer-vector-width=512", "-fopenmp", "-fPIC"]
        subprocess.run(["gcc", *flags, "-c", "-xc", "-", "-o", "f.o"], input=source.encode(), cwd=folder, check=True)
        # Linked without -Ofast, which would switch the whole process to flush-to-zero.
        subprocess.run(["gcc", "-shared", "-fopenmp", "f.o", "-lmvec", "-lm", "-o", "f.so"], cwd=folder, check=True)
        function = ctypes.CDLL(f"{folder}/f.so").f

    def bind(columns: Sequence[Column], out: Column) -> Call:
        pointers = (ctypes.c_void_p * len(columns))(*(column.ctypes.data for column in columns))
        count, target = ctypes.c_long(len(out)), ctypes.c_void_p(out.ctypes.data)
        return lambda: (function(count, target, pointers), out)[1]

    return bind


def peer_floor(_: str, names: list[str], precision: Precision) -> Bind:
    return peer_c("+".join(names), names, precision)


PEERS: dict[str, Callable[[str, list[str], Precision], Bind]] = {
    "c": peer_c,
    "numpy": peer_numpy,
    "jax": peer_jax,
    "numba": peer_numba,
    "numexpr": peer_numexpr,
    "floor": peer_floor,
}


def zeros(count: int, precision: Precision) -> Column:
    raw = np.zeros(count + 16, precision.real)
    start = -raw.ctypes.data % 64 // raw.itemsize
    return raw[start : start + count]


def median_seconds(call: Call, budget: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(
    equation: str,
    text: str,
    sizes: Sequence[int],
    peers: Sequence[str],
    budget: float,
    precision: Precision = PRECISIONS["f32"],
) -> Iterator[Timing]:
    def aligned(count: int) -> Column:
        return zeros(count, precision)

    def uniform(count: int) -> Column:
        column = aligned(count)
        column[:] = random.random(count)
        return column

    names, random = variables(text), np.random.default_rng(0)
    data = {n: [uniform(n) for _ in names] for n in sizes}
    for peer in peers:
        # Keeps imports and one-time costs out of the setup time.
        PEERS[peer]("x1 + x2", ["x1", "x2"], precision)([aligned(1), aligned(1)], aligned(1))()
        start = time.perf_counter()
        bind = PEERS[peer](text, names, precision)
        bind([np.full(1, 0.5, precision.real) for _ in names], aligned(1))()
        setup = time.perf_counter() - start
        for samples, columns in data.items():
            call = bind(columns, aligned(samples))
            expected = peer_numpy(text, names, precision)([column[:1000] for column in columns], aligned(0))()
            if peer != "floor" and not np.allclose(np.asarray(call())[:1000], expected, 1e-3, 1e-3, equal_nan=True):
                raise ValueError(f"{peer} is wrong on {equation}")
            yield Timing(equation, peer, samples, setup, median_seconds(call, budget))
        time.sleep(0.02)  # Lets this peer's spinning workers go to sleep.


def table(timings: Sequence[Timing]) -> str:
    """Microseconds, as geometric means over the equations, in Markdown."""
    sizes = sorted({timing.samples for timing in timings})
    lines = ["| µs | setup | " + " | ".join(f"{n:,}" for n in sizes) + " |", "|---|" + "--:|" * (len(sizes) + 1)]
    for backend in dict.fromkeys(timing.backend for timing in timings):
        own = [timing for timing in timings if timing.backend == backend]
        columns = [[t.setup_s for t in own], *([t.median_s for t in own if t.samples == n] for n in sizes)]
        means = (float(f"{statistics.geometric_mean(column) * 1e6:.3g}") for column in columns)
        lines.append(f"| `{backend}` | " + " | ".join(f"{mean:,.10g}" for mean in means) + " |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--equations", type=Path, default=EQUATIONS)
    parser.add_argument("--sizes", default="100,1000,10000,100000,1000000")
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--budget", type=float, default=0.1, help="seconds per cell")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    args = parser.parse_args()
    sizes, peers = [int(float(n)) for n in args.sizes.split(",")], args.peers.split(",")
    equations = read_equations(args.equations).items()
    with np.errstate(all="ignore"):
        print(
            table(
                [
                    timing
                    for pair in equations
                    for timing in measure(*pair, sizes, peers, args.budget, PRECISIONS[args.precision])
                ]
            )
        )


if __name__ == "__main__":
    main()
