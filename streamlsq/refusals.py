"""Errors about input, which carry what was refused and why, so that an interface can word them."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias


class Cause(enum.StrEnum):
    TYPE = enum.auto()
    SHAPE = enum.auto()
    NAMES = enum.auto()
    OPTIONS = enum.auto()  # the input does not suit the fit's options
    RANGE = enum.auto()
    MISSING = enum.auto()
    NO_TIME = enum.auto()
    TIME_TOO_LARGE = enum.auto()
    BEYOND_GAP = enum.auto()
    LATE = enum.auto()


_ADVICE = {
    Cause.MISSING: ", and missing='raise'",
    Cause.TIME_TOO_LARGE: "; give seconds or a timestamp",
    Cause.LATE: "; late='skip' skips such rows",
}


class Place(NamedTuple):
    argument: str
    column: str | None = None
    row: int | None = None

    def __str__(self) -> str:
        name = self.argument if self.column is None else f"{self.argument}[{self.column!r}]"
        return name if self.row is None else f"{name} at row {self.row}"


Where: TypeAlias = Place | str  # a string names a whole argument


def at_row(where: Where, row: int) -> Place:
    return Place(where, None, row) if isinstance(where, str) else where._replace(row=row)


class Refusal(Exception):
    """Its message is the `lead`, the place, the `problem`, and any advice for the cause.

    Attributes
    ----------
    cause : Cause
    argument : str
    column : str or None
        The feature's name, where one feature is at fault.
    row : int or None
        From 0, where one row of a batch is at fault.
    """

    def __init__(self, cause: Cause, where: Where, problem: str, lead: str = "") -> None:
        place = Place(where) if isinstance(where, str) else where
        self.cause, self._problem, self._lead = cause, problem, lead
        self.argument, self.column, self.row = place
        super().__init__(self.worded(str(place), _ADVICE))

    def worded(self, subject: str, advice: Mapping[Cause, str]) -> str:
        """The message, with other words for the place and other advice."""
        return f"{self._lead}{subject} {self._problem}{advice.get(self.cause, '')}"

    def __reduce__(self) -> tuple[Any, ...]:
        place = Place(self.argument, self.column, self.row)
        return type(self), (self.cause, place, self._problem, self._lead), vars(self)


class RefusedValue(Refusal, ValueError):
    pass


class RefusedType(Refusal, TypeError):
    pass
