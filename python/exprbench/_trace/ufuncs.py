"""What NumPy says of a ufunc: which function it is, its types, and whether errors are asked for."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy._core import _ufunc_config, umath

CLIP: np.ufunc = umath.clip  # type: ignore[attr-defined]

# The ufuncs of `scipy.special` that kernels have, with their names there where those differ.
_SAME_NAMES = """beta betainc betaln binom cbrt ellipe ellipk erf erfc erfcinv erfcx erfinv exp1 exp10 exp2 expi expit
    expm1 gamma gammainc gammaincc gammaln i0e i1e iv j0 j1 jv kv log1p log_expit log_ndtr logit ndtr ndtri
    voigt_profile wofz xlog1py xlogy yv"""
_SPECIAL = {name: name for name in _SAME_NAMES.split()} | {"psi": "digamma"}
_SPECIAL |= {name: f"bessel{name}" for name in ("i0", "i1", "k0", "k1", "y0", "y1")}


def resolve(function: Any, operands: tuple[Any, ...], out: np.dtype[Any] | None) -> tuple[str, list[Any]] | None:
    """The operation's name, and the types of its operands and its result. A Python number is given by its class."""
    if function is np.where:
        common = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in operands[1:]))
        return "where", [np.dtype(bool), common, common, common]
    name = _name(function)
    if name is None or function.nout != 1 or function.signature:
        return None
    try:
        dtypes = list(function.resolve_dtypes((*operands, out)))
    except (TypeError, ValueError):
        return None
    # Kernels compute float16 in float32, whose neighbours are others.
    return None if function is np.nextafter and dtypes[-1] == np.float16 else (name, dtypes)


def _name(ufunc: np.ufunc) -> str | None:
    """Anyone can make a ufunc of any name."""
    name = ufunc.__name__
    if ufunc is CLIP or getattr(np, name, None) is ufunc:
        return name
    return _SPECIAL.get(name) if getattr(sys.modules.get("scipy.special"), name, None) is ufunc else None


def reports_errors() -> bool:
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


# It is asked before each operation, and `np.geterr` takes longer than tracing one.
error_state: Callable[[], object] = getattr(getattr(_ufunc_config, "_extobj_contextvar", None), "get", np.geterr)
