"""Formulas against data: fitting one, and scoring or fitting thousands."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import _core, _migrate
from ._arrays import Array
from ._bare import is_from, is_lazy
from ._curves import Progress, fit_curves

# Pickles look for `Fit` in this module too.
from ._fit import Fit, Source
from ._fits import Fits
from ._groups import fit_groups
from ._model import of_formulas
from ._settings import Settings, real
from ._sympy import CONSTANTS, Unsupported, quoted, read
from ._tables import Roles, Table, rows_of
from ._traced import Traced, columns_of, of_function

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Protocol, TypedDict

    from typing_extensions import Unpack

    class _Options(TypedDict, total=False):
        sigma: Any
        absolute_sigma: bool
        bounds: Mapping[Any, tuple[Any, Any]] | None
        fixed: Mapping[Any, Any] | None
        loss: str
        f_scale: float | None
        progress: Progress | bool | None

    class _Labels(Protocol):
        def __len__(self) -> int: ...

    _Start = Mapping[Any, Any] | None


class FitWarning(UserWarning):
    """A fit did not converge, or is in doubt. The message names the cause and the remedy."""


@overload
def fit(
    formula: Any,
    data: Any,
    target: Any,
    start: _Start = None,
    weights: Any = None,
    *,
    axis: None = None,
    by: None = None,
    **options: Unpack[_Options],
) -> Fit: ...
@overload
def fit(
    formula: Any,
    data: Any,
    target: Any,
    start: _Start = None,
    weights: Any = None,
    *,
    axis: int | str | Sequence[int | str],
    by: None = None,
    **options: Unpack[_Options],
) -> Fits: ...
@overload
def fit(
    formula: Any,
    data: Any,
    target: Any,
    start: _Start = None,
    weights: Any = None,
    *,
    axis: None = None,
    by: _Labels,
    **options: Unpack[_Options],
) -> Fits: ...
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
    by: Any = None,
    progress: Progress | bool | None = None,
) -> Fit | Fits:
    """Fit a text, a SymPy expression or a function to data, in float64 and with exact derivatives.

    `formula` may follow definitions and functions: in lines of text, a list or a dict, as for `Kernel`. `data` maps
    names to arrays, as a dict or a data frame does. `target`, `weights` and `sigma` are arrays, numbers, or names in
    it, and all broadcast to the target's shape. Rows with NaN are dropped, with a warning. A complex target has
    two rows for each value, one for each part. Times are seconds, in the columns and as starts, bounds or fixed values.
    A weight multiplies its row's squared residual, and so is `1/sigma**2`. lmfit's weights are the roots of these.

    A function's arguments are named after columns and parameters. It is traced into a formula, so it may use NumPy,
    `math` and `scipy.special`, and branch on its parameters. An argument keeps its default only if that is no number,
    or it is keyword-only.

    The parameters are the formula's other names. One without a `start` begins at 1, or inside its `bounds`, and other
    starts are tried in case one is clearly better. A formula with none has its literals fitted. `sigma`,
    `absolute_sigma`, `loss` and `f_scale` are SciPy's, but without an `f_scale` the scale comes from the residuals. The
    losses are `linear`, `soft_l1`, `huber`, `cauchy` and, for counts, `poisson`. It returns a `Fit`, and gives a
    `FitWarning` if that did not converge or is in doubt.

    With `axis`, which is one or several numbers or names, each curve along those axes of the target is fitted by
    itself, and it returns `Fits`. With `by`, which is a column's name, a list of names or an array of labels, so is
    each group of rows. Starts, bounds and fixed values may then have a value for each curve, or under each label.
    `progress` is whether to show how many are done, by default in a terminal or a notebook after a second. It may also
    be a function, which gets that number and the total.

    >>> fit("a*x + b", {"x": [0, 1, 2]}, [1, 3.1, 4.9], bounds={"a": (0, None)})
    <Fit: a = 1.950 ± 0.087, b = 1.05 ± 0.11; mse 0.005; it converged>
    """
    if weights is not None and sigma is not None:
        raise TypeError("give `weights` or `sigma`, but not both")
    if axis is not None and by is not None:
        raise TypeError("give `axis` or `by`, but not both")
    table, is_many = Table(data), axis is not None or by is not None
    # SymPy's symbols can be called too.
    is_function = callable(formula) and not is_from(formula, "sympy", "Basic")
    model = None if is_function else of_formulas(formula)
    names = columns_of(formula, table) if model is None else _core.Fitted.columns(model.text, table.names)
    settings, spread = Settings(table, [*names, target], may_vary=is_many), weights if sigma is None else sigma
    options: dict[str, Any] = dict(
        start=settings.values("start", start),
        fixed=settings.values("fixed", fixed),
        bounds=settings.bounds(bounds),
        loss=str(loss),
        f_scale=None if f_scale is None else real(f_scale, "f_scale"),
        absolute_sigma=bool(absolute_sigma),
    )
    if model is None:
        curve_axes = None if not is_many else 0 if axis is None else len(axis) if isinstance(axis, tuple | list) else 1
        model, table = of_function(formula, table, options, curve_axes)
        names = _core.Fitted.columns(model.text, table.names)
    used = {*names, *(one for one in (target, spread) if isinstance(one, str))}
    options |= {"unused_columns": [name for name in table.names if name not in used], "symbols": list(model.symbols)}
    roles = Roles(_name(target) or "target", _name(spread), sigma is not None)
    if is_many:
        fit_many, split = (fit_curves, axis) if by is None else (fit_groups, by)
        fits = fit_many(model, options, table, names, target, spread, roles, split, progress)
        if isinstance(model, Traced):
            model.check(fits._typical_values())
        if fits.has_failures():
            what = "are in doubt" if np.asarray(fits.converged).all() else "did not converge"
            warnings.warn(f"some fits {what}: {fits.message}", FitWarning, stacklevel=2)
        return fits
    arrays, label, lack = table.aligned(names, target, spread, roles.is_sigma)
    fitted = _core.Fitted(model.text, rows_of(names, arrays, roles.is_sigma, True, lack, stacklevel=3), options)
    result = Fit(Source(fitted, model, names, roles, None if spread is None else arrays[-1], label))
    if isinstance(model, Traced):
        model.check(result.parameters)
    if not result.converged or result.in_doubt:
        what = "is in doubt" if result.converged else "did not converge"
        warnings.warn(f"the fit {what}: {result.message}", FitWarning, stacklevel=2)
    return result


def _name(source: Any) -> str | None:
    """That of a column, or of an array with labels. Dask's name for its own is a key."""
    name = source if isinstance(source, str) or source is None or is_lazy(source) else getattr(source, "name", None)
    return name if isinstance(name, str) and name else None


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
        arrays, _, lack = table.aligned(used[1], target, weights, False)
        is_float64 = {one.dtype.char for one in arrays[: len(used[1]) + 1] if one.ndim} != {"f"}
        rows = rows_of(used[1], arrays, False, is_float64, lack, stacklevel=4)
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
