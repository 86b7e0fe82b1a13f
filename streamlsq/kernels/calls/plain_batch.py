"""A batch of NumPy arrays like an earlier one, whose job needs only its addresses changed."""

from streamlsq.jit.array_objects import (
    array_address,
    array_dimensions,
    array_extent,
    array_length,
    array_stride,
    index_at,
    set_index,
)
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.layout import Shape
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import (
    Buffers,
    Object,
    argument,
    buffer_at,
    dict_item,
    identity,
    int_value,
    items_of,
    sequence_length,
    tuple_item,
    type_identity,
)
from streamlsq.jit.pointers import call_at
from streamlsq.jit.spec import Spec
from streamlsq.jit.strided import load_upper_half
from streamlsq.kernels.batch.in_place import BLOCK_SCRATCH
from streamlsq.kernels.calls.gate import is_keyed, open_buffers, slot_of
from streamlsq.kernels.rules import (
    COLUMN,
    FIRST_FEATURE_COLUMN,
    JOB,
    TIME_COLUMN,
    WEIGHT_COLUMN,
    common_of,
)

# What follows the kit in a shortcut's buffers.
_RULES, _NUMBERS, _JOB, _SLOTS, _OUTPUTS, _LIMITS = range(BLOCK_SCRATCH + 1, BLOCK_SCRATCH + 7)
MOST_ROWS, FEATURES, CHECKS_INTEGERS, X_IS_TIME, FEEDER = range(5)

_ANY_SHAPE = Shape(Spec(), 2)
_ROWS_AT, _COLUMNS_AT = JOB.offset("rows", _ANY_SHAPE), JOB.offset("columns", _ANY_SHAPE)
_COLUMN_SIZE = COLUMN.size(_ANY_SHAPE)


@part(inline=False)
def _point_to(
    common: Record, numbers: Object, column: int, array: Object, shape: tuple[int, int]
) -> bool:
    """Point columns from this one on to an array, if it has so many rows and columns."""
    if type_identity(array) != common.array_type:
        return False
    dimensions, (rows, width) = array_dimensions(array), shape
    if not (dimensions == 2 or dimensions == width == 1) or array_length(array) != rows:
        return False
    if dimensions == 2 and array_extent(array, 1) != width:
        return False
    for j in range(width):
        at = _COLUMNS_AT + _COLUMN_SIZE * (column + j)
        set_index(numbers, at, array_address(array) + (j * array_stride(array, 1) if j else 0))
        set_index(numbers, at + 1, array_stride(array, 0))
    return True


@part()
def _has_large_ends(numbers: Object, features: int, rows: int) -> bool:
    """Whether int64 features would change the schema, as `Columns.kinds` decides it."""
    for j in range(features):
        at = _COLUMNS_AT + _COLUMN_SIZE * (FIRST_FEATURE_COLUMN + j)
        for row in (0, rows - 1):
            upper = load_upper_half(index_at(numbers, at), index_at(numbers, at + 1), rows, row)
            if not -1.0 <= upper <= 0.0:
                return True
    return False


@part()
def _find_slots(table: Buffers, keys: Object, slots: Object, rows: int) -> bool:
    if type_identity(keys) != common_of(table).list_type or sequence_length(keys) != rows:
        return False
    for row in range(rows):
        if set_index(slots, row, slot_of(table, argument(items_of(keys, True), row))) < 0:
            return False
    return True


@driver(holds_gil=True)
def feed_plain_batch(
    fit: Object,
    shortcut: Buffers,
    keys: Object,
    X: Object,
    y: Object,
    weights: Object,
    times: Object,
    outputs: Object,
) -> bool:
    """Feed arrays of the shortcut's dtypes, filling a dict of `outputs`; or change nothing."""
    table, limits = open_buffers(fit), tuple_item(shortcut, _LIMITS)
    if not identity(table) or identity(tuple_item(table, 0)) != identity(
        tuple_item(shortcut, _RULES)
    ):
        return False
    common, numbers, slots = (
        common_of(table),
        tuple_item(shortcut, _NUMBERS),
        tuple_item(shortcut, _SLOTS),
    )
    if type_identity(y) != common.array_type or array_dimensions(y) < 1:
        return False
    rows, features = array_length(y), index_at(limits, FEATURES)
    if not 0 < rows <= index_at(limits, MOST_ROWS):
        return False
    times = X if index_at(limits, X_IS_TIME) else times
    if not (
        _point_to(common, numbers, FIRST_FEATURE_COLUMN, X, (rows, features))
        and _point_to(common, numbers, FIRST_FEATURE_COLUMN + features, y, (rows, 1))
        and (
            identity(weights) == common.none
            or _point_to(common, numbers, WEIGHT_COLUMN, weights, (rows, 1))
        )
        and (
            identity(times) == common.none
            or _point_to(common, numbers, TIME_COLUMN, times, (rows, 1))
        )
    ):
        return False
    if index_at(limits, CHECKS_INTEGERS) and _has_large_ends(numbers, features, rows):
        return False
    if is_keyed(table) and not _find_slots(table, keys, slots, rows):
        return False
    wanted = tuple_item(shortcut, _OUTPUTS)
    for index in range(0, sequence_length(wanted), 2):
        output = dict_item(outputs, tuple_item(wanted, index))
        set_index(numbers, int_value(tuple_item(wanted, index + 1)), array_address(output))
    set_index(numbers, _ROWS_AT, rows)
    job = buffer_at(shortcut, _JOB)
    return call_at(index_at(limits, FEEDER), table, job, slots, shortcut) != 0
