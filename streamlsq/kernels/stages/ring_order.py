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
        window.heaped = 1
    index = ring.held
    while index > 0:
        earlier = (index - 1) >> window.heaped
        if not _precedes(row, held_row(rules, table, ring, earlier)):
            break
        _move_row(rules, table, ring, earlier, index)
        index = earlier
    if not window.heaped:
        owed = (ring.held - index) / _FREE_MOVES
        window.paid_until = max(window.paid_until, state.position) + owed
    # The tallies kept for rebuilds are spoilt from the first row that has moved.
    unmoved = -1 if window.heaped else index - window.front
    window.segments = min(window.segments, max(unmoved, 0) // rules.segment)
    window.back = window.back if unmoved >= window.back else 0
    window.cached = window.cached if unmoved >= 0 else 0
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
def renew_front(rules: Record, state: Record) -> None:
    """Make the next segment the front."""
    window = state.window
    window.front = min(state.ring.held, rules.segment)
    window.cached, window.back, window.segments = 0, 0, max(window.segments - 1, 0)


@part()
def drop_oldest(rules: Record, table: Buffers, state: Record, count: int) -> None:
    """A heap drops one row at a time."""
    ring, window = state.ring, state.window
    while count:
        if window.front == 0 and ring.held > rules.segment:
            renew_front(rules, state)
        dropped = min(count, window.front) if window.front else count
        if window.front == 0:
            window.segments = 0
        count, ring.held = count - dropped, ring.held - dropped
        window.front = max(window.front - dropped, 0)
        if window.heaped:
            _pop_heap(rules, table, ring, ring.held)
        else:
            head = ring.head + dropped
            ring.head = head if head < ring.capacity else head - ring.capacity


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
