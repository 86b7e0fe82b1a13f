"""Single values, as the two doubles that kernels compute with."""

import datetime as dt
import decimal
import math
import numbers
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from streamlsq.kernels.calls.python_values import SMALL_INTEGER
from streamlsq.refusals import Cause, RefusedType, RefusedValue, Where
from streamlsq.times import duration_nanoseconds, timestamp_nanoseconds

# What a column holds. An "integer" is a number too large for float64 to be taken as rounded.
Kind: TypeAlias = Literal["number", "integer", "timestamp"] | None

_LARGEST_INTEGER = 10**300
_ARROW_TIMES = {"TimestampScalar": np.datetime64, "DurationScalar": np.timedelta64}


class Cell(NamedTuple):
    high: float
    low: float
    kind: Kind


MISSING = Cell(math.nan, 0.0, None)


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return True
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    if isinstance(value, decimal.Decimal):
        return value.is_nan()
    return isinstance(value, float | np.floating) and math.isnan(value)


def plain_value(value: Any) -> Any:
    """The Python or NumPy scalar inside an Arrow scalar or a 0-D array."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    if not hasattr(value, "as_py"):
        return value
    if kind := _ARROW_TIMES.get(type(value).__name__):  # datetime lacks their range and digits
        return kind(value.value, value.type.unit)
    if type(value).__name__ == "Date32Scalar":
        return np.datetime64(value.value, "D")
    return value.as_py()


def whole_number(value: Any) -> int | None:
    """An integer, decimal or fraction as an int, if it is one. A float is taken as rounded."""
    if isinstance(value, int | numbers.Integral):
        return None if isinstance(value, np.timedelta64) else int(value)
    if isinstance(value, numbers.Rational | decimal.Decimal) and not is_missing(value):
        exact: Any = value
        if -_LARGEST_INTEGER <= exact <= _LARGEST_INTEGER and exact == int(exact):
            return int(exact)
    return None


def exact_ratio(numerator: int, denominator: int) -> tuple[float, float]:
    high = numerator / denominator
    top, bottom = high.as_integer_ratio()
    return high, (numerator * bottom - top * denominator) / (denominator * bottom)


def read_cell(value: Any, name: Where, unit: int | None = None) -> Cell:
    """Read a number or, given the nanoseconds in a `unit`, a timestamp or timedelta too."""
    if type(value) is float:
        return Cell(value, 0.0, None if math.isnan(value) else "number")
    value = plain_value(value)
    if is_missing(value):
        return MISSING
    if isinstance(value, dt.date | np.datetime64):
        if unit:
            return Cell(*exact_ratio(timestamp_nanoseconds(value), unit), "timestamp")
    elif isinstance(value, dt.timedelta | np.timedelta64):
        if unit:
            return Cell(*exact_ratio(duration_nanoseconds(value, name), unit), "number")
    elif (whole := whole_number(value)) is not None:
        whole = max(-_LARGEST_INTEGER, min(whole, _LARGEST_INTEGER))
        return Cell(*exact_ratio(whole, 1), "integer" if abs(whole) > SMALL_INTEGER else "number")
    elif isinstance(value, Fraction) and abs(value) > _LARGEST_INTEGER:
        return read_cell(int(value), name)  # float would overflow
    elif isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
        return read_cell(float(value), name)
    expected = "a real number or a timestamp" if unit else "a real number"
    raise RefusedType(
        Cause.TYPE, name, f"must be {expected}, got {type(value).__name__} {value!r:.60}"
    )


def read_time(value: Any, name: Where) -> Cell:
    """A timestamp or a number of seconds, in whole nanoseconds."""
    cell = read_cell(value, name, 1)
    if cell.kind == "timestamp" or not math.isfinite(cell.high):
        return cell
    if isinstance(plain_value(value), dt.timedelta | np.timedelta64):
        return cell
    seconds = max(-1e200, min(cell.high, 1e200))
    high = round(seconds * 1e9)  # the same two doubles as `seconds_to_clock` gives
    low = 0 if abs(high) < 2**52 else round(Fraction(seconds) * 10**9 - high)
    return Cell(float(high), float(low), "number")


def time_too_large(name: Where, nanoseconds: float, kind: Kind) -> RefusedValue:
    if kind == "timestamp":
        return RefusedValue(Cause.RANGE, name, "is more than 3,000 years from 1970")
    problem = f"is {nanoseconds / 1e9:g} seconds, which is over 1e11 and probably milliseconds"
    return RefusedValue(Cause.TIME_TOO_LARGE, name, problem)
