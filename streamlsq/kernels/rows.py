"""Read a row from the input, decide what it is, and move the clock."""

from typing import Any

from streamlsq.kernels.arithmetic import split_sum
from streamlsq.kernels.machine.compiler import part
from streamlsq.kernels.machine.lanes import (
    Mask,
    Real,
    anywhere,
    fma,
    larger,
    magnitude,
    rint,
    rounded_product,
    where,
)
from streamlsq.kernels.machine.memory import Record
from streamlsq.kernels.machine.strided import load_float32, load_float64, load_int64
from streamlsq.kernels.solve import NAN
from streamlsq.kernels.state import (
    FIRST_FEATURE_COLUMN,
    FLOAT32,
    FLOAT64,
    TICKS,
    TIME_COLUMN,
    UINT64,
    WEIGHT_COLUMN,
    column_at,
)

WEIGHT_LIMIT = 1e100
TIME_LIMIT = 1e20  # nanoseconds

# Why a row was refused. NO_ROOM only asks Python for a larger ring.
BAD_WEIGHT, TOO_LARGE, TIME_TOO_LARGE, MISSING, BEYOND_GAP, LATE, NO_ROOM = range(1, 8)


@part()
def rescale(high: Real, low: Real, scale: float, scale_low: float) -> tuple[Real, Real]:
    product = rounded_product(high, scale)
    return product, fma(high, scale, -product) + (high * scale_low + low * scale)


@part(inline=False)
def _read_converted(column: Record, length: int, rows: Any) -> tuple[Real, Real]:
    if column.kind == FLOAT32:
        value = load_float32(column.address, column.stride, length, rows)
        return value, value * 0.0
    upper, lower = load_int64(column.address, column.stride, length, rows)
    if column.kind == TICKS:
        upper = where((upper == -(2.0**31)) & (lower == -(2.0**31)), NAN, upper)
    elif column.kind == UINT64:
        upper = where(upper < 0.0, upper + 2.0**32, upper)
    high, low = split_sum(upper * 2.0**32, lower + 2.0**31)
    return rescale(high, low, column.scale, column.scale_low)


@part()
def read_cell(job: Record, index: int, rows: Any, zero: Real) -> tuple[Real, Real]:
    """A value as two doubles, which hold any int64 exactly."""
    column = column_at(job, job.columns, index)
    if column.kind == FLOAT64:
        return load_float64(column.address, column.stride, job.rows, rows), zero
    return _read_converted(column, job.rows, rows)


@part()
def seconds_to_clock(seconds: Real, low: Real) -> tuple[Real, Real]:
    # Whole nanoseconds, so that 0.3 - 0.1 is exactly 0.2 at a window's edge.
    high, low = rescale(seconds, low, 1e9, 0.0)
    return rint(high), where(magnitude(high) < 2.0**52, 0.0, rint(low))


@part()
def read_time(job: Record, rows: Any, zero: Real) -> tuple[Real, Real]:
    high, low = read_cell(job, TIME_COLUMN, rows, zero)
    if job.in_seconds:
        return seconds_to_clock(high, low)
    return high, low


@part()
def read_columns(job: Record, rows: Any, row: Record, columns: int) -> None:
    for j in range(columns):
        row.high[j], row.low[j] = read_cell(job, FIRST_FEATURE_COLUMN + j, rows, row.zero)


@part()
def read_row(rules: Record, job: Record, rows: Any, row: Record) -> None:
    row.weight = 1.0
    if column_at(job, job.columns, WEIGHT_COLUMN).kind:
        row.weight = read_cell(job, WEIGHT_COLUMN, rows, row.zero)[0]
    if rules.timed:
        row.time, row.time_low = read_time(job, rows, row.zero)
    read_columns(job, rows, row, row.features + 1)


@part()
def inspect(rules: Record, row: Record) -> tuple[Mask, Real]:
    """Whether a row is missing, and the fault for which it is refused, or 0."""
    weight, y = row.weight, row.high[row.features]
    gaps = weight * 0.0 + y * 0.0  # NaN where anything is NaN or infinite
    largest = row.zero
    for j in range(row.features):
        gaps += row.high[j] * 0.0
        largest = larger(magnitude(row.high[j]), largest)
    fault = row.zero
    if rules.timed:
        gaps += row.time * 0.0
        too_large = (magnitude(row.time) > TIME_LIMIT) & (row.time * 0.0 == 0.0)
        fault = where(too_large, TIME_TOO_LARGE, fault)
    missing = gaps != 0.0
    too_large = (largest > rules.x_limit) | (magnitude(y) > rules.y_limit)
    bad_weight = (weight < 0.0) | (weight > WEIGHT_LIMIT)
    if anywhere(missing | too_large | bad_weight):
        fault = where(too_large & ~missing, TOO_LARGE, fault)
        fault = where(bad_weight & (weight * 0.0 == 0.0), BAD_WEIGHT, fault)
        if rules.refuses_missing:
            fault = where(missing, MISSING, fault)
    if rules.least_decay:
        # RLS learns nothing from a silent input, so its decay stays pending.
        row.weight = where(largest == 0.0, 0.0, weight)
    return missing, fault


@part()
def admit(rules: Record, state: Record, row: Record) -> Real:
    """Zero a skipped row's weight and move the clock, unless the returned fault is not 0."""
    skipped, fault = inspect(rules, row)
    if rules.timed:
        ahead = (row.time - state.clock) + (row.time_low - state.clock_low)  # NaN at first
        beyond = ahead > rules.max_gap
        late = (-ahead >= rules.late_span) & (row.weight > 0.0) & ~skipped
        if rules.refuses_missing:
            fault = where(beyond, BEYOND_GAP, fault)
        if rules.refuses_late:
            fault = where(late, LATE, fault)
        skipped |= beyond | late
        moves = (row.time * 0.0 == 0.0) & ~(ahead <= 0.0) & ~beyond & (fault == 0.0)
        state.clock = where(moves, row.time, state.clock)
        state.clock_low = where(moves, row.time_low, state.clock_low)
    if anywhere(skipped) and not anywhere(fault != 0.0):
        state.skipped += where(skipped, 1.0, 0.0)
        row.weight = where(skipped, 0.0, row.weight)
    return fault
