"""Brief batches, which one kernel feeds in place, and shortcuts to it for those that follow."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, output_widths
from streamlsq.engine.plan import Plan
from streamlsq.engine.rings import NOTHING
from streamlsq.engine.routes import route_for
from streamlsq.engine.routes.by_blocks import block_scratch, least_block_rows
from streamlsq.engine.routes.by_line import described_kit, suits_a_line
from streamlsq.inputs.many_rows import Batch
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.blocks import SUMMARY, add_summaries, summarise_blocks
from streamlsq.kernels.batch.in_place import feed_in_place
from streamlsq.kernels.batch.row_by_row import UNDO_SIZE, feed_rows, rehearse
from streamlsq.kernels.calls.plain_batch import (
    CHECKS_INTEGERS,
    FEATURES,
    FEEDER,
    MOST_ROWS,
    X_IS_TIME,
    feed_plain_batch,
)
from streamlsq.kernels.line.advance import advance_line
from streamlsq.kernels.rules import JOB
from streamlsq.kernels.stages.abilities import Can

_MOST_SHORTCUTS = 32  # for a plan


def _sums_blocks(plan: Plan, job: Job) -> bool:
    is_plain = not (len(job.slots) or job.outputs or plan.spec.windowed or plan.runs_as_line)
    return is_plain and Can.SUMMARISE in plan.abilities


def is_brief(plan: Plan, job: Job) -> bool:
    """Whether no route on a draft would be quicker. If so, it holds for fewer rows too."""
    if suits_a_line(plan, job):
        is_timed = isinstance(plan.options.window, str)
        return job.rows <= (sizes.BRIEF_TIMED_ROWS if is_timed else sizes.BRIEF_LINE_ROWS)
    if job.rows * job.cost > sizes.BRIEF or len(job.slots) > sizes.BRIEF_KEYED_ROWS:
        return False
    # Lanes take long to set up, and leave a window's worth at each end to the pipeline.
    window = plan.options.window if isinstance(plan.options.window, int) else 0
    if job.outputs and job.rows * job.cost < sizes.WORTH_LANES:
        return True
    if job.rows < (7 if job.outputs else 3) * window:
        return True
    return _sums_blocks(plan, job) or route_for(plan, job) is None


def kit_for(plan: Plan, job: Job) -> tuple[Any, ...]:
    """What `feed_in_place` needs for this job, or a shorter one like it."""
    kernels = {"feed_rows": feed_rows.address(job.spec)}
    is_rehearsed = plan.spec.has_ring or len(job.slots) > 0
    if is_rehearsed:
        kernels["rehearse"] = rehearse.address(plan.spec)
    if suits_a_line(plan, job) and job.rows >= sizes.LEAST_LINE_ROWS:
        kernels["advance_line"] = advance_line.address(plan.spec)
    summary: Any = NOTHING
    scratch: Any = ()
    if _sums_blocks(plan, job) and job.rows >= least_block_rows(plan):
        kernels["summarise_blocks"] = summarise_blocks.address(plan.spec)
        kernels["add_summaries"] = add_summaries.address(plan.spec)
        summary, scratch = np.zeros(SUMMARY.size(plan.shape)), block_scratch(plan)
    undo = np.empty(UNDO_SIZE * max(len(job.slots), 1) if is_rehearsed else plan.state_size)
    return described_kit(plan, kernels), undo, summary, scratch


class Shortcut(NamedTuple):
    buffers: tuple[Any, ...]
    kernel: Callable[..., bool]
    widths: tuple[tuple[str, tuple[int, ...]], ...]  # of the outputs
    fields: tuple[str, ...] | None  # None where they are just the outputs
    most_rows: int


def add_shortcut(
    plan: Plan, signature: Any, fields: tuple[str, ...], batch: Batch, job: Job
) -> None:
    """Let later batches with the same `signature`, and no more rows, skip Python."""
    kinds, (X, *others) = plan.schema.kinds, batch.features
    times_dtype = signature[-1]
    x_is_time = plan.options.timed and times_dtype is None
    is_settled = None not in kinds and (plan.schema.clock or times_dtype is None)
    if others or not is_settled or (x_is_time and len(kinds) > 1):
        return
    if len(plan.shortcuts) >= _MOST_SHORTCUTS:
        plan.shortcuts.clear()
    limits = np.zeros(FEEDER + 1, np.int64)
    limits[[MOST_ROWS, FEATURES, X_IS_TIME]] = job.rows, len(kinds), x_is_time
    limits[CHECKS_INTEGERS] = X.values.dtype.kind in "iu" and "number" in kinds
    limits[FEEDER] = feed_in_place.address(Spec())
    at, numbers = JOB.places(plan.shape), job.numbers.copy()
    numbers[at["row_major"]], numbers[at["is_shortcut"]] = 0, 1
    places = tuple(part for name in job.outputs for part in (name, at[name]))
    slots = np.zeros(len(job.slots), np.int64)
    buffers = (
        *kit_for(plan, job),
        plan.rules,
        numbers,
        numbers.view(np.float64),
        slots,
        places,
        limits,
    )
    widths = output_widths(plan, fields)
    is_direct = tuple(widths) == fields and "n" not in fields
    plan.shortcuts[signature] = Shortcut(
        buffers,
        feed_plain_batch[Spec()],
        tuple(widths.items()),
        None if is_direct else fields,
        job.rows,
    )
