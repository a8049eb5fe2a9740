"""The further rules of a fit. Its parameters are terms with no axes, which meet Python's own functions too."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from .._core import Term
from .rules import RULES, Needs, Table, rule

MODEL_RULES: Table = dict(RULES)


def _are_scalars(values: Any) -> bool:
    return all(one.ndim == 0 and one.dtype.kind != "c" if type(one) is Term else np.isscalar(one) for one in values)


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
    rule(function, needs=Needs.ANY, table=MODEL_RULES)(partial(_of_scalars, own, arity))


_add(float, lambda value: value.astype(float, copy=False))
rule(max, needs=Needs.ANY, table=MODEL_RULES)(partial(_extreme, np.greater))
rule(min, needs=Needs.ANY, table=MODEL_RULES)(partial(_extreme, np.less))
for (
    _name
) in """acos acosh asin asinh atan atanh cos cosh degrees exp expm1 fabs isfinite isinf isnan log log10 log1p log2
    radians sin sinh sqrt tan tanh""".split():
    _add(getattr(math, _name), getattr(np, _name))
for _name in ("atan2", "copysign", "hypot", "pow"):
    _add(getattr(math, _name), getattr(np, _name), 2)
for _name, _own in {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}.items():
    _add(getattr(math, _name), partial(_special, _own))
