"""Feed a store a batch: all of it or none."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.brief import is_brief, kit_for
from streamlsq.engine.jobs import Job, outputs_for
from streamlsq.engine.moving import grow_a_little
from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.routes import feed_draft
from streamlsq.engine.store import Seats, Store
from streamlsq.engine.table import NO_SLOTS, Table
from streamlsq.inputs.keys import Keys
from streamlsq.inputs.many_rows import Batch
from streamlsq.inputs.schema import shaped
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.in_place import feed_in_place


class Fed(NamedTuple):
    plan: Plan
    batch: Batch
    outputs: dict[str, Floats]


def feed_batch(
    store: Store,
    keys: Keys | None,
    read: Callable[[Plan], Batch],
    fields: tuple[str, ...],
    remember: Callable[[Plan, Batch, Job], None],
) -> Fed:
    """Feed the batch that `read` gives for the table's plan. `keys` is None for a single fit.

    `remember` is told of a batch that was brief, and fed in place.
    """

    def edit(table: Table) -> Fed:
        batch, is_first = read(table.plan), not shaped(table.plan.schema)
        plan = table.plan.knowing(batch.schema)
        fed = Fed(plan, batch, outputs_for(plan, fields, batch.rows))
        if not batch.rows:
            return fed
        table, seats = store.seat(table.conformed(batch.schema), keys and keys.distinct)
        codes = keys.codes if keys else NO_SLOTS
        # A fit may never get a second batch, so the first compiles no more than it must.
        if not is_first and batch.rows <= sizes.BRIEF_LINE_ROWS:
            job = Job(table.plan, batch, fed.outputs, seats.slots[codes], 0, batch.rows)
            brief = is_brief(table.plan, job)
            if brief or _is_brief_beside_rings(table, seats, job):
                table = grow_a_little(store, table, seats.slots, job.rows)
                if plan.spec.has_ring and (keys or not table.has_room_for(job.rows)):
                    table = store.reserve(
                        table, seats.slots, np.bincount(codes) if keys else job.rows
                    )
                if _fed_in_place(store, table, seats, job):
                    if brief:
                        remember(table.plan, batch, job)
                    return fed
        store.redraft(table, seats, lambda draft: feed_draft(draft, batch, fed.outputs, codes))
        return fed

    return store.change(edit)


def _is_brief_beside_rings(table: Table, seats: Seats, job: Job) -> bool:
    """Whether copying the rings for a draft would cost more than the rows themselves."""
    if not table.plan.spec.has_ring or job.rows * job.cost > sizes.BETWEEN_INTERRUPTS:
        return False
    return bool(table.field("ring.held")[seats.slots].sum() > 8 * job.rows + sizes.COPIED_ROWS)


def _fed_in_place(store: Store, table: Table, seats: Seats, job: Job) -> bool:
    """False where a row would be refused. A draft then finds out why."""
    arguments = (table.buffers, job.values, job.slots, kit_for(table.plan, job))
    store.commit_if(table, seats, partial(feed_in_place[Spec()], *arguments), lambda: job.is_done)
    return job.is_done
