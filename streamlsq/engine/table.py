"""The buffers behind one fit or many: a state in each slot, and the rows in their rings."""

import math
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.rings import NOTHING, Rings
from streamlsq.inputs.schema import Schema, shaped
from streamlsq.inputs.single_row import Row
from streamlsq.kernels.whole_states import add_states

FIRST_SLOT = np.zeros(1, np.int64)
NO_SLOTS = np.zeros(0, np.int64)

_GROWTH = 1.125  # small, as a million keys' states are most of the memory


class Table(Rings):
    """`buffers` is what kernels take. Every array in it is flat, contiguous float64."""

    # Of a single fit: the latest score where `work` has no memo, and what `remove` has seen.
    zscore = math.nan
    removal_peaks: Floats | None = None

    def __init__(self, plan: Plan, states: Floats) -> None:
        super().__init__(plan, states)
        self.work = np.zeros(plan.work_size)

    @classmethod
    def empty(cls, plan: Plan, slots: int = 1) -> "Table":
        return cls(plan, plan.empty_states(slots))

    @property
    def buffers(self) -> tuple[Floats, ...]:
        return self.plan.rules, self.states.ravel(), self.work, self.rows, self.checkpoints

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
        for name in ("clock", "clock_low", "guard") if plan.options.timed else ():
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
        table.move = None
        if not self.plan.spec.has_ring:
            return table
        if len(self.states) == 1 and self._is_mostly_unused():
            table.rows, table.checkpoints, table.rows_used = NOTHING, NOTHING, 0
            table.field("ring")[:] = 0
            table.house(FIRST_SLOT, *self.held_rows(FIRST_SLOT))
        else:
            table.rows, table.checkpoints = self.rows.copy(), self.checkpoints.copy()
        return table

    def subset(self, slots: Slots) -> "Table":
        """A copy of some slots."""
        table = Table(self.plan, self.states[slots])
        if self.plan.spec.has_ring:
            table.field("ring")[:] = 0
            table.house(np.arange(len(slots)), *self.held_rows(slots))
        return table

    def take_over(self, other: "Table") -> None:
        """Become `other`, which is spent."""
        vars(self).update(vars(other))

    def reserve(self, slots: Slots, incoming: Any) -> None:
        """Make room for so many more rows in each of these slots' rings."""
        if len(self.states) == len(slots) == 1 and not self.value("ring.held"):
            self.allot(int(min(np.sum(incoming), self.plan.most_rows)))
            return
        self.overwrite(*self.rehoused(slots, incoming))

    def add(self, slots: Slots, other: "Table") -> None:
        """Let each of these slots go on to see the rows of the next slot in `other`."""
        if self.plan.spec.has_ring:
            self._join_rings(slots, other)
        add_states[self.plan.spec](self.buffers, other.states.flatten(), slots)
