"""Look through a stretch of a job's rows, none of which is refused, for its observations."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import anywhere, is_nan, larger
from streamlsq.jit.memory import Record
from streamlsq.jit.neighbours import zeros_in_lanes
from streamlsq.jit.strided import load_difference, spaced
from streamlsq.kernels.algebra.arithmetic import INFINITY, NAN, elapsed, halve
from streamlsq.kernels.algebra.tally import fade
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_row, load_time
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, TICKS, column_at
from streamlsq.kernels.stages.admission import inspect


@part(inline=False)
def load_if_present(rules: Record, job: Record, index: int, row: Record) -> bool:
    load_row(rules, job, index, row)
    if not rules.timed:
        row.time = row.time_low = 0.0
    return bool(row.weight > 0.0 and not inspect(rules, row)[0])


@part(when=lambda spec: spec.decays, inline=False)
def find_silence(
    rules: Record, job: Record, first: int, stop: int, state: Record, row: Record
) -> None:
    """Give a block's own state its `first_stamp`, which is NaN if a long silence may follow."""
    tally = state.tally
    is_whole, newest = tally.count == stop - first, NAN
    for index in range(first, first + 1 if is_whole and not rules.rate_is_time else stop):
        if not (is_whole or load_if_present(rules, job, index, row)):
            continue
        stamp = load_time(job, index, 0.0)[0] if rules.rate_is_time else index + 1.0 - first
        if is_nan(newest):
            state.first_stamp = stamp
        if (stamp - newest) * rules.rate >= rules.long_silence:
            state.first_stamp = NAN
            return
        newest = larger(newest, stamp)
    if rules.rate_is_time and newest < tally.stamp:  # a silence counts from the last observation
        fade(
            rules, tally, halve(elapsed((tally.stamp, tally.stamp_low), (newest, 0.0)) * rules.rate)
        )
        tally.stamp, tally.stamp_low = newest, 0.0


@part(inline=False)
def greatest_x(rules: Record, job: Record, first: int, stop: int, row: Record) -> float:
    """Of the observations among rows of one timestamp and y, none of which is refused."""
    column = column_at(job, job.columns, FIRST_FEATURE_COLUMN)
    rises, zero = column.kind == TICKS and stop - first > STRIP, zeros_in_lanes(STRIP)
    for start in range(first + 1, stop if rises else 0, STRIP):
        at = min(start, stop - STRIP)
        earlier, later = spaced(at - 1, 1, zero), spaced(at, 1, zero)
        steps = load_difference(column.address, column.stride, job.rows, earlier, later)
        rises &= not anywhere(steps < 0.0)
    greatest = -INFINITY
    for index in range(stop - 1, first - 1, -1):
        if load_if_present(rules, job, index, row):
            greatest = max(greatest, row.high[0])
            if rises:
                break
    return greatest
