"""Run a batch through a draft by the fastest route that applies.

The row pipeline defines the result. The other routes are accelerators beside it: they leave it
the first and last rows, and whatever else they cannot vouch for.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.jobs import Job, jobs_of
from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.routes.by_blocks import ByBlocks
from streamlsq.engine.routes.by_keys import ByKeys
from streamlsq.engine.routes.by_lanes import ByLanes
from streamlsq.engine.routes.by_line import ByLine
from streamlsq.engine.routes.by_window import ByWindow
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import Table
from streamlsq.inputs.many_rows import Batch


def route_for(plan: Plan, job: Job, routes: Sequence[Route] = ()) -> Route | None:
    is_heavy = job.rows * job.cost >= sizes.WORTH_ACCELERATING
    for route in routes or ROUTES:
        if (
            (is_heavy or route.is_light)
            and route.applies(plan, job)
            and route.needs in plan.abilities
        ):
            return route
    return None


def feed_job(table: Table, job: Job, routes: Sequence[Route] = ()) -> None:
    if route := route_for(table.plan, job, routes):
        route.run(table, job)
    else:
        run_pipeline(table, job, 0, job.rows)


_GENERAL: tuple[Route, ...] = (ByKeys(), ByWindow(), ByLanes(), ByBlocks())
ROUTES = (ByLine(partial(feed_job, routes=_GENERAL)), *_GENERAL)


def feed_draft(table: Table, batch: Batch, outputs: Mapping[str, Floats], slots: Slots) -> None:
    """Feed each row to its slot, or all to slot 0. After an exception the table is spoilt."""
    for job in jobs_of(table.plan, batch, outputs, slots):
        feed_job(table, job)
    if table.plan.spec.windowed:  # or the next few rows would have no time to move it
        crowded = table.crowded_among(np.arange(len(table.states)))
        if len(crowded):
            table.reserve(crowded, table.field("ring.capacity")[crowded] // 8)
