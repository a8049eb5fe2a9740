"""One model fitted to many curves: the arrays on their way to the engine, and the maps on their way back."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _core, _dask
from ._arrays import Array, as_array
from ._labels import Labelled
from ._tables import Table, as_column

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
    """What each status means. The first is `converged`."""

    def __init__(self, parameters: list[str], derived: list[str], table: Any, label: Callable[[Any], Any]) -> None:
        count = len(parameters) + len(derived)
        values, errors = ([label(table[..., first + place]) for place in range(count)] for first in (0, count))
        self.parameters, self.errors = (dict(zip(parameters, maps, strict=False)) for maps in (values, errors))
        self.derived = {name: (values[place], errors[place]) for place, name in enumerate(derived, len(parameters))}
        self.mse, self.chi2, self.dof = label(table[..., -4]), label(table[..., -3]), label(table[..., -2].astype(int))
        self._status = table[..., -1].astype(np.uint8)
        self.status, self.converged, self.statuses = label(self._status), label(self._status == 0), _core.endings()

    @property
    def message(self) -> str:
        """How many curves ended in each way. It computes lazy results."""
        counts = np.bincount(np.ravel(np.asarray(self._status)))
        parts = [f"{count:,} {status}" for count, status in zip(counts, self.statuses, strict=False) if count]
        return f"of {self._status.size:,} curves, {'; '.join(parts) or 'none was fitted'}"

    def has_failures(self) -> bool:
        """Whether some curve is known not to have converged. A lazy result knows of none."""
        return not _dask.is_lazy(self._status) and bool(self._status.any())

    def __repr__(self) -> str:
        state = "not computed yet" if _dask.is_lazy(self._status) else self.message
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
    sources: Sequence[Any],
    is_sigma: bool,
    axis: Any,
    progress: Progress | bool | None,
) -> Fits:
    """The sources are the target, and any weights or sigma."""
    columns = _core.Fitted.columns(text, table.names)
    given = list(map(table.look_up, [sources[0], *columns, *sources[1:]]))
    if hasattr(given[0], "iloc") and np.ndim(given[0]) == 2 and _core.axes(_plain_axis(axis), 2) == [0]:
        # Beside a DataFrame, pandas would run a Series along the columns.
        given = [_down_the_rows(one, given[0]) if _is_series(one) else one for one in given]
    labelled = Labelled(given, as_array)
    target, *others = labelled.bare
    if math.isnan(target.size):
        raise ValueError("the target's chunks have unknown sizes; call its `compute_chunk_sizes()` first")
    axes = sorted(_core.axes(labelled.numbered(axis), target.ndim))
    titles = [*columns, "sigma" if is_sigma else "weights"]
    for place, (title, one, source) in enumerate(zip(titles, others, given[1:], strict=False)):
        own = (1,) * (target.ndim - one.ndim) * (hasattr(source, "dims") or _is_series(source)) + one.shape
        others[place] = one.reshape(_core.placed(title, own, target.shape, axes))
    others.insert(len(columns), target)
    titles.insert(len(columns), "target")

    shape = tuple(length for place, length in enumerate(target.shape) if place not in axes)
    label = partial(labelled.restore, reduced=tuple(axes))
    options, settings = _split(options, label(np.broadcast_to(0.0, shape)))
    request = Request(text, options, [(kind, name) for kind, name, _ in settings], columns, is_sigma, axes)
    arrays = [values for _, _, values in settings] + others
    if any(map(_dask.is_lazy, arrays)):
        return Fits(*_lazily(request, titles, arrays, target.shape), label)
    with _Meter(progress, math.prod(shape)) as meter:
        return Fits(*_fitted(request, titles, arrays, meter.report if meter.is_wanted else None), label)


def _plain_axis(axis: Any) -> Any:
    return {"index": 0, "columns": 1}.get(axis, axis) if isinstance(axis, str) else axis


def _is_series(value: Any) -> bool:
    return hasattr(value, "iloc") and value.ndim == 1


def _down_the_rows(series: Any, frame: Any) -> Any:
    """One that has only the labels of the frame's columns is left to run along those."""
    if series.index.isin(frame.index).any():
        return series.reindex(frame.index).to_numpy()[:, None]
    if not series.index.isin(frame.columns).all():
        raise ValueError("a Series has none of the target's labels; pass its `to_numpy()` to pair values by position")
    return series


def _split(options: dict[str, Any], model: Any) -> tuple[dict[str, Any], list[tuple[int, str, Any]]]:
    """Takes out the starts, fixed values and bounds that are arrays. Their labels pair up with those of `model`."""
    settings = []

    def is_array(kind: int, name: str, values: Any) -> bool:
        if np.ndim(values) == 0:
            return False
        if type(values) is type(model) and hasattr(values, "reindex_like"):
            if extra := set(getattr(values, "dims", ())) - set(getattr(model, "dims", ())):
                raise ValueError(f"the values for `{name}` vary along `{min(map(str, extra))}`, which the maps lack")
            values = values.reindex_like(model)
            values = values.broadcast_like(model).transpose(*model.dims) if hasattr(values, "dims") else values
        settings.append((kind, name, Labelled([values], as_array).bare[0]))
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
) -> tuple[list[str], list[str], Array]:
    names = [name for _, name in request.settings] + titles
    return _core.fit_curves(request, [as_column(one, name) for one, name in zip(arrays, names, strict=False)], report)


def _block(request: Request, titles: list[str], *blocks: Any) -> Array:
    return _fitted(request, titles, blocks)[2]


def _lazily(
    request: Request, titles: list[str], arrays: list[Any], shape: tuple[int, ...]
) -> tuple[list[str], list[str], Any]:
    """Each block has whole curves, and is one call."""
    da, count = sys.modules["dask.array"], len(request.settings)
    # One curve of missing values gives the names, and any error in the model.
    parameters, derived, sample = _fitted(request, titles, [np.full((1,) * one.ndim, np.nan) for one in arrays])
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
    return parameters, derived, table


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
