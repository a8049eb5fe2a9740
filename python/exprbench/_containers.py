"""What the module for each library of containers reports about a call."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from ._bare import Shape


class Habits(NamedTuple):
    """How a library treats missing values."""

    # The engine's name for the rule by which nulls reach a result.
    nulls: str
    # The reductions that leave NaN out.
    skips_nan: tuple[str, ...]


NUMPY = Habits("masked", ())
EXTREMES = ("min", "max")
EVERY_REDUCTION = ("sum", "mean", "prod", *EXTREMES)


class Container(NamedTuple):
    """One library's inputs to a call, once they are paired up."""

    places: Collection[int]
    shape: Shape
    habits: Habits
    # It takes a result and the axes that were reduced, and gives the result in the container.
    restore: Callable[[Any, tuple[int, ...]], Any]
    has_labels: bool = True
    is_reordered: bool = False
    # Whether an array with fewer axes runs along the first ones.
    pairs_by_rows: bool = False


def common_name(labelled: Iterable[Any]) -> Any:
    names = {one.name for one in labelled}
    return names.pop() if len(names) == 1 else None
