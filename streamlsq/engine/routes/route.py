"""What every accelerator states, and the row pipeline that each falls back on."""

import abc
from functools import partial

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.faults import refusal
from streamlsq.engine.jobs import Job
from streamlsq.engine.plan import Plan
from streamlsq.engine.table import FIRST_SLOT, Table
from streamlsq.kernels.batch.row_by_row import feed_rows
from streamlsq.kernels.stages.abilities import Can
from streamlsq.kernels.stages.admission import NO_ROOM
from streamlsq.threads import run_all


class Route(abc.ABC):
    """Its docstring says which rows it reads, and what it needs of them. It checks that itself."""

    needs: Can  # of every stage
    is_light = False  # whether it pays even for a job that takes little time

    @abc.abstractmethod
    def applies(self, plan: Plan, job: Job) -> bool: ...

    @abc.abstractmethod
    def run(self, table: Table, job: Job) -> None:
        """Leave the table and the outputs as the pipeline would, to within rounding."""


def run_pipeline(table: Table, job: Job, first: int, stop: int) -> None:
    """Feed some of a job's rows one by one."""
    kernel, plan, slots = feed_rows[job.spec], table.plan, job.slots
    reserves = len(slots) > 0 and plan.spec.has_ring
    length = int(sizes.BETWEEN_INTERRUPTS / job.cost) + 1
    length = min(length, sizes.RESERVED_ROWS if reserves else stop)

    def abandon() -> None:
        table.work[plan.work["abandoned"]] = 1

    while first < stop and not job.is_cancelled:
        end = min(first + length, stop)
        if reserves:
            table.reserve(*np.unique(slots[first:end], return_counts=True))
        call = partial(kernel, table.buffers, job.values, slots, first, end)
        first = run_all([call], plan.longest_step, abandon)[0] if plan.spec.has_ring else call()
        if first == end:
            continue
        if table.work[plan.work["fault"]] != NO_ROOM:
            raise refusal(table, slots[first] if len(slots) else 0, job.start + first)
        table.reserve(FIRST_SLOT, 1 if np.isinf(plan.most_rows) else stop - first)
