"""Dask's arrays stay lazy: each block is one call."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._bare import is_number, may_be_masked


def _blockwise(function: Callable[..., Any], inputs: Sequence[Any], **options: Any) -> Any:
    """The inputs broadcast. Numbers are passed as they are, and so keep taking the arrays' precision."""
    da, axes = sys.modules["dask.array"], tuple(range(max(map(np.ndim, inputs))))
    # This gives NumPy's message for shapes that do not fit. A length that is not known yet is NaN.
    np.broadcast_shapes(*(np.nan_to_num(np.shape(one), nan=1).astype(int) for one in inputs))
    pairs = [(one, None) if is_number(one) else (da.asanyarray(one), axes[len(axes) - one.ndim :]) for one in inputs]
    arguments = [part for pair in pairs for part in pair]
    return da.blockwise(function, axes, *arguments, token="exprbench", meta=np.empty((0,) * len(axes)), **options)


def _samples(inputs: Sequence[Any]) -> list[Any]:
    """One value of each, with its type, its dimensions and whether it may be masked."""

    def sample(one: Any) -> Any:
        values = np.zeros((1,) * one.ndim, one.dtype)
        return np.ma.MaskedArray(values) if may_be_masked(one) else values

    return [one if is_number(one) else sample(one) for one in inputs]


def mapped(compute: Callable[..., Sequence[Any]], inputs: Sequence[Any], **options: Any) -> list[Any]:
    """One task gives all the results for a block, and each is then picked from those."""
    samples, lists, results = compute(*_samples(inputs)), _blockwise(compute, inputs, **options), []
    for place, sample in enumerate(samples):
        outer = sample.shape[: sample.ndim - lists.ndim]
        chunks = (*((length,) for length in outer), *lists.chunks)
        new_axes = range(len(outer)) if outer else None
        results.append(lists.map_blocks(operator.getitem, place, chunks=chunks, new_axis=new_axes, meta=sample))
    return results


def reduced(
    compute: Callable[..., Sequence[Any]],
    combiners: Sequence[np.ufunc],
    finish: Callable[..., Any],
    axes: tuple[int, ...],
    inputs: Sequence[Any],
) -> Any:
    """Each block is reduced to some arrays, which have a first axis for the outputs. Dask combines each kind."""
    da, wholes = sys.modules["dask.array"], []
    for parts, ufunc in zip(mapped(compute, inputs, adjust_chunks=dict.fromkeys(axes, 1)), combiners, strict=True):
        step, along = partial(_combined, ufunc), tuple(1 + axis for axis in axes)
        wholes.append(da.reduction(parts, step, step, along, keepdims=True, dtype=parts.dtype, meta=parts._meta))
    return da.map_blocks(finish, *wholes, meta=finish(*compute(*_samples(inputs))))


def _combined(ufunc: np.ufunc, parts: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    with np.errstate(all="ignore"):
        return ufunc.reduce(parts, axis, parts.dtype, keepdims=keepdims)
