"""Gives `Term` the methods and attributes of an array that are not worth writing in Rust."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import Term, Tracer
from . import shapes

_IN_PLACE = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "matmul": np.matmul,
}
_LOOKS: dict[str, Callable[..., Any]] = {
    "__complex__": complex,
    "__float__": float,
    "__int__": int,
    "__format__": format,
    "__repr__": repr,
    "__str__": str,
    "__contains__": operator.contains,
    "__deepcopy__": lambda array, memo: copy.deepcopy(array),
    "__dlpack_device__": lambda array: array.__dlpack_device__(),
    # The array itself stands in the pickle.
    "__reduce_ex__": lambda array, protocol: (np.asarray, (array,)),
}


def _method(run: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, /, *more, **options: run(function, self, *more, **options)


def _in_place(name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    function = getattr(operator, f"i{name}")
    return lambda self, other: self._update(ufunc, function, other)


def _attribute(name: str, getter: Callable[[Any], Any] | None = None) -> property:
    """One with a getter is a view, which is assigned to as any other."""

    def get(self: Any) -> Any:
        found = NotImplemented if getter is None else getter(self)
        return Tracer.look(operator.attrgetter(name), self) if found is NotImplemented else found

    def set_(self: Any, value: Any) -> None:
        if name in ("real", "imag") and self.dtype.kind == "c":
            get(self)[...] = value
        else:
            Tracer.end(self, name)
            setattr(np.asarray(self), name, value)

    return property(get, set_)


def _binary(ufunc: np.ufunc, function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Another kind of object may have its own meaning for the operator."""
    is_plain = all(type(one) in (Term, np.ndarray) or np.isscalar(one) for one in (a, b))
    return Tracer.call(ufunc if is_plain else function, a, b)


def _iterate(self: Any) -> Any:
    if self.ndim == 0:
        raise TypeError(f"'numpy.{self.dtype}' object is not iterable")
    return map(self.__getitem__, range(len(self)))


_MEMBERS: dict[str, Any] = {
    **{
        name: _method(Tracer.call, member) if callable(member) else _attribute(name)
        for name, member in vars(np.ndarray).items()
        if not name.startswith("_") and name not in vars(Term)
    },
    **{name: _method(Tracer.look, function) for name, function in _LOOKS.items()},
    **{f"__i{name}__": _in_place(name, ufunc) for name, ufunc in _IN_PLACE.items()},
    **{name: property(vars(Term)[name].__get__, _attribute(name).fset) for name in ("shape", "dtype")},
    "T": _attribute("T", shapes.transpose),
    "real": _attribute("real", shapes.real),
    "imag": _attribute("imag", shapes.imag),
    "itemsize": property(lambda self: self.dtype.itemsize),
    "nbytes": property(lambda self: self.dtype.itemsize * math.prod(self.shape)),
    "device": "cpu",
    "__array_namespace__": lambda self, api_version=None: np,
    "__array_wrap__": lambda self, array, context=None, return_scalar=False: array[()] if return_scalar else array,
    "__copy__": _method(Tracer.call, np.ndarray.__copy__),
    "__dlpack__": _method(Tracer.call, np.ndarray.__dlpack__),
    "__iter__": _iterate,
    "__matmul__": lambda self, other: _binary(np.matmul, operator.matmul, self, other),
    "__rmatmul__": lambda self, other: _binary(np.matmul, operator.matmul, other, self),
    "__divmod__": lambda self, other: _binary(np.divmod, divmod, self, other),
    "__rdivmod__": lambda self, other: _binary(np.divmod, divmod, other, self),
}
for _name, _member in _MEMBERS.items():
    setattr(Term, _name, _member)
