"""Keep a ring's oldest row first, at O(log n) a row in whatever order the times come.

A late row is sorted in from the end, while such moves stay cheap on average. Past that the
ring becomes a binary heap, which a sorted ring already is, until it is next needed in order.
Rows leave in the same order either way, so no result depends on which it is.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import copy, elapsed
from streamlsq.kernels.stages.clock import time_of
from streamlsq.kernels.stages.ring import held_row, holds_rows

_FREE_MOVES = 16.0  # for each row


@part()
def _precedes(row: Record, other: Record) -> bool:
    gap = elapsed(time_of(row), time_of(other))
    return bool(gap > 0.0 or (gap == 0.0 and row.position < other.position))


@part(inline=False)
def _move_row(rules: Record, table: Buffers, ring: Record, source: int, target: int) -> None:
    copy(held_row(rules, table, ring, target).values, held_row(rules, table, ring, source).values)


@part(inline=False)
def _make_way(rules: Record, table: Buffers, state: Record, row: Record) -> int:
    """Free the place where a row belongs, and return it."""
    ring, window = state.ring, state.window
    if not window.heaped and window.paid_until - state.position > 0.25 * ring.held + 8.0:
        window.heaped, window.cached, window.back = 1, 0, 0
        edge = held_row(rules, table, ring, max(window.front - 1, 0))
        window.front_edge, window.front_edge_low = time_of(edge)
    index = ring.held
    while index > 0:
        earlier = (index - 1) >> window.heaped
        if not _precedes(row, held_row(rules, table, ring, earlier)):
            break
        _move_row(rules, table, ring, earlier, index)
        index = earlier
    if window.heaped:
        if window.front and elapsed(time_of(row), (window.front_edge, window.front_edge_low)) > 0.0:
            window.front += 1
        return int(index)
    window.paid_until = max(window.paid_until, state.position) + (ring.held - index) / _FREE_MOVES
    if index < window.front + window.back:
        window.back = 0
    if index < window.front:
        window.front, window.cached = window.front + 1, 0
    return int(index)


def _at_the_end(rules: Record, table: Buffers, state: Record, row: Record) -> int:
    return int(state.ring.held)


@part(when=lambda spec: spec.windowed, otherwise=_at_the_end)
def _place_for(rules: Record, table: Buffers, state: Record, row: Record) -> int:
    ring = state.ring
    if rules.span_is_time and ring.held:
        newest = held_row(rules, table, ring, ring.held - 1)
        if state.window.heaped or elapsed(time_of(newest), time_of(row)) < 0.0:
            return _make_way(rules, table, state, row)
    return int(ring.held)


@part(when=lambda spec: spec.has_ring)
def hold(rules: Record, table: Buffers, state: Record, row: Record) -> None:
    """Put an observation in the ring."""
    if row.weight != 0.0 and holds_rows(rules, state):
        place = _place_for(rules, table, state, row)
        copy(held_row(rules, table, state.ring, place).values, row.values)
        state.ring.held += 1


@part(inline=False)
def _pop_heap(rules: Record, table: Buffers, ring: Record, last: int) -> None:
    """Replace the first row of the heap that ends at row `last`, by sinking that one."""
    sinking, hole = held_row(rules, table, ring, last), 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if _precedes(held_row(rules, table, ring, child + 1), held_row(rules, table, ring, child)):
            child += 1
        if not _precedes(held_row(rules, table, ring, child), sinking):
            break
        _move_row(rules, table, ring, child, hole)
        hole = child
    _move_row(rules, table, ring, last, hole)


@part()
def drop_oldest(rules: Record, table: Buffers, state: Record) -> None:
    ring, window = state.ring, state.window
    ring.held -= 1
    window.front = max(window.front - 1, 0)
    if window.heaped:
        _pop_heap(rules, table, ring, ring.held)
    else:
        ring.head = ring.head + 1 if ring.head + 1 < ring.capacity else 0


@part(when=lambda spec: spec.windowed, inline=False)
def sort_ring(rules: Record, table: Buffers, state: Record) -> None:
    """Heapsort, with the free place after the last row as the spare."""
    ring, spare = state.ring, state.ring.held
    if not state.window.heaped:
        return
    for last in range(spare - 1, 0, -1):
        _move_row(rules, table, ring, 0, spare)
        _pop_heap(rules, table, ring, last)
        _move_row(rules, table, ring, spare, last)
    for index in range(spare >> 1):
        _move_row(rules, table, ring, index, spare)
        _move_row(rules, table, ring, spare - 1 - index, index)
        _move_row(rules, table, ring, spare, spare - 1 - index)
    state.window.heaped, state.window.paid_until = 0, 0.0
