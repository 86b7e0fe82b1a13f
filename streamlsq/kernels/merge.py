"""Change whole states: add one to another, move their clocks, or take a row back."""

from streamlsq.kernels.arithmetic import copy, halve
from streamlsq.kernels.blocks import summary_at
from streamlsq.kernels.diagnostics import fold, rebase
from streamlsq.kernels.machine.compiler import driver, part
from streamlsq.kernels.machine.memory import Record, Span
from streamlsq.kernels.machine.objects import Buffers, Object, array_length, index_at
from streamlsq.kernels.pipeline import evict, open_table
from streamlsq.kernels.plain import in_time_units
from streamlsq.kernels.solve import solve
from streamlsq.kernels.state import state_at
from streamlsq.kernels.tally import add_tally, observe
from streamlsq.kernels.window import restore


@part()
def _move_clock(state: Record, time: float, time_low: float) -> None:
    ahead = (time - state.clock) + (time_low - state.clock_low)
    if time == time and not ahead <= 0.0:  # noqa: PLR0124
        state.clock, state.clock_low = time, time_low


@part()
def _add_state(rules: Record, state: Record, other: Record, work: Record) -> None:
    """Make `state` the fit that went on to see the rows of `other`, but for its ring."""
    add_tally(rules, state.tally, other.tally, state.position, work)
    state.position += other.position
    state.skipped += other.skipped
    state.log_weight += other.log_weight
    state.weighted = max(state.weighted, other.weighted)
    if other.tally.count:
        state.latest_x = other.latest_x
    _move_clock(state, other.clock, other.clock_low)


@driver()
def add_summaries(table: Buffers, summaries: Span, seeds: Span, first: int, stop: int) -> int:
    """Add blocks in order to slot 0, until one that is unusable, which is returned.

    Unless `seeds` is empty it receives the state before each block, that one included.
    """
    rules, states, work = open_table(table)
    state = state_at(rules, states, 0)
    work.solved = 0
    for block in range(first, stop):
        summary = summary_at(rules, summaries, block)
        if len(seeds):
            copy(state_at(rules, seeds, block).values, state.values)
        beyond = (state.clock - summary.entry) + (state.clock_low - summary.entry_low)
        if not summary.usable or (rules.timed and not 0.0 <= beyond <= summary.leeway):
            return block
        if rules.decays and rules.least_decay and summary.state.tally.count:
            # Summaries know nothing of the floor that RLS puts under a long silence's decay.
            silent = summary.state.position - summary.state.tally.count
            if (
                halve(2.0 * (state.position - state.tally.stamp + silent) * rules.rate)
                < rules.least_decay
            ):
                return block
        _add_state(rules, state, summary.state, work)
    return stop


@part(when=lambda spec: spec.diagnostics)
def _add_sums(rules: Record, state: Record, other: Record, work: Record) -> None:
    solve(rules, state, work)
    rebase(rules, state.sums, state.tally, work)
    rebase(rules, other.sums, state.tally, work)
    total, more = state.sums.values, other.sums.values
    for i in range(len(state.sums.basis.values), len(total)):
        total[i] += more[i]


@driver()
def add_states(table: Buffers, others: Span, slots: Object) -> None:
    """Add each of `others`, which it overwrites, to its slot. The rings are joined already."""
    rules, states, work = open_table(table)
    work.solved = 0
    for index in range(array_length(slots)):
        state = state_at(rules, states, index_at(slots, index))
        other = state_at(rules, others, index)
        _add_state(rules, state, other, work)
        _add_sums(rules, state, other, work)
        fold(rules, table, state, False, work)
        evict(rules, table, rules.single_row, state, work)
        if rules.windowed:
            state.window.front = 0
        restore(rules, table, state, work)


@driver(holds_gil=True)
def advance_clocks(table: Buffers, stop: int) -> None:
    """Move the clock of each slot before `stop` to the time in `work.row`."""
    rules, states, work = open_table(table)
    work.solved = 0
    for slot in range(stop):
        state = state_at(rules, states, slot)
        _move_clock(state, work.row.time, work.row.time_low)
        if rules.span_is_time:
            evict(rules, table, rules.single_row, state, work)


@driver()
def take_back(table: Buffers) -> None:
    """Take `work.row` out of slot 0's tally."""
    rules, states, work = open_table(table)
    in_time_units(rules, work.row)
    observe(rules, state_at(rules, states, 0).tally, work.row, -work.row.weight, work)
