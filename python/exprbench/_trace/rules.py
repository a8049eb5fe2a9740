"""The table of rules. A rule does what one of NumPy's functions does, on terms and in the tracer's primitives.

It takes only the options that it knows. For any other, or if it returns `NotImplemented`, NumPy does the step, and
raises if the step is wrong.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, TypeVar

import numpy as np

from .._core import Term, Tracer

Rule = TypeVar("Rule", bound=Callable[..., Any])
# Its methods are looked up as functions, whose first argument is the array.
NDARRAY: Any = np.ndarray


class Needs(IntEnum):
    """Which of a call's arguments must be a term for a rule to apply."""

    FIRST = 0
    ANY = 1
    NONE = 2
    NO_RULE = 3
    """The function takes terms as they are."""


Table = dict[Any, tuple[Callable[..., Any], Needs]]
RULES: Table = {}


def rule(*functions: Any, needs: Needs = Needs.FIRST, table: Table = RULES) -> Callable[[Rule], Rule]:
    def add(own: Rule) -> Rule:
        table.update(dict.fromkeys(functions, (own, needs)))
        return own

    return add


def follow(*functions: Any) -> None:
    """Traces NumPy's own source of these, which it writes in steps that fuse."""
    for function in functions:
        rule(function, needs=Needs.ANY)(partial(Tracer.follow, getattr(function, "__wrapped__", function)))


def look(*functions: Any) -> None:
    """These only read an array's numbers or make views, so a kernel could do them no faster."""
    for function in functions:
        rule(function, needs=Needs.ANY)(partial(Tracer.look, function))


def as_array(value: Any) -> Any:
    """`np.asanyarray`, as traced code would get it."""
    return value if type(value) is Term else Tracer.call(np.asanyarray, value)
