"""Run block summaries and vector lanes over a job, on the thread pool."""

from functools import partial

import numpy as np

from streamlsq.engine.jobs import Job
from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.table import NOTHING, Table
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.blocks import SUMMARY, add_summaries, summarise_blocks
from streamlsq.kernels.batch.gram import COLUMN_STRIPS, STRIP, gram_side
from streamlsq.kernels.batch.key_sums import KEY_SUMS, summarise_keys
from streamlsq.kernels.batch.scan import LANES, scan_stretches
from streamlsq.kernels.batch.tiles import WIDE
from streamlsq.threads import run_all, shares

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


def summarise_by_key(
    plan: Plan, job: Job, slots: Slots, keys: int, first: int, stop: int
) -> Table | None:
    """Each key's fit of these rows alone, or None where only the row pipeline will do."""
    if plan.spec.decays or plan.spec.polynomial or job.is_weighted:
        return None
    part, kernel = Table.empty(plan, keys), summarise_keys[plan.spec]
    sums = aligned(keys * KEY_SUMS.size(plan.shape))
    scratch = (sums, np.zeros(gram_side(plan.m) ** 2), np.zeros(keys // 64 + 1, np.int64))
    return part if kernel(part.buffers, job.values, slots, scratch, first, stop) else None


def scan(plan: Plan, rules: Floats, job: Job, seeds: Floats, first: int, length: int) -> bool:
    """Emit results for a stretch per seed. Returns whether that was done in full."""
    full = job.spec._replace(lanes=True)
    usual = full._replace(lean=not (full.inference or job.is_weighted) and plan.can_be_lean)

    def run(groups: range) -> bool:
        buffers = (rules, aligned(plan.state_size * LANES), aligned(plan.work_size * LANES))

        def attempt(spec: Spec, start: int, stop: int) -> int:
            own, row = seeds[start * LANES : stop * LANES].ravel(), first + start * LANES * length
            return start + int(scan_stretches[spec](buffers, job.values, own, row, length))

        group = groups.start
        while (group := attempt(usual, group, groups.stop)) < groups.stop:
            if usual == full or job.is_cancelled or attempt(full, group, group + 1) == group:
                return False
            group += 1
        return True

    cost = len(seeds) * length * job.cost / _LANE_SPEEDUP
    return all(run_all([partial(run, part) for part in shares(len(seeds) // LANES, cost)], cost))
