"""Take a row straight from Python objects of the plainest kinds, or decline it."""

from streamlsq.jit.array_objects import (
    array_dimensions,
    array_dtype,
    array_item,
    array_length,
    values_of,
)
from streamlsq.jit.compiler import part
from streamlsq.jit.datetime_objects import (
    datetime64_ticks,
    datetime64_unit,
    datetime_byte,
    datetime_zone,
)
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import (
    Object,
    argument,
    dict_item,
    float_value,
    identity,
    int32_member,
    int64_member,
    int_value,
    items_of,
    object_at,
    sequence_length,
    tuple_item,
    type_identity,
)
from streamlsq.kernels.algebra.arithmetic import fill
from streamlsq.kernels.batch.loads import rescale, seconds_to_clock

# A larger int marks its column as free of rounding, which is Python's to record.
SMALL_INTEGER = 2**32

_SECOND, _NANOSECOND = 7, 10  # NumPy's codes for units, with ms and us in between
_LATEST = 9.2e18  # nanoseconds that an int64 holds
_DAYS_TO_1970 = 719_469  # from the last day of February in the year 0


@part()
def take_number(rules: Record, value: Object) -> tuple[bool, float]:
    kind = type_identity(value)
    if kind == rules.float_type or kind == rules.float64_type:  # noqa: PLR1714
        return True, float_value(value)
    if kind == rules.int_type:
        whole = int_value(value)
        return -SMALL_INTEGER <= whole <= SMALL_INTEGER, float(whole)
    return False, 0.0


@part()
def _microseconds(stamp: Object) -> int:
    """Of a datetime's own fields, since 1970. Years start in March, so leap days come last."""
    month = datetime_byte(stamp, 2)
    year = (datetime_byte(stamp, 0) << 8) + datetime_byte(stamp, 1) - (1 if month < 3 else 0)
    days = 365 * year + year // 4 - year // 100 + year // 400
    days += (153 * ((month + 9) % 12) + 2) // 5 + datetime_byte(stamp, 3) - _DAYS_TO_1970
    minutes = (days * 24 + datetime_byte(stamp, 4)) * 60 + datetime_byte(stamp, 5)
    fraction = (datetime_byte(stamp, 7) << 16) + (datetime_byte(stamp, 8) << 8)
    return int(
        (minutes * 60 + datetime_byte(stamp, 6)) * 10**6 + fraction + datetime_byte(stamp, 9)
    )


@part(inline=False)
def _nanoseconds(rules: Record, stamp: Object) -> tuple[bool, float, float]:
    """A naive or UTC datetime, a datetime64 in seconds or finer, or a `Timestamp`: two doubles."""
    kind, ticks, length, unit = type_identity(stamp), 0, 0, 0
    facts = values_of(object_at(rules.stamp_facts))
    if kind == rules.datetime_type:
        if not datetime_byte(stamp, -1) or datetime_zone(stamp) == rules.utc:
            ticks, length = _microseconds(stamp), 1000
    elif kind == rules.datetime64_type:
        ticks, unit = datetime64_ticks(stamp), datetime64_unit(stamp)
    elif kind == int(facts[0]):
        ticks, unit = int64_member(stamp, int(facts[1])), int32_member(stamp, int(facts[2]))
    if _SECOND <= unit <= _NANOSECOND:
        length = (1000 if unit & 1 else 1) * (10**6 if unit < _NANOSECOND - 1 else 1)
    if not (length and -_LATEST < float(ticks) * length < _LATEST):
        return False, 0.0, 0.0
    high = float(ticks * length)
    return True, high, float(ticks * length - int(high))


@part()
def in_time_units(rules: Record, row: Record) -> None:
    """Convert the timestamps among a row's features from nanoseconds."""
    for j in range(row.features if rules.timestamps else 0):
        if rules.is_timestamp[j]:
            high, low = rescale(row.high[j], row.low[j], rules.per_unit[0], rules.per_unit[1])
            row.high[j], row.low[j] = high, low


@part()
def _take_array(rules: Record, x: Object, row: Record) -> bool:
    if rules.timestamps or array_dimensions(x) != 1 or array_dtype(x) != rules.float64_dtype:
        return False
    if array_length(x) != row.features:
        return False
    for j in range(row.features):
        row.high[j] = array_item(x, j)
    return True


@part()
def take_features(rules: Record, x: Object, row: Record) -> bool:
    """Timestamps are left in nanoseconds."""
    kind, features = type_identity(x), row.features
    if not rules.knows_kinds:
        return False
    fill(row.low, 0.0)
    if kind == rules.array_type:
        return _take_array(rules, x, row)
    is_list, is_named = kind == rules.list_type, kind == rules.dict_type and rules.names > 0
    is_sequence = is_list or kind == rules.tuple_type
    if not is_named and (sequence_length(x) if is_sequence else 1) != features:
        return False
    items, floats = items_of(x, is_list), 0
    while is_sequence and not rules.timestamps and floats < features:  # the usual case, in brief
        if type_identity(argument(items, floats)) != rules.float_type:
            break
        row.high[floats], floats = float_value(argument(items, floats)), floats + 1
    for j in range(floats, features):
        item = argument(items, j) if is_sequence else x
        if is_named:
            item = dict_item(x, tuple_item(object_at(rules.names), j))
            if not identity(item):
                return False
        if rules.timestamps and rules.is_timestamp[j]:
            plain, row.high[j], row.low[j] = _nanoseconds(rules, item)
            row.time, row.time_low = row.high[j], row.low[j]
        else:
            plain, row.high[j] = take_number(rules, item)
        if not plain:
            return False
    return True


@part()
def _take_time(rules: Record, time: Object, row: Record) -> bool:
    if identity(time) == rules.none:
        return bool(not rules.timed or (rules.timestamps == 1 and rules.knows_clock > 0))
    plain, seconds = take_number(rules, time)
    if plain:
        row.time, row.time_low = seconds_to_clock(seconds, 0.0)
    else:
        plain, row.time, row.time_low = _nanoseconds(rules, time)
    return bool(plain and rules.knows_clock > 0)


@part()
def take_row(
    rules: Record, x: Object, y: Object, weight: Object, time: Object, row: Record
) -> bool:
    plain_y, row.high[row.features] = take_number(rules, y)
    plain_weight, row.weight = take_number(rules, weight)
    plain = plain_y and plain_weight and take_features(rules, x, row)
    return plain and _take_time(rules, time, row)


@part()
def take_query(rules: Record, x: Object, row: Record) -> bool:
    """The features of the one row at which a fit is read."""
    kind = type_identity(x)
    is_sequence = (
        (kind == rules.array_type) | (kind == rules.list_type) | (kind == rules.tuple_type)
    )
    # With one feature that is many rows, albeit one.
    return not (rules.features == 1 and is_sequence) and take_features(rules, x, row)
