"""The results of many fits: their maps, their tables, and the way back to each curve."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from . import _core
from ._bare import is_from, is_lazy
from ._kernel import Kernel

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from ._curves import Request
    from ._fit import Fit, Map

# More curves are printed as a summary, and not a row for each.
_MOST_LISTED = 24


class Source(Protocol):
    """What many fits hold of their data. A pickle leaves it out."""

    request: Request

    def resume(self, place: tuple[int, ...], values: list[float], ending: int) -> Fit:
        """The fit at this place of the maps, from where it ended."""

    def predict(self, model: Kernel, maps: list[Any], data: Any) -> Any:
        """The model takes its columns, and then these parameters."""


class Fits:
    """The result of `fit` with `axis` or `by`. Each map has a value for each curve, with the data's labels.

    Indexing gives one curve's `Fit`. It takes a group's label, or what a map takes, as in `fits[3, 4]`. Iterating gives
    those keys, as for a dict.

    Attributes:
        parameters: A map of the best values for each name, the fixed ones too. It is NaN where no fit could begin.
        errors: The standard errors: 0 if fixed, and NaN if held by a bound or where the fit did not converge.
        derived: The values and the standard errors of each definition that depends on the parameters alone.
        mse: The weighted mean of each curve's squared residuals.
        chi2: What was minimised for each curve.
        dof: Each curve's samples that are not missing, less its free parameters.
        converged: Whether each reached a minimum at which the data determines every parameter.
        status: How each ended, as a place in `statuses`.
        statuses: What each status means. The first is `converged`. The last counts as converged too, but is in doubt.
        groups: With `by`, the groups' labels in the order of the maps, which is the one that they first appear in.
    """

    parameters: dict[str, Map]
    errors: dict[str, Map]
    derived: dict[str, tuple[Map, Map]]
    mse: Map
    chi2: Map
    dof: Map
    converged: Map
    status: Map
    statuses: list[str]
    groups: list[Any] | None = None

    # What may be behind every curve that did not converge.
    _cause: str | None = None
    # The names of the columns that the groups' labels come from.
    _by: Sequence[str] = ()
    _source: Source | None = None

    def __init__(self, outline: dict[str, Any], table: Any, label: Callable[[Any], Any], source: Source) -> None:
        parameters, derived = outline["parameters"], outline["derived"]
        count = len(parameters) + len(derived)
        values, errors = ([label(table[..., first + place]) for place in range(count)] for first in (0, count))
        self.parameters, self.errors = (dict(zip(parameters, maps, strict=False)) for maps in (values, errors))
        self.derived = {name: (values[place], errors[place]) for place, name in enumerate(derived, len(parameters))}
        self.mse, self.chi2, self.dof = label(table[..., -4]), label(table[..., -3]), label(table[..., -2].astype(int))
        self._status, self._cause, endings = table[..., -1].astype(np.uint8), outline["cause"], _core.endings()
        self.status, self.statuses = label(self._status), [text for text, _ in endings]
        first, last = (number for number, (_, is_converged) in enumerate(endings) if is_converged)
        self.converged = label((self._status == first) | (self._status == last))
        self._model, self._table, self._source = outline["model"], table, source

    @property
    def message(self) -> str:
        """How many curves ended in each way. It computes lazy results."""
        counts = np.bincount(np.ravel(np.asarray(self._status)))
        parts = [f"{count:,} {status}" for count, status in zip(counts, self.statuses, strict=False) if count]
        parts += [self._cause] if self._cause and counts[1:].any() else []
        kind = "curves" if self.groups is None else "groups"
        return f"of {self._status.size:,} {kind}, {'; '.join(parts) or 'none was fitted'}"

    def has_failures(self) -> bool:
        """Whether some curve is known not to have converged, or to be in doubt. A lazy result knows of none."""
        return not is_lazy(self._status) and bool(self._status.any())

    def predict(self, data: Any = None) -> Map:
        """The fitted curves, which by default have the target's shape and labels.

        `data` has new values of the model's columns, or is the one column that it has. They take the place of a curve's
        axes. For groups, a table with their column gives a value for each of its rows, and any other gives each group's
        curve along the last axes. For a band, call `predict` of one curve's `Fit`.
        """
        source = self._with_data()
        model = Kernel(self._model, [*source.request.columns, *self.parameters])
        fitted: Map = source.predict(model, [self._table[..., place] for place in range(len(self.parameters))], data)
        return fitted

    def to_frame(self) -> pd.DataFrame:
        """A frame of pandas, with a row for each curve under its label.

        Each parameter and derived quantity has a column by its name, and one such as `k_error`. Then come `mse`,
        `chi2`, `dof`, `converged` and `status`. A column whose name a parameter has taken gets a `_` after it.
        """
        import pandas as pd

        maps = self._maps()
        columns = dict(zip(maps, _computed(maps.values()), strict=True))
        status = next(reversed(columns))
        columns[status] = pd.Categorical.from_codes(columns[status].astype(int), self.statuses)
        return pd.DataFrame(columns, self._index())

    def to_dataset(self) -> xr.Dataset:
        """The columns of `to_frame` as a dataset of xarray, in which lazy maps stay so. `status` holds numbers."""
        import pandas as pd
        import xarray as xr

        maps = self._maps()
        if isinstance(self.mse, xr.DataArray | xr.Variable):
            return xr.Dataset(maps)
        if self.groups is None and not isinstance(self.mse, pd.Series):
            dims = [f"dim_{axis}" for axis in range(self._status.ndim)]
            return xr.Dataset({name: (dims, one if is_lazy(one) else np.asarray(one)) for name, one in maps.items()})
        return xr.Dataset.from_dataframe(
            pd.DataFrame(dict(zip(maps, _computed(maps.values()), strict=True)), self._index())
        )

    def __getitem__(self, key: Any) -> Fit:
        """One curve's `Fit`, taken up where it ended. One that had stopped short may get further."""
        source, place = self._with_data(), self._place(key)
        record = np.asarray(self._table[place])
        fit = source.resume(place, record[: len(self.parameters)].tolist(), int(record[-1]))
        # The arrays are not copied, so only the result can show that they have been written to.
        if (
            record[-1] == 0
            and fit.f_scale is None
            and fit.r2 < 1 - 1e-12
            and not math.isclose(fit.chi2, record[-3], rel_tol=1e-4)
        ):
            raise ValueError(f"the data of the curve {key!r} has changed since it was fitted")
        return fit

    def __len__(self) -> int:
        return int(self._status.size)

    def __iter__(self) -> Iterator[Any]:
        if self.groups is not None or is_from(self.mse, "pandas", "Series"):
            return iter(self.mse.index if self.groups is None else self.groups)
        return iter(range(len(self))) if self._status.ndim == 1 else np.ndindex(self._status.shape)

    def items(self) -> Iterator[tuple[Any, Fit]]:
        """Each key, with its `Fit`."""
        return ((key, self[key]) for key in self)

    @cached_property
    def _numbers(self) -> Any:
        """Each curve's number in row-major order, under its label."""
        if self.groups is not None and not is_from(self.mse, "pandas", "Series"):
            return {label: number for number, label in enumerate(self.groups)}
        numbers = np.arange(len(self)).reshape(self._status.shape)
        maps: Any = self.mse
        if is_from(maps, "pandas", "Series"):
            return type(maps)(numbers, maps.index)
        return maps.copy(False, numbers) if is_from(maps, "xarray", "DataArray", "Variable") else numbers

    def _place(self, key: Any) -> tuple[int, ...]:
        numbers = self._numbers
        if is_from(numbers, "pandas", "Series"):
            numbers = numbers.loc
        elif is_from(numbers, "xarray", "DataArray"):
            parts = key.values() if isinstance(key, dict) else key if isinstance(key, tuple) else [key]
            numbers = numbers if all(isinstance(part, int | np.integer) for part in parts) else numbers.loc
        number = np.asarray(numbers[key])
        if number.ndim:
            raise IndexError(
                f"an index must pick one curve, but {key!r} picks {number.size:,}; index the maps for those"
            )
        return tuple(map(int, np.unravel_index(number, self._status.shape)))

    def _typical_values(self) -> dict[str, float]:
        """Those of the first curve that converged. A lazy result knows of none."""
        if is_lazy(self._status) or not (converged := np.ravel(np.asarray(self.converged))).any():
            return {}
        record = self._table[np.unravel_index(converged.argmax(), self._status.shape)]
        return dict(zip(self.parameters, record, strict=False))

    def _estimates(self) -> dict[str, tuple[Any, Any]]:
        return {name: (values, self.errors[name]) for name, values in self.parameters.items()} | self.derived

    def _maps(self) -> dict[str, Any]:
        """Under the names of their columns. The status is the last."""
        estimates, maps = self._estimates(), dict[str, Any]()

        def add(name: str, values: Any) -> None:
            while name in estimates or name in maps:
                name += "_"
            maps[name] = values

        for name, (values, errors) in estimates.items():
            maps[name] = values
            add(f"{name}_error", errors)
        for name in ("mse", "chi2", "dof", "converged", "status"):
            add(name, getattr(self, name))
        return maps

    def _index(self) -> Any:
        import pandas as pd

        maps: Any = self.mse
        if isinstance(maps, pd.Series):
            return maps.index
        if self.groups is not None:
            return index_of_groups(pd, self.groups, self._by)
        if maps.ndim and is_from(maps, "xarray", "DataArray"):
            return maps.coords.to_index()
        axes = [range(length) for length in self._status.shape]
        return pd.MultiIndex.from_product(axes) if len(axes) > 1 else pd.RangeIndex(len(self))

    def _with_data(self) -> Source:
        if self._source is None:
            raise ValueError("pickled fits have left their data behind; fit again, with `start=fits.parameters`")
        return self._source

    def _views(self) -> tuple[str, str]:
        quantities = [(name, *_computed(maps)) for name, maps in self._estimates().items()]
        labels = ", ".join(self._by) or "curve", list(map(_shown, self if len(self) <= _MOST_LISTED else ()))
        verdict = f"Fits with shape {self._status.shape}: {self.message}"
        mse, converged = _computed([self.mse, self.converged])
        return _core.overview(quantities, mse, converged, verdict, labels if labels[1] else None)

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: one for name, one in vars(self).items() if name not in ("_source", "_model", "_table", "_numbers")
        }

    def __repr__(self) -> str:
        if is_lazy(self._status):
            return f"<Fits of {', '.join(self.parameters)}, with shape {self._status.shape}: not computed yet>"
        return self._views()[0].rstrip()

    def _repr_html_(self) -> str | None:
        return None if is_lazy(self._status) else self._views()[1]


def index_of_groups(pandas: Any, groups: list[Any], by: Sequence[str]) -> Any:
    if len(by) > 1:
        return pandas.MultiIndex.from_tuples(groups, names=by)
    return pandas.Index(groups, name=by[0], tupleize_cols=False)


def _shown(key: Hashable) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _computed(maps: Any) -> list[Any]:
    """Flat and in memory. Lazy maps are computed together, as each would else fit every curve again."""
    bare = [one.data if is_from(one, "xarray", "DataArray", "Variable") else one for one in maps]
    if any(map(is_lazy, bare)):
        import dask.base

        bare = list(dask.base.compute(*bare))
    return [np.ravel(np.asarray(one)) for one in bare]
