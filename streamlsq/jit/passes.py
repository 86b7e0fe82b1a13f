"""numba's share of the work, cut down to what kernels need.

They have no closures, generators or counted references, so most of numba's passes find nothing.
"""

import functools
from typing import Any

from numba.core import (
    bytecode,
    compiler,
    cpu,
    ir_utils,
    ssa,
    typed_passes,
    untyped_passes,
)
from numba.core.registry import cpu_target

from streamlsq.jit.libraries import DriverLibrary, PartLibrary
from streamlsq.jit.shortcuts import BriefLowering, BriefTyping, call_compiled

_TYPING = BriefTyping()


class _Lowering(typed_passes.NativeLowering):
    lowering_class = BriefLowering


def _run_passes(state: Any, *passes: Any) -> None:
    for kind in passes:
        kind().run_pass(state)


@functools.cache
def _untyped_form(function: Any) -> Any:
    state = compiler.StateDict(locals={}, func_id=bytecode.FunctionIdentity.from_function(function))
    _run_passes(state, untyped_passes.ExtractByteCode, untyped_passes.TranslateByteCode)
    form = ssa.reconstruct_ssa(state.func_ir)
    form._definitions = ir_utils.build_definitions(form.blocks)
    return form


class KernelCompiler(compiler.CompilerBase):
    """It compiles a driver, unless it is given a part's library."""

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        if state.library is None:
            state.library = DriverLibrary(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        state.func_ir = _untyped_form(function).copy()
        state.func_id = state.func_ir.func_id = state.func_ir.func_id.derive()
        state.nargs, state.lifted, state.typingctx = len(state.args), (), _TYPING
        with compiler.ConfigStack().enter(state.flags):
            _run_passes(
                state,
                typed_passes.NopythonTypeInference,
                typed_passes.PreLowerStripPhis,
                _Lowering,
                typed_passes.NoPythonBackend,
            )
        return state.cr


def compile_part(function: Any, args: tuple[Any, ...], inline: bool, loops: str) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.no_rewrites = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.forceinline = inline
    flags.fastmath = cpu.FastMathOptions(
        {"contract", "reassoc"} if loops == "reordered" else {"contract"}
    )
    context = cpu_target.target_context
    library = PartLibrary(context.codegen(), function.__name__, loops)
    own = KernelCompiler(cpu_target.typing_context, context, library, args, None, flags, {})
    return own.compile_extra(function)


def call_part(context: Any, builder: Any, result: Any, signature: Any, args: Any) -> Any:
    caller = context.active_code_library
    caller.add_linking_library(result.library)
    if not isinstance(caller, PartLibrary):
        for library in result.library.with_callees(set()):
            caller.add_linking_library(library)
    return call_compiled(context, builder, result, signature, args)
