"""A pool for kernels that have released the GIL. Work is split the same way at any size.

It is not `concurrent.futures`, whose locks a signal handler or Ctrl-C can find half taken.
"""

import os
import queue
import sysconfig
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from streamlsq.thread_count import get_threads

Result = TypeVar("Result")

HAS_GIL = not sysconfig.get_config_var("Py_GIL_DISABLED")

_POLL_SECONDS = 0.05  # on Windows, Ctrl-C does not end a wait for a lock
_WORTH_SHARING = 3e5  # nanoseconds
_TOO_LONG_TO_IGNORE_CTRL_C = 2e8


def shares(count: int, cost: float) -> list[range]:
    """Divide `count` items that take about `cost` nanoseconds in all, a range for each job."""
    jobs = min(count, get_threads(), int(cost / _WORTH_SHARING) + 1)
    return [range(count * job // jobs, count * (job + 1) // jobs) for job in range(jobs)]


class _Task:
    """A call that the first thread to claim it makes. Every step here can be repeated."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._call, self._owner = call, dict[None, int]()
        self._running, self._finished = threading.Lock(), False
        self._running.acquire()
        self._result: Any = None
        self._error: BaseException | None = None

    def claim(self) -> bool:
        return self._owner.setdefault(None, threading.get_ident()) == threading.get_ident()

    def serve(self) -> None:
        if not self.claim():
            return
        try:
            self._result = self._call()
        except BaseException as error:
            self._error = error
        del self._call  # so that the caller's arrays are freed when it is done with them
        self._finished = True
        self._running.release()

    def wait(self) -> None:
        while not self._finished:
            self._running.acquire(timeout=_POLL_SECONDS)

    def result(self) -> Any:
        self.wait()
        if self._error:
            raise self._error
        return self._result

    def take_over(self) -> Any:
        """The result, worked out here unless another thread has begun."""
        return vars(self).pop("_call")() if self.claim() else self.result()


class _Pool:
    def __init__(self) -> None:
        self.tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self._workers: list[threading.Thread] = []

    def _work(self) -> None:
        while True:
            self.tasks.get().serve()

    def staff(self, wanted: int) -> bool:
        """Whether there are workers. None can start once the interpreter is shutting down."""
        while len(self._workers) < wanted:
            worker = threading.Thread(target=self._work, name="streamlsq", daemon=True)
            if not _started(worker):
                break
            self._workers.append(worker)
        return bool(self._workers)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(_Pool.__init__, _pool))  # no thread survives it


def _started(thread: threading.Thread) -> bool:
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


def _stop(tasks: list[_Task], cancel: Callable[[], None] | None) -> None:
    """Return once no other thread is at these tasks, however often Ctrl-C is pressed."""
    while True:
        try:
            if cancel:
                cancel()
            for task in [task for task in tasks if not task.claim()]:
                task.wait()
        except KeyboardInterrupt:
            continue
        return


def run_all(
    calls: Sequence[Callable[[], Result]], cost: float, cancel: Callable[[], None] | None = None
) -> list[Result]:
    """Make calls side by side. This thread stays free for Ctrl-C if they will take long.

    No exception leaves before every call has stopped, which `cancel` hastens.
    """
    helps = cost < _TOO_LONG_TO_IGNORE_CTRL_C
    if len(calls) <= helps or not _pool.staff(len(calls) - helps):
        return [call() for call in calls]
    tasks = [_Task(call) for call in calls]
    try:
        for task in tasks[helps:]:
            _pool.tasks.put(task)
        return [task.take_over() if helps else task.result() for task in tasks]
    except BaseException:
        _stop(tasks, cancel)
        raise


def shielded(call: Callable[[], Result]) -> Result:
    """Make a call that Ctrl-C must not reach, as LLVM's callbacks would swallow it."""
    task = _Task(call)
    is_exposed = threading.current_thread() is threading.main_thread()
    is_apart = is_exposed and _started(threading.Thread(target=task.serve, name="streamlsq"))
    result: Result = task.result() if is_apart else call()
    return result


def free_apart(buffers: list[Any]) -> None:
    """Empty the list on another thread, as returning many pages takes milliseconds."""
    _started(threading.Thread(target=buffers.clear, name="streamlsq"))
