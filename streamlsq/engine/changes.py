"""Each way in which a store's table changes. `keys` and `key` are None for a single fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamlsq.engine import sizes
from streamlsq.engine.faults import refusal
from streamlsq.engine.jobs import Job, outputs_for
from streamlsq.engine.plan import Floats, Plan, Slots, plan_for
from streamlsq.engine.routes import feed_draft
from streamlsq.engine.store import Seats, Store
from streamlsq.engine.table import NO_SLOTS, Table
from streamlsq.inputs.keys import Key, Keys
from streamlsq.inputs.many_rows import Batch
from streamlsq.inputs.schema import merged, shaped
from streamlsq.inputs.single_row import read_advance, read_row
from streamlsq.jit.objects import learn_stamp_type
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.row_by_row import UNDO_SIZE, feed_in_place, feed_rows
from streamlsq.kernels.calls.one_row import feed_one
from streamlsq.kernels.stages.abilities import Can, check_ability
from streamlsq.kernels.stages.admission import NO_ROOM
from streamlsq.kernels.whole_states import advance_clocks
from streamlsq.times import as_datetime64


class Fed(NamedTuple):
    plan: Plan
    batch: Batch
    outputs: dict[str, Floats]


def feed_row(store: Store, key: Key | None, x: Any, y: Any, weight: Any, time: Any) -> float:
    """Feed one row, and return its forecast error."""
    learn_stamp_type()

    def edit(table: Table) -> float:
        plan, slot = table.plan, 0 if key is None else store.directory.slots.get(key)
        if slot is not None and plan.is_linked("feed_one"):
            values = (as_datetime64(x), y, weight, as_datetime64(time))
            if store.in_one_step(feed_one[plan.spec], store.buffers_of(table), slot, *values):
                return float(table.work[plan.work["error"]])
        row = read_row(plan.options, shaped(plan.schema), x, y, weight, time)
        table, seats = store.seat(table.conformed(row.schema), None if key is None else [key])
        plan, slot = table.plan, int(seats.slots[0])
        plan.link("feed_one", feed_one)
        while True:
            table.stage(row)
            buffers = store.buffers_of(table)
            if store.in_one_step(feed_one[plan.spec], buffers, slot, buffers, None, None, None):
                store.commit(table, seats.claim)
                return float(table.work[plan.work["error"]])
            if table.work[plan.work["fault"]] != NO_ROOM:
                raise refusal(table, slot, None)
            table = store.reserve(table, seats.slots, 1)

    return store.change(edit)


def feed_batch(
    store: Store, keys: Keys | None, read: Callable[[Plan], Batch], fields: tuple[str, ...]
) -> Fed:
    """Feed the batch that `read` gives for the table's plan: all of it or none."""

    def edit(table: Table) -> Fed:
        batch = read(table.plan)
        if not batch.rows:
            plan = plan_for(table.plan.options, batch.schema, table.plan.is_filter)
            return Fed(plan, batch, outputs_for(plan, fields, 0))
        table, seats = store.seat(table.conformed(batch.schema), keys and keys.distinct)
        fed = Fed(table.plan, batch, outputs_for(table.plan, fields, batch.rows))
        codes = keys.codes if keys else NO_SLOTS
        if _is_brief_beside_rings(table, seats, batch.rows):
            table = store.reserve(table, seats.slots, np.bincount(codes) if keys else batch.rows)
            if _fed_in_place(store, table, seats, fed, seats.slots[codes]):
                return fed
        store.redraft(table, seats, lambda draft: feed_draft(draft, batch, fed.outputs, codes))
        return fed

    return store.change(edit)


def _is_brief_beside_rings(table: Table, seats: Seats, rows: int) -> bool:
    """Whether copying the rings for a draft would cost more than the rows themselves."""
    plan = table.plan
    brief = rows <= sizes.RESERVED_ROWS and rows * plan.row_cost <= sizes.BETWEEN_INTERRUPTS
    if not (brief and plan.spec.has_ring):
        return False
    return bool(table.field("ring.capacity")[seats.slots].sum() > 8 * rows + sizes.COPIED_ROWS)


def _fed_in_place(store: Store, table: Table, seats: Seats, fed: Fed, slots: Slots) -> bool:
    """False where a row would be refused. A draft then finds out why."""
    job = Job(fed.plan, fed.batch, fed.outputs, slots, 0, fed.batch.rows)
    undo, address = np.empty(UNDO_SIZE * max(len(slots), 1)), feed_rows.address(job.spec)
    kernel = partial(feed_in_place[Spec()], table.buffers, job.values, slots, undo, address)
    store.commit_if(table, seats, kernel, lambda: job.is_done)
    return job.is_done


def advance_clock(store: Store, time: Any) -> None:
    def edit(table: Table) -> None:
        schema, moment = table.plan.schema, read_advance(table.plan.options, time)
        table = table.conformed(schema._replace(clock=schema.clock or moment.kind))
        at = table.plan.work
        table.work[at["row.time"]], table.work[at["row.time_low"]] = moment[:2]
        store.in_one_step(advance_clocks[table.plan.spec], table.buffers, len(table.states))
        store.commit(table)

    store.change(edit)


def merge_into(store: Store, keys: Sequence[Key] | None, later: Table) -> None:
    """Let each key go on to see the rows of its slot in `later`, which is spent."""
    store.plan.options.check_mergeable(later.plan.options)
    check_ability(later.plan.options, Can.MERGE, "merge fits")

    def add(draft: Table) -> None:
        slots = np.arange(len(later.states), dtype=np.int64)
        draft.add(slots, later.conformed(draft.plan.schema))
        draft.forget_latest()
        if later.removal_peaks is not None:
            own = 0 if draft.removal_peaks is None else draft.removal_peaks
            draft.removal_peaks = own + later.removal_peaks

    def edit(table: Table) -> None:
        table = table.conformed(merged(table.plan.schema, later.plan.schema))
        store.redraft(*store.seat(table, keys), add)

    store.change(edit)


def drop_key(store: Store, key: Key) -> None:
    def edit(table: Table) -> None:
        slots, empty = np.array([store.directory.slots[key]]), table.plan.empty_states(1)
        store.commit(table, store.directory.release(key), slots=slots, states=empty)

    store.change(edit)


def copy_whole(store: Store) -> tuple[list[Key] | None, Table]:
    """The keys, and a table of their slots in that order, with the rows in their rings."""
    if (directory := store.directory) is None:
        return None, store.read(Table.copy)
    return store.read(lambda table: (list(directory.slots), table.subset(directory.in_order())))
