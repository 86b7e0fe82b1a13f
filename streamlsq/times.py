"""Timestamps and durations of any library, as exact nanoseconds."""

import datetime as dt
import functools
import re
from fractions import Fraction
from typing import Any

import numpy as np

UNITS = {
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
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


@functools.cache
def tick_length(dtype: np.dtype[Any]) -> int | Fraction | None:
    """Nanoseconds in a step of a datetime64 or timedelta64; None for months and years."""
    unit, count = np.datetime_data(dtype)
    return _NUMPY_UNITS[unit] * count if unit in _NUMPY_UNITS else None


def timestamp_nanoseconds(value: dt.date | np.datetime64) -> int:
    """Since 1970-01-01 UTC. A naive timestamp is taken as UTC."""
    if hasattr(value, "to_datetime64"):  # pandas, whose nanoseconds datetime would drop
        value = value.to_datetime64()
    if isinstance(value, np.datetime64):
        tick = tick_length(value.dtype)
        if tick is None:
            return timestamp_nanoseconds(value.astype("datetime64[D]"))
        return round(int(value.view(np.int64)) * tick)
    if not isinstance(value, dt.datetime):
        value = dt.datetime(value.year, value.month, value.day)
    offset = value.utcoffset()
    elapsed = value - _EPOCH if offset is None else value.replace(tzinfo=None) - _EPOCH - offset
    return elapsed // _MICROSECOND * 1000


def as_datetime64(value: Any) -> Any:
    """A datetime of any library or zone as a datetime64; anything else as it is."""
    if not isinstance(value, dt.datetime):
        return value
    if hasattr(value, "to_datetime64"):
        return value.to_datetime64()
    return np.datetime64(timestamp_nanoseconds(value) // 1000, "us")


def to_timestamp(nanoseconds: int) -> np.datetime64:
    """In the finest unit that holds it; NaT if none does."""
    for unit in ("ns", "us", "s"):
        if abs(ticks := nanoseconds // UNITS[unit]) < 2**63:
            return np.datetime64(ticks, unit)
    return np.datetime64("NaT", "ns")


def is_duration(value: object) -> bool:
    return isinstance(value, str | dt.timedelta | np.timedelta64) or hasattr(value, "as_py")


def duration_nanoseconds(value: Any, name: str) -> int:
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
    elif not isinstance(value, str):
        raise TypeError(f"{name} must be a timedelta or a string such as '90s', got {given!r}")
    elif (match := _DURATION.fullmatch(value)) and match[2] in UNITS:
        return round(Fraction(match[1]) * UNITS[match[2]])
    raise ValueError(
        f"{name} must be a duration such as '90s', with unit ns, us, ms, s, min, h, d or w "
        f"(m is ambiguous, and months and years vary in length), got {given!r}"
    )


def duration_text(nanoseconds: int) -> str:
    """The shortest exact spelling, so that equal durations compare equal."""
    unit = next(unit for unit, length in UNITS.items() if nanoseconds % length == 0)
    return f"{nanoseconds // UNITS[unit]}{unit}"
