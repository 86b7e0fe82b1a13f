"""Keep compiled drivers on disk, a file each.

A file is named ``<source>-<all else that its code depends on>.jit``, both as digests, and holds
a checksum and then numba's pickle. It appears whole or not at all, so processes need no lock.
"""

import contextlib
import hashlib
import importlib.resources
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, config, serialize
from numba.core.registry import cpu_target
from numba.misc.appdirs import AppDirs

from streamlsq.jit.assumptions import FINDINGS

_SOURCE_FOLDERS = ("jit", "kernels")
_SOURCES_KEPT = 4  # several installations may share a folder
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _modules_under(folder: Traversable) -> Iterator[Traversable]:
    for item in sorted(folder.iterdir(), key=lambda item: item.name):
        if item.name.endswith((".py", ".pyc")):
            yield item
        elif item.name != "__pycache__" and item.is_dir():
            yield from _modules_under(item)


def _source_digest() -> str | None:
    """None where the modules cannot be read, as in a frozen program."""
    digest, package = hashlib.sha256(), importlib.resources.files("streamlsq")
    try:
        for folder in _SOURCE_FOLDERS:
            if not (modules := list(_modules_under(package / folder))):
                return None
            for module in modules:
                digest.update(module.name.encode() + module.read_bytes())
    except (OSError, ValueError):
        return None
    return digest.hexdigest()[:12]


# Taken on import, as an upgrade may change the files under a process that has yet to compile.
_SOURCE = _source_digest()


def _entry_name(module: str, name: str) -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()  # system, model and features
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    settings = (bool(config.BOUNDSCHECK), config.OPT, FINDINGS.finds_slot)
    identity = repr((module, name, processor, versions, settings))
    return f"{_SOURCE}-{hashlib.sha256(identity.encode()).hexdigest()[:20]}.jit"


def _cache_folders() -> list[Path]:
    """In order of preference. One that is read-only is still read."""
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, "streamlsq")]
    of_user = AppDirs(appname="numba", appauthor=False).user_cache_dir
    return [Path(__file__).parents[1] / "__pycache__", Path(of_user, "streamlsq")]


def _entry_checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _read_entry(path: Path) -> bytes | None:
    try:
        contents = path.read_bytes()
    except OSError:
        return None
    checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
    return payload if checksum == _entry_checksum(path, payload) else None


def _write_entry(path: Path, payload: bytes) -> bool:
    draft = path.with_name(f"{_SOURCE}-{os.urandom(10).hex()}.jit")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_entry_checksum(path, payload) + payload)
        draft.replace(path)
    except OSError:  # a full disk costs the next start its cache, and no more
        with contextlib.suppress(OSError):
            draft.unlink()
        return False
    return True


def _drop_stale_entries(folder: Path) -> None:
    """Keep those of this source, and of the others that were written to most recently."""
    with contextlib.suppress(OSError):  # another process may be at it too
        entries = sorted(folder.glob("*-*.jit"), key=lambda path: -path.stat().st_mtime)
        sources = [path.name.partition("-")[0] for path in entries]
        kept = list(dict.fromkeys([_SOURCE, *sources]))[:_SOURCES_KEPT]
        for path, source in zip(entries, sources, strict=True):
            if source not in kept:
                path.unlink()


def _log_cache_use(event: str, name: str, path: Path) -> None:
    if config.DEBUG_CACHE:
        print(f"[cache] data {event} {str(path)!r} for {name}")


def cached_kernel(module: str, name: str, build: Callable[[], Any]) -> Any:
    """numba's result for a driver, from disk or from `build`. Hold numba's lock to call it."""
    if _SOURCE is None or not module.startswith("streamlsq.kernels."):
        return build()  # no digest would follow its source
    entry = _entry_name(module, name)
    paths = [folder / entry for folder in _cache_folders()]
    for path in paths:
        if payload := _read_entry(path):
            _log_cache_use("loaded from", name, path)
            return compiler.CompileResult._rebuild(
                cpu_target.target_context, *pickle.loads(payload)
            )
    result = build()
    if not result.library.has_dynamic_globals:  # addresses that hold in this process alone
        payload = serialize.dumps(result._reduce())
        for path in paths:
            if _write_entry(path, payload):
                _log_cache_use("saved to", name, path)
                _drop_stale_entries(path.parent)
                break
    return result
