"""The data that formulas are fitted to and scored on."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array, in_64_bits
from ._labels import Labelled, in_memory, is_masked


class Rows(NamedTuple):
    data: _core.Data
    is_float64: bool
    # It gives an array the target's labels.
    label: Callable[[Array], Any]


class Table:
    """Named columns: a mapping, a data frame, an array of records, or a matrix whose columns are `x0`, `x1`, …"""

    def __init__(self, data: Any) -> None:
        if isinstance(data, np.ndarray) and data.dtype.names is None and data.ndim == 2:
            data = {f"x{place}": column for place, column in enumerate(data.T)}
        keys = data.keys() if hasattr(data, "keys") else getattr(data, "columns", None)
        # Those of xarray's Dataset leave out its coordinates.
        keys = data.variables if hasattr(type(data), "data_vars") else keys
        keys = data.dtype.names if isinstance(data, np.ndarray) else keys
        if keys is None:
            raise TypeError(f"the data must be a dict, a data frame or a 2-D array, not {type(data).__name__}")
        self._data, self._keys = data, {str(key): key for key in keys}
        self.names = list(self._keys)

    def column(self, name: str) -> Array:
        values = as_column(Labelled([self.look_up(name)], in_memory).bare[0], name)
        if values.ndim > 1:
            raise ValueError(f"the column `{name}` must have one dimension, but has shape {values.shape}")
        return values

    def rows(
        self, names: Sequence[str], target: Any, weights: Any, is_sigma: bool = False, may_be_float32: bool = False
    ) -> Rows:
        """The target and the weights are names or arrays. Labels pair up, and a masked or missing value is NaN."""
        # The target comes first, so that its dimensions keep their order.
        sources = [target, *names, *([] if weights is None else [weights])]
        labelled = Labelled(map(self.look_up, sources), in_memory)
        if labelled.has_repeats:
            raise ValueError("the columns have repeated labels in different orders, so their rows do not pair up")
        arrays = list(map(as_column, labelled.bare, sources))
        arrays.insert(len(names), arrays.pop(0))
        types = {one.dtype.type for one in arrays[: len(names) + 1] if one.ndim}
        is_float64 = not may_be_float32 or types != {np.float32}
        data = _core.Data(names, arrays, is_sigma, is_float64)
        if data.counts[0]:
            message = "dropped {:,} of {:,} rows, for a missing value".format(*data.counts)
            warnings.warn(message, stacklevel=4 if may_be_float32 else 3)
        return Rows(data, is_float64, labelled.restore if labelled.has_labels else np.asarray)

    def look_up(self, source: Any) -> Any:
        if isinstance(source, str) and source not in self._keys:
            raise KeyError(f"the data has no column `{source}`; it has {self.names[:20]}")
        values = self._data[self._keys[source]] if isinstance(source, str) else source
        # With a time zone, pandas would give Python's objects.
        has_zone = getattr(getattr(values, "dtype", None), "tz", None) is not None
        return getattr(values, "dt", values).tz_convert(None) if has_zone else values


def as_column(values: Any, source: Any) -> Array:
    """Times are seconds, since 1970 for a date."""
    array = np.asanyarray(values)
    if array.dtype.kind in "Mm":
        array = (array - np.datetime64(0, "s") if array.dtype.kind == "M" else array) / np.timedelta64(1, "s")
    array = np.asarray(np.ma.filled(array.astype(np.result_type(array, float)), np.nan) if is_masked(array) else array)
    if array.dtype == object and all(one is None or isinstance(one, int | float) for one in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in "biufc":
        what = f"the column `{source}`" if isinstance(source, str) else "a column"
        raise TypeError(f"{what} holds {array.dtype}, and not numbers")
    return in_64_bits(array)
