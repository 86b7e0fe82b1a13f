"""The GIL, for kernels that users' compiled code calls with or without it."""

import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from streamlsq.jit.compiler import builtin
from streamlsq.jit.cpython import BYTES, call_python
from streamlsq.jit.lanes import INT32

_CURRENT_STATE = (
    "PyThreadState_GetUnchecked" if sys.version_info >= (3, 13) else "_PyThreadState_UncheckedGet"
)


def _from_emitter(result: Any) -> Any:
    return lambda emit: builtin(emit, result, lambda _, builder, __, args: emit(builder, *args))


@_from_emitter(types.boolean)
def has_gil(builder: Any) -> Any:
    """`PyGILState_Check` would say yes to every thread once a second interpreter has existed."""
    current = call_python(builder, _CURRENT_STATE, BYTES)
    is_set = cgutils.is_not_null(builder, current)
    if sys.version_info >= (3, 12):  # each thread has a current state of its own
        return is_set
    own = call_python(builder, "PyGILState_GetThisThreadState", BYTES)
    return builder.and_(is_set, builder.icmp_unsigned("==", current, own))


@_from_emitter(types.int32)
def take_gil(builder: Any) -> Any:
    """Returns what `return_gil` needs."""
    return call_python(builder, "PyGILState_Ensure", INT32)


@_from_emitter(lambda _: types.none(types.int32))
def return_gil(builder: Any, state: Any) -> Any:
    call_python(builder, "PyGILState_Release", ir.VoidType(), state)
    return BYTES(None)
