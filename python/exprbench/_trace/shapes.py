"""Rules for views, and for joining arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from .._core import Term, Tracer
from .rules import NDARRAY, Needs, as_array, follow, look, rule


@rule(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    if a.ndim == 0:
        return a
    return Tracer.transposed(a, range(a.ndim)[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim))


@rule(NDARRAY.transpose)
def transpose_method(a: Any, *axes: Any) -> Any:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@rule(np.swapaxes, NDARRAY.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    first, second = (normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return Tracer.transposed(a, order)


@rule(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    if type(axis) is not int:
        return NotImplemented
    return a[(slice(None),) * normalize_axis_index(axis, a.ndim + 1) + (None,)]


@rule(np.real)
def real(val: Any) -> Any:
    return Tracer.part(val, False) if val.dtype.kind == "c" else val


@rule(np.imag)
def imag(val: Any) -> Any:
    return Tracer.part(val, True) if val.dtype.kind == "c" else Tracer.look(np.imag, val)


def _rearranged(function: Callable[..., Any], a: Any, /, *more: Any, **options: Any) -> Any:
    return Tracer.rearranged(a, lambda real: function(real, *more, **options))


for _function in (np.ravel, np.reshape, np.squeeze, NDARRAY.ravel, NDARRAY.reshape, NDARRAY.squeeze, NDARRAY.flatten):
    rule(_function)(partial(_rearranged, _function))


@rule(np.concatenate, needs=Needs.ANY)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: None = None, *, dtype: None = None, casting: str = "same_kind"
) -> Any:
    if type(axis) is not int or out is not None or dtype is not None or casting != "same_kind":
        return NotImplemented
    arrays = list(map(as_array, arrays))
    if any(type(one) not in (Term, np.ndarray) or one.ndim != arrays[0].ndim for one in arrays) or not arrays[0].ndim:
        return NotImplemented
    axis = normalize_axis_index(axis, arrays[0].ndim)
    shapes = [one.shape for one in arrays]
    before, after = shapes[0][:axis], shapes[0][axis + 1 :]
    if any((shape[:axis], shape[axis + 1 :]) != (before, after) for shape in shapes):
        return NotImplemented
    parts, end = [], 0
    for one, shape in zip(arrays, shapes, strict=True):
        start, end = end, end + shape[axis]
        parts.append(((slice(None),) * axis + (slice(start, end),), one))
    result = Tracer.assembled((*before, end, *after), np.result_type(*(one.dtype for one in arrays)), parts)
    return Tracer.look(np.concatenate, arrays, axis) if result is NotImplemented else result


@rule(np.stack, needs=Needs.ANY)
def stack(arrays: Any, axis: Any = 0) -> Any:
    """NumPy's own takes a view of each array, which would repeat its graph."""
    if type(arrays) not in (list, tuple) or type(axis) is not int:
        return NotImplemented
    result = stacked(list(map(as_array, arrays)), axis, None)
    return Tracer.look(np.stack, arrays, axis) if result is NotImplemented else result


def stacked(arrays: list[Any], axis: int, dtype: Any) -> Any:
    shape = getattr(arrays[0], "shape", ())
    if not shape or any(type(one) not in (Term, np.ndarray) or one.shape != shape for one in arrays):
        return NotImplemented
    axis = normalize_axis_index(axis, len(shape) + 1)
    dtype = np.result_type(*(one.dtype for one in arrays)) if dtype is None else np.dtype(dtype)
    parts = [((slice(None),) * axis + (place,), one) for place, one in enumerate(arrays)]
    return Tracer.assembled((*shape[:axis], len(arrays), *shape[axis:]), dtype, parts)


follow(np.vstack, np.hstack, np.dstack, np.column_stack, np.moveaxis, np.flip, np.fliplr, np.flipud)
look(np.broadcast_to, np.broadcast_arrays, np.broadcast, np.split, np.array_split, np.meshgrid, NDARRAY.view)
look(NDARRAY.item, NDARRAY.tolist, NDARRAY.tobytes)
