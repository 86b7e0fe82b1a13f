"""A JSON header and named arrays, with a version and a checksum. Reading runs no code."""

import hashlib
import json
import math
import os
import secrets
import shutil
import struct
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from streamlsq.engine.plan import Floats

MAGIC = b"STREAMLSQ\r\n\x1a"
VERSION = 1
_PREFIX = struct.Struct(f"<{len(MAGIC)}sIQ")  # then the version, and the header's length
_DIGEST_SIZE = 32


class Saved(NamedTuple):
    header: dict[str, Any]
    arrays: dict[str, Floats]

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


def checked_body(data: bytes) -> tuple[memoryview, memoryview]:
    """The header's and the arrays' bytes, once they are known to be as they were written."""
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
    return body[_PREFIX.size :][:header_size], body[_PREFIX.size :][header_size:]


def _parse(header_bytes: memoryview, payload: memoryview) -> Saved:
    header = json.loads(bytes(header_bytes))
    values, arrays, start = np.frombuffer(payload, "<f8"), {}, 0
    for name, shape in header.pop("arrays").items():
        if not all(type(length) is int and length >= 0 for length in shape):
            raise ValueError(f"{name} has shape {shape}")
        stop = start + math.prod(shape)
        arrays[name], start = values[start:stop].reshape(shape), stop
    if start != len(values):
        raise ValueError("there are more values than the header lists")
    return Saved(header, arrays)


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Whenever the writer dies, `path` holds the old content or the new."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {os.fspath(path)}: its folder does not exist")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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

    def copy(self) -> Self:
        """An independent copy."""
        twin = object.__new__(type(self))
        self._copy_into(twin)
        return twin

    def _copy_into(self, twin: Self) -> None:
        twin._restore(self._saved())

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.copy()

    def __getstate__(self) -> bytes:
        return self.to_bytes()

    def __setstate__(self, data: bytes) -> None:
        restore(data, lambda kind: self)


def restore(data: bytes, blank_for: Any) -> Any:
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
