"""One model fitted to many curves: the arrays on their way to the engine, and the maps on their way back."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._bare import Array, is_lazy
from ._columns import as_column
from ._settings import for_each_curve
from ._tables import Table

Progress = Callable[[int, int], object]
START, FIXED, LOWEST, HIGHEST = range(4)


class Fits:
    """The result of `fit` along an axis. Each map has the target's other axes, and their labels."""

    parameters: dict[str, Any]
    """A map of the best values for each name, the fixed ones too. It is NaN where no fit could begin."""
    errors: dict[str, Any]
    """The standard errors: 0 if fixed, and NaN if held by a bound or where the fit did not converge."""
    derived: dict[str, tuple[Any, Any]]
    """The values and the standard errors of each definition that depends on the parameters alone."""
    mse: Any
    """The weighted mean of each curve's squared residuals."""
    chi2: Any
    """What was minimised for each curve."""
    dof: Any
    """Each curve's samples that are not missing, less its free parameters."""
    converged: Any
    """Whether each reached a minimum at which the data determines every parameter."""
    status: Any
    """How each ended, as a place in `statuses`."""
    statuses: list[str]
    """What each status means. The first is `converged`. The last counts as converged too, but is in doubt."""

    # What may be behind every curve that did not converge.
    _cause: str | None = None

    def __init__(
        self, parameters: list[str], derived: list[str], cause: str | None, table: Any, label: Callable[[Any], Any]
    ) -> None:
        count = len(parameters) + len(derived)
        values, errors = ([label(table[..., first + place]) for place in range(count)] for first in (0, count))
        self.parameters, self.errors = (dict(zip(parameters, maps, strict=False)) for maps in (values, errors))
        self.derived = {name: (values[place], errors[place]) for place, name in enumerate(derived, len(parameters))}
        self.mse, self.chi2, self.dof = label(table[..., -4]), label(table[..., -3]), label(table[..., -2].astype(int))
        self._status, self._cause, endings = table[..., -1].astype(np.uint8), cause, _core.endings()
        self.status, self.statuses = label(self._status), [text for text, _ in endings]
        first, last = (number for number, (_, is_converged) in enumerate(endings) if is_converged)
        self.converged = label((self._status == first) | (self._status == last))

    @property
    def message(self) -> str:
        """How many curves ended in each way. It computes lazy results."""
        counts = np.bincount(np.ravel(np.asarray(self._status)))
        parts = [f"{count:,} {status}" for count, status in zip(counts, self.statuses, strict=False) if count]
        parts += [self._cause] if self._cause and counts[1:].any() else []
        return f"of {self._status.size:,} curves, {'; '.join(parts) or 'none was fitted'}"

    def has_failures(self) -> bool:
        """Whether some curve is known not to have converged, or to be in doubt. A lazy result knows of none."""
        return not is_lazy(self._status) and bool(self._status.any())

    def __repr__(self) -> str:
        state = "not computed yet" if is_lazy(self._status) else self.message
        return f"<Fits of {', '.join(self.parameters)}, with shape {self._status.shape}: {state}>"


class Request(NamedTuple):
    """The engine reads these by name."""

    text: str
    options: dict[str, Any]
    settings: list[tuple[int, str]]
    columns: list[str]
    is_sigma: bool
    axes: list[int]


def fit_curves(
    text: str,
    options: dict[str, Any],
    table: Table,
    columns: list[str],
    target: Any,
    weights: Any,
    is_sigma: bool,
    axis: Any,
    progress: Progress | bool | None,
) -> Fits:
    """The target, and any weights or sigma, are arrays or names in the table."""
    others, titles, whole, axes, label = table.curves(columns, target, weights, is_sigma, axis)
    shape = tuple(length for place, length in enumerate(whole) if place not in axes)
    options, settings = _split(options, label(np.broadcast_to(0.0, shape)))
    request = Request(text, options, [(kind, name) for kind, name, _ in settings], columns, is_sigma, axes)
    arrays = [values for _, _, values in settings] + others
    if any(map(is_lazy, arrays)):
        return Fits(*_lazily(request, titles, arrays, whole), label)
    with _Meter(progress, math.prod(shape)) as meter:
        return Fits(*_fitted(request, titles, arrays, meter.report if meter.is_wanted else None), label)


def _split(options: dict[str, Any], model: Any) -> tuple[dict[str, Any], list[tuple[int, str, Any]]]:
    """Takes out the starts, fixed values and bounds that are arrays. Their labels pair up with those of `model`."""
    settings = []

    def is_array(kind: int, name: str, values: Any) -> bool:
        if isinstance(values, float | int):
            return False
        settings.append((kind, name, for_each_curve(values, name, model)))
        return True

    start = [pair for pair in options["start"] if not is_array(START, *pair)]
    fixed = [pair for pair in options["fixed"] if not is_array(FIXED, *pair)]
    bounds = [
        (name, [-math.inf if is_array(LOWEST, name, low) else low, math.inf if is_array(HIGHEST, name, high) else high])
        for name, (low, high) in options["bounds"]
    ]
    return options | {"start": start, "fixed": fixed, "bounds": bounds}, settings


def _fitted(
    request: Request, titles: list[str], arrays: Sequence[Any], report: Callable[[int], object] | None = None
) -> tuple[list[str], list[str], str | None, Array]:
    names = [name for _, name in request.settings] + titles
    return _core.fit_curves(request, [as_column(one, name) for one, name in zip(arrays, names, strict=False)], report)


def _block(request: Request, titles: list[str], *blocks: Any) -> Array:
    return _fitted(request, titles, blocks)[-1]


def _lazily(
    request: Request, titles: list[str], arrays: list[Any], shape: tuple[int, ...]
) -> tuple[list[str], list[str], str | None, Any]:
    """Each block has whole curves, and is one call."""
    da, count = sys.modules["dask.array"], len(request.settings)
    # One curve of missing values gives the names, and any error in the model.
    parameters, derived, cause, sample = _fitted(request, titles, [np.full((1,) * one.ndim, np.nan) for one in arrays])
    every, whole = tuple(range(len(shape))), dict.fromkeys(request.axes, -1)
    kept = tuple(axis for axis in every if axis not in request.axes)
    for (_, name), one in zip(request.settings, arrays, strict=False):
        _core.check_setting(name, one.shape, [shape[axis] for axis in kept])
    pairs = [(da.asanyarray(one), kept[len(kept) - one.ndim :]) for one in arrays[:count]]
    for one in map(da.asanyarray, arrays[count:]):
        is_cut = any(one.numblocks[axis] > 1 for axis in request.axes)
        pairs.append((one.rechunk(dict.fromkeys(kept, "auto") | whole) if is_cut else one, every))
    arguments, meta = [part for pair in pairs for part in pair], np.empty((0,) * (len(kept) + 1))
    function, last = partial(_block, request, titles), {-1: sample.shape[-1]}
    table = da.blockwise(function, (*kept, -1), *arguments, new_axes=last, concatenate=True, meta=meta, token="fit")
    return parameters, derived, cause, table


class _Meter:
    """Tells the user's function how many curves are done, or else keeps a line on standard error up to date."""

    def __init__(self, progress: Progress | bool | None, total: int) -> None:
        self._progress, self._total, self._has_shown = progress, total, False
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.is_wanted = is_watched if progress is None else bool(progress)
        self._shows_from = time.monotonic() + (1 if progress is None else 0)

    def report(self, done: int) -> None:
        if callable(self._progress):
            self._progress(done, self._total)
        elif time.monotonic() >= self._shows_from:
            self._has_shown = True
            print(f"\rfitted {done:,} of {self._total:,} curves", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> _Meter:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self.is_wanted and failure is None:
            self.report(self._total)
        if self._has_shown:
            print(file=sys.stderr)
