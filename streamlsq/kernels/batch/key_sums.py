"""Summarise a run of interleaved, unweighted rows, as one state per key.

As in `blocks`, each key's rows are whitened by a rough factor, and its co-moments count only
where their own pivots show that little was lost. Otherwise they are the next rough factor.
"""

from streamlsq.jit.array_objects import values_of
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import rarely
from streamlsq.jit.layout import REAL, Layout
from streamlsq.jit.memory import Record, Span, integer_at, prefetch, private, set_integer, viewer
from streamlsq.jit.objects import Buffers, Indexes, buffer_at
from streamlsq.jit.strided import load_float64
from streamlsq.kernels.algebra.arithmetic import INFINITY, copy, fill
from streamlsq.kernels.algebra.factor import whiten
from streamlsq.kernels.batch.gram import TOLERATED_LOSS, factorise, gram_side
from streamlsq.kernels.batch.loads import load_row
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, FLOAT64, column_at, job_at
from streamlsq.kernels.stages.admission import inspect, needs_inspection
from streamlsq.kernels.state import FACTOR, state_at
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
def _is_settled(settled: Span, slot: int) -> int:
    """A bit for each key, as anything larger would not stay in the nearest cache."""
    return int(integer_at(settled, slot >> 6) >> (slot & 63) & 1)


@part()
def _add_row(sums: Record, row: Record, z: Span) -> None:
    reference, m, products = sums.reference, sums.m, sums.products
    if rarely(reference.weight == 0.0):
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


@part()
def _prefetch_sums(rules: Record, sums: Span, slot: int) -> None:
    prefetch(sums_at(rules, sums, slot).values)
    prefetch(sums_at(rules, sums, slot).values + 8)


@part(inline=False)
def _add_ordinary_rows(
    rules: Record, job: Record, slots: Span, rows: tuple[int, int], sums: Span, work: Record
) -> int:
    """Add rows of doubles until one needs a closer look, which is returned. It calls nothing."""
    own, limit = private(work), rules.x_limit * rules.x_limit
    for index in range(rows[0], rows[1] - _AHEAD):
        _prefetch_sums(rules, sums, integer_at(slots, index + _AHEAD))
        squares = 0.0
        for j in range(rules.m):
            column = column_at(job, job.columns, FIRST_FEATURE_COLUMN + j)
            value = load_float64(column.address, column.stride, job.rows, index)
            own.row.high[j], own.row.low[j] = value, 0.0
            squares += value * value
        if rarely(not squares <= limit):
            return index
        _add_row(sums_at(rules, sums, integer_at(slots, index)), own.row, own.z)
    return max(rows[0], rows[1] - _AHEAD)


@part(inline=False)
def _add_up_keys(
    rules: Record, job: Record, slots: Span, rows: tuple[int, int], scratch: Buffers, work: Record
) -> bool:
    """Add up the rows of the keys that are not settled. False if one is refused."""
    sums, settled = buffer_at(scratch, SUMS_BUFFER), buffer_at(scratch, SETTLED_BUFFER)
    index, stop = rows
    is_plain = True
    for word in range(len(settled)):
        is_plain &= integer_at(settled, word) == 0
    for j in range(rules.m):
        is_plain &= column_at(job, job.columns, FIRST_FEATURE_COLUMN + j).kind == FLOAT64
    while index < stop:
        if is_plain:
            index = _add_ordinary_rows(rules, job, slots, (index, stop), sums, work)
        slot = integer_at(slots, index)
        if not _is_settled(settled, slot):
            _prefetch_sums(rules, sums, integer_at(slots, min(index + _AHEAD, stop - 1)))
            load_row(rules, job, index, work.row)
            unusual = needs_inspection(rules, work.row)
            missing, fault = inspect(rules, work.row) if unusual else (False, 0.0)
            if fault:
                return False
            if missing:
                sums_at(rules, sums, slot).skipped += 1.0
            else:
                own = sums_at(rules, sums, slot)
                earlier = own.latest_x if rules.keeps_greatest_x and own.products[0] else -INFINITY
                _add_row(own, work.row, work.z)
                own.latest_x = max(own.latest_x, earlier)
        index += 1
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
    job, settled = job_at(rules, batch, 0), buffer_at(scratch, SETTLED_BUFFER)
    sums, gram = buffer_at(scratch, SUMS_BUFFER), buffer_at(scratch, SQUARE_BUFFER)
    codes = values_of(slots)
    keys = len(sums) // len(sums_at(rules, sums, 0).values)
    end = min(first + _SAMPLE_ROWS_PER_TERM * rules.m * keys, stop)
    for _ in range(_ATTEMPTS):
        if job.cancelled[0] or not _add_up_keys(rules, job, codes, (first, end), scratch, work):
            return False
        done = True
        for slot in range(keys):
            if _is_settled(settled, slot):
                continue
            state = state_at(rules, states, slot)
            if _conclude(sums_at(rules, sums, slot), state, gram, work) and end == stop:
                set_integer(settled, slot >> 6, integer_at(settled, slot >> 6) | 1 << (slot & 63))
            else:
                done = False
        if done:
            return True
        end = stop
    return False
