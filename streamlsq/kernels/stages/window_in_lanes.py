"""Windows in vector lanes. Each lane finds its rows in the input, so it needs no ring."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import (
    Mask,
    Real,
    anywhere,
    first_lane,
    lane_numbers,
    larger,
    where,
)
from streamlsq.jit.memory import Record
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import fill
from streamlsq.kernels.algebra.tally import observe
from streamlsq.kernels.batch.loads import load_row
from streamlsq.kernels.stages.admission import inspect, needs_inspection
from streamlsq.kernels.stages.window import has_expired, reset_guard, withdraw


@part(when=lambda spec: not spec.lean)
def _drop_if_missing(rules: Record, row: Record) -> None:
    if needs_inspection(rules, row):
        missing = inspect(rules, row)[0]
        row.weight = where(missing, 0.0, row.weight)


@part()
def _recall(rules: Record, job: Record, state: Record, index: Real, work: Record) -> Mask:
    """Read an earlier row into `other_row`, and say whether it has expired."""
    row = work.other_row
    first = first_lane(index)
    if anywhere(index != first + lane_numbers(index) * work.spacing):
        load_row(rules, job, index, row)
    else:  # the lanes are in step, so their addresses are cheap
        load_row(rules, job, spaced(int(first), work.spacing, index), row)
    _drop_if_missing(rules, row)
    row.position = index + 1.0  # in lanes, positions count from the start of the input
    return has_expired(rules, state, row)


@part(when=lambda spec: spec.windowed, inline=False)
def retrace(rules: Record, job: Record, state: Record, work: Record) -> None:
    """Rebuild every lane's tally from the rows in its window. O(window·m²)."""
    fill(state.tally.values, 0.0)
    tail, row = state.position, work.other_row
    while not job.cancelled[0]:
        inside = ~_recall(rules, job, state, larger(tail - 1.0, 0.0), work) & (tail > 0.0)
        if not anywhere(inside):
            break
        observe(rules, state.tally, row, where(inside, row.weight, 0.0), work)
        tail = where(inside, tail - 1.0, tail)
        work.retraced += 1
    state.window.tail = tail
    reset_guard(state)


@part()
def evict_from_input(rules: Record, job: Record, state: Record, work: Record) -> bool:
    """Drop the rows that have expired. Returns whether there were any."""
    window, row = state.window, work.other_row
    evicted = False
    while True:
        tail = window.tail
        leaves = _recall(rules, job, state, tail, work) & (tail < state.position)
        if not anywhere(leaves):
            return evicted
        evicted = True
        window.tail = where(leaves, tail + 1.0, tail)
        if withdraw(rules, state, row, where(leaves, row.weight, 0.0), work):
            retrace(rules, job, state, work)
            return True
        if not rules.span_is_time:
            return True
