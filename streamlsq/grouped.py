"""One fit per key, all in one table."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.changes import advance_clock, copy_whole, drop_key, feed_row, merge_into
from streamlsq.engine.plan import plan_for
from streamlsq.engine.store import Store, Stored
from streamlsq.engine.table import Table
from streamlsq.feeding_arrays import NO_TRACK, feed_arrays
from streamlsq.inputs.keys import Key, read_key, read_keys
from streamlsq.inputs.many_rows import check_length, read_features, shared_index
from streamlsq.inputs.schema import UNSHAPED, shaped
from streamlsq.inputs.single_row import is_sequence
from streamlsq.jit.methods import with_compiled_calls
from streamlsq.kernels.calls.one_row import update_method
from streamlsq.least_squares import Snapshot
from streamlsq.options import Keywords, Options
from streamlsq.results.intervals import predictions
from streamlsq.results.overview import overview_of
from streamlsq.results.track import DEFAULT_FIELDS, Track
from streamlsq.storage.envelope import Saveable, Saved
from streamlsq.storage.named_arrays import table_as_saved, table_from_saved


@with_compiled_calls({"update": update_method})
class GroupedLeastSquares(Stored, Saveable, Mapping[Key, Snapshot]):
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

    __slots__ = ("__weakref__",)
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, **options: Unpack[Keywords]) -> None:
        self._lsq_store = Store(Table.empty(plan_for(Options.checked(options), UNSHAPED), 0), [])

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"<GroupedLeastSquares({options}) of {len(self):,} keys>"

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return self._lsq_store.plan.options.given()

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names, the intercept first where there is one."""
        return self._lsq_store.plan.names

    @property
    def n_seen(self) -> int:
        """Every row so far, over the present keys."""
        directory = self._lsq_store.directory
        return int(self._lsq_store.read(lambda table: directory.total(table.field("position"))))

    def __len__(self) -> int:
        return self._lsq_store.peek(lambda _: len(self._lsq_store.directory.slots))

    def __iter__(self) -> Iterator[Key]:
        return iter(self._lsq_store.read(lambda _: list(self._lsq_store.directory.slots)))

    def __contains__(self, key: object) -> bool:
        return self._lsq_store.peek(lambda _: key in self._lsq_store.directory.slots)

    def __getitem__(self, key: Key) -> Snapshot:
        return Snapshot(self._lsq_store.of_key(key))

    def __delitem__(self, key: Key) -> None:
        drop_key(self._lsq_store, key)

    def update(self, key: Key, x: Any, y: Any, *, weight: float = 1.0, time: Any = None) -> float:
        """Learn one row of one key, and return its forecast error."""
        return feed_row(self._lsq_store, read_key(key), x, y, weight, time)

    def update_many(
        self, keys: Any, X: Any, y: Any, *, weights: Any = None, times: Any = None
    ) -> None:
        """Learn many rows, each in its key's fit: all of them or none."""
        feed_arrays(self, keys, X, y, weights, times, NO_TRACK)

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
        track: Track = feed_arrays(self, keys, X, y, weights, times, fields)
        return track

    def predict(self, keys: Any, X: Any, *, ahead: Any = None) -> Any:
        """Each row's value by its key's fit, NaN for an unknown key. One key may serve all."""
        if not is_sequence(keys):
            fit = self.get(read_key(keys))
            return (
                Snapshot(Store(Table.empty(self._lsq_store.plan))) if fit is None else fit
            ).predict(X, ahead=ahead)
        distinct, codes = read_keys(keys)
        shared_index({"keys": keys, "X": X})

        def states_of_keys(table: Table) -> Table:
            slots, found = (
                self._lsq_store.directory.find(distinct),
                Table.empty(table.plan, len(distinct)),
            )
            found.states[slots >= 0] = table.states[slots[slots >= 0]]
            return found

        table = self._lsq_store.read(states_of_keys)
        batch = read_features(table.plan.options, shaped(table.plan.schema), X)
        check_length("keys", len(codes), batch.rows)
        if not shaped(table.plan.schema):
            return np.full(batch.rows, math.nan)
        return predictions(table, batch, ahead, codes)

    def advance(self, time: Any) -> None:
        """Move every key's clock with no row."""
        advance_clock(self._lsq_store, time)

    def table(
        self,
        keys: Iterable[Key] | None = None,
        *,
        limit: float | None = None,
        floor: float | None = None,
        level: float = 0.95,
    ) -> dict[str, NDArray[Any]]:
        """A row per key, as columns for any data frame: ``key``, ``n``, ``<term>``,
        ``<term>_stderr``, ``sigma``, ``r2``, ``rho`` and ``n_jumps`` where they apply,
        ``n_skipped``, and with a clock ``time`` and ``last_time``, that of the key's newest row.

        A `limit` or a `floor` adds `time_to`'s ``state``, ``when``, ``earliest`` and ``latest``.

        Given `keys`, it reads just those, in that order. An unknown one raises KeyError.
        """
        directory, asked = self._lsq_store.directory, None
        if keys is not None:
            is_column = is_sequence(keys) or isinstance(keys, str) or not np.iterable(keys)
            distinct, codes = read_keys(keys if is_column else list(keys))
            asked = [distinct[code] for code in codes.tolist()]

        def keys_and_states(table: Table) -> tuple[list[Key], Table]:
            if asked is None:
                return list(directory.slots), Table(table.plan, table.states[directory.in_order()])
            return asked, Table(table.plan, table.states[[directory.slots[key] for key in asked]])

        return overview_of(*self._lsq_store.read(keys_and_states), limit, floor, level)

    def _copy_into(self, twin: Self) -> None:
        keys, table = copy_whole(self._lsq_store)
        twin._lsq_store = Store(table, keys)

    def __iadd__(self, other: "GroupedLeastSquares") -> Self:
        if not isinstance(other, GroupedLeastSquares):
            return NotImplemented
        merge_into(self._lsq_store, *copy_whole(other._lsq_store))
        return self

    def __add__(self, other: "GroupedLeastSquares") -> "GroupedLeastSquares":
        """The group that saw this one's rows and then the other's."""
        return self.copy().__iadd__(other)

    def __radd__(self, other: int) -> "GroupedLeastSquares":
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def _saved(self) -> Saved:
        keys, table = copy_whole(self._lsq_store)
        saved = table_as_saved("GroupedLeastSquares", table)
        saved.header["keys"] = keys
        return saved

    def _restore(self, saved: Saved) -> None:
        keys = saved.header["keys"]
        if not set(map(type, keys)) <= {int, str} or len(set(keys)) != len(keys):
            raise ValueError("the keys must be distinct ints or strings")
        self._lsq_store = Store(table_from_saved(saved, len(keys)), keys)
