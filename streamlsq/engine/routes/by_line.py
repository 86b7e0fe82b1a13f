"""A line over many rows, in stretches that each go through blocks of eight rows at a time."""

import itertools
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, cancel_each
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.routes.by_blocks import leading_rows, least_block_rows, longest_block
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import FIRST_SLOT, NO_SLOTS, Table
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.in_place import KIT, feed_by_line
from streamlsq.kernels.batch.row_by_row import feed_rows
from streamlsq.kernels.fields import OUTPUTS
from streamlsq.kernels.line.advance import advance_line
from streamlsq.kernels.stages.abilities import Can
from streamlsq.thread_count import get_threads
from streamlsq.threads import run_all, shares

_Others: TypeAlias = Callable[[Table, Job], None]

_ROW_COST = 2.0  # nanoseconds
_SILENT_COST = 0.3  # of a row with no results to write, over one with them
_MOST_THREADS = 4  # each reads all the rows before its share
_COUNTED = ("skipped", "log_weight", "weighted")


def suits_a_line(plan: Plan, job: Job) -> bool:
    is_written = all(OUTPUTS[name].is_for_lines for name in job.outputs)
    return plan.runs_as_line and is_written and not (job.spec.inference or len(job.slots))


def described_kit(plan: Plan, kernels: Mapping[str, int]) -> Floats:
    values = {
        "least_line_rows": sizes.LEAST_LINE_ROWS,
        "least_block_rows": least_block_rows(plan),
        "longest_block": longest_block(plan),
        "leading_rows": leading_rows(plan),
        **kernels,
    }
    return np.array([values.get(name, 0) for name in KIT.kinds], np.int64).view(np.float64)


def _stretch_edges(rows: int, length: float) -> list[int]:
    count = max(2 * int(rows / length / 2 + 0.75), 1)
    return [rows * index // count for index in range(count + 1)]


class _Feeder:
    def __init__(self, plan: Plan) -> None:
        kernels = {"feed_rows": feed_rows, "advance_line": advance_line}
        self._kit = described_kit(plan, {name: k.address(plan.spec) for name, k in kernels.items()})
        self._kernel = feed_by_line[Spec()]

    def __call__(self, table: Table, job: Job, first: int, stop: int) -> int:
        """Feed some rows. It stops at a refused one, or once the pipeline has had too many."""
        budget = (stop - first) // 8 + 4 * sizes.LEAST_LINE_ROWS
        return int(
            self._kernel(table.buffers, job.values, NO_SLOTS, self._kit, first, stop, budget)
        )


def _feed_growing(table: Table, job: Job, others: _Others) -> None:
    """Every thread goes through the rows from the first, but writes results only for its share.

    Going through a row is much quicker than writing its results, and leaves the same bits.
    """
    feed, edges = _Feeder(table.plan), _stretch_edges(job.rows, sizes.LINE_STRETCH_ROWS / 2)
    silent, count = job.part(0, job.rows, silent=True), len(edges) - 1
    threads = min(get_threads(), count, _MOST_THREADS) if job.outputs else 1
    ends = 1 - (1 - _SILENT_COST) ** np.arange(threads + 1)
    shared = itertools.pairwise(np.rint(count * ends / ends[-1]).astype(int).tolist())

    def run(own: Table, loud: int, stop: int) -> int:
        for index, (first, end) in enumerate(itertools.pairwise(edges[: stop + 1])):
            if (reached := feed(own, job if index >= loud else silent, first, end)) < end:
                return reached
        return edges[stop]

    tables = [*(table.copy() for _ in range(threads - 1)), table]
    calls = [partial(run, own, *share) for own, share in zip(tables, shared, strict=True)]
    reached = run_all(calls, job.rows * _ROW_COST, partial(cancel_each, [job, silent]))[-1]
    if reached < job.rows:
        others(table, job.part(reached, job.rows))


class _Stretch(NamedTuple):
    table: Table
    job: Job
    silent: Job  # the same rows, with no results
    early: int  # how many of them only fill the first window


def _forget_counts(table: Table) -> None:
    """Of the rows that only filled a stretch's first window."""
    for name in _COUNTED:
        table.field(name)[:] = 0


def _feed_window(table: Table, job: Job, others: _Others) -> None:
    """Each stretch but the first has a table of its own, which starts empty a window early."""
    plan, feed = table.plan, _Feeder(table.plan)
    length = math.inf if plan.options.timed else max(sizes.LINE_STRETCH_ROWS, 16 * plan.span)
    edges = _stretch_edges(job.rows, length)
    if not table.has_room_for(job.rows):
        table.reserve(FIRST_SLOT, job.rows)
    stretches = [_Stretch(table, job.part(0, edges[1]), job, 0)]
    for first, stop in itertools.pairwise(edges[1:]):
        own, start = Table.empty(plan), first - int(plan.span)
        own.field("position")[:] = table.value("position") + start
        own.allot(first - start)
        silent = job.part(start, stop, silent=True)
        stretches.append(_Stretch(own, job.part(start, stop), silent, first - start))

    def run(index: int) -> int:
        own, loud, silent, early = stretches[index]
        if early:
            if (reached := feed(own, silent, 0, early)) < early:
                return reached
            _forget_counts(own)
        return feed(own, loud, early, loud.rows)

    cost, jobs = job.rows * _ROW_COST, [stretch.job for stretch in stretches]
    calls = [partial(_each_of, run, share) for share in shares(len(stretches), cost)]
    reached = itertools.chain(*run_all(calls, cost, partial(cancel_each, jobs)))
    for (own, loud, silent, early), row in zip(stretches, reached, strict=True):
        if row < early:
            run_pipeline(own, silent, row, early)
            _forget_counts(own)
        if row < loud.rows:
            others(own, loud.part(max(row, early), loud.rows))
    if len(stretches) > 1:
        _join_windows([stretch.table for stretch in stretches])


def _each_of(run: Callable[[int], int], indexes: range) -> list[int]:
    return [run(index) for index in indexes]


def _join_windows(tables: list[Table]) -> None:
    """Make the first table the last, with the counts of them all."""
    table, at = tables[0], [tables[0].plan.state[name] for name in _COUNTED]
    totals = np.sum([own.states[0, at] for own in tables], axis=0)
    table.take_over(tables[-1])
    table.states[0, at] = *totals[:2], min(totals[2], 1)


class ByLine(Route):
    """A block reads its own rows and, for a window, those that leave during it.

    It needs them punctual, none refused, and sums that hardly cancel. The pipeline takes other
    rows, and where those are many, `others` takes the rest.
    """

    needs, is_light = Can.RUN_AS_LINE, True

    def __init__(self, others: _Others) -> None:
        self._others = others

    def applies(self, plan: Plan, job: Job) -> bool:
        if not suits_a_line(plan, job) or job.rows < sizes.LINE_ROUTE_ROWS:
            return False
        if not plan.spec.windowed:  # with no results to write, block summaries use more threads
            return bool(job.outputs) or job.rows <= 2 * sizes.BRIEF_LINE_ROWS
        if plan.options.timed:  # there only the ring knows what leaves
            return job.rows <= sizes.BRIEF_TIMED_ROWS
        return bool(job.outputs) or job.rows <= max(sizes.BRIEF_LINE_ROWS // 4, 2 * plan.span)

    def run(self, table: Table, job: Job) -> None:
        (_feed_window if table.plan.spec.windowed else _feed_growing)(table, job, self._others)
