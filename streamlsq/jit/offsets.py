"""Where CPython and NumPy keep the fields that kernels read, in bytes from an object's start."""

import ctypes

_HEADER = object.__basicsize__

REFERENCE_COUNT = 0  # its lower half, where there is a GIL
TYPE = _HEADER - 8
FLOAT_VALUE = SEQUENCE_LENGTH = FIRST_SLOT = WEAK_TARGET = _HEADER
LIST_ITEMS = _HEADER + 8  # a pointer to them
TUPLE_ITEMS = tuple.__basicsize__

ARRAY_DATA, ARRAY_NDIM, ARRAY_SHAPE, ARRAY_STRIDES = (_HEADER + 8 * i for i in range(4))
ARRAY_DTYPE, ARRAY_FLAGS = _HEADER + 40, _HEADER + 48
DTYPE_CODE, DTYPE_BYTE_ORDER = _HEADER + 9, _HEADER + 10
CONTIGUOUS_FLAG = 1  # a bit of an array's flags

DATETIME_FIELDS, DATETIME_ZONE = _HEADER + 9, _HEADER + 24
DATETIME64_TICKS, DATETIME64_UNIT, DATETIME64_MULTIPLE = _HEADER, _HEADER + 8, _HEADER + 12


def data_address(array: object) -> int:
    """Where an ndarray's values start. Its own `ctypes` attribute takes five times as long."""
    return ctypes.c_int64.from_address(id(array) + ARRAY_DATA).value
