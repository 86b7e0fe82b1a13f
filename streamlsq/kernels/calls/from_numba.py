"""Answer the requests of users' compiled code, holding the GIL as any call on a fit does."""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.convention import FIRST_READING, PREDICT, UPDATE
from streamlsq.jit.gil import has_gil, return_gil, take_gil
from streamlsq.jit.handles import CELL
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import (
    Buffers,
    call_with,
    identity,
    new_int,
    object_at,
    release,
    set_exception_aside,
    weak_target,
)
from streamlsq.jit.pointers import call_at, pointer_to, span_at
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.calls.gate import heading_of, open_buffers
from streamlsq.kernels.calls.getters import find_reading, first_shown, is_array_reading
from streamlsq.kernels.calls.requests import request_at
from streamlsq.kernels.rules import common_of

_cell_at = pointer_to(CELL)


@part()
def _answer_reading(table: Buffers, request: Record) -> bool:
    reading, common = request.operation - FIRST_READING, common_of(table)
    if is_array_reading(reading):
        request.answer = length = common.m - first_shown(common, reading)
        if length != request.count:
            return True
    found, number, values = find_reading(table, reading)
    if not is_array_reading(reading):
        request.answer = number
    elif found:
        copy(span_at(request.address, request.count), values)
    return found


@part()
def _answer_directly(address: int) -> bool:
    request = request_at(address)
    cell, operation = _cell_at(request.cell), request.operation
    if cell.ticket != request.ticket or not (cell.shortcuts >> operation) & 1:
        return False
    fit = weak_target(object_at(cell.reference))
    if identity(fit) == cell.none:
        return False
    table, null = open_buffers(fit), object_at(0)
    if not identity(table):
        return False
    common = common_of(table)
    if operation == UPDATE:
        kernel = common.feed_one
        done = kernel and call_at(kernel, table, 0, null, object_at(address), null, null)
        request.answer = heading_of(table).error
        return bool(done)
    if operation == PREDICT:
        done = common.predict_one and call_at(common.predict_one, table, null, address)
        request.answer = heading_of(table).value
        return bool(done)
    return _answer_reading(table, request)


@part(inline=False)
def _answer_by_python(address: int) -> bool:
    cell, number = _cell_at(request_at(address).cell), new_int(address)
    outcome = call_with(object_at(cell.fallback), number) if identity(number) else number
    if not identity(outcome):
        set_exception_aside(object_at(cell.errors))
    release(number)
    release(outcome)
    return bool(identity(outcome))


@driver(holds_gil=True)
def answer_request(address: int) -> int:
    """Returns whether it succeeded. If not, the error is among the `PENDING_ERRORS`."""
    had_gil = has_gil()
    state = 0 if had_gil else take_gil()
    succeeded = _answer_directly(address) or _answer_by_python(address)
    if not had_gil:
        return_gil(state)
    return int(succeeded)
