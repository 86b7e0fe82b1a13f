"""Results at every row of a growing or decaying fit, from stretches that run in vector lanes."""

from functools import partial

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, aligned
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.routes.by_blocks import Cut, feed_blocks, shortest_block
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import Table
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.scan import LANES, scan_stretches
from streamlsq.kernels.stages.abilities import Can
from streamlsq.thread_count import get_threads
from streamlsq.threads import shares


def fills_the_lanes(plan: Plan, rows: int) -> bool:
    return plan.m <= sizes.WIDEST_IN_LANES and rows > (LANES + 1) * shortest_block(plan)


def cut_into_stretches(plan: Plan, job: Job, least: int = 0) -> Cut:
    """Whole groups of lanes. They are quickest once the fit has its full rank."""
    first = 2 * plan.m + 8
    rows = job.rows - first - 1
    groups = -(-rows // (LANES * max(sizes.STRETCH_ROWS, 32 * plan.m, least)))
    if rows >= 2 * LANES * shortest_block(plan):
        groups += groups % 2
    length = rows // (groups * LANES)
    # Lanes a multiple of a page apart would share cache sets.
    return Cut(first, groups * LANES, length - (length % 32 == 0))


def lane_specs(plan: Plan, spec: Spec, *, is_weighted: bool) -> tuple[Spec, Spec]:
    """The kernel to try first, and the one that takes any rows."""
    full = spec._replace(lanes=True)
    # A lean kernel finds a missing x by its effect on the terms, so there must be some.
    can_be_lean = Can.RUN_LEAN in plan.abilities and plan.m > 1
    usual = full._replace(lean=can_be_lean and not (full.inference or is_weighted))
    if usual.lean and plan.m <= sizes.WIDEST_UNROLLED:
        usual = usual._replace(width=plan.m)
    return usual, full


def scan(plan: Plan, rules: Floats, job: Job, seeds: Floats, cut: Cut) -> bool:
    """Emit results for a stretch per seed. Returns whether that was done in full."""
    usual, full = lane_specs(plan, job.spec, is_weighted=job.is_weighted)

    def run(groups: range) -> bool:
        buffers = (rules, aligned(plan.state_size * LANES), aligned(plan.work_size * LANES))

        def attempt(spec: Spec, start: int, stop: int) -> int:
            own = seeds[start * LANES : stop * LANES].ravel()
            row = cut.first + start * LANES * cut.length
            return start + int(scan_stretches[spec](buffers, job.values, own, row, cut.length))

        group = groups.start
        while (group := attempt(usual, group, groups.stop)) < groups.stop:
            if usual == full or job.is_cancelled or attempt(full, group, group + 1) == group:
                return False
            group += 1
        return True

    scan_stretches[usual]  # compiled here, where Ctrl-C need not wait for it
    cost = cut.blocks * cut.length * job.cost / sizes.LANE_SPEEDUP
    parts = shares(cut.blocks // LANES, cost)
    return all(job.run_all([partial(run, part) for part in parts], cost))


class ByLanes(Route):
    """A lane reads its own stretch, starting from the state that `ByBlocks` finds before it.

    It needs only that no row is refused, which finding those states has shown.
    """

    needs = Can.RUN_IN_LANES

    def applies(self, plan: Plan, job: Job) -> bool:
        is_plain = not (len(job.slots) or plan.spec.windowed)
        return is_plain and bool(job.outputs) and fills_the_lanes(plan, job.rows)

    def run(self, table: Table, job: Job) -> None:
        plan, least = table.plan, LANES * get_threads()
        whole = cut_into_stretches(plan, job)
        wanted = sizes.ROUND_VALUES // (plan.m * whole.length)
        run_pipeline(table, job, 0, whole.first)
        for cut in whole.rounds(least * max(wanted // least, 1)):
            seeds = np.empty((cut.blocks, plan.state_size))
            feed_blocks(table, job, cut, seeds)
            scan(plan, plan.rules, job, seeds, cut)
        run_pipeline(table, job, whole.stop, job.rows)
