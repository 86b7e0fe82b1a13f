"""Feed the rows of a job through the pipeline, one by one."""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record, Span, prefetch
from streamlsq.jit.objects import Buffers, Object, array_length, index_at
from streamlsq.kernels.batch.loads import load_row
from streamlsq.kernels.stages.admission import admit
from streamlsq.kernels.state import job_at, state_at
from streamlsq.kernels.step import open_table, step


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
        load_row(rules, job, index, work.row)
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
        load_row(rules, job, index, work.row)
        state = state_at(rules, states, index_at(slots, index) if keyed else 0)
        if not admit(rules, state, work.row, work):
            return index
    return stop
