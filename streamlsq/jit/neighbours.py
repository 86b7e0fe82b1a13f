"""Operations on vectors whose lanes are consecutive rows."""

import functools
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from streamlsq.jit.compiler import builtin
from streamlsq.jit.lanes import DOUBLE, INT32, INT64, real_type, registers
from streamlsq.jit.memory import SpanType, check_bounds, make_view


def _shuffled(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Some lanes of two registers laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, first.type.count)([*lanes]))


def _last_everywhere(builder: Any, register: Any) -> Any:
    width = register.type.count
    return _shuffled(builder, register, register, [width - 1] * width)


def running_on(earlier: Any, terms: Any) -> Any:
    """The last lane of `earlier`, plus the sum of `terms` up to each lane. All must be finite."""


def _lower_running(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    sums = registers(builder, args[0])[-1:]
    width = sums[0].type.count
    for register in registers(builder, args[1]):
        total = register
        for shift in (1 << power for power in range(width.bit_length() - 1)):
            # Shifting zeros in would compile to an instruction that stalls on AMD's processors.
            turned = _shuffled(builder, total, total, ((i - shift) % width for i in range(width)))
            earlier = total.type([float(lane >= shift) for lane in range(width)])
            shifted = builder.fmul(turned, earlier, flags=("contract",))
            total = builder.fadd(total, shifted, flags=("contract",))
        sums.append(builder.fadd(_last_everywhere(builder, sums[-1]), total))
    return cgutils.pack_array(builder, sums[1:])


builtin(running_on, lambda earlier, terms: terms(earlier, terms), _lower_running)


def largest_lane(values: Any) -> float:
    raise TypeError("only kernels can call this")


def _lower_largest(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def greater(a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    value = functools.reduce(greater, registers(builder, args[0]))
    width = value.type.count
    for shift in (1 << power for power in range(width.bit_length() - 1)):
        value = greater(value, _shuffled(builder, value, value, (i ^ shift for i in range(width))))
    return builder.extract_element(value, INT32(0))


builtin(largest_lane, types.float64, _lower_largest)


def store_rows(address: int, length: int, row: int, *columns: Any) -> None:
    """Write a vector's rows from `row` on, in a contiguous array of one column or two."""


def _lower_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address, length, row, *columns = args
    check_bounds(builder, builder.add(row, INT64(signature.args[3].lanes - 1)), length)
    parts = registers(builder, columns[0])
    if len(columns) == 2:
        width = parts[0].type.count
        woven = [lane + side * width for lane in range(width) for side in (0, 1)]
        parts = [
            _shuffled(builder, left, right, half)
            for left, right in zip(parts, registers(builder, columns[1]), strict=True)
            for half in (woven[:width], woven[width:])
        ]
    start = builder.add(address, builder.mul(row, INT64(8 * len(columns))))
    first = builder.inttoptr(start, parts[0].type.as_pointer())
    for index, register in enumerate(parts):
        builder.store(register, builder.gep(first, [INT64(index)]), align=8)
    return context.get_dummy_value()


builtin(store_rows, types.none, _lower_store)


@intrinsic(prefer_literal=True)
def zeros_in_lanes(context: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = real_type(lanes.literal_value)
    return kind(lanes), lambda context, *_: context.get_constant_null(kind)


@intrinsic(prefer_literal=True)
def on_stack(context: Any, size: Any) -> Any:
    """A span of so many doubles, a constant, that are not yet set."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(DOUBLE, size.literal_value)
            data.align = 64
        return make_view(builder, data, size.literal_value)

    return SpanType(1)(size), lower
