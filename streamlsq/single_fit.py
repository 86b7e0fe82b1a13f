"""What `LeastSquares` and `RLS` share: feeding one state safely, and its coefficients."""

import datetime as dt
import threading
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlsq.engine import feeding
from streamlsq.engine.plan import Floats
from streamlsq.engine.reading import Reading
from streamlsq.engine.table import FIRST_SLOT, NO_SLOTS, Table
from streamlsq.inputs.batch import read_batch
from streamlsq.inputs.row import read_row
from streamlsq.inputs.schema import shaped
from streamlsq.jit.methods import CompiledMethod, CompiledProperty
from streamlsq.kernels.calls.getters import get_coef
from streamlsq.kernels.calls.one_row import feed_one, predict_one, update_method
from streamlsq.kernels.state import FEEDER_AT, OPEN_AT, SOLVED_AT
from streamlsq.results.intervals import query
from streamlsq.results.track import DEFAULT_FIELDS, Track, checked_fields, outputs_for
from streamlsq.storage.envelope import Saveable
from streamlsq.times import as_datetime64


def not_compiled(*arguments: Any) -> None:
    """Stands in for a driver until the slow path has compiled it."""


class _Exclusive:
    """The right to change a fit. It also shuts the lock-free path of `update`."""

    __slots__ = ("_fit",)

    def __init__(self, fit: "SingleFit") -> None:
        self._fit = fit

    def __enter__(self) -> Table:
        self._fit._published[OPEN_AT] = 0.0
        return self._fit._table

    def __exit__(self, *exception: object) -> None:
        self._fit._buffers = self._fit._table.buffers
        self._fit._published[OPEN_AT] = 1.0


class _Buffered:
    """The root class, so that `update_method` finds the buffers at a fixed place."""

    __slots__ = ("_buffers",)
    _buffers: tuple[Floats, ...]


class SingleFit(_Buffered, Saveable):
    """Plain rows go straight to a kernel that holds the GIL, so they need no lock. All other
    changes take the lock, and batches work on a draft that then replaces the table. Readers
    copy the state in one step under the GIL, so they wait for nobody."""

    __slots__ = (
        "__weakref__",
        "_lock",
        "_predict_one",
        "_published",
        "_table",
    )

    _published: Any  # a memoryview of the table's scratch space, quicker to index than an array

    def _start(self, table: Table) -> None:
        self._lock = threading.Lock()
        self._predict_one: Any = not_compiled
        self._table = table
        self._install(table)

    def _install(self, table: Table) -> None:
        if table.plan.spec != self._table.plan.spec:
            self._predict_one = not_compiled
        self._table, self._buffers, self._published = table, table.buffers, table.work.data

    def _exclusive(self) -> _Exclusive:
        """Use it as ``with self._lock, self._exclusive() as table``."""
        return _Exclusive(self)

    def _snapshot(self) -> Table:
        """A copy of the state, without the rows that its ring holds."""
        table = self._table
        return Table(table.plan, np.frombuffer(bytearray(table.states.data)).reshape(1, -1))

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
            The forecast error: ``y - predict(x)`` just before the row is learnt.

        Examples
        --------
        >>> from streamlsq import LeastSquares
        >>> fit = LeastSquares()
        >>> [fit.update(x, y) for x, y in [(0, 1), (1, 3), (2, 6)]]
        [nan, nan, 1.0]
        """
        if isinstance(x, dt.datetime) or isinstance(time, dt.datetime):
            return self._quick_update(as_datetime64(x), y, weight=weight, time=as_datetime64(time))
        with self._lock, self._exclusive() as table:
            plan = table.plan
            row = read_row(plan.options, shaped(plan.schema), x, y, weight, time)
            fed = table if row.schema == plan.schema else table.conformed(row.schema)
            error = feeding.feed_row(fed, 0, row)
            if fed is not table:
                self._install(fed)
            if not self._published[FEEDER_AT]:
                self._published[FEEDER_AT] = feed_one.address(fed.plan.spec)
        return error

    _update = update  # what the compiled `update` hands anything but plain values to
    _quick_update = update if TYPE_CHECKING else CompiledMethod(update, update_method)

    def _feed(
        self, X: Any, y: Any, weights: Any, times: Any, fields: tuple[str, ...]
    ) -> partial[Track]:
        with self._lock, self._exclusive() as table:
            batch = read_batch(table.plan.options, shaped(table.plan.schema), X, y, weights, times)
            draft = table.conformed(batch.schema)
            plan, outputs = draft.plan, outputs_for(draft.plan, fields, batch.rows)
            if batch.rows and feeding.feeds_in_place(plan, batch, len(draft.rows) / plan.row_size):
                draft.reserve(FIRST_SLOT, batch.rows)
                feeding.feed_in_place(
                    draft, batch, outputs, NO_SLOTS, partial(self._install, draft)
                )
            elif batch.rows:
                draft = draft.copy() if plan.spec.has_ring else draft
                feeding.feed(draft, batch, outputs)
                self._install(draft)
        return partial(Track, plan, fields, outputs, batch.rows, batch.labels)

    def update_many(self, X: Any, y: Any, *, weights: Any = None, times: Any = None) -> None:
        """Learn many rows: all of them or, after an error or Ctrl-C, none.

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
        self._feed(X, y, weights, times, ())

    def _checked_fields(self, fields: str | Iterable[str]) -> tuple[str, ...]:
        return checked_fields(fields)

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
        return self._feed(X, y, weights, times, self._checked_fields(fields))()

    def predict(self, x: Any) -> Any:
        """The fitted value: a float for one row, an array for many.

        A 1-D x is many rows where the fit has one feature, and one row otherwise.

        Examples
        --------
        >>> from streamlsq import LeastSquares
        >>> fit = LeastSquares()
        >>> fit.update_many([0, 1, 2], [1, 3, 5])
        >>> fit.predict(10), fit.predict([10, 20])
        (21.0, array([21., 41.]))
        """
        value = self._predict_one(self._buffers, x)
        if value is not None:
            return value
        table, batch, is_one = query(self._snapshot(), x)
        values = Reading(table).predict(batch)
        if not is_one:
            return values
        kernel = predict_one[table.plan.spec]
        if table.plan.spec == self._table.plan.spec:
            self._predict_one = kernel
        return float(values[0])

    def _params(self) -> Floats:
        """The intercept, 0 where there is none, and the coefficients."""
        table = self._table
        published = np.frombuffer(bytearray(table.work.data[: table.plan.work["params"].stop]))
        if published[SOLVED_AT] == 1:
            return np.asarray(published[table.plan.work["params"]])
        return np.array(Reading(self._snapshot()).value("params"))

    def _coef(self) -> Floats:
        """One coefficient per feature, or per power of x; NaN where it is unidentified."""
        return self._params()[1:]

    if TYPE_CHECKING:

        @property
        def coef(self) -> Floats: ...

    else:
        coef = CompiledProperty(_coef, get_coef)

    @property
    def n_skipped(self) -> int:
        """Rows skipped so far: missing, late, or beyond `max_gap`."""
        return int(self._table.value("skipped"))

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names, the intercept first where there is one."""
        return self._table.plan.names
