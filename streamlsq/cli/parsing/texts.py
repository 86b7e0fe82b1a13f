"""Delimited text and JSON Lines, as batches of the wanted columns' cells."""

import csv
import io
import json
import re
from collections.abc import Iterator
from string import digits
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamlsq.cli.parsing.header import SPACES, Header, HeaderSearch, is_comment, split
from streamlsq.cli.parsing.request import Request, Trouble, find_column, locate

_LONGEST_CELL = 2**20
_TOTALS = ("Total", "TOTAL", "total", "Totals", "Grand Total", "Sum", "SUM")


class Cells(NamedTuple):
    columns: list[Any]  # Arrow arrays, in the request's order
    labels: list[str]  # every column that was found


def _any(mask: Any) -> bool:
    return bool(pc.any(mask).as_py())


def _text_columns(rows: list[list[str | None]], count: int) -> list[Any]:
    return [pa.array([row[j] for row in rows], pa.string()) for j in range(count)]


class _Delimited:
    def __init__(self, header: Header, trouble: Trouble, *, starts_with_key: bool) -> None:
        self._totals = () if starts_with_key else _TOTALS
        label = header.labels[0]
        self._not_data = (*self._totals, *[label, "\ufeff" + label] * (label[:1] not in digits))
        self._header, self._trouble, self._open, self._rows = header, trouble, "", 0
        self._quoted = re.compile(f'(?<![^\\n{re.escape(header.delimiter)}])"(?:[^"]++|"")*+("?)')

    def parse(self, text: str) -> list[Any]:
        text = self._whole_rows(self._open + text)
        columns = self._parse_regular(text) or self._parse_irregular(text)
        self._rows += len(columns[0])
        return columns

    def finish(self) -> None:
        if self._open:
            raise ValueError(f"a quote is never closed, in {self._open[:60]!r}")

    def _whole_rows(self, text: str) -> str:
        """Hold back a last row whose quoted cell goes on in the next block."""
        self._open = ""
        if '"' in text and text.count('"') % 2:
            bare = self._quoted.sub(lambda cell: "x" * len(cell[0]) if cell[1] else "\0", text)
            if bare.endswith("\0"):
                start = bare.rfind("\n") + 1
                text, self._open = text[:start], text[start:]
        if len(self._open) > _LONGEST_CELL:
            self.finish()
        return text

    def _parse_regular(self, text: str) -> list[Any] | None:
        """Arrow's reader, for a block in which every line is a full row."""
        header, names = self._header, [str(place) for place in self._header.places]
        if header.delimiter == SPACES or not text:
            return None
        has_quotes, wanted = '"' in text, list(dict.fromkeys(["0", *names]))
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=[str(j) for j in range(len(header.labels))]),
                pyarrow.csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, pa.string()),
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns, first = [table[name] for name in names], table["0"]
        irregular = (
            all(_any(pc.less(pc.binary_length(column), 1)) for column in columns)
            or (has_quotes and f'{header.delimiter} "' in text)
            or ("#" in text and _any(pc.starts_with(pc.utf8_ltrim_whitespace(first), "#")))
            or any(word[0] in text and _any(pc.equal(first, word)) for word in self._not_data)
        )
        return None if irregular else columns

    def _parse_irregular(self, text: str) -> list[Any]:
        header, width = self._header, len(self._header.labels)
        rows: Any = csv.reader(io.StringIO(text), delimiter=header.delimiter, skipinitialspace=True)
        if header.delimiter == SPACES:
            rows = (split(line, SPACES) for line in text.splitlines())
        kept: list[list[str | None]] = []
        for cells in rows:
            if not "".join(cells).strip() or is_comment(cells, width) or self._is_header(cells):
                continue
            # A surplus cell may be half of a number, and between spaces a gap shifts the rest.
            is_short = header.delimiter == SPACES and len(cells) < width
            if "".join(cells[width:]).strip() or is_short or cells[0] in self._totals:
                self._trouble.note(1, self._rows + len(kept), header.delimiter.join(cells))
                cells = []  # noqa: PLW2901
            kept.append([cells[at] if at < len(cells) else None for at in header.places])
        return _text_columns(kept, len(header.places))

    def _is_header(self, cells: list[str]) -> bool:
        """Files that were joined end to end repeat it."""
        labels = self._header.labels
        return not labels[0].isdigit() and [cells[0].lstrip("\ufeff"), *cells[1:]] == labels


def delimited_cells(
    blocks: Iterator[str], request: Request, trouble: Trouble
) -> Iterator[Cells | None]:
    search, parser = HeaderSearch(request), None
    for block in blocks:
        start = 0
        while parser is None and start < len(block):
            end = block.index("\n", start)
            if search.starts_data(block[start:end]) and search.header:
                keyed = request.by is not None and search.header.places[-1] == 0
                parser = _Delimited(search.header, trouble, starts_with_key=keyed)
            else:
                start = end + 1
        if parser and search.header and block:
            yield Cells(parser.parse(block[start:]), search.header.labels)
        else:
            yield None
    if parser:
        parser.finish()
    else:
        search.give_up()


def json_cells(blocks: Iterator[str], request: Request, trouble: Trouble) -> Iterator[Cells | None]:
    """Numbers stay text, so that they are converted as those of any other file."""
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
    names, seen = request.columns, dict[str, None]()
    layout: tuple[str, ...] = ()
    keys: list[str | None] = [None] * len(names)
    rows = 0
    for block in blocks:
        kept: list[list[str | None]] = []
        for line in block.split("\n"):
            if not line.strip() or line.startswith(("#", "//", "```")):
                continue
            try:
                record = decode(line)
                labels = tuple(record.keys())
            except (ValueError, AttributeError, RecursionError):
                trouble.note(1, rows + len(kept), line)
                record, labels = {}, layout
            if labels != layout:
                places = [find_column(name, labels) for name in names]
                layout, keys = labels, [None if at is None else labels[at] for at in places]
                seen |= dict.fromkeys(labels[: 1000 - len(seen)])
            values = map(record.get, keys)
            kept.append([v if v is None or type(v) is str else json.dumps(v) for v in values])
        if rows < 1000 <= rows + len(kept):  # a field may be absent from the first records
            locate(names, list(seen))
        rows += len(kept)
        yield Cells(_text_columns(kept, len(names)), list(seen)) if kept else None
    locate(names, list(seen))
