"""The buffers behind one fit or many: a state in each slot, and the rows in their rings."""

from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats, Plan, Slots, plan_for
from streamlsq.inputs.schema import Schema, shaped
from streamlsq.kernels.whole_states import add_states

FIRST_SLOT = np.zeros(1, np.int64)
NO_SLOTS = np.zeros(0, np.int64)
NOTHING = np.zeros(0)


def _positions_within(counts: Slots) -> Slots:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


class Table:
    """`buffers` is what kernels take. Every array in it is flat, contiguous float64."""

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

    def sharing_rows(self, states: Floats) -> "Table":
        """A table of copies of these states, whose rings are this table's own."""
        table = Table(self.plan, states)
        table.rows, table.checkpoints, table.rows_used = self.rows, self.checkpoints, self.rows_used
        return table

    def conformed(self, schema: Schema) -> "Table":
        """As `sharing_rows` of every state, for what more has been learnt about the columns."""
        old = self.plan
        plan = old if schema == old.schema else plan_for(old.options, schema, old.is_filter)
        if shaped(old.schema):
            table = self.sharing_rows(self.states.copy())
            table.plan = plan
            return table
        table = Table.empty(plan, len(self.states))
        for name in ("clock", "clock_low"):
            table.field(name)[:] = self.field(name)
        return table

    def copy(self) -> "Table":
        table = self.sharing_rows(self.states.copy())
        if self.plan.spec.has_ring:
            table.rows, table.checkpoints = self.rows.copy(), self.checkpoints.copy()
        return table

    def subset(self, slots: Slots) -> "Table":
        """A copy of some slots."""
        table = Table(self.plan, self.states[slots])
        if self.plan.spec.has_ring:
            table.field("ring")[:] = 0
            table.house(np.arange(len(slots)), *self.held_rows(slots))
        return table

    def assign(self, slots: Slots, source: "Table") -> None:
        """Overwrite some slots with all of `source`."""
        states = source.states
        if self.plan.spec.has_ring and source.rows is not self.rows:
            rows, held = source.held_rows(np.arange(len(slots)))
            states = states.copy()
            self._place(states, rows, held, held)
        self.states[slots] = states

    def held_rows(self, slots: Slots) -> tuple[Floats, Slots]:
        """The rows of these slots' rings, in order, and how many each has."""
        base, capacity, head, held = self.field("ring")[slots].astype(np.int64).T
        if len(slots) == 1:  # two slices are far quicker than an index for each row
            ring = self.rows.reshape(-1, self.plan.row_size)[base[0] : base[0] + capacity[0]]
            older = ring[head[0] : head[0] + held[0]]
            return np.concatenate((older, ring[: held[0] - len(older)])), held
        places = np.repeat(head, held) + _positions_within(held)
        places = places % np.repeat(capacity, held) + np.repeat(base, held)
        return self.rows.reshape(-1, self.plan.row_size).take(places, axis=0), held

    def house(self, slots: Slots, rows: Floats, held: Slots, wanted: Slots | None = None) -> None:
        """Give these slots new rings that hold `rows`, with room for `wanted` rows each."""
        states = self.states[slots]
        self._place(states, rows, held, held if wanted is None else wanted)
        self.states[slots] = states

    def reserve(self, slots: Slots, incoming: Any) -> None:
        """Make room for so many more rows in each of these slots' rings."""
        _, capacity, _, held = self.field("ring")[slots].T
        wanted = np.maximum(np.minimum(held + incoming, self.plan.most_rows), held)
        short = wanted + 2 > capacity
        if short.any():
            doubled = np.minimum(2 * capacity, self.plan.most_rows)
            wanted = np.maximum(wanted, doubled)[short].astype(np.int64)
            self.house(slots[short], *self.held_rows(slots[short]), wanted)

    def _place(self, states: Floats, rows: Floats, held: Slots, wanted: Slots) -> None:
        """Put rings in unused space, and point `states`, which are not yet ours, at them."""
        plan = self.plan
        capacity = ((wanted + 1) // plan.stride + 1) * plan.stride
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
            states[:, plan.state["window.cached"]] = 0

    def _enlarge(self, needed: int) -> None:
        """Move every ring to larger buffers, which also frees the space of outgrown rings."""
        plan = self.plan
        slots = np.flatnonzero(self.field("ring.capacity"))
        capacity = self.field("ring.capacity")[slots].astype(np.int64)
        # Many rings grow at different times, so they get room to spare.
        total = (int(capacity.sum()) + needed) * (1 if len(self.states) == 1 else 2)
        moved = Table(plan, self.states[slots])
        moved.rows = np.zeros(total * plan.row_size)
        if plan.spec.windowed:
            moved.checkpoints = np.zeros(total // plan.stride * plan.tally_size)
        if len(slots):
            moved._place(moved.states, *self.held_rows(slots), capacity - 2)
        self.states[slots], self.rows, self.checkpoints = (
            moved.states,
            moved.rows,
            moved.checkpoints,
        )
        self.rows_used = moved.rows_used

    def add(self, slots: Slots, other: "Table") -> None:
        """Let each of these slots go on to see the rows of the next slot in `other`."""
        if self.plan.spec.has_ring:
            self._join_rings(slots, other)
        add_states[self.plan.spec](self.buffers, other.states.flatten(), slots)

    def _join_rings(self, slots: Slots, other: "Table") -> None:
        at, owners = self.plan.row, np.arange(len(slots))
        (first, first_held), (second, second_held) = self.held_rows(slots), other.held_rows(owners)
        second[:, at["position"]] += np.repeat(self.field("position")[slots], second_held)
        rows = np.concatenate((first, second))
        keys: list[Any] = [
            np.concatenate((np.repeat(owners, first_held), np.repeat(owners, second_held)))
        ]
        if isinstance(self.plan.options.window, str):
            high = rows[:, at["time"]] + rows[:, at["time_low"]]
            keys = [rows[:, at["time_low"]] - (high - rows[:, at["time"]]), high, *keys]
        self.house(slots, rows[np.lexsort(keys)], first_held + second_held)
