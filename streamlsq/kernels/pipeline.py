"""The one path of every row: admit, evict, forecast, reweight, observe, evict, emit."""

from typing import Any

from streamlsq.kernels.arithmetic import copy
from streamlsq.kernels.diagnostics import WAITING_ROWS, fold
from streamlsq.kernels.emit import emit_fit, emit_forecast
from streamlsq.kernels.huber import reweight, warm_up
from streamlsq.kernels.inference import assess
from streamlsq.kernels.machine.compiler import driver, part
from streamlsq.kernels.machine.lanes import log
from streamlsq.kernels.machine.memory import Record, Span, prefetch
from streamlsq.kernels.machine.objects import Buffers, Object, array_length, buffer_at, index_at
from streamlsq.kernels.ring import hold, holds_rows
from streamlsq.kernels.rows import NO_ROOM, admit, read_row
from streamlsq.kernels.solve import solve
from streamlsq.kernels.state import (
    STATES_BUFFER,
    WORK_BUFFER,
    heading_at,
    job_at,
    rules_of,
    state_at,
    work_at,
)
from streamlsq.kernels.tally import observe
from streamlsq.kernels.trail import evict_from_input
from streamlsq.kernels.window import evict_from_ring, raise_peaks


@part()
def open_table(table: Buffers) -> tuple[Record, Span, Record]:
    """A table's rules, states and scratch space."""
    rules = rules_of(table)
    return rules, buffer_at(table, STATES_BUFFER), work_at(rules, buffer_at(table, WORK_BUFFER), 0)


@part()
def open_heading(table: Buffers) -> tuple[Record, Record]:
    """A table's rules and heading, whatever its spec."""
    rules = rules_of(table)
    return rules, heading_at(rules, buffer_at(table, WORK_BUFFER), 0)


def _evict_in_lanes(
    rules: Record, table: Buffers, job: Record, state: Record, work: Record
) -> bool:
    return evict_from_input(rules, job, state, work)


@part(when=lambda spec: not spec.lanes, otherwise=_evict_in_lanes)
def _evict_rows(rules: Record, table: Buffers, job: Record, state: Record, work: Record) -> bool:
    return evict_from_ring(rules, table, state, work)


@part(when=lambda spec: spec.windowed)
def evict(rules: Record, table: Buffers, job: Record, state: Record, work: Record) -> None:
    if _evict_rows(rules, table, job, state, work):
        work.solved = 0


@part(when=lambda spec: not spec.lanes)
def _note(rules: Record, state: Record, row: Record, given_weight: float, work: Record) -> None:
    """Keep what no coefficient depends on, and lanes therefore leave out."""
    if row.weight > 0.0:
        state.latest_x = row.high[0]
        if row.weight != 1.0:
            state.weighted = 1.0
            state.log_weight += log(row.weight)
    if work.remembers:
        memo = work.memo
        memo.position, memo.clock, memo.clock_low = state.position, state.clock, state.clock_low
        copy(work.memo_row.values, row.values)
        work.memo_row.weight = given_weight
        copy(memo.tally.values, state.tally.values)


@part(inline=False)
def solve_and_assess(rules: Record, state: Record, work: Record) -> None:
    solve(rules, state, work)
    assess(rules, state.tally, work)


@part()
def step(
    rules: Record, table: Buffers, job: Record, rows: Any, state: Record, slot: int, work: Record
) -> bool:
    """Pass `work.row` through the fit. A refused row changes nothing and returns False."""
    row, tally = work.row, state.tally
    given_weight = row.weight
    if holds_rows(rules, state) and state.ring.held + 1 >= state.ring.capacity:
        work.fault = NO_ROOM
        return False
    if not admit(rules, state, row, work):
        return False
    if rules.span_is_time:
        evict(rules, table, job, state, work)

    error = row.zero
    if job.before or rules.huber:
        if work.solved != slot + 1 or (rules.ridge and rules.rate_is_time):
            solve_and_assess(rules, state, work)
        error = emit_forecast(rules, job, rows, tally, given_weight, work)
    _note(rules, state, row, given_weight, work)
    reweight(rules, state, row, error, work)

    state.position += 1.0
    row.position = state.position
    raise_peaks(state, observe(rules, tally, row, row.weight, work))
    hold(rules, table, state, row)
    if not rules.span_is_time:
        evict(rules, table, job, state, work)
    warm_up(rules, table, state, row, work)
    if rules.diagnostics and state.ring.held >= 2 * max(rules.lags, 1) + WAITING_ROWS:
        fold(rules, table, state, False, work)

    work.solved = 0
    if job.after or work.remembers:
        solve(rules, state, work)
        assess(rules, tally, work)
        work.solved = slot + 1
        emit_fit(rules, job, rows, tally, work)
    return True


@part()
def _prefetch_state(state: Record) -> None:
    prefetch(state.values)
    prefetch(state.values + 8)
    prefetch(state.tally.factor.upper)


@driver()
def feed_rows(table: Buffers, batch: Span, slots: Object, first: int, stop: int) -> int:
    """Feed rows one by one, each to its entry in `slots` or, if that is empty, to slot 0.

    Returns the row that was refused, or `stop`.
    """
    rules, states, work = open_table(table)
    job = job_at(rules, batch, 0)
    keyed = array_length(slots) > 0
    for index in range(first, stop):
        slot = 0
        if keyed:
            slot = index_at(slots, index)
            _prefetch_state(state_at(rules, states, index_at(slots, min(index + 12, stop - 1))))
        if index == job.rows - 1 and not keyed:  # leave the fit ready to be read
            work.remembers = 1
        read_row(rules, job, index, work.row)
        if not step(rules, table, job, index, state_at(rules, states, slot), slot, work):
            return index
    return stop


@driver()
def check_rows(table: Buffers, batch: Span, slots: Object, first: int, stop: int) -> int:
    """As `feed_rows`, but only admits the rows: for a trial on a copy of the states."""
    rules, states, work = open_table(table)
    job = job_at(rules, batch, 0)
    keyed = array_length(slots) > 0
    for index in range(first, stop):
        read_row(rules, job, index, work.row)
        state = state_at(rules, states, index_at(slots, index) if keyed else 0)
        if not admit(rules, state, work.row, work):
            return index
    return stop
