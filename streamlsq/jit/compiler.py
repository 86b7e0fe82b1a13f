"""Compile parts and drivers when they are first needed."""

import functools
import inspect
import os
from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numba
from llvmlite.binding import ffi
from numba.core import imputils, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates

from streamlsq.jit.assumptions import require_assumptions
from streamlsq.jit.cache import cached_kernel
from streamlsq.jit.passes import KernelCompiler, call_part, compile_part
from streamlsq.jit.spec import WIDEST_CONSTANT, Spec
from streamlsq.threads import shielded

Function = TypeVar("Function", bound=Callable[..., Any])


def builtin(function: Function, typer: Callable[..., Any], lower: Callable[..., Any]) -> Function:
    """Make `function` callable in kernels. `typer` maps argument types to a signature."""

    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
            return typer(*map(types.unliteral, args))

    templates.infer_global(function, types.Function(Template))
    imputils.lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def part(
    *,
    when: Callable[[Spec], bool] | None = None,
    otherwise: Callable[..., Any] | None = None,
    inline: bool = True,
    loops: Literal["plain", "vectorised", "reordered"] = "plain",
) -> Callable[[Function], Function]:
    """Declare a function that kernels call, compiled once per combination of argument types.

    Where `when` is false of the first argument's spec the part is never compiled: the call
    goes to `otherwise`, or does nothing. Only "reordered" `loops` can vectorise a sum, and
    they would erase two-double arithmetic.
    """

    def declare(function: Function) -> Function:
        @functools.cache
        def compiled(*args: Any) -> Any:
            chosen = function if when is None or when(args[0].spec) else otherwise
            spec = getattr(args[0], "spec", None) or Spec()
            # So that a lean kernel's private records stay in registers, where they fit.
            is_inlined = inline or (spec.lean and 0 < spec.width <= WIDEST_CONSTANT)
            return chosen and compile_part(chosen, args, is_inlined, loops)

        def typer(*args: Any) -> Any:
            result = compiled(*args)
            return result.signature if result else types.none(*args)

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            result = compiled(*signature.args)
            if not result:
                return context.get_dummy_value()
            if any(getattr(arg, "lanes", 1) > 1 for arg in signature.args):
                # Else a spilt register may straddle two pages, which halves a kernel's speed.
                builder.function.attributes.alignstack = 64
                builder.function.attributes.add("nounwind")  # llvmlite omits a lone alignstack
            return call_part(context, builder, result, signature, args)

        return builtin(function, typer, lower)

    return declare


def _pause_compiling() -> None:
    global_compiler_lock.acquire()
    ffi.lib._lock.__enter__()  # any thread takes it, to free LLVM's objects


def _resume_compiling() -> None:
    ffi.lib._lock.__exit__()
    global_compiler_lock.release()


if hasattr(os, "register_at_fork"):
    # A fork waits, as fresh locks would still leave the child with LLVM's state half changed.
    os.register_at_fork(
        before=_pause_compiling, after_in_parent=_resume_compiling, after_in_child=_resume_compiling
    )


class _Loaded(NamedTuple):
    result: Any  # it owns the machine code
    address: int


class Driver:
    """A kernel that Python calls: ``driver[spec](*arguments)``.

    The call goes straight to the compiled entry point. Each parameter is annotated with a class
    whose ``numba_type(spec)`` says how it is checked and unboxed.
    """

    def __init__(self, function: Callable[..., Any], holds_gil: bool) -> None:
        self._function = cast("FunctionType", function)
        self._holds_gil = holds_gil
        self._entry_points: dict[Spec, Callable[..., Any]] = {}
        self._loaded: dict[Spec, _Loaded] = {}

    def __getitem__(self, spec: Spec) -> Callable[..., Any]:
        try:
            return self._entry_points[spec]
        except KeyError:
            pass
        require_assumptions()
        load = functools.partial(self._load, spec)
        # A signal handler may find its own thread holding the lock, which no other could take.
        loaded = load() if global_compiler_lock.is_locked() else shielded(load)
        return self._entry_points.setdefault(spec, loaded.result.entry_point)

    def address(self, spec: Spec) -> int:
        """Where `call_at` can reach the driver. Called there, it never releases the GIL."""
        self[spec]
        return self._loaded[spec].address

    def _load(self, spec: Spec) -> _Loaded:
        with global_compiler_lock:
            if spec not in self._loaded:
                name = f"{self._function.__name__}_{spec.label}"
                build = functools.partial(self._compile, name, spec)
                result = cached_kernel(self._function.__module__, name, build)
                wrapper = result.fndesc.llvm_cfunc_wrapper_name
                address = result.library.get_pointer_to_function(wrapper)
                self._loaded.setdefault(spec, _Loaded(result, address))
            return self._loaded[spec]

    def _compile(self, name: str, spec: Spec) -> Any:
        original = self._function
        function = FunctionType(original.__code__, original.__globals__)
        # Symbols are global, and those of kernels that other processes compiled must differ.
        function.__qualname__ = name
        dispatcher = numba.njit(
            function,
            nogil=not self._holds_gil,
            fastmath={"contract"},
            error_model="numpy",
            no_cfunc_wrapper=False,
            no_rewrites=True,
            _nrt=False,
            pipeline_class=KernelCompiler,
        )
        annotations = [p.annotation for p in inspect.signature(original).parameters.values()]
        signature = tuple(types.int64 if a is int else a.numba_type(spec) for a in annotations)
        dispatcher.compile(signature)
        return dispatcher.overloads[signature]


def driver(*, holds_gil: bool = False) -> Callable[[Callable[..., Any]], Driver]:
    """Declare a kernel that Python calls. One that holds the GIL is atomic to other threads."""
    return lambda function: Driver(function, holds_gil)
