"""What the user asked to read, and the tally of what could not be."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Request:
    y: str
    x: tuple[str, ...] = ()
    weight: str | None = None
    time: str | None = None
    by: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    skip: int = 0
    no_header: bool = False
    encoding: str = "utf-8-sig"
    na: tuple[str, ...] = ()
    follow: bool = False

    @property
    def measures(self) -> list[str]:
        """The columns that hold numbers or times."""
        names = dict.fromkeys((*self.x, self.y, self.weight, self.time))
        return [name for name in names if name is not None]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.measures, *([] if self.by is None else [self.by])]))


def _folded_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(name: str, found: Sequence[str]) -> int | None:
    """The column with this name or, failing that, the same but for letter case and spaces."""
    places = [i for i, label in enumerate(found) if label.strip() == name]
    places = places or [
        i for i, label in enumerate(found) if _folded_name(label) == _folded_name(name)
    ]
    if len(places) > 1:
        raise ValueError(
            f"{len(places)} columns are named {name!r}; the columns are {listed(found)}"
        )
    return places[0] if places else None


def listed(found: Sequence[str]) -> str:
    return ", ".join(repr(label.strip()[:40]) for label in found[:60]) + ", ..." * (len(found) > 60)


def locate(names: Sequence[str], found: Sequence[str], advice: str = "") -> list[int]:
    places = [find_column(name, found) for name in names]
    if None in places:
        absent = names[places.index(None)]
        raise ValueError(f"there is no column {absent!r}; the columns are {listed(found)}{advice}")
    return [place for place in places if place is not None]


@dataclass
class Trouble:
    """Cells or rows of one kind that were skipped, and the first of them."""

    what: str
    good: int = 0
    bad: int = 0
    first: str = ""

    def note(self, count: int, row: int, text: str) -> None:
        self.first = self.first or f"{text[:60]!r} in data row {row + 1:,}"
        self.bad += count

    def __str__(self) -> str:
        return f"{self.bad:,} {self.what} (the first is {self.first})"
