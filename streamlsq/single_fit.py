"""What `LeastSquares` and `RLS` share: feeding one state, and its coefficients."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from streamlsq.engine.changes import copy_whole, feed_row
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.solutions import Reading, published_params
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.feeding_arrays import NO_TRACK, feed_arrays
from streamlsq.in_numba import NumbaArgument
from streamlsq.jit.methods import with_compiled_calls
from streamlsq.kernels.calls.getters import GETTERS, get_reading, interval_method
from streamlsq.kernels.calls.one_row import predict_method, predict_one, update_method
from streamlsq.results.intervals import predictions, query
from streamlsq.results.track import DEFAULT_FIELDS, Track
from streamlsq.storage.envelope import Saveable
from streamlsq.threads import HAS_GIL

SINGLE_FIT_CALLS = with_compiled_calls(
    {"update": update_method, "predict": predict_method, "interval": interval_method},
    get_reading,
    GETTERS,
)


class SingleFit(NumbaArgument, Saveable):
    __slots__ = ("__weakref__",)

    def _snapshot(self) -> Table:
        return self._lsq_store.peek(Table.snapshot)

    def _count(self, name: str) -> int:
        return int(self._lsq_store.peek(lambda table: table.value(name)))

    def _copy_into(self, twin: Self) -> None:
        twin._lsq_store = Store(copy_whole(self._lsq_store)[1])

    def update(self, x: Any, y: Any, *, weight: float = 1.0, time: Any = None) -> float:
        """Learn one row.

        Parameters
        ----------
        x : number, timestamp, sequence, mapping or labelled Series
        y : number
        weight : float
            The row's precision, 1/σ².
        time : timestamp or seconds
            Needed where the fit has a clock, unless x is a timestamp.

        Returns
        -------
        float
            The forecast error: ``y - predict(x, ahead=1)`` just before the row is learnt.

        Examples
        --------
        >>> from streamlsq import LeastSquares
        >>> fit = LeastSquares()
        >>> [fit.update(x, y) for x, y in [(0, 1), (1, 3), (2, 6)]]
        [nan, nan, 1.0]
        """
        return feed_row(self._lsq_store, None, x, y, weight, time)

    def update_many(self, X: Any, y: Any, *, weights: Any = None, times: Any = None) -> None:
        """Learn many rows: all of them or none. After Ctrl-C, `n_seen` tells which.

        Parameters
        ----------
        X : array (rows,) or (rows, features), frame, or mapping of columns
        y, weights, times : array (rows,)

        Examples
        --------
        >>> from streamlsq import LeastSquares
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2], [1, 3, 5])
        >>> fit.params
        array([1., 2.])
        """
        feed_arrays(self, None, X, y, weights, times, NO_TRACK)

    def track(
        self,
        X: Any,
        y: Any,
        *,
        weights: Any = None,
        times: Any = None,
        fields: str | Iterable[str] = DEFAULT_FIELDS,
    ) -> Track:
        """As `update_many`, and return the `fields` at every row. `Track` lists them.

        Examples
        --------
        >>> from streamlsq import LeastSquares
        >>> LeastSquares(window=2).track([0, 1, 2, 3], [0, 1, 4, 9]).slope
        array([nan,  1.,  3.,  5.])
        """
        track: Track = feed_arrays(self, None, X, y, weights, times, fields)
        return track

    def predict(self, x: Any, *, ahead: Any = None) -> Any:
        """The fitted value: a float for one row, an array for many.

        A 1-D x is many rows where the fit has one feature, and one row otherwise. Under
        ``noise="ar1"``, `ahead` says how many rows from now each comes, and what is then left of
        the latest residual is added.

        Examples
        --------
        >>> from streamlsq import LeastSquares
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2], [1, 3, 5])
        >>> fit.predict(10), fit.predict([10, 20])
        (21.0, array([21., 41.]))
        """
        table, batch, is_one = query(self._snapshot(), x)
        values = predictions(table, batch, ahead)
        if not is_one:
            return values
        if HAS_GIL:
            table.plan.link("predict_one", predict_one)
        return float(values[0])

    def _params(self) -> tuple[Plan, Floats]:
        """The plan, and its intercept, 0 where there is none, and coefficients."""
        if (published := self._lsq_store.peek(published_params)) is not None:
            return published
        table = self._snapshot()
        return table.plan, np.array(Reading(table).value("params"))

    @property
    def coef(self) -> Floats:
        """One coefficient per feature, or per power of x; NaN where it is unidentified."""
        return self._params()[1][1:]

    @property
    def n_skipped(self) -> int:
        """Rows skipped so far: missing, late, or beyond `max_gap`."""
        return self._count("skipped")

    @property
    def n_seen(self) -> int:
        """Every row so far, whether it was skipped, has left the window, or is in the fit."""
        return self._count("position")

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names, the intercept first where there is one."""
        return self._lsq_store.plan.names
