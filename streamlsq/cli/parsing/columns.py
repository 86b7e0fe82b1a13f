"""Turn one column's cells into numbers or timestamps, counting those that cannot be read."""

import contextlib
import functools
import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streamlsq.cli.parsing.dates import Dates, by_distinct
from streamlsq.cli.parsing.epochs import NUMERIC_FORMATS, Epoch
from streamlsq.cli.parsing.numbers import BLANKS, Numbers, first_where, looks_numeric
from streamlsq.cli.parsing.request import Request, Trouble

_SAMPLE = 200
_DATED = r"\d[-/.: ] ?\w+[-/., ]+\d|\d{4}-\d\d|(?i:[a-z]{3}).*\d{4}|\d{8}T"


def _normalised_text(cells: Any, form: Any) -> Any:
    text = pc.utf8_trim_whitespace(pc.cast(cells, pa.string()))
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    return by_distinct(text, functools.partial(unicodedata.normalize, form), pa.string())


def key_texts(cells: Any) -> Any:
    """An accented letter is the same key, whichever way it is encoded."""
    return _normalised_text(cells, "NFC").fill_null("")


class Column:
    def __init__(self, name: str, request: Request) -> None:
        self.trouble = Trouble(f"unreadable cells in column {name!r}")
        self._format = None if request.time_format in NUMERIC_FORMATS else request.time_format
        self.numbers, self._dates = Numbers(name, request.decimal), Dates(name, self._format)
        self._epoch, may_be_time = Epoch(name, request), name in (*request.x, request.time)
        self.reader: Numbers | Dates | None = None if may_be_time else self.numbers
        self._blanks = pa.array(sorted({*BLANKS, *(text.strip().lower() for text in request.na)}))
        self._sentinels: list[float] = []
        for text in request.na:
            with contextlib.suppress(ValueError):
                self._sentinels.append(float(text.replace(",", ".")))

    def cleaned(self, cells: Any) -> Any:
        text = _normalised_text(cells, "NFKC")
        return pc.if_else(pc.is_in(pc.utf8_lower(text), self._blanks), None, text)

    def study(self, cells: Any) -> None:
        """Decide from the first cells whether these are numbers or times, and learn their mark."""
        if not _is_text(cells) or (self.reader is not None and self.numbers.mark):
            return
        sample = self.cleaned(cells[: 10 * _SAMPLE]).drop_null()[:_SAMPLE]
        if self.reader is None and not len(sample):
            sample = self.cleaned(cells).drop_null()[:_SAMPLE]
        if self.reader is None and len(sample):
            numeric = looks_numeric(sample)
            if self._format:
                is_time = len(self._dates.read(sample).drop_null()) >= max(numeric, 1)
            else:
                is_time = pc.sum(pc.match_substring_regex(sample, _DATED)).as_py() > numeric
            self.reader = self._dates if is_time else self.numbers if numeric else None
        if self.reader is self.numbers:
            self.numbers.learn(sample)

    def read(self, cells: Any, first_row: int, usual_mark: str | None) -> Any:
        values, reader = cells, self.reader or self.numbers
        if _is_text(cells) and (values := reader.read_plain(cells)) is None:
            text = self.cleaned(cells)
            if (values := reader.read_plain(text)) is None:
                values = reader.read(text, usual_mark)
            if unreadable := values.null_count - text.null_count:
                row, cell = first_where(text, pc.and_(values.is_null(), text.is_valid()))
                self.trouble.note(unreadable, first_row + row, cell)
        self.trouble.good += len(values) - values.null_count
        if self._sentinels and not pa.types.is_temporal(values.type):
            kind = values.type if pa.types.is_floating(values.type) else pa.float64()
            sentinels = pa.array(self._sentinels, kind)
            values = pc.if_else(
                pc.is_in(pc.cast(values, kind, safe=False), sentinels), None, values
            )
        if values.null_count == len(values):
            return pa.nulls(len(values), pa.float64())
        return values if pa.types.is_temporal(values.type) else self._epoch.convert(values)


def _is_text(cells: Any) -> bool:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return bool(
        pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    )
