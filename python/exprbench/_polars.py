"""Polars' Series and frames pair up row by row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._bare import Refused, in_memory, not_numbers, refuse_rounding
from ._containers import EXTREMES, Container, Habits

if TYPE_CHECKING:
    from ._labels import Labelled

_HABITS = Habits("sql", EXTREMES)


def take_off(polars: Any, call: Labelled) -> Container | None:
    given = call.find(polars.Series, polars.DataFrame)
    if not given:
        return None
    # One of a single row stands for every row, but still gives its name if it comes first.
    rank = max(len(one.shape) for one in given.values())
    model = max((one for one in given.values() if len(one.shape) == rank), key=lambda one: one.shape[1:])
    shape = (max((len(one) for one in given.values() if len(one) != 1), default=1), *model.shape[1:])
    for place, one in given.items():
        read = _column if len(one.shape) == 1 else _frame
        call.bare[place] = read(polars, one, call.names[place])
        if len(one.shape) < rank:
            call.down.add(place)

    def series(name: str, values: Any) -> Any:
        nulls = np.flatnonzero(np.ma.getmask(values))
        whole = polars.Series(name, np.asarray(values))
        return whole.scatter(nulls, None) if nulls.size else whole

    def restore(result: Any, reduced: tuple[int, ...]) -> Any:
        # Polars has no complex numbers.
        if reduced or result.shape != shape or result.dtype.kind == "c":
            return result
        result = in_memory(result)
        if rank == 1:
            return series(model.name, result)
        return polars.DataFrame(list(map(series, model.columns, result.T)))

    return Container(given.keys(), shape, _HABITS, restore, pairs_by_rows=True)


def _column(polars: Any, series: Any, name: str) -> Any:
    dtype = series.dtype
    if dtype.is_nested():
        raise Refused(f"`{name}`, a polars.Series of {dtype}", "pass its `to_numpy()`, which broadcasts as NumPy does")
    if dtype == polars.Time or str(dtype).endswith("Int128"):
        raise not_numbers(name, dtype)
    if dtype == polars.Null:
        series = series.cast(polars.Float64)
    if series.has_nulls() and (series.dtype.is_float() or dtype.is_integer() or dtype == polars.Boolean):
        return np.ma.MaskedArray(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    return series.to_numpy()


def _frame(polars: Any, frame: Any, name: str) -> Any:
    columns = [_column(polars, series, name) for series in frame]
    if not columns:
        return np.empty(frame.shape)
    dtypes = {column.dtype for column in columns}
    if len(dtypes) > 1:
        if others := [dtype for dtype in dtypes if dtype.kind not in "biuf"]:
            raise not_numbers(name, others[0])
        refuse_rounding(columns, name)
    return (np.ma if any(map(np.ma.isMaskedArray, columns)) else np).stack(columns).T
