"""Where the rows that states hold on to lie, and how that space grows."""

import mmap
from collections.abc import Callable
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.kernels.stages.ring import LARGE_RING, fills_a_large_ring

NOTHING = np.zeros(0)

_LEAP_FROM, _LARGEST_LEAP = 512, 2**27  # rows, and values
_FEW_VALUES = 2**12


def _positions_within(counts: Slots) -> Slots:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def small_pages(size: int) -> Floats:
    """Zeros. NumPy's would come in huge pages, and the row that first touched one would stall."""
    return np.frombuffer(mmap.mmap(-1, 8 * size, access=mmap.ACCESS_COPY))


class Rings:
    """A state in each slot, whose ring is a stretch of `rows`."""

    move: Any = None  # the `Move` that is under way in these buffers

    def __init__(self, plan: Plan, states: Floats) -> None:
        self.plan, self.states = plan, states
        self.rows = self.checkpoints = NOTHING
        self.rows_used = 0

    def field(self, name: str) -> Floats:
        """A view of one field in every slot."""
        return self.states[:, self.plan.state[name]]

    def value(self, name: str) -> Any:
        """One field of slot 0."""
        return self.states[0, self.plan.state[name]]

    def _is_mostly_unused(self) -> bool:
        return bool(len(self.rows) > 4 * self.value("ring.held") * self.plan.row_size + _FEW_VALUES)

    def adopted(self, source: "Rings") -> Floats:
        """The states of `source` as this table would hold them, their rings in its unused space."""
        if not self.plan.spec.has_ring:
            return source.states
        states, (rows, held) = source.states.copy(), source.held_rows(np.arange(len(source.states)))
        self.place(states, rows, held, self._with_headroom(held))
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
        self.place(states, rows, held, self._with_headroom(held))
        self.states[slots] = states

    def rehoused(self, slots: Slots, incoming: Any) -> tuple[Slots, Floats]:
        """The slots whose rings lack room for so many more rows, and states for them that
        have it. The new rings lie in unused space, and the slots are not yet changed."""
        _, capacity, _, held = self.field("ring")[slots].T
        wanted = np.maximum(np.minimum(held + incoming, self.plan.most_rows), held)
        short = wanted + 2 > capacity
        slots, states = slots[short], self.states[slots[short]]
        if len(slots):
            wanted = np.maximum(self._with_headroom(wanted), self._next_capacity(capacity))
            wanted = wanted[short].astype(np.int64)
            trickles = wanted.max() > _LEAP_FROM and wanted.sum() > 16 * np.sum(held + incoming)
            self.place(
                states, *self.held_rows(slots), wanted, small_pages if trickles else np.zeros
            )
        return slots, states

    def has_room_for(self, rows: int) -> bool:
        """In slot 0's ring."""
        _, capacity, _, held = self.value("ring").tolist()
        return bool(min(held + rows, self.plan.most_rows) + 2 <= capacity)

    def _next_capacity(self, capacity: Floats) -> Floats:
        """Moving a large ring would stall a row, so a single one soon gets all that it will
        need. Pages that no row has reached cost no memory."""
        most = self.plan.most_rows
        leaps = len(self.states) == 1 and most * self.plan.row_size <= _LARGEST_LEAP
        return np.where(leaps & (capacity >= _LEAP_FROM), most, np.minimum(2 * capacity, most))

    def allot(self, rows: int) -> None:
        """Give a lone slot that holds no row a ring for so many."""
        self.rows_used = int(self.capacity_for(self._with_headroom(rows)))
        self.allocate(self.rows_used)
        self.field("ring")[:] = 0, self.rows_used, 0, 0
        self._forget_layout(self.states)

    def capacity_for(self, rows: Any) -> Any:
        """Two places to spare, and whole strides."""
        return ((rows + 1) // self.plan.stride + 1) * self.plan.stride

    def has_unused(self, rows: float) -> bool:
        return bool((self.rows_used + rows) * self.plan.row_size <= len(self.rows))

    def with_spare(self, rows: int) -> int:
        """Many rings grow at different times, so their buffer has room to spare."""
        return rows * (1 if len(self.states) == 1 else 2)

    def crowded_among(self, slots: Slots) -> Slots:
        """As `is_crowded` has it."""
        _, capacity, _, held = self.field("ring")[slots].T
        slots = slots[fills_a_large_ring(held, capacity, self.plan.most_rows)]
        return np.compress(self.are_at_rest(slots), slots)

    def are_at_rest(self, slots: Slots) -> Any:
        """Whether rows stay as they are in these windows' rings, but for those at the ends."""
        at_rest = self.field("window.heaped")[slots] == 0
        if self.plan.spec.huber:
            at_rest &= self.field("robust.seen")[slots] == self.plan.warm_up
        return at_rest

    def _with_headroom(self, rows: Any) -> Any:
        """Enough that a large ring has time to move before it is full."""
        roomy = np.maximum(np.minimum(rows + rows // 4, self.plan.most_rows), rows)
        return np.where(rows < LARGE_RING // 2, rows, roomy).astype(np.int64)

    def allocate(self, rows: int, zeros: Callable[[int], Floats] = np.zeros) -> None:
        plan, self.move = self.plan, None
        self.rows = zeros(rows * plan.row_size)
        if plan.spec.windowed:
            self.checkpoints = zeros(rows // plan.stride * plan.tally_size)

    def place(
        self,
        states: Floats,
        rows: Floats,
        held: Slots,
        wanted: Slots,
        zeros: Callable[[int], Floats] = np.zeros,
    ) -> None:
        """Put rings in unused space, and point `states`, which are not yet ours, at them."""
        plan = self.plan
        capacity = self.capacity_for(wanted)
        needed = int(capacity.sum())
        if not self.has_unused(needed):
            self._enlarge(needed, zeros)
        base = self.rows_used + np.cumsum(capacity) - capacity
        if len(states) == 1:
            places: Any = slice(self.rows_used, self.rows_used + len(rows))
        else:
            places = np.repeat(base, held) + _positions_within(held)
        self.rows.reshape(-1, plan.row_size)[places] = rows
        self.rows_used += needed
        states[:, plan.state["ring"]] = np.column_stack((base, capacity, 0 * base, held))
        self._forget_layout(states)

    def _forget_layout(self, states: Floats) -> None:
        """Of rings that have moved. A heap stays one, as a sorted ring is, so that the same
        routes take later rows."""
        for name in ("cached", "back", "segments") if self.plan.spec.windowed else ():
            states[:, self.plan.state[f"window.{name}"]] = 0

    def _enlarge(self, needed: int, zeros: Callable[[int], Floats]) -> None:
        """Move every ring to larger buffers, which also frees the space of outgrown rings."""
        plan = self.plan
        slots = np.flatnonzero(self.field("ring.capacity"))
        capacity = self.field("ring.capacity")[slots].astype(np.int64)
        moved = Rings(plan, self.states[slots])
        moved.allocate(self.with_spare(int(capacity.sum()) + needed), zeros)
        if len(slots):
            moved.place(moved.states, *self.held_rows(slots), capacity - 2)
        self.states = self.states.copy()  # the old ones may be shared, and go with the old rings
        self.states[slots] = moved.states
        self.rows, self.checkpoints, self.rows_used = moved.rows, moved.checkpoints, moved.rows_used
        self.move = None

    def _join_rings(self, slots: Slots, other: "Rings") -> None:
        at, owners = self.plan.row, np.arange(len(slots))
        (first, first_held), (second, second_held) = self.held_rows(slots), other.held_rows(owners)
        for name in {"position", "before.position"} & at.keys():
            second[:, at[name]] += np.repeat(self.field("position")[slots], second_held)
        owned = np.concatenate((np.repeat(owners, first_held), np.repeat(owners, second_held)))
        rows = self._oldest_first(np.concatenate((first, second)), owned)
        self.house(slots, rows, first_held + second_held)
