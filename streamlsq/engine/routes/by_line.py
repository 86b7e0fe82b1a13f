"""A line over many rows, in stretches that each go through blocks of eight rows at a time."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, cancel_each
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.routes.by_blocks import Cut, feed_blocks, longest_block, shortest_block
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import FIRST_SLOT, NO_SLOTS, Table
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.in_place import KIT, feed_by_line
from streamlsq.kernels.batch.row_by_row import feed_rows
from streamlsq.kernels.line.advance import advance_line
from streamlsq.kernels.stages.abilities import Can
from streamlsq.threads import run_all, shares


def suits_a_line(plan: Plan, job: Job) -> bool:
    return plan.runs_as_line and not (job.spec.inference or len(job.slots))


def described_kit(plan: Plan, kernels: Mapping[str, int]) -> Floats:
    values = {
        "least_line_rows": sizes.LEAST_LINE_ROWS,
        "shortest_block": shortest_block(plan),
        "longest_block": longest_block(plan),
        **kernels,
    }
    return np.array([values.get(name, 0) for name in KIT.kinds], np.int64).view(np.float64)


class _Stretch(NamedTuple):
    """A table that has had a job's rows before `first`, and is to have the rest."""

    table: Table
    job: Job
    first: int


def _feeder(plan: Plan) -> Callable[[Table, Job, int, int], int]:
    """A call that feeds some rows, and stops early where the pipeline gets too many of them."""
    kernels = {
        "feed_rows": feed_rows.address(plan.spec),
        "advance_line": advance_line.address(plan.spec),
    }
    kernel, kit = feed_by_line[Spec()], described_kit(plan, kernels)

    def feed(table: Table, job: Job, first: int, stop: int) -> int:
        budget = (stop - first) // 8 + 4 * sizes.LEAST_LINE_ROWS
        return int(kernel(table.buffers, job.values, NO_SLOTS, kit, first, stop, budget))

    return feed


def _seeded_stretches(table: Table, job: Job, count: int) -> list[_Stretch]:
    """`table` goes on to the last stretch, by summaries of the others."""
    plan, length = table.plan, (job.rows - 1) // count
    blocks = -(-length // longest_block(plan))
    cut = Cut(1, (count - 1) * blocks, length // blocks)
    stretches = [_Stretch(table.copy(), job.part(0, 1 + blocks * cut.length), 0)]
    run_pipeline(table, job, 0, 1)
    seeds = np.empty((cut.blocks, plan.state_size))
    feed_blocks(table, job, cut, seeds)
    for block in range(blocks, cut.blocks, blocks):
        first = cut.first + block * cut.length
        part = job.part(first, first + blocks * cut.length)
        stretches.append(_Stretch(Table(plan, seeds[block : block + 1]), part, 0))
    return [*stretches, _Stretch(table, job.part(cut.stop, job.rows), 0)]


def _window_stretches(table: Table, job: Job, count: int) -> list[_Stretch]:
    """Each but the first starts empty, a window early."""
    plan, window = table.plan, int(table.plan.span)
    edges = [job.rows * index // count for index in range(count + 1)]
    stretches = [_Stretch(table, job.part(0, edges[1]), 0)]
    for first, stop in itertools.pairwise(edges[1:]):
        own = Table.empty(plan)
        own.field("position")[:] = table.value("position") + first - window
        own.allot(window)
        stretches.append(_Stretch(own, job.part(first - window, stop), window))
    return stretches


_COUNTED = ("skipped", "log_weight", "weighted")


def _join_windows(table: Table, stretches: list[_Stretch]) -> None:
    """Make `table` the last stretch's, with the counts of them all."""
    at = [table.plan.state[name] for name in _COUNTED]
    totals = np.sum([stretch.table.states[0, at] for stretch in stretches], axis=0)
    observed = [stretch.table for stretch in stretches if stretch.table.value("tally.count")]
    latest_x = (observed or [table])[-1].value("latest_x")
    table.take_over(stretches[-1].table)
    table.states[0, at] = *totals[:2], min(totals[2], 1)
    table.field("latest_x")[:] = latest_x


class ByLine(Route):
    """A block reads its own rows and, for a window, those that leave during it.

    It needs them punctual, none refused, and sums that hardly cancel. The pipeline takes other
    rows, and where those are many, the rest of the stretch goes by another route.
    """

    needs, is_light = Can.RUN_AS_LINE, True

    def __init__(self, others: Callable[[Table, Job], None]) -> None:
        self._others = others

    def applies(self, plan: Plan, job: Job) -> bool:
        if not suits_a_line(plan, job) or job.rows < 16 * sizes.LEAST_LINE_ROWS:
            return False
        if plan.spec.windowed and plan.options.timed:  # there only the ring knows what leaves
            return job.rows <= sizes.BRIEF_TIMED_ROWS
        # With no results to write, other routes need less of each row.
        return bool(job.outputs) or job.rows <= max(
            sizes.BRIEF_LINE_ROWS, 2 * plan.span if plan.spec.windowed else 0
        )

    def run(self, table: Table, job: Job) -> None:
        plan = table.plan
        length = max(sizes.LINE_STRETCH_ROWS, 16 * plan.span if plan.spec.windowed else 0)
        count = (
            1
            if plan.spec.windowed and plan.options.timed
            else 2 * int(job.rows / length / 2 + 0.75)
        )
        if plan.spec.windowed:
            table.reserve(FIRST_SLOT, job.rows)
        if count <= 1:
            stretches = [_Stretch(table, job, 0)]
        else:
            stretches = (_window_stretches if plan.spec.windowed else _seeded_stretches)(
                table, job, count
            )
        self._feed(stretches)
        if plan.spec.windowed and count > 1:
            _join_windows(table, stretches)

    def _feed(self, stretches: list[_Stretch]) -> None:
        feed = _feeder(stretches[0].table.plan)
        early = [
            job.part(0, job.rows, silent=True) if first else job for _, job, first in stretches
        ]

        def run(indexes: range) -> list[int]:
            reached = []
            for index in indexes:
                table, job, first = stretches[index]
                row = feed(table, early[index], 0, first) if first else 0
                if first and row == first:
                    _forget_counts(table)
                reached.append(feed(table, job, row, job.rows) if row == first else -1 - row)
            return reached

        jobs = [job for _, job, _ in stretches]
        cost = 2.0 * sum(job.rows for job in jobs)
        calls = [partial(run, part) for part in shares(len(stretches), cost)]
        reached = itertools.chain(*run_all(calls, cost, partial(cancel_each, jobs + early)))
        for (table, job, first), silent, row in zip(stretches, early, reached, strict=True):
            if row < 0:
                run_pipeline(table, silent, -1 - row, first)
                _forget_counts(table)
            if (start := max(row, first)) < job.rows:
                self._others(table, job.part(start, job.rows))


def _forget_counts(table: Table) -> None:
    """Of the rows that only filled a stretch's first window."""
    for name in _COUNTED:
        table.field(name)[:] = 0
