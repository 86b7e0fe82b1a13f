"""From a public object to its buffers. What is read here lies alike for every spec."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import (
    Buffers,
    Object,
    buffer_at,
    buffers_at,
    dict_item,
    first_slot,
    identity,
    int_value,
    sequence_length,
    tuple_item,
    type_identity,
)
from streamlsq.kernels.rules import common_of
from streamlsq.kernels.scratch import heading_at
from streamlsq.kernels.state import SLOTS_BY_KEY, WORK_BUFFER


@part()
def open_buffers(fit: Object) -> Any:
    """The buffers that a fit's store has open to compiled calls, or null."""
    store = first_slot(fit)
    if identity(store) and identity(first_slot(store)) and sequence_length(first_slot(store)):
        return first_slot(store)
    return buffers_at(0)


@part()
def heading_of(table: Buffers) -> Record:
    return heading_at(common_of(table), buffer_at(table, WORK_BUFFER), 0)


@part()
def is_keyed(table: Buffers) -> bool:
    return bool(sequence_length(table) > SLOTS_BY_KEY)


@part()
def slot_of(table: Buffers, key: Object) -> int:
    """A group's slot for a key, or -1. Hashing these two types runs no Python code."""
    common, kind = common_of(table), type_identity(key)
    if kind != common.str_type and kind != common.int_type:  # noqa: PLR1714
        return -1
    slot = dict_item(tuple_item(table, SLOTS_BY_KEY), key)
    return int(int_value(slot)) if identity(slot) else -1
