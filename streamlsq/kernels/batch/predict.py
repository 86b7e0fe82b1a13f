"""Evaluate solved fits at many rows."""

from streamlsq.jit.array_objects import array_length, index_at
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import REGISTER_LANES, lane_sum
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.objects import Buffers, Indexes
from streamlsq.jit.strided import load_float64, spaced
from streamlsq.kernels.algebra.forecast import (
    deviation_of,
    forecast,
    slope_there,
    unknown_there,
    value_after,
)
from streamlsq.kernels.batch.emit import put
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_columns
from streamlsq.kernels.batch.readings import reading_at
from streamlsq.kernels.batch.tiles import wide_at
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, column_at, job_at
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_table


@part()
def _predict_along_rows(
    rules: Record, job: Record, tally: Record, reading: Record, first: int, stop: int
) -> None:
    """`forecast`, with vectors laid along each row."""
    terms, coef, high, low = rules.terms, reading.coef, tally.factor.high, tally.factor.low
    column, whole = column_at(job, job.columns, FIRST_FEATURE_COLUMN), terms // REGISTER_LANES
    highs, lows = in_lanes(high, REGISTER_LANES), in_lanes(low, REGISTER_LANES)
    coefs = in_lanes(coef, REGISTER_LANES)
    zero = highs[0] * 0.0
    for index in range(first, stop):
        address, rises = column.address + index * column.stride, zero
        for j in range(whole):
            x = load_float64(address, 8, terms, spaced(j * REGISTER_LANES, 1, zero))
            rises += coefs[j] * deviation_of(rules, x, -0.0, highs[j], lows[j])
        rise = lane_sum(rises) + (coef[terms] if rules.ar1 else 0.0)
        for j in range(whole * REGISTER_LANES, terms):
            x_alone = load_float64(address, 8, terms, j)
            rise += coef[j] * deviation_of(rules, x_alone, -0.0, high[j], low[j])
        put(job, job.forecast, index, value_after(rules, tally, rise) + reading.unready)


@driver()
def predict_rows(
    table: Buffers,
    batch: Span,
    readings: Span,
    slots: Indexes,
    first: int,
    stop: int,
    scratch: Span,
) -> None:
    """Emit `forecast` or `derivative` for rows of x, each by its slot's reading. O(m) a row."""
    rules, states, work = open_table(table)
    job, keyed = job_at(rules, batch, 0), array_length(slots) > 0
    wide = wide_at(rules, in_lanes(scratch, STRIP), 0)
    index = first
    while index < stop:
        slot = index_at(slots, index) if keyed else 0
        tally, reading = state_at(rules, states, slot).tally, reading_at(rules, readings, slot)
        if job.row_major and not keyed and not rules.polynomial:
            _predict_along_rows(rules, job, tally, reading, index, stop)
            return
        if keyed or index + STRIP > stop:
            load_columns(job, index, work.row, rules.features)
            value = forecast(rules, tally, reading.coef, work.row, work)[0]
            put(job, job.forecast, index, value + unknown_there(reading, work))
            if job.derivative:
                put(job, job.derivative, index, slope_there(rules, reading, work))
            index += 1
        else:
            rows = spaced(index, 1, wide.zero)
            load_columns(job, rows, wide.row, rules.features)
            values = forecast(rules, tally, reading.coef, wide.row, wide)[0]
            put(job, job.forecast, rows, values + unknown_there(reading, wide))
            if job.derivative:
                put(job, job.derivative, rows, slope_there(rules, reading, wide))
            index += STRIP
