"""Put a compiled driver in a class as a built-in method.

A Python method that only forwards to a kernel costs three times as much as the kernel's row.
"""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from streamlsq.kernels.machine.compiler import Driver
from streamlsq.kernels.machine.spec import Spec

_FASTCALL_WITH_KEYWORDS = 0x0080 | 0x0002


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_descriptor = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, ctypes.c_void_p)(
    ("PyDescr_NewMethod", ctypes.pythonapi)
)
_keep_forever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


class CompiledMethod:
    """Stands in a class for `plain` until it is first used, and then swaps in `driver`.

    The driver follows CPython's vectorcall convention, and hands what it cannot do to `plain`.
    """

    def __init__(self, plain: Callable[..., Any], driver: Driver) -> None:
        self._plain, self._driver = plain, driver

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self._plain
        _, *parameters = inspect.signature(self._plain).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        doc = f"{self._name}($self, /, {str(bare)[1:]}\n--\n\n{inspect.getdoc(self._plain)}"
        definition = _MethodDefinition(
            self._name.encode(), self._driver.address(Spec()), _FASTCALL_WITH_KEYWORDS, doc.encode()
        )
        _keep_forever(definition)  # bound methods point to it even while Python shuts down
        descriptor = _new_descriptor(self._owner, ctypes.addressof(definition))
        setattr(self._owner, self._name, descriptor)
        return descriptor.__get__(instance, owner)
