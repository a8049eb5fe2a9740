"""The labels of xarray, pandas and Polars: aligned by their own libraries, taken off the inputs, and put back."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

# It takes a result, and the axes that were reduced.
Restore: TypeAlias = Callable[[Any, tuple[int, ...]], Any]


def is_number(value: object) -> bool:
    """Whether it is one of Python's own, which has no precision."""
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


class NotNumeric(TypeError):
    """An input that is neither a number nor an array of them that pairs up with the others."""


def is_masked(value: object) -> bool:
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def in_memory(value: Any) -> Any:
    """Unlike `np.asarray`, this keeps the mask of a Dask array."""
    return value.compute() if hasattr(value, "compute") else value


class Labelled:
    """A call's inputs. In the `bare` ones, positions pair up, and a null is a masked value."""

    def __init__(self, inputs: Iterable[Any], convert: Callable[[Any], Any]) -> None:
        self.bare, self.is_reordered, self.has_repeats = list(inputs), False, False
        self._dims: tuple[Any, ...] = ()
        self._indexes: Mapping[Any, Any] = {}
        self._restores: list[Restore] = []
        if not all(type(one) in (np.ndarray, float, int, complex) for one in self.bare):
            # A library that nobody has imported has made none of the inputs.
            for name, take_off in [("xarray", self._xarray), ("pandas", self._pandas), ("polars", self._polars)]:
                if name in sys.modules and (restore := take_off(sys.modules[name])):
                    self._restores.append(restore)
        self.bare = list(map(convert, self.bare))

    @property
    def has_labels(self) -> bool:
        return bool(self._restores)

    def restore(self, result: Any, reduced: tuple[int, ...] = ()) -> Any:
        """It stays bare if it has other axes than the labels."""
        return self._restores[0](result, reduced) if self._restores else result

    def numbered(self, axis: Any) -> Any:
        """With a number for each name of a dimension."""
        if isinstance(axis, tuple | list):
            return tuple(map(self.numbered, axis))
        if isinstance(axis, str) and axis not in self._dims:
            raise ValueError(f"the axis `{axis}` is none of the dimensions {self._dims}")
        return self._dims.index(axis) - len(self._dims) if isinstance(axis, str) else axis

    def _places(self, *kinds: type) -> list[int]:
        return [place for place, one in enumerate(self.bare) if isinstance(one, kinds)]

    def _refuse_unlabelled(self, labelled: Sequence[int]) -> None:
        self.is_reordered = True
        if any(np.size(one) != 1 for place, one in enumerate(self.bare) if place not in labelled):
            raise NotNumeric("an array without labels, beside labelled ones that had to be reordered to pair up")

    def _xarray(self, xarray: Any) -> Restore | None:
        places = self._places(xarray.DataArray, xarray.Variable)
        if not places:
            return None
        given = [self.bare[place] for place in places]

        def keep(*aligned: Any) -> Any:
            for place, one in zip(places, aligned, strict=True):
                self.bare[place] = one
            return np.broadcast_to(0.0, np.broadcast_shapes(*map(np.shape, aligned)))

        if all(one.size >= 0 for one in given):
            model = xarray.apply_ufunc(keep, *given, join=xarray.get_options()["arithmetic_join"], dask="allowed")
        else:
            # Dask has NaN for a length that it does not know yet, which only xarray's own arithmetic takes.
            model = sum(given[1:], given[0])
            for place, one in zip(places, given, strict=True):
                self.bare[place] = getattr(one, "variable", one).set_dims(model.dims).data
        self._dims = model.dims
        self._indexes = indexes = getattr(model, "indexes", {})
        for one in given:
            is_moved = any(
                not index.equals(indexes.get(name, index)) for name, index in getattr(one, "indexes", {}).items()
            )
            if is_moved or one.dims != model.dims[model.ndim - one.ndim :]:
                self._refuse_unlabelled(places)

        def restore(result: Any, reduced: tuple[int, ...]) -> Any:
            gone = {model.dims[axis] for axis in reduced if axis < model.ndim}
            sizes = {dim: 1 if dim in gone else size for dim, size in model.sizes.items()}
            sizes = (
                sizes if result.ndim == model.ndim else {dim: size for dim, size in sizes.items() if dim not in gone}
            )
            if not np.array_equal(result.shape, [*sizes.values()], True) or max(map(np.ndim, self.bare)) > model.ndim:
                return result
            if isinstance(model, xarray.Variable):
                return xarray.Variable(tuple(sizes), result)
            coords = model.drop_vars([name for name, one in model.coords.items() if gone & {*one.dims}]).coords
            labelled = xarray.DataArray(result, coords, tuple(sizes))
            labelled.name = _common_name(one for one in given if isinstance(one, xarray.DataArray))
            return labelled

        return restore

    def _pandas(self, pandas: Any) -> Restore | None:
        for place in self._places(pandas.Index):
            self.bare[place] = self.bare[place].to_numpy()
        places = self._places(pandas.Series, pandas.DataFrame)
        if not places:
            return None
        given = {place: self.bare[place] for place in places}
        for place, one in given.items():
            self.bare[place] = _values(one)
        is_nullable = any(is_masked(self.bare[place]) for place in places)
        # As in pandas' own arithmetic, a Series beside a DataFrame runs along its columns.
        axes = []
        for axis in range(-max(one.ndim for one in given.values()), 0):
            holders = [place for place in places if given[place].ndim >= -axis]
            joined, indexers = _joined([given[place].axes[axis] for place in holders])
            axes.append(joined)
            if len(self._dims) >= -axis and not joined.equals(self._indexes.get(self._dims[axis], joined)):
                raise NotNumeric("labels of pandas beside other ones of xarray")
            for place, indexer in zip(holders, indexers, strict=True):
                if indexer is not None:
                    self._refuse_unlabelled(places)
                    self.has_repeats |= not joined.is_unique
                    values = self.bare[place]
                    needs_mask = (is_nullable or not _suits_floats(values)) and (indexer < 0).any()
                    self.bare[place] = _taken(
                        pandas, np.ma.asarray(values) if needs_mask else values, indexer, given[place].ndim + axis
                    )
        self._dims = self._dims or ("index", "columns")[: len(axes)]
        name = _common_name(given.values()) if len(axes) == 1 else None

        def column(values: Any) -> Any:
            if not is_masked(values):
                return values
            if values.dtype.kind == "c" or (values.dtype.kind == "f" and not is_nullable):
                return values.filled(np.nan)
            kinds = {"b": "BooleanArray", "i": "IntegerArray", "f": "FloatingArray"}
            kind = getattr(pandas.arrays, kinds[values.dtype.kind])
            # `isna` and `dropna` would pass over a NaN that is not masked.
            return kind(values.data, np.ma.getmaskarray(values) | np.isnan(values.data))

        def restore(result: Any, reduced: tuple[int, ...]) -> Any:
            kept = [labels for axis, labels in enumerate(axes) if axis not in reduced]
            is_wider = max(map(np.ndim, self.bare)) > len(axes)
            if is_wider or not kept or result.shape != tuple(map(len, kept)):
                return result
            result = in_memory(result)
            if len(kept) == 1:
                return pandas.Series(column(result), *kept, name=name, copy=False)
            if not is_masked(result):
                return pandas.DataFrame(result, *kept, copy=False)
            return pandas.DataFrame(dict(enumerate(map(column, result.T))), kept[0]).set_axis(kept[1], axis=1)

        return restore

    def _polars(self, polars: Any) -> Restore | None:
        places = self._places(polars.Series, polars.DataFrame)
        if not places:
            return None
        model = max((self.bare[place] for place in places), key=lambda one: (len(one.shape), one.shape))
        for place in places:
            one = self.bare[place]
            # A Series beside a DataFrame runs down each column.
            one = one.to_frame() if len(one.shape) < len(model.shape) else one
            frame = one if len(one.shape) == 2 else one.to_frame()
            self.bare[place] = one.to_numpy()
            is_flat = all(kind.is_numeric() or kind in (polars.Boolean, polars.Null) for kind in frame.dtypes)
            if is_flat and any(column.has_nulls() for column in frame):
                values = frame.cast({polars.Null: polars.Float64}).fill_null(strategy="zero").to_numpy()
                self.bare[place] = np.ma.MaskedArray(values, frame.select(polars.all().is_null()).to_numpy()).reshape(
                    one.shape
                )

        def series(name: str, values: Any) -> Any:
            return polars.Series(name, np.asarray(values)).scatter(np.flatnonzero(np.ma.getmask(values)), None)

        def restore(result: Any, reduced: tuple[int, ...]) -> Any:
            if reduced or result.shape != model.shape:
                return result
            result = in_memory(result)
            if result.ndim == 1:
                return series(model.name, result)
            return polars.DataFrame(list(map(series, model.columns, result.T)))

        return restore


def _common_name(labelled: Iterable[Any]) -> Any:
    names = {one.name for one in labelled}
    return names.pop() if len(names) == 1 else None


def _values(labelled: Any) -> Any:
    dtypes = [labelled.dtype] if labelled.ndim == 1 else list(labelled.dtypes)
    if not dtypes or not all(dtype.kind in "biufc" for dtype in dtypes):
        return labelled.to_numpy()
    common = np.result_type(*(getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes))
    if not any(hasattr(dtype, "numpy_dtype") for dtype in dtypes):
        return labelled.to_numpy(common)
    return np.ma.MaskedArray(labelled.to_numpy(common, na_value=0), labelled.isna().to_numpy())


def _suits_floats(values: Any) -> bool:
    """Whether they keep their meaning as floats, among which NaN can mark a missing label."""
    return values.dtype != bool and not (values.dtype.kind in "iu" and (abs(values.astype(float)) >= 2**53).any())


def _joined(indexes: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The labels that pandas' arithmetic gives, and each index's positions for them, unless those are all in order."""
    joined, indexers = indexes[0], list[Any]([None])
    for index in indexes[1:]:
        left = right = None
        if not index.equals(joined):
            joined, left, right = joined.join(index, how="outer", return_indexers=True)
        if left is not None:
            # The position -1 stands for a missing label.
            indexers = [left if earlier is None else np.append(earlier, -1)[left] for earlier in indexers]
        indexers.append(right)
    return joined, indexers


def _taken(pandas: Any, values: Any, indexer: Any, axis: int) -> Any:
    def take(array: Any, missing: object) -> Any:
        return pandas.api.extensions.take(array, indexer, axis, allow_fill=True, fill_value=missing)

    if is_masked(values):
        return np.ma.MaskedArray(take(values.data, values.dtype.type(0)), take(np.ma.getmaskarray(values), True))
    return take(values, np.nan)
