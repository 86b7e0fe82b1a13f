"""Read and make NumPy arrays."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from streamlsq.jit import offsets
from streamlsq.jit.cpython import BYTES, NEW_ARRAY_SYMBOL, call_python, load_member
from streamlsq.jit.lanes import DOUBLE, INT32, INT64
from streamlsq.jit.memory import SpanType, check_bounds
from streamlsq.jit.objects import ObjectType, array_span, object_function


@object_function(types.int64)
def array_dimensions(builder: Any, array: Any) -> Any:
    return builder.sext(load_member(builder, array, offsets.ARRAY_NDIM, INT32), INT64)


@object_function(types.int64)
def array_dtype(builder: Any, array: Any) -> Any:
    return load_member(builder, array, offsets.ARRAY_DTYPE, INT64)


@object_function(types.int64)
def array_length(builder: Any, array: Any) -> Any:
    return builder.extract_value(array_span(builder, array), 1)


@object_function(types.int64)
def array_address(builder: Any, array: Any) -> Any:
    return load_member(builder, array, offsets.ARRAY_DATA, INT64)


@object_function(types.int64, types.int64)
def array_extent(builder: Any, array: Any, axis: Any) -> Any:
    shape = load_member(builder, array, offsets.ARRAY_SHAPE)
    return load_member(builder, shape, builder.mul(axis, INT64(8)), INT64)


@object_function(types.int64, types.int64)
def array_stride(builder: Any, array: Any, axis: Any) -> Any:
    strides = load_member(builder, array, offsets.ARRAY_STRIDES)
    return load_member(builder, strides, builder.mul(axis, INT64(8)), INT64)


@object_function(types.float64, types.int64)
def array_item(builder: Any, array: Any, index: Any) -> Any:
    stride = load_member(builder, load_member(builder, array, offsets.ARRAY_STRIDES), 0, INT64)
    data = load_member(builder, array, offsets.ARRAY_DATA)
    return load_member(builder, data, builder.mul(index, stride), DOUBLE)


@object_function(ObjectType(), ObjectType(), types.int64)
def new_array(builder: Any, kind: Any, dtype: Any, length: Any) -> Any:
    """An empty 1-D array, or null after an exception. No Python code runs meanwhile."""
    call_python(builder, "Py_IncRef", ir.VoidType(), dtype)  # the array takes it over
    shape, null = cgutils.alloca_once_value(builder, length), BYTES(None)
    call = (kind, dtype, INT32(1), shape, null, null, INT32(0), null)
    return call_python(builder, NEW_ARRAY_SYMBOL, BYTES, *call)


@object_function(types.boolean)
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


@object_function(SpanType(1))
def values_of(builder: Any, array: Any) -> Any:
    """A contiguous float64 array's entries."""
    return array_span(builder, array)


def _index_address(builder: Any, indexes: Any, index: Any) -> Any:
    check_bounds(builder, index, builder.extract_value(array_span(builder, indexes), 1))
    return builder.gep(
        load_member(builder, indexes, offsets.ARRAY_DATA, INT64.as_pointer()), [index]
    )


@object_function(types.int64, types.int64)
def index_at(builder: Any, indexes: Any, index: Any) -> Any:
    """An entry of a contiguous int64 array."""
    return builder.load(_index_address(builder, indexes, index))


@object_function(types.int64, types.int64, types.int64)
def set_index(builder: Any, indexes: Any, index: Any, value: Any) -> Any:
    builder.store(value, _index_address(builder, indexes, index))
    return value
