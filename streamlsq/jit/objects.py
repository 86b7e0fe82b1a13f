"""Read Python objects in place, which is several times cheaper than numba's unboxing.

`assumptions` checks every offset used here against objects whose contents are known.
"""

import struct
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, targetconfig, types
from numba.core.registry import cpu_target
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

from streamlsq.jit import offsets
from streamlsq.jit.argument_checks import refuse_array, refuse_buffers
from streamlsq.jit.assumptions import FINDINGS
from streamlsq.jit.compiler import builtin
from streamlsq.jit.cpython import (
    BYTE,
    BYTES,
    call_python,
    load_member,
    tuple_entry,
)
from streamlsq.jit.lanes import DOUBLE, INT32, INT64
from streamlsq.jit.layout import Layout
from streamlsq.jit.memory import RecordType, SpanType, make_view
from streamlsq.jit.spec import Spec

_C_LONG = ir.IntType(8 * struct.calcsize("l"))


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


def array_span(builder: Any, array: Any) -> Any:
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
        builder.store(array_span(builder, value), span)
    return NativeValue(builder.load(span), is_error=refused)


def object_function(result: Any, *parameters: Any) -> Any:
    """Turn ``emit(builder, owner, *values)`` into a kernel function of an object."""

    def declare(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *args)

        return builtin(emit, lambda owner, *_: result(owner, *parameters), lower)

    return declare


@object_function(SpanType(1), types.int64)
def buffer_at(builder: Any, buffers: Any, index: Any) -> Any:
    return array_span(builder, tuple_entry(builder, buffers, index))


@object_function(types.int64)
def identity(builder: Any, owner: Any) -> Any:
    return builder.ptrtoint(owner, INT64)


@object_function(types.int64)
def type_identity(builder: Any, owner: Any) -> Any:
    return load_member(builder, owner, offsets.TYPE, INT64)


@object_function(types.float64)
def float_value(builder: Any, number: Any) -> Any:
    return load_member(builder, number, offsets.FLOAT_VALUE, DOUBLE)


@object_function(types.int64)
def int_value(builder: Any, number: Any) -> Any:
    """An int's value, or 2**62 where it does not fit."""
    overflow = cgutils.alloca_once(builder, INT32)
    value = call_python(builder, "PyLong_AsLongLongAndOverflow", INT64, number, overflow)
    return builder.select(cgutils.is_null(builder, builder.load(overflow)), value, INT64(2**62))


@object_function(types.int64)
def sequence_length(builder: Any, sequence: Any) -> Any:
    return load_member(builder, sequence, offsets.SEQUENCE_LENGTH, INT64)


@object_function(ObjectType(), types.boolean)
def items_of(builder: Any, sequence: Any, is_list: Any) -> Any:
    """A list's or a tuple's items, for `argument`. A list's last only until Python next runs."""
    items = cgutils.alloca_once_value(builder, builder.gep(sequence, [INT64(offsets.TUPLE_ITEMS)]))
    with builder.if_then(is_list):
        builder.store(load_member(builder, sequence, offsets.LIST_ITEMS), items)
    return builder.load(items)


@object_function(ObjectType(), types.int64)
def tuple_item(builder: Any, sequence: Any, index: Any) -> Any:
    return tuple_entry(builder, sequence, index)


@object_function(ObjectType(), ObjectType())
def dict_item(builder: Any, mapping: Any, key: Any) -> Any:
    """Null where the key is absent."""
    return call_python(builder, "PyDict_GetItem", BYTES, mapping, key)


@object_function(types.int64, types.int64)
def int64_member(builder: Any, owner: Any, offset: Any) -> Any:
    return load_member(builder, owner, offset, INT64)


@object_function(types.int64, types.int64)
def int32_member(builder: Any, owner: Any, offset: Any) -> Any:
    return builder.sext(load_member(builder, owner, offset, INT32), INT64)


@object_function(ObjectType())
def weak_target(builder: Any, reference: Any) -> Any:
    """None once it is gone."""
    return load_member(builder, reference, offsets.WEAK_TARGET)


@object_function(ObjectType(), types.int64)
def argument(builder: Any, arguments: Any, index: Any) -> Any:
    """An entry of a vectorcall's arguments."""
    return load_member(builder, arguments, builder.mul(index, INT64(8)))


@object_function(ObjectType(Spec()))
def first_slot(builder: Any, instance: Any) -> Any:
    """The attribute that is alone in the `__slots__` of the instance's root class.

    Null where it is unset, or where this Python keeps it elsewhere.
    """
    return (
        load_member(builder, instance, offsets.FIRST_SLOT) if FINDINGS.finds_slot else BYTES(None)
    )


@object_function(ObjectType())
def object_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, BYTES)


@object_function(ObjectType(Spec()))
def buffers_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, BYTES)


@object_function(ObjectType())
def new_float(builder: Any, value: Any) -> Any:
    return call_python(builder, "PyFloat_FromDouble", BYTES, value)


@object_function(ObjectType(), ObjectType())
def call_with(builder: Any, function: Any, argument: Any) -> Any:
    """``function(argument)``, or null after an exception."""
    arguments = cgutils.alloca_once_value(builder, argument)
    call = (function, builder.bitcast(arguments, BYTES), INT64(1), BYTES(None))
    return call_python(builder, "PyObject_Vectorcall", BYTES, *call)


@object_function(ObjectType())
def new_int(builder: Any, value: Any) -> Any:
    return call_python(builder, "PyLong_FromLongLong", BYTES, value)


@object_function(ObjectType(), ObjectType())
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


@object_function(ObjectType())
def new_reference(builder: Any, owner: Any) -> Any:
    call_python(builder, "Py_IncRef", ir.VoidType(), owner)
    return owner


@object_function(types.none, types.int64, ObjectType())
def set_list_item(builder: Any, sequence: Any, index: Any, item: Any) -> Any:
    """It takes over the reference. Freeing the old item may run Python code."""
    call_python(builder, "PyList_SetItem", INT32, sequence, index, item)
    return BYTES(None)


@object_function(types.none)
def release(builder: Any, owner: Any) -> Any:
    """Give up a reference, which may be null."""
    call_python(builder, "Py_DecRef", ir.VoidType(), owner)
    return BYTES(None)


@object_function(types.none)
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

    return object_function(ObjectType(), ObjectType(), types.int64, ObjectType())(forward)


def first_record(layout: Layout) -> Any:
    """Make ``view(buffers)``: the first buffer as a record whose first value is m."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = load_member(
            builder, load_member(builder, args[0], offsets.TUPLE_ITEMS), offsets.ARRAY_DATA
        )
        doubles = builder.bitcast(data, DOUBLE.as_pointer())
        return make_view(builder, doubles, load_member(builder, data, 0, INT64))

    return intrinsic(lambda _, buffers: (RecordType(layout, buffers.spec, 1)(buffers), lower))
