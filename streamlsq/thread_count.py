"""How many threads a batch may use."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from streamlsq.checking import checked_count

_MOST_THREADS = 1024
_ROOT = Path("/")

_chosen: int | None = None


def set_threads(count: int | None) -> None:
    """Cap the threads that large batches use. The count changes no bit of any result.

    Parameters
    ----------
    count : int or None
        None restores the default, and reads it afresh: ``STREAMLSQ_THREADS`` if set, else the
        least of the usable cores, a container's CPU quota, ``OMP_NUM_THREADS`` and
        ``NUMBA_NUM_THREADS``.

    Examples
    --------
    >>> set_threads(1)
    >>> get_threads()
    1
    >>> set_threads(None)
    """
    global _chosen  # noqa: PLW0603
    _chosen = None if count is None else checked_count("count", count, 1, _MOST_THREADS)
    _default_threads.cache_clear()


def get_threads() -> int:
    """The most threads that a batch will use."""
    return _chosen or _default_threads()


@functools.cache
def _default_threads() -> int:
    if text := os.environ.get("STREAMLSQ_THREADS"):
        count = int(text) if text.strip().isdecimal() else text
        return checked_count("STREAMLSQ_THREADS", count, 1, _MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS, *_limits_of_other_pools(), *_cpu_quotas())


if hasattr(os, "register_at_fork"):  # a worker often sets its own limits
    os.register_at_fork(after_in_child=_default_threads.cache_clear)


def _limits_of_other_pools() -> Iterator[int]:
    """These variables are other libraries', so a bad value is theirs to complain of."""
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        outermost = os.environ.get(name, "").split(",")[0].strip()  # OpenMP lists nested levels
        if outermost.isdecimal() and int(outermost):
            yield int(outermost)


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []


def _cpu_cgroups() -> Iterator[Path]:
    """The folders of this process's control groups, and of their parents, which bind it too."""
    groups = {}
    for line in _lines(_ROOT / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(group)
    for line in _lines(_ROOT / "proc/self/mountinfo"):
        mount, _, filesystem = line.partition(" - ")
        if own := groups.get(filesystem.partition(" ")[0]):
            mounted, place = mount.split()[3:5]
            # A container is often shown its own group alone, under the host's name for it.
            below = own.relative_to(mounted) if own.is_relative_to(mounted) else PurePosixPath()
            yield from (_ROOT / place.lstrip("/") / level for level in (below, *below.parents))


def _cpu_quotas() -> Iterator[int]:
    """In cores, rounded up. Version 2 has one file, version 1 two; "max" or -1 is no quota."""
    for folder in _cpu_cgroups():
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = " ".join(line for name in files for line in _lines(folder / name)).split()
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            yield math.ceil(int(words[0]) / int(words[1]))
