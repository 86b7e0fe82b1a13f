"""Load rows from the columns of a job, as two doubles a value."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, fma, magnitude, rarely, rint, rounded_product, where
from streamlsq.jit.memory import Record
from streamlsq.jit.strided import load_float32, load_float64, load_lower_half, load_upper_half
from streamlsq.kernels.algebra.arithmetic import NAN, split_sum
from streamlsq.kernels.rules import (
    FIRST_FEATURE_COLUMN,
    FLOAT32,
    FLOAT64,
    TICKS,
    TIME_COLUMN,
    TWO_DOUBLES,
    UINT64,
    WEIGHT_COLUMN,
    column_at,
)


@part()
def rescale(high: Real, low: Real, scale: float, scale_low: float) -> tuple[Real, Real]:
    product = rounded_product(high, scale)
    return product, fma(high, scale, -product) + (high * scale_low + low * scale)


@part(inline=False)
def _load_converted(column: Record, length: int, rows: Any) -> tuple[Real, Real]:
    if column.kind == FLOAT32:
        value = load_float32(column.address, column.stride, length, rows)
        return value, value * 0.0
    if column.kind == TWO_DOUBLES:
        high = load_float64(column.address, column.stride, length, rows)
        return high, load_float64(column.address + 8, column.stride, length, rows)
    upper = load_upper_half(column.address, column.stride, length, rows)
    lower = load_lower_half(column.address, column.stride, length, rows)
    if column.kind == TICKS:
        upper = where((upper == -(2.0**31)) & (lower == 0.0), NAN, upper)
    elif column.kind == UINT64:
        upper = where(upper < 0.0, upper + 2.0**32, upper)
    high, low = split_sum(upper * 2.0**32, lower)
    return rescale(high, low, column.scale, column.scale_low)


@part()
def load_cell(job: Record, index: int, rows: Any, zero: Real) -> tuple[Real, Real]:
    """A value as two doubles, which hold any int64 exactly."""
    column = column_at(job, job.columns, index)
    if rarely(column.kind != FLOAT64):
        return _load_converted(column, job.rows, rows)
    return load_float64(column.address, column.stride, job.rows, rows), zero


@part()
def seconds_to_clock(seconds: Real, low: Real) -> tuple[Real, Real]:
    # Whole nanoseconds, so that 0.3 - 0.1 is exactly 0.2 at a window's edge.
    high, low = rescale(seconds, low, 1e9, 0.0)
    return rint(high), where(magnitude(high) < 2.0**52, 0.0, rint(low))


@part()
def load_time(job: Record, rows: Any, zero: Real) -> tuple[Real, Real]:
    high, low = load_cell(job, TIME_COLUMN, rows, zero)
    if job.in_seconds:
        return seconds_to_clock(high, low)
    return high, low


@part()
def load_columns(job: Record, rows: Any, row: Record, columns: int) -> None:
    for j in range(columns):
        row.high[j], row.low[j] = load_cell(job, FIRST_FEATURE_COLUMN + j, rows, row.zero)


@part()
def load_row(rules: Record, job: Record, rows: Any, row: Record) -> None:
    row.weight = 1.0
    if not rules.lean and column_at(job, job.columns, WEIGHT_COLUMN).kind:
        row.weight = load_cell(job, WEIGHT_COLUMN, rows, row.zero)[0]
    if rules.timed:
        row.time, row.time_low = load_time(job, rows, row.zero)
    load_columns(job, rows, row, row.features + 1)
