"""The least-squares fit of a stream."""

import inspect
import math
from typing import Any, Literal, NoReturn, Self, Unpack, cast

import numpy as np

from streamlsq.checking import checked_choice
from streamlsq.engine.changes import advance_clock, copy_whole, merge_into
from streamlsq.engine.plan import Floats, plan_for
from streamlsq.engine.removal import remove_row
from streamlsq.engine.solutions import (
    Found,
    Reading,
    latest_row,
    latest_zscore,
    memo_of,
    read_single,
)
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.inputs.schema import UNSHAPED
from streamlsq.kernels.calls.getters import R2, SIGMA, STDERR
from streamlsq.options import Keywords, Options, described_options
from streamlsq.results import curve
from streamlsq.results.calibration import inverse_of
from streamlsq.results.intervals import interval_of
from streamlsq.results.limits import TimeTo, time_to_of
from streamlsq.results.moments import Moments, effective_rows, moments_of
from streamlsq.results.summary import ERRORS, Summary, summary_of
from streamlsq.single_fit import SINGLE_FIT_CALLS, SingleFit
from streamlsq.storage.envelope import Saved
from streamlsq.storage.named_arrays import table_as_saved, table_from_saved
from streamlsq.times import shown_time


@SINGLE_FIT_CALLS
class LeastSquares(SingleFit):
    """The exact weighted least-squares fit of the rows so far, current after every row.

    A duration is a timedelta or a string such as ``"90s"``, with unit ns, us, ms, s, min, h,
    d, w or y.

    Parameters
    ----------
    {options}

    Examples
    --------
    >>> fit = LeastSquares()
    >>> fit.update_many([0, 1, 2], [1, 3, 5])
    >>> fit.slope, fit.intercept
    (2.0, 1.0)
    >>> (fit + fit).n
    6
    """

    __slots__ = ()

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._lsq_store = Store(Table.empty(plan_for(Options.checked(options), UNSHAPED)))

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"<LeastSquares({options}) of {self.n:,} rows>"

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults, ready for ``LeastSquares(**options)``."""
        return self._lsq_store.plan.options.given()

    def advance(self, time: Any) -> None:
        """Move the clock with no row, so that a silent sensor's window empties.

        Examples
        --------
        >>> fit = LeastSquares(window="10s")
        >>> fit.update_many([1, 2, 3], [1, 2, 3], times=[0, 4, 8])
        >>> fit.advance(15)
        >>> fit.n
        1
        """
        advance_clock(self._lsq_store, time)

    def remove(self, x: Any, y: Any, *, weight: float = 1.0) -> None:
        """Take a row back. It is refused where fewer than about 8 digits would be left.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2, 3], [1, 3, 4, 20])
        >>> fit.remove(3, 20)
        >>> round(fit.slope, 9)
        1.5
        """
        remove_row(self._lsq_store, x, y, weight)

    def reset(self) -> None:
        """Forget every row and feature, keeping the options."""
        store = self._lsq_store
        store.change(lambda old: store.commit(Table.empty(plan_for(old.plan.options, UNSHAPED))))

    def __iadd__(self, other: "LeastSquares") -> Self:
        if not isinstance(other, LeastSquares):
            return NotImplemented
        merge_into(self._lsq_store, *copy_whole(other._lsq_store))
        return self

    def __add__(self, other: "LeastSquares") -> "LeastSquares":
        """The fit that saw this one's rows and then the other's."""
        return self.copy().__iadd__(other)

    def __radd__(self, other: int) -> "LeastSquares":
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    @property
    def slope(self) -> float:
        """The coefficient of a line's single feature; with a `period`, the trend's."""
        plan, params = self._params()
        plan.check_has_slope()
        return float(params[1])

    @property
    def intercept(self) -> float:
        """The value at x = 0, which for a timestamp is 1970-01-01; 0.0 where there is none."""
        plan, params = self._params()
        return float(params[0]) if plan.options.fit_intercept else 0.0

    @property
    def params(self) -> Floats:
        """The intercept, where there is one, and then `coef`."""
        plan, params = self._params()
        return params[int(not plan.options.fit_intercept) :]

    @property
    def stderr(self) -> Floats:
        """The standard errors of `params`."""
        return self._find(STDERR).params

    def _find(self, reading: int) -> Found:
        return cast("Found", read_single(self._snapshot(), reading))

    def _read(self, name: str) -> float:
        return float(Reading(self._snapshot()).value(name))

    @property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return self._read("rss")

    @property
    def sigma(self) -> float:
        """The standard deviation of the noise in a row of weight 1."""
        return self._find(SIGMA).value

    @property
    def r2(self) -> float:
        """Weighted R², uncentred without an intercept; NaN where y is constant."""
        return self._find(R2).value

    @property
    def rho(self) -> float:
        """The correlation of neighbouring rows' noise: learnt under ``noise="ar1"``, else 0."""
        return self._read("rho")

    @property
    def n_jumps(self) -> int:
        """How many rows have started a new level, under `jump`."""
        return self._count("jumps_seen") if self._lsq_store.plan.spec.jumps else 0

    @property
    def rank(self) -> int:
        """How many parameters are identified."""
        return int(self._read("rank"))

    @property
    def n(self) -> int:
        """The observations now in the fit."""
        return self._count("tally.count")

    @property
    def latest(self) -> tuple[tuple[Any, ...], float] | None:
        """The latest row's features and y, for live displays; None after a merge or loading."""
        memo = self._lsq_store.peek(memo_of)
        return None if memo is None else latest_row(memo)

    @property
    def n_effective(self) -> float:
        """(Σd)²/Σd² over the rows' decay factors d, which without decay is `n`."""
        return effective_rows(self._snapshot())

    @property
    def time(self) -> float | np.datetime64 | None:
        """The clock, as seconds or a UTC timestamp like the times given; None without one."""
        table = self._snapshot()
        if math.isnan(table.value("clock")):
            return None
        high, low = float(table.value("clock")), float(table.value("clock_low"))
        return shown_time(high, low, table.plan.schema.clock)

    @property
    def zscore(self) -> float:
        """The latest row's forecast error on the standard normal scale; NaN after a merge."""
        return self._lsq_store.peek(latest_zscore)

    def moments(self) -> Moments:
        """Means, centred sums, covariances and correlations.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2], [1, 3, 5])
        >>> fit.moments().sxy
        array([4.])
        """
        return moments_of(Reading(self._snapshot()))

    def summary(self, *, errors: Literal["plain", "hc0", "hc1", "hac"] = "plain") -> Summary:
        """Estimates, error bars and tests. Robust `errors` need ``diagnostics=True``."""
        plan = self._lsq_store.plan
        if checked_choice("errors", errors, ERRORS) != "plain" and not plan.options.diagnostics:
            raise ValueError(f"errors={errors!r} needs a fit made with diagnostics=True")
        table = self._snapshot()
        if plan.options.diagnostics or (plan.spec.windowed and table.value("weighted")):
            table = copy_whole(self._lsq_store)[1]
        return summary_of(table, errors)

    def interval(
        self,
        x: Any,
        *,
        level: float = 0.95,
        kind: Literal["prediction", "confidence"] = "prediction",
        weight: Any = None,
        ahead: Any = None,
    ) -> tuple[Any, Any]:
        """(low, high) for a new y at x, or with ``kind="confidence"`` for its mean.

        A prediction needs the new row's `weight`, unless every weight so far was 1.
        `ahead` is as for `predict`.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2, 3], [1, 2, 2, 5])
        >>> [round(edge, 2) for edge in fit.interval(4)]
        [-0.95, 11.95]
        """
        return interval_of(self._snapshot(), x, level, kind, weight, ahead)

    def derivative(self, x: Any) -> Any:
        """dy/dx at x, per `time_unit` for a timestamp.

        Examples
        --------
        >>> fit = LeastSquares(degree=2)
        >>> fit.update_many([0, 1, 2, 3], [0, 1, 4, 9])
        >>> round(fit.derivative(5), 9)
        10.0
        """
        return curve.derivative_of(self._snapshot(), x)

    def crossing(self, y: float, *, after: Any = None) -> float | np.datetime64:
        """The first x beyond `after`, by default the latest x, at which the curve reaches y.

        It is NaN, or NaT for timestamps, if the curve never does.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2], [10, 8, 6])
        >>> fit.crossing(0)
        5.0
        """
        return curve.crossing_of(self._snapshot(), y, after)

    def time_to(
        self, *, limit: float | None = None, floor: float | None = None, level: float = 0.95
    ) -> TimeTo:
        """When the fit rises to a `limit` or falls to a `floor`, from its present, with a range.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2, 3], [10, 21, 29, 40])
        >>> full = fit.time_to(limit=100)
        >>> full.state, round(full.when, 1), round(full.earliest, 1), round(full.latest, 1)
        ('approaching', 9.2, 7.9, 10.9)
        """
        return time_to_of(self._snapshot(), limit, floor, level)

    def inverse(self, y: Any, *, level: float = 0.95, weight: Any = None) -> tuple[Any, Any, Any]:
        """(x, low, high) for a reading y or an array of them, on the curve's branch where the
        data lies. The range is every x whose prediction interval holds y.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2, 3], [10, 21, 29, 40])
        >>> [round(x, 2) for x in fit.inverse(25)]
        [1.5, 1.03, 1.97]
        """
        return inverse_of(self._snapshot(), y, level, weight)

    def _saved(self) -> Saved:
        table = copy_whole(self._lsq_store)[1]
        saved = table_as_saved("LeastSquares", table)
        saved.arrays["zscore"] = np.array([latest_zscore(table)])
        if table.removal_peaks is not None:
            saved.arrays["removal_peaks"] = table.removal_peaks
        return saved

    def _restore(self, saved: Saved) -> None:
        table = table_from_saved(saved, 1)
        table.zscore = float(saved.take("zscore", 1)[0])
        if "removal_peaks" in saved.arrays:
            table.removal_peaks = saved.take("removal_peaks", table.plan.m + 1).copy()
        self._lsq_store = Store(table)


if LeastSquares.__doc__:
    LeastSquares.__doc__ = inspect.cleandoc(LeastSquares.__doc__).format(
        options=described_options()
    )


class Snapshot(LeastSquares):
    """One key's fit, taken from a group. It refuses to change, as the group would not see it."""

    __slots__ = ()

    def __init__(self, store: Store) -> None:
        self._lsq_store = store

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("this is a snapshot of one key's fit; feed the group, or feed a copy()")

    update = update_many = track = advance = remove = reset = __iadd__ = _refuse

    def copy(self) -> Any:
        """An independent fit, which can be fed."""
        twin = object.__new__(LeastSquares)
        LeastSquares._copy_into(self, twin)
        return twin
