"""A fit's starts, fixed values and bounds, as numbers in the units of its columns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ._bare import Refused, in_memory, is_from, type_name
from ._columns import DATE, DURATION, ZONED_DATE, as_column, as_data, kind_of_time
from ._labels import Labelled
from ._tables import Table


class Settings:
    """Reads those of a fit to these columns, given by name or as arrays. They `may_vary` between many curves."""

    def __init__(self, table: Table, sources: Sequence[Any], may_vary: bool) -> None:
        self._table, self._sources, self._may_vary = table, sources, may_vary

    def values(self, option: str, given: Any) -> list[tuple[str, Any]]:
        return [(name, self._value(option, name, value)) for name, value in _by_name(option, given)]

    def bounds(self, given: Any) -> list[tuple[str, list[Any]]]:
        return [(name, self._ends(name, ends)) for name, ends in _by_name("bounds", given)]

    def _ends(self, name: str, ends: Any) -> list[Any]:
        if isinstance(ends, str | Mapping | set) or not hasattr(ends, "__len__") or len(ends) != 2:
            raise TypeError(f"the bounds of `{name}` must be a pair, such as (0, None), and not {ends!r}")
        pairs = zip(ends, (-math.inf, math.inf), strict=True)
        return [beyond if end is None else self._value("bounds", name, end) for end, beyond in pairs]

    def _value(self, option: str, name: str, value: Any) -> Any:
        """A float, or else the array as it was given."""
        if isinstance(value, float | int):
            return float(value)
        title = f"{option}[{name!r}]"
        if self._may_vary and isinstance(value, Mapping):
            return {key: self._value(option, name, one) for key, one in value.items()}
        bare = Labelled([value], [title], as_data).bare[0]
        if kind := kind_of_time(value, bare):
            self._check_time(title, kind)
        if bare.dtype.kind == "c":
            raise Refused(f"`{title}`, which is complex where a parameter is real")
        if bare.ndim == 0:
            return float(as_column(in_memory(bare), title))
        if not self._may_vary:
            raise Refused(f"`{title}`, an array of the shape {bare.shape}", "give one number, or an `axis` of curves")
        return value

    def _check_time(self, title: str, kind: str) -> None:
        """It becomes seconds, which only columns of times are known to be in."""
        known = self._table.kinds_of_time(self._sources)
        if not known & ({DURATION, DATE, ZONED_DATE} if kind == DURATION else {kind}):
            is_zone = kind != DURATION and known & {DATE, ZONED_DATE}
            hint = "give both a time zone, or neither" if is_zone else "give it as a number, in the columns' unit"
            raise Refused(f"`{title}`, {kind}, as no column of the fit holds one", hint)


def _by_name(option: str, given: Any) -> list[tuple[str, Any]]:
    if given is None:
        return []
    if not (type(given) is dict or isinstance(given, Mapping) or is_from(given, "pandas", "Series", "DataFrame")):
        raise TypeError(f"`{option}` maps names to values, as a dict does, but is of the type {type_name(type(given))}")
    return [(str(name), value) for name, value in given.items()]


def for_each_curve(values: Any, name: str, model: Any) -> Any:
    """A setting's bare array, in the order of the curves. `model` has the labels of the maps."""
    if extra := set(getattr(values, "dims", ())) - set(getattr(model, "dims", getattr(values, "dims", ()))):
        raise ValueError(f"the values for `{name}` vary along `{min(map(str, extra))}`, which the maps lack")
    labelled = Labelled([model, values], ["the maps", name], as_data, "left")
    if labelled.lacking or labelled.has_repeats:
        raise ValueError(f"the values for `{name}` must have each of the curves' labels once")
    return labelled.bare[1]


def real(value: Any, name: str) -> float:
    """An option that is one plain number."""
    if isinstance(value, float | int):
        return value
    bare = Labelled([value], [name], as_data).bare[0]
    if bare.ndim or bare.dtype.kind == "c" or kind_of_time(value, bare):
        raise TypeError(f"`{name}` must be one real number, not {value!r}")
    return float(as_column(in_memory(bare), name))
