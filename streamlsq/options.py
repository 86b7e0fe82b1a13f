"""A fit's options, checked once and put in one spelling."""

import dataclasses
import datetime as dt
import math
import numbers
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np

from streamlsq.times import UNITS, duration_nanoseconds, duration_text, is_duration

Duration: TypeAlias = str | dt.timedelta | np.timedelta64

MAX_FEATURES = 2048
MAX_DEGREE = 10
MAX_DIAGNOSED_TERMS = 16
MAX_LAGS = 1000
_MAX_COUNT = 2**53
_MAX_DURATION = 10**21


class Keywords(TypedDict, total=False):
    """The options as users give them; `LeastSquares` describes each."""

    fit_intercept: bool
    min_samples: int | None
    missing: Literal["skip", "raise"]
    window: int | Duration | None
    halflife: float | Duration | None
    forgetting: float | None
    late: Literal["raise", "skip"]
    max_gap: Duration | None
    time_unit: str
    degree: int
    ridge: float
    huber: float | None
    diagnostics: bool
    hac_lags: int


def checked_count(name: str, value: object, least: int, most: int = _MAX_COUNT) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool | np.timedelta64):
        raise TypeError(f"{name} must be an int, got {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, got {value}")
    return int(value)


def checked_number(name: str, value: object, least: float, most: float = 1e100) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool | np.timedelta64):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if value < least or not value <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, got {value}")
    return float(value)


def checked_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return str(value)


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def _duration(name: str, value: object) -> str:
    nanoseconds = duration_nanoseconds(value, name)
    if not 0 < nanoseconds <= _MAX_DURATION:
        raise ValueError(f"{name} must be from 1ns to 30,000 years, got {value!r}")
    return duration_text(nanoseconds)


_CHECKS: dict[str, Any] = {
    "fit_intercept": _flag,
    "min_samples": lambda name, value: checked_count(name, value, 0),
    "missing": lambda name, value: checked_choice(name, value, ("skip", "raise")),
    "window": lambda name, value: (
        _duration(name, value) if is_duration(value) else checked_count(name, value, 1)
    ),
    "halflife": lambda name, value: (
        _duration(name, value) if is_duration(value) else checked_number(name, value, 1e-2)
    ),
    "forgetting": lambda name, value: checked_number(name, value, 2.0**-100, 1.0),
    "late": lambda name, value: checked_choice(name, value, ("raise", "skip")),
    "max_gap": _duration,
    "time_unit": lambda name, value: checked_choice(name, value, tuple(UNITS)),
    "degree": lambda name, value: checked_count(name, value, 0, MAX_DEGREE),
    "ridge": lambda name, value: checked_number(name, value, 0.0),
    "huber": lambda name, value: checked_number(name, value, 1e-2),
    "diagnostics": _flag,
    "hac_lags": lambda name, value: checked_count(name, value, 0, MAX_LAGS),
}


@dataclasses.dataclass(frozen=True)
class Options:
    """Checked options. A duration is a string here, and a count of rows is a number."""

    fit_intercept: bool = True
    min_samples: int | None = None
    missing: str = "skip"
    window: int | str | None = None
    halflife: float | str | None = None
    forgetting: float | None = None
    late: str = "raise"
    max_gap: str | None = None
    time_unit: str = "s"
    degree: int = 1
    ridge: float = 0.0
    huber: float | None = None
    diagnostics: bool = False
    hac_lags: int = 0

    @classmethod
    def checked(cls, keywords: Any) -> "Options":
        if keywords == {}:
            return _DEFAULTS
        for name in keywords.keys() - _CHECKS.keys():
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(_CHECKS)}")
        options = cls(
            **{
                name: _CHECKS[name](name, value)
                for name, value in keywords.items()
                if value is not None or getattr(cls, name) is not None
            }
        )
        options._refuse_conflicts()
        return dataclasses.replace(options, forgetting=None) if options.forgetting == 1 else options

    def _refuse_conflicts(self) -> None:
        conflicts = {
            "give halflife or forgetting, not both: they state the same thing": (
                self.halflife and self.forgetting
            ),
            "diagnostics are those of a plain least-squares fit, so they cannot be combined "
            "with halflife, forgetting, huber or ridge": (
                self.diagnostics and (self.decays or self.huber or self.ridge)
            ),
            "hac_lags needs diagnostics=True": self.hac_lags and not self.diagnostics,
            "ridge cannot be combined with degree > 1: the penalty would depend on where x is 0": (
                self.ridge and self.degree > 1
            ),
            "degree=0 with fit_intercept=False leaves nothing to fit": (
                self.degree == 0 and not self.fit_intercept
            ),
            f"min_samples={self.min_samples} can never be met by window={self.window}": (
                isinstance(self.window, int) and (self.min_samples or 0) > self.window
            ),
        }
        for message, holds in conflicts.items():
            if holds:
                raise ValueError(message)

    @property
    def decays(self) -> bool:
        return self.halflife is not None or self.forgetting not in (None, 1)

    @property
    def timed(self) -> bool:
        """Whether the fit keeps a clock."""
        return str in (type(self.window), type(self.halflife), type(self.max_gap))

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            name: value for name, value in vars(self).items() if value != getattr(Options, name)
        }

    def without_window(self) -> "Options":
        return dataclasses.replace(self, window=None)

    def check_mergeable(self, other: "Options") -> None:
        mine, theirs = self._in_half_lives(), other._in_half_lives()
        if differing := [key for key in mine if mine[key] != theirs[key]]:
            details = ", ".join(f"{key} ({mine[key]!r} and {theirs[key]!r})" for key in differing)
            raise ValueError(f"cannot merge fits whose options differ: {details}")
        if self.huber:
            raise ValueError(
                "cannot merge fits that use huber: each weight depends on earlier rows"
            )

    def _in_half_lives(self) -> dict[str, Any]:
        values = dict(vars(self))
        if forgetting := values.pop("forgetting"):
            values["halflife"] = -1 / math.log2(forgetting)
        return values


_DEFAULTS = Options()
