"""The rows that leave a line's window.

Once a row window lies wholly in the job they are found there, and the ring is brought up to date
afterwards. Until then, and for a time window, they are gathered from the ring.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, lane_numbers, lane_sum, larger, magnitude, where
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.neighbours import largest_lane, zeros_in_lanes
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.line_sums import (
    Reference,
    Sums,
    off_reference,
    plus,
    reference_of,
    settle_if_near,
    sums_of_row,
)
from streamlsq.kernels.batch.loads import load_row, load_time
from streamlsq.kernels.line.entering import LINE_LANES, is_observation, load_points, sums_of_points
from streamlsq.kernels.stages.rebuilding import resum_held_rows
from streamlsq.kernels.stages.ring import held_row
from streamlsq.kernels.stages.ring_order import drop_oldest
from streamlsq.kernels.stages.window import has_expired, is_outside, reset_guard, review_term
from streamlsq.kernels.state import ROWS_BUFFER, row_at

GATHERED_ROWS = 256
GATHERED_VALUES = 7 * GATHERED_ROWS  # the six sums, and a count


def _none_leave(
    rules: Record, table: Buffers, job: Record, state: Record, rows: tuple[int, int], gathered: Span
) -> int:
    return 0


@part(when=lambda spec: spec.windowed, otherwise=_none_leave, inline=False)
def gather_leaving(
    rules: Record, table: Buffers, job: Record, state: Record, rows: tuple[int, int], gathered: Span
) -> int:
    """Sum the held rows that leave at each of these rows. Returns for how many rows it could."""
    ring, line, (first, stop) = state.ring, reference_of(state.tally.factor), rows
    every_row, base, capacity = buffer_at(table, ROWS_BUFFER), ring.base, ring.capacity
    place, left, position, now = ring.head, ring.held, state.position, (0.0, 0.0)
    for slot in range(stop - first):
        sums, count = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0
        position += 1.0
        if rules.span_is_time:
            now = load_time(job, first + slot, 0.0)
        while True:
            row = row_at(rules, every_row, base + place)
            if not left:  # the block's own rows would be next to leave
                return slot
            if not is_outside(rules, now, position, row):
                break
            dx, r = off_reference(line, (row.high[0], row.low[0]), (row.high[1], row.low[1]))
            sums, count = plus(sums, sums_of_row(row.weight, dx, r)), count + 1.0
            place, left = place + 1 if place + 1 < capacity else 0, left - 1
            if not rules.span_is_time:
                break
        for column in range(6):
            gathered[column * GATHERED_ROWS + slot] = sums[column]
        gathered[6 * GATHERED_ROWS + slot] = count
    return stop - first


@part()
def leaving_sums(
    rules: Record, job: Record, line: Reference, gathered: Span, first: int, offset: int
) -> tuple[Sums, Real]:
    """What leaves at eight rows of a block, and how many observations that is."""
    zero = zeros_in_lanes(LINE_LANES)
    if len(gathered):
        at, step = in_lanes(gathered + offset, LINE_LANES), GATHERED_ROWS // LINE_LANES
        return (at[0], at[step], at[2 * step], at[3 * step], at[4 * step], at[5 * step]), at[
            6 * step
        ]
    rows = spaced(first + offset - int(rules.span), 1, zero)
    weight, dx, r, _, _ = load_points(rules, job, line, rows, zero)
    return sums_of_points(weight, dx, r), where(weight > 0.0, 1.0, zero)


@part(when=lambda spec: spec.windowed, inline=False)
def update_ring(
    rules: Record, table: Buffers, job: Record, state: Record, first: int, stop: int
) -> None:
    """Bring the ring up to `state`, which has gone on through these rows."""
    ring, expired, inside = state.ring, 0, state.ring.held
    while expired < inside:
        middle = (expired + inside) >> 1
        if has_expired(rules, state, held_row(rules, table, ring, middle)):
            expired = middle + 1
        else:
            inside = middle
    drop_oldest(rules, table, state, expired)
    if not rules.span_is_time:
        first = max(first, stop - int(min(rules.span, stop)))
    every_row, base, capacity = buffer_at(table, ROWS_BUFFER), ring.base, ring.capacity
    place, held, position = (ring.head + ring.held) % capacity, ring.held, state.position - stop
    for index in range(first, stop):
        row = row_at(rules, every_row, base + place)
        load_row(rules, job, index, row)
        row.position = position + (index + 1)
        if is_observation(row):
            place, held = place + 1 if place + 1 < capacity else 0, held + 1
    ring.held = held


@part(inline=False)
def _resum_input(rules: Record, job: Record, stop: int, factor: Record, work: Record) -> bool:
    """As `resum_held_rows`, for the row window that ends at `stop`."""
    line, zero = reference_of(factor), zeros_in_lanes(LINE_LANES)
    sums, largest = (zero, zero, zero, zero, zero, zero), zero
    for index in range(stop - int(rules.span), stop, LINE_LANES):
        at = min(index, stop - LINE_LANES)  # the last vector overlaps the one before
        weight, dx, r, _, _ = load_points(rules, job, line, spaced(at, 1, zero), zero)
        weight = where(lane_numbers(zero) >= index - at, weight, 0.0)
        sums, largest = plus(sums, sums_of_points(weight, dx, r)), larger(magnitude(r), largest)
    return settle_if_near(line, across_lanes(sums), largest_lane(largest), factor, work)


@part()
def across_lanes(sums: Sums) -> Sums:
    w, x, r, xx, xr, rr = sums
    return lane_sum(w), lane_sum(x), lane_sum(r), lane_sum(xx), lane_sum(xr), lane_sum(rr)


def _nothing_wears(
    rules: Record, table: Buffers, job: Record, state: Record, stop: int, work: Record
) -> bool:
    return True


@part(when=lambda spec: spec.windowed, otherwise=_nothing_wears, inline=False)
def renew_if_worn(
    rules: Record, table: Buffers, job: Record, state: Record, stop: int, work: Record
) -> bool:
    """Sum the window afresh when its guard says so: from the job's rows before `stop`, or if
    that is 0 from the ring. False if it could not be done."""
    window, tally = state.window, state.tally
    if window.withdrawn <= 0.5 * tally.count:  # early, as the next block may be long
        return True
    if window.withdrawn <= 2.0 * tally.count and not review_term(rules, state, True, work):
        return True
    if stop:
        renewed = _resum_input(rules, job, stop, tally.factor, work)
    else:
        rows = (0, state.ring.held)
        renewed = resum_held_rows(rules, table, state.ring, rows, tally.factor, work)
    if renewed:
        reset_guard(state)
    else:
        window.withdrawn = window.terms_served = 2.0**53  # the pipeline will rebuild it
    return renewed
