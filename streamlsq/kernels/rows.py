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
from streamlsq.kernels.machine.strided import (
    load_float32,
    load_float64,
    load_lower_half,
    load_upper_half,
)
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
    upper = load_upper_half(column.address, column.stride, length, rows)
    lower = load_lower_half(column.address, column.stride, length, rows)
    if column.kind == TICKS:
        upper = where((upper == -(2.0**31)) & (lower == 0.0), NAN, upper)
    elif column.kind == UINT64:
        upper = where(upper < 0.0, upper + 2.0**32, upper)
    high, low = split_sum(upper * 2.0**32, lower)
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
    if not rules.lean and column_at(job, job.columns, WEIGHT_COLUMN).kind:
        row.weight = read_cell(job, WEIGHT_COLUMN, rows, row.zero)[0]
    if rules.timed:
        row.time, row.time_low = read_time(job, rows, row.zero)
    read_columns(job, rows, row, row.features + 1)


@part(inline=False)
def inspect(rules: Record, row: Record) -> tuple[Mask, Real]:
    """Whether a row is missing, and the fault for which it is refused, or 0."""
    weight, y = row.weight, row.high[row.features]
    gaps = weight * 0.0 + y * 0.0  # NaN where anything is NaN or infinite
    largest = fault = row.zero
    for j in range(row.features):
        gaps += row.high[j] * 0.0
        largest = larger(magnitude(row.high[j]), largest)
    if rules.timed:
        gaps += row.time * 0.0
        fault = where(magnitude(row.time) + row.time * 0.0 > TIME_LIMIT, TIME_TOO_LARGE, fault)
    too_large = (largest + gaps > rules.x_limit) | (magnitude(y) + gaps > rules.y_limit)
    fault = where(too_large, TOO_LARGE, fault)
    finite_weight = weight + weight * 0.0
    fault = where((finite_weight < 0.0) | (finite_weight > WEIGHT_LIMIT), BAD_WEIGHT, fault)
    fault = where((gaps != 0.0) & (rules.refuses_missing > 0), MISSING, fault)
    # RLS learns nothing from a silent input, so its decay stays pending.
    row.weight = where((largest == 0.0) & (rules.least_decay > 0.0), 0.0, weight)
    return gaps != 0.0, fault


@part()
def is_ordinary(squares: Real, weight: Real, limit: float) -> bool:
    """A quick way to be sure that `inspect` would find nothing in these values."""
    fine = (squares <= limit * limit) & (weight >= 0.0) & (weight <= WEIGHT_LIMIT)
    return not anywhere(~fine)


@part()
def needs_inspection(rules: Record, row: Record) -> bool:
    squares = row.zero
    for j in range(row.features):
        squares += row.high[j] * row.high[j]
    if rules.least_decay and anywhere(squares == 0.0):
        return True
    if rules.timed and anywhere(~(magnitude(row.time) <= TIME_LIMIT)):
        return True
    y = row.high[row.features]
    return not is_ordinary(squares + y * y, row.weight, rules.x_limit)


@part()
def _ahead_of_clock(state: Record, row: Record) -> Real:
    return (row.time - state.clock) + (row.time_low - state.clock_low)  # NaN at first


@part(inline=False)
def _admit_in_time(
    rules: Record, state: Record, row: Record, missing: Mask, fault: Real
) -> tuple[Mask, Real]:
    ahead = _ahead_of_clock(state, row)
    beyond = ahead > rules.max_gap
    late = (-ahead >= rules.late_span) & (row.weight > 0.0) & ~missing
    fault = where(beyond & (rules.refuses_missing > 0), BEYOND_GAP, fault)
    fault = where(late & (rules.refuses_late > 0), LATE, fault)
    moves = (row.time * 0.0 == 0.0) & ~(ahead <= 0.0) & ~beyond & (fault == 0.0)
    state.clock = where(moves, row.time, state.clock)
    state.clock_low = where(moves, row.time_low, state.clock_low)
    return missing | beyond | late, fault


def _presume_in_order(rules: Record, state: Record, row: Record, work: Record) -> bool:
    if rules.timed:
        ahead = _ahead_of_clock(state, row)
        if anywhere(~((ahead >= 0.0) & (ahead <= rules.max_gap))):
            work.doubts = 1
        state.clock, state.clock_low = row.time, row.time_low
    return True


@part(when=lambda spec: not spec.lean, otherwise=_presume_in_order)
def admit(rules: Record, state: Record, row: Record, work: Record) -> bool:
    """Zero a skipped row's weight and move the clock; or set `work.fault`, and return False."""
    unusual = needs_inspection(rules, row)
    if not (unusual or rules.timed):
        return True
    skipped, fault = inspect(rules, row) if unusual else (row.zero != 0.0, row.zero)
    if rules.timed:
        skipped, fault = _admit_in_time(rules, state, row, skipped, fault)
    if anywhere(fault != 0.0):
        work.fault = fault
        return False
    state.skipped += where(skipped, 1.0, 0.0)
    row.weight = where(skipped, 0.0, row.weight)
    return True
