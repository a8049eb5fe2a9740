"""The Python half of the tracer in `python/src/trace`, which imports it when the first function is traced."""

from . import arithmetic, creation, reductions, shapes, term
from .hooks import hooked
from .models import MODEL_RULES
from .origin import describe, library_of
from .python import CONTAINERS
from .rules import RULES
from .survivors import release
from .ufuncs import error_state, reports_errors, resolve

__all__ = [
    "CONTAINERS",
    "MODEL_RULES",
    "RULES",
    "arithmetic",
    "creation",
    "describe",
    "error_state",
    "hooked",
    "library_of",
    "reductions",
    "release",
    "reports_errors",
    "resolve",
    "shapes",
    "term",
]
