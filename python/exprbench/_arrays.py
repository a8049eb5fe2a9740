"""Arrays of any shape, type and layout, brought to a program a block at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._core import LARGE_SAMPLES, Program

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
Operand: TypeAlias = "float | Array"
Dtype: TypeAlias = "np.dtype[Any]"
Shape: TypeAlias = tuple[int, ...]
Block: TypeAlias = tuple[slice, ...]

BOOL, FLOAT32, FLOAT64 = np.dtype(bool), np.dtype(np.float32), np.dtype(np.float64)
# The values of all columns in one block: enough to hide Python's work, and few enough to stay in the cache.
BLOCK_VALUES = 1 << 18
HUGE_PAGE = 2 << 20


class NotReal(TypeError):
    """An input that is neither a real number nor an array of them."""


def operand(value: object) -> Operand:
    """One of Python's numbers stays one, and so takes the precision of the arrays beside it."""
    if isinstance(value, int | float) and not isinstance(value, np.generic):
        return float(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        is_opaque = array.dtype == object and array.ndim == 0
        raise NotReal(f"an input of type {type(value).__name__ if is_opaque else array.dtype}")
    return array


def precision(operands: Iterable[Operand]) -> Dtype | None:
    """None if there are only Python's numbers."""
    types = {one.dtype.type for one in operands if not isinstance(one, float)}
    return None if not types else FLOAT32 if types == {np.float32} else FLOAT64


def common_shape(operands: Iterable[Operand]) -> Shape:
    shapes = {one.shape for one in operands if not isinstance(one, float)}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


def memory_order(operands: Iterable[Operand], shape: Shape) -> list[int]:
    """The axes from slowest to fastest, as the first operand that fills the shape has them."""
    axes = list(range(len(shape)))
    for one in operands if len(shape) > 1 else ():
        if not isinstance(one, float) and one.shape == shape and 0 not in one.strides:
            return (
                axes if one.flags.c_contiguous else sorted(axes, key=[-abs(step) for step in one.strides].__getitem__)
            )
    return axes


def empty(shape: Shape, dtype: Dtype, order: list[int], outer: Shape = (), allocate: Any = np.empty) -> Array:
    """Of shape `outer + shape`, with the axes of `shape` in this order in memory."""
    array: Array = allocate(outer + tuple([shape[axis] for axis in order]), dtype)
    if order == sorted(order):
        return array
    return array.transpose(*range(len(outer)), *(len(outer) + order.index(axis) for axis in range(len(order))))


def _on_huge_pages(place: int, shape: Shape, dtype: Dtype) -> Array:
    """For one of many large results, whose memory is always fresh, so that page faults can outlast the formula.

    NumPy asks for huge pages, but gets none for the unaligned ends. The padding is never touched, and so costs nothing.
    Each place starts a few cache lines on, or all results would compete for the same cache sets.
    """
    size = math.prod(shape) * dtype.itemsize
    padded = np.empty(size + 3 * HUGE_PAGE, np.uint8)
    start = -padded.ctypes.data % HUGE_PAGE + place % 64 * 17 * 64
    return padded[start : start + size].view(dtype).reshape(shape)


def blocks(shape: Shape, columns: int) -> Iterator[Block]:
    """They cover the shape in C order, and depend on nothing else."""
    room, steps = max(BLOCK_VALUES // max(columns, 1), 1024) // 64 * 64, []
    for length in reversed(shape):
        steps.append(max(room, 1))
        room //= max(length, 1)
    cuts = ([slice(at, at + step) for at in range(0, n, step)] for n, step in zip(shape, reversed(steps), strict=True))
    return itertools.product(*cuts)


def part(array: Array, index: Iterable[int | slice]) -> Array:
    """A view, even of a single element."""
    key: Any = (*index, ...)
    view: Array = array[key]
    return view


def spread(operands: Iterable[Operand], shape: Shape) -> list[Operand]:
    """Each with this shape, but a lone value as a number."""
    return [
        one if isinstance(one, float) else float(one.item()) if one.size == 1 else _broadcast(one, shape)
        for one in operands
    ]


def _broadcast(array: Array, shape: Shape) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def cut(operands: Iterable[Operand], block: Block, dtype: Dtype) -> list[Operand]:
    """A block of each, in the form that a program takes."""
    return [one if isinstance(one, float) else _native(one[block], dtype) for one in operands]


def _native(array: Array, dtype: Dtype) -> Array:
    is_native = array.dtype == dtype and array.flags.aligned and array.flags.c_contiguous
    return array if is_native else array.astype(dtype, order="C")


def fill(program: Program, operands: Sequence[Operand], outputs: Sequence[Array], dtype: Dtype) -> None:
    """Computes in `dtype`. The outputs have one shape, which the operands broadcast to."""
    shape = outputs[0].shape
    inputs = spread(operands, shape)
    if 0 in shape or (outputs[0].dtype == dtype and program.fill(inputs, outputs)):
        return
    order = memory_order(outputs, shape)
    inputs = [one if isinstance(one, float) else _apart(one, outputs).transpose(order) for one in inputs]
    outputs = [output.transpose(order) for output in outputs]
    for block in blocks(outputs[0].shape, len(inputs) + len(outputs)):
        parts, targets = cut(inputs, block, dtype), [part(output, block) for output in outputs]
        if targets[0].dtype != dtype or not program.fill(parts, targets):
            for target, values in zip(targets, computed(program, parts, targets[0].shape, dtype), strict=True):
                np.copyto(target, values != 0 if target.dtype == BOOL else values, casting="unsafe")


def computed(program: Program, parts: Sequence[Operand], shape: Shape, dtype: Dtype) -> list[Array]:
    """The outputs for one block, in new arrays."""
    results = [np.empty(shape, dtype) for _ in program.outputs]
    if not program.fill(parts, results):
        raise RuntimeError("a block was not in the form that a program takes")
    return results


def _apart(array: Array, outputs: Iterable[Array]) -> Array:
    """A copy, if writing a block of an output could change another block of it."""
    for output in outputs:
        if np.may_share_memory(array, output) and _layout(array) != _layout(output):
            try:
                if not np.shares_memory(array, output, max_work=10_000):  # type: ignore[arg-type]
                    continue
            except np.exceptions.TooHardError:
                pass
            distinct = array[tuple(slice(None) if step else slice(1) for step in array.strides)]
            return np.broadcast_to(distinct.copy(), array.shape)
    return array


def _layout(array: Array) -> object:
    return array.ctypes.data, array.strides, array.itemsize


def check_out(out: object, shape: Shape, dtype: Dtype, casting: Any = "same_kind") -> Array:
    """The caller's array for a result, which as in NumPy may be larger than the inputs."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"`out` must be a NumPy array, not {type(out).__name__}")
    if not out.flags.writeable:
        raise ValueError("`out` is read-only")
    if not np.can_cast(dtype, out.dtype, casting):
        raise TypeError(f"the result is {dtype}, which `out` of {out.dtype} cannot take by the rule {casting!r}")
    if out.shape != shape and np.broadcast_shapes(shape, out.shape) != out.shape:
        raise ValueError(f"`out` has shape {out.shape}, but the result has {shape}")
    return np.asarray(out)


def results(
    program: Program, operands: Sequence[Operand], groups: Sequence[tuple[Shape, bool]], shape: Shape, dtype: Dtype
) -> list[Array]:
    """An array for each group of outputs, which is a matrix of some shape or a lone value, and may be a condition."""
    order, arrays, outputs = memory_order(operands, shape), [], []
    are_large = len(groups) > 1 and math.prod(shape) >= LARGE_SAMPLES
    for place, (outer, is_condition) in enumerate(groups):
        allocate = partial(_on_huge_pages, place) if are_large else np.empty
        arrays.append(empty(shape, BOOL if is_condition else dtype, order, outer, allocate))
        outputs += [part(arrays[-1], entry) for entry in itertools.product(*map(range, outer))]
    fill(program, operands, outputs, dtype)
    return arrays
