"""Makes a copy of a function's code that reports its calls and its loads to the tracer. Nothing else is patched.

NumPy's protocols miss `asarray`, `zeros` and every other library's functions. So `f(x)` becomes `hooks.call(f, x)`.
An argument may also be reached as a global, an attribute or an item. So each such value passes through `hooks.load`.

Python keeps an empty slot beside a callee on its stack, for a method's `self`. The hook and the callee fill those two.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from types import CodeType
from typing import Any

from .bytecode import Instruction, rewritten

_VERSION = sys.version_info[:2]
# With any other bytecode a function runs as it is, since NumPy's protocols alone would miss some of its writes.
_IS_KNOWN = sys.implementation.name == "cpython" and (3, 11) <= _VERSION <= (3, 15)
_IS_SLOT_FIRST = _VERSION < (3, 13)
_IS_SUSPENDED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Python calls these itself. Any other inner function gets its hooks when it is called.
_COMPREHENSIONS = {"<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"}
_LOADS = {"LOAD_DEREF", "BINARY_SUBSCR", "FOR_ITER"}
# The argument of `BINARY_OP` that takes an item, from Python 3.14 on.
_SUBSCRIPT = 26


def hooked(code: CodeType, hooks: Any) -> CodeType | None:
    """There is none for code that must have real arrays: it would run on after its trace, or it reads raw memory."""
    needs_real_arrays = code.co_flags & _IS_SUSPENDED or "__array_interface__" in code.co_names
    return _hooked(code, hooks) if _IS_KNOWN and not needs_real_arrays else None


def _hooked(code: CodeType, hooks: Any) -> CodeType:
    if code.co_flags & inspect.CO_ASYNC_GENERATOR:
        return code
    own = [
        _hooked(one, hooks) if isinstance(one, CodeType) and one.co_name in _COMPREHENSIONS else one
        for one in code.co_consts
    ]
    added = (hooks.call, hooks.call_unpacked, hooks.load, hooks.unpack, None)
    call, call_unpacked, load, unpack, none = (("LOAD_CONST", len(own) + place) for place in range(len(added)))
    as_callee, loaded = [call, ("SWAP", 2)], [load, ("SWAP", 2), *_call(0)]

    def replace(instruction: Instruction, after: str) -> Sequence[Instruction]:
        name, argument = instruction
        match name:
            case "PUSH_NULL" if after == "CALL_FUNCTION_EX":
                return [none]
            # Before a loop, the empty slot is that of its index.
            case "PUSH_NULL" if after != "FOR_ITER":
                return [call] if _IS_SLOT_FIRST else as_callee
            case "LOAD_GLOBAL" if argument & 1:
                return [call, (name, argument - 1)] if _IS_SLOT_FIRST else [(name, argument - 1), *as_callee]
            case "LOAD_METHOD":
                return [("LOAD_ATTR", argument), *as_callee]
            case "LOAD_ATTR" | "LOAD_SUPER_ATTR" if argument & 1 and _VERSION >= (3, 12):
                return [(name, argument - 1), *as_callee]
            case "CALL_FUNCTION_EX":
                count = 2 if _VERSION >= (3, 14) else 1 + (argument & 1)
                return [call_unpacked, ("SWAP", count + 3), ("POP_TOP", 0), *_call(count)]
            case "UNPACK_SEQUENCE" | "UNPACK_EX":
                return [unpack, ("SWAP", 2), *_call(0), instruction]
            case "LOAD_GLOBAL" | "LOAD_ATTR":
                return [instruction, *loaded]
            case _ if name in _LOADS or (instruction == ("BINARY_OP", _SUBSCRIPT) and _VERSION >= (3, 14)):
                return [instruction, *loaded]
        return [instruction]

    return rewritten(code, replace, co_consts=(*own, *added), co_stacksize=code.co_stacksize + 2)


def _call(count: int) -> list[Instruction]:
    """Calls what lies under the last `count + 1` values, with those."""
    return [("PRECALL", count), ("CALL", count)] if _VERSION == (3, 11) else [("CALL", count)]
