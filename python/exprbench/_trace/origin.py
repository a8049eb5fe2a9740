"""Where code comes from: the package of a function, and the user's line that is running."""

from __future__ import annotations

import linecache
import os
import site
import sys
import sysconfig
from types import FunctionType
from typing import Any

# Their functions hand arrays to compiled code, or look at their callers' frames.
_OPAQUE = {"python", "numpy", "scipy", "exprbench", "numexpr", "numba", "pandas", "matplotlib"}
_INSTALLED = tuple(os.path.join(folder, "") for folder in [*site.getsitepackages(), site.getusersitepackages()])
_STANDARD = (os.path.join(sysconfig.get_path("stdlib"), ""), "<frozen ")
_OWN = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


def library_of(function: FunctionType) -> tuple[str | None, bool]:
    """The package that it is installed with, if any, and whether only that package's own calls are followed into it."""
    path = function.__code__.co_filename
    if path.startswith(_OWN):
        library = "exprbench"
    elif path.startswith(_INSTALLED):
        library = str(function.__globals__.get("__name__")).partition(".")[0]
    else:
        library = "python" if path.startswith(_STANDARD) else ""
    return library or None, library in _OPAQUE


def describe(step: object, reason: str) -> str:
    """A step and why it is not traced, with the line that is running."""
    frame: Any = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in ("exprbench", "numpy"):
        frame = frame.f_back
    path, line = frame.f_code.co_filename, frame.f_lineno
    name = "" if step is None else f"`{getattr(step, '__name__', step)}`: "
    text = linecache.getline(path, line).strip()
    return f"at {os.path.basename(path)}, line {line}: {name}{reason}" + (f"\n    {text}" if text else "")
