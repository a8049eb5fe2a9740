"""Rules for the element-wise functions that are no plain ufuncs."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from .._core import Term, Tracer
from .rules import NDARRAY, Needs, as_array, follow, rule
from .ufuncs import CLIP

# Up to so many rows and columns, a product with a matrix is a few multiples of channels.
_SMALL_MATRIX = 4


@rule(np.where, needs=Needs.ANY)
def where(condition: Any, x: Any, y: Any, /) -> Any:
    return Tracer.apply(np.where, condition, x, y)


@rule(np.select, needs=Needs.ANY)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions = [Tracer.call(np.asarray, condition) for condition in condlist]
    if not conditions or len(conditions) != len(choicelist) or any(one.dtype != bool for one in conditions):
        return NotImplemented
    *choices, result = (
        one if type(one) in (int, float, complex) else Tracer.call(np.asarray, one) for one in (*choicelist, default)
    )
    dtype = np.result_type(result, *choices)
    if dtype.kind not in "biufc":
        return NotImplemented
    # NumPy's versions differ on whether a Python integer may be cast to an unsigned or a narrower type.
    integers = [one for one in (result, *choices) if type(one) is int and dtype.kind in "iu"]
    if any(not np.iinfo(dtype).min <= one <= np.iinfo(dtype).max for one in integers):
        return NotImplemented
    if dtype.kind == "u" and int in map(type, choices):
        return NotImplemented
    result = Tracer.call(np.asarray, result, dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = np.where(condition, choice, result)
    return result


@rule(NDARRAY.clip)
def clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    if min is None and max is None:
        return NotImplemented
    step = (np.minimum, a, max) if min is None else (np.maximum, a, min) if max is None else (CLIP, a, min, max)
    result = Tracer.apply(*step)
    if result is NotImplemented or out is None:
        return result
    return np.positive(result, out=out) if result.dtype != bool else NotImplemented


@rule(np.clip, needs=Needs.ANY)
def clip(a: Any, a_min: Any = ..., a_max: Any = ..., out: Any = None, **limits: Any) -> Any:
    a = as_array(a)
    if a_min is ... and a_max is ... and limits.keys() <= {"min", "max"}:
        return clip_method(a, **limits, out=out)
    return NotImplemented if limits or a_min is ... or a_max is ... else clip_method(a, a_min, a_max, out)


@rule(np.polyval, needs=Needs.ANY)
def polyval(p: Any, x: Any) -> Any:
    if isinstance(p, np.poly1d) or isinstance(x, np.poly1d):
        return NotImplemented
    # The parameters of a fit make no array.
    has_terms = type(p) in (list, tuple) and Term in map(type, p)
    x = as_array(x)
    y = np.zeros_like(x)
    for coefficient in p if has_terms else Tracer.call(np.asarray, p):
        y = y * x + coefficient
    return y


@rule(np.round, np.around, NDARRAY.round)
def round_(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind != "f" or type(decimals) is not int or abs(decimals) > 22:
        return NotImplemented
    scale = 10.0 ** abs(decimals)
    return np.rint(a) if decimals == 0 else np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@rule(np.divmod, needs=Needs.ANY)
def divmod_(a: Any, b: Any, /) -> Any:
    results = tuple(Tracer.apply(ufunc, a, b) for ufunc in (np.floor_divide, np.remainder))
    return NotImplemented if any(one is NotImplemented for one in results) else results


@rule(NDARRAY.conj, NDARRAY.conjugate)
def conjugate(a: Any) -> Any:
    return np.conjugate(a) if a.dtype.kind == "c" else a


@rule(np.nan_to_num)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Any:
    if x.dtype.kind != "f" or any(type(one) not in (int, float, type(None)) for one in (nan, posinf, neginf)):
        return NotImplemented
    largest = float(np.finfo(x.dtype).max)
    finite = np.where(x == np.inf, largest if posinf is None else posinf, x)
    return np.where(x != x, nan, np.where(x == -np.inf, -largest if neginf is None else neginf, finite))


@rule(np.matmul, np.dot, NDARRAY.dot)
def matmul(a: Any, b: Any, /) -> Any:
    """Only a small matrix on the right, as for colours and rotations. BLAS is better at the rest."""
    b = Tracer.call(np.asarray, b) if type(b) in (list, tuple) else b
    if type(b) not in (Term, np.ndarray) or a.ndim < 2 or b.ndim not in (1, 2) or a.shape[-1] != b.shape[0]:
        return NotImplemented
    if max(b.shape) > _SMALL_MATRIX or not b.size or np.result_type(a.dtype, b.dtype).char not in "fd":
        return NotImplemented
    channels = (a[..., k, None] if b.ndim == 2 else a[..., k] for k in range(len(b)))
    return reduce(np.add, (channel * row for channel, row in zip(channels, b, strict=True)))


follow(np.angle, np.diff, np.isclose, np.isneginf, np.isposinf, np.outer, np.sinc, np.trapezoid)
follow(np.polynomial.polynomial.polyval)
