"""Views of memory that the caller owns: a run of values, and a record with named fields.

Unlike numba's arrays they are a pointer and a number, so passing them costs nothing and
compiles fast. Under ``NUMBA_BOUNDSCHECK=1`` every access is checked.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba.core import cgutils, config, imputils, types
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import intrinsic, models, register_model

from streamlsq.jit.compiler import builtin
from streamlsq.jit.lanes import DOUBLE, INT64, real_type, registers, registers_of
from streamlsq.jit.layout import COUNT, INTEGER, LAYOUTS, REAL, Layout, Shape
from streamlsq.jit.spec import Spec


class SpanType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"span{lanes}")


class RecordType(types.Type):
    def __init__(self, layout: Layout, spec: Spec, lanes: int) -> None:
        self.layout_name, self.lanes = layout.name, lanes
        self.spec = spec.restricted(layout.flags)
        super().__init__(f"{layout.name}{lanes}_{self.spec.label}")

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.layout_name]


class Span:
    """Floats or vectors in a row: ``span[i]``, ``span[i] = v``, ``span + skip``, ``len``.

    As a driver's argument it is a C-contiguous float64 array.
    """

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Any: ...
        def __setitem__(self, index: int, value: Any) -> None: ...
        def __add__(self, skip: int) -> "Span": ...
        def __len__(self) -> int: ...

    @staticmethod
    def numba_type(spec: Spec) -> Any:
        return SpanType(1)


class Record:
    """The fields of a `Layout`, plus `m`, `terms`, `features`, `zero` (in every lane),
    `values` (the whole as a span), and the spec's flags as constants."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


@register_model(SpanType)
@register_model(RecordType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        # The extent is a span's length, or a record's m.
        members = [("data", types.CPointer(types.float64)), ("extent", types.int64)]
        super().__init__(manager, kind, members)


class _Size:
    """An LLVM integer that layouts can do their arithmetic on."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _combine(self, name: str, other: Any) -> "_Size":
        return _Size(self.builder, getattr(self.builder, name)(self.value, _integer(other)))

    def __add__(self, other: Any) -> "_Size":
        return self._combine("add", other) if other else self

    def __sub__(self, other: Any) -> "_Size":
        return self._combine("sub", other)

    def __mul__(self, other: Any) -> "_Size":
        return self._combine("mul", other)

    def __floordiv__(self, other: Any) -> "_Size":
        return self._combine("udiv", other)

    __radd__, __rmul__ = __add__, __mul__


def _integer(size: Any) -> Any:
    return size.value if isinstance(size, _Size) else INT64(size) if type(size) is int else size


def make_view(builder: Any, data: Any, extent: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [data, _integer(extent)])


def _shape(builder: Any, record: RecordType, value: Any) -> Shape:
    return Shape(record.spec, record.spec.width or _Size(builder, builder.extract_value(value, 1)))


def _entry_address(builder: Any, view: Any, index: Any, lanes: int) -> Any:
    data = builder.extract_value(view, 0)
    return builder.gep(data, [builder.mul(_integer(index), INT64(lanes))], inbounds=True)


def _register_addresses(builder: Any, address: Any, lanes: int) -> list[Any]:
    if lanes == 1:
        return [address]
    whole = registers_of(DOUBLE, lanes)
    first = builder.bitcast(address, whole.element.as_pointer())
    return [builder.gep(first, [INT64(i)], inbounds=True) for i in range(whole.count)]


def _load_lanes(builder: Any, address: Any, lanes: int) -> Any:
    parts = [builder.load(at, align=8) for at in _register_addresses(builder, address, lanes)]
    return parts[0] if lanes == 1 else cgutils.pack_array(builder, parts)


def _store_lanes(
    context: Any, builder: Any, address: Any, lanes: int, kind: Any, value: Any
) -> Any:
    parts = registers(builder, context.cast(builder, value, kind, real_type(lanes)))
    for part, at in zip(parts, _register_addresses(builder, address, lanes), strict=True):
        builder.store(part, at, align=8)
    return context.get_dummy_value()


def check_bounds(builder: Any, index: Any, limit: Any) -> None:
    """Raise unless 0 <= index < limit, where bounds checks are on."""
    if config.BOUNDSCHECK:
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, limit)):
            convention = cpu_target.target_context.call_conv
            convention.return_user_exc(builder, IndexError, ("kernel out of bounds",))


def _element(builder: Any, signature: Any, args: Any) -> Any:
    check_bounds(builder, args[1], builder.extract_value(args[0], 1))
    return _entry_address(builder, args[0], args[1], signature.args[0].lanes)


def _span_operator(function: Any, signature_of: Callable[..., Any], *pattern: Any) -> Any:
    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
            return signature_of(*args) if isinstance(args[0], SpanType) else None

    templates.infer_global(function, types.Function(Template))
    return imputils.lower_builtin(function, SpanType, *pattern)


@_span_operator(operator.getitem, lambda s, _: real_type(s.lanes)(s, types.int64), types.int64)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _load_lanes(builder, _element(builder, signature, args), signature.args[0].lanes)


@_span_operator(
    operator.setitem, lambda s, _, value: types.none(s, types.int64, value), types.int64, types.Any
)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = _element(builder, signature, args)
    return _store_lanes(
        context, builder, address, signature.args[0].lanes, signature.args[2], args[2]
    )


@_span_operator(operator.add, lambda span, _: span(span, types.int64), types.int64)
def _skip(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span, skip = args
    length = builder.extract_value(span, 1)
    check_bounds(builder, skip, builder.add(length, INT64(1)))
    data = _entry_address(builder, span, skip, signature.args[0].lanes)
    return make_view(builder, data, builder.sub(length, skip))


@_span_operator(len, types.int64)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


def _field_type(record: RecordType, name: str) -> Any:
    kind = record.layout.kinds.get(name)
    if isinstance(kind, Layout):
        return RecordType(kind, record.spec, record.lanes)
    if kind == REAL or name == "zero":
        return real_type(record.lanes)
    if kind in (COUNT, INTEGER) or name in ("m", "terms", "features"):
        return types.int64
    if kind or name == "values":
        return SpanType(record.lanes)
    return types.boolean if name in (*record.layout.flags, "polynomial") else None


@templates.infer_getattr
class _RecordFields(templates.AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:
        return _field_type(record, name)


@imputils.lower_getattr_generic(RecordType)
def _get_field(context: Any, builder: Any, record: RecordType, value: Any, name: str) -> Any:
    layout, shape = record.layout, _shape(builder, record, value)
    if name == "values":
        return make_view(builder, builder.extract_value(value, 0), layout.size(shape))
    if name == "zero":
        return context.get_constant_null(real_type(record.lanes))
    if name in ("m", "terms", "features"):
        return _integer(getattr(shape, name))
    if name not in layout.kinds:
        return context.get_constant(types.boolean, getattr(record.spec, name))
    kind = layout.kinds[name]
    address = _entry_address(builder, value, layout.offset(name, shape), record.lanes)
    if kind in (REAL, COUNT, INTEGER):
        if kind == INTEGER:
            address = builder.bitcast(address, INT64.as_pointer())
        number = _load_lanes(builder, address, record.lanes if kind == REAL else 1)
        if layout.is_constant:  # so that it is read once, outside every loop
            number.set_metadata("invariant.load", builder.module.add_metadata([]))
        return builder.fptosi(number, INT64) if kind == COUNT else number
    extent = shape.m if isinstance(kind, Layout) else layout.field_size(name, shape)
    return make_view(builder, address, extent)


@imputils.lower_setattr_generic(RecordType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> Any:
    record, kind = signature.args
    offset = record.layout.offset(name, _shape(builder, record, args[0]))
    address = _entry_address(builder, args[0], offset, record.lanes)
    lanes = 1 if record.layout.kinds[name] == COUNT else record.lanes
    return _store_lanes(context, builder, address, lanes, kind, args[1])


def viewer(layout: Layout) -> Callable[[Record, Span, int], Record]:
    """Make ``view(like, span, index)``: one of the records that fill a span.

    `like` is any record with the same m and at least the layout's flags.
    """

    def view(like: Record, span: Span, index: int) -> Record:
        raise TypeError("only kernels can call this")

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        like, span, index = args
        record = signature.return_type
        shape = _shape(builder, record, like)
        size = _integer(layout.size(shape))
        check_bounds(builder, index, builder.udiv(builder.extract_value(span, 1), size))
        data = _entry_address(builder, span, builder.mul(index, size), record.lanes)
        return make_view(builder, data, shape.m)

    def typer(like: RecordType, span: SpanType, index: Any) -> Any:
        return RecordType(layout, like.spec, span.lanes)(like, span, types.int64)

    return builtin(view, typer, lower)


@intrinsic
def private(context: Any, record: Any) -> Any:
    """A copy on the stack where the width is a constant, else the record itself.

    Unless a part that is not inlined gets it, LLVM keeps such a copy in registers, and drops
    whatever is written to it and never read.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not (m := record.spec.width):
            return args[0]
        size = record.layout.size(Shape(record.spec, m)) * record.lanes
        data = cgutils.alloca_once(builder, DOUBLE, size)
        cgutils.raw_memcpy(builder, data, builder.extract_value(args[0], 0), INT64(size), 8)
        return make_view(builder, data, m)

    return record(record), lower


def _regroup(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    doubles = builder.mul(builder.extract_value(args[0], 1), INT64(signature.args[0].lanes))
    length = builder.udiv(doubles, INT64(signature.return_type.lanes))
    return make_view(builder, builder.extract_value(args[0], 0), length)


@intrinsic(prefer_literal=True)
def in_lanes(context: Any, span: Any, lanes: Any) -> Any:
    """The same memory as vectors of so many `lanes`, a constant; 1 gives floats."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    return SpanType(lanes.literal_value)(span, lanes), _regroup


def lanes_as(span: Span, like: Any) -> Span:
    """The same memory, in as many lanes as `like` has."""
    raise TypeError("only kernels can call this")


builtin(lanes_as, lambda span, like: SpanType(like.lanes)(span, like), _regroup)


def integer_at(span: Span, index: int) -> int:
    """An entry of a span that holds int64s."""
    raise TypeError("only kernels can call this")


def set_integer(span: Span, index: int, value: int) -> None:
    raise TypeError("only kernels can call this")


def _integer_address(builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(_element(builder, signature, args), INT64.as_pointer())


builtin(
    integer_at,
    lambda span, _: types.int64(span, types.int64),
    lambda context, builder, *call: builder.load(_integer_address(builder, *call)),
)
builtin(
    set_integer,
    lambda span, *_: types.none(span, types.int64, types.int64),
    lambda context, builder, signature, args: (
        builder.store(args[2], _integer_address(builder, signature, args))
        and context.get_dummy_value()
    ),
)


def emit_prefetch(builder: Any, address: Any) -> None:
    pointer = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [pointer, *[ir.IntType(32)] * 3])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, pointer), *map(ir.IntType(32), (0, 3, 1))])


def prefetch(span: Span) -> None:
    """Start to bring a span's first cache line in."""


builtin(
    prefetch,
    types.none,
    lambda context, builder, signature, args: emit_prefetch(
        builder, builder.extract_value(args[0], 0)
    ),
)
