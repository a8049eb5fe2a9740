"""Calls on anything but numbers and plain arrays: labels and masks come off, the engine runs, and they go back on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np

from . import _dask
from ._bare import Array as Array
from ._bare import Dtype as Dtype
from ._bare import Shape as Shape
from ._bare import in_memory, is_in_memory_array, is_lazy, is_long, is_masked, is_number, type_name
from ._labels import Labelled

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

# The mask of each input that has masked values, by its place.
Masks = dict[int, Any]


class Engine(Protocol):
    """What computes on numbers and plain arrays, as a `Program` does. `rule` is one of `Habits.nulls`."""

    def dtypes(self, inputs: list[Any], /) -> list[Dtype]: ...
    def arrays(self, inputs: list[Any], /) -> list[Array]: ...
    def fill(self, inputs: list[Any], outputs: list[Array], /) -> None: ...
    def reduce(self, name: str, inputs: list[Any], masks: list[Any], axis: Any, keepdims: bool, /) -> Array: ...
    def passes_every_null(self, inputs: list[Any], masks: Masks, rule: str, /) -> bool: ...
    def arrays_and_nulls(self, inputs: list[Any], masks: Masks, rule: str, /) -> tuple[list[Array], list[Array]]: ...


def unmasked(inputs: Sequence[Any]) -> tuple[list[Any], Masks]:
    masks = {place: np.asarray(one.mask) for place, one in enumerate(inputs) if is_masked(one) and one.mask.any()}
    return [one if is_number(one) else np.asarray(one) for one in inputs], masks


def union(masks: Sequence[Array], shape: Shape = ()) -> Array:
    """A new array, of at least this shape."""
    return np.asarray(reduce(np.logical_or, masks, np.zeros(shape, bool)))


def arrays_and_nulls(engine: Engine, rule: str, plain: list[Any], masks: Masks) -> tuple[list[Array], list[Array]]:
    """Each result, and a new mask of its shape."""
    if masks and not engine.passes_every_null(plain, masks, rule):
        return engine.arrays_and_nulls(plain, masks, rule)
    results = engine.arrays(plain)
    return results, [union([*masks.values()], one.shape) for one in results]


def _in_memory(rule: str, engine: Engine, *inputs: Any) -> list[Array]:
    plain, masks = unmasked(inputs)
    first = next(filter(is_masked, inputs), None)
    if first is None:
        return engine.arrays(plain)
    filler = first.fill_value if first.dtype.kind == "f" and first is not np.ma.masked else None
    return [
        np.ma.MaskedArray(one, nulls, fill_value=filler if one.dtype.kind == "f" else None)
        for one, nulls in zip(*arrays_and_nulls(engine, rule, plain, masks), strict=True)
    ]


def evaluated(engine: Engine, inputs: Labelled) -> list[Any]:
    """A result for each group of outputs, in the inputs' container."""
    if inputs.are_plain:
        return list(map(inputs.restore, engine.arrays(inputs.bare)))
    compute = partial(_in_memory, inputs.habits.nulls, engine)
    results = _dask.mapped(compute, inputs.bare) if any(map(is_lazy, inputs.bare)) else compute(*inputs.bare)
    return list(map(inputs.restore, results))


def fill(engine: Engine, inputs: Labelled, outputs: Sequence[Any], casting: Any = "same_kind") -> None:
    """As in NumPy, the caller's arrays may be larger than the inputs."""
    plain, masks = (inputs.bare, {}) if inputs.are_plain else unmasked(list(map(in_memory, inputs.bare)))
    results, is_direct = None, True
    if masks and not engine.passes_every_null(plain, masks, inputs.habits.nulls):
        results, nulls = engine.arrays_and_nulls(plain, masks, inputs.habits.nulls)
    else:
        nulls = [union([*masks.values()])] * len(outputs)
    for out, dtype, missing in zip(outputs, engine.dtypes(plain), nulls, strict=True):
        check_out(out, dtype, casting, inputs, missing)
        # NumPy decides what becomes of a float that is cast to an integer.
        is_alike = out.dtype.kind in {"b": "biuf", "f": "f", "c": "c"}.get(dtype.kind, "")
        is_direct &= out.dtype == dtype or (is_alike and not is_long(out.dtype))
    if is_direct and results is None:
        engine.fill(plain, list(map(np.asarray, outputs)))
    else:
        for out, result in zip(outputs, results or engine.arrays(plain), strict=True):
            np.copyto(out, result, casting)
    for out, missing in zip(outputs, nulls, strict=True):
        mark(out, missing, [*inputs.bare, *outputs])


def mark(out: Any, missing: Any, others: Sequence[Any]) -> None:
    """An array without a mask gets NaN for a missing value. No mask of the other arrays is written."""
    if is_masked(out):
        if any(_shares_mask_alone(out, one) for one in others):
            # `unshare_mask` trusts this flag, which the array that first had the mask lacks.
            out._sharedmask = True
            out.unshare_mask()
        out.mask = np.broadcast_to(missing, out.shape)
    elif np.count_nonzero(missing):
        np.copyto(out, np.nan, where=missing)


def _shares_mask_alone(out: Any, other: Any) -> bool:
    """Where the two share their values too, as views do, the mask must follow those."""
    return is_masked(other) and np.shares_memory(out.mask, other.mask) and not np.shares_memory(out.data, other.data)


def check_out(out: Any, dtype: Dtype, casting: Any, inputs: Labelled, missing: Any) -> None:
    if not is_in_memory_array(out):
        raise TypeError(f"`out` must be a NumPy array, not {type_name(type(out))}")
    if out.dtype != dtype and not np.can_cast(dtype, out.dtype, casting):
        raise TypeError(f"the result is {dtype}, which `out` of {out.dtype} cannot take by the rule {casting!r}")
    if inputs.is_reordered:
        raise TypeError("`out` has no labels, and the labelled inputs had to be reordered to pair up")
    if out.dtype.kind not in "fc" and not is_masked(out) and missing.any():
        raise TypeError(f"some values are missing, which `out` of {out.dtype} cannot show without a mask")


def unwrapped(result: Any) -> Any:
    """An array with no axes becomes a number."""
    return result[()] if isinstance(result, np.ndarray) and result.ndim == 0 else result
