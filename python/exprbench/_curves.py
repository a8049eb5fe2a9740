"""One model fitted to many curves: the arrays on their way to the engine, and the maps on their way back."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._bare import Array, in_memory, is_from, is_lazy
from ._columns import as_column, in_float64
from ._fit import Fit, Source

# Pickles look for it in this module too.
from ._fits import Fits
from ._kernel import Kernel
from ._model import Model
from ._settings import for_each_curve
from ._tables import Curves, Label, Roles, Table

Progress = Callable[[int, int], object]
START, FIXED, LOWEST, HIGHEST = range(4)


class Request(NamedTuple):
    """The engine reads these by name."""

    text: str
    options: dict[str, Any]
    settings: list[tuple[int, str]]
    columns: list[str]
    is_sigma: bool
    axes: list[int]

    def resume(
        self,
        model: Model,
        roles: Roles,
        settings: Sequence[float],
        arrays: list[Array],
        label: Label,
        values: list[float],
        ending: int,
    ) -> Fit:
        """One curve's fit, from its own settings and arrays, and from where it ended."""
        given = {option: dict(self.options[option]) for option in ("start", "fixed")}
        bounds = {name: list(ends) for name, ends in self.options["bounds"]}
        for (kind, name), value in zip(self.settings, settings, strict=True):
            if kind in (LOWEST, HIGHEST):
                bounds[name][kind - LOWEST] = value
            else:
                given["start" if kind == START else "fixed"][name] = value
        options = self.options | {option: list(one.items()) for option, one in (given | {"bounds": bounds}).items()}
        data = _core.Data(self.columns, arrays, self.is_sigma, True)
        spread = arrays[-1] if len(arrays) > len(self.columns) + 1 else None
        return Fit(
            Source(
                _core.Fitted.resumed(self.text, data, options, values, ending),
                model,
                self.columns,
                roles,
                spread,
                label,
            )
        )


def fit_curves(
    model: Model,
    options: dict[str, Any],
    table: Table,
    columns: list[str],
    target: Any,
    spread: Any,
    roles: Roles,
    axis: Any,
    progress: Progress | bool | None,
) -> Fits:
    """The target, and any weights or sigma, are arrays or names in the table."""
    curves = table.curves(columns, target, spread, roles.is_sigma, axis)
    shape = tuple(length for place, length in enumerate(curves.shape) if place not in curves.axes)

    def label(values: Any) -> Any:
        return curves.label(values, curves.axes)

    options, settings = split_settings(options, partial(for_each_curve, model=label(np.broadcast_to(0.0, shape))))
    kinds, values = [(kind, name) for kind, name, _ in settings], [one for _, _, one in settings]
    request = Request(model.text, options, kinds, columns, roles.is_sigma, curves.axes)
    arrays, source = values + curves.arrays, _Curves(model, request, roles, values, curves)
    if any(map(is_lazy, arrays)):
        return Fits(*_lazily(request, curves.titles, arrays, curves.shape), label, source)
    with Meter(progress, math.prod(shape)) as meter:
        return Fits(*_fitted(request, curves.titles, arrays, meter.reporter), label, source)


@dataclass
class _Curves:
    model: Model
    request: Request
    roles: Roles
    settings: list[Any]
    curves: Curves

    def resume(self, place: tuple[int, ...], values: list[float], ending: int) -> Fit:
        arrays, titles, shape, axes, label = self.curves
        across = [axis for axis in range(len(shape)) if axis not in axes]

        def own(array: Any, title: str, places: dict[int, int]) -> Array:
            index = (
                min(places[axis], length - 1) if axis in places else slice(None)
                for axis, length in enumerate(array.shape)
            )
            return as_column(in_memory(array[(*index, ...)]), title)

        arrays = [
            own(one, title, dict(zip(across, place, strict=True))) for one, title in zip(arrays, titles, strict=True)
        ]
        settings = [
            float(own(one, name, dict(enumerate(place[len(place) - one.ndim :]))))
            for one, (_, name) in zip(self.settings, self.request.settings, strict=True)
        ]
        return self.request.resume(
            self.model, self.roles, settings, arrays, lambda one: label(one, across), values, ending
        )

    def predict(self, model: Kernel, maps: list[Any], data: Any) -> Any:
        (arrays, titles, shape, axes, label), names = self.curves, self.request.columns
        maps = [np.expand_dims(one, axes) for one in maps]
        if data is None:
            columns = [_as_floats(one, title) for one, title in zip(arrays[: len(names)], titles, strict=False)]
            return label(_filled_to(shape, model(*columns, *maps)), ())
        table = self.model.on(data, names)
        columns, _ = table.inputs(names, None, False)
        rank = max(map(np.ndim, columns), default=0)
        if len(axes) < rank != len(shape):
            raise ValueError(
                f"the new columns have {rank} axes, but a curve has {len(axes)} and the target has {len(shape)}"
            )
        if rank <= len(axes):
            others = [axis for axis in range(len(shape)) if axis not in axes[len(axes) - rank :]]
            columns = [np.expand_dims(one[(None,) * (rank - one.ndim)], others) for one in columns]
        fitted = model(*map(in_float64, columns), *maps)
        whole = label(np.broadcast_to(0.0, shape), ())
        if not is_from(whole, "xarray", "DataArray"):
            return fitted
        gone = {whole.dims[axis] for axis in axes}
        coords = {name: one for name, one in whole.coords.items() if not gone & {*one.dims}}
        coords |= {name: table[name] for name in names if name in gone and np.ndim(table[name]) == 1}
        return type(whole)(fitted, coords, whole.dims)


def _as_floats(array: Any, title: str) -> Any:
    if not is_lazy(array):
        return in_float64(as_column(array, title))
    return array.map_blocks(_as_floats, title, dtype=complex if array.dtype.kind == "c" else float)


def _filled_to(shape: tuple[int, ...], values: Any) -> Any:
    """A model need not vary along every axis of its target."""
    return values if np.shape(values) == shape else np.broadcast_to(values, shape).copy()


def split_settings(
    options: dict[str, Any], bare: Callable[[Any, str], Any]
) -> tuple[dict[str, Any], list[tuple[int, str, Any]]]:
    """Takes out the starts, fixed values and bounds that vary. `bare` gives each as an array in the curves' order."""
    settings = []

    def is_array(kind: int, name: str, values: Any) -> bool:
        if isinstance(values, float | int):
            return False
        settings.append((kind, name, bare(values, name)))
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
) -> tuple[dict[str, Any], Array]:
    names = [name for _, name in request.settings] + titles
    return _core.fit_curves(request, [as_column(one, name) for one, name in zip(arrays, names, strict=False)], report)


def _block(request: Request, titles: list[str], *blocks: Any) -> Array:
    return _fitted(request, titles, blocks)[-1]


def _lazily(
    request: Request, titles: list[str], arrays: list[Any], shape: tuple[int, ...]
) -> tuple[dict[str, Any], Any]:
    """Each block has whole curves, and is one call."""
    da, count = sys.modules["dask.array"], len(request.settings)
    # One curve of missing values gives the names, and any error in the model.
    outline, sample = _fitted(request, titles, [np.full((1,) * one.ndim, np.nan) for one in arrays])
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
    return outline, table


class Meter:
    """Tells the user's function how many curves are done, or else keeps a line on standard error up to date."""

    def __init__(self, progress: Progress | bool | None, total: int) -> None:
        self._progress, self._total, self._has_shown = progress, total, False
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.is_wanted = is_watched if progress is None else bool(progress)
        self._shows_from = time.monotonic() + (1 if progress is None else 0)

    @property
    def reporter(self) -> Callable[[int], None] | None:
        return self.report if self.is_wanted else None

    def report(self, done: int) -> None:
        if callable(self._progress):
            self._progress(done, self._total)
        elif time.monotonic() >= self._shows_from:
            self._has_shown = True
            print(f"\rfitted {done:,} of {self._total:,} curves", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> Meter:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self.is_wanted and failure is None:
            self.report(self._total)
        if self._has_shown:
            print(file=sys.stderr)
