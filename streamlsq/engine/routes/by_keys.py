"""Interleaved rows of many keys, as runs that are fitted apart on the thread pool and merged."""

from functools import partial

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, aligned, cancel_each
from streamlsq.engine.plan import Plan
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import Table
from streamlsq.kernels.batch.gram import gram_side
from streamlsq.kernels.batch.key_sums import KEY_SUMS, summarise_keys
from streamlsq.kernels.stages.abilities import Can
from streamlsq.thread_count import get_threads
from streamlsq.threads import run_all


def summarise_by_key(plan: Plan, job: Job, keys: int) -> Table | None:
    """Each key's fit of these rows alone, or None where only the row pipeline will do."""
    if Can.SUM_BY_KEY not in plan.abilities or job.is_weighted:
        return None
    part, kernel = Table.empty(plan, keys), summarise_keys[plan.spec]
    sums = aligned(keys * KEY_SUMS.size(plan.shape))
    scratch = (sums, np.zeros(gram_side(plan.m) ** 2), np.zeros(keys // 64 + 1))
    return part if kernel(part.buffers, job.values, job.slots, scratch, 0, job.rows) else None


def _fit_apart(plan: Plan, job: Job, keys: int) -> Table:
    if (part := summarise_by_key(plan, job, keys)) is None:
        run_pipeline(part := Table.empty(plan, keys), job, 0, job.rows)
    return part


class ByKeys(Route):
    """A run reads its own rows alone, and needs nothing of them.

    Its co-moments serve where the rows are unweighted and well enough conditioned, and none
    is refused. Any other run goes through the pipeline.
    """

    needs = Can.REGROUP

    def applies(self, plan: Plan, job: Job) -> bool:
        return len(job.slots) >= sizes.KEYED_RUN_ROWS and not job.outputs

    def run(self, table: Table, job: Job) -> None:
        plan, keys, threads = table.plan, len(table.states), get_threads()
        least = sizes.ROWS_PER_KEYED_TERM * plan.m * keys
        if job.rows < least:
            run_pipeline(table, job, 0, job.rows)
            return
        count = max(job.rows // max(sizes.KEYED_RUN_ROWS, 2 * least) // 2 * 2, 2)
        for first in range(0, count, threads):
            runs = [
                job.part(job.rows * run // count, job.rows * (run + 1) // count)
                for run in range(first, min(first + threads, count))
            ]
            calls = [partial(_fit_apart, plan, run, keys) for run in runs]
            for part in run_all(calls, runs[0].rows * job.cost, partial(cancel_each, runs)):
                table.add(np.arange(keys, dtype=np.int64), part)
