"""The rows that a fit holds on to: a window, Huber's warm-up, or diagnostics in waiting."""

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.kernels.algebra.arithmetic import copy, elapsed
from streamlsq.kernels.algebra.tally import observe_again
from streamlsq.kernels.stages.clock import time_of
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


@part(when=lambda spec: spec.has_ring)
def hold(rules: Record, table: Buffers, state: Record, row: Record) -> None:
    """Put an observation in the ring, which a time window keeps in order of time."""
    if row.weight == 0.0 or not holds_rows(rules, state):
        return
    ring = state.ring
    index = ring.held
    ring.held = index + 1
    while rules.span_is_time and index > 0:
        earlier = held_row(rules, table, ring, index - 1)
        if elapsed(time_of(earlier), time_of(row)) >= 0.0:
            break
        copy(held_row(rules, table, ring, index).values, earlier.values)
        index -= 1
        window = state.window
        if index < window.front + window.back:
            window.cached = window.cached and index >= window.front
            window.back = 0
    if rules.windowed and index < state.window.front:
        state.window.front += 1
    copy(held_row(rules, table, ring, index).values, row.values)


@part(inline=False)
def add_held_rows(
    rules: Record, table: Buffers, ring: Record, first: int, stop: int, tally: Record, work: Record
) -> None:
    """Add rows `first` up to `stop` to a tally, newest first."""
    for index in range(stop - 1, first - 1, -1):
        observe_again(rules, tally, held_row(rules, table, ring, index), work)
