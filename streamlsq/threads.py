"""A pool for kernels that have released the GIL. Work is split the same way at any size."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from streamlsq.thread_count import get_threads as get_threads  # noqa: PLC0414

Result = TypeVar("Result")

_WORTH_SHARING = 3e5  # nanoseconds
_TOO_LONG_TO_IGNORE_CTRL_C = 2e8


@functools.lru_cache(maxsize=1)
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "streamlsq")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def shares(count: int, cost: float) -> list[range]:
    """Divide `count` items that take about `cost` nanoseconds in all, a range for each job."""
    jobs = min(count, get_threads(), int(cost / _WORTH_SHARING) + 1)
    return [range(count * job // jobs, count * (job + 1) // jobs) for job in range(jobs)]


def run_all(jobs: Sequence[Callable[[], Result]], cost: float) -> list[Result]:
    """Run jobs side by side. This thread stays free for Ctrl-C if they will take long."""
    own = int(cost < _TOO_LONG_TO_IGNORE_CTRL_C)
    if own and len(jobs) == 1:
        return [jobs[0]()]
    try:
        futures = [_pool(get_threads()).submit(job) for job in jobs[own:]]
    except RuntimeError:  # the interpreter is shutting down, but this thread is still feeding
        return [job() for job in jobs]
    return [job() for job in jobs[:own]] + [future.result() for future in futures]


def shielded(job: Callable[[], Result]) -> Result:
    """Run a job that Ctrl-C must not reach, as LLVM's callbacks would swallow it."""
    if threading.current_thread() is not threading.main_thread():
        return job()
    return run_all([job], _TOO_LONG_TO_IGNORE_CTRL_C)[0]
