"""One row straight from Python objects. Only plain floats and small ints are taken."""

from typing import Any

from streamlsq.kernels.machine.compiler import driver, part
from streamlsq.kernels.machine.memory import Record
from streamlsq.kernels.machine.objects import (
    Buffers,
    Object,
    argument,
    array_dimensions,
    array_dtype,
    array_item,
    array_length,
    call_feeder,
    first_slot,
    float_value,
    forwarder,
    identity,
    int_value,
    list_item,
    new_float,
    object_at,
    sequence_length,
    tuple_item,
    type_identity,
)
from streamlsq.kernels.pipeline import open_table, solve_and_assess, step
from streamlsq.kernels.rows import seconds_to_clock
from streamlsq.kernels.solve import forecast, publish
from streamlsq.kernels.state import state_at

# A larger int marks its column as free of rounding, which is Python's to record.
SMALL_INTEGER = 2**32

call_plain_update = forwarder("_update")


@part()
def _number(rules: Record, value: Object) -> tuple[bool, float]:
    kind = type_identity(value)
    if kind == rules.float_type or kind == rules.float64_type:  # noqa: PLR1714
        return True, float_value(value)
    if kind == rules.int_type:
        whole = int_value(value)
        return -SMALL_INTEGER <= whole <= SMALL_INTEGER, float(whole)
    return False, 0.0


@part()
def _take_features(rules: Record, x: Object, row: Record) -> bool:
    kind, features = type_identity(x), row.features
    if not rules.takes_numbers:
        return False
    for j in range(features + 1):
        row.low[j] = 0.0
    if kind == rules.array_type:
        if array_dimensions(x) != 1 or array_dtype(x) != rules.float64_dtype:
            return False
        if array_length(x) != features:
            return False
        for j in range(features):
            row.high[j] = array_item(x, j)
        return True
    is_list = kind == rules.list_type
    is_sequence = is_list or kind == rules.tuple_type
    if (sequence_length(x) if is_sequence else 1) != features:
        return False
    for j in range(features):
        item = (list_item(x, j) if is_list else tuple_item(x, j)) if is_sequence else x
        plain, row.high[j] = _number(rules, item)
        if not plain:
            return False
    return True


@part()
def _take_row(
    rules: Record, x: Object, y: Object, weight: Object, time: Object, row: Record
) -> bool:
    plain_y, row.high[row.features] = _number(rules, y)
    plain_weight, row.weight = _number(rules, weight)
    plain_time = identity(time) == rules.none and not rules.timed
    if rules.takes_seconds and not plain_time:
        plain_time, seconds = _number(rules, time)
        row.time, row.time_low = seconds_to_clock(seconds, 0.0)
    return plain_y and plain_weight and plain_time and _take_features(rules, x, row)


@driver(holds_gil=True)
def feed_one(table: Buffers, slot: int, x: Object, y: Object, weight: Object, time: Object) -> bool:
    """Learn a row, leaving its forecast error in `work.error`; or decline, changing nothing.

    With `table` itself as x, the row is the one that Python has written to `work.row`.
    """
    rules, states, work = open_table(table)
    if identity(x) != identity(table) and not (
        work.open and _take_row(rules, x, y, weight, time, work.row)
    ):
        return False
    work.remembers = 1
    return step(rules, table, rules.single_row, 0, state_at(rules, states, slot), slot, work)


@driver(holds_gil=True)
def update_method(fit: Object, arguments: Object, count: int, keywords: Object) -> Any:
    """``fit.update`` as CPython calls it. It reads only what lies alike for every spec."""
    table = first_slot(fit)
    if count != 2 or not identity(table):
        return call_plain_update(fit, arguments, count, keywords)
    rules, _, work = open_table(table)
    weight, time, known = object_at(rules.one), object_at(rules.none), work.feeder > 0
    for index in range(sequence_length(keywords) if identity(keywords) else 0):
        name = identity(tuple_item(keywords, index))
        if name == rules.weight_name:
            weight = argument(arguments, 2 + index)
        elif name == rules.time_name:
            time = argument(arguments, 2 + index)
        else:
            known = False
    x, y = argument(arguments, 0), argument(arguments, 1)
    if known and call_feeder(work.feeder, table, 0, x, y, weight, time):
        return new_float(work.error)
    return call_plain_update(fit, arguments, count, keywords)


@driver(holds_gil=True)
def predict_one(table: Buffers, x: Object) -> float | None:
    """The value of slot 0's fit at x, or None if x is not plain."""
    rules, states, work = open_table(table)
    state = state_at(rules, states, 0)
    if not (work.open and _take_features(rules, x, work.other_row)):
        return None
    kind = type_identity(x)
    if rules.features == 1 and kind in (rules.array_type, rules.list_type, rules.tuple_type):
        return None  # that is many rows, albeit one
    if work.solved != 1:
        solve_and_assess(rules, state, work)
        publish(rules, state.tally, work)
        work.solved = 1
    return float(forecast(rules, state.tally, work.coef, work.other_row, work)[0] + work.unready)
