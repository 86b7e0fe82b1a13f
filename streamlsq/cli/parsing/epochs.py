"""Times that a file gives as numbers: Unix times, and spreadsheets' day numbers."""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamlsq.cli.parsing.request import Request

# Each --time-format: nanoseconds per unit, and the number at 1970-01-01.
_EPOCHS = {
    "unix": (10**9, 0),
    "unix-ms": (10**6, 0),
    "unix-us": (10**3, 0),
    "unix-ns": (1, 0),
    "excel": (86_400 * 10**9, 25_569),
}
NUMERIC_FORMATS = ("number", *_EPOCHS)

_DAY_NUMBERS = (32_874, 54_789)  # 1990 to 2050


def _holds_times(name: str, request: Request) -> bool:
    """Among several features, only its name can say so."""
    if request.time is not None:
        return name == request.time
    if request.time_format in _EPOCHS and request.x == (name,):
        return True
    return name in request.x and bool(re.match(r"(?i)\s*(date|time)(time|stamp)?\s*$", name))


class Epoch:
    """Makes one column's numbers timestamps, where --time-format says how."""

    def __init__(self, name: str, request: Request) -> None:
        self._name, holds_times = name, _holds_times(name, request)
        self._scale = _EPOCHS.get(request.time_format or "") if holds_times else None
        self._in_doubt = holds_times and request.time_format is None

    def convert(self, numbers: Any) -> Any:
        if self._in_doubt:
            self._in_doubt, first = False, float(numbers.drop_null()[0].as_py())
            if _DAY_NUMBERS[0] <= first <= _DAY_NUMBERS[1]:
                raise ValueError(
                    f"{first:g} in column {self._name!r} may be a spreadsheet's day number; "
                    "give --time-format excel or --time-format number"
                )
        if self._scale is None:
            return numbers
        unit, origin = self._scale
        try:
            if pa.types.is_integer(numbers.type):
                ticks = pc.multiply_checked(pc.subtract(numbers.cast(pa.int64()), origin), unit)
            else:  # whole microseconds, as a float has no more to give
                finite = pc.if_else(pc.is_finite(numbers), numbers.cast(pa.float64()), None)
                micro = pc.round(pc.multiply(pc.subtract(finite, origin), unit / 1000))
                ticks = pc.multiply_checked(micro.cast(pa.int64()), 1000)
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"column {self._name!r} gives times beyond the year 2262; check --time-format"
            ) from error
        return ticks.cast(pa.timestamp("ns"))
