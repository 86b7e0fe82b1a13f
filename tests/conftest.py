"""Runs on other Pythons have only numpy, scipy, numba and pytest, so nothing else is presumed."""

import importlib.util
import os
import signal

import numpy as np
import pytest

os.environ.setdefault("MPLBACKEND", "Agg")

if importlib.util.find_spec("hypothesis"):
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=40,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def command(capfd, monkeypatch, tmp_path):
    """Run ``streamlsq`` in a temporary folder. It returns the output, or the one-line error."""
    from streamlsq.cli.commands import run  # noqa: PLC0415

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)

    def command(*arguments, fails=False):
        code = run(arguments)
        printed, command.warnings = capfd.readouterr()
        assert bool(code) == fails, command.warnings
        if fails:
            assert command.warnings.startswith("streamlsq: ") and command.warnings.count("\n") == 1
        return command.warnings if fails else printed

    return command
