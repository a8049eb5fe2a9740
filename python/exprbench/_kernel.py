"""Formulas in exprbench's own language, with parameters, gradients and sums, and their files."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arrays, _core, _labels
from ._arrays import BOOL, FLOAT32, FLOAT64, Operand
from ._core import Function, Program
from ._sympy import CONSTANTS, listed, read
from ._translation import identifiers

if TYPE_CHECKING:
    import inspect

    from numpy.typing import DTypeLike

# One more than a saved kernel may have, so that a larger file is refused without being read.
_MOST_BYTES = (256 << 20) + 1


class Kernel(Function):
    """One or more formulas, compiled for arrays.

    `formulas` is a text, which may be a whole equation file, or a SymPy expression; a list or matrix of those; or a
    dict of them by name, where later ones may use earlier ones. `variables` fixes the order of the arguments, which by
    default is natural: `x2` before `x10`. `parameters` are names of scalars, or a dict with their default values.
    `gradient` follows each formula with its derivatives by these names.

    A call takes the variables, then the parameters, by position, by name or as one data frame, and gives an array, or a
    tuple of them if there are several `outputs`. `out=` takes the same. Float32 arrays give float32, and all else
    float64.

    >>> kernel = Kernel("a*x**2", parameters={"a": 3}, gradient=["x"])
    >>> kernel(np.array([1.0, 2.0]))
    (array([ 3., 12.]), array([ 6., 12.]))
    """

    __name__: str
    _backend: str
    _inputs: list[str]
    _defaults: dict[str, float]

    def __new__(
        cls,
        formulas: Any,
        variables: Iterable[Any] | None = None,
        parameters: Iterable[Any] | Mapping[Any, float] = (),
        gradient: Iterable[Any] = (),
        backend: str = "auto",
    ) -> Kernel:
        is_named = isinstance(formulas, Mapping)
        parts = list(map(read, formulas.values() if is_named else listed(formulas)))
        names = list(map(str, formulas)) if is_named else []
        entries = [(name, text, True) for name, (text, _) in zip(names, parts, strict=False)]
        # Texts without names are lines of an equation file, and so may define names and functions.
        lines = "" if is_named else "\n".join(text for text, _ in parts)
        scalars = _names(parameters)
        values = list(map(float, parameters.values())) if isinstance(parameters, Mapping) else []

        declared = None if variables is None else _names(variables)
        if captured := {name for _, symbols in parts for name in symbols} & CONSTANTS - {
            *scalars,
            *names,
            *(declared or ()),
        }:
            if declared is not None:
                raise ValueError(f"the symbol `{min(captured)}` is none of the variables and parameters")
            declared = sorted(
                [*captured, *Program(lines, entries, None, scalars, [], [], "auto").variables], key=_natural
            )
        return cls._of(Program(lines, entries, declared, scalars, values, _names(gradient), backend), backend)

    @classmethod
    def _of(cls, program: Program, backend: str) -> Kernel:
        inputs = program.variables + program.parameters
        groups = [((), is_condition) for is_condition in program.conditions]
        self = Function.__new__(cls, program, [None] * len(inputs), groups, tuple if len(groups) > 1 else None, False)
        self.__name__, self._backend, self._inputs = "kernel", backend, inputs
        self._defaults = dict(zip(program.parameters, program.values, strict=False))
        return self

    @property
    def variables(self) -> list[str]:
        """The names of the first arguments."""
        return self._program.variables

    @property
    def parameters(self) -> list[str]:
        """The names of the arguments that follow."""
        return self._program.parameters

    @property
    def defaults(self) -> dict[str, float]:
        """The parameters' values, if it was made or saved with any."""
        return dict(self._defaults)

    @property
    def outputs(self) -> list[str]:
        """The names of the results: each formula, followed by its derivatives as `d_NAME_d_VARIABLE`."""
        return self._program.outputs

    def sum(self, /, *arrays: Any, **named: Any) -> Any:
        """Each output's sum over all samples, in float64 and with no array of results. Masked samples are left out."""
        return self._total(arrays, named)[0]

    def mean(self, /, *arrays: Any, **named: Any) -> Any:
        """The `sum` over the number of samples, or NaN if there are none."""
        total, count = self._total(arrays, named)
        return total / count if count else total * math.nan

    def save(self, path: str | os.PathLike[str], dtype: DTypeLike | None = None) -> None:
        """Write a file for `load`, the `exprbench` command and Rust.

        The last two compute in `dtype`: float64, or for a loaded kernel that of its file.
        """
        if dtype is not None and np.dtype(dtype) not in (FLOAT32, FLOAT64):
            raise ValueError(f"a kernel is saved in float32 or float64, not {np.dtype(dtype)}")
        is_float64 = self._program.is_float64 if dtype is None else np.dtype(dtype) == FLOAT64
        _core.write(path, self._program.to_bytes(is_float64))

    def __reduce__(self) -> tuple[Any, ...]:
        public = {name: value for name, value in vars(self).items() if name not in ("_backend", "_inputs", "_defaults")}
        return from_bytes, (self._program.to_bytes(self._program.is_float64), self._backend), public

    def __repr__(self) -> str:
        return f"Kernel(variables={self.variables}, parameters={self.parameters}, outputs={self.outputs})"

    @property
    def __signature__(self) -> inspect.Signature:
        from inspect import Parameter, Signature

        kind, none = Parameter.POSITIONAL_OR_KEYWORD, Parameter.empty
        spelled = zip(identifiers(self._inputs), self._inputs, strict=True)
        return Signature([Parameter(shown, kind, default=self._defaults.get(name, none)) for shown, name in spelled])

    def _bound(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        names = self._inputs
        if len(arrays) == 1 and (table := _as_table(arrays[0], self.variables)) is not None:
            for name in filter(table.__contains__, self._program.constants):
                raise ValueError(
                    f"`{name}` is in the table, but a constant in the kernel\n"
                    f"hint: list it in `variables` for the column, or write `math.{name}` for the constant"
                )
            arrays, named = (), {name: table[name] for name in names if name in table} | named
        if len(arrays) > len(names):
            raise TypeError(f"got {len(arrays)} arguments, for the inputs {names}")
        rest = names[len(arrays) :]
        for name in named.keys() - rest:
            raise TypeError(f"`{name}` is given twice" if name in names else f"`{name}` is none of the inputs {names}")
        values = self._defaults | named
        for name in rest:
            if name not in values:
                raise TypeError(f"no value for `{name}`, of the inputs {names}")
        return (*arrays, *(values[name] for name in rest))

    def _call(self, arrays: tuple[Any, ...], named: dict[str, Any] | None) -> Any:
        named = dict(named or {})
        out = None if "out" in self._inputs else named.pop("out", None)
        inputs = self._bound(arrays, named)
        if out is None and (result := self._quickly(inputs)) is not None:
            return result
        bare, restore = _labels.take_off(inputs)
        operands = _operands(bare)
        shape, dtype = _arrays.common_shape(operands), _arrays.precision(operands) or FLOAT64
        conditions = self._program.conditions
        if out is None:
            results = _arrays.results(self._program, operands, [((), one) for one in conditions], shape, dtype)
            return tuple(map(restore, results)) if len(results) > 1 else restore(results[0])
        given = [out] if len(conditions) == 1 and not isinstance(out, list | tuple) else list(out)
        if len(given) != len(conditions):
            raise ValueError(f"`out` has {len(given)} arrays, for the outputs {self.outputs}")
        targets = [
            _arrays.check_out(one, shape, BOOL if is_it else dtype)
            for one, is_it in zip(given, conditions, strict=True)
        ]
        if len({target.shape for target in targets}) > 1:
            raise ValueError("the arrays in `out` have different shapes")
        _arrays.fill(self._program, operands, targets, dtype)
        for one, target in zip(given, targets, strict=True):
            if hasattr(one, "mask"):
                one.mask = np.ma.getmaskarray(restore(target))
        return out

    def _total(self, arrays: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, int]:
        inputs = self._bound(arrays, named)
        masks = [one.mask for one in inputs if isinstance(one, np.ndarray) and hasattr(one, "mask")]
        operands = _operands(_labels.take_off(inputs)[0])
        shape, dtype = _arrays.common_shape(operands), _arrays.precision(operands) or FLOAT64
        operands, sums, count = _arrays.spread(operands, shape), [], math.prod(shape)
        for block in _arrays.blocks(shape, 1):
            parts = _arrays.cut(operands, block, dtype)
            if masks:
                is_masked = np.logical_or.reduce([np.broadcast_to(mask, shape)[block] for mask in masks])
                count -= int(is_masked.sum())
                if is_masked.all():
                    continue
                parts = [one if isinstance(one, float) else one[~is_masked] for one in parts]
            sums.append(self._program.sum(parts, dtype == FLOAT64))
        with np.errstate(all="ignore"):
            totals = np.array(sums, order="F").reshape(len(sums), len(self.outputs)).sum(axis=0)
        return totals if len(totals) > 1 else totals[0], count


def _as_table(value: Any, variables: list[str]) -> Any:
    """A frame without the variables' names is one input, like any array. So is a matrix, unless they are `X[:, 2]`."""
    if isinstance(value, np.ndarray):
        columns = [re.fullmatch(r".*\[:, (\d+)\]", name) for name in variables] if value.ndim == 2 else []
        return {one[0]: value[:, int(one[1])] for one in columns if one} or None
    is_table = isinstance(value, Mapping) or (hasattr(value, "columns") and {*variables} <= {*value.columns})
    return value if is_table else None


def _operands(inputs: list[Any]) -> list[Operand]:
    if len({one.dims for one in inputs if getattr(one, "dims", None)}) > 1:
        raise TypeError("a kernel does not match dimensions by name; call it through `xarray.apply_ufunc`")
    try:
        return list(map(_arrays.operand, inputs))
    except _arrays.NotReal as cause:
        raise TypeError(f"a kernel takes real numbers and arrays of them, but got {cause}") from None


def _names(names: Any) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    return list(map(str, names)) if isinstance(names, Iterable) else [str(names)]


def _natural(name: str) -> list[object]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]


def from_bytes(content: bytes, backend: str = "auto") -> Kernel:
    return Kernel._of(Program.from_bytes(content, backend), backend)


def load(path: str | os.PathLike[str], backend: str = "auto") -> Kernel:
    """Read a kernel that Python, the `exprbench` command or Rust saved. A damaged file raises `ValueError`."""
    with open(os.fspath(path), "rb") as file:
        return from_bytes(file.read(min(_MOST_BYTES, os.fstat(file.fileno()).st_size or _MOST_BYTES)), backend)
