"""Bytes from a file or pipe, as blocks of whole lines, each as soon as it is there."""

import codecs
import contextlib
import gzip
import io
import os
import queue
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_BLOCK_BYTES = 2**23
_LONGEST_LINE = 2**26
_POLL_SECONDS = 0.02


class _Followed(io.FileIO):
    """A file that never ends: it waits for more, and starts again if it is cut or replaced."""

    def readinto(self, buffer: Any) -> int:
        while not (count := super().readinto(buffer)):
            time.sleep(_POLL_SECONDS)
            with contextlib.suppress(FileNotFoundError):  # the moment between two logs
                now = Path(self.name).stat()
                if now.st_ino != os.fstat(self.fileno()).st_ino or now.st_size < self.tell():
                    super().__init__(self.name)
        return count


def open_bytes(path: str, *, follow: bool) -> io.BufferedReader:
    if path == "-":
        return io.BufferedReader(io.FileIO(0, closefd=False))
    return io.BufferedReader(_Followed(path) if follow else io.FileIO(path))


def line_blocks(file: io.BufferedReader, encoding: str) -> Iterator[str]:
    """Text that ends at a line's end, with every line ending as ``\\n``."""
    read = gzip.GzipFile(fileobj=file).read if file.peek(2)[:2] == b"\x1f\x8b" else file.read1
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest = ""
    while True:
        data = read(_BLOCK_BYTES)
        text = rest + decoder.decode(data, final=not data)
        if not data:
            yield from [text + "\n"] * bool(text)
            return
        end = text.rfind("\n") + 1
        rest = text[end:]
        if len(rest) > _LONGEST_LINE:
            raise ValueError(f"a line is over {_LONGEST_LINE >> 20} MB long")
        if end:
            yield text[:end]


def ahead(blocks: Iterator[str], stopped: threading.Event) -> Iterator[str]:
    """Read on a thread, joining what piles up. An empty block says that the input is idle."""
    waiting: queue.Queue[str | Exception | None] = queue.Queue(16)
    room = threading.Semaphore(2)  # for large blocks

    def read() -> None:
        try:
            for block in blocks:
                if len(block) > _BLOCK_BYTES // 8:
                    room.acquire()
                waiting.put(block)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while not stopped.is_set():
        try:
            items = [waiting.get(timeout=0.1)]
        except queue.Empty:
            items = [""]
        while (
            isinstance(items[-1], str)
            and len(items[-1]) <= _BLOCK_BYTES // 8
            and waiting.qsize()
            and len(items) < 16
        ):
            items.append(waiting.get())
        last = items[-1]
        yield "".join(item for item in items if isinstance(item, str))
        if last is None:
            return
        if isinstance(last, Exception):
            raise last
        if len(last) > _BLOCK_BYTES // 8:
            room.release()
