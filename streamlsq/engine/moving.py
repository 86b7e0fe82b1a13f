"""Move a large ring to a larger place over many updates, so that none of them stalls."""

import numpy as np

from streamlsq.engine.plan import Floats
from streamlsq.engine.rings import Rings, small_pages
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.kernels.carrying import carry_rows

_CARRIED_VALUES = 2**13  # at each update


class Move:
    """To unused space or, where there is too little, with all other rings to new buffers."""

    def __init__(self, table: Table, slot: int) -> None:
        plan, capacities = table.plan, table.field("ring.capacity").copy()
        capacities[slot] = table.capacity_for(min(2 * capacities[slot], plan.most_rows))
        stays = table.has_unused(capacities[slot])
        self.slots = np.array([slot], np.int64) if stays else np.flatnonzero(capacities)
        self._places, capacities = self._places_in(table), capacities[self.slots]
        self.new = new = Rings(plan, plan.empty_states(len(self.slots)))
        first, needed = table.rows_used if stays else 0, int(capacities.sum())
        new.field("ring.capacity")[:] = capacities
        new.field("ring.base")[:] = first + np.cumsum(capacities) - capacities
        new.rows_used = first + needed
        if stays:
            new.rows, new.checkpoints, table.rows_used = (
                table.rows,
                table.checkpoints,
                new.rows_used,
            )
        else:
            new.allocate(table.with_spare(needed), small_pages)
        self._rows_used = table.rows_used

    def _places_in(self, table: Table) -> Floats:
        return table.field("ring")[self.slots, :2]

    def still_suits(self, table: Table) -> bool:
        """Whether no ring that matters has been moved, added or dropped by other means."""
        is_complete = self.new.rows is table.rows or table.rows_used == self._rows_used
        return is_complete and np.array_equal(self._places_in(table), self._places)

    def catch_up(self, table: Table) -> bool:
        """Carry more rows. Returns whether the new rings now hold them all."""
        plan, new = table.plan, self.new
        target = (plan.rules, new.states.ravel(), table.work, new.rows, new.checkpoints)
        rows = _CARRIED_VALUES // plan.row_size + 16
        return bool(carry_rows[plan.spec](table.buffers, self.slots, target, rows))


def grow_a_little(store: Store, table: Table, slot: int, spent: list[Floats]) -> Table:
    """For a slot whose ring is crowded. Buffers that are no longer needed go to `spent`."""
    if not (table.move and table.move.still_suits(table)):
        table.move = Move(table, slot)
    move = table.move
    if not move.catch_up(table):
        return table
    successor, new = table.successor(), move.new
    successor.move = table.move = None
    if new.rows is not table.rows:
        spent += table.rows, table.checkpoints
        successor.rows, successor.checkpoints = new.rows, new.checkpoints
        successor.rows_used = new.rows_used
    store.commit(successor, slots=move.slots, states=new.states)
    return successor
