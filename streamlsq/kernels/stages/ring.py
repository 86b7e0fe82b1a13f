"""The rows that a fit holds on to: a window, Huber's warm-up, or diagnostics in waiting."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.kernels.algebra.tally import observe_again
from streamlsq.kernels.stages.admission import NO_ROOM
from streamlsq.kernels.state import ROWS_BUFFER, row_at

LARGE_RING = 2048  # rows; such a ring moves a little at a time


@part()
def held_row(rules: Record, table: Buffers, ring: Record, index: int) -> Record:
    """Row `index` of the ring, the oldest being 0."""
    place = ring.head + index
    if place >= ring.capacity:
        place -= ring.capacity
    return row_at(rules, buffer_at(table, ROWS_BUFFER), ring.base + place)


@part()
def holds_rows(rules: Record, state: Record) -> bool:
    if rules.huber and not rules.windowed:
        return bool(state.robust.seen < rules.warm_up)
    return bool((rules.windowed or rules.diagnostics) and not rules.lanes)


@part()
def has_room(rules: Record, state: Record, work: Record) -> bool:
    if holds_rows(rules, state) and state.ring.held + 1 >= state.ring.capacity:
        work.fault = NO_ROOM
        return False
    return True


@part()
def fills_a_large_ring(held: Any, capacity: Any, most_rows: float) -> Any:
    """It runs in Python too, on arrays."""
    return (8 * held >= 7 * capacity) & (capacity >= LARGE_RING) & (capacity < most_rows + 2)


@part()
def is_crowded(rules: Record, state: Record) -> bool:
    """Whether a large ring should start to move, while it still has room."""
    if not (
        rules.windowed and fills_a_large_ring(state.ring.held, state.ring.capacity, rules.most_rows)
    ):
        return False
    return not (state.window.heaped or (rules.huber and state.robust.seen < rules.warm_up))


@part()
def has_room_for(rules: Record, state: Record, rows: int) -> bool:
    if not holds_rows(rules, state):
        return True
    return bool(min(state.ring.held + rows, rules.most_rows) + 1 < state.ring.capacity)


@part(inline=False)
def add_held_rows(
    rules: Record, table: Buffers, ring: Record, first: int, stop: int, tally: Record, work: Record
) -> None:
    """Add rows `first` up to `stop` to a tally, newest first."""
    for index in range(stop - 1, first - 1, -1):
        if work.abandoned:
            return
        observe_again(rules, tally, held_row(rules, table, ring, index), work)
