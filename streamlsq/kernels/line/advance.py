"""Take a line through as many of a job's rows as blocks will serve for."""

import math

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.neighbours import on_stack
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.line_sums import MOST_CANCELLED, reference_of
from streamlsq.kernels.line.block import feed_line_block
from streamlsq.kernels.line.entering import copy_points, punctual_until
from streamlsq.kernels.line.leaving import gather_leaving, renew_if_worn, update_ring
from streamlsq.kernels.line.sheet import (
    ENTERING,
    LEAVING,
    LINE_LANES,
    LONGEST_LINE_BLOCK,
    SHEET_SIZE,
    next_vectors,
)
from streamlsq.kernels.rules import job_at
from streamlsq.kernels.stages.leaps import is_outdated
from streamlsq.kernels.stages.ring import has_room_for, is_crowded
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_table

REHEARSAL = -1


@part()
def _memory(rules: Record, tally: Record) -> int:
    """A steady trend's sums cancel about 16-fold over so many rows."""
    rows = 2.0 * tally.mass if tally.decays else tally.count
    return int(max(min(rows, LONGEST_LINE_BLOCK), LINE_LANES))


@part()
def _fits_the_ring(rules: Record, state: Record, rows: int) -> bool:
    return has_room_for(rules, state, rows) and not (rules.windowed and state.window.heaped)


@part()
def _is_surely_taken(rules: Record, job: Record, state: Record, sheet: Span) -> int:
    """A quick rehearsal of a job of 8 rows or more. 0 leaves it open."""
    line, first = reference_of(state.tally.factor), 0
    while first < job.rows:
        vectors, first = next_vectors(first, job.rows)
        if copy_points(rules, job, line, (first, vectors), sheet, ENTERING, 1)[3] < 0:
            return 0
        first += vectors * LINE_LANES
    if is_crowded(rules, state) or not _fits_the_ring(rules, state, job.rows):
        return 0
    return int(punctual_until(rules, job, state, 0, job.rows) == job.rows)


@driver()
def advance_line(table: Buffers, batch: Span, first: int, stop: int) -> int:
    """Feed rows from `first` on to slot 0, which has had the job's earlier rows.

    Returns where it stopped: within 8 rows of `stop`, or at rows that need the pipeline.
    For a window, `first` may be `REHEARSAL`: it then returns 1 if no row could be refused.
    """
    rules, states, work = open_table(table)
    job, state = job_at(rules, batch, 0), state_at(rules, states, 0)
    sheet, clean = on_stack(SHEET_SIZE), 1
    if rules.windowed and first == REHEARSAL:
        return _is_surely_taken(rules, job, state, sheet)
    if not (state.tally.factor.pivots[0] > 0.0 and _fits_the_ring(rules, state, stop - first)):
        return first
    if is_outdated(state):
        return first
    by_rows = rules.windowed and not rules.timed and rules.span >= LINE_LANES
    index, in_ring, length, punctual = first, first, _memory(rules, state.tally), first
    while not job.cancelled[0]:
        end = min(index + length, stop)
        if end > punctual:
            end = punctual = punctual_until(rules, job, state, index, end)
        in_job = by_rows and index >= rules.span
        if rules.windowed and not in_job:
            end = index + gather_leaving(rules, table, job, state, (index, end), sheet)
        line, vectors = reference_of(state.tally.factor), (end - index) // LINE_LANES
        end = index + vectors * LINE_LANES
        if not vectors:
            break
        is_even = not (rules.decays or rules.windowed)
        if in_job:
            leaving = (index - int(rules.span), vectors)
            is_even = copy_points(rules, job, line, leaving, sheet, LEAVING, clean)[3] > 0
        census = copy_points(rules, job, line, (index, vectors), sheet, ENTERING, clean)
        loss, clean, is_even = math.inf, int(census[1] == 0.0), is_even and census[3] > 0
        if census[3] >= 0:
            loss = feed_line_block(
                rules, job, state, (index, vectors), sheet, census, is_even, work
            )
        if not loss <= MOST_CANCELLED:
            if end - index == LINE_LANES:
                break
            length = max((end - index) >> 2, LINE_LANES)
            continue
        work.solved, index = 0, end
        length = min(2 * length, LONGEST_LINE_BLOCK) if loss < 0.25 * MOST_CANCELLED else length
        if not in_job:
            update_ring(rules, table, job, state, in_ring, index)
            in_ring = index
        if not renew_if_worn(rules, table, job, state, index if in_job else 0, sheet, work):
            break
    if in_ring < index:
        update_ring(rules, table, job, state, in_ring, index)
    return index
