"""The arguments of a call that `compare` times, and copies of them for a function that writes to them."""

from __future__ import annotations

import copy
import inspect
import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array
from ._tables import keys_of

# A copy starts at the same place in a cache line as its original.
_LINE_BYTES = 64


class Arguments(NamedTuple):
    positional: tuple[Any, ...]
    named: dict[str, Any]

    def parts(self) -> dict[str, Any]:
        """The arrays and plain values in them, each by where it is."""
        titled = [*((f"argument {place}", one) for place, one in enumerate(self.positional, 1)), *self.named.items()]
        return {where: part for title, value in titled for where, part in parts(value, title)}

    def arrays(self) -> list[Array]:
        """The plain NumPy arrays of numbers among the parts."""
        found = {id(part): part for part in self.parts().values() if type(part) is np.ndarray}
        return [array for array in found.values() if array.dtype.kind in "biufc"]

    def replaced(self, substitutes: Iterable[tuple[Array, Array]]) -> Arguments:
        """A deep copy, in which each of some arrays is replaced by the one beside it."""
        memo: dict[int, Any] = {id(original): substitute for original, substitute in substitutes}

        def copied(value: Any) -> Any:
            try:
                return copy.deepcopy(value, memo)
            except Exception:
                # Such as a module, a lock or an open file.
                return value

        return Arguments(tuple(map(copied, self.positional)), {name: copied(one) for name, one in self.named.items()})

    def __str__(self) -> str:
        named = (f"{name}={_described(value)}" for name, value in self.named.items())
        return ", ".join([*map(_described, self.positional), *named]) or "no arguments"


def parts(value: Any, where: str, within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Looks into sequences, mappings, tables and the attributes of objects. `within` are the enclosing ones."""
    inner: Iterable[tuple[str, Any]]
    if id(value) in within:
        return
    if isinstance(value, np.ma.MaskedArray):
        inner = [("", value.filled(0)), (".mask", np.ma.getmaskarray(value))]
    elif (keys := keys_of(value)) is not None:
        inner = [(f"[{key!r}]", value[key]) for key in keys]
    elif isinstance(value, (list, tuple)) and not (value and all(type(one) is float for one in value)):
        inner = [(f"[{place}]", one) for place, one in enumerate(value)]
    elif isinstance(value, (numbers.Number, str, bytes, list, tuple, type(None))) or hasattr(value, "__array__"):
        yield where, value
        return
    elif inspect.isroutine(value) or inspect.ismodule(value) or inspect.isclass(value):
        return
    else:
        inner = [(f".{name}", one) for name, one in getattr(value, "__dict__", {}).items()]
    for suffix, one in inner:
        yield from parts(one, where + suffix, (*within, id(value)))


def copies(arrays: list[Array], written: list[Array]) -> Iterator[tuple[Array, Array]]:
    """Each array, with a copy if it may share memory with a written one, and otherwise with itself.

    Speed depends on strides, and results on which arrays overlap, so the copies keep both.
    """
    for group, low, high in _overlapping(arrays):
        if not any(array is one for array in group for one in written):
            yield from zip(group, group, strict=True)
            continue
        memory = np.empty(high - low + _LINE_BYTES, np.uint8)
        start = (low - memory.ctypes.data) % _LINE_BYTES - low
        for array in group:
            twin: Array = np.ndarray(array.shape, array.dtype, memory, start + array.ctypes.data, array.strides)
            twin[...] = array
            twin.flags.writeable = array.flags.writeable
            yield array, twin


def _overlapping(arrays: list[Array]) -> list[tuple[list[Array], int, int]]:
    """Groups of arrays whose addresses interleave, each with its first address and the one past its last."""
    groups: list[tuple[list[Array], int, int]] = []
    for array in sorted((array for array in arrays if array.size), key=_bounds):
        low, high = _bounds(array)
        if groups and low < groups[-1][2]:
            others, first, last = groups.pop()
            groups.append(([*others, array], first, max(last, high)))
        else:
            groups.append(([array], low, high))
    return groups


def _bounds(array: Array) -> tuple[int, int]:
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    low = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.itemsize


def _described(value: Any) -> str:
    if getattr(value, "shape", ()):
        kind = getattr(value, "dtype", type(value).__name__)
        return f"{kind}[{', '.join(map(str, value.shape))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(_described, value))})"
    is_plain = isinstance(value, (numbers.Number, str, type(None)))
    return repr(value) if is_plain else f"a {'mapping' if isinstance(value, Mapping) else type(value).__name__}"
