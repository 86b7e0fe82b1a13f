"""A JSON header and named arrays, with a version and a checksum. Reading runs no code."""

import hashlib
import json
import math
import os
import struct
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any, NamedTuple, Self

import numpy as np

from streamlsq.engine.plan import Floats
from streamlsq.storage.files import write_atomically

MAGIC = b"STREAMLSQ\r\n\x1a"
VERSION = 2
_PREFIX = struct.Struct(f"<{len(MAGIC)}sIQ")  # then the version, and the header's length
_DIGEST_SIZE = 32


class Saved(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Floats]
    version: int = VERSION

    def take(self, name: str, *shape: int) -> Floats:
        values = self.arrays[name]
        if values.shape != shape:
            raise ValueError(f"{name} has shape {values.shape}, not {shape}")
        return values


def encode(saved: Saved) -> bytes:
    shapes = {name: values.shape for name, values in saved.arrays.items()}
    header = json.dumps({**saved.header, "arrays": shapes}, separators=(",", ":")).encode()
    parts = [_PREFIX.pack(MAGIC, VERSION, len(header)), header]
    body = b"".join(
        parts + [values.astype("<f8", copy=False).tobytes() for values in saved.arrays.values()]
    )
    return body + hashlib.sha256(body).digest()


def check_magic(start: bytes | memoryview) -> None:
    if not start or not MAGIC.startswith(start[: len(MAGIC)]):
        raise ValueError("this is not a saved streamlsq state")


def checked_body(data: bytes) -> tuple[int, memoryview, memoryview]:
    """The format, the header and the arrays, once they are known to be as they were written."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"data must be bytes, got {type(data).__name__}")
    view = memoryview(data).cast("B")
    check_magic(view)
    if len(view) < _PREFIX.size + _DIGEST_SIZE:
        raise ValueError("the saved state is truncated")
    _, version, header_size = _PREFIX.unpack_from(view)
    if version > VERSION:
        raise ValueError(
            f"the saved state has format {version}, which is newer than the {VERSION} that "
            "this release reads; upgrade streamlsq"
        )
    body = view[:-_DIGEST_SIZE]
    if version < 1 or hashlib.sha256(body).digest() != view[-_DIGEST_SIZE:]:
        raise ValueError("the saved state is truncated or altered: its checksum does not match")
    return version, body[_PREFIX.size :][:header_size], body[_PREFIX.size :][header_size:]


def _parse(version: int, header_bytes: memoryview, payload: memoryview) -> Saved:
    header = json.loads(bytes(header_bytes))
    values, arrays, start = np.frombuffer(payload, "<f8"), {}, 0
    for name, shape in header.pop("arrays").items():
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has shape {shape}")
        stop = start + math.prod(shape)
        arrays[name], start = values[start:stop].reshape(shape), stop
    if start != len(values):
        raise ValueError("there are more values than the header lists")
    return Saved(header, arrays, version)


def _added_slots(kind: type) -> tuple[str, ...]:
    """The slots that classes from outside this package declare."""
    return tuple(
        name
        for base in kind.__mro__
        if base.__module__.partition(".")[0] != "streamlsq"
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    )


class Saveable:
    """Saving, pickling and copying, for a class that can describe itself as a `Saved`."""

    __slots__ = ()

    def _saved(self) -> Saved:
        raise NotImplementedError

    def _restore(self, saved: Saved) -> None:
        """Initialise a blank instance, checking every size."""
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        """The whole state, for `streamlsq.from_bytes`."""
        return encode(self._saved())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state atomically, for `streamlsq.load`."""
        write_atomically(path, self.to_bytes())

    def _copy_into(self, twin: Self) -> None:
        """Give a blank instance an independent copy of this state."""
        twin._restore(self._saved())

    def _attributes(self) -> dict[str, Any]:
        """What a subclass has added. This package's own classes keep their state in slots."""
        slots = {
            name: getattr(self, name) for name in _added_slots(type(self)) if hasattr(self, name)
        }
        return {**getattr(self, "__dict__", {}), **slots}

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if isinstance(getattr(type(self), name, None), MemberDescriptorType):
                object.__setattr__(self, name, value)
            else:
                vars(self)[name] = value

    def copy(self) -> Self:
        """An independent copy. A subclass's attributes refer to the same objects."""
        twin = object.__new__(type(self))
        self._copy_into(twin)
        twin._set_attributes(self._attributes())
        return twin

    def __copy__(self) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """The fit travels apart from a subclass's attributes, which its own hooks may choose."""
        return _unpickled, (type(self), self.to_bytes()), self.__getstate__() or None

    def __getstate__(self) -> dict[str, Any]:
        return self._attributes()

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        if isinstance(state, bytes):  # release 0.1.0 pickled the fit itself here
            decode(state, lambda kind: self)
        else:
            self._set_attributes(state)


def decode(data: bytes, blank_for: Callable[[str], Saveable]) -> Any:
    """Fill the blank instance that `blank_for` gives for the header's kind."""
    parts = checked_body(data)
    try:
        saved = _parse(*parts)
        instance = blank_for(saved.header["kind"])
        instance._restore(saved)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        detail = f"it lacks or misnames {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"the saved state is malformed: {detail}") from error
    return instance


def _unpickled(kind: type[Saveable], data: bytes) -> Any:
    """Pickles name this function, so it keeps its name and place."""
    return decode(data, lambda _: object.__new__(kind))
