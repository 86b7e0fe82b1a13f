"""Whether the times of a job's rows are such that an accelerator may take them."""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import Real, anywhere, magnitude
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.objects import Buffers
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import NAN, elapsed
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.stages.clock import (
    clock_of,
    is_plausible,
    is_punctual,
    judge_time,
    move_clock,
)
from streamlsq.kernels.state import job_at, state_at
from streamlsq.kernels.step import open_table


@part(inline=False)
def first_unpunctual(rules: Record, job: Record, first: int, stop: int, zero: Real) -> int:
    """The first row that is not punctual after the one before it, or `stop`; `first` >= 1."""
    while first + STRIP <= stop:
        earlier = load_time(job, spaced(first - 1, 1, zero), zero)
        if anywhere(~is_punctual(rules, earlier, load_time(job, spaced(first, 1, zero), zero))):
            break
        first += STRIP
    while first < stop:
        if not is_punctual(rules, load_time(job, first - 1, 0.0), load_time(job, first, 0.0)):
            break
        first += 1
    return first


@part(inline=False)
def follow_clock(rules: Record, job: Record, first: int, stop: int, state: Record) -> float:
    """Move the clock through rows in any order.

    Returns how much further on it could have started with none of them late, or NaN if any
    time is not admitted as it is.
    """
    entry, earliest = clock_of(state), 0.0
    for index in range(first, stop):
        time = load_time(job, index, 0.0)
        beyond, late = judge_time(rules, clock_of(state), time)
        if beyond or late or not is_plausible(time):
            return NAN
        move_clock(state, time, True)
        earliest = min(earliest, elapsed(entry, time))
    return float(0.5 * (rules.late_span + earliest))


@part()
def _rows_within(rules: Record, job: Record, row: int, direction: int, most: int) -> int:
    """How many of `most` punctual rows, on from `row` or back from it, share a window with it."""
    if not rules.span_is_time:
        return int(min(rules.span, most))
    inside, outside = 0, most
    while outside - inside > 1:
        middle = (inside + outside) >> 1
        apart = elapsed(load_time(job, row, 0.0), load_time(job, row + direction * middle, 0.0))
        inside, outside = (middle, outside) if magnitude(apart) < rules.span else (inside, middle)
    return outside


@driver()
def measure_run(table: Buffers, batch: Span, scratch: Span, measures: Span) -> None:
    """Set `measures` to how many of a job's first rows are punctual in slot 0, and how many of
    those lie in their first and in their last window."""
    rules, states, _ = open_table(table)
    job, clock = job_at(rules, batch, 0), clock_of(state_at(rules, states, 0))
    rows = 0
    if is_punctual(rules, clock, load_time(job, 0, 0.0)):
        rows = first_unpunctual(rules, job, 1, job.rows, in_lanes(scratch, STRIP)[0])
    measures[0], measures[1] = rows, _rows_within(rules, job, 0, 1, rows)
    measures[2] = _rows_within(rules, job, rows - 1, -1, rows)
