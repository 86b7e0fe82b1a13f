"""Summarise a run of interleaved, unweighted rows, as one state per key.

As in `blocks`, each key's rows are whitened by a rough factor, and its co-moments count only
where their own pivots show that little was lost. Otherwise they are the next rough factor.
"""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.layout import REAL, Layout
from streamlsq.jit.memory import Record, Span, prefetch, private, viewer
from streamlsq.jit.objects import (
    Buffers,
    Indexes,
    Object,
    buffer_at,
    index_at,
    set_index,
    tuple_item,
)
from streamlsq.kernels.algebra.arithmetic import copy, fill
from streamlsq.kernels.algebra.factor import whiten
from streamlsq.kernels.batch.gram import TOLERATED_LOSS, factorise, gram_side
from streamlsq.kernels.batch.loads import load_row
from streamlsq.kernels.stages.admission import inspect, needs_inspection
from streamlsq.kernels.state import FACTOR, job_at, state_at
from streamlsq.kernels.step import open_table

KEY_SUMS = Layout(
    "key_sums",
    reference=FACTOR,  # its weight is 0 until the key has had a row
    latest_x=REAL,
    skipped=REAL,
    products=lambda shape: (shape.m + 1) * (shape.m + 2) // 2,  # a triangle, row by row
)
sums_at = viewer(KEY_SUMS)
SUMS_BUFFER, SQUARE_BUFFER, SETTLED_BUFFER = range(3)

_AHEAD = 24
_SAMPLE_ROWS_PER_TERM = 12
_ATTEMPTS = 4


@part()
def _is_settled(settled: Object, slot: int) -> int:
    """A bit for each key, as anything larger would not stay in the nearest cache."""
    return int(index_at(settled, slot >> 6) >> (slot & 63) & 1)


@part()
def _add_row(sums: Record, row: Record, z: Span) -> None:
    reference, m, products = sums.reference, sums.m, sums.products
    if reference.weight == 0.0:
        reference.weight = 1.0
        copy(reference.high, row.high)
        copy(reference.low, row.low)
    for j in range(m):
        z[j] = (row.high[j] - reference.high[j]) + (row.low[j] - reference.low[j])
    whiten(reference, z, m)
    sums.latest_x = row.high[0]
    products[0] += 1.0
    place = m + 1
    for j in range(m):
        products[j + 1] += z[j]
        for i in range(j, m):
            products[place + i - j] += z[j] * z[i]
        place += m - j


@part(inline=False)
def _add_up_keys(
    rules: Record,
    job: Record,
    slots: Indexes,
    rows: tuple[int, int],
    scratch: Buffers,
    work: Record,
) -> bool:
    """Add up the rows of the keys that are not settled. False if one is refused."""
    sums, settled = buffer_at(scratch, SUMS_BUFFER), tuple_item(scratch, SETTLED_BUFFER)
    own = private(work)
    for index in range(rows[0], rows[1]):
        slot = index_at(slots, index)
        if _is_settled(settled, slot):
            continue
        later = index_at(slots, min(index + _AHEAD, rows[1] - 1))
        prefetch(sums_at(rules, sums, later).values)
        prefetch(sums_at(rules, sums, later).values + 8)
        load_row(rules, job, index, own.row)
        if needs_inspection(rules, own.row):
            load_row(rules, job, index, work.row)
            missing, fault = inspect(rules, work.row)
            if fault:
                return False
            if missing:
                sums_at(rules, sums, slot).skipped += 1.0
                continue
        _add_row(sums_at(rules, sums, slot), own.row, own.z)
    return True


@part()
def _conclude(sums: Record, state: Record, gram: Span, work: Record) -> bool:
    """Make `state` the fit of the rows added up. Returns whether it is accurate."""
    side, place = gram_side(sums.m), 0
    for j in range(sums.m + 1):
        for i in range(j, sums.m + 1):
            gram[j * side + i] = sums.products[place]
            place += 1
    count, factor = sums.products[0], state.tally.factor
    state.tally.count, state.skipped, state.latest_x = count, sums.skipped, sums.latest_x
    state.position = count + sums.skipped
    fill(sums.products, 0.0)
    sums.skipped = 0.0
    if count == 0.0:
        return True
    loss = factorise(gram, sums.reference, factor, work)
    copy(sums.reference.values, factor.values)
    return bool(loss <= TOLERATED_LOSS)


@driver()
def summarise_keys(
    table: Buffers, batch: Span, slots: Indexes, scratch: Buffers, first: int, stop: int
) -> bool:
    """Fill an empty table, or return False and leave it spoilt. `scratch` starts as zeros."""
    rules, states, work = open_table(table)
    job, settled = job_at(rules, batch, 0), tuple_item(scratch, SETTLED_BUFFER)
    sums, gram = buffer_at(scratch, SUMS_BUFFER), buffer_at(scratch, SQUARE_BUFFER)
    keys = len(sums) // len(sums_at(rules, sums, 0).values)
    end = min(first + _SAMPLE_ROWS_PER_TERM * rules.m * keys, stop)
    for _ in range(_ATTEMPTS):
        if job.cancelled[0] or not _add_up_keys(rules, job, slots, (first, end), scratch, work):
            return False
        done = True
        for slot in range(keys):
            if _is_settled(settled, slot):
                continue
            state = state_at(rules, states, slot)
            if _conclude(sums_at(rules, sums, slot), state, gram, work) and end == stop:
                set_index(settled, slot >> 6, index_at(settled, slot >> 6) | 1 << (slot & 63))
            else:
                done = False
        if done:
            return True
        end = stop
    return False
