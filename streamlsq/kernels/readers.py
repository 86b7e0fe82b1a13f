"""Drivers that read fits and leave their tallies as they are."""

from streamlsq.kernels.arithmetic import copy
from streamlsq.kernels.diagnostics import fold
from streamlsq.kernels.emit import emit_forecast, put
from streamlsq.kernels.gram import STRIP
from streamlsq.kernels.inference import r_squared, standard_error
from streamlsq.kernels.machine.compiler import driver, part
from streamlsq.kernels.machine.lanes import REGISTER_LANES, lane_sum
from streamlsq.kernels.machine.layout import REAL, Layout
from streamlsq.kernels.machine.memory import Record, Span, in_lanes, viewer
from streamlsq.kernels.machine.objects import Buffers, Object, array_length, index_at
from streamlsq.kernels.machine.strided import load_float64, spaced
from streamlsq.kernels.pipeline import open_table, solve_and_assess
from streamlsq.kernels.rows import read_cell, read_columns
from streamlsq.kernels.solve import forecast, publish
from streamlsq.kernels.state import FIRST_FEATURE_COLUMN, WEIGHT_COLUMN, column_at, job_at, state_at
from streamlsq.kernels.tally import pending_decay
from streamlsq.kernels.tiles import wide_at

READING = Layout(
    "reading",
    params=lambda shape: shape.m,  # intercept first, even where it is fixed at 0
    stderr=lambda shape: shape.m,
    coef=lambda shape: shape.m,  # of the terms as kept: 0 where unidentified
    unready=REAL,
    rss=REAL,
    total_ss=REAL,
    r2=REAL,
    variance=REAL,
    rank=REAL,
    dof=REAL,
    pending=REAL,  # the decay that the tally's weights have yet to get
)
reading_at = viewer(READING)


@driver()
def read_fits(table: Buffers, readings: Span, with_errors: int, roots: Span) -> None:
    """Fill one reading per slot. Unless it is empty, `roots` gets a row for each parameter of
    the last slot: the estimates' covariance is σ²·roots·diag(work.scales)·rootsᵀ."""
    rules, states, work = open_table(table)
    for slot in range(len(readings) // len(reading_at(rules, readings, 0).values)):
        state, reading = state_at(rules, states, slot), reading_at(rules, readings, slot)
        solve_and_assess(rules, state, work)
        publish(rules, state.tally, work)
        copy(reading.params, work.params)
        copy(reading.coef, work.coef)
        reading.pending = pending_decay(rules, state)
        reading.unready, reading.rank, reading.dof = work.unready, work.rank, work.dof
        reading.rss = work.rss * reading.pending + work.unready
        reading.total_ss = work.total_ss * reading.pending
        reading.r2, reading.variance = r_squared(work), work.variance
        for i in range(rules.m if with_errors else 0):
            reading.stderr[i] = standard_error(rules, state.tally, i, work)
            for j in range(rules.m if len(roots) else 0):
                roots[i * rules.m + j] = work.root[j]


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


@driver()
def forecast_rows(table: Buffers, batch: Span, staged: int) -> None:
    """Emit what slot 0 expects of each row, with its deviation; or of `work.row`, if `staged`."""
    rules, states, work = open_table(table)
    job, state, row = job_at(rules, batch, 0), state_at(rules, states, 0), work.row
    solve_and_assess(rules, state, work)
    for index in range(job.rows):
        if not staged:
            read_columns(job, index, row, rules.features)
            row.weight = read_cell(job, WEIGHT_COLUMN, index, 0.0)[0]
        emit_forecast(rules, job, index, state.tally, row.weight, work)


@driver()
def finish_diagnostics(table: Buffers) -> None:
    """Fold every row of slot 0, after which its sums are the final fit's and it is spent."""
    rules, states, work = open_table(table)
    fold(rules, table, state_at(rules, states, 0), True, work)
