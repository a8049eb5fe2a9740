"""The ways to make a function fast that `compare` times on a user's own arguments."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._call_answers import Answer, outcome_of
from ._call_arguments import Arguments
from ._jit import Jitted
from ._peers import THREADED_FROM, Call

Function: TypeAlias = Callable[..., Any]
Bind: TypeAlias = Callable[[Arguments], Call]
"""Takes the arguments, and gives the call to time."""


def plainly(function: Function) -> Bind:
    return lambda arguments: partial(function, *arguments.positional, **arguments.named)


def without_jit(function: Any) -> Any:
    """The function or the bound method as it was written."""
    if isinstance(function, partial) and isinstance(function.func, Jitted):
        return partial(function.func.__wrapped__, *function.args, **function.keywords)
    return function.__wrapped__ if isinstance(function, Jitted) else function


class Contender:
    """One row of a comparison, as the harness calls it. `make` is part of its first call."""

    def __init__(self, make: Callable[[], Bind], answer: Answer, is_ours: bool) -> None:
        self._make, self._answer, self._is_ours = make, answer, is_ours
        self._bind: Bind | None = None
        self._call: Call | None = None

    def renewed(self) -> Call:
        """The next call to time, on arguments that are as they were at the start."""
        if self._bind is None:
            return partial(self._first_call, self._answer.copy_of_arguments())
        if self._answer.writes:
            return self._bind(self._answer.renewed_arguments())
        self._call = self._call or self._bind(self._answer.arguments)
        return self._call

    def _first_call(self, arguments: Arguments) -> Any:
        self._bind = self._make()
        return self._bind(arguments)()

    def check(self) -> tuple[str | None, float]:
        assert self._bind is not None
        arguments = self._answer.copy_of_arguments()
        return self._answer.judge(outcome_of(self._bind(arguments)(), arguments), keeps_types=self._is_ours)


def _ported(function: Function, port: Callable[[Any], Any], wrap: Callable[[Function], Any]) -> Any:
    """A copy of a function and of the helpers in its module, each given to `wrap`.

    `port` gives the meaning of their other global names and free variables. The user's own module stays as it is.
    """
    done: dict[Function, Any] = {}

    def ported(value: Any) -> Any:
        value = without_jit(value)
        if not isinstance(value, types.FunctionType) or value.__module__ != function.__module__:
            return port(value)
        if value not in done:
            scope, cells = dict(value.__globals__), [types.CellType() for _ in value.__closure__ or ()]
            twin = types.FunctionType(value.__code__, scope, value.__name__, value.__defaults__, tuple(cells))
            twin.__kwdefaults__ = value.__kwdefaults__
            done[value] = wrap(twin)
            scope.update({name: ported(scope[name]) for name in _names(value.__code__) & scope.keys()})
            for cell, original in zip(cells, value.__closure__ or (), strict=True):
                cell.cell_contents = ported(original.cell_contents)
        return done[value]

    return ported(function) if isinstance(function, types.FunctionType) else wrap(function)


def _names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))


def _numba(function: Function, answer: Answer) -> Bind:
    import numba

    jit = numba.njit(parallel=answer.samples >= THREADED_FROM, fastmath=True, error_model="numpy")
    dispatcher = _ported(function, lambda value: value, jit)

    def explained(call: Call) -> Any:
        try:
            return call()
        except numba.errors.NumbaError as error:
            # Its first line names only the stage that failed.
            lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Failed in")]
            raise TypeError(lines[0] if lines else error) from None

    def bind(arguments: Arguments) -> Call:
        call = plainly(dispatcher)(arguments)
        return call if dispatcher.signatures else partial(explained, call)

    return bind


def _jax(function: Function, answer: Answer) -> Bind:
    """With its own functions for NumPy's and SciPy's. The arrays are on its device, and all else is a constant."""
    import jax
    import jax.scipy.special

    if answer.writes:
        raise NotImplementedError("it cannot write to its arguments")
    modules = [(np, jax.numpy), (sys.modules.get("scipy.special"), jax.scipy.special)]

    def port(value: Any) -> Any:
        name = getattr(value, "__name__", "") if callable(value) else ""
        for theirs, own in modules:
            if theirs is not None and (value is theirs or (name and getattr(theirs, name, None) is value)):
                return getattr(own, name, value) if name else own
        return value

    ported = _ported(function, port, lambda twin: twin)
    leaves, tree = jax.tree_util.tree_flatten(tuple(answer.arguments))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray)]

    def traced(*arrays: Any) -> Any:
        given = dict(zip(places, arrays, strict=True))
        positional, named = tree.unflatten([given.get(place, leaf) for place, leaf in enumerate(leaves)])
        return ported(*positional, **named)

    compiled, resident = jax.jit(traced), [jax.device_put(leaves[place]) for place in places]
    return lambda _: lambda: jax.block_until_ready(compiled(*resident))


def _torch(function: Function, _: Answer) -> Bind:
    import torch

    # It keeps what it has compiled with the code object, and gives up on one that has had many kinds of arguments.
    if isinstance(function, types.FunctionType):
        function = _ported(function, lambda value: value, lambda twin: twin)
        function.__code__ = function.__code__.replace()
    return plainly(torch.compile(function, dynamic=False))


class Compiler(NamedTuple):
    make: Callable[[Function, Answer], Bind]
    needs: Sequence[str]
    usage: Callable[[str, int], str]
    """The line to write, given the function's name and the samples."""
    is_threaded: bool = True


def _numba_usage(name: str, samples: int) -> str:
    options = f'parallel={samples >= THREADED_FROM}, fastmath=True, error_model="numpy"'
    return f"fast = numba.njit({name}, {options})  # and the same for each function that it calls"


COMPILERS = {
    "numba": Compiler(_numba, ["numba"], _numba_usage),
    "torch": Compiler(_torch, ["torch"], lambda name, _: f"fast = torch.compile({name})"),
    "jax": Compiler(_jax, ["jax"], lambda name, _: f"fast = jax.jit({name})  # with jax.numpy in place of numpy"),
}
