"""Drivers for one row at a time. They hold the GIL, so other threads see them as one step."""

from typing import Any

from streamlsq.jit.compiler import driver
from streamlsq.jit.objects import (
    Buffers,
    Object,
    argument,
    call_feeder,
    first_slot,
    forwarder,
    identity,
    new_float,
    object_at,
    sequence_length,
    tuple_item,
    type_identity,
)
from streamlsq.kernels.algebra.forecast import forecast
from streamlsq.kernels.algebra.solve import publish
from streamlsq.kernels.calls.python_values import in_time_units, take_features, take_row
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_heading, open_table, solve_and_assess, step

call_plain_update = forwarder("_update")


@driver(holds_gil=True)
def feed_one(table: Buffers, slot: int, x: Object, y: Object, weight: Object, time: Object) -> bool:
    """Learn a row, leaving its forecast error in `work.error`; or decline, changing nothing.

    With `table` itself as x, the row is the one that Python has written to `work.row`.
    """
    rules, states, work = open_table(table)
    if identity(x) != identity(table) and not (
        work.open and take_row(rules, x, y, weight, time, work.row)
    ):
        return False
    in_time_units(rules, work.row)
    work.remembers = 1
    return step(rules, table, rules.single_row, 0, state_at(rules, states, slot), slot, work)


@driver(holds_gil=True)
def update_method(fit: Object, arguments: Object, count: int, keywords: Object) -> Any:
    """``fit.update`` as CPython calls it. It reads only what lies alike for every spec."""
    table = first_slot(fit)
    if count != 2 or not identity(table):
        return call_plain_update(fit, arguments, count, keywords)
    rules, heading = open_heading(table)
    weight, time, known = object_at(rules.one), object_at(rules.none), heading.feeder > 0
    for index in range(sequence_length(keywords) if identity(keywords) else 0):
        name = identity(tuple_item(keywords, index))
        if name == rules.weight_name:
            weight = argument(arguments, 2 + index)
        elif name == rules.time_name:
            time = argument(arguments, 2 + index)
        else:
            known = False
    x, y = argument(arguments, 0), argument(arguments, 1)
    if known and call_feeder(heading.feeder, table, 0, x, y, weight, time):
        return new_float(heading.error)
    return call_plain_update(fit, arguments, count, keywords)


@driver(holds_gil=True)
def predict_one(table: Buffers, x: Object) -> float | None:
    """The value of slot 0's fit at x, or None if x is not plain."""
    rules, states, work = open_table(table)
    state = state_at(rules, states, 0)
    if not (work.open and take_features(rules, x, work.other_row)):
        return None
    kind = type_identity(x)
    if rules.features == 1 and kind in (rules.array_type, rules.list_type, rules.tuple_type):
        return None  # that is many rows, albeit one
    in_time_units(rules, work.other_row)
    if work.solved != 1:
        solve_and_assess(rules, state, work)
        publish(rules, state.tally, work)
        work.solved = 1
    return float(forecast(rules, state.tally, work.coef, work.other_row, work)[0] + work.unready)
