"""Run a batch through a table by the fastest route that applies.

The row pipeline defines the result. Block summaries and lanes are accelerators beside it:
they leave it the first and last rows, and whatever else they cannot vouch for.
"""

import bisect
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from streamlsq.engine.accelerators import (
    BLOCK_SPEEDUP,
    absorb,
    scan,
    shortest_block,
    stretches,
    summarise,
    summarise_by_key,
)
from streamlsq.engine.faults import refusal
from streamlsq.engine.jobs import Job, jobs_of
from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.table import FIRST_SLOT, NO_SLOTS, NOTHING, Table
from streamlsq.inputs.batch import Batch
from streamlsq.inputs.cells import Cell
from streamlsq.inputs.row import Row
from streamlsq.kernels.batch.row_by_row import check_rows, feed_rows
from streamlsq.kernels.batch.scan import LANES
from streamlsq.kernels.calls.one_row import feed_one
from streamlsq.kernels.stages.admission import NO_ROOM
from streamlsq.kernels.whole_states import advance_clocks
from streamlsq.threads import get_threads, run_all

# In nanoseconds of `Plan.row_cost`.
_BETWEEN_INTERRUPTS = 5e7
_WORTH_ACCELERATING = 1e5

_BLOCK_ROWS = 8192
_STRETCH_ROWS = 8192
_ROUND_VALUES = 2**24  # threads wait for each other twice a round
_WIDEST_IN_LANES = 300
_KEYED_RUN_ROWS = 2**17
_KEYED_ROWS = 2**16  # rings get room for this many rows at a time


def feed(
    table: Table, batch: Batch, outputs: Mapping[str, Floats], slots: Slots = NO_SLOTS
) -> None:
    """Feed each row to its slot, or all to slot 0. After an error the table is spoilt."""
    plan = table.plan
    for job in jobs_of(plan, batch, outputs):
        try:
            if len(slots):
                _feed_keyed(table, job, slots[job.start :])
            elif not _can_accelerate(plan, job):
                _feed_rows(table, job, 0, job.rows)
            elif plan.spec.windowed:
                _feed_window(table, job)
            else:
                _feed_growing(table, job)
        except BaseException:
            job.cancel()
            raise


def feeds_in_place(plan: Plan, batch: Batch, ring_rows: float) -> bool:
    """Whether copying the rings, so as to undo a batch, would cost more than the batch."""
    brief = batch.rows <= _KEYED_ROWS and batch.rows * plan.row_cost <= _BETWEEN_INTERRUPTS
    return brief and ring_rows > 8 * batch.rows + 1024


def feed_in_place(
    table: Table,
    batch: Batch,
    outputs: Mapping[str, Floats],
    slots: Slots,
    commit: Callable[[], None],
) -> None:
    """Feed a brief batch to rings that have room and that others still use, then `commit`."""
    job = Job(table.plan, batch, outputs, 0, batch.rows)
    trial = table.sharing_rows(table.states.copy())
    reached = check_rows[table.plan.spec](trial.buffers, job.values, slots, 0, job.rows)
    if reached < job.rows:
        raise refusal(trial, slots[reached] if len(slots) else 0, reached)
    kernel = feed_rows[job.spec]
    try:
        kernel(table.buffers, job.values, slots, 0, job.rows)
    finally:  # the rings have changed, so not even Ctrl-C may part the states from them
        commit()


def stage(table: Table, row: Row) -> None:
    """Write a row to the table's scratch space."""
    at, work = table.plan.work, table.work
    highs, lows, _ = zip(*row.cells, strict=True)
    work[at["row"].start : at["row.low"].stop] = (row.weight, 0.0, *row.time[:2], *highs, *lows)


def feed_row(table: Table, slot: int, row: Row) -> float:
    """Feed one row in place, and return its forecast error. A refused row changes nothing."""
    kernel = feed_one[table.plan.spec]
    while True:
        stage(table, row)
        buffers = table.buffers
        if kernel(buffers, slot, buffers, None, None, None):
            return float(table.work[table.plan.work["error"]])
        if table.work[table.plan.work["fault"]] != NO_ROOM:
            raise refusal(table, slot, None)
        table.reserve(FIRST_SLOT + slot, 1)


def advance(table: Table, time: Cell) -> None:
    table.work[table.plan.work["row.time"]], table.work[table.plan.work["row.time_low"]] = time[:2]
    advance_clocks[table.plan.spec](table.buffers, len(table.states))


def _feed_rows(table: Table, job: Job, first: int, stop: int, slots: Slots = NO_SLOTS) -> None:
    kernel, plan = feed_rows[job.spec], table.plan
    reserves = len(slots) > 0 and plan.spec.has_ring
    length = min(int(_BETWEEN_INTERRUPTS / job.cost) + 1, _KEYED_ROWS if reserves else stop)
    while first < stop and not job.is_cancelled:
        end = min(first + length, stop)
        if reserves:
            table.reserve(*np.unique(slots[first:end], return_counts=True))
        call = partial(kernel, table.buffers, job.values, slots, first, end)
        first = run_all([call], plan.longest_step)[0] if plan.spec.has_ring else call()
        if first == end:
            continue
        if table.work[plan.work["fault"]] != NO_ROOM:
            raise refusal(table, slots[first] if len(slots) else 0, job.start + first)
        table.reserve(FIRST_SLOT, 1 if np.isinf(plan.most_rows) else stop - first)


def _feed_keyed(table: Table, job: Job, slots: Slots) -> None:
    """Fit runs of rows apart, on the thread pool, where a cheap merge is all that it takes."""
    plan, keys = table.plan, len(table.states)
    runs = max(job.rows // max(_KEYED_RUN_ROWS, 96 * plan.m * keys) // 2 * 2, 2)
    is_short = job.rows < max(_KEYED_RUN_ROWS, 48 * plan.m * keys)
    if is_short or job.outputs or plan.spec.has_ring or plan.options.timed:
        _feed_rows(table, job, 0, job.rows, slots)
        return

    def fit_run(run: int) -> Table:
        first, stop = job.rows * run // runs, job.rows * (run + 1) // runs
        if (part := summarise_by_key(plan, job, slots, keys, first, stop)) is None:
            _feed_rows(part := Table.empty(plan, keys), job, first, stop, slots)
        return part

    for first in range(0, runs, get_threads()):
        calls = [partial(fit_run, run) for run in range(first, min(first + get_threads(), runs))]
        for part in run_all(calls, job.rows / runs * job.cost):
            table.add(np.arange(keys), part)


def _can_accelerate(plan: Plan, job: Job) -> bool:
    if plan.spec.huber or plan.spec.diagnostics or job.rows * job.cost < _WORTH_ACCELERATING:
        return False
    if job.outputs:
        return plan.m <= _WIDEST_IN_LANES and job.rows > (LANES + 1) * shortest_block(plan)
    return job.rows > 2 * shortest_block(plan)


def _head(plan: Plan, job: Job) -> int:
    """The rows before the first block. Lanes are quickest once the fit has its full rank."""
    return 2 * plan.m + 8 if job.outputs else 1


def _blocks(plan: Plan, job: Job, window: int = 0) -> tuple[int, int]:
    """How many blocks lie between the head and the last row, and their length."""
    rows = job.rows - _head(plan, job) - 1
    if job.outputs:
        return stretches(plan, rows, max(_STRETCH_ROWS, 32 * plan.m, 4 * window))
    count = -(-rows // max(_BLOCK_ROWS, 16 * plan.m))
    return count, rows // count


def _feed_growing(table: Table, job: Job) -> None:
    plan = table.plan
    count, length = _blocks(plan, job)
    if job.outputs:
        least, wanted = LANES * get_threads(), _ROUND_VALUES // (plan.m * length)
    else:
        least, wanted = get_threads(), int(_BETWEEN_INTERRUPTS * BLOCK_SPEEDUP / job.cost / length)
    per_round = least * max(wanted // least, 1)
    head = _head(plan, job)
    _feed_rows(table, job, 0, head)
    for done in range(0, count, per_round):
        first, blocks = head + done * length, min(per_round, count - done)
        summaries = summarise(plan, job, first, length, blocks)
        seeds = np.empty((blocks, plan.state_size)) if job.outputs else NOTHING
        block = 0
        while (block := absorb(table, summaries, seeds, block)) < blocks:
            _feed_rows(table, job, first + block * length, first + (block + 1) * length)
            block += 1
        if job.outputs:
            scan(plan, plan.rules, job, seeds, first, length)
    _feed_rows(table, job, head + count * length, job.rows)


def _rows_within(plan: Plan, job: Job, row: int, direction: int) -> int:
    """At least as many rows as a window spans, forwards or backwards from `row`."""
    if isinstance(plan.options.window, int):
        return plan.options.window + 1
    time = job.rough_time(row)
    edge = time + direction * (plan.span + 1 + 1e-15 * (abs(time) + plan.span))
    return abs(bisect.bisect(range(job.rows), edge, key=job.rough_time) - row) + 1


def _feed_window(table: Table, job: Job) -> None:
    """Only the last window's rows decide the state, so the rest are merely checked. Lanes find
    a window's rows in the batch, which makes them right once earlier rows have all left."""
    plan, base = table.plan, table.value("position")
    window = _rows_within(plan, job, 0, 1)
    head = _head(plan, job)
    turnover = max(window, head) if table.value("ring.held") else head
    if 2 * (turnover if job.outputs else window) > job.rows:
        _feed_rows(table, job, 0, job.rows)
        return
    _feed_rows(table, job, 0, head)
    count, length = _blocks(plan, job, window)
    stop, passed = head + count * length, Table(plan, table.states.copy())
    seeds = np.empty((count, plan.state_size)) if job.outputs else NOTHING
    done = absorb(passed, summarise(plan, job, head, length, count), seeds, 0) == count
    if done and job.outputs:
        seeds[:, plan.state["position"]] -= base
        rules = plan.rules.copy()
        plan.set_rule(rules, "min_position", plan.min_position - base)
        done = scan(plan, rules, job, seeds, head, length)
    if not done:
        _feed_rows(table, job, head, job.rows)
        return
    resume = turnover if job.outputs else head
    _feed_rows(table, job, head, resume)
    if (last_window := stop - _rows_within(plan, job, stop - 1, -1)) > resume:
        resume = last_window
        for name in ("tally", "window", "ring.held"):
            table.field(name)[:] = 0
        table.field("position")[:], table.field("clock")[:] = base + resume, np.nan
    _feed_rows(table, job.without_outputs(), resume, stop)
    for name in ("skipped", "weighted", "log_weight"):
        table.field(name)[:] = passed.field(name)
    table.work[plan.work["solved"]] = 0
    _feed_rows(table, job, stop, job.rows)
