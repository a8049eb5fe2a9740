"""Reads how a function uses its names, so that `python/src/trace/scope.rs` can stand in for those that it only calls.

A stand-in must never become a value that the function can compare or keep. So a name has one only if each of its
uses is a call, or takes an attribute. The same rule then holds for each attribute, as for `stats.norm.cdf`.
"""

from __future__ import annotations

import builtins
import dis
import inspect
import linecache
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from .._core import Tracer

# For each name with a stand-in, its attributes with one. None asks for a stand-in only if the value has a rule.
Paths = dict[str, "Paths | None"]

# These are passed as values too, as in `map(np.asarray, arrays)`. No function depends on their identity.
_PASSED = {"array", "asanyarray", "asarray", "atleast_1d", "empty", "float", "full", "ones", "type", "zeros"}
# Code that uses one of these can see its variables without naming them.
_INTROSPECTION = {"eval", "exec", "globals", "locals", "vars"}
_NEED_REAL_GLOBALS = {"STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "LOAD_BUILD_CLASS"}
_LOADS = {"LOAD_GLOBAL", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK", "LOAD_DEREF"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_MOVES_OF_CELLS = {"LOAD_CLOSURE", "MAKE_CELL"}
_ON_VARIABLES = {*dis.haslocal, *dis.hasfree}
_IS_SUSPENDED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Their functions hand arrays to compiled code, or look at their callers' frames.
_OPAQUE = {"python", "numpy", "scipy", "exprbench", "numexpr", "numba", "pandas", "matplotlib"}
_INSTALLED = tuple(os.path.join(folder, "") for folder in [*site.getsitepackages(), site.getusersitepackages()])
_STANDARD = (os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen ")
_OWN = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


class Scope(dict[str, Any]):
    """A function's globals, as a view of the real ones. Python reads the module's own names from the dict itself."""

    real: dict[str, Any]

    def __contains__(self, name: object) -> bool:
        return name in self.real

    def get(self, name: str, default: Any = None) -> Any:
        return self.real.get(name, default)


class Uses(NamedTuple):
    scope: Scope | None
    """The globals to run it in. With None it keeps its own."""
    cells: list[tuple[int, Paths]]
    """The places in its closure that get a stand-in."""
    parameters: list[tuple[int | None, str, Paths]]
    """The parameters that get one, each with its position if it has one."""
    globals: list[str]
    attributes: list[str]
    """All of each that it names."""
    needs_real_arrays: bool
    """Whether it could tell a term from an array, or would go on running after its call."""


def library_of(function: FunctionType) -> tuple[str | None, bool]:
    """The package that it is installed with, if any, and whether that one's functions are never followed."""
    path = function.__code__.co_filename
    if path.startswith(_OWN):
        library = "exprbench"
    elif path.startswith(_INSTALLED):
        library = str(function.__globals__.get("__name__")).partition(".")[0]
    else:
        library = "python" if path.startswith(_STANDARD) else ""
    return library or None, library in _OPAQUE


def uses_of(function: FunctionType, library: str | None) -> Uses:
    code, of_globals, of_locals = function.__code__, _Use(), _Use()
    operations, attributes, tests_identity = set(), set(), False
    for part in _parts(code):
        instructions = [one for one in dis.get_instructions(part) if one.opname != "EXTENDED_ARG"]
        operations |= {one.opname for one in instructions}
        attributes |= {one.argval for one in instructions if one.opname in _ATTRIBUTE_LOADS}
        tests_identity |= any(b.opname == "IS_OP" and a.opname != "LOAD_CONST" for a, b in pairwise(instructions))
        _record(instructions, of_globals, of_locals)
    # `super()` takes the first argument without naming it.
    if "__class__" in code.co_freevars and code.co_argcount:
        of_locals.of(code.co_varnames[0]).is_value = True

    can_tell_terms = tests_identity or not {"type", "id"}.isdisjoint(of_globals.attributes)
    is_introspective = not _INTROSPECTION.isdisjoint(of_globals.attributes)
    has_scope = not is_introspective and _NEED_REAL_GLOBALS.isdisjoint(operations)
    local = {} if is_introspective else {name: paths for name, paths in of_locals.paths().items() if paths is not None}
    parameters = enumerate(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    return Uses(
        scope=_scope(function, of_globals.paths(), library) if has_scope else None,
        cells=[(place, local[name]) for place, name in enumerate(code.co_freevars) if name in local],
        parameters=[
            (i if i < code.co_argcount else None, name, local[name]) for i, name in parameters if name in local
        ],
        globals=list(of_globals.attributes),
        attributes=list(attributes),
        needs_real_arrays=bool(code.co_flags & _IS_SUSPENDED) or (can_tell_terms and not has_scope),
    )


def describe(step: object, reason: str) -> str:
    """A step and why it is not traced, with the line that is running."""
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("exprbench", "numpy"):
        frame = frame.f_back
    path, line = frame.f_code.co_filename, frame.f_lineno
    name = "" if step is None else f"`{getattr(step, '__name__', step)}`: "
    text = linecache.getline(path, line).strip()
    return f"at {os.path.basename(path)}, line {line}: {name}{reason}" + (f"\n    {text}" if text else "")


class _Use:
    """All that a function does with a name, or with an attribute of one."""

    def __init__(self) -> None:
        self.attributes: dict[str, _Use] = {}
        self.is_called = self.is_value = False

    def of(self, name: str) -> _Use:
        if name not in self.attributes:
            self.attributes[name] = _Use()
        return self.attributes[name]

    def paths(self) -> Paths:
        found: Paths = {}
        for name, use in self.attributes.items():
            further = {} if use.is_value else use.paths()
            if not use.is_value and (use.is_called or further):
                found[name] = further
            elif name in _PASSED:
                found[name] = None
        return found


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts(constant)


def _record(instructions: list[dis.Instruction], of_globals: _Use, of_locals: _Use) -> None:
    callees = _callees(instructions)
    for place, instruction in enumerate(instructions):
        if instruction.opname in _LOADS:
            use, end = (of_globals if instruction.opname == "LOAD_GLOBAL" else of_locals).of(instruction.argval), place
            while instructions[end + 1].opname in _ATTRIBUTE_LOADS:
                end += 1
                use = use.of(instructions[end].argval)
            if instructions[end].opname == "LOAD_METHOD" or _span(instructions[end]) in callees:
                use.is_called = True
            elif instructions[end + 1].opname != "STORE_ATTR":
                use.is_value = True
        elif instruction.opcode in _ON_VARIABLES and instruction.opname not in _MOVES_OF_CELLS:
            for name in instruction.argval if isinstance(instruction.argval, tuple) else [instruction.argval]:
                of_locals.of(name).is_value = True


_Span = tuple[tuple[int, int], tuple[int, int]]


def _span(instruction: dis.Instruction) -> _Span | None:
    """Where its expression starts and ends in the source. Python 3.10 does not say."""
    where = getattr(instruction, "positions", None)
    if where is None or None in where:
        return None
    return (where.lineno, where.col_offset), (where.end_lineno, where.end_col_offset)


def _callees(instructions: list[dis.Instruction]) -> set[_Span]:
    """A call's callee is the longest expression within it that starts where it does."""
    spans = [(span, one.opname) for one in instructions if (span := _span(one))]
    calls = {span for span, name in spans if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX")}
    ordered = sorted({span for span, _ in spans})
    return {inner for inner, outer in pairwise(ordered) if outer in calls and inner[0] == outer[0]}


def _scope(function: FunctionType, paths: Paths, library: str | None) -> Scope | None:
    if not paths:
        return None
    real = function.__globals__
    real = real.real if isinstance(real, Scope) else real
    resolver = Tracer.resolver(real, getattr(function, "__builtins__", vars(builtins)), paths, library)
    # With a class of its own, each look-up is one call of compiled code.
    kind: type[Scope] = type("Scope", (Scope,), {"real": real, "__getitem__": resolver.look_up})
    return kind({name: value for name, value in real.items() if isinstance(name, str) and name.startswith("__")})
