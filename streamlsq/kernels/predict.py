"""Evaluate solved fits at many rows."""

from streamlsq.kernels.emit import put
from streamlsq.kernels.gram import STRIP
from streamlsq.kernels.machine.compiler import driver, part
from streamlsq.kernels.machine.lanes import REGISTER_LANES, lane_sum
from streamlsq.kernels.machine.memory import Record, Span, in_lanes
from streamlsq.kernels.machine.objects import Buffers, Object, array_length, index_at
from streamlsq.kernels.machine.strided import load_float64, spaced
from streamlsq.kernels.pipeline import open_table
from streamlsq.kernels.readers import reading_at
from streamlsq.kernels.rows import read_columns
from streamlsq.kernels.solve import forecast
from streamlsq.kernels.state import FIRST_FEATURE_COLUMN, column_at, job_at, state_at
from streamlsq.kernels.tiles import wide_at


@part()
def _predict_along_rows(
    rules: Record, job: Record, tally: Record, reading: Record, first: int, stop: int, work: Record
) -> None:
    """Forecasts as steps from the one at the means, with vectors laid along each row."""
    terms, coef, centre = rules.terms, reading.coef, work.row
    for j in range(terms):
        centre.high[j], centre.low[j] = tally.factor.high[j] * rules.intercept, 0.0
    level = forecast(rules, tally, coef, centre, work)[0] + reading.unready
    column, whole = column_at(job, job.columns, FIRST_FEATURE_COLUMN), terms // REGISTER_LANES
    centres, coefs = in_lanes(centre.high, REGISTER_LANES), in_lanes(coef, REGISTER_LANES)
    zero = centres[0] * 0.0
    for index in range(first, stop):
        address, rises = column.address + index * column.stride, zero
        for j in range(whole):
            x = load_float64(address, 8, terms, spaced(j * REGISTER_LANES, 1, zero))
            rises += (x - centres[j]) * coefs[j]
        rise = lane_sum(rises)
        for j in range(whole * REGISTER_LANES, terms):
            rise += (load_float64(address, 8, terms, j) - centre.high[j]) * coef[j]
        put(job, job.forecast, index, level + (rise + 0.0 * rise))


@driver()
def predict_rows(
    table: Buffers, batch: Span, readings: Span, slots: Object, first: int, stop: int, scratch: Span
) -> None:
    """Emit `forecast` for rows of x, each by its slot's reading. O(m) a row."""
    rules, states, work = open_table(table)
    job, keyed = job_at(rules, batch, 0), array_length(slots) > 0
    wide = wide_at(rules, in_lanes(scratch, STRIP), 0)
    index = first
    while index < stop:
        slot = index_at(slots, index) if keyed else 0
        tally, reading = state_at(rules, states, slot).tally, reading_at(rules, readings, slot)
        if job.row_major and not keyed and not rules.polynomial:
            _predict_along_rows(rules, job, tally, reading, index, stop, work)
            return
        if keyed or index + STRIP > stop:
            read_columns(job, index, work.row, rules.features)
            value = forecast(rules, tally, reading.coef, work.row, work)[0]
            put(job, job.forecast, index, value + reading.unready)
            index += 1
        else:
            rows = spaced(index, 1, wide.zero)
            read_columns(job, rows, wide.row, rules.features)
            values = forecast(rules, tally, reading.coef, wide.row, wide)[0]
            put(job, job.forecast, rows, values + reading.unready)
            index += STRIP
