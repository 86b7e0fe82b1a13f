"""The rows that enter a block."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, where
from streamlsq.jit.memory import Record
from streamlsq.jit.neighbours import zeros_in_lanes
from streamlsq.kernels.algebra.line_sums import Reference, Sums, off_reference, sums_of_row
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_cell, load_row, load_time
from streamlsq.kernels.batch.order import first_unpunctual
from streamlsq.kernels.stages.admission import WEIGHT_LIMIT
from streamlsq.kernels.stages.clock import clock_of, is_punctual
from streamlsq.kernels.state import FIRST_FEATURE_COLUMN, WEIGHT_COLUMN, column_at

LINE_LANES = 8


@part()
def has_weights(job: Record) -> bool:
    return bool(column_at(job, job.columns, WEIGHT_COLUMN).kind)


@part()
def load_points(
    rules: Record, job: Record, line: Reference, rows: Any, zero: Real
) -> tuple[Real, Real, Real, Mask, Mask]:
    """Each row's weight, 0 unless it is an observation; its dx and r; whether it is missing;
    and whether the pipeline might refuse it."""
    x = load_cell(job, FIRST_FEATURE_COLUMN, rows, zero)
    y = load_cell(job, FIRST_FEATURE_COLUMN + 1, rows, zero)
    weight, gaps = zero + 1.0, x[0] * 0.0 + y[0] * 0.0
    is_odd = zero != 0.0
    if has_weights(job):
        weight = load_cell(job, WEIGHT_COLUMN, rows, zero)[0]
        gaps += weight * 0.0
        is_odd = (weight < 0.0) | (weight > WEIGHT_LIMIT)
    missing = gaps != 0.0
    is_odd |= x[0] * x[0] + (y[0] * y[0] + gaps) > rules.x_limit * rules.x_limit
    if rules.refuses_missing:
        is_odd |= missing
    dx, r = off_reference(line, x, y)
    return where(missing, 0.0, weight), dx, r, missing, is_odd


@part()
def sums_of_points(weight: Real, dx: Real, r: Real) -> Sums:
    counts = weight > 0.0
    return sums_of_row(weight, where(counts, dx, 0.0), where(counts, r, 0.0))


@part(inline=False)
def punctual_until(rules: Record, job: Record, state: Record, first: int, stop: int) -> int:
    """The first row that is not punctual, or `stop`."""
    if not rules.timed:
        return stop
    if not is_punctual(rules, clock_of(state), load_time(job, first, 0.0)):
        return first
    return first_unpunctual(rules, job, first + 1, stop, zeros_in_lanes(STRIP))


@part()
def is_observation(row: Record) -> bool:
    return bool(row.weight + (row.high[0] * 0.0 + row.high[1] * 0.0 + row.weight * 0.0) > 0.0)


@part(inline=False)
def load_newest(
    rules: Record, job: Record, state: Record, first: int, stop: int, row: Record
) -> bool:
    """Leave a block's newest observation in `row`, if it has one."""
    for index in range(stop - 1, first - 1, -1):
        load_row(rules, job, index, row)
        if is_observation(row):
            row.position = state.position + (index + 1 - first)
            return True
    return False
