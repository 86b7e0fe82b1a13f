"""The buffers behind one fit or many: a state in each slot, and the rows in their rings."""

import math
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.inputs.schema import Schema, shaped
from streamlsq.inputs.single_row import Row
from streamlsq.kernels.whole_states import add_states

FIRST_SLOT = np.zeros(1, np.int64)
NO_SLOTS = np.zeros(0, np.int64)
NOTHING = np.zeros(0)

_GROWTH = 1.125  # small, as a million keys' states are most of the memory
_LEAP_FROM, _LARGEST_LEAP = 2048, 2**27  # rows, and values
_FEW_VALUES = 2**12


def _positions_within(counts: Slots) -> Slots:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class Table:
    """`buffers` is what kernels take. Every array in it is flat, contiguous float64."""

    # Of a single fit: the latest score where `work` has no memo, and what `remove` has seen.
    zscore = math.nan
    removal_peaks: Floats | None = None

    def __init__(self, plan: Plan, states: Floats, work: Floats | None = None) -> None:
        self.plan, self.states = plan, states
        self.work = np.zeros(plan.work_size) if work is None else work
        self.rows = self.checkpoints = NOTHING
        self.rows_used = 0

    @classmethod
    def empty(cls, plan: Plan, slots: int = 1) -> "Table":
        return cls(plan, plan.empty_states(slots))

    @property
    def buffers(self) -> tuple[Floats, ...]:
        return self.plan.rules, self.states.ravel(), self.work, self.rows, self.checkpoints

    def field(self, name: str) -> Floats:
        """A view of one field in every slot."""
        return self.states[:, self.plan.state[name]]

    def value(self, name: str) -> Any:
        """One field of slot 0."""
        return self.states[0, self.plan.state[name]]

    def upper(self) -> Floats:
        """Slot 0's U, as a square matrix."""
        upper = np.eye(self.plan.m)
        upper[np.triu_indices(self.plan.m, 1)] = self.value("tally.factor.upper")
        return upper

    def stage(self, row: Row) -> None:
        """Write a row to the scratch space."""
        at, (highs, lows, _) = self.plan.work, zip(*row.cells, strict=True)
        self.work[at["row"].start : at["row.low"].stop] = (
            row.weight,
            0.0,
            *row.time[:2],
            *highs,
            *lows,
        )

    def overwrite(self, slots: Slots, states: Floats) -> None:
        if len(slots):
            self.states[slots] = states
            self.work[self.plan.work["solved"]] = 0

    def forget_latest(self) -> None:
        """For a change after which no row is the latest."""
        self.zscore = math.nan
        self.work[[self.plan.work["solved"], self.plan.work["remembers"]]] = 0

    def snapshot(self) -> "Table":
        """A copy of a single fit's state, made in one step, without the rows in its ring."""
        return Table(self.plan, np.frombuffer(bytearray(self.states.data)).reshape(1, -1))

    def successor(self) -> "Table":
        """A table of the same buffers, which can be given others without affecting this one."""
        table = object.__new__(Table)
        vars(table).update(vars(self))
        return table

    def conformed(self, schema: Schema) -> "Table":
        """This table or, where more has been learnt about the columns, a copy that knows it."""
        old = self.plan
        if schema == old.schema:
            return self
        plan = old.knowing(schema)
        if shaped(old.schema):
            table = self.copy()
            table.plan, table.work[plan.work["solved"]] = plan, 0
            return table
        table = Table.empty(plan, len(self.states))
        for name in ("clock", "clock_low"):
            table.field(name)[:] = self.field(name)
        return table

    def extended(self, count: int) -> "Table":
        """A successor with at least so many slots."""
        table, size = self.successor(), len(self.states)
        more = max(count - size, int(size * (_GROWTH - 1)))
        table.states = np.concatenate((self.states, self.plan.empty_states(more)))
        return table

    def copy(self) -> "Table":
        table = self.successor()
        table.states, table.work = self.states.copy(), self.work.copy()
        if not self.plan.spec.has_ring:
            return table
        if len(self.states) == 1 and self._is_mostly_unused():
            table.rows, table.checkpoints, table.rows_used = NOTHING, NOTHING, 0
            table.field("ring")[:] = 0
            table.house(FIRST_SLOT, *self.held_rows(FIRST_SLOT))
        else:
            table.rows, table.checkpoints = self.rows.copy(), self.checkpoints.copy()
        return table

    def _is_mostly_unused(self) -> bool:
        return bool(len(self.rows) > 4 * self.value("ring.held") * self.plan.row_size + _FEW_VALUES)

    def subset(self, slots: Slots) -> "Table":
        """A copy of some slots."""
        table = Table(self.plan, self.states[slots])
        if self.plan.spec.has_ring:
            table.field("ring")[:] = 0
            table.house(np.arange(len(slots)), *self.held_rows(slots))
        return table

    def adopted(self, source: "Table") -> Floats:
        """The states of `source` as this table would hold them, their rings in its unused space."""
        if not self.plan.spec.has_ring:
            return source.states
        states, (rows, held) = source.states.copy(), source.held_rows(np.arange(len(source.states)))
        self._place(states, rows, held, held)
        return states

    def held_rows(self, slots: Slots) -> tuple[Floats, Slots]:
        """The rows of these slots' rings, oldest first, and how many each has."""
        base, capacity, head, held = self.field("ring")[slots].astype(np.int64).T
        every_row = self.rows.reshape(-1, self.plan.row_size)
        if len(slots) == 1:  # two slices are far quicker than an index for each row
            ring = every_row[base[0] : base[0] + capacity[0]]
            older = ring[head[0] : head[0] + held[0]]
            rows = np.concatenate((older, ring[: held[0] - len(older)]))
        else:
            places = np.repeat(head, held) + _positions_within(held)
            rows = every_row.take(places % np.repeat(capacity, held) + np.repeat(base, held), 0)
        if self.plan.spec.windowed and self.field("window.heaped")[slots].any():
            rows = self._oldest_first(rows, np.repeat(np.arange(len(slots)), held))
        return rows, held

    def _oldest_first(self, rows: Floats, owners: Slots) -> Floats:
        at = self.plan.row
        keys: list[Any] = [owners]
        if isinstance(self.plan.options.window, str):
            high = rows[:, at["time"]] + rows[:, at["time_low"]]
            low = rows[:, at["time_low"]] - (high - rows[:, at["time"]])
            keys = [rows[:, at["position"]], low, high, owners]
        return rows[np.lexsort(keys)]

    def house(self, slots: Slots, rows: Floats, held: Slots) -> None:
        """Give these slots new rings that hold `rows`."""
        states = self.states[slots]
        self._place(states, rows, held, held)
        self.states[slots] = states

    def rehoused(self, slots: Slots, incoming: Any) -> tuple[Slots, Floats]:
        """The slots whose rings lack room for so many more rows, and states for them that
        have it. The new rings lie in unused space, and the slots are not yet changed."""
        _, capacity, _, held = self.field("ring")[slots].T
        wanted = np.maximum(np.minimum(held + incoming, self.plan.most_rows), held)
        short = wanted + 2 > capacity
        slots, states = slots[short], self.states[slots[short]]
        if len(slots):
            wanted = np.maximum(wanted, self._next_capacity(capacity))[short].astype(np.int64)
            self._place(states, *self.held_rows(slots), wanted)
        return slots, states

    def _next_capacity(self, capacity: Floats) -> Floats:
        """Moving a large ring would stall a row, so a single one soon gets all that it will
        need. Pages that no row has reached cost no memory."""
        most = self.plan.most_rows
        leaps = len(self.states) == 1 and most * self.plan.row_size <= _LARGEST_LEAP
        return np.where(leaps & (capacity >= _LEAP_FROM), most, np.minimum(2 * capacity, most))

    def allot(self, rows: int) -> None:
        """Give a new table's one slot a ring for so many rows, with less ado than `reserve`."""
        self.rows_used = self._capacity_for(rows)
        self._allocate(self.rows_used)
        self.field("ring.capacity")[:] = self.rows_used

    def take_over(self, other: "Table") -> None:
        """Become `other`, which is spent."""
        vars(self).update(vars(other))

    def reserve(self, slots: Slots, incoming: Any) -> None:
        """Make room for so many more rows in each of these slots' rings."""
        self.overwrite(*self.rehoused(slots, incoming))

    def _capacity_for(self, rows: Any) -> Any:
        """Two places to spare, and whole strides."""
        return ((rows + 1) // self.plan.stride + 1) * self.plan.stride

    def _allocate(self, rows: int) -> None:
        plan = self.plan
        self.rows = np.zeros(rows * plan.row_size)
        if plan.spec.windowed:
            self.checkpoints = np.zeros(rows // plan.stride * plan.tally_size)

    def _place(self, states: Floats, rows: Floats, held: Slots, wanted: Slots) -> None:
        """Put rings in unused space, and point `states`, which are not yet ours, at them."""
        plan = self.plan
        capacity = self._capacity_for(wanted)
        needed = int(capacity.sum())
        if (self.rows_used + needed) * plan.row_size > len(self.rows):
            self._enlarge(needed)
        base = self.rows_used + np.cumsum(capacity) - capacity
        if len(states) == 1:
            places: Any = slice(self.rows_used, self.rows_used + len(rows))
        else:
            places = np.repeat(base, held) + _positions_within(held)
        self.rows.reshape(-1, plan.row_size)[places] = rows
        self.rows_used += needed
        states[:, plan.state["ring"]] = np.column_stack((base, capacity, 0 * base, held))
        if plan.spec.windowed:
            for name in ("cached", "back", "segments", "heaped"):
                states[:, plan.state[f"window.{name}"]] = 0

    def _enlarge(self, needed: int) -> None:
        """Move every ring to larger buffers, which also frees the space of outgrown rings."""
        plan = self.plan
        slots = np.flatnonzero(self.field("ring.capacity"))
        capacity = self.field("ring.capacity")[slots].astype(np.int64)
        # Many rings grow at different times, so they get room to spare.
        total = (int(capacity.sum()) + needed) * (1 if len(self.states) == 1 else 2)
        moved = Table(plan, self.states[slots])
        moved._allocate(total)
        if len(slots):
            moved._place(moved.states, *self.held_rows(slots), capacity - 2)
        self.states = self.states.copy()  # the old ones may be shared, and go with the old rings
        self.states[slots] = moved.states
        self.rows, self.checkpoints, self.rows_used = moved.rows, moved.checkpoints, moved.rows_used

    def add(self, slots: Slots, other: "Table") -> None:
        """Let each of these slots go on to see the rows of the next slot in `other`."""
        if self.plan.spec.has_ring:
            self._join_rings(slots, other)
        add_states[self.plan.spec](self.buffers, other.states.flatten(), slots)

    def _join_rings(self, slots: Slots, other: "Table") -> None:
        at, owners = self.plan.row, np.arange(len(slots))
        (first, first_held), (second, second_held) = self.held_rows(slots), other.held_rows(owners)
        second[:, at["position"]] += np.repeat(self.field("position")[slots], second_held)
        owned = np.concatenate((np.repeat(owners, first_held), np.repeat(owners, second_held)))
        rows = self._oldest_first(np.concatenate((first, second)), owned)
        self.house(slots, rows, first_held + second_held)
