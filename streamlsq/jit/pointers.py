"""Call one driver from another by its address, so that neither is compiled into the other."""

from typing import Any

from llvmlite import ir
from numba.core import types

from streamlsq.jit.compiler import builtin
from streamlsq.jit.lanes import INT64


def call_at(address: int, *arguments: Any) -> int:
    """Call a driver that returns an int. The arguments' types must be its own."""
    raise TypeError("only kernels can call this")


def _call_by_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, *arguments = args
    function = ir.FunctionType(INT64, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, function.as_pointer()), arguments)


builtin(call_at, types.int64, _call_by_address)
