"""A fit as a value in users' numba functions: all of streamlsq that their code embeds.

The value is a handle. Each use of it fills in a `REQUEST` on the stack, and passes that to the
function whose address opens the handle's cell, which returns whether it succeeded.

Users' caches outlive a release. They are keyed by the type's name, so any change to this code
needs a new `VERSION`; and they name `FitType`, `PendingError` and `boxed_fit`, which must stay.
"""

import threading
from typing import Any, NoReturn

import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, imputils, types
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    models,
    overload_attribute,
    overload_method,
    register_model,
    unbox,
)

from streamlsq.jit.handles import owner_of
from streamlsq.jit.keywords import check_keywords
from streamlsq.jit.lanes import INT64
from streamlsq.jit.layout import INTEGER, REAL, Layout

VERSION = 1

OPERATIONS = ("update", "predict", "slope", "intercept", "n", "sigma", "zscore", "coef", "stderr")
UPDATE, PREDICT, FIRST_READING = range(3)
ARRAY_READINGS = ("coef", "stderr")

REQUEST = Layout(
    "request",
    cell=INTEGER,
    ticket=INTEGER,
    operation=INTEGER,
    address=INTEGER,  # of x; or of room for an array, which is filled only if it is of that size
    count=INTEGER,  # -1 where a single number is there
    stride=INTEGER,
    has_time=INTEGER,
    y=REAL,
    weight=REAL,
    time=REAL,
    answer=REAL,  # for an array, its length
)

PENDING_ERRORS: dict[int, BaseException] = {}  # by thread, why its latest request failed


class PendingError(Exception):
    """Stands for a failed request's error, as compiled code can raise only a fixed class."""

    def __init__(self) -> None:
        raise PENDING_ERRORS.pop(threading.get_ident(), UnboundLocalError("a fit was never set"))


class FitType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"streamlsq.Fit(v{VERSION})")


FIT_TYPE = FitType()


@register_model(FitType)
class _FitModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("cell", types.int64), ("ticket", types.int64)])


_HANDLE = types.UniTuple(types.int64, 2)


@unbox(FitType)
def _unbox_fit(kind: Any, fit: Any, context: Any) -> Any:
    builder = context.builder
    value = cgutils.alloca_once(builder, context.context.get_value_type(kind), zfill=True)
    handle = context.pyapi.call_method(fit, "_numba_handle")
    with builder.if_then(cgutils.is_not_null(builder, handle), likely=True):
        words = cgutils.unpack_tuple(builder, context.unbox(_HANDLE, handle).value)
        builder.store(cgutils.make_anonymous_struct(builder, words), value)
        context.pyapi.decref(handle)
    return NativeValue(builder.load(value), is_error=context.pyapi.c_api_error())


def boxed_fit(handle: tuple[int, int]) -> Any:
    return owner_of(*handle)


@box(FitType)
def _box_fit(kind: Any, value: Any, context: Any) -> Any:
    builder, api = context.builder, context.pyapi
    function = api.unserialize(api.serialize_object(boxed_fit))
    handle = context.box(
        _HANDLE, cgutils.pack_array(builder, cgutils.unpack_tuple(builder, value, 2))
    )
    fit = api.call_function_objargs(function, [handle])
    api.decref(function)
    api.decref(handle)
    return fit


@imputils.lower_constant(FitType)
def _refuse_constant(context: Any, builder: Any, kind: Any, fit: Any) -> NoReturn:
    raise errors.TypingError("pass the fit as an argument: numba would freeze a global one")


@intrinsic
def _send(
    _: Any, fit: Any, operation: Any, x: Any, has_time: Any, y: Any, weight: Any, time: Any
) -> Any:
    """Whether the request succeeded, and its answer. `x` is a float or a 1-D array of them."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        handle, operation, values, *rest = args
        if isinstance(x, types.Array):
            array = context.make_array(x)(context, builder, values)
            data = array.data
            extent = [builder.extract_value(sizes, 0) for sizes in (array.shape, array.strides)]
        else:
            data, extent = cgutils.alloca_once_value(builder, values), [INT64(-1), INT64(8)]
        cell, ticket = cgutils.unpack_tuple(builder, handle, 2)
        fields = [cell, ticket, operation, builder.ptrtoint(data, INT64), *extent, *rest]
        filled = cgutils.make_anonymous_struct(builder, [*fields, ir.DoubleType()(0.0)])
        request = cgutils.alloca_once_value(builder, filled)
        status = cgutils.alloca_once_value(builder, INT64(0))
        # numba zeroes a variable that was never set.
        with builder.if_then(cgutils.is_not_null(builder, cell), likely=True):
            pointer = ir.FunctionType(INT64, [INT64]).as_pointer()
            entry = builder.load(builder.inttoptr(cell, pointer.as_pointer()))
            builder.store(builder.call(entry, [builder.ptrtoint(request, INT64)]), status)
        answer = builder.load(cgutils.gep_inbounds(builder, request, 0, len(fields)))
        succeeded = cgutils.is_not_null(builder, builder.load(status))
        return context.make_tuple(builder, signature.return_type, [succeeded, answer])

    whole, real = types.int64, types.float64
    values = x if isinstance(x, types.Array) else real
    return types.Tuple((types.boolean, real))(fit, whole, values, whole, real, real, real), lower


def _is_real(kind: Any) -> bool:
    return isinstance(kind, types.Float | types.Integer | types.Boolean)


def _needs_conversion(x: Any) -> bool:
    is_array = isinstance(x, types.Array) and x.ndim == 1
    if not _is_real(x.dtype if is_array else x):
        raise errors.TypingError(f"x must be a float or a 1-D array of them, got {x}")
    return bool(is_array and x.dtype != types.float64)


@templates.infer_getattr
class _KeywordGuard(templates.AttributeTemplate):
    """Unlike an overload, it is asked anew for each function. It resolves nothing itself."""

    key = FitType

    def generic_resolve(self, kind: FitType, name: str) -> None:
        if name == "update" and self.context.callstack:  # it is asked again when lowering
            code = self.context.callstack[0].func_id.code
            check_keywords(code, name, ("x", "y", "weight", "time"))


@overload_method(FitType, "update")
def _update_in_numba(fit, x, y, weight=1.0, time=None):  # type: ignore[no-untyped-def]
    if time is None or isinstance(time, types.Omitted | types.NoneType):
        time = types.float64
    for name, kind in {"y": y, "weight": weight, "time": getattr(time, "type", time)}.items():
        if not (_is_real(kind) or isinstance(kind, float | types.Omitted)):
            raise errors.TypingError(f"{name} must be a float, got {kind}")
    if _needs_conversion(x):
        return lambda fit, x, y, weight=1.0, time=None: fit.update(
            x.astype(np.float64), y, weight, time
        )

    def update(fit, x, y, weight=1.0, time=None):  # type: ignore[no-untyped-def]
        if time is None:
            succeeded, error = _send(fit, UPDATE, x, 0, y, weight, np.nan)
        else:
            succeeded, error = _send(fit, UPDATE, x, 1, y, weight, time)
        if not succeeded:
            raise PendingError
        return error

    return update


@overload_method(FitType, "predict")
def _predict_in_numba(fit, x):  # type: ignore[no-untyped-def]
    if _needs_conversion(x):
        return lambda fit, x: fit.predict(x.astype(np.float64))

    def predict(fit, x):  # type: ignore[no-untyped-def]
        succeeded, value = _send(fit, PREDICT, x, 0, 0.0, 0.0, 0.0)
        if not succeeded:
            raise PendingError
        return value

    return predict


def _define_reading(operation: int, name: str) -> None:
    convert = int if name == "n" else float

    def read_number(fit):  # type: ignore[no-untyped-def]
        succeeded, value = _send(fit, operation, 0.0, 0, 0.0, 0.0, 0.0)
        if not succeeded:
            raise PendingError
        return convert(value)

    def read_array(fit):  # type: ignore[no-untyped-def]
        succeeded, length = _send(fit, operation, 0.0, 0, 0.0, 0.0, 0.0)
        while succeeded:  # another thread may change the length meanwhile
            values = np.empty(int(length))
            succeeded, length = _send(fit, operation, values, 0, 0.0, 0.0, 0.0)
            if succeeded and length == len(values):
                return values
        raise PendingError

    reader = read_array if name in ARRAY_READINGS else read_number
    overload_attribute(FitType, name)(lambda fit: reader)


for _operation in range(FIRST_READING, len(OPERATIONS)):
    _define_reading(_operation, OPERATIONS[_operation])
