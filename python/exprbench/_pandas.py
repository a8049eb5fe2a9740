"""pandas' Series and frames pair up by label, and its indexes and arrays by position."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._bare import Refused, in_memory, is_masked, refuse_rounding, suits_floats, type_name
from ._containers import EVERY_REDUCTION, Container, Habits, common_name

if TYPE_CHECKING:
    from ._labels import Labelled

_HABITS = Habits("three-valued", EVERY_REDUCTION)


def take_off(pandas: Any, call: Labelled) -> Container | None:
    given = call.find(pandas.Series, pandas.DataFrame)
    if not given:
        return None
    column = _Column(pandas, [*given.values(), *_arrays(pandas, call).values()])
    name = common_name([*given.values(), *call.find(pandas.Index).values()]) if _rank(given) == 1 else None
    for place, one in given.items():
        call.bare[place] = _values(pandas, one, call.names[place])
    axes, is_reordered = _aligned(pandas, call, given, column.is_nullable)
    call.dims = call.dims or ("index", "columns")[: len(axes)]

    def restore(result: Any, reduced: tuple[int, ...]) -> Any:
        kept = [labels for axis, labels in enumerate(axes) if axis not in reduced]
        if not kept or result.shape != tuple(map(len, kept)):
            return result
        result = in_memory(result)
        if len(kept) == 1:
            return pandas.Series(column(result), *kept, name=name, copy=False)
        if not is_masked(result):
            return pandas.DataFrame(result, *kept, copy=False)
        return pandas.DataFrame(dict(enumerate(map(column, result.T))), kept[0]).set_axis(kept[1], axis=1)

    return Container(given.keys(), tuple(map(len, axes)), _HABITS, restore, is_reordered=is_reordered)


def take_off_arrays(pandas: Any, call: Labelled) -> Container | None:
    given = _arrays(pandas, call)
    if not given:
        return None
    column, indexes = _Column(pandas, given.values()), call.find(pandas.Index).values()
    for place, one in given.items():
        call.bare[place] = _values(pandas, one, call.names[place])

    def restore(result: Any, reduced: tuple[int, ...]) -> Any:
        if reduced or result.ndim != 1:
            return result
        values = column(in_memory(result))
        return pandas.Index(values, name=common_name(indexes), copy=False) if indexes else values

    return Container(given.keys(), (max(map(len, given.values())),), _HABITS, restore, has_labels=False)


def _arrays(pandas: Any, call: Labelled) -> dict[int, Any]:
    return call.find(pandas.Index, pandas.api.extensions.ExtensionArray)


def _rank(given: dict[int, Any]) -> int:
    return int(max(one.ndim for one in given.values()))


def _dtypes(container: Any) -> set[Any]:
    return {container.dtype} if container.ndim == 1 else set(container.dtypes)


def _is_nullable(pandas: Any, dtype: Any) -> bool:
    return getattr(dtype, "na_value", None) is pandas.NA and hasattr(dtype, "numpy_dtype")


def _numpy_dtype(pandas: Any, dtype: Any, name: str) -> Any:
    """Dates with a time zone come as UTC, and the categories, or what NumPy lacks, as Python's objects."""
    if isinstance(dtype, pandas.SparseDtype):
        return dtype.subtype
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return dtype.base
    if isinstance(dtype, np.dtype):
        return dtype
    if not type_name(type(dtype)).startswith("pandas."):
        raise Refused(f"`{name}`, which holds {dtype}", "convert it to one of NumPy's or pandas' own types")
    return dtype.numpy_dtype if dtype.kind in "biufc" and hasattr(dtype, "numpy_dtype") else np.dtype(object)


def _values(pandas: Any, container: Any, name: str) -> Any:
    """A masked array, if any column is nullable."""
    dtypes = _dtypes(container)
    own = {_numpy_dtype(pandas, dtype, name) for dtype in dtypes}
    if not own or not all(dtype.kind in "biufc" for dtype in own):
        is_time = len(own) == 1 and min(own).kind in "Mm"
        return container.to_numpy(min(own)) if is_time else np.asarray(container)
    if len(own) > 1:
        refuse_rounding([_values(pandas, column, name) for _, column in container.items()], name)
    common = np.result_type(*own)
    if not any(_is_nullable(pandas, dtype) for dtype in dtypes):
        return container.to_numpy(common)
    return np.ma.MaskedArray(container.to_numpy(common, na_value=common.type(0)), np.asarray(container.isna()))


class _Column:
    """Makes the values of a result's column, with the kind of nulls that the inputs have."""

    def __init__(self, pandas: Any, containers: Iterable[Any]) -> None:
        nullable = [dtype for one in containers for dtype in _dtypes(one) if _is_nullable(pandas, dtype)]
        self._arrays, self.is_nullable = pandas.arrays, bool(nullable)
        self._is_arrow = any(isinstance(dtype, pandas.ArrowDtype) for dtype in nullable)

    def __call__(self, values: Any) -> Any:
        kind = values.dtype.kind
        if not is_masked(values):
            return values
        if kind == "c" or (kind == "f" and not self.is_nullable):
            return values.filled(np.nan)
        # `isna` and `dropna` would pass over a NaN that is not masked.
        nulls = np.ma.getmaskarray(values) | np.isnan(values.data)
        if self._is_arrow:
            return self._arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(values.data, mask=nulls))
        if not self.is_nullable and not nulls.any():
            return values.data
        classes = {"b": "BooleanArray", "i": "IntegerArray", "f": "FloatingArray"}
        return getattr(self._arrays, classes[kind])(values.data, nulls)


def _aligned(pandas: Any, call: Labelled, given: dict[int, Any], is_nullable: bool) -> tuple[list[Any], bool]:
    """Aligns the call's bare values. It gives the result's labels along each axis, and whether any value moved."""
    rank, axes, is_reordered = _rank(given), [], False
    for axis in range(rank):
        # As in pandas' own arithmetic, a Series beside a frame runs along its columns.
        holders = {
            place: axis if one.ndim == rank else 0
            for place, one in given.items()
            if one.ndim == rank or (axis == 0) == (place in call.down)
        }
        joined, indexers = _joined([given[place].axes[own] for place, own in holders.items()], call.join or "outer")
        axes.append(joined)
        if len(call.dims) >= rank - axis and not joined.equals(call.indexes.get(call.dims[axis - rank], joined)):
            raise Refused(f"`{call.names[min(holders)]}`, which has labels of pandas beside other ones of xarray")
        for (place, own), indexer in zip(holders.items(), indexers, strict=True):
            if indexer is not None:
                is_reordered = True
                call.has_repeats |= not joined.is_unique
                if (indexer < 0).any():
                    call.lacking.append(call.names[place])
                call.bare[place] = _taken(pandas, call.bare[place], indexer, own, is_nullable)
    return axes, is_reordered


def _joined(indexes: Sequence[Any], how: str) -> tuple[Any, list[Any]]:
    """The labels that pandas' join gives, and each index's positions for them, unless those are all in order."""
    joined, indexers = indexes[0], list[Any]([None])
    for index in indexes[1:]:
        left = right = None
        if not index.equals(joined):
            joined, left, right = joined.join(index, how=how, return_indexers=True)
        if left is not None:
            # The position -1 stands for a missing label.
            indexers = [left if earlier is None else np.append(earlier, -1)[left] for earlier in indexers]
        indexers.append(right)
    return joined, indexers


def _taken(pandas: Any, values: Any, indexer: Any, axis: int, is_nullable: bool) -> Any:
    """A label that the values lack is a null, so that no comparison decides anything by it."""

    def take(array: Any, missing: object) -> Any:
        return pandas.api.extensions.take(array, indexer, axis, allow_fill=True, fill_value=missing)

    if values.dtype.kind not in "biufc" or not (is_masked(values) or (indexer < 0).any()):
        return take(values, np.nan)
    # pandas makes floats of integers that get gaps, unless they are nullable.
    becomes_float = values.dtype.kind in "iu" and not is_nullable and suits_floats(values)
    data = np.asarray(values, float if becomes_float else None)
    return np.ma.MaskedArray(take(data, data.dtype.type(0)), take(np.ma.getmaskarray(values), True))
