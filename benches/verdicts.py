#!/usr/bin/env python3
"""Count how often the verdict errs, on an idle machine and beside a busy process. Needs the package.

One kernel races itself, which should be a tie. Then six of its calls race five, which differ by a true 20%. The
default budget is used, and "apart" hands the two sides of separate runs to `exprbench compare`.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import exprbench as eb
from exprbench._arrays import Array, Dtype
from exprbench._peers import Bind, Call, Equation, Peer, of_backend

FORMULA = "exp(-x)*sin(3*y) + sqrt(x*y)"
SIZES = [100, 10_000, 1_000_000]


def repeated(calls: int) -> Peer:
    def make(equation: Equation, dtype: Dtype) -> Bind:
        bind = of_backend("auto").make(equation, dtype)

        def bind_repeated(columns: Sequence[Array], out: Array | None) -> Call:
            call = bind(columns, out)
            return lambda: [call() for _ in range(calls)][0]

        return bind_repeated

    return Peer(make)


def race(calls: dict[str, int], samples: int) -> eb.Comparison:
    peers = {name: repeated(count) for name, count in calls.items()}
    found = eb.compare(
        FORMULA, sizes=[samples], dtype=np.float32, backends=[], peers=peers, reuse_output=True, quiet=True
    )

    if causes := [cell["cause"] for cell in found.record["cells"] if cell["status"] != "ok"]:
        raise RuntimeError(causes[0])
    return found


def together(second: int, samples: int) -> str:
    """The winner for many calls, or `tie`, or `too` for too noisy to tell."""
    lines = repr(race({"first": 5, "second": second}, samples)).splitlines()
    return lines[lines.index("The fastest") + 2].split()[1].rstrip(":")


def apart(second: int, samples: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("old.json", "new.json")]
        for path, calls in zip(paths, (5, second), strict=True):
            race({"kernel": calls}, samples).save(path)
        report = subprocess.check_output([sys.executable, "-m", "exprbench", "compare", *paths], encoding="utf-8")
    rows = (line.split() for line in report.splitlines())
    verdict = next(row[3].rstrip(",") for row in rows if row[:3] == ["expr1", "kernel", f"{samples:,}"])
    return {"slower": "first", "faster": "second"}.get(verdict, verdict)


def tally(verdicts: list[str], right: str) -> str:
    """Those that are right, too noisy to tell, and wrong."""
    counts = [verdicts.count(right), verdicts.count("too")]
    return " / ".join(map(str, [*counts, len(verdicts) - sum(counts)]))


@contextlib.contextmanager
def busy() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="for each figure")
    runs = parser.parse_args().runs
    print("| right / too noisy / wrong | | " + " | ".join(f"{samples:,}: tie | 20%" for samples in SIZES) + " |")
    print("|---|---|" + "--:|" * 2 * len(SIZES))
    for judge in (together, apart):
        for machine, state in (("idle", contextlib.nullcontext), ("busy", busy)):
            with state():
                cases = [(samples, *case) for samples in SIZES for case in ((5, "tie"), (6, "first"))]
                counts = [tally([judge(calls, size) for _ in range(runs)], right) for size, calls, right in cases]
            print(f"| {judge.__name__} | {machine} | " + " | ".join(counts) + " |", flush=True)


if __name__ == "__main__":
    main()
