"""Find the header and the delimiter, by looking for the columns that were asked for."""

import collections
import csv
import re
from dataclasses import dataclass

from streamlsq.cli.parsing.numbers import BLANKS
from streamlsq.cli.parsing.request import Request, find_column, listed, locate

SPACES = " "  # as a delimiter, any run of them
_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_LOOKS_LIKE_VALUE = re.compile(r"\s*([-+−(]?[.,]?\d[-+\d.,:/' eETZ)]*|.*\d{4}.*|.*\d:\d\d.*)\s*")
_MOST_LINES = 5000
_MOST_LINES_OF_VALUES = 100  # a preamble may hold settings, but not so many


def split(line: str, delimiter: str) -> list[str]:
    line = line.replace("\t", " ").strip() if delimiter == SPACES else line
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def is_comment(cells: list[str], width: int) -> bool:
    """A cell such as #N/A or #12 does not make its row a comment."""
    first = cells[0].lstrip()
    if not first.startswith("#") or first.casefold() in BLANKS or first.endswith(("!", "?")):
        return False
    return len(cells) != width or first[1:2] in ("", " ", "#")


@dataclass
class Header:
    delimiter: str
    labels: list[str]
    places: list[int]  # of the request's columns


class HeaderSearch:
    """The header is the last line that names every wanted column before a row of values."""

    def __init__(self, request: Request) -> None:
        self._request, self._lines = request, list[str]()
        self._delimiters = (request.delimiter,) if request.delimiter else _DELIMITERS
        self._skipped = self._lines_of_values = 0
        self.header: Header | None = None

    def starts_data(self, line: str) -> bool:
        """Take the next line, and say whether it is the first row of data."""
        if self._skipped < self._request.skip:
            self._skipped += 1
            return False
        if not line.strip():
            return False
        if "\0" in line:
            raise ValueError(
                "this is not UTF-8 text; if it is text, give --encoding, such as utf-16"
            )
        self._lines.append(line)
        if self._request.no_header:
            return self._number_columns(line)
        if named := self._named_by(line):
            self.header = named
            return False
        if self.header and self._is_data(line, self.header):
            return True
        self._lines_of_values += line.lstrip('" -')[:1].isdigit()
        if self._lines_of_values > _MOST_LINES_OF_VALUES or len(self._lines) > _MOST_LINES:
            self.give_up()
        return False

    def _number_columns(self, line: str) -> bool:
        if line.lstrip().startswith("#"):
            return False
        delimiter = next((d for d in self._delimiters if len(split(line, d)) > 1), ";")
        if delimiter == "," == self._request.decimal and not self._request.delimiter:
            delimiter = SPACES
        labels = [str(number + 1) for number in range(len(split(line, delimiter)))]
        self.header = Header(delimiter, labels, locate(self._request.columns, labels))
        return True

    def _named_by(self, line: str) -> Header | None:
        for text in dict.fromkeys((line, line.lstrip().lstrip("#").lstrip(" "))):
            for delimiter in self._delimiters:
                labels = split(text, delimiter)
                if labels[:1] == ["#"] and delimiter == SPACES:
                    continue
                if all(find_column(name, labels) is not None for name in self._request.columns):
                    return Header(delimiter, labels, locate(self._request.columns, labels))
        return None

    def _is_data(self, line: str, header: Header) -> bool:
        """As against a comment, a rule, or a row of units."""
        cells = split(line, header.delimiter)
        if not cells or is_comment(cells, len(header.labels)):
            return False
        wanted = [
            cells[at].strip().casefold()
            for at in header.places[: len(self._request.measures)]
            if at < len(cells)
        ]
        blanks = {*BLANKS, *(text.casefold() for text in self._request.na)}
        if any(map(_LOOKS_LIKE_VALUE.fullmatch, wanted)):
            return True
        if not blanks.issuperset(wanted):
            return sum(map(bool, map(_LOOKS_LIKE_VALUE.fullmatch, cells))) > 0
        return any(map(_LOOKS_LIKE_VALUE.fullmatch, cells)) or not {"", "-"}.issuperset(wanted)

    def give_up(self) -> None:
        """Raise the error that says best why no data was found."""
        if self.header and self._named_by(self._lines[-1]):
            raise ValueError("there are no rows below the header")
        if self.header:
            raise ValueError(
                f"no row has numbers for {', '.join(map(repr, self._request.measures))} "
                f"(the last is {self._lines[-1][:60]!r}); "
                f"the columns are {listed(self.header.labels)}"
            )
        lines = [line for line in self._lines if not line.lstrip().startswith("#")]
        if not lines:
            raise ValueError("there are no rows")
        guesses = []
        for delimiter in self._delimiters:
            rows = [split(line, delimiter) for line in lines[-200:]]
            width, count = collections.Counter(map(len, rows)).most_common(1)[0]
            usual = [row for row in rows if len(row) == width]
            labels = next((row for row in usual if sum(map(bool, row)) > 1), usual[0])
            guesses.append(((width > 1, delimiter != SPACES, count), labels))
        labels = max(guesses, key=lambda guess: guess[0])[1]
        advice = " (see --delimiter, --skip and --no-header)"
        locate(self._request.columns, labels, advice)
        raise ValueError(f"the header was not found{advice}")
