"""Brief ways to type and lower what kernels do most, where numba's general ways are slow."""

import operator
from typing import Any

from numba.core import cgutils, config, lowering, types
from numba.core.registry import cpu_target

_ORDERINGS = {min: operator.lt, max: operator.gt}


def _is_tuple_entry(container: Any, index: Any) -> bool:
    return isinstance(container, types.BaseTuple) and isinstance(index, types.IntegerLiteral)


def _numeric_result(function: Any, args: Any) -> Any:
    """The type of `min` or `max` of two numbers, or `int` of one. numba would compile each."""
    key, kinds = getattr(function, "typing_key", None), {types.unliteral(arg) for arg in args}
    if not kinds <= {types.int64, types.float64}:
        return None
    if (key is min or key is max) and len(args) == 2:
        return types.float64 if types.float64 in kinds else types.int64
    return types.int64 if key is int and len(args) == 1 else None


class BriefTyping:
    """numba's typing context, with a memory. It would try every overload of `+` at each use."""

    def __init__(self) -> None:
        self._signatures: dict[Any, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        resolve = cpu_target.typing_context.resolve_function_type
        if keywords:
            return resolve(function, args, keywords)
        if function is operator.getitem and _is_tuple_entry(*args):
            return args[0][args[1].literal_value](*args)
        if (key := (function, *args)) not in self._signatures:
            result = _numeric_result(function, args)
            self._signatures[key] = result(*args) if result else resolve(function, args, keywords)
        return self._signatures[key]


class BriefLowering(lowering.Lower):
    def incref(self, kind: Any, value: Any) -> None:
        """Kernels count no references."""

    decref = incref

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if expression.op in ("getiter", "iternext", "getitem"):
            name = expression.value.name
            kind = self.typeof(name)
            if expression.op == "getiter" and kind == types.range_state64_type:
                return self._start_range(self.loadvar(name))
            if expression.op == "iternext" and kind == types.range_iter64_type:
                return self._step_range(self.loadvar(name))
            index = expression.op == "getitem" and self.typeof(expression.index.name)
            if _is_tuple_entry(kind, index):
                place = index.literal_value % len(kind)
                entry = self.builder.extract_value(self.loadvar(name), place)
                return self.context.cast(self.builder, entry, kind[place], result)
        return super().lower_expr(result, expression)

    def lower_call(self, result: Any, call: Any) -> Any:
        function, kinds = self.typeof(call.func.name), [self.typeof(a.name) for a in call.args]
        if call.kws or call.vararg or not (kind := _numeric_result(function, kinds)):
            return super().lower_call(result, call)
        value, *others = (self._cast_var(argument, kind) for argument in call.args)
        for other in others:
            ordering = _ORDERINGS[function.typing_key]
            beats = self.context.get_function(ordering, types.boolean(kind, kind))
            value = self.builder.select(beats(self.builder, (other, value)), other, value)
        return self.context.cast(self.builder, value, kind, result)

    def _start_range(self, bounds: Any) -> Any:
        start, stop, step = cgutils.unpack_tuple(self.builder, bounds, 3)
        at = cgutils.alloca_once_value(self.builder, start)
        return cgutils.make_anonymous_struct(self.builder, (at, stop, step, at))

    def _step_range(self, iterator: Any) -> Any:
        builder = self.builder
        at, stop, step = cgutils.unpack_tuple(builder, iterator, 3)
        index = builder.load(at)
        builder.store(builder.add(index, step, flags=("nsw",)), at)
        below, above = (builder.icmp_signed(order, index, stop) for order in "<>")
        is_inside = builder.select(builder.icmp_signed(">", step, step.type(0)), below, above)
        return cgutils.make_anonymous_struct(builder, (index, is_inside))


def call_compiled(context: Any, builder: Any, compiled: Any, signature: Any, args: Any) -> Any:
    """Only bounds checks raise, and looking for exceptions would double the code."""
    if config.BOUNDSCHECK:
        return context.call_internal(builder, compiled.fndesc, signature, args)
    callee = context.declare_function(builder.module, compiled.fndesc)
    result = cgutils.alloca_once(builder, callee.args[0].type.pointee)
    arguments = context.get_arg_packer(signature.args).as_arguments(builder, args)
    builder.call(callee, [result, builder.function.args[1], *arguments])
    return context.get_returned_value(builder, signature.return_type, builder.load(result))
