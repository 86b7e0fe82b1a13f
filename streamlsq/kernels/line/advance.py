"""Take a line through as many of a job's rows as blocks will serve for."""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import anywhere
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.neighbours import on_stack, zeros_in_lanes
from streamlsq.jit.objects import Buffers
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.line_sums import MOST_CANCELLED, reference_of
from streamlsq.kernels.line.block import feed_line_block
from streamlsq.kernels.line.entering import LINE_LANES, load_points, punctual_until
from streamlsq.kernels.line.leaving import (
    GATHERED_ROWS,
    GATHERED_VALUES,
    gather_leaving,
    renew_if_worn,
    update_ring,
)
from streamlsq.kernels.state import job_at, state_at
from streamlsq.kernels.step import open_table

_LONGEST_BLOCK = 512


@part()
def _memory(rules: Record, tally: Record) -> int:
    """A steady trend's sums cancel about 16-fold over so many rows."""
    rows = 2.0 * tally.mass if tally.decays else tally.count
    return int(max(min(rows, _LONGEST_BLOCK), LINE_LANES))


@part()
def _fits_the_ring(rules: Record, state: Record, rows: int) -> bool:
    if not rules.windowed:
        return True
    wanted = min(state.ring.held + rows, rules.most_rows)
    return bool(wanted + 1 < state.ring.capacity and not state.window.heaped)


@driver()
def advance_line(table: Buffers, batch: Span, first: int, stop: int) -> int:
    """Feed rows from `first` on to slot 0, which has had the job's earlier rows.

    Returns where it stopped: within 8 rows of `stop`, or at rows that need the pipeline.
    """
    rules, states, work = open_table(table)
    job, state = job_at(rules, batch, 0), state_at(rules, states, 0)
    if not (state.tally.factor.pivots[0] > 0.0 and _fits_the_ring(rules, state, stop - first)):
        return first
    gathered = on_stack(GATHERED_VALUES)
    by_rows = rules.windowed and not rules.timed and rules.span >= LINE_LANES
    index, in_ring, length, punctual = first, first, _memory(rules, state.tally), first
    while not job.cancelled[0]:
        end = min(index + length, stop)
        if end > punctual:
            end = punctual = punctual_until(rules, job, state, index, end)
        in_job = by_rows and index >= rules.span
        if rules.windowed and not in_job:
            rows = (index, min(end, index + GATHERED_ROWS))
            end = index + gather_leaving(rules, table, job, state, rows, gathered)
        end -= (end - index) % LINE_LANES
        if end == index:
            break
        leaving = gathered + (GATHERED_VALUES if in_job else 0)
        loss = feed_line_block(rules, job, state, index, end, leaving, work)
        if not loss <= MOST_CANCELLED:
            if end - index == LINE_LANES:
                break
            length = max((end - index) >> 2, LINE_LANES)
            continue
        work.solved, index = 0, end
        length = min(2 * length, _LONGEST_BLOCK) if loss < 0.25 * MOST_CANCELLED else length
        if not in_job:
            update_ring(rules, table, job, state, in_ring, index)
            in_ring = index
        if not renew_if_worn(rules, table, job, state, index if in_job else 0, work):
            break
    if in_ring < index:
        update_ring(rules, table, job, state, in_ring, index)
    return index


@driver()
def is_surely_taken(table: Buffers, batch: Span) -> int:
    """A quick rehearsal for slot 0, of a job of 8 rows or more. 0 leaves it open."""
    rules, states, _ = open_table(table)
    job, state, zero = (
        job_at(rules, batch, 0),
        state_at(rules, states, 0),
        zeros_in_lanes(LINE_LANES),
    )
    doubts, line = zero != 0.0, reference_of(state.tally.factor)
    for index in range(0, job.rows, LINE_LANES):
        rows = spaced(min(index, job.rows - LINE_LANES), 1, zero)
        doubts |= load_points(rules, job, line, rows, zero)[4]
    if anywhere(doubts) or not _fits_the_ring(rules, state, job.rows):
        return 0
    return int(punctual_until(rules, job, state, 0, job.rows) == job.rows)
