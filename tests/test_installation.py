"""Installed outside the checkout, and the compile cache."""

import shutil
import subprocess
import sys

import pytest
from fresh_python import ROOT, output_of, start_python

FIT = """
import sys, streamlsq
assert streamlsq.__file__.startswith(sys.argv[1])
fit, width = streamlsq.LeastSquares(), int(sys.argv[2])
for row in range(9):
    x = [float(row ** (power + 1)) for power in range(width)]
    fit.update(x, sum(x))
assert abs(fit.coef - 1).max() < 1e-9
"""


def _install(source, target):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", target, source], check=True)
    return target


def _start(site, width, **variables):
    return start_python(FIT, site, width, site=site, **variables)


@pytest.fixture
def source(tmp_path):
    shutil.copytree(
        ROOT / "streamlsq", tmp_path / "source/streamlsq", ignore=shutil.ignore_patterns("__py*")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


def test_from_a_wheel_cold_starts_at_once_leave_each_width_its_own_code(source, tmp_path):
    site = _install(source, tmp_path / "site")
    assert (site / "streamlsq/py.typed").exists()
    for process in [_start(site, width) for width in (1, 2, 3)]:
        assert "data saved" in output_of(process)
    for width in (1, 2, 3):
        log = output_of(_start(site, width))
        assert "data loaded" in log and "data saved" not in log


def test_from_a_git_url_with_nowhere_to_cache(source, tmp_path):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run(git + command, check=True)
    site = _install(f"git+{source.as_uri()}", tmp_path / "site")
    # Permissions would not stop root, so files stand where the folders would be made.
    blocker = site / "streamlsq/__pycache__"
    shutil.rmtree(blocker)
    blocker.touch()
    log = output_of(_start(site, 1, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)))
    assert "data saved" not in log
