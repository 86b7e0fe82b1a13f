"""A fit's readings as CPython calls them, for a stream that reads after each row."""

from typing import Any

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import (
    Object,
    call_with,
    has_exception,
    identity,
    int_value,
    new_float,
    new_int,
    object_at,
    release,
    tuple_item,
    values_of,
)
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.calls.gate import heading_of, open_buffers
from streamlsq.kernels.state import common_of

GETTERS = ("slope", "coef")
_SLOPE, _COEF = range(len(GETTERS))


@part()
def _new_coef(fit: Object, common: Record) -> Any:
    """Null where the solution is not at hand, or after an exception."""
    length = new_int(common.terms)
    coef = call_with(object_at(common.new_array), length) if identity(length) else length
    release(length)
    table = open_buffers(fit)  # another thread may have run meanwhile
    if identity(coef) and identity(table):
        heading = heading_of(table)
        if heading.solved == 1 and len(values_of(coef)) == heading.terms:
            copy(values_of(coef), heading.params + 1)
            return coef
    release(coef)
    return object_at(0)


@driver(holds_gil=True)
def get_reading(fit: Object, closure: Object) -> Any:
    table, reading = open_buffers(fit), int_value(tuple_item(closure, 0))
    if identity(table) and heading_of(table).solved == 1:
        if reading == _SLOPE and common_of(table).is_line:
            return new_float(heading_of(table).params[1])
        if reading == _COEF:
            coef = _new_coef(fit, common_of(table))
            if identity(coef) or has_exception():
                return coef
    return call_with(tuple_item(closure, 1), fit)
