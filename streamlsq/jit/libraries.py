"""LLVM's share of the work: parts are linked into a driver, and optimised there once."""

from collections.abc import Iterator
from typing import Any

from llvmlite import binding, ir
from numba.core import codegen

_INT32 = ir.IntType(32)


def _restrain_loops(module: Any, loops: str) -> None:
    """Most loops here are short, so LLVM's many versions of each cost time and gain none."""
    hints = [["llvm.loop.unroll.runtime.disable"], ["llvm.loop.interleave.count", _INT32(1)]]
    if loops == "plain":
        hints.append(["llvm.loop.vectorize.width", _INT32(1)])
    for function in module.functions:
        seen = set()
        for block in function.blocks:
            seen.add(block.name)
            targets = [item for item in block.terminator.operands if isinstance(item, ir.Block)]
            if any(target.name in seen for target in targets):
                loop = module.add_metadata([function.name + block.name])
                # LLVM knows a loop's node by this self-reference.
                loop.operands = (loop, *map(module.add_metadata, hints))
                block.terminator.set_metadata("llvm.loop", loop)


class PartLibrary(codegen.JITCodeLibrary):
    """LLVM code that is only ever linked into a driver.

    numba would link, optimise and assemble every part on its own, at several times the cost.
    """

    def __init__(self, generator: Any, name: str, loops: str) -> None:
        super().__init__(generator, name)
        self._loops = loops

    def add_ir_module(self, module: Any) -> None:
        _restrain_loops(module, self._loops)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self, seen: set[Any]) -> Iterator[Any]:
        """Callers come first, as the linker drops whatever nothing calls yet."""
        for library in self._linking_libraries:
            if library not in seen:
                seen.add(library)
                yield library
                if isinstance(library, PartLibrary):
                    yield from library.with_callees(seen)


class DriverLibrary(codegen.JITCodeLibrary):
    """numba optimises three times over, for the sake of reference counts that kernels lack."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        manager = self._codegen._module_pass_manager()
        if isinstance(manager, tuple):  # LLVM's newer kind, with its builder
            manager[0].run(self._final_module, manager[1])
        else:
            manager.run(self._final_module)
