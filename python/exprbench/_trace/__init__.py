"""The Python half of the tracer in `python/src/trace`, which imports it when the first function is traced."""

from . import arithmetic, creation, reductions, shapes, term
from .models import MODEL_RULES
from .rules import RULES
from .scope import describe, library_of, uses_of
from .survivors import release, write_back
from .ufuncs import error_state, reports_errors, resolve

__all__ = [
    "MODEL_RULES",
    "RULES",
    "arithmetic",
    "creation",
    "describe",
    "error_state",
    "library_of",
    "reductions",
    "release",
    "reports_errors",
    "resolve",
    "shapes",
    "term",
    "uses_of",
    "write_back",
]
