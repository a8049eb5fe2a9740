"""Python's own functions. Most treat a term as they would an array, and so need no real one."""

from __future__ import annotations

import builtins
import collections
import functools
import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core import Tracer
from .rules import RULES, Needs, look, rule

CONTAINERS = [list, dict, set, tuple, collections.deque, collections.defaultdict, collections.OrderedDict]
_TAKE_TERMS = """abs all any bool callable complex dict divmod enumerate float format getattr hasattr int isinstance
    iter len list max min next pow print range repr reversed round slice sorted str sum super tuple zip"""

for _function in [
    *(getattr(builtins, name) for name in _TAKE_TERMS.split()),
    *(member for module in (operator, itertools) for name, member in vars(module).items() if name[0] != "_"),
    partial,
]:
    RULES[_function] = (_function, Needs.NO_RULE)

look(id, memoryview, bytes, bytearray)


@rule(type)
def type_of(a: Any) -> Any:
    return a.__class__


def _with_callback(function: Callable[..., Any], callback: Any, /, *more: Any, **options: Any) -> Any:
    return function(partial(Tracer.call, callback), *more, **options)


for _function in (map, functools.reduce):
    rule(_function, needs=Needs.ANY)(partial(_with_callback, _function))
