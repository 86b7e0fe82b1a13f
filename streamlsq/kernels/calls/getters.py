"""A single fit's readings, for a stream that reads after each row."""

import math
from typing import Any

from streamlsq.jit.array_objects import (
    array_dimensions,
    array_dtype,
    array_length,
    is_as_new,
    new_array,
    values_of,
)
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.convention import FIRST_READING, OPERATIONS
from streamlsq.jit.lanes import rounded_product, sqrt
from streamlsq.jit.layout import Shape
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import (
    Buffers,
    Object,
    argument,
    buffer_at,
    call_with,
    dict_item,
    forwarder,
    identity,
    items_of,
    new_float,
    new_int,
    new_pair,
    new_reference,
    object_at,
    sequence_length,
    set_list_item,
    tuple_item,
    type_identity,
)
from streamlsq.jit.pointers import call_at
from streamlsq.kernels.algebra.arithmetic import INFINITY, NAN, copy
from streamlsq.kernels.algebra.forecast import forecast_ahead, unknown_there
from streamlsq.kernels.algebra.inference import (
    ERRORS_ROOM,
    forecast_deviation,
    r_squared,
    standard_errors,
    studentised,
)
from streamlsq.kernels.algebra.solve import publish
from streamlsq.kernels.algebra.student_t import normal_score, series_quantile
from streamlsq.kernels.calls.gate import heading_of, open_buffers
from streamlsq.kernels.calls.python_values import in_time_units, take_number, take_query
from streamlsq.kernels.rules import common_of
from streamlsq.kernels.scratch import WORK, heading_at, work_at
from streamlsq.kernels.stages.pairing import lag_of
from streamlsq.kernels.state import STATES_BUFFER, state_at
from streamlsq.kernels.step import open_table, solve_and_assess

GETTERS = (*OPERATIONS[FIRST_READING:], "params", "r2")
SLOPE, INTERCEPT, COUNTED, SIGMA, ZSCORE, COEF, STDERR, PARAMS, R2 = range(len(GETTERS))
PREDICTION, CONFIDENCE = len(GETTERS), len(GETTERS) + 1

_plain_interval = forwarder("_plain_interval")


def spare_size(shape: Shape) -> int:
    """Of the array that `read_one` works in."""
    return int(WORK.size(shape) + ERRORS_ROOM * shape.m)


@part()
def _take_forecast_row(
    rules: Record, state: Record, reading: int, x: Object, weight: Object, row: Record
) -> bool:
    if reading == CONFIDENCE:
        plain, row.weight = True, math.inf  # a mean has no noise of its own
    elif identity(weight) == rules.none:
        plain, row.weight = state.weighted == 0.0, 1.0
    else:
        plain, row.weight = take_number(rules, weight)
    if not (plain and row.weight > 0.0 and take_query(rules, x, row)):
        return False
    in_time_units(rules, row)
    return True


@driver(holds_gil=True)
def read_one(table: Buffers, spare: Span, reading: int, x: Object, weight: Object) -> int:
    """Work a reading of slot 0 out in `spare`, so that the table stays as it is to the bit.

    An array goes to its `params`, and a number to its `value`. For an interval that is the
    forecast at x, whose deviation is its `error` and whose dof opens its `params`. Returns 0
    where x or the weight is not plain, or there is no latest row to score.
    """
    rules, states, own = open_table(table)
    state, work = state_at(rules, states, 0), work_at(rules, spare, 0)
    row = work.row
    if reading == ZSCORE:
        if not own.remembers:
            return 0
        state, row = own.memo, own.memo_row
    elif reading >= PREDICTION and not _take_forecast_row(rules, state, reading, x, weight, row):
        return 0
    solve_and_assess(rules, state, work)
    if reading == SIGMA:
        work.value = sqrt(work.variance)
    elif reading == R2:
        work.value = r_squared(work)
    elif reading == STDERR:
        standard_errors(rules, state.tally, work.params, spare + len(work.values), work)
    elif reading == ZSCORE or reading >= PREDICTION:
        lag = lag_of(rules, state, row) if reading == ZSCORE else INFINITY
        expected, error = forecast_ahead(rules, state, row, lag, work)
        unknown = unknown_there(work, work)
        deviation, dof = forecast_deviation(rules, state.tally, row.weight, work), work.dof
        work.value, work.error, work.params[0] = expected + unknown, deviation, dof
        if reading == ZSCORE:
            t = studentised(state.tally, error + unknown, deviation, work) if dof > 0.0 else NAN
            work.value = normal_score(t, dof)
    else:
        publish(rules, state.tally, work)
    return 1


@part()
def _read_into_spare(table: Buffers, reading: int, x: Object, weight: Object) -> bool:
    common = common_of(table)
    spare = values_of(object_at(common.spare_work))
    return bool(common.read_one and call_at(common.read_one, table, spare, reading, x, weight))


@part()
def _spare_heading(common: Record) -> Record:
    return heading_at(common, values_of(object_at(common.spare_work)), 0)


@part()
def is_array_reading(reading: int) -> bool:
    return COEF <= reading <= PARAMS


@part()
def first_shown(common: Record, reading: int) -> int:
    """Where an array starts among the parameters, the first of which is the intercept."""
    return int(1 if reading == COEF else 1 - common.intercept)


@part()
def find_reading(table: Buffers, reading: int) -> tuple[bool, float, Span]:
    """Whether a reading could be had here, and its number or its array."""
    common, heading = common_of(table), heading_of(table)
    if reading == SLOPE and common.has_slope and heading.solved == 1:  # the commonest, in brief
        return True, heading.params[1], heading.params
    if reading == COUNTED:
        return (
            True,
            state_at(common, buffer_at(table, STATES_BUFFER), 0).tally.count,
            heading.params,
        )
    found = reading != SLOPE or common.has_slope > 0
    is_published = (reading <= INTERCEPT) | (reading == COEF) | (reading == PARAMS)
    if not (is_published and heading.solved == 1):
        heading = _spare_heading(common)
        found = found and _read_into_spare(table, reading, object_at(0), object_at(0))
    number = heading.value
    if reading == SLOPE and found:
        number = heading.params[1]
    elif reading == INTERCEPT:
        number = heading.params[0] if common.intercept else 0.0
    return found, number, heading.params + first_shown(common, reading)


@part()
def _array_to_give(common: Record, values: Span, place: int) -> Any:
    """A copy, or null after an exception.

    Making and freeing an array takes longer than an update. So the last two are kept from
    `place` on, and one that nobody else refers to any more serves again, as `zip`'s tuple does.
    """
    recent = object_at(common.recent_arrays)
    for index in range(place, place + 2):
        array = argument(items_of(recent, True), index)
        if (
            type_identity(array) == common.reusable_type
            and array_dimensions(array) == 1
            and is_as_new(array)
            and array_dtype(array) == common.float64_dtype
            and array_length(array) == len(values)
        ):
            copy(values_of(array), values)
            return new_reference(array)
    array = new_array(object_at(common.array_type), object_at(common.float64_dtype), len(values))
    if identity(array):
        copy(values_of(array), values)
        newer = new_reference(argument(items_of(recent, True), place + 1))
        set_list_item(recent, place + 1, new_reference(array))
        set_list_item(recent, place, newer)
    return array


@driver(holds_gil=True)
def get_reading(fit: Object, closure: Object) -> Any:
    """Any of the `GETTERS`, as CPython calls it."""
    table, reading = open_buffers(fit), int(values_of(tuple_item(closure, 0))[0])
    if identity(table):
        found, number, values = find_reading(table, reading)
        if found and not is_array_reading(reading):
            return new_int(int(number)) if reading == COUNTED else new_float(number)
        if found:
            return _array_to_give(common_of(table), values, 2 * (reading - COEF))
    return call_with(tuple_item(closure, 1), fit)


@driver(holds_gil=True)
def interval_method(fit: Object, arguments: Object, count: int, keywords: Object) -> Any:
    """``fit.interval`` as CPython calls it."""
    table = open_buffers(fit)
    if identity(table) and count == 1:
        common, reading, known = common_of(table), PREDICTION, True
        level, weight = object_at(common.usual_level), object_at(common.none)
        for index in range(sequence_length(keywords) if identity(keywords) else 0):
            name, value = identity(tuple_item(keywords, index)), argument(arguments, 1 + index)
            if name == common.level_name and type_identity(value) == common.float_type:
                level = value
            elif name == common.weight_name:
                weight = value
            elif name == common.kind_name and identity(value) == common.confidence_name:
                reading = CONFIDENCE
            elif name != common.kind_name or identity(value) != common.prediction_name:
                known = False
        series = dict_item(object_at(common.quantile_series), level)
        x = argument(arguments, 0)
        if known and identity(series) and _read_into_spare(table, reading, x, weight):
            found = _spare_heading(common)
            quantile = series_quantile(values_of(series), found.params[0])
            if not (math.isnan(quantile) and found.params[0] > 0.0):
                margin = rounded_product(found.error, quantile)
                return new_pair(new_float(found.value - margin), new_float(found.value + margin))
    return _plain_interval(fit, arguments, count, keywords)
