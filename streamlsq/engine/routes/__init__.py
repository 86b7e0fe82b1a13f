"""Run a batch through a draft by the fastest route that applies.

The row pipeline defines the result. The other routes are accelerators beside it: they leave it
the first and last rows, and whatever else they cannot vouch for.
"""

from collections.abc import Mapping

from streamlsq.engine import sizes
from streamlsq.engine.jobs import jobs_of
from streamlsq.engine.plan import Floats, Slots
from streamlsq.engine.routes.by_blocks import ByBlocks
from streamlsq.engine.routes.by_keys import ByKeys
from streamlsq.engine.routes.by_lanes import ByLanes
from streamlsq.engine.routes.by_window import ByWindow
from streamlsq.engine.routes.route import Route, run_pipeline
from streamlsq.engine.table import Table
from streamlsq.inputs.many_rows import Batch

ROUTES: tuple[Route, ...] = (ByKeys(), ByWindow(), ByLanes(), ByBlocks())


def feed_draft(table: Table, batch: Batch, outputs: Mapping[str, Floats], slots: Slots) -> None:
    """Feed each row to its slot, or all to slot 0. After an exception the table is spoilt."""
    plan = table.plan
    for job in jobs_of(plan, batch, outputs, slots):
        for route in ROUTES if job.rows * job.cost >= sizes.WORTH_ACCELERATING else ():
            if route.needs in plan.abilities and route.applies(plan, job):
                route.run(table, job)
                break
        else:
            run_pipeline(table, job, 0, job.rows)
