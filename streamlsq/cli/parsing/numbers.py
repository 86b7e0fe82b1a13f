"""Numbers from text, with a decimal point or a decimal comma."""

import contextlib
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

BLANKS = frozenset(("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "-nan", "nat", "null", "none"))

_OTHER = {".": ",", ",": "."}
_SPACERS = "'’ \u00a0\u202f"


class Ambiguous(ValueError):
    """A cell can be read in two ways, and nothing so far says which."""


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACERS}]\d{{3}})+"
    return rf"^[-+]?((({grouped}|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"


def _matches(text: Any, mark: str) -> Any:
    return pc.match_substring_regex(text, _pattern(mark))


def _count(mask: Any) -> int:
    return int(pc.sum(mask).as_py() or 0)


def first_where(text: Any, mask: Any) -> tuple[int, str]:
    row = pc.index(mask, True).as_py()
    return row, text[row].as_py()


def _signed(text: Any) -> Any:
    """Put a plain minus in front, for U+2212 and for ledgers' (5) and 5-."""
    text = pc.replace_substring(text, "−", "-")
    return pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")


def looks_numeric(text: Any) -> int:
    text = _signed(text)
    return _count(pc.or_(_matches(text, "."), _matches(text, ",")))


def _cast(text: Any) -> Any:
    """Whole numbers stay whole, so that int64 nanoseconds lose no digit."""
    with contextlib.suppress(pa.ArrowInvalid):
        pc.cast(text[:50], pa.int64())  # a failing cast still goes through every cell
        pc.cast(text, pa.float64())  # as int64, Arrow would take 0x10
        return pc.cast(text, pa.int64())
    return pc.cast(text, pa.float64())


class Numbers:
    """One column's reader. It learns the decimal mark from cells that allow only one."""

    def __init__(self, name: str, mark: str | None) -> None:
        self.mark, self._name = mark, name
        self._assumed: str | None = None  # a cell such as 1.234, taken to have a point

    def learn(self, text: Any) -> None:
        if self.mark is None:
            point, comma = _matches(text, "."), _matches(text, ",")
            points, commas = _count(pc.and_not(point, comma)), _count(pc.and_not(comma, point))
            if commas > points and self._assumed:
                raise self._ambiguous(self._assumed)
            self.mark = "," if commas > points else "." if points else None

    @property
    def is_settled(self) -> bool:
        return self.mark is not None

    def _ambiguous(self, cell: str) -> Ambiguous:
        return Ambiguous(
            f"{cell!r} in column {self._name!r} may have a decimal mark or a thousands separator; "
            "give --decimal . or --decimal ,"
        )

    def read_plain(self, text: Any) -> Any:
        """The values if every cell is a bare number whose meaning is clear, else None."""
        if self.mark == ",":
            if _count(pc.match_substring(text, ".")):
                return None
            text = pc.replace_substring(text, ",", ".")
        try:
            pc.cast(text[:50], pa.float64())
            values = _cast(text)
        except pa.ArrowInvalid:
            return None
        return values if self.mark or values.type == pa.int64() else None

    def read(self, text: Any, usual_mark: str | None) -> Any:
        """Null where a cell is unreadable. `usual_mark` is that of the file's other columns."""
        text = _signed(text)
        self.learn(text)
        mark = self.mark or usual_mark
        if mark is None:
            if _count(commas := pc.and_(pc.match_substring(text, ","), _matches(text, ","))):
                raise self._ambiguous(first_where(text, commas)[1])
            if _count(points := pc.and_(pc.match_substring(text, "."), _matches(text, "."))):
                self._assumed = first_where(text, points)[1]
            mark = "."
        text = pc.if_else(_matches(text, mark), text, None)
        text = pc.replace_substring_regex(text, f"[{_OTHER[mark]}{_SPACERS}]|^\\+", "")
        return _cast(pc.replace_substring(text, ",", "."))
