"""Read Python objects in place, which is several times cheaper than numba's unboxing.

`assumptions` checks every offset used here against objects whose contents are known.
"""

import datetime as dt
import functools
import struct
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, targetconfig, types
from numba.core.registry import cpu_target
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

from streamlsq.jit import offsets
from streamlsq.jit.argument_checks import refuse_array, refuse_buffers
from streamlsq.jit.assumptions import FINDINGS, stamp_offsets
from streamlsq.jit.compiler import builtin
from streamlsq.jit.cpython import (
    BYTE,
    BYTES,
    NEW_ARRAY_SYMBOL,
    call_python,
    load_member,
    tuple_entry,
)
from streamlsq.jit.lanes import DOUBLE, INT32, INT64
from streamlsq.jit.layout import Layout
from streamlsq.jit.memory import RecordType, SpanType, check_bounds, make_view
from streamlsq.jit.spec import Spec
from streamlsq.threads import HAS_GIL

_NO_TYPE = object()
_C_LONG = ir.IntType(8 * struct.calcsize("l"))


def _if_readable(kind: type) -> object:
    """Kernels know a type by its address, so they decline one for which they have another."""
    return _NO_TYPE if kind in FINDINGS.unreadable else kind


# The address of pandas' `Timestamp` and its `stamp_offsets`, once `learn_stamp_type` has run.
_STAMP_FACTS = np.zeros(3)


def learn_stamp_type() -> None:
    """Let kernels read pandas' timestamps from now on, if the program has imported it."""
    kind: Any = getattr(sys.modules.get("pandas"), "Timestamp", None)
    if dt.datetime in getattr(kind, "__mro__", ()):
        _examine_stamps(kind)


@functools.cache
def _examine_stamps(kind: type) -> None:
    if HAS_GIL and (places := stamp_offsets(kind)):
        _STAMP_FACTS[:] = id(kind), *places


# For each level of confidence that has been used, the series of its quantile.
QUANTILE_SERIES: dict[float, Any] = {}

# Addresses differ in every process, so kernels get them as data.
KNOWN_OBJECTS = {
    "none": None,
    "one": 1.0,
    "usual_level": 0.95,
    **{
        f"{word}_name": sys.intern(word)
        for word in ("weight", "time", "level", "kind", "prediction", "confidence")
    },
    "quantile_series": QUANTILE_SERIES,
    "recent_arrays": [None] * 8,
    "reusable_type": _if_readable(np.ndarray),
    "stamp_facts": _STAMP_FACTS,
    "float_type": _if_readable(float),
    "float64_type": _if_readable(np.float64),
    "int_type": int,
    "str_type": str,
    "list_type": _if_readable(list),
    "tuple_type": tuple,
    "dict_type": _if_readable(dict),
    "datetime_type": _if_readable(dt.datetime),
    "datetime64_type": _if_readable(np.datetime64),
    "utc": dt.UTC,
    "array_type": np.ndarray,
    "float64_dtype": np.dtype(np.float64),
}


class ObjectType(types.Opaque):
    def __init__(self, spec: Spec | None = None) -> None:
        self.spec = spec
        super().__init__(f"object_{spec.label}" if spec else "object")


class IndexesType(types.Opaque):
    def __init__(self) -> None:
        super().__init__("indexes")


register_model(ObjectType)(models.OpaqueModel)
register_model(IndexesType)(models.OpaqueModel)


class Object:
    """Any Python object, borrowed for the length of the call."""

    @staticmethod
    def numba_type(spec: Spec) -> Any:
        return ObjectType()


class Buffers:
    """A tuple of flat float64 arrays, whose type carries the spec to compile for.

    Only a driver that releases the GIL checks them. One that holds it has a single row's time.
    """

    @staticmethod
    def numba_type(spec: Spec) -> Any:
        return ObjectType(spec)


class Indexes:
    """A flat, contiguous int64 array, for `index_at`, `set_index` and `array_length`."""

    @staticmethod
    def numba_type(spec: Spec) -> Any:
        return IndexesType()


def _array_span(builder: Any, array: Any) -> Any:
    length = load_member(builder, load_member(builder, array, offsets.ARRAY_SHAPE), 0, INT64)
    return make_view(
        builder, load_member(builder, array, offsets.ARRAY_DATA, DOUBLE.as_pointer()), length
    )


@unbox(ObjectType)
def _unbox_object(kind: Any, value: Any, context: Any) -> Any:
    if kind.spec and targetconfig.ConfigStack().top().release_gil:
        return NativeValue(value, is_error=refuse_buffers(context, value))
    return NativeValue(value)


@unbox(IndexesType)
def _unbox_indexes(kind: Any, value: Any, context: Any) -> Any:
    return NativeValue(value, is_error=refuse_array(context, value, np.int64))


@box(ObjectType)
def _box_object(kind: Any, value: Any, context: Any) -> Any:
    return value  # a kernel that returns an object has made a new reference


@unbox(SpanType)
def _unbox_span(kind: Any, value: Any, context: Any) -> Any:
    builder, refused = context.builder, refuse_array(context, value, np.float64)
    span = cgutils.alloca_once(builder, context.context.get_value_type(kind))
    with builder.if_then(builder.not_(refused), likely=True):
        builder.store(_array_span(builder, value), span)
    return NativeValue(builder.load(span), is_error=refused)


def _reader(result: Any, *parameters: Any) -> Any:
    """Turn ``emit(builder, owner, *values)`` into a kernel function of an object."""

    def declare(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *args)

        return builtin(emit, lambda owner, *_: result(owner, *parameters), lower)

    return declare


@_reader(SpanType(1), types.int64)
def buffer_at(builder: Any, buffers: Any, index: Any) -> Any:
    return _array_span(builder, tuple_entry(builder, buffers, index))


@_reader(types.int64)
def identity(builder: Any, owner: Any) -> Any:
    return builder.ptrtoint(owner, INT64)


@_reader(types.int64)
def type_identity(builder: Any, owner: Any) -> Any:
    return load_member(builder, owner, offsets.TYPE, INT64)


@_reader(types.float64)
def float_value(builder: Any, number: Any) -> Any:
    return load_member(builder, number, offsets.FLOAT_VALUE, DOUBLE)


@_reader(types.int64)
def int_value(builder: Any, number: Any) -> Any:
    """An int's value, or 2**62 where it does not fit."""
    overflow = cgutils.alloca_once(builder, INT32)
    value = call_python(builder, "PyLong_AsLongLongAndOverflow", INT64, number, overflow)
    return builder.select(cgutils.is_null(builder, builder.load(overflow)), value, INT64(2**62))


@_reader(types.int64)
def sequence_length(builder: Any, sequence: Any) -> Any:
    return load_member(builder, sequence, offsets.SEQUENCE_LENGTH, INT64)


@_reader(ObjectType(), types.boolean)
def items_of(builder: Any, sequence: Any, is_list: Any) -> Any:
    """A list's or a tuple's items, for `argument`. A list's last only until Python next runs."""
    items = cgutils.alloca_once_value(builder, builder.gep(sequence, [INT64(offsets.TUPLE_ITEMS)]))
    with builder.if_then(is_list):
        builder.store(load_member(builder, sequence, offsets.LIST_ITEMS), items)
    return builder.load(items)


@_reader(ObjectType(), types.int64)
def tuple_item(builder: Any, sequence: Any, index: Any) -> Any:
    return tuple_entry(builder, sequence, index)


@_reader(ObjectType(), ObjectType())
def dict_item(builder: Any, mapping: Any, key: Any) -> Any:
    """Null where the key is absent."""
    return call_python(builder, "PyDict_GetItem", BYTES, mapping, key)


@_reader(types.int64, types.int64)
def datetime_byte(builder: Any, stamp: Any, index: Any) -> Any:
    """Year (two), month, day, hour, minute, second, microsecond (three). -1: has it a zone?"""
    offset = builder.add(index, INT64(offsets.DATETIME_FIELDS))
    return builder.zext(load_member(builder, stamp, offset, ir.IntType(8)), INT64)


@_reader(types.int64)
def datetime_zone(builder: Any, stamp: Any) -> Any:
    return load_member(builder, stamp, offsets.DATETIME_ZONE, INT64)


@_reader(types.int64)
def datetime64_ticks(builder: Any, stamp: Any) -> Any:
    return load_member(builder, stamp, offsets.DATETIME64_TICKS, INT64)


@_reader(types.int64)
def datetime64_unit(builder: Any, stamp: Any) -> Any:
    """NumPy's code for the unit, or -1 for a multiple of one."""
    unit = load_member(builder, stamp, offsets.DATETIME64_UNIT, INT32)
    count = load_member(builder, stamp, offsets.DATETIME64_MULTIPLE, INT32)
    is_single = builder.icmp_signed("==", count, INT32(1))
    return builder.select(is_single, builder.sext(unit, INT64), INT64(-1))


@_reader(types.int64, types.int64)
def int64_member(builder: Any, owner: Any, offset: Any) -> Any:
    return load_member(builder, owner, offset, INT64)


@_reader(types.int64, types.int64)
def int32_member(builder: Any, owner: Any, offset: Any) -> Any:
    return builder.sext(load_member(builder, owner, offset, INT32), INT64)


@_reader(ObjectType())
def weak_target(builder: Any, reference: Any) -> Any:
    """None once it is gone."""
    return load_member(builder, reference, offsets.WEAK_TARGET)


@_reader(types.int64)
def array_dimensions(builder: Any, array: Any) -> Any:
    return builder.sext(load_member(builder, array, offsets.ARRAY_NDIM, INT32), INT64)


@_reader(types.int64)
def array_dtype(builder: Any, array: Any) -> Any:
    return load_member(builder, array, offsets.ARRAY_DTYPE, INT64)


@_reader(types.int64)
def array_length(builder: Any, array: Any) -> Any:
    return builder.extract_value(_array_span(builder, array), 1)


@_reader(types.int64)
def array_address(builder: Any, array: Any) -> Any:
    return load_member(builder, array, offsets.ARRAY_DATA, INT64)


@_reader(types.int64, types.int64)
def array_extent(builder: Any, array: Any, axis: Any) -> Any:
    shape = load_member(builder, array, offsets.ARRAY_SHAPE)
    return load_member(builder, shape, builder.mul(axis, INT64(8)), INT64)


@_reader(types.int64, types.int64)
def array_stride(builder: Any, array: Any, axis: Any) -> Any:
    strides = load_member(builder, array, offsets.ARRAY_STRIDES)
    return load_member(builder, strides, builder.mul(axis, INT64(8)), INT64)


@_reader(types.float64, types.int64)
def array_item(builder: Any, array: Any, index: Any) -> Any:
    stride = load_member(builder, load_member(builder, array, offsets.ARRAY_STRIDES), 0, INT64)
    data = load_member(builder, array, offsets.ARRAY_DATA)
    return load_member(builder, data, builder.mul(index, stride), DOUBLE)


@_reader(ObjectType(), types.int64)
def argument(builder: Any, arguments: Any, index: Any) -> Any:
    """An entry of a vectorcall's arguments."""
    return load_member(builder, arguments, builder.mul(index, INT64(8)))


@_reader(ObjectType(Spec()))
def first_slot(builder: Any, instance: Any) -> Any:
    """The attribute that is alone in the `__slots__` of the instance's root class.

    Null where it is unset, or where this Python keeps it elsewhere.
    """
    return (
        load_member(builder, instance, offsets.FIRST_SLOT) if FINDINGS.finds_slot else BYTES(None)
    )


@_reader(ObjectType())
def object_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, BYTES)


@_reader(ObjectType(Spec()))
def buffers_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, BYTES)


@_reader(ObjectType())
def new_float(builder: Any, value: Any) -> Any:
    return call_python(builder, "PyFloat_FromDouble", BYTES, value)


@_reader(ObjectType(), ObjectType())
def call_with(builder: Any, function: Any, argument: Any) -> Any:
    """``function(argument)``, or null after an exception."""
    arguments = cgutils.alloca_once_value(builder, argument)
    call = (function, builder.bitcast(arguments, BYTES), INT64(1), BYTES(None))
    return call_python(builder, "PyObject_Vectorcall", BYTES, *call)


@_reader(ObjectType())
def new_int(builder: Any, value: Any) -> Any:
    return call_python(builder, "PyLong_FromLongLong", BYTES, value)


@_reader(ObjectType(), ObjectType())
def new_pair(builder: Any, first: Any, second: Any) -> Any:
    """A tuple that takes over both references; null if either is, or after an exception."""
    pair = cgutils.alloca_once_value(builder, BYTES(None))
    both = builder.and_(*(cgutils.is_not_null(builder, item) for item in (first, second)))
    with builder.if_then(both, likely=True):
        builder.store(call_python(builder, "PyTuple_New", BYTES, INT64(2)), pair)
    with builder.if_else(cgutils.is_not_null(builder, builder.load(pair))) as (made, failed):
        with made:
            for place, item in enumerate((first, second)):
                call_python(
                    builder, "PyTuple_SetItem", INT32, builder.load(pair), INT64(place), item
                )
        with failed:
            for item in (first, second):
                call_python(builder, "Py_DecRef", ir.VoidType(), item)
    return builder.load(pair)


@_reader(ObjectType(), ObjectType(), types.int64)
def new_array(builder: Any, kind: Any, dtype: Any, length: Any) -> Any:
    """An empty 1-D array, or null after an exception. No Python code runs meanwhile."""
    call_python(builder, "Py_IncRef", ir.VoidType(), dtype)  # the array takes it over
    shape, null = cgutils.alloca_once_value(builder, length), BYTES(None)
    call = (kind, dtype, INT32(1), shape, null, null, INT32(0), null)
    return call_python(builder, NEW_ARRAY_SYMBOL, BYTES, *call)


@_reader(types.boolean)
def is_as_new(builder: Any, array: Any) -> Any:
    """Whether a 1-D array has one reference and no weak one, and a new array's flags and stride."""
    found = {
        1: builder.sext(load_member(builder, array, offsets.REFERENCE_COUNT, INT32), INT64),
        0: load_member(builder, array, np.ndarray.__weakrefoffset__, INT64),
        8: load_member(builder, load_member(builder, array, offsets.ARRAY_STRIDES), 0, INT64),
        np.empty(1).flags.num: builder.sext(
            load_member(builder, array, offsets.ARRAY_FLAGS, INT32), INT64
        ),
    }
    matches = [builder.icmp_signed("==", value, INT64(wanted)) for wanted, value in found.items()]
    return functools.reduce(builder.and_, matches)


@_reader(ObjectType())
def new_reference(builder: Any, owner: Any) -> Any:
    call_python(builder, "Py_IncRef", ir.VoidType(), owner)
    return owner


@_reader(types.none, types.int64, ObjectType())
def set_list_item(builder: Any, sequence: Any, index: Any, item: Any) -> Any:
    """It takes over the reference. Freeing the old item may run Python code."""
    call_python(builder, "PyList_SetItem", INT32, sequence, index, item)
    return BYTES(None)


@_reader(types.none)
def release(builder: Any, owner: Any) -> Any:
    """Give up a reference, which may be null."""
    call_python(builder, "Py_DecRef", ir.VoidType(), owner)
    return BYTES(None)


@_reader(types.none)
def set_exception_aside(builder: Any, by_thread: Any) -> Any:
    """Move the exception to a dict, without the traceback that would keep its frames alive."""
    parts = [cgutils.alloca_once(builder, BYTES) for _ in range(3)]
    for function in ("PyErr_Fetch", "PyErr_NormalizeException"):
        call_python(builder, function, ir.VoidType(), *parts)
    kind, error, traceback = map(builder.load, parts)
    none = cpu_target.target_context.get_c_value(builder, BYTE, "_Py_NoneStruct", dllimport=True)
    call_python(builder, "PyException_SetTraceback", INT32, error, none)
    number = call_python(builder, "PyThread_get_thread_ident", _C_LONG)
    thread = call_python(builder, "PyLong_FromUnsignedLong", BYTES, number)
    with builder.if_then(cgutils.is_not_null(builder, thread)):
        call_python(builder, "PyDict_SetItem", INT32, by_thread, thread, error)
    for owned in (thread, kind, error, traceback):
        call_python(builder, "Py_DecRef", ir.VoidType(), owned)
    return BYTES(None)


@_reader(SpanType(1))
def values_of(builder: Any, array: Any) -> Any:
    """A contiguous float64 array's entries."""
    return _array_span(builder, array)


def forwarder(method_name: str) -> Any:
    """Make ``forward(instance, arguments, count, keywords)``, a vectorcall of that method."""

    def forward(builder: Any, instance: Any, *call: Any) -> Any:
        name = cpu_target.target_context.insert_const_string(builder.module, method_name)
        method = call_python(builder, "PyObject_GetAttrString", BYTES, instance, name)
        result = cgutils.alloca_once_value(builder, method)
        with builder.if_then(cgutils.is_not_null(builder, method)):
            value = call_python(builder, "PyObject_Vectorcall", BYTES, method, *call)
            builder.store(value, result)
            call_python(builder, "Py_DecRef", ir.VoidType(), method)
        return builder.load(result)

    return _reader(ObjectType(), ObjectType(), types.int64, ObjectType())(forward)


def _index_address(builder: Any, indexes: Any, index: Any) -> Any:
    check_bounds(builder, index, builder.extract_value(_array_span(builder, indexes), 1))
    return builder.gep(
        load_member(builder, indexes, offsets.ARRAY_DATA, INT64.as_pointer()), [index]
    )


@_reader(types.int64, types.int64)
def index_at(builder: Any, indexes: Any, index: Any) -> Any:
    """An entry of a contiguous int64 array."""
    return builder.load(_index_address(builder, indexes, index))


@_reader(types.int64, types.int64, types.int64)
def set_index(builder: Any, indexes: Any, index: Any, value: Any) -> Any:
    builder.store(value, _index_address(builder, indexes, index))
    return value


def first_record(layout: Layout) -> Any:
    """Make ``view(buffers)``: the first buffer as a record whose first value is m."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = load_member(
            builder, load_member(builder, args[0], offsets.TUPLE_ITEMS), offsets.ARRAY_DATA
        )
        doubles = builder.bitcast(data, DOUBLE.as_pointer())
        return make_view(builder, doubles, load_member(builder, data, 0, INT64))

    return intrinsic(lambda _, buffers: (RecordType(layout, buffers.spec, 1)(buffers), lower))
