"""Emit the LLVM that loads a Python object's fields, or calls CPython's C interface."""

import ctypes
import importlib
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

from streamlsq.jit import offsets
from streamlsq.jit.lanes import INT64

BYTE = ir.IntType(8)
BYTES = BYTE.as_pointer()

_NEW_FROM_DESCR = 94  # its place in NumPy's table of functions, which is part of the ABI


def _numpy_function(place: int) -> int:
    package = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
    capsule = importlib.import_module(f"{package}._multiarray_umath")._ARRAY_API
    signature = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p
    )
    return int(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)[place])


# Addresses differ in every process, so cached code finds it by name when it is loaded.
NEW_ARRAY_SYMBOL = "streamlsq_new_array"
binding.add_symbol(NEW_ARRAY_SYMBOL, _numpy_function(_NEW_FROM_DESCR))


def load_member(builder: Any, owner: Any, offset: Any, kind: Any = BYTES) -> Any:
    address = builder.gep(owner, [INT64(offset) if isinstance(offset, int) else offset])
    return builder.load(builder.bitcast(address, kind.as_pointer()))


def tuple_entry(builder: Any, owner: Any, index: Any) -> Any:
    offset = builder.add(builder.mul(index, INT64(8)), INT64(offsets.TUPLE_ITEMS))
    return load_member(builder, owner, offset)


def call_python(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)
