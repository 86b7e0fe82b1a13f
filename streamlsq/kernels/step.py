"""The one path of every row: admit, evict, link, forecast, reweight, observe, evict, emit."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import anywhere, log
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.pointers import copy_bytes
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.algebra.inference import assess
from streamlsq.kernels.algebra.solve import solve
from streamlsq.kernels.algebra.tally import is_forgetting_filter, observe
from streamlsq.kernels.batch.emit import emit_fit, emit_forecast
from streamlsq.kernels.rules import rules_of
from streamlsq.kernels.scratch import work_at
from streamlsq.kernels.stages.admission import admit
from streamlsq.kernels.stages.diagnostics import WAITING_ROWS, fold
from streamlsq.kernels.stages.huber import reweight, warm_up
from streamlsq.kernels.stages.jumps import start_level
from streamlsq.kernels.stages.pairing import extend_chain, lag_of, link_row
from streamlsq.kernels.stages.restart import start_afresh
from streamlsq.kernels.stages.ring import has_room
from streamlsq.kernels.stages.ring_order import hold
from streamlsq.kernels.stages.silence import note_silence
from streamlsq.kernels.stages.window import evict_from_ring, raise_peaks
from streamlsq.kernels.stages.window_in_lanes import evict_from_input
from streamlsq.kernels.state import STATES_BUFFER, WORK_BUFFER


@part()
def open_table(table: Buffers) -> tuple[Record, Span, Record]:
    """A table's rules, states and scratch space."""
    rules = rules_of(table)
    return rules, buffer_at(table, STATES_BUFFER), work_at(rules, buffer_at(table, WORK_BUFFER), 0)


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


@part()
def later_x(rules: Record, state: Record, x: float) -> float:
    """What `latest_x` becomes, before a row with this x is observed."""
    return float(max(x, state.latest_x) if rules.keeps_greatest_x and state.tally.count else x)


@part(when=lambda spec: not spec.lanes)
def _note(rules: Record, state: Record, row: Record) -> None:
    """Keep what no coefficient depends on, and lanes therefore leave out."""
    if row.weight > 0.0:
        state.latest_x = later_x(rules, state, row.high[0])
        if row.weight != 1.0:
            state.weighted = 1.0
            state.log_weight += log(row.weight)


@part(when=lambda spec: not spec.lanes)
def _keep_memo(
    rules: Record, state: Record, row: Record, given_weight: float, work: Record
) -> None:
    """With the state that it found, so that `zscore` can be worked out if it is wanted."""
    if work.remembers:
        memo = work.memo
        memo.position, memo.clock, memo.clock_low = state.position, state.clock, state.clock_low
        copy(work.memo_row.values, row.values)
        work.memo_row.weight = given_weight
        copy_bytes(memo.tally.values, state.tally.values)
        if rules.decays:
            memo.stale = state.stale
        if rules.ar1:
            copy(memo.first.values, state.first.values)
            copy(memo.last.values, state.last.values)
        if rules.decays or rules.windowed or rules.gapped:
            memo.guard.outdated_at = state.guard.outdated_at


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
    if not (has_room(rules, state, work) and admit(rules, state, row, work)):
        return False
    if rules.timed and anywhere(work.restarts > 0.0):
        start_afresh(rules, state, work)
    if rules.span_is_time:
        evict(rules, table, job, state, work)

    error, row.position = row.zero, state.position + 1.0
    link_row(rules, state, row)
    if job.before or rules.huber or rules.jumps or is_forgetting_filter(rules):
        if work.solved != slot + 1 or (rules.ridge and rules.rate_is_time):
            solve_and_assess(rules, state, work)
        weight, row.weight = row.weight, given_weight  # a skipped row has an interval too
        error = emit_forecast(rules, job, rows, state, lag_of(rules, state, row), work)
        row.weight = weight
    _keep_memo(rules, state, row, given_weight, work)
    start_level(rules, state, row, error, work)
    _note(rules, state, row)
    reweight(rules, state, row, error, work)

    state.position += 1.0
    note_silence(rules, state, row)
    raise_peaks(state, observe(rules, tally, row, row.weight, work))
    extend_chain(rules, state, row)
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
