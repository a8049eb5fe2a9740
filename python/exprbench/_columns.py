"""The values that fits take: numbers, with NaN for a missing one, and times as seconds."""

from __future__ import annotations

import datetime
import numbers
import sys
from typing import Any

import numpy as np

from ._bare import Array, Refused, as_array, in_64_bits, in_memory, is_from, is_masked, type_name

DURATION, DATE, ZONED_DATE = "a duration", "a date without a time zone", "a date with a time zone"


def as_data(value: Any, name: str) -> Any:
    """As `as_array`, but it also takes a lone time, or a number of another library."""
    return np.array(value, object) if _is_time(value) or _is_foreign_number(value) else as_array(value, name)


def as_data_in_memory(value: Any, name: str) -> Any:
    return in_memory(as_data(value, name))


def as_column(values: Any, name: str) -> Array:
    """Times are seconds, since 1970 for a date."""
    array = np.asarray(values)
    missing = np.ma.getmaskarray(values) if is_masked(values) else None
    if array.dtype == object:
        array = _unboxed(array if missing is None else np.where(missing, np.array(None), array), name)
    if array.dtype.kind in "Mm":
        array = _seconds(array, name)
    if array.dtype.kind not in "biufc":
        raise Refused(f"`{name}`, which holds {array.dtype} and not numbers")
    return in_64_bits(array if missing is None else np.where(missing, np.float64(np.nan), array))


def in_float64(column: Array) -> Array:
    """As a fit computes with it. A complex one has two such parts."""
    return column.astype(complex if column.dtype.kind == "c" else float, copy=False)


def kind_of_time(container: Any, bare: Any) -> str | None:
    """None if it holds no times. The bare values have lost any time zone, which the container's type still has."""
    if bare.dtype == object:
        return next((_kind_of(item) for item in np.asarray(bare).flat if _is_time(item)), None)
    if bare.dtype.kind != "M":
        return DURATION if bare.dtype.kind == "m" else None
    own = getattr(container, "dtype", None) or getattr(container, "type", None)
    own = getattr(own, "pyarrow_dtype", own)
    return ZONED_DATE if getattr(own, "tz", None) or getattr(own, "time_zone", None) else DATE


def is_missing(item: object) -> bool:
    pandas = sys.modules.get("pandas")
    is_null = item is None or (pandas is not None and (item is pandas.NA or item is pandas.NaT))
    return is_null or (isinstance(item, float) and item != item)


def _is_time(item: object) -> bool:
    is_typed = isinstance(item, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64)
    return is_typed and not is_missing(item)


def _is_foreign_number(item: Any) -> bool:
    if is_from(item, "sympy", "Expr"):
        return bool(item.is_extended_real and item.is_number)
    is_real = isinstance(item, numbers.Real) or is_from(item, "decimal", "Decimal")
    return is_real and not isinstance(item, int | float | np.generic)


def _kind_of(time: Any) -> str:
    if isinstance(time, datetime.timedelta | np.timedelta64):
        return DURATION
    return ZONED_DATE if getattr(time, "tzinfo", None) else DATE


def _unboxed(objects: Array, name: str) -> Array:
    """Python's objects, as floats or as NumPy's times."""
    items = [None if is_missing(item) else item for item in objects.flat]
    kinds = {_kind_of_item(item, name) for item in items if item is not None}
    if len(kinds) > 1:
        raise Refused(f"`{name}`, which has both {' and '.join(sorted(kinds)[:2])}")
    if kinds <= {"a number"}:
        return np.array([np.nan if item is None else float(item) for item in items]).reshape(objects.shape)
    nothing = np.timedelta64("NaT", "s") if kinds == {DURATION} else np.datetime64("NaT", "s")
    return np.array([nothing if item is None else _in_numpy(item) for item in items]).reshape(objects.shape)


def _kind_of_item(item: object, name: str) -> str:
    if _is_time(item):
        return _kind_of(item)
    if isinstance(item, int | float | np.integer | np.floating | np.bool_) or _is_foreign_number(item):
        return "a number"
    raise Refused(f"`{name}`, which holds {type_name(type(item))} and not numbers")


def _in_numpy(time: Any) -> Any:
    if is_from(time, "pandas", "Timestamp", "Timedelta"):
        return time.to_numpy()
    if _kind_of(time) == ZONED_DATE:
        time = time.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return np.timedelta64(time) if _kind_of(time) == DURATION else np.datetime64(time)


def _seconds(times: Array, name: str) -> Array:
    """The whole seconds and the rest are converted apart, so that a time has one value whatever its unit."""
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in ("Y", "M", "generic"):
        raise Refused(f"`{name}`, which holds {times.dtype} and so has no length in seconds")
    whole = times.astype(f"{times.dtype.kind}8[s]")
    seconds = np.asarray(whole.astype(np.int64) + (times - whole) / np.timedelta64(1, "s"))
    if times.size > 1 and (seconds != np.floor(seconds)).any() and (known := times[~np.isnat(times)]).size:
        _check_rounding((known - known.min()) / np.timedelta64(1, "s"), seconds[~np.isnat(times)], name)
    return seconds


def _check_rounding(offsets: Array, floats: Array, name: str) -> None:
    """Refuses values that float64 moves by a noticeable share of their spread or of their usual step.

    The offsets are their true distances from the least.
    """
    if offsets.size < 2 or (spread := float(offsets.max())) > 2**40 * np.spacing(abs(floats).max()):
        return
    error = np.ptp(floats - floats.min() - offsets) / 2
    if error > 1e-4 * spread or (
        error * offsets.size > 0.05 * spread and error * len(np.unique(offsets)) > 0.05 * spread
    ):
        what = f"`{name}`, whose values are too close together for float64, so far from zero"
        raise Refused(what, f"subtract the least of them, as in `{name} - {name}.min()`")
