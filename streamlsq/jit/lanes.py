"""A numba type for LLVM vectors, with operations that take floats and vectors alike.

Loops over lanes do not vectorise by themselves, so a kernel says so in its types: given
floats it handles one row, and given vectors one row per lane.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import models, register_model

from streamlsq.jit.compiler import builtin

Real: TypeAlias = Any  # a float, or one per lane
Mask: TypeAlias = Any  # a bool, or one per lane

DOUBLE, INT32, INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)

# A vector is an array of registers. Left to split a wider one, LLVM repacks every mask.
REGISTER_LANES = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4


class Vector(types.Type):
    def __init__(self, scalar: Any, lanes: int) -> None:
        self.scalar, self.lanes = scalar, lanes
        super().__init__(f"{scalar}x{lanes}")

    def unify(self, context: Any, other: Any) -> Any:
        return self if types.unliteral(other) == self.scalar else None


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        scalar = DOUBLE if vector.scalar == types.float64 else ir.IntType(1)
        super().__init__(manager, vector, registers_of(scalar, vector.lanes))


def registers_of(scalar: Any, lanes: int) -> Any:
    width = min(lanes, REGISTER_LANES)
    return ir.ArrayType(ir.VectorType(scalar, width), lanes // width)


def registers(builder: Any, value: Any) -> list[Any]:
    """A vector's registers, or a scalar on its own."""
    is_vector = isinstance(value.type, ir.ArrayType)
    return list(cgutils.unpack_tuple(builder, value)) if is_vector else [value]


def by_register(builder: Any, emit: Callable[..., Any], *values: Any) -> Any:
    """Apply ``emit(builder, *registers)`` to each register of some vectors, or to scalars."""
    columns = zip(*(registers(builder, value) for value in values), strict=True)
    results = [emit(builder, *column) for column in columns]
    is_vector = isinstance(values[0].type, ir.ArrayType)
    return cgutils.pack_array(builder, results) if is_vector else results[0]


def real_type(lanes: int) -> Any:
    return types.float64 if lanes == 1 else Vector(types.float64, lanes)


def mask_type(lanes: int) -> Any:
    return types.boolean if lanes == 1 else Vector(types.boolean, lanes)


def count_lanes(*args: Any) -> int:
    return max(getattr(arg, "lanes", 1) for arg in args)


def shaped_like(value: Any, scalar: Any) -> Any:
    """The LLVM type of `scalar`, as a vector if `value` is one."""
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(scalar, value.type.count) if is_vector else scalar


def filled(llvm_type: Any, number: float) -> Any:
    is_vector = isinstance(llvm_type, ir.VectorType)
    return llvm_type([number] * llvm_type.count if is_vector else number)


@imputils.lower_cast(types.Number, Vector)
@imputils.lower_cast(types.Boolean, Vector)
def _broadcast(context: Any, builder: Any, source: Any, vector: Vector, value: Any) -> Any:
    whole = context.get_value_type(vector)
    empty = whole.element(ir.Undefined)
    scalar = context.cast(builder, value, source, vector.scalar)
    first = builder.insert_element(empty, scalar, INT32(0))
    register = builder.shuffle_vector(first, empty, shaped_like(empty, INT32)(None))
    return cgutils.pack_array(builder, [register] * whole.count)


def _widened(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with scalars spread over the lanes of the widest."""
    lanes = count_lanes(*signature.args)
    return [
        context.cast(builder, value, source, (mask_type if _is_mask(source) else real_type)(lanes))
        for source, value in zip(signature.args, args, strict=True)
    ]


def _is_mask(kind: Any) -> bool:
    return isinstance(getattr(kind, "scalar", kind), types.Boolean)


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = args[0].type
    suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
    signature = ir.FunctionType(kind, [kind] * len(args))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _operator(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
            if not any(isinstance(arg, Vector) for arg in args):
                return None
            return result(count_lanes(*args))(*map(types.unliteral, args))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return by_register(builder, emit, *_widened(context, builder, signature, args))

    templates.infer_global(function, types.Function(Template))
    scalars = (types.Number, types.Boolean)
    mixed = [pair for scalar in scalars for pair in ((Vector, scalar), (scalar, Vector))]
    for pattern in [(Vector,)] if arity == 1 else [(Vector, Vector), *mixed]:
        imputils.lower_builtin(function, *pattern)(lower)


def _define_operators() -> None:
    def arithmetic(name: str) -> Callable[..., Any]:
        return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))

    def comparison(symbol: str) -> Callable[..., Any]:
        name = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        return lambda builder, a, b: getattr(builder, name)(symbol, a, b)

    for name, opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for prefix in ("", "i"):
            _operator(getattr(operator, prefix + name), 2, real_type, arithmetic(opcode))
    symbols = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
    for name, symbol in symbols.items():
        _operator(getattr(operator, name), 2, mask_type, comparison(symbol))
    for function in (operator.and_, operator.iand):
        _operator(function, 2, mask_type, ir.IRBuilder.and_)
    for function in (operator.or_, operator.ior):
        _operator(function, 2, mask_type, ir.IRBuilder.or_)
    _operator(operator.invert, 1, mask_type, lambda b, mask: b.xor(mask, filled(mask.type, 1)))
    _operator(operator.neg, 1, real_type, ir.IRBuilder.fneg)


_define_operators()


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn ``emit(builder, *registers)`` into a kernel function of floats or vectors."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return by_register(builder, emit, *_widened(context, builder, signature, args))

    return builtin(emit, lambda *args: real_type(count_lanes(*args))(*args), lower)


def _across_lanes(result: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn ``emit(builder, registers)`` into a kernel function of one vector."""
    return lambda emit: builtin(
        emit,
        lambda value: (result or value)(value),
        lambda context, builder, signature, args: emit(builder, registers(builder, args[0])),
    )


@_lanewise
def where(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return builder.select(mask, chosen, other)


@_lanewise
def larger(builder: Any, a: Any, b: Any) -> Any:
    """The larger of two values; `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_lanewise
def magnitude(builder: Any, value: Any) -> Any:
    return _call(builder, "fabs", value)


@_lanewise
def sqrt(builder: Any, value: Any) -> Any:
    return _call(builder, "sqrt", value)


@_lanewise
def log(builder: Any, value: Any) -> Any:
    return _call(builder, "log", value)


@_lanewise
def rint(builder: Any, value: Any) -> Any:
    return _call(builder, "rint", value)


@_lanewise
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c with a single rounding, on any processor."""
    return _call(builder, "fma", a, b, c)


@_lanewise
def rounded_product(builder: Any, a: Any, b: Any) -> Any:
    """a·b, never fused into the sum that follows."""
    return _call(builder, "fma", a, b, filled(a.type, 0.0))


def is_nan(value: Real) -> Mask:
    raise TypeError("only kernels can call this")


builtin(
    is_nan,
    lambda value: mask_type(count_lanes(value))(value),
    lambda context, builder, signature, args: by_register(
        builder, lambda builder, value: builder.fcmp_unordered("uno", value, value), *args
    ),
)


# Adding this leaves a small integer, biased as an exponent is, in a double's lowest bits.
_EXPONENT_SHIFTER = 2.0**52 + 1023


@_lanewise
def power_of_two(builder: Any, exponent: Any) -> Any:
    """2 to a whole `exponent` up to 1023; -1023 gives 0."""
    integers = shaped_like(exponent, INT64)
    shifted = builder.fadd(exponent, filled(exponent.type, _EXPONENT_SHIFTER))
    bits = builder.shl(builder.bitcast(shifted, integers), filled(integers, 52))
    return builder.bitcast(bits, exponent.type)


@_lanewise
def exponent_of(builder: Any, value: Any) -> Any:
    """floor(log2(value)) for a positive value."""
    integers = shaped_like(value, INT64)
    biased = builder.lshr(builder.bitcast(value, integers), filled(integers, 52))
    bits = builder.or_(biased, builder.bitcast(filled(value.type, 2.0**52), integers))
    return builder.fsub(builder.bitcast(bits, value.type), filled(value.type, _EXPONENT_SHIFTER))


@_across_lanes(types.boolean)
def anywhere(builder: Any, masks: list[Any]) -> Any:
    mask = functools.reduce(builder.or_, masks)
    if not isinstance(mask.type, ir.VectorType):
        return mask
    bits = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


@_across_lanes(types.boolean)
def rarely(builder: Any, conditions: list[Any]) -> Any:
    """A bool as it is. Registers are then allotted as if it were always false."""
    kind = conditions[0].type
    signature = ir.FunctionType(kind, [kind, kind])
    expect = cgutils.get_or_insert_function(builder.module, signature, "llvm.expect.i1")
    return builder.call(expect, [conditions[0], kind(0)])


@_across_lanes(types.float64)
def lane_sum(builder: Any, values: list[Any]) -> Any:
    value = functools.reduce(builder.fadd, values)
    while (half := value.type.count // 2) >= 1:
        indexes = ir.VectorType(INT32, half)
        lower = builder.shuffle_vector(value, value, indexes(list(range(half))))
        upper = builder.shuffle_vector(value, value, indexes(list(range(half, 2 * half))))
        value = builder.fadd(lower, upper)
    return builder.extract_element(value, INT32(0))


@_across_lanes(types.float64)
def first_lane(builder: Any, values: list[Any]) -> Any:
    return builder.extract_element(values[0], INT32(0))


@_across_lanes()
def lane_numbers(builder: Any, like: list[Any]) -> Any:
    """0, 1, 2, ... over as many lanes as `like` has."""
    numbers = map(float, itertools.count())
    parts = [part.type(list(itertools.islice(numbers, part.type.count))) for part in like]
    return cgutils.pack_array(builder, parts)
