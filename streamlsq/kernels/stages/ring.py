"""The rows that a fit holds on to: a window, Huber's warm-up, or diagnostics in waiting."""

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.kernels.algebra.tally import observe_again
from streamlsq.kernels.stages.admission import NO_ROOM
from streamlsq.kernels.state import ROWS_BUFFER, row_at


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


@part(inline=False)
def add_held_rows(
    rules: Record, table: Buffers, ring: Record, first: int, stop: int, tally: Record, work: Record
) -> None:
    """Add rows `first` up to `stop` to a tally, newest first."""
    for index in range(stop - 1, first - 1, -1):
        if work.abandoned:
            return
        observe_again(rules, tally, held_row(rules, table, ring, index), work)
