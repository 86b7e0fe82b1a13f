"""Locks that a forked child, and a signal handler, can live with."""

import os
import threading
from typing import Any

_process = [object()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _process.append(object()))


class ProcessLocks(dict[object, tuple[Any, Any]]):
    """A lock for changing something and one for looking at it.

    They are made anew in a forked child, where the threads that held them are gone.
    """

    __slots__ = ()

    def __missing__(self, process: object) -> tuple[Any, Any]:
        return self.setdefault(process, (threading.RLock(), threading.RLock()))

    def for_looking(self) -> Any:
        return self[_process[-1]][1]

    def for_changing(self) -> Any:
        """Refused where this thread is already inside, which only a callback can bring about."""
        changing, looking = self[_process[-1]]
        if changing._is_owned() or looking._is_owned():
            raise RuntimeError(
                "this cannot be changed from a signal handler or callback that has interrupted "
                "another call on it; it can be read and saved there"
            )
        return changing
