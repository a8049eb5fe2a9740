"""The benchmark, from Python, with the installed peers as further rows."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core, _threads
from ._arrays import FLOAT32, FLOAT64, Array, Dtype
from ._sympy import listed, quoted, read
from ._tables import Table

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._peers import Bind, Call, Peer

# The harness runs these itself, without Python's overhead.
_REFERENCES = ("c", "floor")

# The contenders that cannot run here, each with the reason.
_Unavailable = list[tuple[str, str]]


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
    label: str | None = None,
    quiet: bool = False,
) -> Comparison:
    """Time formulas on our backends and on the installed peers, check every answer, and print which is fastest.

    `formulas` are as for `Kernel`, each timed alone; by default they are the ten equations of Tsang et al. `data` has
    their columns and scalars, and its rows are repeated or cut to each size; without it, samples come from U(0, 1).

    `backends` are by default `ndarray`, `direct` and `llvm`, where they can run, and may include the references `c`
    and `floor`. `peers` are by default all that are installed of numpy, lambdify, numexpr, jax, numba, symengine and
    symjit. `budget` is the seconds for each cell. Each call allocates its result, unless `reuse_output` is set.
    `record` is a file to save the result to, and `label` is your name for the run.
    """
    import json

    from ._peers import prepared

    counts, precision = list(dict.fromkeys(map(int, sizes))), np.dtype(dtype)
    if not counts or min(counts) < 1 or precision not in (FLOAT32, FLOAT64):
        raise ValueError("`sizes` must be one or more positive counts, and `dtype` float32 or float64")
    table, threads = None if data is None else Table(data), _threads.available()
    (ours, lacking_ours), (others, lacking_others) = _ours(backends), _others(peers)
    guests = ours | others
    options = _Options(
        *_equation_file(formulas),
        columns=None if table is None else table.names,
        sizes=counts,
        is_float64=precision == FLOAT64,
        budget=budget,
        threads=threads,
        guests=[(name, threads if peer.is_threaded else 1, peer is ours.get(name)) for name, peer in guests.items()],
        references=[name for name in _REFERENCES if name in (backends or ())],
        unavailable=lacking_ours + lacking_others,
        label=label,
    )
    with prepared(list(guests), precision), np.errstate(all="ignore"):
        found = json.loads(_core.benchmark(options, _Host(guests, table, precision, reuse_output)))
    found["versions"] |= {name: _version(name) for peer in guests.values() for name in ["numpy", *peer.needs]}
    comparison = Comparison(found)
    if not quiet:
        print(comparison)
    if record is not None:
        comparison.save(record)
    return comparison


class _Options(NamedTuple):
    formulas: str | None
    symbols: list[str]
    columns: list[str] | None
    sizes: list[int]
    is_float64: bool
    budget: float
    threads: int
    guests: list[tuple[str, int, bool]]
    references: list[str]
    unavailable: _Unavailable
    label: str | None


class _Host:
    """What the harness calls: it hands over one task at a time, and then sets up, times and checks each guest."""

    def __init__(self, guests: Mapping[str, Peer], table: Table | None, dtype: Dtype, reuse_output: bool) -> None:
        self._guests, self._table, self._dtype, self._reuse_output = guests, table, dtype, reuse_output

    def values(self, column: str) -> Array | float:
        assert self._table is not None
        values = self._table.column(column).astype(FLOAT64, casting="same_kind")
        return values if values.ndim else float(values)

    def receive(
        self, text: str, definitions: list[tuple[str, str]], variables: list[str], columns: list[Array], samples: int
    ) -> None:
        from ._peers import Equation

        # A constant formula still gets a column, which says how many samples there are.
        self._equation = Equation(text, definitions, variables or ["\0"])
        self._columns = [column.astype(self._dtype) for column in columns or [np.zeros(samples)]]
        self._point = [column[:1].copy() for column in self._columns]
        self._out = np.empty(samples, self._dtype) if self._reuse_output else None

    def set_up(self, guest: str) -> Callable[[int | None], Call]:
        bind = self._guests[guest].make(self._equation, self._dtype)
        bind(self._point, None)()
        return partial(self._call, bind)

    def _call(self, bind: Bind, samples: int | None) -> Call:
        """On so many samples, or on all of the task's."""
        if samples is None:
            return bind(self._columns, self._out)
        columns = [np.resize(column, samples) for column in self._columns]
        return bind(columns, None if self._out is None else np.resize(self._out, samples))

    def answer(self, call: Call) -> Array:
        if self._out is not None:
            self._out.fill(np.nan)
        values = np.broadcast_to(np.asarray(call()).reshape(-1), self._columns[0].shape)
        return values.astype(np.result_type(values, FLOAT64)).view(FLOAT64)


def _ours(backends: Sequence[str] | None) -> tuple[dict[str, Peer], _Unavailable]:
    from ._peers import of_backend

    found, unavailable = {}, []
    for backend in ("ndarray", "direct", "llvm") if backends is None else backends:
        if backend not in _REFERENCES:
            try:
                _core.Program("1", [], None, [], [], [], backend)
                found[backend] = of_backend(backend)
            except RuntimeError as error:
                if backends is not None:
                    raise
                unavailable.append((backend, str(error).splitlines()[0]))
    return found, unavailable


def _others(peers: Sequence[str] | Mapping[str, Peer] | None) -> tuple[dict[str, Peer], _Unavailable]:
    from importlib.util import find_spec

    from ._peers import PEERS

    installed = {name: peer for name, peer in PEERS.items() if all(map(find_spec, peer.needs))}
    if peers is None:
        lacking = {name: [need for need in peer.needs if not find_spec(need)] for name, peer in PEERS.items()}
        return installed, [(name, f"{needs[0]} is not installed") for name, needs in lacking.items() if needs]
    if isinstance(peers, Mapping):
        return dict(peers), []
    for name in peers:
        if name not in installed:
            raise ValueError(f"`{name}` is none of the installed peers, which are {', '.join(installed)}")
    return {name: installed[name] for name in peers}, []


def _equation_file(formulas: Any) -> tuple[str | None, list[str]]:
    """Also the names of SymPy's symbols."""
    if formulas is None:
        return None, []
    parts = list(map(read, formulas.values() if isinstance(formulas, Mapping) else listed(formulas)))
    lines = [text for text, _ in parts]
    if isinstance(formulas, Mapping):
        lines = [f"{quoted(name)} = {text}" for name, text in zip(formulas, lines, strict=True)]
    return "\n\n".join(lines), [name for _, names in parts for name in names]


def _version(package: str) -> str:
    return str(getattr(sys.modules.get(package), "__version__", "unknown"))
