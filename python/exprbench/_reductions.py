"""Sums and extremes over containers, which leave out what the container's own would."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from . import _core, _dask
from ._arrays import FLOAT64, Engine, Masks, arrays_and_nulls, unmasked
from ._bare import Array, Dtype, Shape, is_lazy, may_be_masked
from ._containers import EXTREMES
from ._labels import Labelled

# So many values of a result, and their mask, stay in the second-level cache.
_BLOCK = 1 << 17
# How the engine's reductions, of two parts of the values, combine.
_COMBINE: dict[str, np.ufunc] = {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "nanmin": np.fmin,
    "nanmax": np.fmax,
}


def reduced(
    engine: Engine, name: str, inputs: Labelled, axis: Any, keepdims: bool, skipna: bool | None, dtype: Any = None
) -> Any:
    """Several outputs lie along a first axis or, where they get labels, in a tuple."""
    rank = inputs.rank
    axes = tuple(_core.axes(inputs.numbered(axis), rank))
    skips_nan = name in inputs.habits.skips_nan if skipna is None else skipna
    operation = f"nan{name}" if skips_nan and name in EXTREMES else name
    results = None
    if inputs.are_plain and all(getattr(one, "size", 1) for one in inputs.bare):
        results = _in_one_pass(engine, operation, inputs.bare, [], axes, skips_nan)
    if results is None:
        operation = "sum" if name == "mean" else operation
        reducer = _Reducer(engine, operation, axes, inputs.habits.nulls, skips_nan, skipna is not False)
        has_masks, is_lone = any(map(may_be_masked, inputs.bare)), len(axes) == rank and not keepdims
        finish = partial(_finished, name, has_masks, bool(inputs.containers), is_lone)
        if any(map(is_lazy, inputs.bare)):
            results = _dask.reduced(reducer.totals, [_COMBINE[operation], np.add], finish, axes, inputs.bare)
        else:
            results = finish(*reducer.totals(*inputs.bare, may_take_one_pass=not inputs.are_plain))
    if dtype is not None:
        results = results.astype(dtype)
    if not keepdims:
        results = results.squeeze(tuple(1 + one for one in axes))
    parts = [results[output, ...] for output in range(len(results))]
    restored = [inputs.restore(part, axes) for part in parts]
    if len(parts) == 1:
        return restored[0]
    return results if restored[0] is parts[0] or results.ndim == 1 else tuple(restored)


def _in_one_pass(
    engine: Engine, operation: str, plain: list[Any], masks: list[Array], axes: tuple[int, ...], skips_nan: bool
) -> Array | None:
    """It keeps the axes, after a first one for the outputs. None if there turns out to be NaN to leave out."""
    totals = engine.reduce(operation, plain, masks, axes, True)
    if skips_nan and not operation.startswith("nan") and np.isnan(totals).any():
        return None
    return totals if totals.ndim > max((getattr(one, "ndim", 0) for one in plain), default=0) else totals[None]


def _finished(name: str, has_masks: bool, is_labelled: bool, is_lone: bool, totals: Array, counts: Array) -> Array:
    """A sum of no values is 0, unless NumPy would mask it along an axis. Any other result of none is missing."""
    is_empty, is_sum = counts == 0, name in ("sum", "prod")
    if name == "mean":
        totals = totals / np.maximum(counts, 1)
    if name in EXTREMES and not (has_masks or is_labelled) and is_empty.any():
        raise ValueError("an axis of length 0 has no minimum or maximum")
    if is_sum and (is_labelled or is_lone):
        is_empty = np.zeros_like(is_empty)
    if has_masks and not is_lone:
        return np.ma.MaskedArray(totals, is_empty)
    if is_sum or not is_empty.any():
        return totals
    return np.where(is_empty, np.nan, totals) if totals.dtype.kind in "fc" else np.ma.MaskedArray(totals, is_empty)


@cache
def _program(text: str) -> _core.Program:
    return _core.Program(text, [], ["x"], [], [], [], "auto")


class _Reducer(NamedTuple):
    engine: Engine
    operation: str
    axes: tuple[int, ...]
    rule: str
    skips_nan: bool
    # If not, a null counts as NaN.
    skips_nulls: bool

    def totals(self, *inputs: Any, may_take_one_pass: bool = True) -> tuple[Array, Array]:
        """The reduced values, and how many went into each. Both keep the axes, after a first one for the outputs.

        A total of no values changes no other that it is combined with.
        """
        plain, masks = unmasked(inputs)
        totals, counts = (may_take_one_pass and self._at_once(plain, masks)) or self._in_blocks(plain, masks)
        counts = np.broadcast_to(counts, totals.shape)
        return totals if counts.all() else np.where(counts == 0, self._neutral(totals.dtype), totals), counts

    def _at_once(self, plain: list[Any], masks: Masks) -> tuple[Array, Array] | None:
        """None if there are no values, or if what to leave out depends on them."""
        shape, hidden = np.broadcast_shapes(*map(np.shape, plain)), [*masks.values()]
        if 0 in shape or (masks and not (self.skips_nulls and self.engine.passes_every_null(plain, masks, self.rule))):
            return None
        totals = _in_one_pass(self.engine, self.operation, plain, hidden, self.axes, self.skips_nan)
        if totals is None:
            return None
        if len(hidden) > 1:
            return totals, _program("1").reduce("sum", [np.broadcast_to(0.0, shape)], hidden, self.axes, True)
        return totals, self._counted(np.broadcast_to(hidden[0], shape) if hidden else None, shape)

    def _counted(self, skipped: Array | None, shape: Shape) -> Array:
        """How many values are not skipped."""
        every = float(math.prod(shape[axis] for axis in self.axes))
        if skipped is None:
            return np.asarray(every)
        # NumPy counts a whole array many times as fast as it counts along all of its axes.
        along = None if len(self.axes) == len(shape) else self.axes
        count = np.count_nonzero(skipped, along, keepdims=along is not None)
        return np.reshape(every - count, [1 if axis in self.axes else length for axis, length in enumerate(shape)])

    def _in_blocks(self, plain: list[Any], masks: Masks) -> tuple[Array, Array]:
        """Halves the longest axis until the values fit the cache. So the bits depend on the shape alone."""
        shape = np.broadcast_shapes(*map(np.shape, plain))
        if math.prod(shape) <= _BLOCK:
            parts = map(self._of_values, *arrays_and_nulls(self.engine, self.rule, plain, masks))
            totals, counts = zip(*parts, strict=True)
            return np.stack(totals), np.stack(counts)
        axis = shape.index(max(shape))

        def half(part: slice) -> tuple[Array, Array]:
            def cut(one: Any) -> Any:
                own = axis - len(shape) + np.ndim(one)
                return one if own < 0 or one.shape[own] == 1 else one[(slice(None),) * own + (part,)]

            return self._in_blocks(list(map(cut, plain)), {place: cut(mask) for place, mask in masks.items()})

        totals, counts = zip(half(slice(shape[axis] // 2)), half(slice(shape[axis] // 2, None)), strict=True)
        if axis in self.axes:
            with np.errstate(all="ignore"):
                return _COMBINE[self.operation](*totals), np.add(*counts)
        return np.concatenate(totals, 1 + axis), np.concatenate(counts, 1 + axis)

    def _of_values(self, values: Array, nulls: Array) -> tuple[Array, Array]:
        if not self.skips_nulls:
            values, nulls = np.where(nulls, np.nan, values), np.zeros_like(nulls)
        skipped = np.asarray(nulls | np.isnan(values)) if self.skips_nan else nulls
        counts = self._counted(skipped, values.shape)
        is_extreme = self.operation.endswith(EXTREMES)
        if values.dtype.kind == "i" or (values.dtype.kind == "b" and is_extreme) or not values.size:
            # These are exact in any order, and keep their type.
            dtype = values.dtype if is_extreme or values.dtype.kind in "ic" else FLOAT64
            combine, neutral = _COMBINE[self.operation], self._neutral(dtype)
            return combine.reduce(values, self.axes, dtype, keepdims=True, initial=neutral, where=~skipped), counts
        if self.operation == "sum" and self.skips_nan and not nulls.any():
            # This is twice as fast as the engine's masks.
            return _program("where(x == x, x, 0)").reduce("sum", [values], [], self.axes, True), counts
        return _program("x").reduce(self.operation, [values], [skipped], self.axes, True), counts

    def _neutral(self, dtype: Dtype) -> Any:
        if not self.operation.endswith(EXTREMES):
            return dtype.type(self.operation == "prod")
        is_min = self.operation.endswith("min")
        if dtype.kind == "i":
            return dtype.type(np.iinfo(dtype).max if is_min else np.iinfo(dtype).min)
        if dtype.kind == "b":
            return np.bool_(is_min)
        return dtype.type(np.nan if self.operation.startswith("nan") else np.inf if is_min else -np.inf)
