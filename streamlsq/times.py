"""Timestamps and durations of any library as exact nanoseconds, and back as users see them."""

import datetime as dt
import functools
import math
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from streamlsq.refusals import Cause, RefusedType, RefusedValue, Where

UNITS = {
    "y": 31_557_600 * 10**9,
    "w": 604_800 * 10**9,
    "d": 86_400 * 10**9,
    "h": 3_600 * 10**9,
    "min": 60 * 10**9,
    "s": 10**9,
    "ms": 10**6,
    "us": 10**3,
    "ns": 1,
}
_NUMPY_UNITS: dict[str, int | Fraction] = {
    **UNITS,
    "W": UNITS["w"],
    "D": UNITS["d"],
    "m": UNITS["min"],
    "generic": 1,
    **{unit: Fraction(1, 1000**power) for power, unit in enumerate(("ps", "fs", "as"), 1)},
}
_DURATION = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-zA-Z]+)\s*")
_SPELLINGS = {**UNITS, "D": UNITS["d"]}
# As pandas and Polars spell months, quarters, years, anchored weeks and business days.
_CALENDAR = re.compile(r"\s*\d*\s*(mo|q|[BC]|bh|(S|C?B)?[MQYA][SE]?(-\w+)?|W(-\w+)?)\s*")
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_SECOND = UNITS["s"]

NO_TICK = -(2**63)  # NaT, as an int64


@functools.cache
def tick_length(dtype: np.dtype[Any]) -> int | Fraction | None:
    """Nanoseconds in a step of a datetime64 or timedelta64; None for months and years."""
    unit, count = np.datetime_data(dtype)
    return _NUMPY_UNITS[unit] * count if unit in _NUMPY_UNITS else None


def in_even_ticks(stamps: Any) -> Any:
    """A datetime64, or an array of them, in days if it was in months or years."""
    return stamps if tick_length(stamps.dtype) else stamps.astype("datetime64[D]")


def _microseconds_since_epoch(value: dt.datetime) -> int:
    offset = value.utcoffset()
    elapsed = value - _EPOCH if offset is None else value.replace(tzinfo=None) - _EPOCH - offset
    return elapsed // _MICROSECOND


def as_datetime64(value: Any) -> Any:
    """A datetime of any library or zone as a datetime64; anything else as it is."""
    if not isinstance(value, dt.datetime):
        return value
    if hasattr(value, "to_datetime64"):  # pandas, whose nanoseconds datetime would drop
        return value.to_datetime64()
    return np.datetime64(_microseconds_since_epoch(value), "us")


def timestamp_nanoseconds(value: dt.date | np.datetime64) -> int:
    """Since 1970-01-01 UTC. A naive timestamp is taken as UTC."""
    if type(value) is dt.datetime:
        return _microseconds_since_epoch(value) * 1000
    stamp = in_even_ticks(np.datetime64(as_datetime64(value)))
    return round(int(stamp.view(np.int64)) * (tick_length(stamp.dtype) or 0))


def _in_finest_unit(seconds: NDArray[Any], nanoseconds: NDArray[Any], kind: str) -> NDArray[Any]:
    """Whole seconds plus whole nanoseconds, both as floats. What no unit holds is NaT."""
    size = np.abs(seconds + nanoseconds / _SECOND)
    held = size < 2.0**63
    largest = size.max(initial=0, where=held)
    unit = next((unit for unit in ("ns", "us") if largest < 2**63 * UNITS[unit] / _SECOND), "s")
    whole, rest = (np.where(held, part, 0).astype(np.int64) for part in (seconds, nanoseconds))
    ticks = whole * (_SECOND // UNITS[unit]) + rest // UNITS[unit]
    return np.where(held, ticks, NO_TICK).view(f"{kind}[{unit}]")


def _seconds_and_rest(nanoseconds: Sequence[int | None]) -> NDArray[np.float64]:
    parts = [
        (math.nan, 0) if count is None or abs(count) > 2**100 else divmod(count, _SECOND)
        for count in nanoseconds
    ]
    return np.array(parts, np.float64).reshape(-1, 2).T


def time_array(nanoseconds: Sequence[int | None], kind: str = "datetime64") -> NDArray[Any]:
    """As datetime64 or timedelta64, in the finest unit that holds them all. None is NaT."""
    seconds, rest = _seconds_and_rest(nanoseconds)
    return _in_finest_unit(seconds, rest, kind)


def to_timestamp(nanoseconds: int) -> np.datetime64:
    """In the finest unit that holds it; NaT if none does."""
    stamp: np.datetime64 = time_array([nanoseconds])[0]
    return stamp


@overload
def shown_time(
    high: float, low: float, kind: str | None, unit: int = 1
) -> float | np.datetime64: ...
@overload
def shown_time(
    high: NDArray[Any], low: NDArray[Any], kind: str | None, unit: int = 1
) -> NDArray[Any]: ...
def shown_time(high: Any, low: Any, kind: str | None, unit: int = 1) -> Any:
    """The kernels' two doubles, which count steps of `unit` nanoseconds, as users give times.

    That is datetime64 where `kind` is "timestamp", else seconds; NaT or NaN where unset.
    Scalars give a scalar, and 1-D arrays an array.
    """
    highs, lows = np.atleast_1d(high, low)
    if unit == 1:
        with np.errstate(invalid="ignore"):
            seconds, rest = np.divmod(highs, _SECOND)
        rest = np.rint(rest + lows)
    else:  # the product needs more digits than a float has
        seconds, rest = _seconds_and_rest(
            [
                round((Fraction(upper) + Fraction(lower)) * unit) if math.isfinite(upper) else None
                for upper, lower in zip(highs.tolist(), lows.tolist(), strict=True)
            ]
        )
    if kind == "timestamp":
        shown = _in_finest_unit(seconds, rest, "datetime64")
        return shown if np.ndim(high) else shown[0]
    # Each form rounds only once in its range, so that a time comes back as it was given.
    is_near = np.abs(seconds) < 2**53 // _SECOND
    shown = np.where(is_near, (seconds * _SECOND + rest) / _SECOND, seconds + rest / _SECOND)
    return shown if np.ndim(high) else float(shown[0])


def is_duration(value: object) -> bool:
    return isinstance(value, str | dt.timedelta | np.timedelta64) or any(
        hasattr(value, name) for name in ("as_py", "rollforward")
    )


def _calendar_offset(name: Where, offset: object) -> RefusedValue:
    problem = f"is {offset!r}, a calendar offset, and months, years and business days vary"
    return RefusedValue(Cause.TYPE, name, f"{problem}; give a duration such as '30d' or '1y'")


def _offset_nanoseconds(offset: Any, name: Where) -> int:
    try:
        return int(offset.nanos)
    except ValueError:
        raise _calendar_offset(name, offset) from None


def duration_nanoseconds(value: Any, name: Where) -> int:
    """Read a timedelta, or a string such as ``"90s"``."""
    given = value
    if hasattr(value, "as_py"):  # Arrow
        value = value.as_py()
    if hasattr(value, "to_timedelta64"):  # pandas
        value = value.to_timedelta64()
    if isinstance(value, dt.timedelta):
        return value // _MICROSECOND * 1000
    if isinstance(value, np.timedelta64):
        tick = tick_length(value.dtype)
        if tick and not np.isnat(value) and np.datetime_data(value.dtype)[0] != "generic":
            return round(int(value.view(np.int64)) * tick)
    elif hasattr(value, "rollforward"):  # a pandas offset
        return _offset_nanoseconds(value, name)
    elif not isinstance(value, str):
        raise RefusedType(
            Cause.TYPE, name, f"must be a timedelta or a string such as '90s', got {given!r}"
        )
    elif (match := _DURATION.fullmatch(value)) and match[2] in _SPELLINGS:
        return round(Fraction(match[1]) * _SPELLINGS[match[2]])
    elif _CALENDAR.fullmatch(value):
        raise _calendar_offset(name, value)
    raise RefusedValue(
        Cause.TYPE,
        name,
        "must be a duration such as '90s', with unit ns, us, ms, s, min, h, d, w or y "
        f"(m is ambiguous, and months vary in length), got {given!r}",
    )


def duration_text(nanoseconds: int) -> str:
    """The shortest exact spelling, so that equal durations compare equal."""
    unit = next(unit for unit, length in UNITS.items() if nanoseconds % length == 0)
    return f"{nanoseconds // UNITS[unit]}{unit}"
