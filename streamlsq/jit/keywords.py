"""Refuse a call whose keywords numba would misplace.

Before Python 3.13, numba forgets the names of a call's keywords inside a `try` block, and passes
their values by position. A time would then be taken for a weight.
"""

import dis
from types import CodeType
from typing import Any

from numba.core import errors


def check_keywords(code: CodeType, method: str, parameters: tuple[str, ...]) -> None:
    bytecode: Any = dis.Bytecode(code)
    names: tuple[str, ...] = ()
    for step in bytecode:
        if step.opname == "KW_NAMES":
            is_tried = any(e.start <= step.offset < e.end for e in bytecode.exception_entries)
            names = code.co_consts[step.arg] if is_tried else ()
        elif step.opname == "CALL" and names:
            if (
                set(names) <= set(parameters)
                and names != parameters[step.arg - len(names) : step.arg]
            ):
                raise errors.TypingError(
                    "inside a try block, numba passes keywords by position on this version of "
                    f"Python; write {method}({', '.join(parameters)}) with every argument, in order"
                )
            names = ()
