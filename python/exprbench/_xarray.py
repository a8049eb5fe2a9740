"""xarray's arrays pair up by dimension and coordinate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._containers import EVERY_REDUCTION, Container, Habits, common_name

if TYPE_CHECKING:
    from ._labels import Labelled

_HABITS = Habits("masked", EVERY_REDUCTION)


def take_off(xarray: Any, call: Labelled) -> Container | None:
    given = call.find(xarray.DataArray, xarray.Variable)
    if not given:
        return None
    model = _aligned(xarray, call, given)
    call.dims, call.indexes, is_reordered = model.dims, getattr(model, "indexes", {}), False
    for place, one in given.items():
        pairs = [(own, call.indexes.get(dim, own)) for dim, own in getattr(one, "indexes", {}).items()]
        moved = [(own, joined) for own, joined in pairs if not own.equals(joined)]
        is_reordered |= bool(moved) or one.dims != model.dims[model.ndim - one.ndim :]
        if not all(joined.isin(own).all() for own, joined in moved):
            call.lacking.append(call.names[place])

    def restore(result: Any, reduced: tuple[int, ...]) -> Any:
        gone = {model.dims[axis] for axis in reduced}
        sizes = {dim: 1 if dim in gone else size for dim, size in model.sizes.items()}
        if result.ndim != model.ndim:
            sizes = {dim: size for dim, size in sizes.items() if dim not in gone}
        if not np.array_equal(result.shape, [*sizes.values()], equal_nan=True):
            return result
        if isinstance(model, xarray.Variable):
            return xarray.Variable(tuple(sizes), result)
        coords = model.drop_vars([name for name, one in model.coords.items() if gone & {*one.dims}]).coords
        labelled = xarray.DataArray(result, coords, tuple(sizes))
        labelled.name = common_name(one for one in given.values() if isinstance(one, xarray.DataArray))
        return labelled

    return Container(given.keys(), model.shape, _HABITS, restore, is_reordered=is_reordered)


def _aligned(xarray: Any, call: Labelled, given: dict[int, Any]) -> Any:
    """Leaves the inputs' aligned data in the call, and gives an array with the result's labels."""

    def keep(*aligned: Any) -> Any:
        for place, one in zip(given, aligned, strict=True):
            call.bare[place] = one
        return np.broadcast_to(0.0, np.broadcast_shapes(*map(np.shape, aligned)))

    first, *others = given.values()
    if all(one.size >= 0 for one in given.values()):
        join = call.join or xarray.get_options()["arithmetic_join"]
        return xarray.apply_ufunc(keep, first, *others, join=join, dask="allowed")
    # Dask has NaN for a length that it does not know yet, which only xarray's own arithmetic takes.
    model = sum(others, first)
    for place, one in given.items():
        call.bare[place] = getattr(one, "variable", one).set_dims(model.dims).data
    return model
