"""Drivers that read fits and leave their tallies as they are."""

from streamlsq.jit.array_objects import array_length, index_at
from streamlsq.jit.compiler import driver
from streamlsq.jit.layout import REAL, Layout
from streamlsq.jit.memory import Span, viewer
from streamlsq.jit.objects import Buffers, Indexes
from streamlsq.kernels.algebra.arithmetic import INFINITY, copy, fill
from streamlsq.kernels.algebra.autoregression import rho_of
from streamlsq.kernels.algebra.inference import r_squared, standard_error
from streamlsq.kernels.algebra.solve import publish
from streamlsq.kernels.algebra.tally import pending_decay
from streamlsq.kernels.batch.emit import emit_forecast
from streamlsq.kernels.batch.loads import load_cell, load_columns
from streamlsq.kernels.rules import TIME_COLUMN, WEIGHT_COLUMN, column_at, job_at
from streamlsq.kernels.stages.diagnostics import fold
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_table, solve_and_assess

READING = Layout(
    "reading",
    params=lambda shape: shape.m,  # intercept first, even where it is fixed at 0
    stderr=lambda shape: shape.m,
    coef=lambda shape: shape.m,  # of the terms as kept: 0 where unidentified
    unready=REAL,
    reach=REAL,
    rho=REAL,
    rss=REAL,
    total_ss=REAL,
    r2=REAL,
    variance=REAL,
    rank=REAL,
    dof=REAL,
    pending=REAL,  # the decay that the tally's weights have yet to get
)
reading_at = viewer(READING)

ABOUT_ORIGIN = 2  # for `with_errors`: give powers of x - origin, which spends the table


@driver()
def read_fits(table: Buffers, readings: Span, with_errors: int, roots: Span) -> None:
    """Fill one reading per slot. Unless it is empty, `roots` gets a row for each parameter of
    the last slot: the estimates' covariance is σ²·roots·diag(work.scales)·rootsᵀ."""
    rules, states, work = open_table(table)
    for slot in range(len(readings) // len(reading_at(rules, readings, 0).values)):
        state, reading = state_at(rules, states, slot), reading_at(rules, readings, slot)
        solve_and_assess(rules, state, work)
        if with_errors == ABOUT_ORIGIN:
            fill(state.tally.origin, 0.0)
        publish(rules, state.tally, work)
        copy(reading.params, work.params)
        copy(reading.coef, work.coef)
        reading.pending = pending_decay(rules, state)
        reading.unready, reading.rank, reading.dof = work.unready, work.rank, work.dof
        reading.reach, reading.rho = work.reach, rho_of(rules, work)
        reading.rss = work.rss * reading.pending + work.unready
        reading.total_ss = work.total_ss * reading.pending
        reading.r2, reading.variance = r_squared(work), work.variance
        for i in range(rules.m if with_errors else 0):
            reading.stderr[i] = standard_error(rules, state.tally, i, work)
            for j in range(len(work.root) if len(roots) else 0):
                roots[i * len(work.root) + j] = work.root[j]


@driver()
def forecast_rows(table: Buffers, batch: Span, slots: Indexes) -> None:
    """Emit what its slot, or slot 0, expects of each row. Any times are rows ahead of the fit."""
    rules, states, work = open_table(table)
    job, row, solved = job_at(rules, batch, 0), work.row, -1
    for index in range(job.rows):
        slot = index_at(slots, index) if array_length(slots) else 0
        state, lag = state_at(rules, states, slot), INFINITY
        if slot != solved:
            solve_and_assess(rules, state, work)
            solved = slot
        load_columns(job, index, row, rules.features)
        row.weight = load_cell(job, WEIGHT_COLUMN, index, 0.0)[0]
        if rules.ar1 and column_at(job, job.columns, TIME_COLUMN).kind:
            lag = load_cell(job, TIME_COLUMN, index, 0.0)[0] + state.position - state.last.position
        emit_forecast(rules, job, index, state, lag, work)


@driver()
def finish_diagnostics(table: Buffers) -> None:
    """Fold every row of slot 0, after which its sums are the final fit's and it is spent."""
    rules, states, work = open_table(table)
    fold(rules, table, state_at(rules, states, 0), True, work)
