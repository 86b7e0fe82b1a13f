"""Put compiled drivers in a class as built-in methods and properties.

A Python method that only forwards to a kernel costs three times as much as the kernel's row.
"""

import ctypes
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import GetSetDescriptorType, MethodDescriptorType
from typing import Any, TypeVar

import numpy as np

from streamlsq.jit.compiler import Driver
from streamlsq.jit.spec import Spec
from streamlsq.threads import HAS_GIL

Class = TypeVar("Class", bound=type)

_FASTCALL_WITH_KEYWORDS = 0x0080 | 0x0002
_TEXT, _POINTER = ctypes.c_char_p, ctypes.c_void_p


class _MethodDefinition(ctypes.Structure):
    _fields_ = (("name", _TEXT), ("function", _POINTER), ("flags", ctypes.c_int), ("doc", _TEXT))


class _PropertyDefinition(ctypes.Structure):
    _fields_ = (
        ("name", _TEXT),
        ("getter", _POINTER),
        ("setter", _POINTER),
        ("doc", _TEXT),
        ("closure", ctypes.py_object),
    )


class _StandIn:
    """Stands in a class for `plain` until it is first used, and then swaps in `driver`.

    The driver follows CPython's convention for its kind, and hands what it cannot do to `plain`.
    """

    _constructor: str

    def __init__(self, owner: type, name: str, plain: Any, driver: Driver) -> None:
        self._owner, self._name, self._plain, self._driver = owner, name, plain, driver
        self.__doc__ = plain.__doc__

    def _definition(self, address: int) -> ctypes.Structure:
        raise NotImplementedError

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:  # like the descriptor that will replace it, a property has no `fget`
            return self if isinstance(self._plain, property) else self._plain
        definition = self._definition(self._driver.address(Spec()))
        keep_forever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))
        keep_forever(definition)  # bound methods point to it even while Python shuts down
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object, _POINTER)
        construct = signature((self._constructor, ctypes.pythonapi))
        descriptor = construct(self._owner, ctypes.addressof(definition))
        if vars(self._owner).get(self._name) is self:  # unless someone has patched the class
            setattr(self._owner, self._name, descriptor)
        return descriptor.__get__(instance, owner)


class _MethodStandIn(_StandIn):
    _constructor = "PyDescr_NewMethod"

    def _definition(self, address: int) -> ctypes.Structure:
        _, *parameters = inspect.signature(self._plain).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        doc = f"{self._name}($self, /, {str(bare)[1:]}\n--\n\n{inspect.getdoc(self._plain)}"
        return _MethodDefinition(
            self._name.encode(), address, _FASTCALL_WITH_KEYWORDS, doc.encode()
        )


class _PropertyStandIn(_StandIn):
    _constructor = "PyDescr_NewGetSet"
    number = 0

    def _definition(self, address: int) -> ctypes.Structure:
        doc, closure = (
            inspect.getdoc(self._plain) or "",
            (np.full(1, float(self.number)), self._plain.fget),
        )
        return _PropertyDefinition(self._name.encode(), address, None, doc.encode(), closure)

    def __set__(self, instance: object, value: object) -> None:
        raise AttributeError(f"attribute {self._name!r} is not writable")


def has_compiled_call(owner: type, name: str) -> bool:
    """Whether a class gets this method or property from `with_compiled_calls`."""
    found = inspect.getattr_static(owner, name, None)
    return isinstance(found, _StandIn | MethodDescriptorType | GetSetDescriptorType)


def with_compiled_calls(
    methods: Mapping[str, Driver], getter: Driver | None = None, properties: Sequence[str] = ()
) -> Callable[[Class], Class]:
    """Put drivers before those of these methods and properties that a class has.

    A method's driver falls back on ``_plain_<name>``. `getter` serves every property: it gets
    a tuple of the property's place in `properties`, in an array, and its plain function. Such
    drivers rely on the GIL to keep other threads out, so without one the class stays as it is.
    """

    def decorate(owner: Class) -> Class:
        if not HAS_GIL:
            return owner
        for name, driver in methods.items():
            if (plain := getattr(owner, name, None)) is None:
                continue
            setattr(owner, f"_plain_{name}", plain)
            setattr(owner, name, _MethodStandIn(owner, name, plain, driver))
        for number, name in enumerate(properties):
            if getter and hasattr(owner, name):
                stand_in = _PropertyStandIn(owner, name, getattr(owner, name), getter)
                stand_in.number = number
                setattr(owner, name, stand_in)
        return owner

    return decorate
