"""Formulas against data: fitting one, and scoring or fitting thousands."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import FLOAT32, FLOAT64, Array, Dtype
from ._kernel import Kernel, from_bytes
from ._labels import Labelled, in_memory, is_masked
from ._sympy import CONSTANTS, Unsupported, quoted, read


class Table:
    """Named columns: a mapping, a data frame, an array of records, or a matrix whose columns are `x0`, `x1`, …"""

    def __init__(self, data: Any) -> None:
        if isinstance(data, np.ndarray) and data.dtype.names is None and data.ndim == 2:
            data = {f"x{place}": column for place, column in enumerate(data.T)}
        keys = data.keys() if hasattr(data, "keys") else getattr(data, "columns", None)
        # Those of xarray's Dataset leave out its coordinates.
        keys = data.variables if hasattr(type(data), "data_vars") else keys
        keys = data.dtype.names if isinstance(data, np.ndarray) else keys
        if keys is None:
            raise TypeError(f"the data must be a dict, a data frame or a 2-D array, not {type(data).__name__}")
        self._data, self._keys = data, {str(key): key for key in keys}
        self.names = list(self._keys)

    def columns(self, sources: Sequence[Any]) -> list[Array]:
        """Each by its name, or given whole. Series pair up by their labels, and a masked or missing value is NaN."""
        for source in sources:
            if isinstance(source, str) and source not in self._keys:
                raise KeyError(f"the data has no column `{source}`; it has {self.names[:20]}")
        given = [self._data[self._keys[source]] if isinstance(source, str) else source for source in sources]
        labelled = Labelled(given, in_memory)
        if labelled.has_repeats:
            raise ValueError("the columns have repeated labels in different orders, so their rows do not pair up")
        return list(map(_column, labelled.bare, sources))

    def dataset(self, names: Sequence[str], target: Any, weights: Any, dtype: Dtype | None) -> tuple[_core.Data, Dtype]:
        """By default it is in float32 if the columns and the target all are."""
        columns = self.columns([*names, target, *([] if weights is None else [weights])])
        types = {column.dtype.type for column in columns[: len(names) + 1] if column.ndim}
        dtype = dtype or (FLOAT32 if types == {np.float32} else FLOAT64)
        rows = columns[len(names)].size
        arrays = [np.require(column if column.ndim else np.full(rows, column), dtype, ("A", "C")) for column in columns]
        data = _core.Data(names, arrays)
        if data.dropped:
            warnings.warn(f"dropped {data.dropped:,} of {rows:,} rows, for a missing value", stacklevel=4)
        return data, dtype


def _column(values: Any, source: Any) -> Array:
    values = values.astype(float).filled(np.nan) if is_masked(values) else values
    array, what = np.asarray(values), f"the column `{source}`" if isinstance(source, str) else "a column"
    if array.dtype == object and all(one is None or isinstance(one, int | float) for one in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} holds {array.dtype}, and not real numbers")
    if array.ndim > 1:
        raise ValueError(f"{what} must have one dimension, but has shape {array.shape}")
    return array


class Fit:
    """The result of `fit`. It may not have `converged`."""

    parameters: dict[str, float]
    """The best values, by name. Fitted literals are `c0`, `c1` and so on."""
    errors: dict[str, float]
    """The standard errors, scaled by the residuals as SciPy's `curve_fit` does."""
    covariance: Array
    """In the order of `parameters`."""
    mse: float
    """The weighted mean of the squared residuals."""
    formula: str
    """With the values in the place of the parameters."""
    converged: bool
    """Whether it reached a minimum at which the data determines every parameter."""
    message: str
    """Why it ended."""
    kernel: Kernel
    """The model, to predict with. Its parameters default to the fitted values."""

    def __init__(self, found: Mapping[str, Any]) -> None:
        names = found["names"]
        self.parameters = dict(zip(names, found["values"], strict=True))
        self.errors = dict(zip(names, found["errors"], strict=True))
        self.covariance = np.reshape(found["covariance"], (len(names), len(names)))
        self.mse, self.formula, self.converged = found["mse"], found["formula"], found["converged"]
        self.message, self.kernel = found["message"], from_bytes(found["saved"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the `kernel`."""
        self.kernel.save(path)

    def __repr__(self) -> str:
        values = ", ".join(f"{name} = {value:.6g} ± {self.errors[name]:.2g}" for name, value in self.parameters.items())
        return f"<Fit: {values}; mse {self.mse:.6g}; {self.message}>"


def fit(formula: Any, data: Any, target: Any, start: Mapping[Any, float] | None = None, weights: Any = None) -> Fit:
    """Fit a text or a SymPy expression to data by least squares, in float64 and with exact derivatives.

    `data` maps names to arrays, as a dict or a data frame does. `target` and `weights` are arrays, or names in it; for
    a standard deviation σ the weight is 1/σ². The parameters are the formula's other names, which begin at 1 unless
    `start` says otherwise. A formula with none has its literals fitted. Rows with NaN are dropped, with a warning.

    >>> round(fit("a*x + b", {"x": [0, 1, 2]}, [1, 3, 5]).parameters["a"], 6)
    2.0
    """
    if start is not None and not hasattr(start, "items"):
        raise TypeError("`start` maps the parameters' names to values, as a dict does")
    (text, symbols), table = read(formula), Table(data)
    names = _core.used_columns([text], table.names)
    values = {} if start is None else {str(name): value for name, value in start.items()}
    # The target and the weights are no columns that a parameter's name could be a slip for.
    columns = [
        name for name in table.names if name in names or not any(_is_named(one, name) for one in (target, weights))
    ]
    values |= dict.fromkeys(_core.check_for_fit(text, columns, list(values), list(symbols)), 1.0)
    return Fit(_core.fit(text, table.dataset(names, target, weights, FLOAT64)[0], list(values.items())))


def _is_named(source: Any, name: str) -> bool:
    return isinstance(source, str) and source == name


class Population:
    """Many formulas, as texts or SymPy expressions, to be scored or fitted together as in symbolic regression.

    A formula that cannot be read or is not finite scores infinity, and spoils no other. A row with NaN in a column that
    any of them uses is dropped for all. `data`, `target` and `weights` are as for `fit`, but float32 data is evaluated
    in float32.

    >>> Population(["x", "2*x", "log(-x)"]).score({"x": [1.0, 2.0]}, [2.0, 4.0])
    array([2.5, 0. , inf])
    """

    def __init__(self, formulas: Iterable[Any]) -> None:
        if isinstance(formulas, str):
            raise TypeError("a population takes a list of formulas, and not one text")
        self._members = list(map(_member, formulas))
        self._used: tuple[list[str], list[str]] | None = None
        self._built: tuple[object, _core.Members] | None = None

    @property
    def formulas(self) -> list[str]:
        """The texts as they now stand: after `fit`, with the new literals."""
        return [text for text, _ in self._members]

    @property
    def errors(self) -> dict[int, str]:
        """Why some formulas could not be read for the last data, by their indices."""
        return dict(self._built[1].errors()) if self._built else {}

    def score(self, data: Any, target: Any, loss: str = "mse", weights: Any = None) -> Array:
        """Each formula's `mse`, `rmse` or `mae`."""
        if loss not in ("mse", "rmse", "mae"):
            raise ValueError(f"unknown loss `{loss}`; choose from mse, rmse and mae")
        members, rows = self._prepare(data, target, weights)
        scores = np.array(members.score(rows, loss == "mae"))
        return np.sqrt(scores) if loss == "rmse" else scores

    def fit(self, data: Any, target: Any, steps: int = 10, weights: Any = None) -> Array:
        """Replace each formula's literals by better ones, in at most so many steps, and give each `mse`."""
        if steps < 0:
            raise ValueError(f"the steps must be at least 0, not {steps}")
        members, rows = self._prepare(data, target, weights)
        scores = np.array(members.fit(rows, steps))
        self._members = [
            (new or old, symbols) for new, (old, symbols) in zip(members.formulas(), self._members, strict=True)
        ]
        return scores

    def __len__(self) -> int:
        return len(self._members)

    def __reduce__(self) -> tuple[Any, ...]:
        return Population, ([],), {"members": self._members}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The first pickles have the key `_members`, and texts that may since have become ambiguous."""
        self._members = state.get("members") or [(_core.migrated(text), own) for text, own in state.get("_members", ())]

    def __repr__(self) -> str:
        return f"<Population of {len(self):,} formulas>"

    def _prepare(self, data: Any, target: Any, weights: Any) -> tuple[_core.Members, _core.Data]:
        table, used, built = Table(data), self._used, self._built
        if used is None or used[0] != table.names:
            used = self._used = table.names, _core.used_columns(self.formulas, table.names)
        rows, dtype = table.dataset(used[1], target, weights, None)
        if built is None or built[0] != (used[1], dtype):
            texts = [
                _unknown(f"symbol {min(lacks)}") if (lacks := symbols & CONSTANTS - {*used[1]}) else text
                for text, symbols in self._members
            ]
            built = self._built = (used[1], dtype), _core.Members(used[1], texts, dtype == FLOAT64)
        return built[1], rows


def _member(formula: Any) -> tuple[str, set[str]]:
    try:
        return read(formula)
    except Unsupported as cause:
        return _unknown(str(cause)), set()


def _unknown(why: str) -> str:
    """A formula that keeps its place and fails alone, as an unknown variable that says why."""
    return quoted(f"({why})")
