"""Reach a driver or a record by its address. Neither driver is then compiled into the other."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from streamlsq.jit.compiler import builtin
from streamlsq.jit.lanes import DOUBLE, INT64
from streamlsq.jit.layout import Layout
from streamlsq.jit.memory import Record, RecordType, Span, SpanType, check_bounds, make_view
from streamlsq.jit.spec import Spec


def call_at(address: int, *arguments: Any) -> int:
    """Call a driver that returns an int. The arguments' types must be its own."""
    raise TypeError("only kernels can call this")


def _call_by_address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, *arguments = args
    function = ir.FunctionType(INT64, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, function.as_pointer()), arguments)


builtin(call_at, types.int64, _call_by_address)


def pointer_to(layout: Layout) -> Callable[[int], Record]:
    """Make ``view(address)``, for a layout that holds only numbers."""

    def view(address: int) -> Record:
        raise TypeError("only kernels can call this")

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return make_view(builder, builder.inttoptr(args[0], DOUBLE.as_pointer()), 0)

    return builtin(view, lambda _: RecordType(layout, Spec(), 1)(types.int64), lower)


def span_at(address: int, length: int) -> Any:
    raise TypeError("only kernels can call this")


builtin(
    span_at,
    lambda *_: SpanType(1)(types.int64, types.int64),
    lambda _, builder, __, args: make_view(
        builder, builder.inttoptr(args[0], DOUBLE.as_pointer()), args[1]
    ),
)


def copy_bytes(target: Span, source: Span) -> None:
    """`copy` for spans that do not overlap. At a constant length it is a few moves."""
    raise TypeError("only kernels can call this")


def _copy_span(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (target, length), (source, available) = (cgutils.unpack_tuple(builder, s, 2) for s in args)
    check_bounds(builder, length, builder.add(available, INT64(1)))
    cgutils.raw_memcpy(builder, target, source, length, 8 * signature.args[0].lanes)
    return context.get_dummy_value()


builtin(copy_bytes, types.none, _copy_span)
