#!/usr/bin/env python3
"""Time the evaluators that a user would pick instead of exprbench, and two yardsticks in C.

The peers and the method are those of `exprbench.compare`, with a reused output for each peer that takes one. `c` is
gcc -Ofast -march=native with glibc's vector math and OpenMP. `floor` only adds up the columns that the equation reads.
Times are medians per call and include Python's call overhead. Needs gcc and `pip install '.[peers]'`.
"""

from __future__ import annotations

import argparse
import ctypes
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import exprbench as eb
from exprbench import _peers
from exprbench._arrays import Array, Dtype
from exprbench._peers import THREADED_FROM, Bind, Call, Equation, Peer

EQUATIONS = Path(__file__).parent.parent / "equations/tsang.txt"
PRECISIONS = {"f32": np.float32, "f64": np.float64}
C_NAMES = {"abs": "fabs", "max": "fmax", "min": "fmin"}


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


def in_c(equation: Equation, dtype: Dtype) -> Bind:
    real, suffix = ("float", "f") if dtype == np.float32 else ("double", "")

    def call(function: str, operands: list[str]) -> str:
        if function in ("+", "-", "*", "/", "neg"):
            return _peers.python_call(function, operands)
        return f"{C_NAMES.get(function, function)}{suffix}({','.join(operands)})"

    loads = "".join(f"{real} {name} = {name}s[i];" for name in equation.arguments)
    value = equation.source(lambda number: f"{float(number)}{suffix}", call)
    loop = f"for (long i = 0; i < n; i++) {{ {loads} out[i] = {value}; }}"
    inputs = "".join(f"const {real} *restrict {name}s = x[{k}];" for k, name in enumerate(equation.arguments))
    source = f"""#include <math.h>
void f(long n, {real} *restrict out, const {real} **x) {{ {inputs}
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

    def bind(columns: Sequence[Array], reused: Array | None) -> Call:
        out = np.empty_like(columns[0]) if reused is None else reused
        pointers = (ctypes.c_void_p * len(columns))(*(column.ctypes.data for column in columns))
        count, target = ctypes.c_long(len(out)), ctypes.c_void_p(out.ctypes.data)
        return lambda: (function(count, target, pointers), out)[1]

    return bind


def floor(equation: Equation, dtype: Dtype) -> Bind:
    return in_c(Equation("+".join(equation.variables), [], equation.variables), dtype)


PEERS = {"c": Peer(in_c), **_peers.PEERS, "floor": Peer(floor)}


def measure(
    equation: str, text: str, sizes: Sequence[int], peers: Sequence[str], budget: float, precision: str = "f32"
) -> Iterator[Timing]:
    chosen = {name: PEERS[name] for name in peers}
    found = eb.compare(
        text,
        sizes=sizes,
        dtype=PRECISIONS[precision],
        backends=[],
        peers=chosen,
        budget=budget,
        reuse_output=True,
        quiet=True,
    )
    for cell in found.record["cells"]:
        if cell["status"] == "wrong" and cell["backend"] != "floor":
            raise ValueError(f"{cell['backend']} is wrong on {equation}: {cell['cause']}")
        if "statistics" in cell:
            yield Timing(equation, cell["backend"], cell["samples"], cell["setup_s"], cell["statistics"]["median_s"])
        else:
            print(f"{cell['backend']} is left out of {equation}: {cell['cause']}", file=sys.stderr)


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
    print(table([one for pair in equations for one in measure(*pair, sizes, peers, args.budget, args.precision)]))


if __name__ == "__main__":
    main()
