"""Differences of timestamps as integers, at a fraction of the cost of loading each time."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, anywhere
from streamlsq.jit.memory import Record
from streamlsq.jit.strided import load_difference, spaced
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.rules import TICKS, TIME_COLUMN, column_at
from streamlsq.kernels.stages.clock import is_plausible, longest_step

LONGEST_EXACT = 2.0**62  # a longer difference may have been cut short


@part()
def has_ticks(job: Record) -> bool:
    """Whether times are timestamps, in ticks of a nanosecond or more."""
    column = column_at(job, job.columns, TIME_COLUMN)
    return bool(column.kind == TICKS and column.scale >= 1.0 and not job.in_seconds)


@part()
def nanoseconds_between(job: Record, earlier: Any, later: Any) -> Real:
    column = column_at(job, job.columns, TIME_COLUMN)
    return load_difference(column.address, column.stride, job.rows, earlier, later) * column.scale


@part()
def skip_rising_ticks(rules: Record, job: Record, first: int, stop: int, zero: Real) -> int:
    """A row before which each is surely punctual after the one before it; `first` >= 1."""
    if not has_ticks(job):
        return first
    row, longest = first, min(longest_step(rules) * (1.0 - 1e-15), LONGEST_EXACT)
    while row + STRIP <= stop:
        gap = nanoseconds_between(job, spaced(row - 1, 1, zero), spaced(row, 1, zero))
        if anywhere((gap < 0.0) | (gap > longest)):
            break
        row += STRIP
    # NaT is the least tick, so among rising ones it could only be first.
    ends = is_plausible(load_time(job, first - 1, 0.0)) & is_plausible(load_time(job, row - 1, 0.0))
    return row if ends else first
