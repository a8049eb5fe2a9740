"""Indexes and masks: taken off the inputs, and put back on the results."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Array, NotReal, Shape

Restore: TypeAlias = Callable[[Any], Any]


def take_off(inputs: Sequence[Any]) -> tuple[list[Any], Restore]:
    """The bare inputs, and what gives an array their labels, or makes it a scalar if it has no axes."""
    bare, restores = list(inputs), []
    if not all(type(one) in (np.ndarray, float, int) for one in bare):
        # A library that nobody has imported has made none of the inputs.
        restores = [take(sys.modules[name], bare) for name, take in _LIBRARIES if name in sys.modules]

    def restore(result: Array) -> Any:
        labelled = reduce(lambda result, step: step(result), filter(None, restores), result)
        return labelled[()] if isinstance(labelled, np.ndarray) and labelled.ndim == 0 else labelled

    return bare, restore


def _masked(ma: Any, inputs: list[Any]) -> Restore | None:
    places = [place for place, one in enumerate(inputs) if isinstance(one, ma.MaskedArray)]
    if not places:
        return None
    mask = reduce(np.logical_or, (ma.getmask(inputs[place]) for place in places))
    first = inputs[places[0]]
    filler = first.fill_value if first.dtype.kind == "f" and first is not ma.masked else None
    for place in places:
        inputs[place] = np.asarray(inputs[place])

    def restore(result: Array) -> Any:
        own = np.broadcast_to(mask, result.shape).copy()
        return ma.MaskedArray(result, own, fill_value=None if result.dtype == bool else filler)

    return restore


def _pandas(pandas: Any, inputs: list[Any]) -> Restore | None:
    inputs[:] = [one.to_numpy() if isinstance(one, pandas.Index) else one for one in inputs]
    places = [place for place, one in enumerate(inputs) if isinstance(one, pandas.Series | pandas.DataFrame)]
    if not places:
        return None
    if len({inputs[place].ndim for place in places}) > 1:
        raise NotReal("a Series beside a DataFrame")
    # As in pandas' own arithmetic, rows pair up by their labels.
    model = reduce(lambda left, right: left.align(right)[0], (inputs[place] for place in places))
    names = {inputs[place].name for place in places if model.ndim == 1}
    for place in places:
        inputs[place] = _values(inputs[place].reindex_like(model))

    def restore(result: Array) -> Any:
        if result.shape != model.shape:
            return result
        if model.ndim == 2:
            return pandas.DataFrame(result, model.index, model.columns, copy=False)
        return pandas.Series(result, model.index, name=next(iter(names)) if len(names) == 1 else None, copy=False)

    return restore


def _values(labelled: Any) -> Any:
    """A nullable column has NaN for its missing values."""
    dtypes = [labelled.dtype] if labelled.ndim == 1 else list(labelled.dtypes)
    is_plain = all(isinstance(dtype, np.dtype) and dtype == dtypes[0] for dtype in dtypes)
    if is_plain or not all(dtype.kind in "biuf" for dtype in dtypes):
        return labelled.to_numpy()
    return labelled.to_numpy(dtype=float, na_value=np.nan)


def _polars(polars: Any, inputs: list[Any]) -> Restore | None:
    columns = [one for one in inputs if isinstance(one, polars.Series)]
    if not columns:
        return None
    inputs[:] = [one.to_numpy() if isinstance(one, polars.Series) else one for one in inputs]
    shape: Shape = (max(map(len, columns)),)

    def restore(result: Array) -> Any:
        if result.shape != shape:
            return result
        series = polars.Series(columns[0].name, result)
        for column in filter(polars.Series.has_nulls, columns):
            series = polars.select(polars.when(column.is_not_null()).then(series)).to_series()
        return series

    return restore


_LIBRARIES = [("numpy.ma", _masked), ("pandas", _pandas), ("polars", _polars)]
