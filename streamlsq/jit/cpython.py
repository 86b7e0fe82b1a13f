"""Emit the LLVM that loads a Python object's fields, or calls CPython's C interface."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from streamlsq.jit import offsets
from streamlsq.jit.lanes import INT64

BYTE = ir.IntType(8)
BYTES = BYTE.as_pointer()


def load_member(builder: Any, owner: Any, offset: Any, kind: Any = BYTES) -> Any:
    address = builder.gep(owner, [INT64(offset) if isinstance(offset, int) else offset])
    return builder.load(builder.bitcast(address, kind.as_pointer()))


def tuple_entry(builder: Any, owner: Any, index: Any) -> Any:
    offset = builder.add(builder.mul(index, INT64(8)), INT64(offsets.TUPLE_ITEMS))
    return load_member(builder, owner, offset)


def call_python(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)
