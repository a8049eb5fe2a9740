"""Calls on anything but numbers and plain arrays: labels and masks come off, the engine runs, and they go back on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from . import _core, _dask
from ._labels import Labelled, NotNumeric, is_masked, is_number

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Dtype: TypeAlias = "np.dtype[Any]"
Shape: TypeAlias = tuple[int, ...]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


class Engine(Protocol):
    """What computes on numbers and plain arrays, as a `Program` does."""

    def dtypes(self, inputs: list[Any], /) -> list[Dtype]: ...
    def arrays(self, inputs: list[Any], /) -> list[Array]: ...
    def fill(self, inputs: list[Any], outputs: list[Array], /) -> None: ...
    def reduce(self, name: str, inputs: list[Any], masks: list[Any], axis: Any, keepdims: bool, /) -> Array: ...


def as_array(value: Any) -> Any:
    """A mask or laziness stays."""
    return value if is_masked(value) or _dask.is_lazy(value) else np.asarray(value)


def numeric(value: Any) -> Any:
    """One of Python's numbers stays one, and so takes the precision of the arrays beside it."""
    if is_number(value):
        kind: Any = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
        return kind(value)
    array = as_array(value)
    if array.dtype.kind not in "biufc" or _is_long(array.dtype):
        is_opaque = array.dtype == object and array.ndim == 0
        raise NotNumeric(f"an input of type {type(value).__name__ if is_opaque else array.dtype}")
    return array


def _is_long(dtype: Dtype) -> bool:
    return dtype.itemsize > {"f": 8, "c": 16}.get(dtype.kind, dtype.itemsize)


def in_64_bits(array: Array) -> Array:
    """With long doubles rounded."""
    return array.astype(float if array.dtype.kind == "f" else complex) if _is_long(array.dtype) else array


def _unmasked(inputs: Sequence[Any]) -> tuple[list[Any], list[Array]]:
    masks = [np.asarray(one.mask) for one in inputs if is_masked(one)]
    return [one if is_number(one) else np.asarray(one) for one in inputs], masks


def _union(masks: list[Array], shape: Shape) -> Array:
    return reduce(np.logical_or, masks, np.zeros(shape, bool))


def _in_memory(engine: Engine, *inputs: Any) -> list[Array]:
    plain, masks = _unmasked(inputs)
    results = engine.arrays(plain)
    if not masks:
        return results
    first = next(filter(is_masked, inputs))
    filler = first.fill_value if first.dtype.kind == "f" and first is not np.ma.masked else None
    return [
        np.ma.MaskedArray(one, _union(masks, one.shape), fill_value=filler if one.dtype.kind == "f" else None)
        for one in results
    ]


def evaluated(engine: Engine, inputs: Labelled) -> list[Any]:
    """A result for each group of outputs, in the inputs' container."""
    is_lazy = any(map(_dask.is_lazy, inputs.bare))
    results = _dask.mapped(_in_memory, engine, inputs.bare) if is_lazy else _in_memory(engine, *inputs.bare)
    return list(map(inputs.restore, results))


def fill(engine: Engine, inputs: Labelled, outputs: Sequence[Any], casting: Any = "same_kind") -> None:
    """As in NumPy, the caller's arrays may be larger than the inputs."""
    plain, masks = _unmasked(inputs.bare)
    is_direct, missing = True, _union(masks, np.broadcast_shapes(*map(np.shape, masks)))
    for out, dtype in zip(outputs, engine.dtypes(plain), strict=True):
        check_out(out, dtype, casting, inputs, missing)
        # NumPy decides what becomes of a float that is cast to an integer.
        is_alike = out.dtype.kind in {"b": "biuf", "f": "f", "c": "c"}.get(dtype.kind, "")
        is_direct &= out.dtype == dtype or (is_alike and not _is_long(out.dtype))
    if is_direct:
        engine.fill(plain, list(map(np.asarray, outputs)))
    else:
        for out, result in zip(outputs, engine.arrays(plain), strict=True):
            np.copyto(out, result, casting)
    for out in outputs:
        mark(out, missing)


def mark(out: Any, missing: Any) -> None:
    """An array without a mask gets NaN for a missing value."""
    if is_masked(out):
        out.mask = np.broadcast_to(missing, out.shape)
    elif missing.any():
        np.copyto(out, np.nan, where=missing)


def check_out(out: object, dtype: Dtype, casting: Any, inputs: Labelled, missing: Any) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"`out` must be a NumPy array, not {type(out).__name__}")
    if out.dtype != dtype and not np.can_cast(dtype, out.dtype, casting):
        raise TypeError(f"the result is {dtype}, which `out` of {out.dtype} cannot take by the rule {casting!r}")
    if inputs.is_reordered:
        raise TypeError("`out` has no labels, and the labelled inputs had to be reordered to pair up")
    if out.dtype.kind not in "fc" and not is_masked(out) and missing.any():
        raise TypeError(f"some values are missing, which `out` of {out.dtype} cannot show without a mask")


@cache
def _counter() -> _core.Program:
    return _core.Program("1", [], ["x"], [], [], [], "auto")


def _reduced_in_memory(engine: Engine, name: str, axes: tuple[int, ...], *inputs: Any) -> Array:
    """It keeps the axes, and has a first one for the outputs. `count` counts the values that are not masked."""
    (plain, masks), shape = _unmasked(inputs), np.broadcast_shapes(*map(np.shape, inputs))
    counts = None
    if masks or name == "count":
        counts = _counter().reduce("sum", [np.broadcast_to(0.0, shape)], masks, axes, True)
        if name == "count":
            return counts[None]
    results = engine.reduce("sum" if masks and name == "mean" else name, plain, masks, axes, True)
    results = results if results.ndim > len(shape) else results[None]
    if counts is None:
        return results
    results = results / np.maximum(counts, 1) if name == "mean" else results
    return np.ma.MaskedArray(results, np.broadcast_to(counts == 0, results.shape).copy())


def reduced(engine: Engine, name: str, inputs: Labelled, axis: Any, keepdims: bool) -> Any:
    """Several outputs lie along a first axis or, where they get labels, in a tuple."""
    rank = max(map(np.ndim, inputs.bare), default=0)
    axes = tuple(_core.axes(inputs.numbered(axis), rank))
    if any(map(_dask.is_lazy, inputs.bare)):
        results = _dask.reduced(_reduced_in_memory, engine, name, axes, inputs.bare)
    else:
        results = _reduced_in_memory(engine, name, axes, *inputs.bare)
    if not keepdims:
        results = results.squeeze(tuple(1 + one for one in axes))
    if results.ndim == 1 and is_masked(getattr(results, "_meta", results)):
        empty = {"sum": 0, "prod": 1}.get(name, np.nan if results.dtype.kind in "fc" else 0)
        results = results.filled(empty) if is_masked(results) else results.map_blocks(np.ma.filled, empty)
    parts = [results[output, ...] for output in range(len(results))]
    restored = [inputs.restore(part, axes) for part in parts]
    if len(parts) == 1:
        return restored[0]
    return results if restored[0] is parts[0] or results.ndim == 1 else tuple(restored)


def unwrapped(result: Any) -> Any:
    """An array with no axes becomes a number."""
    return result[()] if isinstance(result, np.ndarray) and result.ndim == 0 else result
