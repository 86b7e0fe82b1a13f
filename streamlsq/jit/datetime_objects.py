"""Read timestamps in place."""

from typing import Any

from llvmlite import ir
from numba.core import types

from streamlsq.jit import offsets
from streamlsq.jit.cpython import load_member
from streamlsq.jit.lanes import INT32, INT64
from streamlsq.jit.objects import object_function


@object_function(types.int64, types.int64)
def datetime_byte(builder: Any, stamp: Any, index: Any) -> Any:
    """Year (two), month, day, hour, minute, second, microsecond (three). -1: has it a zone?"""
    offset = builder.add(index, INT64(offsets.DATETIME_FIELDS))
    return builder.zext(load_member(builder, stamp, offset, ir.IntType(8)), INT64)


@object_function(types.int64)
def datetime_zone(builder: Any, stamp: Any) -> Any:
    return load_member(builder, stamp, offsets.DATETIME_ZONE, INT64)


@object_function(types.int64)
def datetime64_ticks(builder: Any, stamp: Any) -> Any:
    return load_member(builder, stamp, offsets.DATETIME64_TICKS, INT64)


@object_function(types.int64)
def datetime64_unit(builder: Any, stamp: Any) -> Any:
    """NumPy's code for the unit, or -1 for a multiple of one."""
    unit = load_member(builder, stamp, offsets.DATETIME64_UNIT, INT32)
    count = load_member(builder, stamp, offsets.DATETIME64_MULTIPLE, INT32)
    is_single = builder.icmp_signed("==", count, INT32(1))
    return builder.select(is_single, builder.sext(unit, INT64), INT64(-1))
