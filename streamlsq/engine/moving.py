"""Move a large ring to a larger place over many updates, so that none of them stalls."""

import numpy as np

from streamlsq.engine.plan import Floats, Slots
from streamlsq.engine.rings import Rings, small_pages
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.kernels.carrying import carry_rows
from streamlsq.kernels.stages.ring import LARGE_RING

_CARRIED_VALUES = 2**13  # at each call
_CARRIED_FOR_EACH = 32  # row that comes, as an eighth of the ring is left for them


class Move:
    """To unused space or, where there is too little, with all other large rings to new buffers."""

    def __init__(self, table: Table, slot: int) -> None:
        plan, capacities = table.plan, table.field("ring.capacity").copy()
        capacities[slot] = table.capacity_for(min(2 * capacities[slot], plan.most_rows))
        stays, total = table.has_unused(capacities[slot]), int(capacities.sum())
        slots = np.array([slot], np.int64) if stays else np.flatnonzero(capacities >= LARGE_RING)
        self.slots = slots[table.are_at_rest(slots)]
        self._places, capacities = self._places_in(table), capacities[self.slots]
        self.new = new = Rings(plan, plan.empty_states(len(self.slots)))
        first = table.rows_used if stays else 0
        new.field("ring.capacity")[:] = capacities
        new.field("ring.base")[:] = first + np.cumsum(capacities) - capacities
        new.rows_used = first + int(capacities.sum())
        if stays:
            new.rows, new.checkpoints = table.rows, table.checkpoints
            table.rows_used = new.rows_used
        else:
            new.allocate(table.with_spare(total), small_pages)

    def _places_in(self, table: Table) -> Floats:
        return table.field("ring")[self.slots, :2]

    def still_suits(self, table: Table) -> bool:
        """Whether none of its rings has been moved, dropped or made a heap meanwhile."""
        is_in_place = np.array_equal(self._places_in(table), self._places)
        return is_in_place and bool(table.are_at_rest(self.slots).all())

    def catch_up(self, table: Table, incoming: int) -> bool:
        """Carry more rows. Returns whether the new rings now hold them all."""
        plan, new = table.plan, self.new
        target = (plan.rules, new.states.ravel(), table.work, new.rows, new.checkpoints)
        rows = _CARRIED_VALUES // plan.row_size + _CARRIED_FOR_EACH * incoming
        return bool(carry_rows[plan.spec](table.buffers, self.slots, target, rows))

    def finish(self, store: Store, table: Table) -> Table:
        """Commit the new rings and, for new buffers, bring the other rings along."""
        successor, new, slots = table.successor(), self.new, self.slots
        if new.rows is table.rows:
            store.commit(successor, slots=slots, states=new.states)
            return successor
        capacities = table.field("ring.capacity").astype(np.int64)
        capacities[slots] = 0
        others = np.flatnonzero(capacities)
        if not new.has_unused(capacities.sum()):
            return table
        states = table.states[others]
        if len(others):
            new.place(states, *table.held_rows(others), capacities[others] - 2)
        successor.rows, successor.checkpoints = new.rows, new.checkpoints
        successor.rows_used = new.rows_used
        store.spent += table.rows, table.checkpoints
        store.commit(
            successor, slots=np.append(slots, others), states=np.vstack((new.states, states))
        )
        return successor


def grow_a_little(store: Store, table: Table, slots: Slots, incoming: int) -> Table:
    """Before so many rows come to these slots, any of whose rings may be crowded."""
    if not (table.plan.spec.windowed and store.holds(table)):
        return table
    if len(table.rows) < LARGE_RING or not len(crowded := table.crowded_among(slots)):
        return table
    if not (table.move and table.move.still_suits(table)):
        table.move = Move(table, crowded[0])
    if not table.move.catch_up(table, incoming):
        return table
    move, table.move = table.move, None
    successor: Table = move.finish(store, table)
    return successor
