"""Arrow's arrays pair up by position."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._bare import in_memory, not_numbers
from ._containers import EXTREMES, Container, Habits

if TYPE_CHECKING:
    from ._labels import Labelled

_HABITS = Habits("three-valued", EXTREMES)


def take_off(arrow: Any, call: Labelled) -> Container | None:
    given = call.find(arrow.Array, arrow.ChunkedArray)
    if not given:
        return None
    is_chunked = bool(call.find(arrow.ChunkedArray))
    for place, one in given.items():
        call.bare[place] = _values(arrow, one, call.names[place])

    def restore(result: Any, reduced: tuple[int, ...]) -> Any:
        # Arrow has no complex numbers.
        if reduced or result.ndim != 1 or result.dtype.kind == "c":
            return result
        array = arrow.array(in_memory(result))
        return arrow.chunked_array([array]) if is_chunked else array

    return Container(given.keys(), (max(map(len, given.values())),), _HABITS, restore, has_labels=False)


def _values(arrow: Any, array: Any, name: str) -> Any:
    kinds, own = arrow.types, array.type
    if kinds.is_nested(own) or kinds.is_time(own) or isinstance(own, arrow.BaseExtensionType):
        raise not_numbers(name, own)
    if kinds.is_dictionary(own) or kinds.is_null(own):
        return _values(arrow, array.cast(getattr(own, "value_type", arrow.float64())), name)
    if array.null_count and (kinds.is_integer(own) or kinds.is_floating(own) or kinds.is_boolean(own)):
        return np.ma.MaskedArray(np.asarray(array.fill_null(arrow.scalar(0).cast(own))), np.asarray(array.is_null()))
    return np.asarray(array)
