"""Formulas against data: fitting one, and scoring or fitting thousands."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _core, _migrate
from ._arrays import Array
from ._curves import Progress, fit_curves
from ._kernel import Kernel, from_bytes
from ._settings import Settings, real
from ._sympy import CONSTANTS, Unsupported, listed, quoted, read
from ._tables import Table


class FitWarning(UserWarning):
    """A fit did not converge, or is in doubt. The message names the cause and the remedy."""


class Picture:
    """An SVG, which a notebook shows."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it to a file, whose name must end in `.svg`."""
        if not os.fspath(path).lower().endswith(".svg"):
            raise ValueError(f"the picture is an SVG, so the name {os.fspath(path)} must end in .svg")
        _core.write(path, self.svg.encode())

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return '<Picture: a notebook shows it, and save("fit.svg") writes it>'


class _Source(NamedTuple):
    """What a fit holds of its data. A pickle leaves it out."""

    fitted: _core.Fitted
    label: Callable[[Array], Any]
    target: str
    has_sigma: bool


class Fit:
    """The result of `fit`. It may not have `converged`."""

    parameters: dict[str, float]
    """The best values by name, and the fixed ones. Fitted literals are `c0`, `c1` and so on."""
    errors: dict[str, float]
    """The standard errors: 0 if fixed, infinite if not determined, and NaN on a bound or short of a minimum."""
    at_bound: dict[str, bool]
    """Whether each ended on a bound."""
    derived: dict[str, tuple[float, float]]
    """The value and the standard error of each definition that depends on the parameters alone."""
    covariance: Array
    """In the order of `parameters`."""
    chi2: float
    """What was minimised: the weighted sum of squared residuals, that of a robust loss, or the deviance of counts."""
    dof: int
    """The rows, less the parameters that are free and determined."""
    r2: float
    """The share of the target's weighted variance that the model explains."""
    aic: float
    """Akaike's criterion: `n*log(chi2/n) + 2*k`, or `chi2 + 2*k` for an absolute sigma or counts."""
    mse: float
    """The weighted mean of the squared residuals."""
    converged: bool
    """Whether it reached a minimum at which the data determines every parameter."""
    message: str
    """Why it ended, with any doubt about the result."""
    in_doubt: bool = False
    """Whether its starts were searched for and its residuals are still far from random, even if it `converged`."""
    f_scale: float | None = None
    """The scale that a robust loss was given, or took from the residuals."""
    columns: Sequence[str] = ()
    """The model's names that were columns of the data."""

    _source: _Source | None = None

    def __init__(self, source: _Source) -> None:
        vars(self).update(source.fitted.attributes())
        self._source = source

    @cached_property
    def correlation(self) -> Array:
        """In the order of `parameters`."""
        return self._with_data().fitted.correlation()

    @cached_property
    def formula(self) -> str:
        """With the values in the place of the parameters."""
        return self._with_data().fitted.formula()

    @cached_property
    def kernel(self) -> Kernel:
        """The model, to predict with in float64. Its parameters default to the fitted values."""
        return from_bytes(self._with_data().fitted.saved(), is_always_float64=True)

    @cached_property
    def residuals(self) -> Any:
        """The target less the model, with the target's shape and labels. It is NaN in a row that was left out."""
        fitted, label, *_ = self._with_data()
        residuals = fitted.residuals()
        return label(residuals.view(complex)[..., 0] if fitted.is_complex else residuals)

    def interval(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Each parameter's profile-likelihood interval. An end is a bound if that comes first, and may be infinite."""
        ends = self._with_data().fitted.interval(level)
        return {name: (low, high) for name, (low, high) in zip(self.parameters, ends, strict=True)}

    def plot(self) -> Picture:
        """The data, the curve and the residuals: against the one variable, or else against the model's values."""
        fitted, _, target, has_sigma = self._with_data()
        return Picture(fitted.picture(target, has_sigma))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the `kernel`."""
        self.kernel.save(path)

    def _with_data(self) -> _Source:
        if self._source is None:
            raise ValueError("a pickled fit has left its data behind; fit again, with `start=fit.parameters`")
        return self._source

    def __getstate__(self) -> dict[str, Any]:
        made_on_use = [] if self._source is None else ["correlation", "formula", "kernel", "residuals"]
        return {**vars(self), **{name: getattr(self, name) for name in made_on_use}, "_source": None}

    def __repr__(self) -> str:
        rounded = _core.Fitted.rounded
        values = ", ".join(f"{name} = {rounded(value, self.errors[name])}" for name, value in self.parameters.items())
        return f"<Fit: {values}; mse {self.mse:.6g}; {self.message}>"

    def __str__(self) -> str:
        return repr(self) if self._source is None else self._source.fitted.views()[0].rstrip()

    def _repr_html_(self) -> str | None:
        return None if self._source is None else self._source.fitted.views()[1]


def fit(
    formula: Any,
    data: Any,
    target: Any,
    start: Mapping[Any, Any] | None = None,
    weights: Any = None,
    *,
    sigma: Any = None,
    absolute_sigma: bool = False,
    bounds: Mapping[Any, tuple[Any, Any]] | None = None,
    fixed: Mapping[Any, Any] | None = None,
    loss: str = "linear",
    f_scale: float | None = None,
    axis: Any = None,
    progress: Progress | bool | None = None,
) -> Any:
    """Fit a text or a SymPy expression to data, in float64 and with exact derivatives.

    `formula` may follow definitions and functions: in lines of text, a list or a dict, as for `Kernel`. `data` maps
    names to arrays, as a dict or a data frame does. `target`, `weights` and `sigma` are arrays, numbers, or names in
    it, and all broadcast to the target's shape. Rows with NaN are dropped, with a warning. A complex target has
    two rows for each value, one for each part. Times are seconds, in the columns and as starts, bounds or fixed values.

    The parameters are the formula's other names. One without a `start` begins at 1, or inside its `bounds`, and other
    starts are tried in case one is clearly better. A formula with none has its literals fitted. `sigma`,
    `absolute_sigma`, `loss` and `f_scale` are SciPy's, but without an `f_scale` the scale comes from the residuals. The
    losses are `linear`, `soft_l1`, `huber`, `cauchy` and, for counts, `poisson`. It returns a `Fit`, and gives a
    `FitWarning` if that did not converge or is in doubt.

    With `axis`, which is one or several numbers or names, each curve along those axes of the target is fitted by
    itself, and it returns `Fits`. Starts, bounds and fixed values may then be arrays with a value for each curve.
    `progress` is whether to show how many are done, by default in a terminal or a notebook after a second. It may also
    be a function, which gets that number and the total.

    >>> fit("a*x + b", {"x": [0, 1, 2]}, [1, 3.1, 4.9], bounds={"a": (0, None)})
    <Fit: a = 1.950 ± 0.087, b = 1.05 ± 0.11; mse 0.005; it converged>
    """
    if weights is not None and sigma is not None:
        raise TypeError("give `weights` or `sigma`, but not both")
    (text, symbols), table = _equations(formula), Table(data)
    names, spread = _core.Fitted.columns(text, table.names), weights if sigma is None else sigma
    used = {*names, *(one for one in (target, spread) if isinstance(one, str))}
    settings = Settings(table, [*names, target], may_vary=axis is not None)
    options = dict(
        unused_columns=[name for name in table.names if name not in used],
        symbols=list(symbols),
        start=settings.values("start", start),
        fixed=settings.values("fixed", fixed),
        bounds=settings.bounds(bounds),
        loss=str(loss),
        f_scale=None if f_scale is None else real(f_scale, "f_scale"),
        absolute_sigma=bool(absolute_sigma),
    )
    if axis is not None:
        fits = fit_curves(text, options, table, names, target, spread, sigma is not None, axis, progress)
        if fits.has_failures():
            what = "are in doubt" if np.asarray(fits.converged).all() else "did not converge"
            warnings.warn(f"some fits {what}: {fits.message}", FitWarning, stacklevel=2)
        return fits
    rows = table.rows(names, target, spread, is_sigma=sigma is not None)
    title = target if isinstance(target, str) else str(getattr(target, "name", None) or "target")
    result = Fit(_Source(_core.Fitted(text, rows.data, options), rows.label, title, sigma is not None))
    if not result.converged or result.in_doubt:
        what = "is in doubt" if result.converged else "did not converge"
        warnings.warn(f"the fit {what}: {result.message}", FitWarning, stacklevel=2)
    return result


def _equations(formulas: Any) -> tuple[str, set[str]]:
    """As lines of text, with the names of SymPy's symbols."""
    if isinstance(formulas, str):
        return formulas, set()
    is_named = isinstance(formulas, Mapping)
    parts = list(map(read, formulas.values() if is_named else listed(formulas)))
    heads = [f"{quoted(str(name))} = " for name in formulas] if is_named else [""] * len(parts)
    lines = [head + text for head, (text, _) in zip(heads, parts, strict=True)]
    if len(lines) > 1 and not _core.has_names("\n".join(lines)):
        raise ValueError("a fit has one model, but the list has several formulas; a `Population` fits many")
    return "\n\n".join(lines), {name for _, symbols in parts for name in symbols}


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
        if not isinstance(steps, int | np.integer):
            raise TypeError(f"`steps` must be a whole number, not {steps!r}")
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
        return Population, ([],), {"texts": self._members}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._members = state.get("texts") or _migrate.population_members(state)

    def __repr__(self) -> str:
        return f"<Population of {len(self):,} formulas>"

    def _prepare(self, data: Any, target: Any, weights: Any) -> tuple[_core.Members, _core.Data]:
        table, used, built = Table(data), self._used, self._built
        if used is None or used[0] != table.names:
            used = self._used = table.names, _core.used_columns(self.formulas, table.names)
        rows, is_float64, _ = table.rows(used[1], target, weights, may_be_float32=True)
        if built is None or built[0] != (used[1], is_float64):
            texts = [
                _unknown(f"symbol {min(lacks)}") if (lacks := symbols & CONSTANTS - {*used[1]}) else text
                for text, symbols in self._members
            ]
            built = self._built = (used[1], is_float64), _core.Members(used[1], texts, is_float64)
        return built[1], rows


def _member(formula: Any) -> tuple[str, set[str]]:
    try:
        return read(formula)
    except Unsupported as cause:
        return _unknown(str(cause)), set()


def _unknown(why: str) -> str:
    """A formula that keeps its place and fails alone, as an unknown variable that says why."""
    return quoted(f"({why})")
