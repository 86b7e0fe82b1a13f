"""The rows that leave a line's window.

Once a row window lies wholly in the job they are found there, and the ring is brought up to date
afterwards. Until then, and for a time window, they are gathered from the ring.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, where
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.strided import load_float64
from streamlsq.kernels.algebra.line_sums import (
    NO_SUMS,
    Reference,
    Sums,
    off_reference,
    plus,
    reference_of,
    settle_if_near,
    sums_of_row,
)
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.line.entering import copy_points, is_contiguous, load_if_observed
from streamlsq.kernels.line.sheet import (
    DEPARTURES,
    ENTERING,
    GATHERED,
    LEAVING,
    LINE_LANES,
    cells_of,
    next_vectors,
    sums_at_vector,
    total_of,
    vectors_of,
)
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, column_at
from streamlsq.kernels.stages.rebuilding import resum_held_rows
from streamlsq.kernels.stages.window import (
    drop_expired,
    is_outside,
    reset_guard,
    review_term,
)
from streamlsq.kernels.state import ROWS_BUFFER, row_at


def _none_leave(
    rules: Record, table: Buffers, job: Record, state: Record, rows: tuple[int, int], sheet: Span
) -> int:
    return 0


@part()
def _point_of(line: Reference, row: Record) -> tuple[float, float]:
    return off_reference(line, (row.high[0], row.low[0]), (row.high[1], row.low[1]))


@part(when=lambda spec: spec.windowed, otherwise=_none_leave, inline=False)
def gather_leaving(
    rules: Record, table: Buffers, job: Record, state: Record, rows: tuple[int, int], sheet: Span
) -> int:
    """Write what leaves the ring at each of these rows. Returns for how many it could, before
    the block's own rows would be next to leave."""
    ring, line, (first, stop) = state.ring, reference_of(state.tally.factor), rows
    every_row, base, capacity = buffer_at(table, ROWS_BUFFER), ring.base, ring.capacity
    place, left, position = ring.head, ring.held, state.position
    for slot in range(0 if rules.span_is_time else stop - first):  # one row leaves, or none
        if not left:
            return slot
        row, position = row_at(rules, every_row, base + place), position + 1.0
        weight = dx = r = 0.0
        if is_outside(rules, (0.0, 0.0), position, row):
            weight, (dx, r) = row.weight, _point_of(line, row)
            place, left = place + 1 if place + 1 < capacity else 0, left - 1
        cells_of(sheet, LEAVING, 0)[slot] = weight
        cells_of(sheet, LEAVING + 1, 0)[slot], cells_of(sheet, LEAVING + 2, 0)[slot] = dx, r
    for slot in range(stop - first if rules.span_is_time else 0):
        sums, before, now = NO_SUMS, left, load_time(job, first + slot, 0.0)
        while left and is_outside(rules, now, position, row_at(rules, every_row, base + place)):
            row = row_at(rules, every_row, base + place)
            dx, r = _point_of(line, row)
            sums = plus(sums, sums_of_row(row.weight, dx, r))
            place, left = place + 1 if place + 1 < capacity else 0, left - 1
        if not left:
            return slot
        for column in range(6):
            cells_of(sheet, GATHERED + column, 0)[slot] = sums[column]
        cells_of(sheet, DEPARTURES, 0)[slot] = before - left
    return stop - first


@part()
def leaving_at(rules: Record, sheet: Span, at: int) -> tuple[Sums, Real]:
    """What leaves at a vector of rows, and how many observations that is."""
    if not rules.span_is_time:
        sums = sums_at_vector(sheet, LEAVING, at)
        return sums, where(sums[0] > 0.0, 1.0, 0.0)
    w, x, r = (
        vectors_of(sheet, GATHERED),
        vectors_of(sheet, GATHERED + 1),
        vectors_of(sheet, GATHERED + 2),
    )
    xx, xr, rr = (
        vectors_of(sheet, GATHERED + 3),
        vectors_of(sheet, GATHERED + 4),
        vectors_of(sheet, GATHERED + 5),
    )
    return (w[at], x[at], r[at], xx[at], xr[at], rr[at]), vectors_of(sheet, DEPARTURES)[at]


@part(when=lambda spec: spec.windowed, inline=False)
def update_ring(
    rules: Record, table: Buffers, job: Record, state: Record, first: int, stop: int
) -> None:
    """Bring the ring up to `state`, which has gone on through these rows."""
    ring = state.ring
    drop_expired(rules, table, state)
    if not rules.span_is_time:
        first = max(first, stop - int(min(rules.span, stop)))
    every_row, base, capacity = buffer_at(table, ROWS_BUFFER), ring.base, ring.capacity
    place, held, position = (ring.head + ring.held) % capacity, ring.held, state.position - stop
    index, position = first, position + first
    x_address = column_at(job, job.columns, FIRST_FEATURE_COLUMN).address
    y_address = column_at(job, job.columns, FIRST_FEATURE_COLUMN + 1).address
    is_simple = is_contiguous(job) and not rules.timed
    while index < stop:
        row, position, is_held = row_at(rules, every_row, base + place), position + 1.0, True
        if is_simple:
            x, y = (
                load_float64(x_address, 8, job.rows, index),
                load_float64(y_address, 8, job.rows, index),
            )
            row.weight, row.high[0], row.high[1], row.low[0], row.low[1] = 1.0, x, y, 0.0, 0.0
            is_held = x - x == y - y
        else:
            is_held = load_if_observed(rules, job, index, row)
        row.position, index = position, index + 1
        if is_held:
            place, held = place + 1 if place + 1 < capacity else 0, held + 1
    ring.held = held


@part(inline=False)
def _resum_input(
    rules: Record, job: Record, stop: int, factor: Record, sheet: Span, work: Record
) -> bool:
    """As `resum_held_rows`, for the row window that ends at `stop`."""
    line, sums, largest, clean = reference_of(factor), NO_SUMS, 0.0, 1
    first = stop - int(rules.span)
    while first < stop:
        vectors, start = next_vectors(first, stop)
        _, _, size, clean = copy_points(rules, job, line, (start, vectors), sheet, ENTERING, clean)
        for repeated in range(first - start):
            cells_of(sheet, ENTERING, 0)[repeated] = 0.0
        sums, largest = plus(sums, total_of(sheet, ENTERING, vectors)[0]), max(size, largest)
        first = start + vectors * LINE_LANES
    return settle_if_near(line, sums, largest, factor, work)


def _nothing_wears(
    rules: Record, table: Buffers, job: Record, state: Record, stop: int, sheet: Span, work: Record
) -> bool:
    return True


@part(when=lambda spec: spec.windowed, otherwise=_nothing_wears, inline=False)
def renew_if_worn(
    rules: Record, table: Buffers, job: Record, state: Record, stop: int, sheet: Span, work: Record
) -> bool:
    """Sum the window afresh when its guard says so: from the job's rows before `stop`, or if
    that is 0 from the ring. False if it could not be done."""
    window, tally = state.window, state.tally
    if window.withdrawn <= 0.5 * tally.count:  # early, as the next block may be long
        return True
    window.terms_served += window.withdrawn / max(tally.count, 1.0) - 1.0
    if not review_term(rules, state, True, work):
        return True
    if stop:
        renewed = _resum_input(rules, job, stop, tally.factor, sheet, work)
    else:
        rows = (0, state.ring.held)
        renewed = resum_held_rows(rules, table, state.ring, rows, tally.factor, work)
    if renewed:
        reset_guard(state)
    else:
        window.withdrawn = window.terms_served = 2.0**53  # the pipeline will rebuild it
    return renewed
