"""Choose between two forms of a part by what the compiler knows of its first argument."""

from collections.abc import Callable
from typing import Any, cast

from numba.core.registry import cpu_target

from streamlsq.jit.compiler import Function, builtin


def at_any_width(special: Callable[..., Any]) -> Callable[[Function], Function]:
    """Let `special` stand in for a part whose record holds floats, and has no constant width.

    There LLVM can unroll nothing, and the overhead of short loops outweighs their arithmetic.
    """

    def declare(general: Function) -> Function:
        def choose(*args: Any) -> Any:
            raise TypeError("only kernels can call this")

        def chosen(record: Any) -> Callable[..., Any]:
            return special if record.lanes == 1 and not record.spec.width else general

        def typer(*args: Any) -> Any:
            return cpu_target.typing_context.resolve_function_type(chosen(args[0]), args, {})

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return context.get_function(chosen(signature.args[0]), signature)(builder, args)

        return builtin(cast("Function", choose), typer, lower)

    return declare
