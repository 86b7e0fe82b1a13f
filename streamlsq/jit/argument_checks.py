"""Emit the checks of a driver's arrays, which run as it unboxes them.

Each takes numba's unboxing context, and gives a bit that is true where it has set a TypeError.
"""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import binding
from numba.core import cgutils

from streamlsq.jit import offsets
from streamlsq.jit.cpython import BYTE, BYTES, call_python, load_member, tuple_entry
from streamlsq.jit.lanes import INT32, INT64

# Addresses differ in every process, so cached code finds them by name when it is loaded.
_TYPE_SYMBOLS = {np.ndarray: "streamlsq_array_type", tuple: "streamlsq_tuple_type"}
for _kind, _symbol in _TYPE_SYMBOLS.items():
    binding.add_symbol(_symbol, id(_kind))


@contextmanager
def _if_instance(context: Any, value: Any, kind: type) -> Iterator[None]:
    builder = context.builder
    wanted = context.context.get_c_value(builder, BYTE, _TYPE_SYMBOLS[kind])
    actual = load_member(builder, value, offsets.TYPE)
    is_subtype = call_python(builder, "PyType_IsSubtype", INT32, actual, wanted)
    with builder.if_then(cgutils.is_not_null(builder, is_subtype), likely=True):
        yield


def _is_flat_array(context: Any, value: Any, dtype: type) -> Any:
    builder = context.builder
    verdict = cgutils.alloca_once_value(builder, cgutils.false_bit)
    # Two of C's types may be the same dtype, as long and long long are on Linux.
    codes = [code for code in "dlq" if np.dtype(code) == dtype]
    with _if_instance(context, value, np.ndarray):
        descriptor = load_member(builder, value, offsets.ARRAY_DTYPE)
        code = load_member(builder, descriptor, offsets.DTYPE_CODE, BYTE)
        order = load_member(builder, descriptor, offsets.DTYPE_BYTE_ORDER, BYTE)
        dimensions = load_member(builder, value, offsets.ARRAY_NDIM, INT32)
        flags = load_member(builder, value, offsets.ARRAY_FLAGS, INT32)
        matches = [builder.icmp_unsigned("==", code, BYTE(ord(wanted))) for wanted in codes]
        conditions = (
            functools.reduce(builder.or_, matches),
            builder.icmp_unsigned("!=", order, BYTE(ord(">"))),
            builder.icmp_signed("==", dimensions, INT32(1)),
            cgutils.is_not_null(builder, builder.and_(flags, INT32(offsets.CONTIGUOUS_FLAG))),
        )
        builder.store(functools.reduce(builder.and_, conditions), verdict)
    return builder.load(verdict)


def _refuse_unless(context: Any, accepted: Any, expected: str, value: Any) -> Any:
    builder = context.builder
    refused = builder.not_(accepted)
    with cgutils.if_unlikely(builder, refused):
        message = f"a kernel's argument must be {expected}, got %.400R"
        context.pyapi.err_format("PyExc_TypeError", message, builder.bitcast(value, BYTES))
    return refused


def refuse_array(context: Any, value: Any, dtype: type) -> Any:
    expected = f"a flat, contiguous {dtype.__name__} array"
    return _refuse_unless(context, _is_flat_array(context, value, dtype), expected, value)


def refuse_buffers(context: Any, value: Any) -> Any:
    builder = context.builder
    verdict = cgutils.alloca_once_value(builder, cgutils.false_bit)
    culprit = cgutils.alloca_once_value(builder, value)
    with _if_instance(context, value, tuple):
        length = load_member(builder, value, offsets.SEQUENCE_LENGTH, INT64)
        builder.store(cgutils.is_not_null(builder, length), verdict)
        with cgutils.for_range(builder, length) as loop:
            entry = tuple_entry(builder, value, loop.index)
            is_wrong = builder.not_(_is_flat_array(context, entry, np.float64))
            with cgutils.if_unlikely(builder, is_wrong):
                builder.store(cgutils.false_bit, verdict)
                builder.store(entry, culprit)
    expected = "a tuple of flat, contiguous float64 arrays"
    return _refuse_unless(context, builder.load(verdict), expected, builder.load(culprit))
