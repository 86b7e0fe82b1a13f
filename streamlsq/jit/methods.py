"""Put a compiled driver in a class as a built-in method or property.

A Python method that only forwards to a kernel costs three times as much as the kernel's row.
"""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from streamlsq.jit.compiler import Driver
from streamlsq.jit.spec import Spec

_FASTCALL_WITH_KEYWORDS = 0x0080 | 0x0002
_TEXT, _POINTER = ctypes.c_char_p, ctypes.c_void_p

_keep_forever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", _TEXT), ("function", _POINTER), ("flags", ctypes.c_int), ("doc", _TEXT))


class _PropertyDefinition(ctypes.Structure):
    _fields_ = (
        ("name", _TEXT),
        ("getter", _POINTER),
        ("setter", _POINTER),
        ("doc", _TEXT),
        ("closure", _POINTER),
    )


class _StandIn:
    """Stands in a class for `plain` until it is first used, and then swaps in `driver`.

    The driver follows CPython's convention for its kind, and hands what it cannot do to `plain`.
    """

    _constructor: str

    def __init__(self, plain: Callable[..., Any], driver: Driver) -> None:
        self._plain, self._driver = plain, driver

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def _definition(self, address: int) -> ctypes.Structure:
        raise NotImplementedError

    def _swap_in(self) -> Any:
        definition = self._definition(self._driver.address(Spec()))
        _keep_forever(definition)  # bound methods point to it even while Python shuts down
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, _POINTER)
        construct = signature((self._constructor, ctypes.pythonapi))
        descriptor = construct(self._owner, ctypes.addressof(definition))
        setattr(self._owner, self._name, descriptor)
        return descriptor


class CompiledMethod(_StandIn):
    _constructor = "PyDescr_NewMethod"

    def _definition(self, address: int) -> ctypes.Structure:
        _, *parameters = inspect.signature(self._plain).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        doc = f"{self._name}($self, /, {str(bare)[1:]}\n--\n\n{inspect.getdoc(self._plain)}"
        return _MethodDefinition(
            self._name.encode(), address, _FASTCALL_WITH_KEYWORDS, doc.encode()
        )

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._plain if instance is None else self._swap_in().__get__(instance, owner)


class CompiledProperty(_StandIn):
    """It waits for many reads, so that a program that reads once compiles nothing for it."""

    _constructor = "PyDescr_NewGetSet"
    _reads_to_wait = 1000

    def _definition(self, address: int) -> ctypes.Structure:
        doc = inspect.getdoc(self._plain) or ""
        return _PropertyDefinition(self._name.encode(), address, None, doc.encode(), None)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return property(self._plain)
        self._reads_to_wait -= 1
        if self._reads_to_wait < 0:
            self._swap_in()
        return self._plain(instance)

    def __set__(self, instance: object, value: object) -> None:
        raise AttributeError(f"{self._name} is read-only")
