"""The default number of threads."""

import os

import pytest

from streamlsq import get_threads, set_threads, thread_count

VERSION_1 = "37 36 0:33 {} /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct"
VERSION_2 = "46 36 0:42 {} /sys/fs/cgroup rw,relatime - cgroup2 cgroup2 rw"


@pytest.fixture(autouse=True)
def _sixteen_cores(monkeypatch, tmp_path):
    """And `tmp_path` as the root of the file system."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(thread_count, "_ROOT", tmp_path)
    for name in ("STREAMLSQ_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    set_threads(None)
    yield
    set_threads(None)


def _lay_out(root, groups, mount, files):
    mounts = f"25 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mount}"
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def _version_1(quota, group=""):
    folder = f"cpu,cpuacct/{group}"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "mount", "files", "expected"),
    [
        ("0::/", VERSION_2.format("/"), {"cpu.max": "250000 100000"}, 3),
        ("0::/", VERSION_2.format("/"), {"cpu.max": "10000 100000"}, 1),
        ("0::/", VERSION_2.format("/"), {"cpu.max": "6400000 100000"}, 16),
        ("0::/", VERSION_2.format("/"), {"cpu.max": "max 100000"}, 16),
        ("0::/", VERSION_2.format("/"), {"cpu.max": "100000 0"}, 16),
        ("0::/a/b", VERSION_2.format("/"), {"a/cpu.max": "2 1", "a/b/cpu.max": "5 1"}, 2),
        ("0::/a/b", VERSION_2.format("/"), {"a/c/cpu.max": "2 1", "a/b/cpu.max": "5 1"}, 5),
        ("2:cpu,cpuacct:/docker/f00", VERSION_1.format("/docker/f00"), _version_1(400_000), 4),
        ("2:cpu,cpuacct:/a\n1:cpuset:/b\n0::/", VERSION_1.format("/"), _version_1(200_000, "a"), 2),
        ("2:cpu,cpuacct:/", VERSION_1.format("/"), _version_1(-1), 16),
    ],
)
def test_a_containers_quota(groups, mount, files, expected, tmp_path):
    _lay_out(tmp_path, groups, mount, files)
    assert get_threads() == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 16),
        ({"OMP_NUM_THREADS": "3"}, 3),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "64"}, 16),
        ({"OMP_NUM_THREADS": "0"}, 16),
        ({"OMP_NUM_THREADS": "many"}, 16),
        ({"OMP_NUM_THREADS": "6", "NUMBA_NUM_THREADS": "5"}, 5),
        ({"OMP_NUM_THREADS": "1", "STREAMLSQ_THREADS": "20"}, 20),
    ],
    ids=str,
)
def test_variables(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert get_threads() == expected
    set_threads(7)
    assert get_threads() == 7


def test_a_bad_count_of_our_own_is_refused(monkeypatch):
    monkeypatch.setenv("STREAMLSQ_THREADS", "many")
    with pytest.raises(TypeError, match="STREAMLSQ_THREADS must be an int"):
        get_threads()
