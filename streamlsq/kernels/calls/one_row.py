"""Drivers for one row at a time. They hold the GIL, so other threads see them as one step."""

from typing import Any

from streamlsq.jit.compiler import driver
from streamlsq.jit.objects import (
    Buffers,
    Object,
    argument,
    forwarder,
    identity,
    new_float,
    object_at,
    sequence_length,
    tuple_item,
)
from streamlsq.jit.pointers import call_at
from streamlsq.kernels.algebra.forecast import forecast, unknown_there
from streamlsq.kernels.algebra.solve import publish
from streamlsq.kernels.calls.gate import heading_of, is_keyed, open_buffers, slot_of
from streamlsq.kernels.calls.python_values import in_time_units, take_query, take_row
from streamlsq.kernels.calls.requests import request_at, take_request, take_request_time
from streamlsq.kernels.rules import common_of
from streamlsq.kernels.stages.ring import is_crowded
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_table, solve_and_assess, step

_plain_update, _plain_predict = forwarder("_plain_update"), forwarder("_plain_predict")


@driver(holds_gil=True)
def feed_one(table: Buffers, slot: int, x: Object, y: Object, weight: Object, time: Object) -> int:
    """Learn a row, leaving its forecast error in `work.error`; or return 0, changing nothing.

    With `table` itself as x, the row is the one that Python has written to `work.row`. With
    null as x, y is the address of a request.
    """
    rules, states, work = open_table(table)
    state = state_at(rules, states, slot)
    if identity(x) != identity(table) and is_crowded(rules, state):
        return 0
    if not identity(x):
        request = request_at(identity(y))
        if not (
            take_request(rules, request, work.row) and take_request_time(rules, request, work.row)
        ):
            return 0
    elif identity(x) != identity(table) and not take_row(rules, x, y, weight, time, work.row):
        return 0
    in_time_units(rules, work.row)
    if not rules.timed:  # a ring would keep a time that a batch ignores
        work.row.time = work.row.time_low = 0.0
    remembered, work.remembers = work.remembers, 0 if is_keyed(table) else 1
    if step(rules, table, rules.single_row, 0, state, slot, work):
        return 1
    work.remembers = remembered
    return 0


@driver(holds_gil=True)
def update_method(fit: Object, arguments: Object, count: int, keywords: Object) -> Any:
    """``fit.update``, of a single fit or a group, as CPython calls it."""
    table = open_buffers(fit)
    first = int(is_keyed(table)) if identity(table) else 0
    if identity(table) and count == first + 2:
        common, slot = common_of(table), slot_of(table, argument(arguments, 0)) if first else 0
        weight, time = object_at(common.one), object_at(common.none)
        known = common.feed_one != 0 and slot >= 0
        for index in range(sequence_length(keywords) if identity(keywords) else 0):
            name = identity(tuple_item(keywords, index))
            if name == common.weight_name:
                weight = argument(arguments, count + index)
            elif name == common.time_name:
                time = argument(arguments, count + index)
            else:
                known = False
        x, y = argument(arguments, first), argument(arguments, first + 1)
        if known and call_at(common.feed_one, table, slot, x, y, weight, time):
            return new_float(heading_of(table).error)
    return _plain_update(fit, arguments, count, keywords)


@driver(holds_gil=True)
def predict_one(table: Buffers, x: Object, request: int) -> int:
    """Leave slot 0's value at x, or at a request's, in `work.value`; 0 if that is not plain."""
    rules, states, work = open_table(table)
    state, row = state_at(rules, states, 0), work.other_row
    if not (
        take_request(rules, request_at(request), row) if request else take_query(rules, x, row)
    ):
        return 0
    in_time_units(rules, row)
    if work.solved != 1:
        solve_and_assess(rules, state, work)
        publish(rules, state.tally, work)
        work.solved = 1
    work.value = forecast(rules, state.tally, work.coef, row, work)[0] + unknown_there(work, work)
    return 1


@driver(holds_gil=True)
def predict_method(fit: Object, arguments: Object, count: int, keywords: Object) -> Any:
    """``fit.predict`` as CPython calls it."""
    table = open_buffers(fit)
    if identity(table) and count == 1 and not identity(keywords):
        address = common_of(table).predict_one
        if address and call_at(address, table, argument(arguments, 0), 0):
            return new_float(heading_of(table).value)
    return _plain_predict(fit, arguments, count, keywords)
