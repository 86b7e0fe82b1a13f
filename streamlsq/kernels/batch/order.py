"""Whether the times of a job's rows are such that an accelerator may take them."""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import Real, anywhere, magnitude
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.objects import Buffers
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import NAN, elapsed
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.batch.ticks import skip_rising_ticks
from streamlsq.kernels.rules import job_at, rules_of
from streamlsq.kernels.stages.clock import (
    clock_of,
    is_doubtful,
    is_punctual,
    longest_lag,
)
from streamlsq.kernels.stages.leaps import CONFIRMING, follow_time
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_table


@part(inline=False)
def first_unpunctual(rules: Record, job: Record, first: int, stop: int, zero: Real) -> int:
    """The first row that is not punctual after the one before it, or `stop`; `first` >= 1."""
    first = skip_rising_ticks(rules, job, first, stop, zero)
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
    """Move the clock of a block's own state through its rows, which are in any order.

    Returns how much further on it could have started with none of them late, or NaN if any
    time is in doubt.
    """
    entry, earliest = clock_of(state), 0.0
    for index in range(first, stop):
        time = load_time(job, index, 0.0)
        if is_doubtful(rules, clock_of(state), time):
            return NAN
        follow_time(rules, state, time, float(index - first), True)
        earliest = min(earliest, elapsed(entry, time))
    return float(0.5 * (longest_lag(rules) + earliest))


@part(when=lambda spec: spec.may_have_clock, inline=False)
def pass_punctual(rules: Record, job: Record, first: int, stop: int, state: Record) -> None:
    """Move the clock through punctual rows, which the position counts already.

    Only a leap among the last few can still matter.
    """
    start, newest = max(first, stop - 2 * int(CONFIRMING)), load_time(job, stop - 1, 0.0)
    if start > first:
        state.clock, state.clock_low = load_time(job, start - 1, 0.0)
    for index in range(stop - 1 if elapsed(clock_of(state), newest) < rules.leap else start, stop):
        time = load_time(job, index, 0.0)
        follow_time(rules, state, time, state.position - (stop - index), True)


@driver()
def count_punctual(table: Buffers, batch: Span, scratch: Span) -> int:
    """How many of a job's first rows are punctual, starting from slot 0's clock."""
    rules, states, _ = open_table(table)
    job = job_at(rules, batch, 0)
    if not is_punctual(rules, clock_of(state_at(rules, states, 0)), load_time(job, 0, 0.0)):
        return 0
    return first_unpunctual(rules, job, 1, job.rows, in_lanes(scratch, STRIP)[0])


@driver()
def count_within_span(table: Buffers, batch: Span, row: int, direction: int) -> int:
    """How many punctual rows, on from `row` or back from it, share a time window with it."""
    rules = rules_of(table)
    job = job_at(rules, batch, 0)
    inside, outside = 0, job.rows - row if direction > 0 else row + 1
    while outside - inside > 1:
        middle = (inside + outside) >> 1
        apart = elapsed(load_time(job, row, 0.0), load_time(job, row + direction * middle, 0.0))
        inside, outside = (middle, outside) if magnitude(apart) < rules.span else (inside, middle)
    return outside
