"""Dask's arrays stay lazy: each block is one call."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._labels import is_masked, is_number


def is_lazy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def _blockwise(function: Callable[..., Any], inputs: Sequence[Any], **options: Any) -> Any:
    """The inputs broadcast. Numbers are passed as they are, and so keep taking the arrays' precision."""
    da, axes = sys.modules["dask.array"], tuple(range(max(map(np.ndim, inputs))))
    # This gives NumPy's message for shapes that do not fit. A length that is not known yet is NaN.
    np.broadcast_shapes(*(np.nan_to_num(np.shape(one), nan=1).astype(int) for one in inputs))
    pairs = [(one, None) if is_number(one) else (da.asanyarray(one), axes[len(axes) - one.ndim :]) for one in inputs]
    arguments = [part for pair in pairs for part in pair]
    return da.blockwise(function, (*options.get("new_axes", ()), *axes), *arguments, token="exprbench", **options)


def _samples(inputs: Sequence[Any]) -> list[Any]:
    """One value of each, with its type, its dimensions and whether it may be masked."""

    def sample(one: Any) -> Any:
        values = np.zeros((1,) * one.ndim, one.dtype)
        return np.ma.MaskedArray(values) if is_masked(getattr(one, "_meta", one)) else values

    return [one if is_number(one) else sample(one) for one in inputs]


def mapped(compute: Callable[..., list[Any]], engine: object, inputs: Sequence[Any]) -> list[Any]:
    """One task gives all the results for a block, and each is then picked from those."""
    samples, results = compute(engine, *_samples(inputs)), []
    lists = _blockwise(partial(compute, engine), inputs, meta=np.empty((0,) * max(map(np.ndim, inputs))))
    for place, sample in enumerate(samples):
        outer = sample.shape[: sample.ndim - lists.ndim]
        chunks = (*((length,) for length in outer), *lists.chunks)
        new_axes = range(len(outer)) if outer else None
        results.append(lists.map_blocks(operator.getitem, place, chunks=chunks, new_axis=new_axes, meta=sample))
    return results


def reduced(
    compute: Callable[..., Any], engine: object, name: str, axes: tuple[int, ...], inputs: Sequence[Any]
) -> Any:
    """Each block is reduced by itself, and Dask reduces those results."""
    if name == "mean":
        return reduced(compute, engine, "sum", axes, inputs) / reduced(compute, engine, "count", axes, inputs)
    function = partial(compute, engine, name, axes)
    sample = function(*_samples(inputs))
    da, kept = sys.modules["dask.array"], tuple(1 + axis for axis in axes)
    if name.endswith(("min", "max")):
        function = partial(_extreme, function, name, axes, sample)
    parts = _blockwise(function, inputs, new_axes={-1: len(sample)}, adjust_chunks=dict.fromkeys(axes, 1), meta=sample)
    result = getattr(da, "sum" if name == "count" else name)(parts, kept, keepdims=True)
    if name.endswith(("min", "max")) and not all(np.prod(np.shape(one)) > 0 for one in inputs):
        result = da.map_blocks(_of_something, result, reduced(compute, engine, "count", axes, inputs), meta=sample)
    return result


def _extreme(function: Callable[..., Any], name: str, axes: tuple[int, ...], sample: Any, *blocks: Any) -> Any:
    """An empty block, as filtering leaves them, gives a value that loses to any other."""
    shape = np.broadcast_shapes(*map(np.shape, blocks))
    if all(shape[axis] for axis in axes):
        return function(*blocks)
    loser = name == "min" if sample.dtype == bool else {"min": np.inf, "max": -np.inf}.get(name, np.nan)
    if sample.dtype.kind == "i":
        loser = np.iinfo(sample.dtype).max if name.endswith("min") else np.iinfo(sample.dtype).min
    return np.full(
        [len(sample), *(1 if axis in axes else size for axis, size in enumerate(shape))], loser, sample.dtype
    )


def _of_something(result: Any, count: Any) -> Any:
    if not is_masked(count) and not count.all():
        raise ValueError("an axis of length 0 has no minimum or maximum")
    return result
