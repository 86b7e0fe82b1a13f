"""Load and store one row per lane in arrays of any stride.

Rows are given as an integer, as `spaced` rows, or as a vector of row numbers.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import models, register_model

from streamlsq.jit.compiler import builtin
from streamlsq.jit.lanes import (
    DOUBLE,
    INT32,
    INT64,
    REGISTER_LANES,
    Vector,
    by_register,
    count_lanes,
    filled,
    real_type,
    registers,
    registers_of,
    shaped_like,
)
from streamlsq.jit.memory import check_bounds, emit_prefetch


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


def _lane_values(builder: Any, value: Any) -> list[Any]:
    if not isinstance(value.type, ir.ArrayType):
        return [value]
    parts = registers(builder, value)
    return [
        builder.extract_element(part, INT32(i)) for part in parts for i in range(part.type.count)
    ]


def _addresses(builder: Any, kind: Any, args: Any, element: Any) -> Iterator[Any]:
    address, stride, length, rows = args[:4]
    base = builder.inttoptr(address, ir.IntType(8).as_pointer())
    if isinstance(kind, _Spaced):
        first, step = cgutils.unpack_tuple(builder, rows, 2)
        check_bounds(builder, first, length)
        check_bounds(builder, builder.add(first, builder.mul(step, INT64(kind.lanes - 1))), length)
        at, jump = builder.gep(base, [builder.mul(first, stride)]), builder.mul(step, stride)
        for _ in range(kind.lanes):
            yield builder.bitcast(at, element.as_pointer())
            at = builder.gep(at, [jump])
        return
    for row in _lane_values(builder, rows):
        number = builder.fptosi(row, INT64) if isinstance(kind, Vector) else row
        check_bounds(builder, number, length)
        yield builder.bitcast(
            builder.gep(base, [builder.mul(number, stride)]), element.as_pointer()
        )


def _gather(context: Any, builder: Any, kind: Any, args: Any, element: Any) -> Any:
    lanes = count_lanes(kind)
    if lanes == 1:
        return builder.load(next(_addresses(builder, kind, args, element)), align=1)
    whole = registers_of(element, lanes)

    def one_by_one() -> Any:
        parts = [whole.element(ir.Undefined)] * whole.count
        for lane, address in enumerate(_addresses(builder, kind, args, element)):
            part, place = divmod(lane, whole.element.count)
            value = builder.load(address, align=1)
            parts[part] = builder.insert_element(parts[part], value, INT32(place))
        return cgutils.pack_array(builder, parts)

    if not isinstance(kind, _Spaced):
        return one_by_one()
    jump = builder.mul(builder.extract_value(args[3], 1), args[1])
    adjacent = builder.icmp_signed("==", jump, INT64(context.get_abi_sizeof(element)))
    result = cgutils.alloca_once(builder, whole)
    with builder.if_else(adjacent) as (together, apart):
        with together:
            first = next(_addresses(builder, kind, args, whole.element))
            parts = [
                builder.load(builder.gep(first, [INT64(i)]), align=1) for i in range(whole.count)
            ]
            builder.store(cgutils.pack_array(builder, parts), result)
        with apart:
            builder.store(one_by_one(), result)
    return builder.load(result)


def _loader(element: Any) -> Callable[[Any], Callable[..., Any]]:
    """Turn ``convert(builder, register)`` into ``load(address, stride, length, rows)``."""

    def declare(convert: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            loaded = _gather(context, builder, signature.args[3], args, element)
            return by_register(builder, convert, loaded)

        return builtin(convert, lambda *args: real_type(count_lanes(args[3]))(*args), lower)

    return declare


@_loader(DOUBLE)
def load_float64(builder: Any, values: Any) -> Any:
    return values


@_loader(ir.FloatType())
def load_float32(builder: Any, values: Any) -> Any:
    return builder.fpext(values, shaped_like(values, DOUBLE))


@_loader(INT64)
def load_upper_half(builder: Any, values: Any) -> Any:
    """An int64's upper 32 bits, signed."""
    upper = builder.trunc(builder.ashr(values, filled(values.type, 32)), shaped_like(values, INT32))
    return builder.sitofp(upper, shaped_like(values, DOUBLE))


@_loader(INT64)
def load_lower_half(builder: Any, values: Any) -> Any:
    """An int64's lower 32 bits, unsigned."""
    return builder.uitofp(
        builder.trunc(values, shaped_like(values, INT32)), shaped_like(values, DOUBLE)
    )


def load_difference(address: int, stride: int, length: int, earlier: Any, later: Any) -> Any:
    """The int64s of `later` rows less those of `earlier` ones, held to ±2^63, and then rounded."""


def _load_difference(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def subtract(builder: Any, earlier: Any, later: Any) -> Any:
        kind = later.type
        name, form = f"llvm.ssub.sat.v{kind.count}i64", ir.FunctionType(kind, [kind, kind])
        function = cgutils.get_or_insert_function(builder.module, form, name)
        return builder.sitofp(builder.call(function, [later, earlier]), shaped_like(later, DOUBLE))

    ends = [
        _gather(context, builder, signature.args[i], [*args[:3], args[i]], INT64) for i in (3, 4)
    ]
    return by_register(builder, subtract, *ends)


builtin(load_difference, lambda *args: real_type(args[3].lanes)(*args), _load_difference)


def load_four_float64(address: int, stride: int, length: int, rows: Any) -> Any:
    """Four adjacent doubles of each row, as four vectors. It beats four `load_float64`."""


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """A register's worth of rows of four, as a register for each column."""

    def mixed(a: Any, b: Any, pattern: tuple[int, ...], shift: int) -> Any:
        """Alike in each four lanes, where 0 to 3 are those of `a` and 4 to 7 those of `b`."""
        picks = [pick % 4 + shift + pick // 4 * REGISTER_LANES for pick in pattern]
        picks = [pick + start for start in range(0, REGISTER_LANES, 4) for pick in picks]
        return builder.shuffle_vector(a, b, ir.VectorType(INT32, REGISTER_LANES)(picks))

    if len(rows) > 4:
        both = ir.VectorType(INT32, 8)(list(range(8)))
        rows = [builder.shuffle_vector(rows[i], rows[i + 4], both) for i in range(4)]
    pairs = [[mixed(rows[i], rows[i + 1], (0, 4, 2, 6), odd) for i in (0, 2)] for odd in (0, 1)]
    return [mixed(a, b, (0, 1, 4, 5), half) for half in (0, 2) for a, b in pairs]


def _load_four(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _addresses(builder, signature.args[3], args, ir.VectorType(DOUBLE, 4))
    rows = [builder.load(address, align=1) for address in addresses]
    starts = range(0, len(rows), REGISTER_LANES)
    parts = [_transposed(builder, rows[start : start + REGISTER_LANES]) for start in starts]
    columns = [cgutils.pack_array(builder, column) for column in zip(*parts, strict=True)]
    return cgutils.pack_array(builder, columns)


builtin(
    load_four_float64, lambda *args: types.UniTuple(real_type(args[3].lanes), 4)(*args), _load_four
)


def store_float64(address: int, stride: int, length: int, rows: Any, values: Any) -> None:
    """Write each lane's value to its row."""


def _store_by_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _addresses(builder, signature.args[3], args, DOUBLE)
    for value, address in zip(_lane_values(builder, args[4]), addresses, strict=True):
        builder.store(value, address)
    return context.get_dummy_value()


builtin(store_float64, types.none, _store_by_lane)


def prefetch_address(address: int) -> None:
    """Start to bring a cache line in. Any address is safe."""


builtin(
    prefetch_address,
    types.none,
    lambda context, builder, signature, args: emit_prefetch(
        builder, builder.inttoptr(args[0], DOUBLE.as_pointer())
    ),
)
