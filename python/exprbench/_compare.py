"""The benchmark, from Python, with the installed peers as further rows."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _threads
from ._arrays import FLOAT32, FLOAT64, Array, Dtype
from ._sympy import CONSTANTS, listed, quoted, read
from ._tables import Table

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._peers import Peer


class Comparison:
    """What `compare` found. It prints as the verdict, and a notebook shows the whole report."""

    record: dict[str, Any]
    """In the format of `exprbench --json`. Its `cells` have the times."""

    def __init__(self, record: dict[str, Any]) -> None:
        import json

        self.record, self._json = record, json.dumps(record, allow_nan=False)
        self._verdict, self._page = _core.views(self._json)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the record, for `exprbench report` and `exprbench compare`."""
        _core.write(path, f"{self._json}\n".encode())

    def __repr__(self) -> str:
        return self._verdict

    def _repr_html_(self) -> str:
        import html

        # In a frame, so that its styles and the notebook's leave each other alone.
        return f'<iframe srcdoc="{html.escape(self._page)}" sandbox style="width:100%;height:40em;border:0"></iframe>'


def compare(
    formulas: Any = None,
    data: Any = None,
    sizes: Iterable[float] = (100, 10_000, 1_000_000),
    *,
    dtype: DTypeLike = np.float64,
    backends: Sequence[str] | None = None,
    peers: Sequence[str] | Mapping[str, Peer] | None = None,
    budget: float = 0.05,
    reuse_output: bool = False,
    record: str | os.PathLike[str] | None = None,
    quiet: bool = False,
) -> Comparison:
    """Time formulas on our backends and on the installed peers, check every answer, and print which is fastest.

    `formulas` are as for `Kernel`, each timed alone; by default they are the ten equations of Tsang et al. `data` has
    their columns and scalars, and its rows are repeated or cut to each size; without it, samples come from U(0, 1).

    `backends` are by default `ndarray`, `direct` and `llvm`, where they can run. `peers` are by default all that are
    installed of numpy, lambdify, numexpr, jax, numba, symengine and symjit. `budget` is the seconds for each cell.
    Each call allocates its result, unless `reuse_output` is set. `record` is a file to save the result to.
    """
    from ._peers import Equation, prepared
    from ._timing import Race

    counts, precision = list(dict.fromkeys(map(int, sizes))), np.dtype(dtype)
    if not counts or min(counts) < 1 or precision not in (FLOAT32, FLOAT64):
        raise ValueError("`sizes` must be one or more positive counts, and `dtype` float32 or float64")
    label, table = f"f{8 * precision.itemsize}", None if data is None else Table(data)
    race = Race(_entrants(backends, peers), budget, reuse_output)
    found = _described(formulas, table, label)
    with prepared(list(race.entrants), precision), np.errstate(all="ignore"):
        # Keeps imports and other one-time costs out of the setup times.
        list(race._replace(budget=0).cells(Equation("exp(x) + 1", [], ["x"]), {1: [np.ones(1, precision)]}))
        for described in found["equations"]:
            definitions = [(part["name"], part["text"]) for part in described["definitions"]]
            # A constant formula still gets a column, which says how many samples there are.
            equation = Equation(
                described["text"], definitions, [one["name"] for one in described["variables"]] or ["\0"]
            )
            for cell in race.cells(equation, {count: _samples(described, table, count, precision) for count in counts}):
                threads = _threads.available() if race.entrants[cell["backend"]].is_threaded else 1
                key = {"equation": described["name"], "threads": threads, "layout": "columns", "mode": "value"}
                found["cells"].append(key | {"precision": label} | cell)
    found["versions"] |= {name: _version(name) for peer in race.entrants.values() for name in ["numpy", *peer.needs]}
    found["settings"] |= {"backends": list(race.entrants), "sizes": counts, "runs": None, "budget_s": budget}
    found["settings"]["threads"] = [_threads.available()]
    comparison = Comparison(found)
    if not quiet:
        print(comparison)
    if record is not None:
        comparison.save(record)
    return comparison


def _entrants(backends: Sequence[str] | None, peers: Sequence[str] | Mapping[str, Peer] | None) -> dict[str, Peer]:
    from importlib.util import find_spec

    from ._peers import PEERS
    from ._timing import ours

    entrants = {}
    for backend in ("ndarray", "direct", "llvm") if backends is None else backends:
        try:
            _core.Program("1", [], None, [], [], [], backend)
            entrants[backend] = ours(backend)
        except RuntimeError:
            if backends is not None:
                raise
    installed = {name: peer for name, peer in PEERS.items() if all(map(find_spec, peer.needs))}
    if peers is None or isinstance(peers, Mapping):
        return entrants | dict(installed if peers is None else peers)
    for name in peers:
        if name not in installed:
            raise ValueError(f"`{name}` is none of the installed peers, which are {', '.join(installed)}")
    return entrants | {name: installed[name] for name in peers}


def _described(formulas: Any, table: Table | None, precision: str) -> dict[str, Any]:
    """A record without cells, from the command: it reads equation files, and holds our answers to proven bounds."""
    import json
    import subprocess

    parts = (
        []
        if formulas is None
        else list(map(read, formulas.values() if isinstance(formulas, Mapping) else listed(formulas)))
    )
    lines = [text for text, _ in parts]
    if isinstance(formulas, Mapping):
        lines = [f"{quoted(name)} = {text}" for name, text in zip(formulas, lines, strict=True)]
    flags = [] if formulas is None else ["--file", "-"]
    symbols = {name for _, names in parts for name in names}
    columns = (
        []
        if table is None
        else _core.used_columns([_formula(line) for text in lines for line in text.splitlines()], table.names)
    )
    for name in {*columns, *symbols}:
        if table is not None and name in columns and (values := table.column(name)).ndim == 0:
            flags.append(f"--set={quoted(name)}={float(values)!r}")
        elif name in CONSTANTS:
            flags.append(f"--range={name}=0..1")
    flags += f"--backends interpreter --sizes 1000 --runs 1 --precision {precision} --json -".split()
    ran = subprocess.run(
        [sys.executable, "-m", "exprbench", *flags], input="\n".join(lines), capture_output=True, encoding="utf-8"
    )
    if ran.returncode != 0:
        raise (ValueError if ran.returncode == 2 else RuntimeError)(
            ran.stderr.strip().replace("error: standard input: ", "")
        )
    return dict(json.loads(ran.stdout)) | {"cells": [], "startup": []}


def _formula(line: str) -> str:
    """A line of an equation file, without its name and ranges."""
    import re

    return re.split(r"\sfor\s|#", re.split(r"(?<![<>=!])=(?!=)", line)[-1])[0]


def _samples(equation: dict[str, Any], table: Table | None, count: int, dtype: Dtype) -> list[Array]:
    """With data, it also notes in the equation where they came from."""
    columns = []
    for place, variable in enumerate(equation["variables"]):
        if table is None:
            columns.append(np.random.default_rng(place).uniform(variable["low"], variable["high"], count).astype(dtype))
            continue
        values = table.column([*_core.used_columns([quoted(variable["name"])], table.names), variable["name"]][0])
        if values.size == 0:
            raise ValueError("the data has no rows")
        finite = values[np.isfinite(values)]
        variable["low"], variable["high"] = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        equation["input"] = {"file": "your data", "rows": values.size}
        columns.append(np.resize(values.astype(dtype), count))
    return columns or [np.zeros(count, dtype)]


def _version(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", "unknown"))
