"""Rules for making, copying and converting arrays."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from .._core import Term, Tracer
from .rules import NDARRAY, Needs, follow, look, rule
from .shapes import stacked


@rule(np.asarray, np.asanyarray, needs=Needs.ANY)
def asarray(a: Any, dtype: Any = None, *, copy: bool | None = None) -> Any:
    if type(a) is Term and not copy and (dtype is None or a.dtype == np.dtype(dtype)):
        return a
    return array(a, dtype, copy=copy)


@rule(np.array, needs=Needs.ANY)
def array(a: Any, dtype: Any = None, *, copy: bool | None = True, subok: bool = False, ndmin: int = 0) -> Any:
    if type(a) is Term and copy in (True, None):
        result = astype(a, a.dtype if dtype is None else dtype, copy=bool(copy))
    elif type(a) in (list, tuple) and copy in (True, None):
        result = _of_rows(a, dtype)
    else:
        return NotImplemented
    return result if result is NotImplemented or result.ndim >= ndmin else result[(None,) * (ndmin - result.ndim)]


def _of_rows(rows: Any, dtype: Any) -> Any:
    rows = [Tracer.call(np.asarray, row) if type(row) in (list, tuple) else row for row in rows]
    result = stacked(rows, 0, dtype)
    return Tracer.look(np.array, rows, dtype) if result is NotImplemented else result


@rule(NDARRAY.astype, np.astype)
def astype(a: Any, dtype: Any, *, copy: bool = True) -> Any:
    dtype = np.dtype(dtype)
    return a if not copy and a.dtype == dtype else Tracer.filled(a, a, dtype, False)


@rule(np.copy, NDARRAY.__copy__)
def copy(a: Any, order: str = "K") -> Any:
    return Tracer.filled(a, a, a.dtype, order == "C") if order in ("C", "K") else NotImplemented


@rule(NDARRAY.copy)
def copy_method(a: Any, order: str = "C") -> Any:
    return copy(a, order)


for _kind in {np.dtype(code).type for code in "?bhilqBHILQefdFD"}:
    rule(_kind)(partial(lambda kind, a: astype(a, kind, copy=False), _kind))


@rule(np.full, needs=Needs.NONE)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    if dtype is None:
        dtype = (fill_value if type(fill_value) is Term else np.asarray(fill_value)).dtype
    return NotImplemented if type(shape) is Term else Tracer.filled(shape, fill_value, np.dtype(dtype), True)


@rule(np.zeros, np.empty, needs=Needs.NONE)
def zeros(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 0, np.dtype(dtype))


@rule(np.ones, needs=Needs.NONE)
def ones(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 1, np.dtype(dtype))


@rule(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return Tracer.filled(a, fill_value, a.dtype if dtype is None else np.dtype(dtype), False)


@rule(np.zeros_like, np.empty_like)
def zeros_like(a: Any, dtype: Any = None) -> Any:
    return full_like(a, 0, dtype)


@rule(np.ones_like)
def ones_like(a: Any, dtype: Any = None) -> Any:
    return full_like(a, 1, dtype)


@rule(NDARRAY.fill)
def fill(a: Any, value: Any) -> Any:
    if type(value) not in (int, float, bool):
        return NotImplemented
    a[...] = value
    return None


@rule(np.copyto)
def copyto(dst: Any, src: Any, *, where: Any = None) -> Any:
    if type(src) is not Term or src.dtype != dst.dtype or where is not None:
        return NotImplemented
    dst[...] = src
    return None


@rule(NDARRAY.resize)
def resize(a: Any, *more: Any, **options: Any) -> Any:
    Tracer.end(a, NDARRAY.resize)
    return NotImplemented


@rule(np.atleast_1d, needs=Needs.ANY)
def atleast_1d(*arrays: Any) -> Any:
    results = tuple(a if type(a) is Term and a.ndim else Tracer.look(np.atleast_1d, a) for a in arrays)
    return results[0] if len(results) == 1 else results


@rule(np.iscomplexobj)
def iscomplexobj(a: Any) -> Any:
    return a.dtype.kind == "c"


@rule(np.isrealobj)
def isrealobj(a: Any) -> Any:
    return a.dtype.kind != "c"


@rule(np.result_type, needs=Needs.ANY)
def result_type(*given: Any) -> Any:
    return np.result_type(*(one.dtype if type(one) is Term else one for one in given))


rule(np.isscalar)(lambda a: a.ndim == 0)
rule(np.iterable)(lambda a: a.ndim > 0)
follow(np.atleast_2d, np.atleast_3d, np.ndim, np.shape, np.size)
look(np.ascontiguousarray, np.asfortranarray, np.may_share_memory, np.shares_memory)
