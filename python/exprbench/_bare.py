"""Values without labels: numbers, and NumPy's, masked and Dask's arrays. Any other object is refused by name."""

from __future__ import annotations

import array
import sys
from collections import deque
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Dtype: TypeAlias = "np.dtype[Any]"
Shape: TypeAlias = tuple[int, ...]

# Other subclasses of NumPy's array have arithmetic of their own, as matrices and quantities do.
_PLAIN_ARRAYS = (np.ndarray, np.memmap, np.recarray)
_SEQUENCES = (list, tuple, deque)
_NUMBERS: tuple[type, ...] = (int, float, complex)
# The types of most inputs, which need no look at any other library.
COMMON_TYPES = frozenset({np.ndarray, list, tuple, bool, *_NUMBERS, *np.sctypeDict.values()})


class Refused(TypeError):
    """An input that is neither a number nor an array of them that pairs up with the others."""

    def __init__(self, what: str, hint: str = "") -> None:
        super().__init__(what, hint)
        self.what, self.hint = what, hint

    def __str__(self) -> str:
        return f"cannot take {self.what}" + (f"\nhint: {self.hint}" if self.hint else "")


def type_name(kind: type) -> str:
    """With its library, as several have a `Series`."""
    library = kind.__module__.partition(".")[0]
    return kind.__name__ if library in ("builtins", "__main__") else f"{library}.{kind.__name__}"


def is_from(value: object, module: str, *classes: str) -> bool:
    """Whether it is of one of a module's classes. A module that nobody has imported has made no value."""
    library = sys.modules.get(module)
    for name in classes if library else ():
        if isinstance(value, getattr(library, name, ())):
            return True
    return False


def is_number(value: object) -> bool:
    """Whether it is one of Python's own, which has no precision."""
    return isinstance(value, _NUMBERS) and not isinstance(value, np.generic)


def is_masked(value: object) -> bool:
    return type(value) not in COMMON_TYPES and is_from(value, "numpy.ma", "MaskedArray")


def is_lazy(value: object) -> bool:
    return type(value) not in COMMON_TYPES and is_from(value, "dask.array", "Array")


def is_lazy_frame(value: object) -> bool:
    return is_from(value, "dask.dataframe", "DataFrame", "Series", "Index")


def may_be_masked(value: Any) -> bool:
    """Whether it is a masked array, or Dask's array of them."""
    return is_masked(value._meta if is_lazy(value) else value)


def in_memory(value: Any) -> Any:
    """Unlike `np.asarray`, this keeps the mask of a Dask array."""
    return value.compute() if is_lazy(value) else value


def is_in_memory_array(value: Any) -> bool:
    """Whether it is NumPy's array, or its masked one, with no further meaning."""
    if is_masked(value):
        return type(value) in (np.ma.MaskedArray, type(np.ma.masked)) and value.baseclass in _PLAIN_ARRAYS
    return type(value) in _PLAIN_ARRAYS


def as_array(value: Any, name: str) -> Any:
    """The argument of this name as an array of any type. A mask or laziness stays."""
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return np.asarray(value)
    if isinstance(value, _SEQUENCES):
        _refuse_containers_in(value, name)
        try:
            return np.asarray(value)
        except ValueError:
            raise ValueError(f"the items of `{name}` differ in length, and so make no array") from None
    if is_in_memory_array(value):
        return value if is_masked(value) else np.asarray(value)
    if is_lazy(value):
        if not is_in_memory_array(value._meta):
            raise Refused(f"`{name}`, a Dask array of {type_name(type(value._meta))}")
        return value
    is_plain = isinstance(value, (*_NUMBERS, bytes, range, array.array, memoryview))
    if is_plain or is_from(value, "jax", "Array"):
        return np.asarray(value)
    raise Refused(f"`{name}`, of the type {type_name(type(value))}", _remedy(value, name))


def _refuse_containers_in(items: Any, name: str) -> None:
    """NumPy would drop the items' labels, masks or units."""
    kinds = set(map(type, items))
    for kind in kinds - COMMON_TYPES:
        if hasattr(kind, "__array__") and kind not in _PLAIN_ARRAYS and not issubclass(kind, np.generic):
            raise Refused(f"`{name}`, a {type_name(type(items))} of {type_name(kind)}", "join them in their library")
    if not kinds.issubset(_NUMBERS) and any(issubclass(kind, _SEQUENCES) for kind in kinds):
        for item in items:
            if isinstance(item, _SEQUENCES):
                _refuse_containers_in(item, name)


def _remedy(value: object, name: str) -> str:
    if is_lazy_frame(value):
        return "call its `compute()` first, or use `map_partitions`"
    if hasattr(type(value), "__array__"):
        return f"if its bare numbers are all that you mean, pass `np.asarray({name})`"
    return "pass a number or an array of numbers"


def numeric(value: Any, name: str) -> Any:
    """One of Python's numbers stays one, and so takes the precision of the arrays beside it."""
    if is_number(value):
        return value if type(value) in COMMON_TYPES else next(one(value) for one in _NUMBERS if isinstance(value, one))
    values = as_array(value, name)
    if values.dtype.kind not in "biufc" or is_long(values.dtype):
        raise not_numbers(name, values.dtype)
    return values


def not_numbers(name: str, dtype: object) -> Refused:
    return Refused(f"`{name}`, which holds {dtype} and not numbers of up to 64 bits")


def is_long(dtype: Dtype) -> bool:
    return dtype.itemsize > {"f": 8, "c": 16}.get(dtype.kind, dtype.itemsize)


def in_64_bits(values: Array) -> Array:
    """With long doubles rounded."""
    return values.astype(float if values.dtype.kind == "f" else complex) if is_long(values.dtype) else values


def suits_floats(values: Any) -> bool:
    """Whether float64 holds each of them exactly."""
    return values.dtype.kind not in "iu" or not (abs(np.asarray(values, float)) >= 2**53).any()


def refuse_rounding(columns: list[Any], name: str) -> None:
    """A frame becomes one array of a common type, which must not round the integers of any column."""
    if np.result_type(*columns).kind in "fc" and not all(map(suits_floats, columns)):
        hint = "pass its columns one at a time, or convert it to floats"
        raise Refused(f"`{name}`, a frame whose integers above 2**53 would be rounded beside its other columns", hint)
