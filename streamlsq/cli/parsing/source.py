"""One input, of any format, as batches of the columns that were asked for."""

import csv
import io
import itertools
import re
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from streamlsq.cli.parsing.columns import Column, key_texts
from streamlsq.cli.parsing.numbers import Ambiguous
from streamlsq.cli.parsing.request import Request, Trouble, listed, locate
from streamlsq.cli.parsing.streams import ahead, line_blocks, open_bytes
from streamlsq.cli.parsing.texts import Cells, delimited_cells, json_cells

KEYS = "\0keys"  # where a batch has its keys; no flag can name such a column
_PARQUET_ROWS = 2**18
_ENOUGH_TO_JUDGE = 200
_CONTENT = re.compile(r"^(?![ \t]*(#|//|```|$))", re.MULTILINE)  # a line that is no comment
_FLAGS = "--decimal, --time-format, --delimiter and --na"


class Source:
    """Iterating gives a dict of Arrow columns per batch, or None while a live input is idle."""

    def __init__(self, path: str, request: Request, stopped: threading.Event) -> None:
        self.name = "standard input" if path == "-" else path
        self._path, self._request, self._stopped = path, request, stopped
        self._columns = {name: Column(name, request) for name in request.measures}
        self._rows_trouble = Trouble("rows that are totals or do not match the columns")
        self._is_file = path != "-" and Path(path).is_file()
        self.is_live = request.follow or not self._is_file
        self.rows, self.fraction = 0, 0.0

    @property
    def troubles(self) -> list[Trouble]:
        everything = (self._rows_trouble, *(column.trouble for column in self._columns.values()))
        return [trouble for trouble in everything if trouble.bad]

    def __iter__(self) -> Iterator[dict[str, Any] | None]:
        labels: list[str] = []
        try:
            for cells in self._cells(self._rows_trouble, live=True):
                if cells is None or not len(cells.columns[0]):
                    yield None
                    continue
                batch, labels = self._convert(cells), cells.labels
                self.rows += len(cells.columns[0])
                self._judge(labels, _ENOUGH_TO_JUDGE)
                yield batch
            if not self._stopped.is_set():
                self._judge(labels, 1)
        except UnicodeError as error:
            raise ValueError(
                f"{self.name} is not {self._request.encoding.removesuffix('-sig')} text; "
                "give --encoding, such as cp1252 or utf-16"
            ) from error
        except (ValueError, EOFError, csv.Error, zlib.error, pa.ArrowException) as error:
            if not self._stopped.is_set():
                raise ValueError(f"{self.name}: {error}") from error

    def _judge(self, labels: list[str], least: int) -> None:
        self._rows_trouble.good = self.rows - self._rows_trouble.bad
        for trouble in self.troubles:
            if trouble.bad > trouble.good and trouble.bad >= least:
                raise ValueError(
                    f"mostly unreadable: {trouble}; see {_FLAGS}; the columns are {listed(labels)}"
                )

    def _cells(self, trouble: Trouble, *, live: bool) -> Iterator[Cells | None]:
        if self._is_file:
            with Path(self._path).open("rb") as file:
                magic = file.read(4)
            if magic == b"PAR1":
                yield from self._parquet_cells()
                return
            if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                raise ValueError("this is a workbook or an archive; save it as CSV")
        file_bytes = open_bytes(self._path, follow=self._request.follow and live)
        try:
            yield from self._text_cells(file_bytes, trouble, live=live)
        finally:
            if not self.is_live:  # else a thread is still waiting on it
                file_bytes.close()

    def _text_cells(
        self, file_bytes: io.BufferedReader, trouble: Trouble, *, live: bool
    ) -> Iterator[Cells | None]:
        request = self._request
        size = Path(self._path).stat().st_size if self._is_file else 0
        blocks = line_blocks(file_bytes, request.encoding)
        blocks = ahead(blocks, self._stopped) if live else blocks
        start = ""
        for block in blocks:
            if _CONTENT.search(start := start + block):
                break
            yield None
        content = start[found.start() :] if (found := _CONTENT.search(start)) else ""
        if re.match(r"\s*(\[\s*\{|\{\s*\n)", content):
            raise ValueError("this is one JSON document; write it as JSON Lines, an object a line")
        parse = json_cells if re.match(r'\s*\{\s*"', content) else delimited_cells
        for cells in parse(itertools.chain([start], blocks), request, trouble):
            if size and live and not request.follow:
                self.fraction = file_bytes.raw.tell() / size
            yield cells

    def _parquet_cells(self) -> Iterator[Cells]:
        import pyarrow.parquet  # noqa: PLC0415

        with pyarrow.parquet.ParquetFile(self._path, pre_buffer=False) as file:
            labels = file.schema_arrow.names
            names = [labels[place] for place in locate(self._request.columns, labels)]
            for batch in file.iter_batches(_PARQUET_ROWS, columns=list(dict.fromkeys(names))):
                if self._stopped.is_set():
                    return
                self.fraction = (self.rows + len(batch)) / max(file.metadata.num_rows, 1)
                yield Cells([batch[name] for name in names], labels)

    def _convert(self, cells: Cells) -> dict[str, Any]:
        by_name = dict(zip(self._request.columns, cells.columns, strict=True))
        for name, column in self._columns.items():
            column.study(by_name[name])
        batch = {name: self._read(name, by_name[name]) for name in self._columns}
        if self._request.by is not None:
            batch[KEYS] = key_texts(by_name[self._request.by])
        return batch

    def _read(self, name: str, cells: Any) -> Any:
        column = self._columns[name]
        marks = {other.numbers.mark for other in self._columns.values()} - {None}
        usual_mark = marks.pop() if len(marks) == 1 else None
        try:
            return column.read(cells, self.rows, usual_mark)
        except Ambiguous:
            if not self._is_file or column.reader is None or column.reader.is_settled:
                raise
        # A file can be read ahead for a cell that settles the matter.
        place = self._request.columns.index(name)
        for later in filter(None, self._cells(Trouble(""), live=False)):
            column.reader.learn(column.cleaned(later.columns[place]))
            if column.reader.is_settled:
                break
        return column.read(cells, self.rows, usual_mark)
