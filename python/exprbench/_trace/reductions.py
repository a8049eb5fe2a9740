"""Rules for reductions. One over all axes gives a real scalar at once, so the function can branch on it."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._core import Term, Tracer
from .rules import NDARRAY, Needs, follow, rule

_BOOL, _FLOAT = np.dtype(bool), np.dtype(float)
_SUM_TYPES = {"b": np.dtype(np.int64), "i": np.dtype(np.int64), "u": np.dtype(np.uint64)}


def _reduced(name: str, a: Any, dtype: np.dtype[Any], axis: Any, keepdims: bool) -> Any:
    if axis is not None and type(axis) not in (int, tuple, np.intp):
        return NotImplemented
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    if not keepdims and len(axes) == a.ndim:
        return Tracer.reduced(a, name, dtype, None)
    result = Tracer.reduced(a, name, dtype, axes)
    if keepdims or result is NotImplemented:
        return result
    return result[tuple(0 if own in axes else slice(None) for own in range(a.ndim))]


@rule(np.sum, NDARRAY.sum)
def sum_(a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False) -> Any:
    if out is not None:
        return NotImplemented
    dtype = _SUM_TYPES.get(a.dtype.kind, a.dtype) if dtype is None else np.dtype(dtype)
    return _reduced("sum", a, dtype, axis, keepdims) if dtype.kind in "iufc" else NotImplemented


@rule(np.mean, NDARRAY.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False) -> Any:
    if out is not None:
        return NotImplemented
    dtype = (_FLOAT if a.dtype.kind in "biu" else a.dtype) if dtype is None else np.dtype(dtype)
    return _reduced("mean", a, dtype, axis, keepdims) if dtype.kind in "fc" else NotImplemented


@rule(np.var, NDARRAY.var)
def var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    if (centre := mean(a, axis, keepdims=True)) is NotImplemented or type(ddof) is not int:
        return NotImplemented
    count = math.prod(a.shape) // math.prod(centre.shape) - ddof
    if count <= 0:
        return NotImplemented
    away = a - centre
    squares = away.real * away.real + away.imag * away.imag if a.dtype.kind == "c" else away * away
    return np.sum(squares, axis, keepdims=keepdims) / count


@rule(np.std, NDARRAY.std)
def std(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    variance = var(a, axis, ddof=ddof, keepdims=keepdims)
    return variance if variance is NotImplemented else np.sqrt(variance)


def _extreme(name: str, ufunc: np.ufunc, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """The order of the terms changes no bit, so NumPy may as well read an array that is there."""
    if Tracer.is_stored(a):
        return Tracer.look(ufunc.reduce, a, axis, None, None, keepdims)
    is_logic = ufunc is np.logical_and or ufunc is np.logical_or
    if a.dtype.kind == "c" and not is_logic:
        return NotImplemented
    return _reduced(name, a, _BOOL if is_logic else a.dtype, axis, keepdims)


for _name, _ufunc, _functions in [
    ("min", np.minimum, (np.min, np.amin, NDARRAY.min)),
    ("max", np.maximum, (np.max, np.amax, NDARRAY.max)),
    ("min", np.logical_and, (np.all, NDARRAY.all)),
    ("max", np.logical_or, (np.any, NDARRAY.any)),
]:
    rule(*_functions)(partial(_extreme, _name, _ufunc))


def _reduce(ufunc: np.ufunc, whole: Any, a: Any, axis: Any = 0, **options: Any) -> Any:
    """A ufunc's `reduce` has another default axis. SymPy writes its `Max` and `And` as one over a list."""
    if type(a) is Term:
        return Tracer.call(whole, a, axis, **options)
    if type(a) not in (list, tuple) or axis != 0 or options or len(a) < 2:
        return NotImplemented
    if any(type(one) is not Term or (one.shape, one.dtype) != (a[0].shape, a[0].dtype) for one in a):
        return NotImplemented
    return reduce(ufunc, a) if ufunc is not np.add or a[0].dtype.char in "fdFD" else NotImplemented


for _binary, _whole in [
    (np.add, np.sum),
    (np.minimum, np.min),
    (np.maximum, np.max),
    (np.logical_and, np.all),
    (np.logical_or, np.any),
]:
    rule(_binary.reduce, needs=Needs.ANY)(partial(_reduce, _binary, _whole))


@rule(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = sum_(a != 0, axis, np.intp, keepdims=keepdims)
    # NumPy's versions differ in the type of the whole array's count.
    return type(np.count_nonzero([0]))(count) if axis is None and isinstance(count, np.integer) else count


@rule(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


follow(np.allclose)
