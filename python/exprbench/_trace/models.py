"""The further rules of a fit. Its parameters are terms with no axes, which meet Python's own functions too."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._core import Term, Tracer, is_parametric
from . import arithmetic, creation, shapes
from .rules import RULES, Needs, Table, rule

# The rules that differ from those of `jit`.
MODEL_RULES: Table = {}
_rule = partial(rule, needs=Needs.ANY, table=MODEL_RULES)


def _are_scalars(values: Any) -> bool:
    return all(one.ndim == 0 and one.dtype.kind != "c" if type(one) is Term else np.isscalar(one) for one in values)


def _varies(value: Any) -> bool:
    return type(value) is Term and is_parametric(value)


def _of_scalars(function: Callable[..., Any], arity: int, *values: Any) -> Any:
    return function(*values) if len(values) == arity and _are_scalars(values) else NotImplemented


def _extreme(beats: Callable[[Any, Any], Any], *values: Any) -> Any:
    """Python keeps the first, unless a later one beats it."""
    values = values[0] if len(values) == 1 and type(values[0]) in (list, tuple) else values
    if len(values) < 2 or not _are_scalars(values):
        return NotImplemented
    return reduce(lambda best, other: np.where(beats(other, best), other, best), values)


def _special(name: str, value: Any) -> Any:
    try:
        from scipy import special
    except ImportError:
        return NotImplemented
    return getattr(special, name)(value)


def _add(function: Any, own: Callable[..., Any], arity: int = 1) -> None:
    _rule(function)(partial(_of_scalars, own, arity))


_add(float, lambda value: value.astype(float, copy=False))
_rule(max)(partial(_extreme, np.greater))
_rule(min)(partial(_extreme, np.less))
_SAME_IN_NUMPY = """
    acos acosh asin asinh atan atanh cos cosh degrees exp expm1 fabs isfinite isinf isnan log10 log1p log2 radians sin
    sinh sqrt tan tanh
"""
for _name in _SAME_IN_NUMPY.split():
    _add(getattr(math, _name), getattr(np, _name.replace("a", "arc", _name.startswith("a"))))
for _name, _own in {"atan2": "arctan2", "copysign": "copysign", "hypot": "hypot", "pow": "power"}.items():
    _add(getattr(math, _name), getattr(np, _own), 2)
for _name, _own in {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}.items():
    _add(getattr(math, _name), partial(_special, _own))


@_rule(math.log)
def log(x: Any, base: Any = None, /) -> Any:
    if not _are_scalars([x] if base is None else [x, base]):
        return NotImplemented
    return np.log(x) if base is None else np.log(x) / np.log(base)


class _Parameters(tuple[Any, ...]):
    """An array of parameters, as `np.asarray(p)` makes. It can be indexed and unpacked, and has no arithmetic."""

    def _refuse(self, _: object) -> Any:
        raise TypeError("an array of parameters takes part in arithmetic")

    __add__ = __radd__ = __mul__ = __rmul__ = _refuse


def _array(usual: Callable[..., Any], a: Any, dtype: Any = None, **options: Any) -> Any:
    is_plain = type(a) in (list, tuple) and not options and dtype in (None, float, np.float64)
    return _Parameters(a) if is_plain and _are_scalars(a) and any(map(_varies, a)) else usual(a, dtype, **options)


_rule(np.array)(partial(_array, creation.array))
_rule(np.asarray, np.asanyarray)(partial(_array, creation.asarray))


@_rule(np.polynomial.polynomial.polyval)
def polyval(x: Any, c: Any) -> Any:
    return arithmetic.polyval(list(c)[::-1], x) if _are_scalars(c) else NotImplemented


@_rule(np.sum)
def sum_(a: Any, *more: Any, **options: Any) -> Any:
    """A list of peaks is often added up so."""
    if type(a) in (list, tuple) and (more, options) in (((0,), {}), ((), {"axis": 0})):
        return reduce(np.add, a, 0)
    return RULES[np.sum][0](a, *more, **options) if type(a) is Term else NotImplemented


@_rule(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    """As an index, a mask does what its places would. Any other use of it fails the check of the model."""
    if not choices and _varies(condition) and condition.dtype == bool and condition.ndim == 1:
        return (condition,)
    return arithmetic.where(condition, *choices) if len(choices) == 2 else NotImplemented


@_rule(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *more: Any, **options: Any) -> Any:
    """Each piece gets all of `x`. The last condition that holds decides, and a piece without one is the default."""
    conditions = list(condlist) if type(condlist) in (list, tuple) else [condlist]
    if type(x) is not Term or x.dtype != float or len(funclist) - len(conditions) not in (0, 1):
        return NotImplemented
    pieces = [
        Tracer.call(one, x, *more, **options) if type(one) is not Term and callable(one) else one for one in funclist
    ]
    result = pieces.pop() if len(pieces) > len(conditions) else np.zeros_like(x)
    for condition, piece in zip(conditions, pieces, strict=True):
        result = np.where(condition, piece, result)
    return result


@_rule(np.concatenate)
def concatenate(arrays: Any, /, axis: Any = 0, **options: Any) -> Any:
    """Each part's data is stretched over all the places, and a mask keeps the part to its own."""
    are_rows = type(arrays) in (list, tuple) and all(
        type(one) in (Term, np.ndarray) and one.ndim == 1 and one.size for one in arrays
    )
    if (
        not are_rows
        or axis not in (0, -1)
        or options.get("out") is not None
        or options.get("dtype") is not None
        or not any(map(_varies, arrays))
    ):
        return shapes.concatenate(arrays, axis, **options)
    places, result = np.arange(sum(one.size for one in arrays)), None
    for one in arrays:
        stretch = partial(np.take, indices=places, mode="clip")
        whole = Tracer.rearranged(one, stretch) if type(one) is Term else stretch(one)
        result = whole if result is None else np.where(places >= 0, whole, result)
        places = places - one.size
    return result


@_rule(np.hstack)
def hstack(tup: Any, **options: Any) -> Any:
    if not options and all(type(one) in (Term, np.ndarray) and one.ndim == 1 for one in tup):
        return concatenate(tup)
    return RULES[np.hstack][0](tup, **options)
