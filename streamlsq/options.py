"""A fit's options: the one table that lists them, and their checked values."""

import dataclasses
import datetime as dt
import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    TypedDict,
    get_args,
    get_origin,
)

import numpy as np

from streamlsq.checking import checked_choice, checked_count, checked_number
from streamlsq.times import UNITS, duration_nanoseconds, duration_text, is_duration

Duration: TypeAlias = str | dt.timedelta | np.timedelta64

MAX_FEATURES = 2048
MAX_DEGREE = 10
MAX_DIAGNOSED_TERMS = 16
MAX_LAGS = 1000
MAX_PERIODS = 8
MAX_HARMONICS = 50
MAX_CORRELATED_TERMS = 200
_MAX_DURATION = 10**21


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def _duration(name: str, value: object) -> str:
    nanoseconds = duration_nanoseconds(value, name)
    if not 0 < nanoseconds <= _MAX_DURATION:
        raise ValueError(f"{name} must be from 1ns to 30,000 years, got {value!r}")
    return duration_text(nanoseconds)


_Check: TypeAlias = Callable[[str, Any], Any]


def _periods(name: str, value: object) -> Any:
    """One as it is, and several as a tuple."""
    check = _or_duration(partial(checked_number, least=1e-100))
    if is_duration(value) or not np.iterable(value):
        return check(name, value)
    periods = tuple(dict.fromkeys(check(name, period) for period in value))
    if not 1 <= len(periods) <= MAX_PERIODS:
        raise ValueError(f"{name} must list 1 to {MAX_PERIODS} periods, got {len(periods)}")
    return periods if len(periods) > 1 else periods[0]


def _or_duration(check: _Check) -> _Check:
    return lambda name, value: (_duration if is_duration(value) else check)(name, value)


class Option(NamedTuple):
    default: Any
    meaning: str  # in ASCII, as it is also the flag's help, for any console
    check: _Check | None = None  # None where there are `choices`
    choices: tuple[str, ...] = ()  # a Literal's own, unless given
    flag: str | None = None  # unless it is the name, with dashes
    flag_meaning: str | None = None  # for a flag that turns the option off
    repeats: bool = False  # whether its flag may be given several times
    types: tuple[Any, ...] = ()  # read from the annotation

    def checked(self, name: str, value: object) -> Any:
        if value is None and self.default is None:
            return None
        return self.check(name, value) if self.check else checked_choice(name, value, self.choices)


class Keywords(TypedDict, total=False):
    """The options as users give them. Saved headers list them in this order."""

    fit_intercept: Annotated[
        bool,
        Option(
            True,
            "False fits through the origin.",
            _flag,
            flag="--no-intercept",
            flag_meaning="Fit through the origin.",
        ),
    ]
    min_samples: Annotated[
        int | None,
        Option(
            None,
            "Give no estimate with fewer observations. By default that is the number of "
            "parameters; a row window must also have filled once, and be at least half "
            "observations. Under decay they are counted afresh after a long silence.",
            partial(checked_count, least=0),
        ),
    ]
    missing: Annotated[
        Literal["skip", "raise"],
        Option("skip", "For a row with NaN, infinity, NaT, a null or a masked entry."),
    ]
    window: Annotated[
        int | Duration | None,
        Option(
            None,
            "Fit only the last so many rows or, for a duration such as 6h, those with time in "
            "(t - window, t].",
            _or_duration(partial(checked_count, least=1)),
        ),
    ]
    halflife: Annotated[
        float | Duration | None,
        Option(
            None,
            "A row's weight halves every so many rows, or with time.",
            _or_duration(partial(checked_number, least=1e-2)),
        ),
    ]
    forgetting: Annotated[
        float | None,
        Option(
            None,
            "A factor per row in (0, 1], another way to state a half-life in rows.",
            partial(checked_number, least=2.0**-100, most=1.0),
        ),
    ]
    late: Annotated[
        Literal["raise", "skip"],
        Option("raise", "For a row already outside the time window, or over 64 half-lives old."),
    ]
    max_gap: Annotated[
        Duration | None,
        Option(
            None,
            "Skip a row further ahead of the clock, until a fourth confirms the gap.",
            _duration,
        ),
    ]
    time_unit: Annotated[
        str, Option("s", "The unit of a timestamp x, which slopes are per.", choices=tuple(UNITS))
    ]
    degree: Annotated[
        int,
        Option(
            1,
            f"Fit a polynomial in a single x, up to {MAX_DEGREE}. 0 fits a level.",
            partial(checked_count, least=0, most=MAX_DEGREE),
        ),
    ]
    ridge: Annotated[
        float,
        Option(
            0.0,
            "Add this times the sum of the squared coefficients to the loss.",
            partial(checked_number, least=0.0),
        ),
    ]
    huber: Annotated[
        float | None,
        Option(
            None,
            "Down-weight forecast errors over so many robust standard deviations; 1.345 is usual.",
            partial(checked_number, least=1e-2),
        ),
    ]
    diagnostics: Annotated[
        bool, Option(False, "Keep what the summary's residual tests and robust errors need.", _flag)
    ]
    hac_lags: Annotated[
        int,
        Option(
            0, "Newey-West lags, with diagnostics.", partial(checked_count, least=0, most=MAX_LAGS)
        ),
    ]
    noise: Annotated[
        Literal["independent", "ar1"],
        Option(
            "independent",
            "With ar1 each row's noise is rho times the last one's, plus a fresh part. Estimates "
            "and error bars allow for the rho that the rows show.",
        ),
    ]
    period: Annotated[
        float | Duration | Sequence[float | Duration] | None,
        Option(
            None,
            "Add a cycle of this length, a duration or in the units of a single x; or several.",
            _periods,
            repeats=True,
        ),
    ]
    harmonics: Annotated[
        int,
        Option(
            1,
            f"Pairs of a sine and a cosine for each period, up to {MAX_HARMONICS}.",
            partial(checked_count, least=1, most=MAX_HARMONICS),
        ),
    ]
    jump: Annotated[
        float | None,
        Option(
            None,
            "A forecast error larger than this, in y's units, starts a new level.",
            partial(checked_number, least=1e-300),
        ),
    ]


def _completed(hint: Any, option: Option) -> Option:
    if get_origin(hint) is Literal:
        return option._replace(types=(str,), choices=get_args(hint))
    return option._replace(types=get_args(hint) or (hint,))


OPTIONS = {name: _completed(*get_args(hint)) for name, hint in Keywords.__annotations__.items()}


def described_options() -> str:
    """The entries of a numpydoc Parameters section, not indented."""
    words = {bool: "bool", int: "int", float: "float", dt.timedelta: "duration"}
    entries = []
    for name, option in OPTIONS.items():
        takes = " or ".join(words[kind] for kind in option.types if kind in words)
        takes = takes or f"{{{', '.join(map(repr, option.choices))}}}"
        default = "optional" if option.default is None else f"default {option.default!r}"
        meaning = textwrap.indent(textwrap.fill(option.meaning, 88), "    ")
        entries.append(f"{name} : {takes}, {default}\n{meaning}")
    return "\n".join(entries)


if TYPE_CHECKING:

    class _Values:
        def __init__(self, **values: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

else:
    _Values = dataclasses.make_dataclass(
        "_Values", [(name, Any, option.default) for name, option in OPTIONS.items()], frozen=True
    )


class Options(_Values):
    """Checked options, an attribute each. A duration is a string here, and rows are a number."""

    @classmethod
    def checked(cls, keywords: Any) -> "Options":
        if keywords == {}:
            return _DEFAULTS
        for name in keywords.keys() - OPTIONS.keys():
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(OPTIONS)}")
        options = cls(**{name: OPTIONS[name].checked(name, keywords[name]) for name in keywords})
        options._refuse_conflicts()
        return options._without("forgetting") if options.forgetting == 1 else options

    def _without(self, name: str) -> "Options":
        return Options(**vars(self) | {name: None})

    def _refuse_conflicts(self) -> None:
        conflicts = {
            "give halflife or forgetting, not both: they state the same thing": (
                self.halflife and self.forgetting
            ),
            "diagnostics are those of a plain least-squares fit, so they cannot be combined "
            "with halflife, forgetting, huber or ridge": (
                self.diagnostics and (self.decays or self.huber or self.ridge)
            ),
            "harmonics needs a period": self.harmonics > 1 and not self.period,
            "noise='ar1' cannot be combined with ridge, huber or diagnostics, which take the "
            "errors to be independent": (
                self.noise == "ar1" and (self.ridge or self.huber or self.diagnostics)
            ),
            "jump cannot be combined with a window, whose rows would leave from levels that have "
            "ended; use halflife": self.jump and self.window,
            "jump cannot be combined with huber or diagnostics, which go back to rows of "
            "earlier levels": self.jump and (self.huber or self.diagnostics),
            "jump starts a new intercept, so it needs one": self.jump and not self.fit_intercept,
            "hac_lags needs diagnostics=True": self.hac_lags and not self.diagnostics,
            "ridge cannot be combined with degree > 1: the penalty would depend on where x is 0": (
                self.ridge and self.degree > 1
            ),
            "degree=0 with fit_intercept=False leaves nothing to fit": (
                self.degree == 0 and not (self.fit_intercept or self.period)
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
    def counts_afresh(self) -> bool:
        """Whether `min_samples` is counted from the end of a long silence."""
        return self.decays and (self.min_samples or 0) > 1

    @property
    def periods(self) -> tuple[float | str, ...]:
        return self.period if isinstance(self.period, tuple) else (self.period,) * bool(self.period)

    @property
    def expands_x(self) -> bool:
        """Whether the terms are functions of a single x, and not the features themselves."""
        return bool(self.degree != 1 or self.period)

    @property
    def needs_timestamps(self) -> bool:
        return self.time_unit != "s" or str in map(type, self.periods)

    @property
    def forgets_by_time(self) -> bool:
        return str in (type(self.window), type(self.halflife))

    @property
    def timed(self) -> bool:
        """Whether the fit keeps a clock."""
        return self.forgets_by_time or self.max_gap is not None

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if value != OPTIONS[name].default}

    def without_window(self) -> "Options":
        return self._without("window")

    def check_mergeable(self, other: "Options") -> None:
        mine, theirs = self._in_half_lives(), other._in_half_lives()
        if differing := [key for key in mine if mine[key] != theirs[key]]:
            details = ", ".join(f"{key} ({mine[key]!r} and {theirs[key]!r})" for key in differing)
            raise ValueError(f"cannot merge fits whose options differ: {details}")

    def _in_half_lives(self) -> dict[str, Any]:
        values = dict(vars(self))
        if forgetting := values.pop("forgetting"):
            values["halflife"] = -1 / math.log2(forgetting)
        return values


_DEFAULTS = Options()
