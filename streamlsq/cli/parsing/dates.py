"""Timestamps from text, in the spellings that loggers and spreadsheets use."""

import contextlib
import datetime as dt
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamlsq.cli.parsing.numbers import Ambiguous

_MONTHS = "january february march april may june july august september october november december"
_PARTS = (
    r"(?i)^(?P<date>.*?)(?:(?:,?\s+|[T_])(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+]\d\d?(?::?\d\d)?)?)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/. ](\d\d?)(?:[-/. ](\d\d?))?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +")
_ZONE = re.compile(r"([-+])(\d\d?):?(\d\d)?$")
_NANOSECONDS = pa.timestamp("ns")
_EPOCH = dt.date(1970, 1, 1)


def by_distinct(text: Any, convert: Any, kind: Any) -> Any:
    distinct = pc.unique(text)
    values = [None if cell is None else convert(cell) for cell in distinct.to_pylist()]
    return pa.array(values, kind).take(pc.index_in(text, distinct))


def _named_month(text: str) -> tuple[int, int, int] | None:
    """5 Jan 2024, January 5th, 2024, 05-JAN-24, 2024-Jan-05 or Jan 2024."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=\d)(st|nd|rd|th)", "", text))
    numbers = re.findall(r"\d+", text)
    if len(words) != 1 or len(words[0]) < 3 or not 1 <= len(numbers) <= 2:
        return None
    month = next((n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(words[0])), 0)
    year, *day = numbers if len(numbers[0]) == 4 else numbers[::-1]
    if len(year) == 2 and day:
        year = ("19" if year >= "69" else "20") + year
    return (int(year), month, int(day[0]) if day else 1) if len(year) == 4 else None


def _offset_seconds(zone: str) -> int:
    match = _ZONE.search(zone)
    return int(match[1] + "1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60) if match else 0


def _whole(text: Any) -> Any:
    return pc.cast(pc.utf8_lpad(text, 1, "0"), pa.int64())


class Dates:
    """One column's reader. It learns whether days come first from a day over 12."""

    def __init__(self, name: str, time_format: str | None) -> None:
        self._name, self._format = name, time_format
        self._day_first: bool | None = None

    @property
    def is_settled(self) -> bool:
        return self._day_first is not None

    def _ambiguous(self, cell: str, problem: str) -> Ambiguous:
        return Ambiguous(
            f"{cell!r} in column {self._name!r} {problem}; "
            "give --time-format, such as '%d/%m/%Y %H:%M'"
        )

    def learn(self, text: Any) -> None:
        dates = pc.struct_field(pc.extract_regex(text, _PARTS), "date")
        for cell in pc.unique(dates).drop_null().to_pylist():
            if match := _YEAR_LAST.fullmatch(cell):
                first, second = int(match[1]) > 12, int(match[2]) > 12
                if first != second and self._day_first not in (None, first):
                    raise self._ambiguous(
                        cell, "has day and month in another order than earlier rows"
                    )
                self._day_first = first if first != second else self._day_first

    def _days(self, cell: str) -> int | None:
        text = _WEEKDAY.sub("", cell.casefold())
        if match := _YEAR_FIRST.fullmatch(text):
            numbers: Any = [*map(int, filter(None, match.groups())), 1][:3]
        elif match := _YEAR_LAST.fullmatch(text):
            if len(match[3]) == 2:
                raise ValueError(str(self._ambiguous(cell, "does not show which part is the year")))
            if self._day_first is None and int(match[1]) != int(match[2]):
                raise self._ambiguous(cell, "may have the day or the month first")
            numbers = map(int, match.group(3, 2, 1) if self._day_first else match.group(3, 1, 2))
        else:
            numbers = _named_month(text)
        try:
            return (dt.date(*numbers) - _EPOCH).days if numbers else None
        except (ValueError, OverflowError):
            return None

    def _formatted(self, cell: str) -> dt.datetime | None:
        try:
            moment = dt.datetime.strptime(cell, self._format or "")
        except ValueError:
            return None
        return moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment

    def read_plain(self, text: Any) -> Any:
        """The values if every cell is ISO 8601 of one kind, else None."""
        for kind in () if self._format else (_NANOSECONDS, pa.timestamp("ns", "UTC")):
            with contextlib.suppress(pa.ArrowInvalid):
                pc.cast(text[:50], kind)
                return pc.cast(text, kind).cast(_NANOSECONDS)
        return None

    def read(self, text: Any, usual_mark: str | None = None) -> Any:
        """In UTC; null where a cell is unreadable."""
        if self._format:
            return by_distinct(text, self._formatted, pa.timestamp("us"))
        self.learn(text)
        parts = pc.extract_regex(text, _PARTS)
        date, hour, minute, second, fraction, half, zone = (
            pc.struct_field(parts, i) for i in range(7)
        )
        hours, minutes, seconds = _whole(hour), _whole(minute), _whole(second)
        twelve = pc.not_equal(half, "")
        valid = pc.and_(
            pc.less_equal(hours, pc.if_else(twelve, 12, 24)),
            pc.less_equal(pc.max_element_wise(minutes, seconds), 60),
        )
        hours = pc.if_else(pc.and_(twelve, pc.equal(hours, 12)), 0, hours)
        hours = pc.if_else(pc.equal(pc.utf8_lower(half), "pm"), pc.add(hours, 12), hours)
        total = by_distinct(date, self._days, pa.int64())
        for per_unit, count in ((24, hours), (60, minutes), (60, seconds)):
            total = pc.add(pc.multiply(total, per_unit), count)
        total = pc.if_else(
            valid, pc.subtract(total, by_distinct(zone, _offset_seconds, pa.int64())), None
        )
        if (pc.max(pc.abs(total)).as_py() or 0) > 9e9:  # beyond what int64 nanoseconds hold
            return total.cast(pa.timestamp("s"))
        return pc.add(pc.multiply(total, 10**9), _whole(pc.utf8_rpad(fraction, 9, "0"))).cast(
            _NANOSECONDS
        )
