"""NumExpr's `evaluate`. The real arithmetic is one kernel, and NumPy supplies any integer, complex or string parts."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Array, Dtype
from ._core import Program, look_up
from ._labels import Labelled, is_masked
from ._numexpr import COMPARISONS, REDUCTIONS, Expression, Kind, Term, apply
from ._sympy import number

MOST_CACHED = 256
# Whole numbers up to this size are exact in either precision.
_EXACT = 2**24
_IS_FUNCTION_FRAME = 1

# The other operations have NumPy's names in a formula too.
_TEMPLATES = {
    "add": "{0} + {1}",
    "floor_divide": "floor({0}/{1})",
    "remainder": "{0} - floor({0}/{1})*{1}",
    "bitwise_and": "And({0}, {1})",
    "bitwise_or": "Or({0}, {1})",
    "bitwise_xor": "{0} != {1}",
    "invert": "Not({0})",
    "copy": "{0}",
}
# They tell more of a float's bits than a formula can.
_BY_NUMPY = ("nextafter", "signbit", "copysign")


def evaluate(
    ex: str,
    local_dict: Mapping[str, Any] | None = None,
    global_dict: Mapping[str, Any] | None = None,
    out: Array | None = None,
    order: str = "K",
    casting: str = "same_kind",
    sanitize: bool | None = None,
    *,
    optimization: str = "aggressive",
    truediv: bool | str = "auto",
    disable_cache: bool = False,
    _frame_depth: int = 3,
) -> Any:
    """Evaluate a text over arrays, as `numexpr.evaluate` does, with its grammar and its result types.

    Names are looked up in `local_dict`, then in `global_dict`; by default those are the caller's own variables. The
    outermost operation may be `sum`, `prod`, `min` or `max`. An integer, complex or string result raises
    `NotImplementedError`. The text is never run as Python, whatever `sanitize` says. Labels and masks are kept.

    >>> a = np.arange(3.0)
    >>> evaluate("2*a + 1")
    array([1., 3., 5.])
    """
    if not isinstance(ex, str):
        raise ValueError(f"the expression must be a text, not {type(ex).__name__}")
    frame = sys._getframe(_frame_depth - 2)
    first = frame.f_locals if local_dict is None else local_dict
    values, dtypes = look_up(_parsed(ex).names, first, frame.f_globals if global_dict is None else global_dict)
    # Up to Python 3.12 it is a copy, which would keep arrays alive after the caller has deleted them.
    if local_dict is None and frame.f_code.co_flags & _IS_FUNCTION_FRAME and type(first) is dict:
        first.clear()
    if dtypes is not None and out is None and order == "K":
        return _plan(ex, dtypes, optimization).result(values)
    if order not in ("K", "A", "C", "F"):
        raise ValueError("`order` is K, A, C or F")
    inputs = Labelled(values, _operand)
    return _plan(ex, tuple(one.dtype for one in inputs.bare), optimization).run(inputs, out, order, casting)


def _operand(value: Any) -> Any:
    """Integers with missing values are floats, as NumPy reads them."""
    return (
        value.astype(float)
        if is_masked(value) and value.dtype.kind in "iu" and value.mask.any()
        else _arrays.as_array(value)
    )


_parsed = lru_cache(MOST_CACHED)(Expression)


@lru_cache(MOST_CACHED)
def _plan(text: str, dtypes: tuple[Dtype, ...], optimization: str) -> _Plan:
    if optimization not in ("none", "moderate", "aggressive"):
        raise ValueError("`optimization` is none, moderate or aggressive")
    expression = _parsed(text)
    term = expression.typed(dict(zip(expression.names, map(Kind.of, dtypes), strict=True)), optimization)
    if term.kind not in (Kind.BOOL, Kind.FLOAT, Kind.DOUBLE):
        hint = "\nhint: multiply by 1.0, or use NumExpr" if term.kind.is_integer else ""
        raise NotImplementedError(f"the result would be {term.kind.dtype}, and only real and boolean ones are{hint}")
    return (_Reduction if term.operation in REDUCTIONS else _Plan)(
        term, dict(zip(expression.names, dtypes, strict=True))
    )


def _magnitude(term: Term) -> float:
    """A bound for a whole number that is made of conditions and constants. Infinite for any other."""
    if term.kind == Kind.BOOL:
        return 1
    if term.operation == "constant":
        return abs(float(term.value))
    combine = {"add": sum, "subtract": sum, "multiply": math.prod, "negative": max, "where": max}.get(term.operation)
    return combine(map(_magnitude, term.operands)) if combine else math.inf  # type: ignore[operator]


def _is_real_arithmetic(term: Term) -> bool:
    """Whether floats give this operation's exact result."""
    kinds = [term.kind, *(operand.kind for operand in term.operands)]
    if term.operation == "variable" or term.operation in _BY_NUMPY or max(kinds) > Kind.DOUBLE:
        return False
    if term.kind.is_integer:
        return _magnitude(term) <= _EXACT
    return max(kinds) >= Kind.FLOAT or all(_magnitude(operand) <= _EXACT for operand in term.operands)


class _Part:
    """A term that is no real arithmetic, and so an input of the kernel."""

    def __init__(self, term: Term, variables: dict[str, Dtype]) -> None:
        self._term = term
        self._place = list(variables).index(term.value) if term.operation == "variable" else None
        self._operands = [
            (_Plan if one.operands and _is_real_arithmetic(one) else _Part)(one, variables) for one in term.operands
        ]

    def result(self, values: list[Array]) -> Array:
        operation, kind, operands, value = self._term
        if not operands:
            return np.asarray(value, kind.dtype) if self._place is None else values[self._place]
        results = [operand.result(values) for operand in self._operands]
        common = max(one.kind for one in operands)
        working = common if operation in COMPARISONS or kind == Kind.BOOL or common > Kind.DOUBLE else kind
        first = operation == "where"
        with np.errstate(all="ignore"):
            results[first:] = (one.astype(working.dtype, copy=False) for one in results[first:])
            return np.asarray(apply(operation, *results), kind.dtype)


class _Plan:
    """An engine whose inputs are the values of the variables."""

    def __init__(self, term: Term, variables: dict[str, Dtype]) -> None:
        self._dtype, self._variables = term.kind.dtype, variables
        self._parts: list[_Part] = []
        self._read: set[int] = set()
        self._entries: list[tuple[str | None, str, bool]] = []
        self._widest = Kind.BOOL
        self._entries.append((None, self._text(term), True))
        self._is_direct = (
            len(self._read) == len(variables) and not self._parts and np.dtype(np.longdouble) not in variables.values()
        )
        names = [f"v{place}" for place in range(len(variables) + len(self._parts))]
        shaping = [((), term.kind == Kind.BOOL)], "float32" if self._widest == Kind.FLOAT else "float64"
        self._program = Program("", self._entries, names, [], [], [], "auto", shaping)

    def _text(self, term: Term) -> str:
        if term.operation == "constant":
            return number(float(term.value))
        self._widest = max(self._widest, term.kind)
        if term.operation == "variable":
            self._read.add(place := list(self._variables).index(term.value))
            return f"v{place}"
        if not _is_real_arithmetic(term):
            self._parts.append(_Part(term, self._variables))
            return f"v{len(self._variables) + len(self._parts) - 1}"
        if term.operation in COMPARISONS:
            self._widest = max(self._widest, *(operand.kind for operand in term.operands))
        operands = list(map(self._text, term.operands))
        text = _TEMPLATES.get(term.operation, f"{term.operation}({', '.join(operands)})").format(*operands)
        # An integer has no negative zero.
        self._entries.append((name := f"t{len(self._entries)}", f"{text} + 0" if term.kind.is_integer else text, False))
        return name

    def _inputs(self, values: list[Array]) -> list[Any]:
        if self._is_direct:
            return values
        read = [_arrays.real(one) if place in self._read else 0.0 for place, one in enumerate(values)]
        return read + [part.result(values) for part in self._parts]

    def dtypes(self, _: list[Array]) -> list[Dtype]:
        return [self._dtype]

    def arrays(self, values: list[Array]) -> list[Array]:
        return [self.result(values)]

    def fill(self, values: list[Array], outputs: list[Array]) -> None:
        self._program.fill(self._inputs(values), outputs)

    def reduce(self, name: str, values: list[Array], masks: list[Array], axis: Any, keepdims: bool) -> Array:
        return self._program.reduce(name, self._inputs(values), masks, axis, keepdims)

    def result(self, values: list[Array]) -> Array:
        [result] = self._program.arrays(values if self._is_direct else self._inputs(values))
        # A float32 result may have compared in float64 on the way.
        return result if result.dtype is self._dtype else result.astype(self._dtype)

    def run(self, inputs: Labelled, out: Any, order: str, casting: str) -> Any:
        if out is not None:
            _arrays.fill(self, inputs, [out], casting)
            return out
        [result] = _arrays.evaluated(self, inputs)
        if order == "K" or type(result) is not np.ndarray:
            return result
        is_fortran = order == "F" or (order == "A" and all(one.flags.f_contiguous for one in inputs.bare))
        return np.asarray(result, order="F" if is_fortran else "C")


class _Reduction(_Plan):
    def __init__(self, term: Term, variables: dict[str, Dtype]) -> None:
        super().__init__(term.operands[0], variables)
        # As in NumExpr, `min` and `max` pass over NaN.
        self._name, self._axis = {"min": "nanmin", "max": "nanmax"}.get(term.operation, term.operation), term.value

    def result(self, values: list[Array]) -> Array:
        return self.reduce(self._name, values, [], self._axis, False).astype(self._dtype, copy=False)

    def run(self, inputs: Labelled, out: Any, order: str, casting: str) -> Any:
        result = _arrays.reduced(self, self._name, inputs, self._axis, False).astype(self._dtype)
        if out is None:
            return result
        missing = np.ma.getmask(result)
        _arrays.check_out(out, self._dtype, casting, inputs, missing)
        if out.shape != result.shape and (self._axis is not None or out.size != 1):
            raise ValueError(f"`out` has shape {out.shape}, but the result has {result.shape}")
        out[...] = result
        _arrays.mark(out, missing)
        return out
