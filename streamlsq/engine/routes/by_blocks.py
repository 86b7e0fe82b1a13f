"""A growing or decaying fit of many rows, as a sum of block summaries."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, aligned
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.rings import NOTHING
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import Table
from streamlsq.kernels.batch.blocks import SUMMARY, add_summaries, summarise_blocks
from streamlsq.kernels.batch.gram import COLUMN_STRIPS, STRIP, gram_side
from streamlsq.kernels.batch.tiles import WIDE
from streamlsq.kernels.stages.abilities import Can
from streamlsq.kernels.state import SPACED_ROWS
from streamlsq.thread_count import get_threads
from streamlsq.threads import run_all, shares


def shortest_block(plan: Plan) -> int:
    return sizes.SHORTEST_BLOCK + 4 * plan.m


def leading_rows(plan: Plan) -> int:
    """That a job's first block may look back on."""
    return SPACED_ROWS + 3 if plan.spec.ar1 else 1


def least_block_rows(plan: Plan) -> int:
    """For a batch that one kernel feeds, where a block costs no Python."""
    return 23 + 3 * plan.m + leading_rows(plan)


def longest_block(plan: Plan) -> int:
    return max(sizes.BLOCK_ROWS, 16 * plan.m)


def block_scratch(plan: Plan) -> tuple[Floats, ...]:
    side = gram_side(plan.m)
    gram = 0 if plan.spec.windowed else side * side
    wide, tile = (
        aligned(WIDE.size(plan.shape) * STRIP),
        aligned((side * COLUMN_STRIPS + STRIP) * STRIP),
    )
    return wide, tile, np.zeros(gram), np.zeros(gram * plan.spec.decays)


class Cut(NamedTuple):
    """Blocks of equal length that follow a job's first rows, and stop short of its last."""

    first: int
    blocks: int
    length: int

    @property
    def stop(self) -> int:
        return self.first + self.blocks * self.length

    def rounds(self, most: int) -> Iterator["Cut"]:
        for done in range(0, self.blocks, most):
            yield Cut(self.first + done * self.length, min(most, self.blocks - done), self.length)


def cut_into_blocks(plan: Plan, job: Job) -> Cut:
    rows = job.rows - leading_rows(plan) - 1
    count = -(-rows // longest_block(plan))
    return Cut(leading_rows(plan), count, rows // count)


def summarise(plan: Plan, job: Job, cut: Cut) -> Floats:
    summaries = np.zeros((cut.blocks, SUMMARY.size(plan.shape)))
    kernel = summarise_blocks[plan.spec]

    def run(blocks: range) -> None:
        scratch, buffers = block_scratch(plan), (plan.rules, NOTHING, np.zeros(plan.work_size))
        out = summaries[blocks.start : blocks.stop].ravel()
        kernel(buffers, job.values, scratch, out, cut.first + blocks.start * cut.length, cut.length)

    cost = cut.blocks * cut.length * plan.row_cost / sizes.BLOCK_SPEEDUP
    job.run_all([partial(run, blocks) for blocks in shares(cut.blocks, cost)], cost)
    return summaries


def absorb(table: Table, summaries: Floats, seeds: Floats, first: int) -> int:
    """Add summaries from `first` on, noting the state before each. Returns where it stopped."""
    plan, stop = table.plan, len(summaries)
    kernel = add_summaries[plan.spec]
    call = partial(kernel, table.buffers, summaries.ravel(), seeds.ravel(), first, stop)
    return int(run_all([call], (stop - first) * plan.m * plan.row_cost)[0])


def feed_blocks(table: Table, job: Job, cut: Cut, seeds: Floats = NOTHING) -> None:
    """Add each block by its summary or, where that will not do, by its rows."""
    summaries, block = summarise(table.plan, job, cut), 0
    while (block := absorb(table, summaries, seeds, block)) < cut.blocks:
        first = cut.first + block * cut.length
        run_pipeline(table, job, first, first + cut.length)
        block += 1


class ByBlocks(Route):
    """A block's summary reads its own rows, and the times of the rows just before.

    It needs them to be well enough conditioned, and none to be refused or, by the clock as it
    then stands, late or too far ahead. Any other block goes through the pipeline.
    """

    needs = Can.SUMMARISE

    def applies(self, plan: Plan, job: Job) -> bool:
        is_plain = not (len(job.slots) or job.outputs or plan.spec.windowed)
        return is_plain and job.rows > 2 * shortest_block(plan)

    def run(self, table: Table, job: Job) -> None:
        whole, threads = cut_into_blocks(table.plan, job), get_threads()
        wanted = int(sizes.BETWEEN_INTERRUPTS * sizes.BLOCK_SPEEDUP / job.cost / whole.length)
        run_pipeline(table, job, 0, whole.first)
        for cut in whole.rounds(threads * max(wanted // threads, 1)):
            feed_blocks(table, job, cut)
        run_pipeline(table, job, whole.stop, job.rows)
