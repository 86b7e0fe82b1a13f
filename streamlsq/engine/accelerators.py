"""Run block summaries and vector lanes over a job, on the thread pool."""

from functools import partial

import numpy as np

from streamlsq.engine.jobs import Job
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.table import NOTHING, Table
from streamlsq.engine.threads import run_all, shares
from streamlsq.kernels.blocks import SUMMARY, summarise_blocks
from streamlsq.kernels.gram import COLUMN_STRIPS, STRIP, gram_side
from streamlsq.kernels.merge import add_summaries
from streamlsq.kernels.scan import LANES, scan_stretches
from streamlsq.kernels.tiles import WIDE

# Over the row pipeline, roughly.
BLOCK_SPEEDUP, _LANE_SPEEDUP = 12, 4


def shortest_block(plan: Plan) -> int:
    """Below this a block's O(m³) overhead outweighs its gain."""
    return 64 + 4 * plan.m


def stretches(plan: Plan, rows: int, wanted: int) -> tuple[int, int]:
    """How many stretches to cut `rows` into, in whole groups of lanes, and their length."""
    groups = -(-rows // (LANES * wanted))
    if rows >= 2 * LANES * shortest_block(plan):
        groups += groups % 2
    length = rows // (groups * LANES)
    if length % 32 == 0:  # lanes a multiple of a page apart would share cache sets
        length -= 1
    return groups * LANES, length


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    padded = np.zeros(size + 8)
    return padded[-padded.ctypes.data % 64 // 8 :][:size]


def summarise(plan: Plan, job: Job, first: int, length: int, count: int) -> Floats:
    """The summaries of `count` blocks from row `first`."""
    summaries = np.zeros((count, SUMMARY.size(plan.shape)))
    kernel, side = summarise_blocks[plan.spec], gram_side(plan.m)
    gram = 0 if plan.spec.windowed else side * side

    def run(blocks: range) -> None:
        wide, tile = aligned(WIDE.size(plan.shape) * STRIP), aligned(side * COLUMN_STRIPS * STRIP)
        scratch = (wide, tile, np.zeros(gram), np.zeros(gram * plan.spec.decays))
        buffers = (plan.rules, NOTHING, np.zeros(plan.work_size))
        out = summaries[blocks.start : blocks.stop].ravel()
        kernel(buffers, job.values, scratch, out, first + blocks.start * length, length)

    cost = count * length * plan.row_cost / BLOCK_SPEEDUP
    run_all([partial(run, blocks) for blocks in shares(count, cost)], cost)
    return summaries


def absorb(table: Table, summaries: Floats, seeds: Floats, first: int) -> int:
    """Add summaries from `first` on, noting the state before each. Returns where it stopped."""
    plan, stop = table.plan, len(summaries)
    kernel = add_summaries[plan.spec]
    call = partial(kernel, table.buffers, summaries.ravel(), seeds.ravel(), first, stop)
    return int(run_all([call], (stop - first) * plan.m * plan.row_cost)[0])


def scan(plan: Plan, rules: Floats, job: Job, seeds: Floats, first: int, length: int) -> bool:
    """Emit results for a stretch per seed. Returns whether that was done in full."""
    kernel = scan_stretches[job.spec._replace(lanes=True)]

    def run(groups: range) -> bool:
        buffers = (rules, aligned(plan.state_size * LANES), aligned(plan.work_size * LANES))
        own = seeds[groups.start * LANES : groups.stop * LANES].ravel()
        return bool(kernel(buffers, job.values, own, first + groups.start * LANES * length, length))

    cost = len(seeds) * length * job.cost / _LANE_SPEEDUP
    return all(run_all([partial(run, part) for part in shares(len(seeds) // LANES, cost)], cost))
