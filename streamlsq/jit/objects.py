"""Read Python objects in place, which is several times cheaper than numba's unboxing.

Everything here is part of the C interface that CPython and NumPy keep stable.
"""

import datetime as dt
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

from streamlsq.jit.compiler import builtin
from streamlsq.jit.lanes import DOUBLE, INT32, INT64
from streamlsq.jit.layout import Layout
from streamlsq.jit.memory import RecordType, SpanType, check_bounds, make_view
from streamlsq.jit.spec import Spec

_BYTES = ir.IntType(8).as_pointer()
_HEADER = object.__basicsize__
_TYPE = _HEADER - 8
_TUPLE_ITEMS = tuple.__basicsize__
_ARRAY_DATA, _ARRAY_NDIM, _ARRAY_SHAPE, _ARRAY_STRIDES = (_HEADER + 8 * i for i in range(4))
_ARRAY_DTYPE = _HEADER + 40
_DATETIME_FIELDS, _DATETIME_ZONE = _HEADER + 9, _HEADER + 24

# Addresses differ in every process, so kernels get them as data.
KNOWN_OBJECTS = {
    "none": None,
    "one": 1.0,
    "weight_name": sys.intern("weight"),
    "time_name": sys.intern("time"),
    "new_array": np.empty,
    "float_type": float,
    "float64_type": np.float64,
    "int_type": int,
    "str_type": str,
    "list_type": list,
    "tuple_type": tuple,
    "dict_type": dict,
    "datetime_type": dt.datetime,
    "datetime64_type": np.datetime64,
    "utc": dt.UTC,
    "array_type": np.ndarray,
    "float64_dtype": np.dtype(np.float64),
}


class ObjectType(types.Opaque):
    def __init__(self, spec: Spec | None = None) -> None:
        self.spec = spec
        super().__init__(f"object_{spec.label}" if spec else "object")


register_model(ObjectType)(models.OpaqueModel)


class Object:
    """Any Python object, borrowed for the length of the call."""

    @staticmethod
    def numba_type(spec: Spec) -> Any:
        return ObjectType()


class Buffers:
    """A tuple of flat float64 arrays, whose type carries the spec to compile for."""

    @staticmethod
    def numba_type(spec: Spec) -> Any:
        return ObjectType(spec)


def _member(builder: Any, owner: Any, offset: Any, kind: Any = _BYTES) -> Any:
    address = builder.gep(owner, [INT64(offset) if isinstance(offset, int) else offset])
    return builder.load(builder.bitcast(address, kind.as_pointer()))


def _array_span(builder: Any, array: Any) -> Any:
    length = _member(builder, _member(builder, array, _ARRAY_SHAPE), 0, INT64)
    return make_view(builder, _member(builder, array, _ARRAY_DATA, DOUBLE.as_pointer()), length)


@unbox(ObjectType)
def _unbox_object(kind: Any, value: Any, context: Any) -> Any:
    return NativeValue(value)


@box(ObjectType)
def _box_object(kind: Any, value: Any, context: Any) -> Any:
    return value  # a kernel that returns an object has made a new reference


@unbox(SpanType)
def _unbox_span(kind: Any, value: Any, context: Any) -> Any:
    return NativeValue(_array_span(context.builder, value))


def _reader(result: Any, *parameters: Any) -> Any:
    """Turn ``emit(builder, owner, *values)`` into a kernel function of an object."""

    def declare(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *args)

        return builtin(emit, lambda owner, *_: result(owner, *parameters), lower)

    return declare


def _call_python(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@_reader(SpanType(1), types.int64)
def buffer_at(builder: Any, buffers: Any, index: Any) -> Any:
    offset = builder.add(builder.mul(index, INT64(8)), INT64(_TUPLE_ITEMS))
    return _array_span(builder, _member(builder, buffers, offset))


@_reader(types.int64)
def identity(builder: Any, owner: Any) -> Any:
    return builder.ptrtoint(owner, INT64)


@_reader(types.int64)
def type_identity(builder: Any, owner: Any) -> Any:
    return _member(builder, owner, _TYPE, INT64)


@_reader(types.float64)
def float_value(builder: Any, number: Any) -> Any:
    return _member(builder, number, _HEADER, DOUBLE)


@_reader(types.int64)
def int_value(builder: Any, number: Any) -> Any:
    """An int's value, or 2**62 where it does not fit."""
    overflow = cgutils.alloca_once(builder, INT32)
    value = _call_python(builder, "PyLong_AsLongLongAndOverflow", INT64, number, overflow)
    return builder.select(cgutils.is_null(builder, builder.load(overflow)), value, INT64(2**62))


@_reader(types.int64)
def sequence_length(builder: Any, sequence: Any) -> Any:
    return _member(builder, sequence, _HEADER, INT64)


@_reader(ObjectType(), types.int64)
def list_item(builder: Any, sequence: Any, index: Any) -> Any:
    return _call_python(builder, "PyList_GetItem", _BYTES, sequence, index)


@_reader(ObjectType(), types.int64)
def tuple_item(builder: Any, sequence: Any, index: Any) -> Any:
    return _member(
        builder, sequence, builder.add(builder.mul(index, INT64(8)), INT64(_TUPLE_ITEMS))
    )


@_reader(ObjectType(), ObjectType())
def dict_item(builder: Any, mapping: Any, key: Any) -> Any:
    """Null where the key is absent."""
    return _call_python(builder, "PyDict_GetItem", _BYTES, mapping, key)


@_reader(types.int64, types.int64)
def datetime_byte(builder: Any, stamp: Any, index: Any) -> Any:
    """Year (two), month, day, hour, minute, second, microsecond (three). -1: has it a zone?"""
    offset = builder.add(index, INT64(_DATETIME_FIELDS))
    return builder.zext(_member(builder, stamp, offset, ir.IntType(8)), INT64)


@_reader(types.int64)
def datetime_zone(builder: Any, stamp: Any) -> Any:
    return _member(builder, stamp, _DATETIME_ZONE, INT64)


@_reader(types.int64)
def datetime64_ticks(builder: Any, stamp: Any) -> Any:
    return _member(builder, stamp, _HEADER, INT64)


@_reader(types.int64)
def datetime64_unit(builder: Any, stamp: Any) -> Any:
    """NumPy's code for the unit, or -1 for a multiple of one."""
    unit, count = (_member(builder, stamp, _HEADER + at, INT32) for at in (8, 12))
    is_single = builder.icmp_signed("==", count, INT32(1))
    return builder.select(is_single, builder.sext(unit, INT64), INT64(-1))


@_reader(types.int64)
def array_dimensions(builder: Any, array: Any) -> Any:
    return builder.sext(_member(builder, array, _ARRAY_NDIM, INT32), INT64)


@_reader(types.int64)
def array_dtype(builder: Any, array: Any) -> Any:
    return _member(builder, array, _ARRAY_DTYPE, INT64)


@_reader(types.int64)
def array_length(builder: Any, array: Any) -> Any:
    return builder.extract_value(_array_span(builder, array), 1)


@_reader(types.float64, types.int64)
def array_item(builder: Any, array: Any, index: Any) -> Any:
    stride = _member(builder, _member(builder, array, _ARRAY_STRIDES), 0, INT64)
    data = _member(builder, array, _ARRAY_DATA)
    return _member(builder, data, builder.mul(index, stride), DOUBLE)


@_reader(ObjectType(), types.int64)
def argument(builder: Any, arguments: Any, index: Any) -> Any:
    """An entry of a vectorcall's arguments."""
    return _member(builder, arguments, builder.mul(index, INT64(8)))


@_reader(ObjectType(Spec()))
def first_slot(builder: Any, instance: Any) -> Any:
    """The attribute that is alone in the `__slots__` of the instance's root class."""
    return _member(builder, instance, _HEADER)


@_reader(ObjectType())
def object_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _BYTES)


@_reader(ObjectType(Spec()))
def buffers_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _BYTES)


@_reader(ObjectType())
def new_float(builder: Any, value: Any) -> Any:
    return _call_python(builder, "PyFloat_FromDouble", _BYTES, value)


@_reader(ObjectType(), ObjectType())
def call_with(builder: Any, function: Any, argument: Any) -> Any:
    """``function(argument)``, or null after an exception."""
    arguments = cgutils.alloca_once_value(builder, argument)
    call = (function, builder.bitcast(arguments, _BYTES), INT64(1), _BYTES(None))
    return _call_python(builder, "PyObject_Vectorcall", _BYTES, *call)


@_reader(ObjectType())
def new_int(builder: Any, value: Any) -> Any:
    return _call_python(builder, "PyLong_FromLongLong", _BYTES, value)


@_reader(types.none)
def release(builder: Any, owner: Any) -> Any:
    """Give up a reference, which may be null."""
    _call_python(builder, "Py_DecRef", ir.VoidType(), owner)
    return _BYTES(None)


def has_exception() -> bool:
    raise TypeError("only kernels can call this")


builtin(
    has_exception,
    types.boolean,
    lambda context, builder, *_: cgutils.is_not_null(
        builder, _call_python(builder, "PyErr_Occurred", _BYTES)
    ),
)


@_reader(SpanType(1))
def values_of(builder: Any, array: Any) -> Any:
    """A contiguous float64 array's entries."""
    return _array_span(builder, array)


def forwarder(method_name: str) -> Any:
    """Make ``forward(instance, arguments, count, keywords)``, a vectorcall of that method."""

    def forward(builder: Any, instance: Any, *call: Any) -> Any:
        name = cpu_target.target_context.insert_const_string(builder.module, method_name)
        method = _call_python(builder, "PyObject_GetAttrString", _BYTES, instance, name)
        result = cgutils.alloca_once_value(builder, method)
        with builder.if_then(cgutils.is_not_null(builder, method)):
            value = _call_python(builder, "PyObject_Vectorcall", _BYTES, method, *call)
            builder.store(value, result)
            _call_python(builder, "Py_DecRef", ir.VoidType(), method)
        return builder.load(result)

    return _reader(ObjectType(), ObjectType(), types.int64, ObjectType())(forward)


def _index_address(builder: Any, indexes: Any, index: Any) -> Any:
    check_bounds(builder, index, builder.extract_value(_array_span(builder, indexes), 1))
    return builder.gep(_member(builder, indexes, _ARRAY_DATA, INT64.as_pointer()), [index])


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
        data = _member(builder, _member(builder, args[0], _TUPLE_ITEMS), _ARRAY_DATA)
        doubles = builder.bitcast(data, DOUBLE.as_pointer())
        return make_view(builder, doubles, _member(builder, data, 0, INT64))

    return intrinsic(lambda _, buffers: (RecordType(layout, buffers.spec, 1)(buffers), lower))
