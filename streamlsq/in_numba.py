"""Python's side of a fit that is passed to a numba function: what the kernels leave to it."""

import ctypes
import weakref
from typing import Any

import numpy as np

from streamlsq.engine.store import Stored
from streamlsq.jit.assumptions import FINDINGS
from streamlsq.jit.convention import (
    ARRAY_READINGS,
    FIT_TYPE,
    OPERATIONS,
    PENDING_ERRORS,
    PREDICT,
    REQUEST,
    UPDATE,
)
from streamlsq.jit.handles import known_handle, new_handle, owner_of
from streamlsq.jit.layout import INTEGER
from streamlsq.jit.methods import has_compiled_call
from streamlsq.jit.spec import Spec
from streamlsq.kernels.calls.from_numba import answer_request


class _RequestFields(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64 if kind == INTEGER else ctypes.c_double)
        for name, kind in REQUEST.kinds.items()
    )


def _x_of(request: _RequestFields) -> Any:
    start, stride = request.address, request.stride
    values = [
        ctypes.c_double.from_address(start + j * stride).value for j in range(abs(request.count))
    ]
    return values[0] if request.count < 0 else np.array(values)


def _predicted(fit: Any, x: Any) -> Any:
    """Here an array is one row, even where the fit has one feature."""
    if np.ndim(x) == 0 or len(fit._lsq_store.plan.schema.kinds) > 1:
        return fit.predict(x)
    return fit.predict(x[0]) if len(x) == 1 else fit.predict(x[None])[0]


def _answer(address: int) -> None:
    request = _RequestFields.from_address(address)
    fit, name = owner_of(request.cell, request.ticket), OPERATIONS[request.operation]
    if request.operation == UPDATE:
        keywords = {} if request.weight == 1 else {"weight": request.weight}
        keywords |= {"time": request.time} if request.has_time else {}
        request.answer = fit.update(_x_of(request), request.y, **keywords)
    elif request.operation == PREDICT:
        request.answer = _predicted(fit, _x_of(request))
    elif name in ARRAY_READINGS:
        values = np.asarray(getattr(fit, name), np.float64).ravel()
        request.answer = len(values)
        if len(values) == request.count:
            ctypes.memmove(request.address, values.ctypes.data, values.nbytes)
    else:
        request.answer = getattr(fit, name)


class NumbaArgument(Stored):
    __slots__ = ()
    _numba_type_ = FIT_TYPE

    def _numba_handle(self) -> tuple[int, int]:
        """Cached code calls this by name. Whatever a subclass overrides is left to Python."""
        if (handle := known_handle(self)) is None:
            shortcuts = sum(
                1 << operation
                for operation, name in enumerate(OPERATIONS)
                if has_compiled_call(type(self), name) and weakref.ref not in FINDINGS.unreadable
            )
            entry = answer_request.address(Spec())
            handle = new_handle(self, entry, shortcuts, _answer, PENDING_ERRORS)
        return handle.value
