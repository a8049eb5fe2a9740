"""The right answer to a call, by which `compare` judges its rivals. `docs/method.md` gives the reasons."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Array
from ._call_arguments import Arguments, copies, parts

# The error that any rival may have, in units in the last place.
_ULPS = 1_000
# Beyond that, its errors may be so many times the function's own.
_MARGIN = 16
# The arguments are moved by so many units in the last place, to see how sensitive the function is.
_NUDGE_ULPS = 64

Outcome: TypeAlias = dict[str, Array]
"""What a call gave, and what it left in its arguments, each part by where it is."""


def outcome_of(result: Any, arguments: Arguments) -> Outcome:
    # A function may return the same buffer from every call.
    results = {where: np.array(part) for where, part in parts(result, "the result")}
    if not results and not isinstance(result, (tuple, list, dict)):
        raise TypeError(f"its result, a {type(result).__name__}, holds no arrays or numbers to check")
    return results | {where: np.asarray(part) for where, part in arguments.parts().items()}


class Answer:
    """What a function does with some arguments, which themselves are never written to."""

    def __init__(self, function: Callable[..., Any], arguments: Arguments) -> None:
        self.arguments, self._function, self._arrays = arguments, function, arguments.arrays()
        self._right = self._outcome(self.copy_of_arguments())
        before = arguments.parts()
        changed = [where for where, part in before.items() if not _is_same(self._right.get(where), np.asarray(part))]
        results = {where for where in self._right if where.startswith("the result")}
        self.writes = bool(changed) or self._right.keys() - results != before.keys()
        self._written = [before[where] for where in changed]
        self.samples = max([1, *(part.size for part in self._right.values())])
        self._floats = [part.dtype for part in self._right.values() if part.ndim and part.dtype.kind in "fc"]
        self.is_float64 = not self._floats or any(np.finfo(dtype).bits > 32 for dtype in self._floats)
        if fault := self.judge(self._outcome(self.copy_of_arguments()), may_be_sensitive=False)[0]:
            raise ValueError(
                f"two calls on the same arguments disagree, so no answer can be checked: {fault}\n"
                "hint: pass random numbers, or their generator, as an argument"
            )

    def copy_of_arguments(self) -> Arguments:
        """For a call that is not yet known to leave any of them alone."""
        return self.arguments.replaced(copies(self._arrays, [one for one in self._arrays if one.flags.writeable]))

    def renewed_arguments(self) -> Arguments:
        """For a call that writes what the function writes."""
        return self.arguments.replaced(copies(self._arrays, self._written))

    def judge(
        self, found: Outcome, keeps_types: bool = False, may_be_sensitive: bool = True
    ) -> tuple[str | None, float]:
        """What is wrong with an outcome, if anything, and its largest finite error."""
        if lacking := [where for where in self._right if where not in found]:
            return f"it lacks {lacking[0]}", 0.0
        if extra := [where for where in found if where not in self._right]:
            return f"it also has {extra[0]}", 0.0
        largest = 0.0
        for where, right in self._right.items():
            own = found[where]
            if own.shape != right.shape:
                return f"{where} has shape {own.shape}, but should have {right.shape}", 0.0
            if keeps_types and own.dtype != right.dtype:
                return f"{where} is {own.dtype}, but should be {right.dtype}", 0.0
            if _is_same(own, right):
                continue
            errors = _errors(own, right)
            largest = max(largest, float(errors.max(initial=0, where=np.isfinite(errors))))
            allowance = _ULPS * self._epsilon(right)
            if errors.max() <= allowance:
                continue
            if may_be_sensitive and (np.sort(errors) <= allowance + _MARGIN * self._own_errors[where]).all():
                continue
            worst = np.unravel_index(errors.argmax(), right.shape)
            place = f" at {list(map(int, worst))}" if right.ndim else ""
            return f"{where}{place} is {own[worst]}, but should be {right[worst]}", largest
        return None, largest

    def _epsilon(self, right: Array) -> float:
        """Of the coarsest floats that may have gone into a part."""
        is_float = right.dtype.kind in "fc"
        return max(float(np.finfo(dtype).eps) for dtype in [right.dtype, *self._floats]) if is_float else 0.0

    def _outcome(self, arguments: Arguments) -> Outcome:
        return outcome_of(self._function(*arguments.positional, **arguments.named), arguments)

    @cached_property
    def _own_errors(self) -> dict[str, Array]:
        """For each part, in ascending order: how far its values move when only the rounding changes."""
        errors = {where: np.zeros(right.size) for where, right in self._right.items()}
        for varied in self._variations():
            try:
                outcome = self._outcome(varied)
            except Exception:
                # Not every function takes wider floats, or arguments that have moved.
                continue
            for where, right in self._right.items():
                if where in outcome and outcome[where].shape == right.shape:
                    errors[where] = np.maximum(errors[where], _errors(outcome[where], right))
        return {where: np.sort(values) for where, values in errors.items()}

    def _variations(self) -> Iterator[Arguments]:
        floats = [array for array in self._arrays if array.dtype.kind in "fc"]
        wider = (np.float64 if np.finfo(one.dtype).bits < 64 else np.longdouble for one in floats)
        yield self.arguments.replaced(
            (one, one.astype(np.promote_types(one.dtype, wide))) for one, wide in zip(floats, wider, strict=True)
        )
        random = np.random.default_rng(0)
        for _ in range(2):
            yield self.arguments.replaced((one, _nudged(one, random)) for one in floats)


def _nudged(array: Array, random: np.random.Generator) -> Array:
    """A whole number stays as it is, as it may be an exponent or a code."""
    factors = 1 + _NUDGE_ULPS * float(np.finfo(array.dtype).eps) * random.choice([-1.0, 1.0], array.shape)
    with np.errstate(all="ignore"):
        return np.where(array == np.round(array), array, array * factors).astype(array.dtype)


def _is_same(one: Array | None, other: Array) -> bool:
    return one is not None and one.shape == other.shape and not _are_unequal(one, other).any()


def _are_unequal(one: Array, other: Array) -> Array:
    """Any NaN equals any NaN."""
    if object in (one.dtype, other.dtype):
        # A missing value of pandas has no truth value.
        one, other = one.astype(str), other.astype(str)
    return np.asarray((one != other) & ((one == one) | (other == other)))


def _errors(found: Array, right: Array) -> Array:
    """Flat, and as shares of each value plus the size of the larger ones. Where no rounding is due, any is infinite."""
    found, right = found.ravel(), right.ravel()
    if right.dtype.kind not in "fc" or found.dtype.kind not in "biufc":
        return np.where(_are_unequal(found, right), np.inf, 0.0)
    with np.errstate(all="ignore"):
        wide, is_finite = right.astype(np.promote_types(right.dtype, np.float64)), np.isfinite(right)
        scale = np.quantile(np.abs(wide[is_finite]), 0.9) if is_finite.any() else 0.0
        errors = np.abs(found - wide) / (
            scale + np.abs(wide) + float(np.finfo(right.dtype).tiny / np.finfo(right.dtype).eps)
        )
        is_usual = is_finite & np.isfinite(found)
        return np.where(is_usual, errors, np.where(_are_unequal(found, right), np.inf, 0.0)).astype(np.float64)
