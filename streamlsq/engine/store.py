"""The one owner of a table: it locks, drafts and commits, for a single fit or a group.

The table that others see changes only by steps that nothing can split:

- a kernel that holds the GIL, which no thread, signal handler or fork can come between; or
- a commit, which is noted before it starts and can be repeated. Whoever finds one unfinished,
  after Ctrl-C, in a signal handler or in a forked child, finishes it.

Everything else is done on a draft, or in space that the table does not yet use. So readers
never wait for a batch, and see all of it or none.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from streamlsq.engine.directory import Directory
from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.rings import NOTHING
from streamlsq.engine.table import FIRST_SLOT, NO_SLOTS, Table
from streamlsq.inputs.keys import Key
from streamlsq.locks import ProcessLocks
from streamlsq.threads import HAS_GIL, free_apart

Outcome = TypeVar("Outcome")

_CLOSED = ()


class Seats(NamedTuple):
    """The slots that a change is for, and the step that gives new keys theirs."""

    slots: Slots
    claim: Callable[[], None] | None = None


ONLY_SEAT = Seats(FIRST_SLOT)


class _Gate:
    """The root class, so that compiled calls find the buffers at a fixed place.

    They take no lock, so it is closed while Python works on the table.
    """

    __slots__ = ("_open",)
    _open: tuple[Any, ...]


class Store(_Gate):
    """A single fit is a table of one slot, with no directory."""

    __slots__ = (
        "__weakref__",
        "_borrowers",
        "_locks",
        "_table",
        "_unfinished",
        "directory",
        "spent",
    )

    def __init__(self, table: Table, keys: Sequence[Key] | None = None) -> None:
        self.directory: Any = None if keys is None else Directory(keys)
        self._table, self._locks = table, ProcessLocks()
        self._unfinished: Callable[[], bool] | None = None
        self._borrowers: weakref.WeakSet[Store] | None = None
        self.spent: list[Floats] = []  # large buffers, to be freed once a change is over
        self._open = self.buffers_of(table)

    def buffers_of(self, table: Table) -> tuple[Any, ...]:
        return table.buffers if self.directory is None else (*table.buffers, self.directory.slots)

    @property
    def plan(self) -> Plan:
        return (self.read(_itself) if self._unfinished else self._table).plan

    def _finish(self) -> None:
        if (unfinished := self._unfinished) and unfinished():
            self._unfinished = None

    def read(self, look: Callable[[Table], Outcome]) -> Outcome:
        """Let `look` copy what it needs from the table, which stands still meanwhile."""
        with self._locks.for_looking():
            was_open, self._open = self._open, _CLOSED
            try:
                self._finish()
                return look(self._table)
            finally:
                self._open = _CLOSED if self._borrowers else was_open

    def peek(self, look: Callable[[Table], Outcome]) -> Outcome:
        """As `read`, for a `look` that copies in one step under the GIL."""
        return look(self._table) if HAS_GIL and not self._unfinished else self.read(look)

    def of_key(self, key: Key) -> "Store":
        """A store of one key's fit as it is now, to be read only.

        It borrows the key's rows, and gets a copy of them only if it outlives a change.
        """

        def borrow(table: Table) -> Store:
            slot = self.directory.slots[key]
            own = Table(table.plan, table.states[slot : slot + 1].copy())
            if not table.plan.spec.has_ring:
                return Store(own)
            own.rows, own.checkpoints, own.rows_used = (
                table.rows,
                table.checkpoints,
                table.rows_used,
            )
            store = Store(own)
            store._locks, self._borrowers = self._locks, self._borrowers or weakref.WeakSet()
            self._borrowers.add(store)
            return store

        return self.read(borrow)

    def _recall_rows(self) -> None:
        """Before any ring changes where it lies."""
        for borrower in list(self._borrowers or ()):
            borrower._table = borrower._table.subset(FIRST_SLOT)
            borrower._open = borrower._table.buffers
        self._borrowers = None

    def change(self, edit: Callable[[Table], Outcome]) -> Outcome:
        """Give `edit` the table, and the sole right to call the methods below."""
        with self._locks.for_changing():
            try:
                self._settle(_CLOSED)
                return edit(self._table)
            finally:
                self._settle(None)
                if self.spent:
                    free_apart(self.spent)

    def _settle(self, gate: tuple[()] | None) -> None:
        with self._locks.for_looking():
            self._open = _CLOSED
            self._finish()
            self._unfinished = None
            self._recall_rows()
            self._open = self.buffers_of(self._table) if gate is None else gate

    def commit(
        self,
        table: Table,
        step: Callable[[], None] | None = None,
        *,
        slots: Slots = NO_SLOTS,
        states: Floats = NOTHING,
    ) -> None:
        """Make `table` the one, with new `states` in some slots, and take a repeatable step."""

        def finish() -> bool:
            table.overwrite(slots, states)
            if step:
                step()
            self._table = table
            return True

        with self._locks.for_looking():
            self._unfinished = finish
            self._finish()

    def in_one_step(self, kernel: Callable[..., Outcome], *arguments: Any) -> Outcome:
        """Call a kernel that holds the GIL."""
        with self._locks.for_looking():
            self._recall_rows()
            return kernel(*arguments)

    def commit_if(
        self, table: Table, seats: Seats, kernel: Callable[[], object], is_done: Callable[[], bool]
    ) -> None:
        """Call a kernel that holds the GIL and, if it did its work, commit with it."""

        def finish() -> bool:
            if not is_done():
                return False
            if seats.claim:
                seats.claim()
            self._table = table
            return True

        with self._locks.for_looking():
            self._recall_rows()
            self._unfinished = finish
            kernel()
            self._finish()

    def holds(self, table: Table) -> bool:
        """Whether this table is the committed one."""
        return table is self._table

    def _prepared(self, table: Table, successor: Table, slots: Slots, states: Floats) -> Table:
        """Go on with a successor that says the same as `table`, which may not be committed yet."""
        if table is self._table:
            self.commit(successor, slots=slots, states=states)
        else:
            successor.overwrite(slots, states)
        return successor

    def reserve(self, table: Table, slots: Slots, incoming: Any) -> Table:
        """The table, with room for so many more rows in each of these slots' rings."""
        successor = table.successor()
        return self._prepared(table, successor, *successor.rehoused(slots, incoming))

    def seat(self, table: Table, keys: Sequence[Key] | None) -> tuple[Table, Seats]:
        """Find each key's slot. New keys get empty ones, which are theirs only by the claim."""
        if keys is None:
            return table, ONLY_SEAT
        slots = self.directory.find(keys)
        if not len(new := np.flatnonzero(slots < 0)):
            return table, Seats(slots)
        slots[new] = vacant = self.directory.vacant(len(new))
        needed = int(vacant.max()) + 1
        successor = table.extended(needed) if needed > len(table.states) else table
        table = self._prepared(table, successor, vacant, table.plan.empty_states(1))
        new_keys = keys if len(new) == len(keys) else [keys[index] for index in new.tolist()]
        return table, Seats(slots, self.directory.claim(new_keys, vacant))

    def redraft(self, table: Table, seats: Seats, edit: Callable[[Table], None]) -> None:
        """Let `edit` work on a copy of these slots, in their order, and commit that."""
        slots = seats.slots
        is_whole = len(slots) == len(table.states)
        if is_whole and (len(slots) == 1 or (slots == np.arange(len(slots))).all()):
            edit(draft := table.copy() if table is self._table else table)
            self.commit(draft, seats.claim)
            return
        edit(draft := table.subset(slots))
        successor = table.successor()
        self.commit(successor, seats.claim, slots=slots, states=successor.adopted(draft))


def _itself(table: Table) -> Table:
    return table


class Stored:
    """The root of the public classes, so that compiled calls find the store at a fixed place.

    They trust what is there, so its name is one that no subclass would choose.
    """

    __slots__ = ("_lsq_store",)
    _lsq_store: Store
