"""One model fitted to each group of a long table's rows."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from . import _core
from ._bare import Array, is_from, is_masked
from ._columns import as_column, as_data_in_memory, in_float64, is_missing
from ._curves import Meter, Progress, Request, split_settings
from ._fit import Fit
from ._fits import Fits, index_of_groups
from ._kernel import Kernel
from ._model import Model
from ._tables import Roles, Table, keys_of, rows_of

# The number of a row that has no group.
_NONE = -1


def fit_groups(
    model: Model,
    options: dict[str, Any],
    table: Table,
    columns: list[str],
    target: Any,
    spread: Any,
    roles: Roles,
    by: Any,
    progress: Progress | bool | None,
) -> Fits:
    """`by` is a column's name, a list of names, or an array of labels."""
    are_names = isinstance(by, list | tuple) and all(isinstance(one, str) for one in by) and len({*by}) == len(by)
    keys = list(by) if are_names and any(one in table for one in by) else [by]
    names = [key if isinstance(key, str) else str(getattr(key, "name", None) or "group") for key in keys]
    given = list(map(table.look_up, keys))
    coded, labels = zip(*map(_factorized, given), strict=True)
    arrays, label, lack = table.aligned(columns, target, spread, roles.is_sigma, dict(zip(names, coded, strict=True)))
    codes, arrays, place = arrays[: len(keys)], arrays[len(keys) :], len(columns)

    shape = arrays[place].shape or np.broadcast_shapes(*map(np.shape, arrays + codes))
    try:
        codes = [np.broadcast_to(one, shape).ravel() for one in codes]
    except ValueError:
        raise ValueError(f"`by` needs a label for each of the target's rows, which have the shape {shape}") from None
    numbers, firsts = _numbered(codes)
    groups = list(
        zip(*([own[int(code)] for code in one[firsts]] for own, one in zip(labels, codes, strict=True)), strict=True)
    )
    groups = groups if len(keys) > 1 else [one for (one,) in groups]
    arrays[place] = np.where(numbers.reshape(shape) == _NONE, np.nan, arrays[place])
    data = rows_of(columns, arrays, roles.is_sigma, True, lack, stacklevel=4)

    pandas = sys.modules["pandas"] if any(is_from(one, "pandas", "Series") for one in given) else None
    index = pandas and index_of_groups(pandas, groups, names)
    options, settings = split_settings(options, lambda values, name: _for_each_group(values, name, groups))
    request = Request(model.text, options, [(kind, name) for kind, name, _ in settings], columns, roles.is_sigma, [])
    values = [one for _, _, one in settings]
    with Meter(progress, len(groups)) as meter:
        known = np.maximum(numbers, 0).astype(np.uintp)
        outline, maps = _core.fit_groups(request, data, known, len(groups), values, meter.reporter)
    source = _Groups(model, request, roles, values, arrays, numbers, groups, names, label)
    fits = Fits(outline, maps, (lambda one: pandas.Series(one, index, copy=False)) if pandas else np.asarray, source)
    fits.groups, fits._by = groups, names
    return fits


@dataclass
class _Groups:
    model: Model
    request: Request
    roles: Roles
    settings: list[Array]
    # The columns, the target, and any weights or sigma. They broadcast to the target.
    arrays: list[Array]
    # Each row's group, in row-major order.
    numbers: Array
    groups: list[Any]
    by: list[str]
    # It gives an array the target's labels.
    label: Callable[[Array], Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.arrays[len(self.request.columns)].shape

    @cached_property
    def members(self) -> list[Array]:
        order = np.argsort(self.numbers, kind="stable")
        return np.split(order, np.searchsorted(self.numbers[order], range(len(self.groups))))[1:]

    @cached_property
    def labelled(self) -> Any:
        """An array with the target's labels."""
        return self.label(np.broadcast_to(0.0, self.shape))

    def resume(self, place: tuple[int, ...], values: list[float], ending: int) -> Fit:
        rows, whole = self.members[place[0]], self.labelled

        def label(values: Array) -> Any:
            return type(whole)(values, whole.index[rows]) if is_from(whole, "pandas", "Series") else values

        arrays = [np.broadcast_to(one, self.shape).flat[rows] for one in self.arrays]
        settings = [one[place] for one in self.settings]
        return self.request.resume(self.model, self.roles, settings, arrays, label, values, ending)

    def predict(self, model: Kernel, maps: list[Any], data: Any) -> Any:
        names = self.request.columns
        if data is None:
            columns, numbers, label = self.arrays[: len(names)], self.numbers.reshape(self.shape), self.label
        elif keys_of(data) is not None and all(name in Table(data) for name in self.by):
            table = self.model.on(data, names)
            coded, labels = zip(*(_factorized(table.look_up(name)) for name in self.by), strict=True)
            columns, label = table.inputs(names, None, False, {f"by {at}": one for at, one in enumerate(coded)})
            numbers, columns = self._numbers_of(columns[: len(coded)], labels), columns[len(coded) :]
        else:
            columns, _ = self.model.on(data, names).inputs(names, None, False)
            rank = max(map(np.ndim, columns), default=0)
            numbers, label = np.arange(len(self.groups)).reshape(-1, *[1] * rank), np.asarray
        inputs = [*map(in_float64, columns), *(np.append(one, np.nan)[numbers] for one in maps)]
        return label(np.where(numbers == _NONE, np.nan, model(*inputs)))

    def _numbers_of(self, codes: Sequence[Array], labels: Sequence[Sequence[Any]]) -> Array:
        """The fitted group of each of some other rows."""
        codes, known = np.broadcast_arrays(*codes), {label: number for number, label in enumerate(self.groups)}
        own, firsts = _numbered([one.ravel() for one in codes])
        keys = [tuple(all[int(one.flat[row])] for all, one in zip(labels, codes, strict=True)) for row in firsts]
        keys = keys if len(codes) > 1 else [key for (key,) in keys]
        if unknown := [key for key in keys if key not in known]:
            raise KeyError(f"the data has rows of the group {unknown[0]!r}, which was not fitted")
        return np.array([*map(known.get, keys), _NONE])[own].reshape(codes[0].shape)


def _factorized(column: Any) -> tuple[Any, list[Any]]:
    """Each row's place among the distinct labels, with NaN for a missing one, and those labels.

    The places keep the column's own labels, so that they pair up with the target as any column does.
    """
    if is_from(column, "pandas", "Series"):
        codes, distinct = column.factorize()
        return type(column)(np.where(codes < 0, np.nan, codes), column.index), list(distinct)
    if is_from(column, "polars", "Series") or is_from(column, "pyarrow", "Array", "ChunkedArray"):
        column = column.to_list() if is_from(column, "polars", "Series") else column.to_pylist()
    if isinstance(column, list | tuple):
        items, shape = column, (len(column),)
    else:
        values = column if is_masked(column) else np.asarray(column)
        items, shape = list(values.flat) if values.dtype.kind in "mM" else values.ravel().tolist(), values.shape
    places: dict[Hashable, int] = {}
    is_time = np.datetime64 | np.timedelta64
    codes = [
        np.nan
        if is_missing(one) or (isinstance(one, is_time) and np.isnat(one))
        else places.setdefault(one, len(places))
        for one in items
    ]
    found = np.array(codes, float).reshape(shape)
    return column.copy(False, found) if is_from(column, "xarray", "DataArray") else found, list(places)


def _numbered(codes: Sequence[Array]) -> tuple[Array, Array]:
    """Numbers the combinations of codes as they first appear. It gives each row's number, and each one's first row."""
    rows = np.flatnonzero(~np.isnan(sum(codes)))
    numbers = np.zeros(len(rows), np.int64)
    for one in codes:
        own = one[rows].astype(np.int64)
        _, firsts, numbers = np.unique(numbers * (own.max(initial=0) + 1) + own, return_index=True, return_inverse=True)
    order, every = np.argsort(firsts), np.full(len(codes[0]), _NONE)
    every[rows] = np.argsort(order)[numbers]
    return every, rows[firsts[order]]


def _for_each_group(values: Any, name: str, groups: list[Any]) -> Array:
    """A setting has a value under each group's label, or else one for each group in their order."""
    if isinstance(values, Mapping) or is_from(values, "pandas", "Series"):
        if lacking := [label for label in groups if label not in values]:
            raise ValueError(f"the values for `{name}` lack the group {lacking[0]!r}")
        values = [values[label] for label in groups]
    found = as_column(as_data_in_memory(values, name), name)
    _core.check_setting(name, found.shape, [len(groups)])
    return np.ascontiguousarray(np.broadcast_to(found, len(groups)), float)
