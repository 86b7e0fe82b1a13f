"""Change whole states: add one to another, move their clocks, or take a row back."""

from streamlsq.jit.array_objects import array_length, index_at
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import Buffers, Indexes
from streamlsq.kernels.algebra.solve import solve
from streamlsq.kernels.algebra.steps import add_link
from streamlsq.kernels.algebra.tally import add_tally, decay_of, observe
from streamlsq.kernels.calls.python_values import in_time_units
from streamlsq.kernels.stages.clock import time_of
from streamlsq.kernels.stages.diagnostics import fold, rebase
from streamlsq.kernels.stages.leaps import join_clocks, set_clock
from streamlsq.kernels.stages.pairing import join_chains, link_in_ring
from streamlsq.kernels.stages.rebuilding import rebuild
from streamlsq.kernels.stages.silence import join_silences
from streamlsq.kernels.stages.window import reset_guard
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import evict, later_x, open_table


@part()
def add_state(rules: Record, state: Record, other: Record, work: Record) -> None:
    """Make `state` the fit that went on to see the rows of `other`, but for its ring."""
    if other.tally.count:
        state.latest_x = later_x(rules, state, other.latest_x)
    join_silences(rules, state, other)
    join_clocks(rules, state, other)
    join_chains(rules, state, other, work)
    add_tally(rules, state.tally, other.tally, state.position, work)
    if rules.ar1:
        add_link(
            rules, state.tally, work.other_row, decay_of(rules, state.tally, work.other_row), work
        )
    state.position += other.position
    state.skipped += other.skipped
    state.log_weight += other.log_weight
    state.weighted = max(state.weighted, other.weighted)


@part(when=lambda spec: spec.diagnostics)
def _add_sums(rules: Record, state: Record, other: Record, work: Record) -> None:
    solve(rules, state, work)
    rebase(rules, state.sums, state.tally, work)
    rebase(rules, other.sums, state.tally, work)
    total, more = state.sums.values, other.sums.values
    for i in range(len(state.sums.basis.values), len(total)):
        total[i] += more[i]


@driver()
def add_states(table: Buffers, others: Span, slots: Indexes) -> None:
    """Add each of `others`, which it overwrites, to its slot. The rings are joined already."""
    rules, states, work = open_table(table)
    work.solved = 0
    for index in range(array_length(slots)):
        state = state_at(rules, states, index_at(slots, index))
        other = state_at(rules, others, index)
        add_state(rules, state, other, work)
        link_in_ring(rules, table, state, work.other_row)
        _add_sums(rules, state, other, work)
        fold(rules, table, state, False, work)
        evict(rules, table, rules.single_row, state, work)
        if rules.windowed:
            state.window.front = state.window.segments = 0
        rebuild(rules, table, state, work)
        reset_guard(state)


@driver(holds_gil=True)
def advance_clocks(table: Buffers, stop: int) -> None:
    """Move the clock of each slot before `stop` to the time in `work.row`."""
    rules, states, work = open_table(table)
    work.solved = 0
    for slot in range(stop):
        state = state_at(rules, states, slot)
        set_clock(state, time_of(work.row))
        if rules.span_is_time:
            evict(rules, table, rules.single_row, state, work)


@driver()
def take_back(table: Buffers) -> None:
    """Take `work.row` out of slot 0's tally."""
    rules, states, work = open_table(table)
    in_time_units(rules, work.row)
    observe(rules, state_at(rules, states, 0).tally, work.row, -work.row.weight, work)
