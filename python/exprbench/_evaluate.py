"""NumExpr's `evaluate`. The real arithmetic is one kernel, and NumPy supplies any integer, complex or string parts."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import FLOAT32, FLOAT64, Array, Dtype, Shape
from ._core import Program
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
) -> Array:
    """Evaluate a text over arrays, as `numexpr.evaluate` does, with its grammar and its result types.

    Names are looked up in `local_dict`, then in `global_dict`; by default those are the caller's own variables. The
    outermost operation may be `sum`, `prod`, `min` or `max`. An integer, complex or string result raises
    `NotImplementedError`. The text is never run as Python, whatever `sanitize` says.

    >>> a = np.arange(3.0)
    >>> evaluate("2*a + 1")
    array([1., 3., 5.])
    """
    if not isinstance(ex, str):
        raise ValueError(f"the expression must be a text, not {type(ex).__name__}")
    if optimization not in ("none", "moderate", "aggressive") or order not in ("K", "A", "C", "F"):
        raise ValueError("`optimization` is none, moderate or aggressive, and `order` is K, A, C or F")
    variables = _look_up(_parsed(ex).names, local_dict, global_dict, _frame_depth - 1)
    plan = _plan(ex, tuple([array.dtype for array in variables.values()]), optimization)
    result = plan.run(variables, out, order, casting)
    return result if out is None else out


def _look_up(
    names: list[str], local_dict: Mapping[str, Any] | None, global_dict: Mapping[str, Any] | None, depth: int
) -> dict[str, Array]:
    frame, variables = sys._getframe(depth), {}
    first = frame.f_locals if local_dict is None else local_dict
    for name in names:
        try:
            value = first[name]
        except KeyError:
            value = (frame.f_globals if global_dict is None else global_dict)[name]
        variables[name] = np.asarray(value)
    # Up to Python 3.12 it is a copy, which would keep arrays alive after the caller has deleted them.
    if local_dict is None and isinstance(first, dict) and frame.f_code.co_flags & _IS_FUNCTION_FRAME:
        first.clear()
    return variables


_parsed = lru_cache(MOST_CACHED)(Expression)


@lru_cache(MOST_CACHED)
def _plan(text: str, dtypes: tuple[Dtype, ...], optimization: str) -> _Plan | _Reduction:
    expression = _parsed(text)
    term = expression.typed(dict(zip(expression.names, map(Kind.of, dtypes), strict=True)), optimization)
    if term.kind not in (Kind.BOOL, Kind.FLOAT, Kind.DOUBLE):
        hint = "\nhint: multiply by 1.0, or use NumExpr" if term.kind.is_integer else ""
        raise NotImplementedError(f"the result would be {term.kind.dtype}, and only real and boolean ones are{hint}")
    return _Reduction(term) if term.operation in REDUCTIONS else _Plan(term)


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

    def __init__(self, term: Term) -> None:
        self._term = term
        self._operands = [
            _Plan(one) if one.operands and _is_real_arithmetic(one) else _Part(one) for one in term.operands
        ]

    def run(self, variables: dict[str, Array]) -> Array:
        operation, kind, operands, value = self._term
        if not operands:
            return variables[value] if operation == "variable" else np.asarray(value, kind.dtype)
        values = [operand.run(variables) for operand in self._operands]
        common = max(one.kind for one in operands)
        working = common if operation in COMPARISONS or kind == Kind.BOOL or common > Kind.DOUBLE else kind
        first = operation == "where"
        with np.errstate(all="ignore"):
            values[first:] = (one.astype(working.dtype, copy=False) for one in values[first:])
            return np.asarray(apply(operation, *values), kind.dtype)


class _Plan:
    def __init__(self, term: Term) -> None:
        self.result = term.kind.dtype
        self._parts: list[_Part] = []
        self._names: dict[str, str] = {}
        self._entries: list[tuple[str | None, str, bool]] = []
        self._widest = Kind.BOOL
        self._entries.append((None, self._text(term), True))
        self.precision = FLOAT32 if self._widest == Kind.FLOAT else FLOAT64
        self.program = Program("", self._entries, [f"v{n}" for n in range(len(self._parts))], [], [], [], "auto")

    def _text(self, term: Term) -> str:
        if term.operation == "constant":
            return number(float(term.value))
        self._widest = max(self._widest, term.kind)
        if not _is_real_arithmetic(term):
            name = f"v{len(self._parts)}"
            if term.operation == "variable" and self._names.setdefault(term.value, name) != name:
                return self._names[term.value]
            self._parts.append(_Part(term))
            return name
        if term.operation in COMPARISONS:
            self._widest = max(self._widest, *(operand.kind for operand in term.operands))
        operands = list(map(self._text, term.operands))
        text = _TEMPLATES.get(term.operation, f"{term.operation}({', '.join(operands)})").format(*operands)
        # An integer has no negative zero.
        self._entries.append((name := f"t{len(self._entries)}", f"{text} + 0" if term.kind.is_integer else text, False))
        return name

    def inputs(self, variables: dict[str, Array]) -> list[Array]:
        return [part.run(variables) for part in self._parts]

    def run(self, variables: dict[str, Array], out: object = None, order: str = "K", casting: str = "") -> Array:
        inputs = self.inputs(variables)
        shape = _arrays.common_shape(inputs)
        if out is not None:
            result = _arrays.check_out(out, shape, self.result, casting)
        elif order == "F" or (order == "A" and all(one.flags.f_contiguous for one in inputs)):
            result = np.empty(shape, self.result, "F")
        else:
            result = _arrays.empty(shape, self.result, _arrays.memory_order(inputs if order == "K" else [], shape))
        _arrays.fill(self.program, inputs, [result], self.precision)
        return result


class _Reduction:
    def __init__(self, term: Term) -> None:
        self._name, self._axis, self._plan = term.operation, term.value, _Plan(term.operands[0])

    def run(self, variables: dict[str, Array], out: object, order: str, casting: str) -> Array:
        inputs = self._plan.inputs(variables)
        shape, axis = _arrays.common_shape(inputs), self._axis
        if axis is not None and axis >= len(shape):
            raise ValueError(f"the axis of `{self._name}` is {axis}, but there are {len(shape)} dimensions")
        result = self._reduced(inputs, shape, range(len(shape)) if axis is None else [axis])
        if out is not None:
            target = _arrays.check_out(out, result.shape, result.dtype, casting)
            if target.shape != result.shape and (axis is not None or target.size != 1):
                raise ValueError(f"`out` has shape {target.shape}, but the result has {result.shape}")
            np.copyto(target, result, casting="unsafe")
        return result

    def _reduced(self, inputs: list[Array], shape: Shape, axes: range | list[int]) -> Array:
        """In float64, a block at a time. As in NumExpr, `min` and `max` pass over NaN."""
        plan = self._plan
        combine: Any = {"sum": np.add, "prod": np.multiply, "min": np.fmin, "max": np.fmax}[self._name]
        if combine.identity is None and any(shape[axis] == 0 for axis in axes):
            raise ValueError(f"no values have no `{self._name}`")
        kept = tuple(1 if axis in axes else length for axis, length in enumerate(shape))
        total = np.full(kept, np.nan if combine.identity is None else combine.identity, float)
        operands = _arrays.spread(inputs, shape)
        with np.errstate(all="ignore"):
            for block in _arrays.blocks(shape, len(inputs) + 1):
                lengths = tuple(len(range(length)[part]) for length, part in zip(shape, block, strict=True))
                [values] = _arrays.computed(
                    plan.program, _arrays.cut(operands, block, plan.precision), lengths, plan.precision
                )
                share = _arrays.part(total, (slice(None) if axis in axes else part for axis, part in enumerate(block)))
                combine(share, combine.reduce(values, tuple(axes), float, keepdims=True), out=share)
            return total.squeeze(tuple(axes)).astype(plan.result)
