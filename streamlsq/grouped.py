"""One fit per key, all in one table."""

import datetime as dt
import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine import feeding
from streamlsq.engine.directory import Directory
from streamlsq.engine.plan import Slots, plan_for
from streamlsq.engine.reading import Reading
from streamlsq.engine.table import Table
from streamlsq.inputs.batch import check_length, read_batch, read_features, shared_index
from streamlsq.inputs.keys import Key, read_key, read_keys
from streamlsq.inputs.row import is_sequence, read_advance, read_row
from streamlsq.inputs.schema import UNSHAPED, Schema, merged, shaped
from streamlsq.kernels.calls.one_row import feed_one
from streamlsq.kernels.state import ERROR_AT, WORK_BUFFER
from streamlsq.least_squares import Snapshot
from streamlsq.options import Keywords, Options
from streamlsq.results.overview import overview_of
from streamlsq.results.track import DEFAULT_FIELDS, Track, checked_fields, outputs_for
from streamlsq.single_fit import not_compiled
from streamlsq.storage.envelope import Saveable, Saved
from streamlsq.storage.named_arrays import table_as_saved, table_from_saved
from streamlsq.times import as_datetime64


class GroupedLeastSquares(Saveable, Mapping[Key, Snapshot]):
    """One `LeastSquares` per key (an int or a string), each with its own clock.

    It takes the same options, and reads as a mapping from keys, in order of first appearance,
    to snapshots of their fits.

    Examples
    --------
    >>> fleet = GroupedLeastSquares()
    >>> fleet.update_many(["a", "b", "a", "b"], [0, 0, 1, 1], [1, 5, 3, 4])
    >>> fleet["a"].slope, fleet["b"].slope
    (2.0, -1.0)
    >>> fleet.table()["intercept"]
    array([1., 5.])
    """

    __slots__ = ("__weakref__", "_buffers", "_directory", "_feed_one", "_lock", "_table")
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._begin([], Table.empty(plan_for(Options.checked(options), UNSHAPED), 0))

    def _begin(self, keys: list[Key], table: Table) -> None:
        self._lock, self._directory, self._table = threading.Lock(), Directory(keys), table
        self._feed_one: Any = not_compiled
        self._buffers: Any = None

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"<GroupedLeastSquares({options}) of {len(self):,} keys>"

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self._table.plan.options.given()

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names, the intercept first where there is one."""
        return self._table.plan.names

    @property
    def n_seen(self) -> int:
        """Every row so far, over the present keys."""
        with self._lock:
            return int(self._table.field("position").sum())

    def __len__(self) -> int:
        return len(self._directory.slots)

    def __iter__(self) -> Iterator[Key]:
        with self._lock:
            return iter(list(self._directory.slots))

    def __contains__(self, key: object) -> bool:
        return key in self._directory.slots

    def __getitem__(self, key: Key) -> Snapshot:
        with self._lock:
            table = self._table.subset(np.array([self._directory.slots[key]]))
        snapshot = object.__new__(Snapshot)
        snapshot._begin(table)
        return snapshot

    def __delitem__(self, key: Key) -> None:
        with self._lock:
            self._directory.release(self._to_change(self._table.plan.schema), key)

    def _to_change(self, schema: Schema) -> Table:
        """The table, or for a new schema its successor. It ends the quick path of `update`."""
        table, self._feed_one = self._table, not_compiled
        table.work[table.plan.work["solved"]] = 0
        return table if schema == table.plan.schema else table.conformed(schema)

    def _commit(self, table: Table, keys: list[Key], slots: Slots, draft: Table | None) -> None:
        def commit() -> None:
            if draft is not None:
                table.assign(slots, draft)
            self._directory.claim(keys, slots)
            self._table = table

        try:
            commit()
        except KeyboardInterrupt:  # it is too late to go back, and each step can be repeated
            commit()
            raise

    def update(self, key: Key, x: Any, y: Any, *, weight: float = 1.0, time: Any = None) -> float:
        """Learn one row of one key, and return its forecast error."""
        if type(key) is not str and type(key) is not int:
            key = read_key(key)
        if isinstance(x, dt.datetime) or isinstance(time, dt.datetime):
            x, time = as_datetime64(x), as_datetime64(time)
        with self._lock:
            slot = self._directory.slots.get(key)
            if slot is not None and self._feed_one(self._buffers, slot, x, y, weight, time):
                return float(self._buffers[WORK_BUFFER].item(ERROR_AT))
            plan = self._table.plan
            row = read_row(plan.options, shaped(plan.schema), x, y, weight, time)
            table = self._to_change(row.schema)
            if slot is None:
                slots = self._directory.offer(table, [key])
                error = feeding.feed_row(table, int(slots[0]), row)
                self._commit(table, [key], slots, None)
            else:
                error, self._table = feeding.feed_row(table, slot, row), table
            table.work[table.plan.work["open"]] = 1
            self._buffers, self._feed_one = table.buffers, feed_one[table.plan.spec]
        return error

    def _feed(
        self, keys: Any, X: Any, y: Any, weights: Any, times: Any, fields: tuple[str, ...]
    ) -> partial[Track]:
        distinct, codes = read_keys(keys)
        shared_index({"keys": keys, "X": X, "y": y})
        with self._lock:
            batch = read_batch(
                self._table.plan.options, shaped(self._table.plan.schema), X, y, weights, times
            )
            check_length("keys", len(codes), batch.rows)
            table = self._to_change(batch.schema)
            plan, outputs = table.plan, outputs_for(table.plan, fields, batch.rows)
            slots = self._directory.offer(table, distinct)
            held = table.field("ring.held")[slots].sum() if plan.spec.has_ring else 0
            if feeding.feeds_in_place(plan, batch, held):
                table.reserve(slots, np.bincount(codes))
                draft = table.sharing_rows(table.states[slots])
                commit = partial(self._commit, table, distinct, slots, draft)
                feeding.feed_in_place(draft, batch, outputs, codes, commit)
            elif batch.rows:
                draft = table.subset(slots)
                feeding.feed(draft, batch, outputs, codes)
                self._commit(table, distinct, slots, draft)
        return partial(Track, plan, fields, outputs, batch.rows, batch.labels)

    def update_many(
        self, keys: Any, X: Any, y: Any, *, weights: Any = None, times: Any = None
    ) -> None:
        """Learn many rows, each in its key's fit: all of them or, after an error, none."""
        self._feed(keys, X, y, weights, times, ())

    def track(
        self,
        keys: Any,
        X: Any,
        y: Any,
        *,
        weights: Any = None,
        times: Any = None,
        fields: str | Iterable[str] = DEFAULT_FIELDS,
    ) -> Track:
        """As `update_many`, and return the `fields` of each row's own fit."""
        return self._feed(keys, X, y, weights, times, checked_fields(fields))()

    def predict(self, keys: Any, X: Any) -> Any:
        """Each row's value by its key's fit, NaN for an unknown key. One key may serve all."""
        if not is_sequence(keys):
            if (fit := self.get(read_key(keys))) is not None:
                return fit.predict(X)
            empty = object.__new__(Snapshot)
            empty._begin(Table.empty(self._table.plan))
            return empty.predict(X)
        distinct, codes = read_keys(keys)
        shared_index({"keys": keys, "X": X})
        with self._lock:
            table, slots = self._table, self._directory.find(distinct)
            batch = read_features(table.plan.options, shaped(table.plan.schema), X)
            check_length("keys", len(codes), batch.rows)
            if not (slots >= 0).any():
                return np.full(batch.rows, math.nan)
            states = np.where(slots[:, None] < 0, table.plan.empty_states(1), table.states[slots])
        return Reading(Table(table.plan, states)).predict(batch, codes)

    def advance(self, time: Any) -> None:
        """Move every key's clock with no row."""
        with self._lock:
            plan = self._table.plan
            moment = read_advance(plan.options, time)
            self._table = self._to_change(
                plan.schema._replace(clock=plan.schema.clock or moment.kind)
            )
            feeding.advance(self._table, moment)

    def table(self) -> dict[str, NDArray[Any]]:
        """A row per key, as columns for any data frame: ``key``, ``n``, ``<term>``,
        ``<term>_stderr``, ``sigma``, ``r2``, and ``time`` where the fits have a clock."""
        with self._lock:
            keys = list(self._directory.slots)
            table = Table(self._table.plan, self._table.states[self._directory.in_order()])
        return overview_of(keys, table)

    def _whole(self) -> tuple[list[Key], Table]:
        with self._lock:
            return list(self._directory.slots), self._table.subset(self._directory.in_order())

    def copy(self) -> Self:
        """An independent copy."""
        twin = object.__new__(type(self))
        twin._begin(*self._whole())
        return twin

    def __iadd__(self, other: "GroupedLeastSquares") -> Self:
        if not isinstance(other, GroupedLeastSquares):
            return NotImplemented
        self._table.plan.options.check_mergeable(other._table.plan.options)
        keys, later = other._whole()
        with self._lock:
            table = self._to_change(merged(self._table.plan.schema, later.plan.schema))
            slots = self._directory.offer(table, keys)
            draft = table.subset(slots)
            draft.add(np.arange(len(keys)), later.conformed(table.plan.schema))
            self._commit(table, keys, slots, draft)
        return self

    def __add__(self, other: "GroupedLeastSquares") -> "GroupedLeastSquares":
        """The group that saw this one's rows and then the other's."""
        return self.copy().__iadd__(other)

    def __radd__(self, other: int) -> "GroupedLeastSquares":
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def _saved(self) -> Saved:
        keys, table = self._whole()
        saved = table_as_saved("GroupedLeastSquares", table)
        saved.header["keys"] = keys
        return saved

    def _restore(self, saved: Saved) -> None:
        keys = saved.header["keys"]
        if not set(map(type, keys)) <= {int, str} or len(set(keys)) != len(keys):
            raise ValueError("the keys must be distinct ints or strings")
        self._begin(keys, table_from_saved(saved, len(keys)))
