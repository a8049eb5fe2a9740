"""NumExpr's types. Each operation has a type of its own, and is written as typed nodes with explicit casts."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ._bare import Dtype

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
_TESTS = (*COMPARISONS, "isnan", "isinf", "isfinite", "signbit")
_OPTIMIZATIONS = ("none", "moderate", "aggressive")


class Rank(IntEnum):
    """An operation has the highest rank among its operands. So, unlike in NumPy, float32 outranks int64."""

    BOOL, INT, LONG, FLOAT, DOUBLE, COMPLEX = range(6)

    @property
    def dtype(self) -> Dtype:
        return _DTYPES[self]

    @property
    def is_integer(self) -> bool:
        return self in (INT, LONG)


BOOL, INT, LONG, FLOAT, DOUBLE, COMPLEX = Rank
_DTYPES = list(map(np.dtype, ["?", "i4", "i8", "f4", "f8", "c16"]))


class Constant(NamedTuple):
    """A number or a string, which Python has computed."""

    value: Any

    @property
    def rank(self) -> Rank:
        """One of Python's integers is int32 if it fits, and a float once it is past int64."""
        if isinstance(self.value, np.generic | bool | float | complex):
            return rank_of(np.result_type(self.value))
        return INT if -(2**31) <= self.value < 2**31 else LONG if -(2**63) <= self.value < 2**63 else DOUBLE


class Computed(NamedTuple):
    """The place of a node. Its type may be narrower than its rank, until an operation casts it."""

    place: int
    rank: Rank


Term = Constant | Computed


def rank_of(dtype: Dtype) -> Rank:
    """The least that holds every value of the type, or else int64."""
    match dtype.kind:
        case "i" | "u":
            return INT if np.can_cast(dtype, INT.dtype) else LONG
        case "f":
            return FLOAT if dtype.itemsize <= 4 else DOUBLE
    return BOOL if dtype.kind == "b" else COMPLEX


class TypedNodes:
    """A list for `Program.from_nodes`."""

    def __init__(self, optimization: str) -> None:
        if optimization not in _OPTIMIZATIONS:
            raise ValueError("`optimization` is none, moderate or aggressive")
        self._optimization = optimization
        self.nodes: list[tuple[Any, ...]] = []

    def input(self, position: int, dtype: Dtype) -> Computed:
        return Computed(self._add("input", position, dtype), rank_of(dtype))

    def place(self, term: Term, rank: Rank) -> int:
        """That of a node which has the term's value in this rank's type."""
        if isinstance(term, Computed):
            return self._add("cast", term.place, rank.dtype)
        value = term.value.item() if isinstance(term.value, np.generic) else term.value
        return self._add("constant", value if term.rank <= LONG else complex(value), rank.dtype)

    def call(self, name: str, operands: list[Term]) -> Computed:
        """`name` is NumPy's."""
        rank = self._working_rank(name, operands)
        if name == "where":
            places = [self.place(operands[0], BOOL), *(self.place(branch, rank) for branch in operands[1:])]
        else:
            places = [self.place(operand, rank) for operand in operands]
        result = BOOL if name in _TESTS else DOUBLE if name in ("real", "imag") else rank
        return Computed(self._operation(name, places, rank), result)

    def _add(self, *node: Any) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _operation(self, name: str, places: list[int], rank: Rank) -> int:
        """Most mean what they do in NumPy."""
        x, y = places[0], places[-1]
        match name:
            case "copy":
                return x
            case "complex":
                return self._add("complex", self._add("real", x), self._add("real", y))
            case "power" if rank == BOOL:
                return self._add("greater_equal", x, y)
            case "floor_divide" if rank >= FLOAT:
                return self._add("floor", self._add("divide", x, y))
            case "remainder" if rank >= FLOAT:
                return self._add("subtract", x, self._add("multiply", self._operation("floor_divide", places, rank), y))
        return self._add(name, *places)

    def _working_rank(self, name: str, operands: list[Term]) -> Rank:
        """What the operands are cast to."""
        common = max(operand.rank for operand in operands)
        inexact = DOUBLE if common.is_integer else max(common, FLOAT)
        match name:
            case "less" | "less_equal" | "greater" | "greater_equal" if common == COMPLEX:
                raise TypeError("complex numbers have no order")
            case "where" if operands[0].rank != BOOL:
                raise _undefined("where(test, …)", operands[0].rank)
            case _ if name in (*COMPARISONS, "add", "multiply", "copy", "ones_like", "where"):
                return common
            case "power":
                return self._rank_of_power(*operands)
            case "real" | "imag":
                return max(common, DOUBLE)
            case "conj" | "complex":
                return COMPLEX
            case "divide":
                return DOUBLE if common < FLOAT else common
            case "round" | "sign":
                return common if common.is_integer else max(common, DOUBLE)
            case "subtract" | "negative":
                rank, lowest, highest = common, INT, COMPLEX
            case "floor_divide" | "remainder":
                rank, lowest, highest = common, INT, DOUBLE
            case "bitwise_and" | "bitwise_or" | "bitwise_xor" | "invert":
                rank, lowest, highest = common, BOOL, LONG
            case "left_shift" | "right_shift":
                rank, lowest, highest = common, INT, LONG
            case "trunc" | "hypot" | "nextafter" | "copysign" | "maximum" | "minimum":
                rank, lowest, highest = max(common, DOUBLE), DOUBLE, DOUBLE
            case "ceil" | "floor" | "fmod" | "arctan2" | "signbit":
                rank, lowest, highest = inexact, FLOAT, DOUBLE
            case _:
                return inexact
        if not lowest <= rank <= highest:
            raise _undefined(name, rank)
        return rank

    def _rank_of_power(self, base: Term, exponent: Term) -> Rank:
        """A constant exponent that NumExpr would multiply out has no say in the type."""
        common = max(base.rank, exponent.rank)
        if isinstance(exponent, Computed) or exponent.rank == COMPLEX:
            if common == BOOL:
                raise _undefined("power", common)
            return common
        value = float(exponent.value)
        if base.rank.is_integer and exponent.rank.is_integer and value < 0:
            raise ValueError("integers to negative integer powers are not allowed")
        if self._optimization == "aggressive":
            is_multiplied_out = abs(value) <= 50 and (2 * value).is_integer()
        else:
            is_multiplied_out = self._optimization == "moderate" and value in (-1, 0, 0.5, 1, 2)
        if not is_multiplied_out:
            return common
        return DOUBLE if base.rank < FLOAT and (value < 0 or not value.is_integer()) else base.rank


def _undefined(name: str, rank: Rank) -> NotImplementedError:
    is_logic = name.startswith("bitwise") or name == "invert"
    hint = "\nhint: `&` and `|` bind tighter than a comparison, and the power is `**`" if is_logic else ""
    return NotImplementedError(f"NumExpr's language cannot express `{name}` of {rank.dtype}{hint}")
