"""Times and checks the evaluators of one equation, in turns, and gives the cells of a record."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._arrays import FLOAT32, FLOAT64, Array, Dtype
from ._core import Program
from ._kernel import Kernel
from ._peers import Bind, Call, Equation, Peer

ROUNDS = 5
SHORTEST_BATCH_NS = 20_000
MOST_BATCHES = 1_000
CHECKED_SAMPLES = 4_096
# In ULPs of the output's scale, and in multiples of what rounding does to the result. Peers reorder and contract.
ALLOWED_ULPS = 1_000
ALLOWED_SENSITIVITY = 100

Cell = dict[str, Any]


def kernel(equation: Equation, backend: str) -> Kernel:
    entries = [*((name, text, False) for name, text in equation.definitions), (None, equation.text, True)]
    return Kernel._of(Program("", entries, equation.variables, [], [], [], backend), backend)


def ours(backend: str) -> Peer:
    def make(equation: Equation, _: Dtype) -> Bind:
        function = kernel(equation, backend)
        return lambda columns, out: partial(function, *columns, **({} if out is None else {"out": out}))

    return Peer(make, is_threaded=backend not in ("interpreter", "meval", "wgpu"))


class Judge:
    """Holds answers to our interpreter's in float64, with room for the formula's own conditioning."""

    def __init__(self, equation: Equation, columns: Sequence[Array]) -> None:
        samples, dtype = len(columns[0]), columns[0].dtype
        self._rows = np.unique(np.linspace(0, samples - 1, CHECKED_SAMPLES).astype(int))
        self._samples, exact = samples, kernel(equation, "interpreter")
        wide, epsilon = [column[self._rows].astype(FLOAT64) for column in columns], float(np.finfo(dtype).eps)

        def values(inputs: Sequence[Array]) -> Array:
            return np.asarray(exact(*inputs), FLOAT64)

        self._reference, signs = (
            values(wide),
            np.random.default_rng(0).choice([-2.0, 2.0], (4, len(wide), len(self._rows))),
        )
        changes = [
            values([x * (1 + epsilon * sign) for x, sign in zip(wide, turn, strict=True)]) - self._reference
            for turn in signs
        ]
        narrow = [x.astype(FLOAT32) for x in wide]
        changes.append((values(narrow) - values([x.astype(FLOAT64) for x in narrow])) * epsilon / np.finfo(FLOAT32).eps)
        sizes = np.abs(self._reference[np.isfinite(self._reference)])
        self._scale = float(np.quantile(sizes, 0.75)) if len(sizes) else 0.0
        floor = ALLOWED_ULPS * epsilon * (self._scale + np.abs(self._reference))
        # Float32 may overflow where float64 does not, which says nothing of float64's errors.
        sensitivity = (np.fmax if dtype == FLOAT64 else np.maximum).reduce(
            np.abs([*changes[:-1], np.where(np.isinf(changes[-1]) & (dtype == FLOAT64), 0, changes[-1])])
        )
        self._allowed = floor + ALLOWED_SENSITIVITY * sensitivity

    def verdict(self, answer: Any) -> Cell:
        array = np.asarray(answer, FLOAT64).reshape(-1)
        found, reference = np.broadcast_to(array, self._samples)[self._rows], self._reference
        error = np.abs(found - reference)
        is_judged = np.isfinite(self._allowed)
        is_wrong = np.where(np.isfinite(reference), is_judged & ~(error <= self._allowed), np.isfinite(found))
        relative = error / (min(self._scale, 1.0) + np.abs(reference))
        cell: Cell = {"status": "ok", "max_error": float(relative[np.isfinite(relative)].max(initial=0))}
        cell["nan_share"] = float(np.isnan(reference).mean())
        for place in np.flatnonzero(is_wrong)[:1]:
            cell |= {
                "status": "wrong",
                "cause": f"sample {self._rows[place]} is {found[place]}, but should be {reference[place]}",
            }
        return cell


class Race(NamedTuple):
    entrants: Mapping[str, Peer]
    budget: float
    reuse_output: bool

    def cells(self, equation: Equation, data: Mapping[int, Sequence[Array]]) -> Iterator[Cell]:
        """`data` has the columns for each size."""
        first = next(iter(data.values()))
        setups = {
            name: _set_up(peer, equation, [column[:1].copy() for column in first])
            for name, peer in self.entrants.items()
        }
        for samples, columns in data.items():
            judge, out = Judge(equation, columns), np.empty_like(columns[0]) if self.reuse_output else None
            cells = {
                name: {"backend": name, "samples": samples, "calls_per_batch": 0, "batches_ns": []} | found
                for name, (_, found) in setups.items()
            }
            calls = {}
            for name, (bind, _) in setups.items():
                try:
                    if bind is not None:
                        call = bind(columns, out)
                        cells[name] |= judge.verdict(call())
                        calls[name] = call
                except Exception as error:
                    cells[name] |= _refusal(error)
            self._time(calls, cells)
            yield from cells.values()

    def _time(self, calls: Mapping[str, Call], cells: Mapping[str, Cell]) -> None:
        for name, call in calls.items():
            cells[name]["calls_per_batch"] = -(-SHORTEST_BATCH_NS // min(_batch(call, 1) for _ in range(2)))
        for _ in range(ROUNDS):
            for name, call in calls.items():
                cell, allowance = cells[name], self.budget * 1e9 / ROUNDS
                if cell["samples"] >= 10_000:
                    time.sleep(0.002)  # Lets the last one's spinning threads go to sleep.
                _batch(call, cell["calls_per_batch"])
                for _ in range(MOST_BATCHES // ROUNDS):
                    cell["batches_ns"].append(_batch(call, cell["calls_per_batch"]))
                    if (allowance := allowance - cell["batches_ns"][-1]) <= 0:
                        break
        for name in calls:
            cells[name]["statistics"] = _statistics(
                np.array(cells[name]["batches_ns"]) / 1e9 / cells[name]["calls_per_batch"]
            )


def _set_up(peer: Peer, equation: Equation, point: Sequence[Array]) -> tuple[Bind | None, Cell]:
    """From text to the first result."""
    try:
        start = time.perf_counter()
        bind = peer.make(equation, point[0].dtype)
        bind(point, None)()
        return bind, {"setup_s": time.perf_counter() - start}
    except Exception as error:
        return None, _refusal(error)


def _refusal(error: Exception) -> Cell:
    """Each peer has its own exceptions for a formula that it cannot take."""
    return {"status": "unsupported", "cause": (str(error).strip() or type(error).__name__).splitlines()[0][:200]}


def _batch(call: Call, count: int) -> int:
    start = time.perf_counter_ns()
    for _ in range(count):
        call()
    return max(time.perf_counter_ns() - start, 1)


def _statistics(times: Array) -> Cell:
    figures = [times.mean(), times.std(ddof=1), np.median(times), times.min(), times.max(), np.quantile(times, 0.95)]
    return {"runs": len(times)} | dict(
        zip(["mean_s", "std_s", "median_s", "min_s", "max_s", "p95_s"], map(float, figures), strict=True)
    )
