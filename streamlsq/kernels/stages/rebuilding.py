"""Rebuild a window's tally by additions alone, from tallies of its parts.

The oldest rows are the *front*, with a checkpoint every few rows for what is left of it. After
it come *segments* of equal length, a tally each, and then the newest rows. Each segment becomes
the front in its turn. So one rebuild is O(√window) and the next O(m³), not O(window). The
tallies are only a cache: made again, they come out the same to the bit.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import larger, magnitude
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.kernels.algebra.arithmetic import copy, fill
from streamlsq.kernels.algebra.line_sums import (
    NO_SUMS,
    off_reference,
    plus,
    reference_of,
    settle_if_near,
    sums_of_row,
)
from streamlsq.kernels.algebra.tally import add_tally, observe_again
from streamlsq.kernels.stages.ring import add_held_rows, held_row
from streamlsq.kernels.stages.ring_order import renew_front, sort_ring
from streamlsq.kernels.state import CHECKPOINTS_BUFFER, ROWS_BUFFER, row_at, tally_at

_FEW_SEGMENTS = 4  # a rebuild can afford to sum so many itself
_SAMPLE = 16


@part()
def _checkpoint(rules: Record, table: Buffers, ring: Record, index: int) -> Record:
    """The tally of the front's newest index·stride rows; 0 holds that of all later rows."""
    first = ring.base // rules.stride
    return tally_at(rules, buffer_at(table, CHECKPOINTS_BUFFER), first + index)


@part()
def segment_tally(rules: Record, table: Buffers, state: Record, index: int) -> Record:
    """Segments' tallies lie after the checkpoints, by where their rows do in the ring."""
    ring = state.ring
    place = (ring.head + state.window.front + index * rules.segment) % ring.capacity
    return _checkpoint(
        rules, table, ring, ring.capacity // rules.stride - 1 - place // rules.segment
    )


@part(inline=False)
def resum_held_rows(
    rules: Record, table: Buffers, ring: Record, rows: tuple[int, int], factor: Record, work: Record
) -> bool:
    """For a line: make `factor`, which is near it, that of some rows; unless digits would go."""
    line, sums, largest = reference_of(factor), NO_SUMS, 0.0
    every_row, base, capacity = buffer_at(table, ROWS_BUFFER), ring.base, ring.capacity
    for place in range(ring.head + rows[0], ring.head + rows[1]):
        row = row_at(rules, every_row, base + (place if place < capacity else place - capacity))
        dx, r = off_reference(line, (row.high[0], row.low[0]), (row.high[1], row.low[1]))
        sums, largest = plus(sums, sums_of_row(row.weight, dx, r)), larger(magnitude(r), largest)
    return settle_if_near(line, sums, largest, factor, work)


def _never_a_line(
    rules: Record, table: Buffers, ring: Record, first: int, tally: Record, work: Record
) -> bool:
    return False


@part(
    when=lambda spec: spec.width == 2 and not (spec.polynomial or spec.decays or spec.ar1),
    otherwise=_never_a_line,
)
def _sum_as_line(
    rules: Record, table: Buffers, ring: Record, first: int, tally: Record, work: Record
) -> bool:
    for index in range(first, first + rules.segment, rules.segment // _SAMPLE):
        observe_again(rules, tally, held_row(rules, table, ring, index), work)
    tally.count = rules.segment
    return resum_held_rows(rules, table, ring, (first, first + rules.segment), tally.factor, work)


@part(inline=False)
def _sum_segments(rules: Record, table: Buffers, state: Record, count: int, work: Record) -> None:
    window = state.window
    for index in range(window.segments, count):
        tally, first = (
            segment_tally(rules, table, state, index),
            window.front + index * rules.segment,
        )
        fill(tally.values, 0.0)
        if not _sum_as_line(rules, table, state.ring, first, tally, work):
            fill(tally.values, 0.0)
            add_held_rows(rules, table, state.ring, first, first + rules.segment, tally, work)
        window.segments = index + 1


@part()
def prepare_rebuild(rules: Record, table: Buffers, state: Record, work: Record) -> None:
    """Sum segments as they fill, two at a time. The newest wait, as late rows may join them."""
    window = state.window
    unsummed = state.ring.held - window.front - window.segments * rules.segment
    if unsummed > _FEW_SEGMENTS * rules.segment and not window.heaped:
        _sum_segments(rules, table, state, window.segments + 2, work)
        work.solved = 0  # its factor was scratch


@part()
def _after_front(rules: Record, table: Buffers, state: Record, work: Record) -> Record:
    ring, window = state.ring, state.window
    back, count = _checkpoint(rules, table, ring, 0), (ring.held - window.front) // rules.segment
    if window.back == 0 or window.back < count * rules.segment:
        _sum_segments(rules, table, state, count, work)
        fill(back.values, 0.0)
        for index in range(count):
            add_tally(rules, back, segment_tally(rules, table, state, index), 0.0, work)
        window.back = count * rules.segment
    for index in range(window.front + window.back, ring.held):
        observe_again(rules, back, held_row(rules, table, ring, index), work)
    window.back = ring.held - window.front
    return back


@part(when=lambda spec: spec.windowed, inline=False)
def rebuild(rules: Record, table: Buffers, state: Record, work: Record) -> None:
    ring, window, tally, stride = state.ring, state.window, state.tally, rules.stride
    sort_ring(rules, table, state)
    if window.front == 0:
        renew_front(rules, state)
    front = window.front
    whole = max(front - 1, 0) // stride  # the oldest row is in no checkpoint, as it may change
    fill(tally.values, 0.0)
    if not window.cached:
        for index in range(whole):
            stop = front - index * stride
            add_held_rows(rules, table, ring, stop - stride, stop, tally, work)
            copy(_checkpoint(rules, table, ring, index + 1).values, tally.values)
        window.cached = 1
    elif whole:
        copy(tally.values, _checkpoint(rules, table, ring, whole).values)
    add_held_rows(rules, table, ring, 0, front - whole * stride, tally, work)
    add_tally(rules, tally, _after_front(rules, table, state, work), 0.0, work)
