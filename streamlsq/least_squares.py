"""The least-squares fit of a stream."""

import math
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, Unpack

import numpy as np

from streamlsq.engine import feeding, removal
from streamlsq.engine.faults import shown_time
from streamlsq.engine.plan import Floats, plan_for
from streamlsq.engine.reading import Reading, latest_forecast, latest_row
from streamlsq.engine.table import FIRST_SLOT, Table
from streamlsq.inputs.row import read_advance, read_row
from streamlsq.inputs.schema import UNSHAPED, merged, shaped
from streamlsq.jit.methods import CompiledMethod, CompiledProperty
from streamlsq.kernels.calls.getters import get_slope
from streamlsq.kernels.calls.one_row import update_method
from streamlsq.options import Keywords, Options, checked_choice
from streamlsq.results import curve
from streamlsq.results.intervals import interval_of
from streamlsq.results.moments import Moments, effective_rows, moments_of
from streamlsq.results.student import zscores
from streamlsq.results.summary import ERRORS, Summary, summary_of
from streamlsq.single_fit import SingleFit
from streamlsq.storage.envelope import Saved
from streamlsq.storage.named_arrays import table_as_saved, table_from_saved


class LeastSquares(SingleFit):
    """The exact weighted least-squares fit of the rows so far, current after every row.

    A duration is a timedelta or a string such as ``"90s"``, with unit ns, us, ms, s, min, h,
    d or w.

    Parameters
    ----------
    fit_intercept : bool, default True
    min_samples : int, optional
        Estimates are NaN with fewer observations. By default that is the number of
        parameters, and a row window must also have filled once.
    missing : {"skip", "raise"}
        For a row with NaN, infinity, None, NaT or a masked entry.
    window : int or duration, optional
        Fit only the last so many rows, or those with time in (t - window, t].
    halflife : float or duration, optional
        A row's weight halves every so many rows, or with time.
    forgetting : float, optional
        λ in (0, 1], another way to state a half-life in rows.
    late : {"raise", "skip"}
        For a row already outside the time window, or over 64 half-lives old.
    max_gap : duration, optional
        A row further ahead of the clock is treated as missing.
    time_unit : str, default "s"
        The unit of a timestamp x.
    degree : int, default 1
        Fit a polynomial in a single x, up to 10. 0 fits a level.
    ridge : float, default 0
        Add ridge·‖coef‖² to the loss.
    huber : float, optional
        Down-weight forecast errors over so many robust standard deviations; 1.345 is usual.
    diagnostics : bool, default False
        Keep what the residual tests and robust errors in `summary` need.
    hac_lags : int, default 0
        Newey-West lags, with `diagnostics`.

    Examples
    --------
    >>> fit = LeastSquares()
    >>> fit.update_many([0, 1, 2], [1, 3, 5])
    >>> fit.slope, fit.intercept
    (2.0, 1.0)
    >>> (fit + fit).n
    6
    """

    __slots__ = ("_removal_peaks", "_zscore")

    if not TYPE_CHECKING:
        update = CompiledMethod(SingleFit.update, update_method)

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._begin(Table.empty(plan_for(Options.checked(options), UNSHAPED)))

    def _begin(self, table: Table, zscore: float = math.nan, peaks: Floats | None = None) -> None:
        self._zscore, self._removal_peaks = zscore, peaks
        self._start(table)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"<LeastSquares({options}) of {self.n:,} rows>"

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults, ready for ``LeastSquares(**options)``."""
        return self._table.plan.options.given()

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
        with self._lock, self._exclusive() as table:
            moment, schema = read_advance(table.plan.options, time), table.plan.schema
            if schema.clock is None:
                self._install(table := table.conformed(schema._replace(clock=moment.kind)))
            feeding.advance(table, moment)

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
        with self._lock, self._exclusive() as table:
            plan = table.plan
            if plan.spec.has_ring or plan.spec.decays:
                raise ValueError("remove needs a fit with no window, decay, huber or diagnostics")
            row = read_row(plan.options, shaped(plan.schema), x, y, weight, math.nan)
            draft = table.conformed(shaped(plan.schema) or row.schema)
            self._removal_peaks = removal.remove(draft, row, self._removal_peaks)
            self._replace(draft)

    def reset(self) -> None:
        """Forget every row and feature, keeping the options."""
        with self._lock, self._exclusive() as table:
            self._removal_peaks = None
            self._replace(Table.empty(plan_for(table.plan.options, UNSHAPED)))

    def _replace(self, table: Table) -> None:
        self._zscore = math.nan
        self._install(table)

    def _whole(self) -> Table:
        """A copy of the state, its rows, and its latest row's memo."""
        with self._lock, self._exclusive() as table:
            whole = table.copy()
            whole.work[:] = table.work
        return whole

    def copy(self) -> Self:
        """An independent copy."""
        twin = object.__new__(type(self))
        twin._begin(self._whole(), self._zscore, self._removal_peaks)
        return twin

    def __iadd__(self, other: "LeastSquares") -> Self:
        if not isinstance(other, LeastSquares):
            return NotImplemented
        self._table.plan.options.check_mergeable(other._table.plan.options)
        later = other._whole()
        with self._lock, self._exclusive() as table:
            schema = merged(table.plan.schema, later.plan.schema)
            draft = table.copy().conformed(schema)
            draft.add(FIRST_SLOT, later.conformed(schema))
            if other._removal_peaks is not None:
                own = 0 if self._removal_peaks is None else self._removal_peaks
                self._removal_peaks = own + other._removal_peaks
            self._replace(draft)
        return self

    def __add__(self, other: "LeastSquares") -> "LeastSquares":
        """The fit that saw this one's rows and then the other's."""
        return self.copy().__iadd__(other)

    def __radd__(self, other: int) -> "LeastSquares":
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def _slope(self) -> float:
        """The coefficient of a line's single feature."""
        if not self._table.plan.is_line:
            raise ValueError(f"slope needs one feature and degree 1; use coef for {self.names}")
        return float(self._params()[1])

    if TYPE_CHECKING:

        @property
        def slope(self) -> float: ...

    else:
        slope = CompiledProperty(_slope, get_slope)

    @property
    def intercept(self) -> float:
        """The value at x = 0, which for a timestamp is 1970-01-01; 0.0 where there is none."""
        return float(self._params()[0]) if self._table.plan.options.fit_intercept else 0.0

    @property
    def params(self) -> Floats:
        """The intercept, where there is one, and then `coef`."""
        return self._params()[int(not self._table.plan.options.fit_intercept) :]

    @property
    def stderr(self) -> Floats:
        """The standard errors of `params`."""
        reading = Reading(self._snapshot(), errors=True)
        return np.array(reading.value("stderr")[reading.first :])

    def _read(self, name: str) -> float:
        return float(Reading(self._snapshot()).value(name))

    @property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return self._read("rss")

    @property
    def sigma(self) -> float:
        """The standard deviation of the noise in a row of weight 1."""
        return math.sqrt(self._read("variance"))

    @property
    def r2(self) -> float:
        """Weighted R², uncentred without an intercept; NaN where y is constant."""
        return self._read("r2")

    @property
    def rank(self) -> int:
        """How many parameters are identified."""
        return int(self._read("rank"))

    @property
    def n(self) -> int:
        """The observations now in the fit."""
        return int(self._table.value("tally.count"))

    @property
    def n_seen(self) -> int:
        """Every row so far, whether it was skipped, has left the window, or is in the fit."""
        return int(self._table.value("position"))

    @property
    def latest(self) -> tuple[tuple[Any, ...], float] | None:
        """The latest row's features and y, for live displays; None after a merge or loading."""
        return latest_row(self._table)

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
        return shown_time(table.value("clock"), table.value("clock_low"), table.plan.schema.clock)

    @property
    def zscore(self) -> float:
        """The latest row's forecast error on the standard normal scale; NaN after a merge."""
        return self._zscore_of(self._table)

    def _zscore_of(self, table: Table) -> float:
        latest = latest_forecast(table)
        if latest is None:
            return self._zscore
        return float(zscores(latest["error"], latest["deviation"], latest["dof"])[0])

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
        plan = self._table.plan
        if checked_choice("errors", errors, ERRORS) != "plain" and not plan.options.diagnostics:
            raise ValueError(f"errors={errors!r} needs a fit made with diagnostics=True")
        table = self._snapshot()
        if plan.options.diagnostics or (plan.spec.windowed and table.value("weighted")):
            table = self._whole()
        return summary_of(table, errors)

    def interval(
        self,
        x: Any,
        *,
        level: float = 0.95,
        kind: Literal["prediction", "confidence"] = "prediction",
        weight: Any = None,
    ) -> tuple[Any, Any]:
        """(low, high) for a new y at x, or with ``kind="confidence"`` for its mean.

        A prediction needs the new row's `weight`, unless every weight so far was 1.

        Examples
        --------
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2, 3], [1, 2, 2, 5])
        >>> [round(edge, 2) for edge in fit.interval(4)]
        [-0.95, 11.95]
        """
        return interval_of(self._snapshot(), x, level, kind, weight)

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

    def _saved(self) -> Saved:
        table = self._whole()
        saved = table_as_saved("LeastSquares", table)
        saved.arrays["zscore"] = np.array([self._zscore_of(table)])
        if self._removal_peaks is not None:
            saved.arrays["removal_peaks"] = self._removal_peaks
        return saved

    def _restore(self, saved: Saved) -> None:
        table, peaks = table_from_saved(saved, 1), None
        if "removal_peaks" in saved.arrays:
            peaks = saved.take("removal_peaks", table.plan.m + 1).copy()
        self._begin(table, float(saved.take("zscore", 1)[0]), peaks)


class Snapshot(LeastSquares):
    """One key's fit, taken from a group. It refuses to change, as the group would not see it."""

    __slots__ = ()

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("this is a snapshot of one key's fit; feed the group, or feed a copy()")

    update = update_many = track = advance = remove = reset = __iadd__ = _refuse

    def copy(self) -> Any:
        """An independent fit, which can be fed."""
        twin = object.__new__(LeastSquares)
        twin._begin(self._whole())
        return twin
