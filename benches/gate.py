#!/usr/bin/env python3
"""Count how often `compare --fail-above 50` is right on ten cells, and find the smallest threshold that works.

Two runs of one build should pass on a quiet machine. A slowdown of three times should fail, even beside three
spinning processes. The slowdown is real: the new run has three times the samples, and its record then claims the old
size.
"""

from __future__ import annotations

import argparse
import bisect
import contextlib
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

CELLS = ["--equations", "f1,f2,f3,f4,f5", "--backends", "ndarray,direct"]
SAMPLES = 10_000
THRESHOLD = 50


@contextlib.contextmanager
def spinning(processes: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(processes):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def record(command: str, flags: list[str], path: Path, slowdown: int) -> Path:
    words = [command, *CELLS, "--sizes", str(slowdown * SAMPLES), *flags, "--json", str(path)]
    subprocess.run(words, check=True, capture_output=True)
    found = json.loads(path.read_text(encoding="utf-8"))
    found["cells"] = [cell | {"samples": SAMPLES} for cell in found["cells"]]
    path.write_text(json.dumps(found), encoding="utf-8")
    return path


def passes(command: str, pair: list[Path], percent: int) -> bool:
    ran = subprocess.run([command, "compare", *pair, "--fail-above", str(percent)], capture_output=True, text=True)
    if ran.returncode not in (0, 1):
        raise RuntimeError(ran.stderr)
    return ran.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags, such as --budget, go to each run.")
    installed = shutil.which("exprbench", path=sysconfig.get_path("scripts"))
    parser.add_argument("--command", default=installed or "exprbench", help="by default, the Python package's")
    parser.add_argument("--pairs", type=int, default=20, help="for each figure")
    parser.add_argument("--keep", type=Path, help="a folder for the records")
    options, flags = parser.parse_known_args()
    command, count = str(options.command), int(options.pairs)
    with tempfile.TemporaryDirectory() as scratch:

        def pairs(name: str, slowdown: int) -> list[list[Path]]:
            folder = options.keep or Path(scratch)
            sides = [("old", 1), ("new", slowdown)]
            return [
                [record(command, flags, folder / f"{name}-{index}-{side}.json", factor) for side, factor in sides]
                for index in range(count)
            ]

        same = pairs("quiet", 1)
        print(f"Quiet, the same build: {sum(passes(command, pair, THRESHOLD) for pair in same)} of {count} pass")

        def works(percent: int) -> bool:
            return sum(passes(command, pair, percent) for pair in same) >= 0.95 * count

        print(f"The smallest threshold that 95% of them pass: {bisect.bisect(range(1_000), False, key=works)}%")
        with spinning(3):
            slower = pairs("busy", 3)
        print(f"Busy, 3 times slower: {sum(not passes(command, pair, THRESHOLD) for pair in slower)} of {count} fail")


if __name__ == "__main__":
    main()
