"""Each way in which a store's table changes. `keys` and `key` are None for a single fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlsq.engine.faults import refusal
from streamlsq.engine.moving import grow_a_little
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.inputs.keys import Key
from streamlsq.inputs.schema import merged, shaped
from streamlsq.inputs.single_row import read_advance, read_row
from streamlsq.jit.known_objects import learn_stamp_type
from streamlsq.kernels.calls.one_row import feed_one
from streamlsq.kernels.stages.abilities import Can, check_ability
from streamlsq.kernels.stages.admission import NO_ROOM
from streamlsq.kernels.whole_states import advance_clocks
from streamlsq.times import as_datetime64


def feed_row(store: Store, key: Key | None, x: Any, y: Any, weight: Any, time: Any) -> float:
    """Feed one row, and return its forecast error."""
    learn_stamp_type()

    def edit(table: Table) -> float:
        plan, slot = table.plan, 0 if key is None else store.directory.slots.get(key)
        if slot is not None and plan.is_linked("feed_one"):
            values = (as_datetime64(x), y, weight, as_datetime64(time))
            if store.in_one_step(feed_one[plan.spec], store.buffers_of(table), slot, *values):
                return float(table.work[plan.work["error"]])
            table = grow_a_little(store, table, np.array([slot]), 1)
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
