#!/usr/bin/env python3
"""Print the tables of docs/performance.md, or with --gpu make the measurement of docs/gpu.md.

Needs a C compiler and `pip install '.[peers]'`; for --gpu, a JAX built for the card.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import peers
from peers import Timing

ROOT = Path(__file__).resolve().parent.parent
SIZES = [100, 10_000, 1_000_000]
SIZE_FLAG = "--sizes " + ",".join(map(str, SIZES))
ROUNDS = 3
BUDGET = 0.05
Row = dict[str, str]


def cargo(*arguments: str, **variables: str) -> str:
    command = ["cargo", "--quiet", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def exprbench(flags: str, **variables: str) -> list[Row]:
    return list(csv.DictReader(cargo("run", "--release", "--", "--csv", "-", *flags.split(), **variables).splitlines()))


def timings(rows: Sequence[Row], suffix: str = "") -> Iterator[Timing]:
    for row in rows:
        setup_s = float(row["setup_s"] or 0)  # The floor has no setup.
        yield Timing(row["equation"], row["backend"] + suffix, int(row["samples"]), setup_s, float(row["median_s"]))


def field(equations: Path, precision: str) -> Iterator[Timing]:
    """Ours and the peers' in turns, an equation at a time, so that drift hits all alike."""
    for name, text in peers.read_equations(equations).items():
        chosen = f"--file {equations} --equations {name} {SIZE_FLAG} --budget {BUDGET} --precision {precision}"
        yield from timings(exprbench(f"{chosen} --backends direct,llvm,ndarray,cranelift,interpreter,meval,c,floor"))
        yield from peers.measure(name, text, SIZES, ["numpy", "jax", "numba", "numexpr"], BUDGET, precision)
        yield from timings(exprbench(f"{chosen} --backends direct,ndarray", EXPRBENCH_SIMD="avx2"), " on AVX2")


def over_rounds(measure: Callable[[], Iterable[Timing]]) -> list[Timing]:
    """The median of each cell, which one busy moment on the machine does not move."""
    cells = defaultdict(list)
    for _ in range(ROUNDS):
        for t in measure():
            cells[t.equation, t.backend, t.samples].append(t)
    return [
        Timing(*cell, median(t.setup_s for t in rounds), median(t.median_s for t in rounds))
        for cell, rounds in cells.items()
    ]


def speedups(found: Sequence[Timing], ours: str, other: str, samples: int) -> list[float]:
    """One for each equation."""
    medians = {(t.backend, t.equation): t.median_s for t in found if t.samples == samples}
    return [medians[other, equation] / fast for (backend, equation), fast in medians.items() if backend == ours]


def ratio_table(title: str, rows: Iterable[tuple[str, list[float]]]) -> str:
    lines = [f"| {title} | " + " | ".join(f"{n:,}" for n in SIZES) + " |", "|---|" + "--:|" * len(SIZES)]
    lines += (f"| {label} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |" for label, ratios in rows)
    return "\n".join(lines)


def against_ourselves() -> Iterator[tuple[str, list[float]]]:
    def sweep(flag: str, values: str) -> Iterator[Timing]:
        for row in exprbench(f"--backends direct,ndarray {SIZE_FLAG} --budget {BUDGET} --{flag} {values}"):
            yield from timings([row], f" {row[flag]}")

    choices = [("precision", "f32", "f64"), ("layout", "columns", "rows"), ("mode", "value", "gradient")]
    for flag, fast, slow in [*choices, ("threads", "2", "1")]:
        found = over_rounds(partial(sweep, flag, f"{fast},{slow}"))
        for backend in ("direct", "ndarray"):
            ratios = [geometric_mean(speedups(found, f"{backend} {fast}", f"{backend} {slow}", n)) for n in SIZES]
            yield f"`{backend}`, {flag} {slow} in place of {fast}", ratios


def one_shot() -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "formulas.txt"
        ours = float(cargo("bench", "--bench", "one_shot", FORMULAS=str(path)))
        formulas = path.read_text().splitlines()
    scope = vars(np) | {f"x{k}": np.random.default_rng(k).random(1_000, np.float32) for k in range(5)}

    def with_numpy() -> float:
        start = time.perf_counter()
        for formula in formulas:
            eval(formula, scope)
        return time.perf_counter() - start

    theirs = min(with_numpy() for _ in range(3))
    return (
        f"{len(formulas):,} formulas, once each: {ours:.3f} s; NumPy {theirs:.3f} s; {theirs / ours:.1f} times as fast"
    )


def scaling() -> str:
    found = over_rounds(lambda: timings(exprbench("--backends direct,ndarray --equations f5 --sizes 1e7,1e8 --runs 9")))
    times = {(t.backend, t.samples): t.median_s for t in found}
    ratios = (f"`{name}` {times[name, 10**8] / times[name, 10**7]:.1f}" for name in ("direct", "ndarray"))
    return "f5, 10^8 samples against 10^7: " + ", ".join(ratios)


def cpu(equations: Path) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    for precision in peers.PRECISIONS:
        found = over_rounds(partial(field, equations, precision))
        print(precision, peers.table(found), "", sep="\n\n")
    print(ratio_table("times as long", against_ourselves()), one_shot(), scaling(), "", sep="\n\n")
    for bench in ["long", "tiers", "models", "cliffs", "equations"]:
        print(cargo("bench", "--bench", bench))


def gpu(equations: Path, samples: int) -> None:
    import jax

    print(cargo("run", "--release", "--", "backends"))
    print(cargo("test", "--release", "--lib", "--test", "accuracy", "--test", "library", "--", "--nocapture"))
    print(cargo("bench", "--bench", "gpu", SAMPLES=str(samples)))
    rows = exprbench(f"--gpu --file {equations} --sizes {samples}")
    found = list(timings(rows))
    for name, text in peers.read_equations(equations).items():
        found += peers.measure(name, text, [samples], ["jax"], budget=0.3)
    print(f"wgpu on {rows[0]['adapter']}; JAX on {jax.devices()[0].device_kind}", peers.table(found), sep="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--samples", type=float, default=1e7, help="for --gpu")
    args = parser.parse_args()
    equations = peers.EQUATIONS.resolve().relative_to(ROOT)
    os.chdir(ROOT)
    with np.errstate(all="ignore"):
        if args.gpu:
            gpu(equations, int(args.samples))
        else:
            cpu(equations)


if __name__ == "__main__":
    main()
