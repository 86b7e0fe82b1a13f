"""A window over many rows. Only the last of them decide its state, so the rest are only checked."""

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job
from streamlsq.engine.plan import Plan
from streamlsq.engine.rings import NOTHING
from streamlsq.engine.routes.by_blocks import absorb, cut_into_blocks, shortest_block, summarise
from streamlsq.engine.routes.by_lanes import cut_into_stretches, fills_the_lanes, scan
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import Table
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.order import count_punctual, count_within_span
from streamlsq.kernels.stages.abilities import Can

_SPACING_ROWS = 256  # before the last window, by which its first rows are paired or cut


def _punctual_rows(table: Table, job: Job) -> int:
    if not table.plan.options.timed:
        return job.rows
    return int(count_punctual[table.plan.spec](table.buffers, job.values, np.zeros(STRIP)))


def _rows_in_window(table: Table, job: Job, row: int, direction: int) -> int:
    """How many rows a window spans, forwards or backwards from `row`."""
    if isinstance(window := table.plan.options.window, int):
        return window
    return int(count_within_span[table.plan.spec](table.buffers, job.values, row, direction))


def _is_long(plan: Plan, job: Job, rows: int) -> bool:
    if rows * job.cost < sizes.WORTH_ACCELERATING:
        return False
    return fills_the_lanes(plan, rows) if job.outputs else rows > 2 * shortest_block(plan)


def _feed_punctual(table: Table, job: Job) -> None:
    plan, base = table.plan, table.value("position")
    window = _rows_in_window(table, job, 0, 1)
    cut = cut_into_stretches(plan, job, 4 * window) if job.outputs else cut_into_blocks(plan, job)
    # Lanes know nothing of the rows held before the job, so they are right once those have left.
    turnover = max(window, cut.first) if table.value("ring.held") else cut.first
    if 2 * (turnover if job.outputs else window) > job.rows:
        run_pipeline(table, job, 0, job.rows)
        return
    run_pipeline(table, job, 0, cut.first)
    passed = Table(plan, table.states.copy())
    seeds = np.empty((cut.blocks, plan.state_size)) if job.outputs else NOTHING
    done = absorb(passed, summarise(plan, job, cut), seeds, 0) == cut.blocks
    if done and job.outputs:
        seeds[:, plan.state["position"]] -= base
        rules = plan.rules.copy()
        plan.set_rule(rules, "min_position", plan.min_position - base)
        done = scan(plan, rules, job, seeds, cut)
    if not done:
        run_pipeline(table, job, cut.first, job.rows)
        return
    resume = turnover if job.outputs else cut.first
    run_pipeline(table, job, cut.first, resume)
    last_window = cut.stop - _rows_in_window(table, job, cut.stop - 1, -1)
    last_window -= _SPACING_ROWS * plan.spec.ar1
    if last_window > resume:
        resume = last_window
        for name in ("tally", "window", "ring.held", *["spacing"] * plan.spec.ar1):
            table.field(name)[:] = 0
        table.field("position")[:], table.field("clock")[:] = base + resume, np.nan
    run_pipeline(table, job.part(0, job.rows, silent=True), resume, cut.stop)
    for name in ("skipped", "weighted", "log_weight", *["guard"] * plan.options.timed):
        table.field(name)[:] = passed.field(name)
    table.work[plan.work["solved"]] = 0
    run_pipeline(table, job, cut.stop, job.rows)


class ByWindow(Route):
    """A lane finds its window in the input, so it reads rows far before its own stretch.

    It needs every row from the first on to be punctual: to move the clock to its own time. So
    it takes one run of such rows at a time, and the pipeline takes what lies between them.
    """

    needs = Can.SUMMARISE

    def applies(self, plan: Plan, job: Job) -> bool:
        if job.outputs and Can.RUN_IN_LANES not in plan.abilities:
            return False
        return plan.spec.windowed and not len(job.slots) and _is_long(plan, job, job.rows)

    def run(self, table: Table, job: Job) -> None:
        done, patience = 0, 1
        while done < job.rows:
            rest = job.part(done, job.rows)
            rows = _punctual_rows(table, rest)
            if _is_long(table.plan, rest, rows):
                _feed_punctual(table, rest.part(0, rows))
                patience = 1
            else:  # ask less and less often, where the times are in disorder throughout
                rows = min(rows + patience, rest.rows)
                run_pipeline(table, rest, 0, rows)
                patience = min(4 * patience, sizes.BLOCK_ROWS)
            done += rows
