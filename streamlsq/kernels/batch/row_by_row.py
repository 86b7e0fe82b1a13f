"""Feed the rows of a job through the pipeline, one by one."""

from streamlsq.jit.array_objects import array_length, index_at
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record, Span, prefetch
from streamlsq.jit.neighbours import zeros_in_lanes
from streamlsq.jit.objects import Buffers, Indexes
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.batch.loads import load_cell, load_row
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, WEIGHT_COLUMN, column_at, job_at
from streamlsq.kernels.stages.admission import admit, is_ordinary
from streamlsq.kernels.stages.ring import has_room, has_room_for, holds_rows, is_crowded
from streamlsq.kernels.state import GUARD, state_at
from streamlsq.kernels.step import open_table, step


@part()
def _prefetch_state(state: Record) -> None:
    prefetch(state.values)
    prefetch(state.values + 8)
    prefetch(state.tally.factor.upper)


_OWN_NOTES = 5
UNDO_SIZE = _OWN_NOTES + len(GUARD.kinds)
_LANES = 4


@part()
def _slot_at(slots: Indexes, index: int) -> int:
    return int(index_at(slots, index)) if array_length(slots) else 0


@part()
def _are_ordinary(rules: Record, job: Record) -> bool:
    """A column at a time, in vectors: whether no value needs a closer look."""
    zero = zeros_in_lanes(_LANES)
    squares, fine = zero, not rules.timed and job.rows >= _LANES
    for index in range(0, job.rows if fine else 0, _LANES):
        rows, weight = spaced(min(index, job.rows - _LANES), 1, zero), zero + 1.0
        for j in range(rules.features + 1):
            value = load_cell(job, FIRST_FEATURE_COLUMN + j, rows, zero)[0]
            squares += value * value
        if column_at(job, job.columns, WEIGHT_COLUMN).kind:
            weight = load_cell(job, WEIGHT_COLUMN, rows, zero)[0]
        fine &= is_ordinary(squares, weight, rules.x_limit)
    return fine


@driver()
def rehearse(table: Buffers, batch: Span, slots: Indexes, undo: Span) -> int:
    """Whether every row would be admitted, and find room. It leaves the states as they were.

    `undo` has `UNDO_SIZE` values for each row, or for just one if there are no `slots`.
    """
    rules, states, work = open_table(table)
    job = job_at(rules, batch, 0)
    keyed, noted, passes = array_length(slots) > 0, 0, True
    for index in range((job.rows if keyed else 1) if job.is_shortcut and rules.windowed else 0):
        if is_crowded(rules, state_at(rules, states, _slot_at(slots, index))):
            return 0
    is_roomy = not keyed and has_room_for(rules, state_at(rules, states, 0), job.rows)
    if is_roomy and _are_ordinary(rules, job):
        return 1
    for index in range(job.rows):
        state = state_at(rules, states, _slot_at(slots, index))
        if keyed or not noted:
            note, noted = undo + UNDO_SIZE * noted, noted + 1
            note[0], note[1], note[2] = state.clock, state.clock_low, state.skipped
            note[3], note[4] = state.ring.held if holds_rows(rules, state) else 0, state.position
            for i in range(UNDO_SIZE - _OWN_NOTES if rules.timed else 0):
                note[_OWN_NOTES + i] = state.guard.values[i]
        load_row(rules, job, index, work.row)
        passes = has_room(rules, state, work) and admit(rules, state, work.row, work)
        passes &= not (rules.huber and work.restarts)  # a new warm-up needs room
        if not passes:
            break
        state.position += 1.0
        if holds_rows(rules, state):
            state.ring.held = min(state.ring.held + 1, rules.most_rows)
    for index in range(noted - 1, -1, -1):
        state, note = state_at(rules, states, _slot_at(slots, index)), undo + UNDO_SIZE * index
        state.clock, state.clock_low, state.skipped = note[0], note[1], note[2]
        if holds_rows(rules, state):
            state.ring.held = note[3]
        state.position = note[4]
        if rules.timed:
            copy(state.guard.values, note + _OWN_NOTES)
    work.restarts = 0.0
    return int(passes)


@driver()
def feed_rows(table: Buffers, batch: Span, slots: Indexes, first: int, stop: int) -> int:
    """Feed rows one by one, each to its entry in `slots` or, if that is empty, to slot 0.

    Returns the row that was refused, or `stop`.
    """
    rules, states, work = open_table(table)
    job = job_at(rules, batch, 0)
    keyed, remembered = array_length(slots) > 0, work.remembers
    if rules.inference:
        work.solved = 0  # a solution that is at hand has no error bars
    for index in range(first, stop):
        slot = _slot_at(slots, index)
        if keyed:
            _prefetch_state(state_at(rules, states, index_at(slots, min(index + 12, stop - 1))))
        work.remembers = index == job.rows - 1 and not keyed  # leave the fit ready to be read
        load_row(rules, job, index, work.row)
        if not step(rules, table, job, index, state_at(rules, states, slot), slot, work):
            stop = index
            break
    if stop < job.rows:
        work.remembers = remembered
    return stop
