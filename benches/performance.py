#!/usr/bin/env python3
"""Print the tables of docs/performance.md, or with --gpu make the measurement of docs/gpu.md.

Needs gcc and `pip install numpy numexpr numba jax`; for --gpu, a JAX built for the card.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import peers
from peers import Timing

ROOT = Path(__file__).resolve().parent.parent
SIZES = [100, 1_000, 10_000, 100_000, 1_000_000]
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
        yield Timing(
            row["equation"], row["backend"] + suffix, int(row["samples"]), float(row["setup_s"]), float(row["median_s"])
        )


def field(equations: Path) -> list[Timing]:
    """Ours and the peers' in turns, an equation at a time, so that drift hits all alike."""
    found: list[Timing] = []
    for name, text in peers.read_equations(equations).items():
        chosen = f"--file {equations} --equations {name}"
        found += timings(exprbench(f"{chosen} --backends llvm,ndarray,cranelift,interpreter,meval"))
        found += peers.measure(name, text, SIZES, list(peers.PEERS), budget=0.1)
        found += timings(exprbench(f"{chosen} --backends llvm", EXPRBENCH_SIMD="avx2"), " on AVX2")
    return found


def against_peers(found: Sequence[Timing]) -> Iterator[tuple[str, list[float]]]:
    def medians(backend: str, samples: int) -> list[float]:
        return [t.median_s for t in found if (t.backend, t.samples) == (backend, samples)]

    def speedups(ours: str, other: str, samples: int) -> list[float]:
        return [slow / fast for slow, fast in zip(medians(other, samples), medians(ours, samples), strict=True)]

    pairs = [("llvm", "c"), ("llvm", "numpy"), ("llvm", "jax"), ("ndarray", "c"), ("ndarray", "numpy")]
    for ours, other in [*pairs, ("llvm", "cranelift"), ("interpreter", "meval")]:
        yield f"`{ours}` against `{other}`", [geometric_mean(speedups(ours, other, n)) for n in SIZES]
    yield "`llvm` against `c`, worst equation", [min(speedups("llvm", "c", n)) for n in SIZES]


def against_ourselves() -> Iterator[tuple[str, list[float]]]:
    sweeps = [("layout", "columns", "rows"), ("mode", "value", "gradient"), ("threads", "2", "1")]
    for flag, fast, slow in sweeps:
        rows = exprbench(f"--backends llvm,ndarray --{flag} {fast},{slow}")
        for backend in ("llvm", "ndarray"):
            means = {
                value: [
                    geometric_mean(
                        t.median_s
                        for t in timings([r for r in rows if r[flag] == value])
                        if (t.backend, t.samples) == (backend, n)
                    )
                    for n in SIZES
                ]
                for value in (fast, slow)
            }
            yield (
                f"`{backend}`, {flag} {fast} against {slow}",
                [a / b for a, b in zip(means[slow], means[fast], strict=True)],
            )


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
    rows = exprbench("--backends llvm,ndarray --equations f5 --sizes 1e7,1e8 --runs 9")
    times = {(t.backend, t.samples): t.median_s for t in timings(rows)}
    ratios = (f"`{name}` {times[name, 10**8] / times[name, 10**7]:.1f}" for name in ("llvm", "ndarray"))
    return "f5, 10^8 samples against 10^7: " + ", ".join(ratios)


def cpu(equations: Path) -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    found = field(equations)
    print(peers.table(found), end="\n\n")
    print("| times as fast | " + " | ".join(f"{n:,}" for n in SIZES) + " |\n|---|" + "--:|" * len(SIZES))
    for label, ratios in [*against_peers(found), *against_ourselves()]:
        print(f"| {label} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |")
    print(
        one_shot(), scaling(), cargo("bench", "--bench", "cliffs"), cargo("bench", "--bench", "equations"), sep="\n\n"
    )


def gpu(equations: Path, samples: int) -> None:
    import jax

    print(cargo("run", "--release", "--", "backends"))
    print(cargo("test", "--release", "--lib", "--test", "accuracy", "--test", "gpu", "--", "--nocapture"))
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
