"""Formulas over NumPy arrays, fast: SymPy's `lambdify`, NumExpr's `evaluate`, kernels, fits and a benchmark."""

from . import _core
from ._compare import Comparison, compare
from ._curves import Fits
from ._evaluate import NumExpr, evaluate, re_evaluate, validate
from ._kernel import Kernel, load
from ._lambdify import FallbackWarning, lambdify
from ._models import Fit, FitWarning, Population, fit
from ._threads import set_num_threads

__all__ = [
    "Comparison",
    "FallbackWarning",
    "Fit",
    "FitWarning",
    "Fits",
    "Kernel",
    "NumExpr",
    "Population",
    "compare",
    "evaluate",
    "fit",
    "lambdify",
    "load",
    "re_evaluate",
    "set_num_threads",
    "validate",
]
__version__ = _core.VERSION
