"""Load and store one row per lane in arrays of any stride.

Rows are given as an integer, as `spaced` rows, or as a vector of row numbers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

from streamlsq.kernels.machine.compiler import builtin
from streamlsq.kernels.machine.lanes import (
    DOUBLE,
    INT32,
    INT64,
    Vector,
    count_lanes,
    filled,
    real_type,
    shaped_like,
)
from streamlsq.kernels.machine.memory import check_bounds


class _Spaced(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"spaced{lanes}")


@register_model(_Spaced)
class _SpacedModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, [("first", types.int64), ("step", types.int64)])


def spaced(first: int, step: int, like: Any) -> Any:
    """The rows first, first + step, ...: one for each lane of `like`."""


builtin(
    spaced,
    lambda first, step, like: _Spaced(like.lanes)(types.int64, types.int64, like),
    lambda context, builder, signature, args: cgutils.make_anonymous_struct(builder, args[:2]),
)


def _addresses(builder: Any, kind: Any, args: Any, element: Any) -> list[Any]:
    address, stride, length, rows = args[:4]
    if isinstance(kind, _Spaced):
        first, step = cgutils.unpack_tuple(builder, rows, 2)
        numbers = [first, builder.add(first, builder.mul(step, INT64(kind.lanes - 1)))]
        offsets, jump = [builder.mul(first, stride)], builder.mul(step, stride)
        while len(offsets) < kind.lanes:
            offsets.append(builder.add(offsets[-1], jump))
    else:
        numbers = [rows]
        if isinstance(kind, Vector):
            lanes = (builder.extract_element(rows, INT32(lane)) for lane in range(kind.lanes))
            numbers = [builder.fptosi(lane, INT64) for lane in lanes]
        offsets = [builder.mul(number, stride) for number in numbers]
    for number in numbers:
        check_bounds(builder, number, length)
    return [builder.inttoptr(builder.add(address, at), element.as_pointer()) for at in offsets]


def _gather(context: Any, builder: Any, kind: Any, args: Any, element: Any) -> Any:
    addresses = _addresses(builder, kind, args, element)
    if len(addresses) == 1:
        return builder.load(addresses[0], align=1)
    vector = ir.VectorType(element, len(addresses))

    def one_by_one() -> Any:
        values = vector(ir.Undefined)
        for lane, address in enumerate(addresses):
            values = builder.insert_element(values, builder.load(address, align=1), INT32(lane))
        return values

    if not isinstance(kind, _Spaced):
        return one_by_one()
    jump = builder.mul(builder.extract_value(args[3], 1), args[1])
    adjacent = builder.icmp_signed("==", jump, INT64(context.get_abi_sizeof(element)))
    result = cgutils.alloca_once(builder, vector)
    with builder.if_else(adjacent) as (together, apart):
        with together:
            whole = builder.bitcast(addresses[0], vector.as_pointer())
            builder.store(builder.load(whole, align=1), result)
        with apart:
            builder.store(one_by_one(), result)
    return builder.load(result)


def _loader(element: Any, results: int = 1) -> Callable[[Any], Callable[..., Any]]:
    """Turn ``convert(builder, loaded)`` into ``load(address, stride, length, rows)``."""

    def typer(*args: Any) -> Any:
        real = real_type(count_lanes(args[3]))
        return (real if results == 1 else types.UniTuple(real, results))(*args)

    def declare(convert: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return convert(builder, _gather(context, builder, signature.args[3], args, element))

        return builtin(convert, typer, lower)

    return declare


@_loader(DOUBLE)
def load_float64(builder: Any, values: Any) -> Any:
    return values


@_loader(ir.FloatType())
def load_float32(builder: Any, values: Any) -> Any:
    return builder.fpext(values, shaped_like(values, DOUBLE))


@_loader(INT64, results=2)
def load_int64(builder: Any, values: Any) -> Any:
    """Two doubles, each exact: the upper 32 bits, signed, and the lower 32 less 2**31."""
    halves, doubles = shaped_like(values, INT32), shaped_like(values, DOUBLE)
    upper = builder.trunc(builder.ashr(values, filled(values.type, 32)), halves)
    lower = builder.xor(builder.trunc(values, halves), filled(halves, -(2**31)))
    return cgutils.pack_array(builder, [builder.sitofp(half, doubles) for half in (upper, lower)])


def store_float64(address: int, stride: int, length: int, rows: Any, values: Any) -> None:
    """Write each lane's value to its row."""


def _scatter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _addresses(builder, signature.args[3], args, DOUBLE)
    if len(addresses) == 1:
        builder.store(args[4], addresses[0])
    else:
        for lane, address in enumerate(addresses):
            builder.store(builder.extract_element(args[4], INT32(lane)), address)
    return context.get_dummy_value()


builtin(store_float64, types.none, _scatter)
