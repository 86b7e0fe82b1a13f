"""Run a program in a new Python, where nothing is compiled or examined yet."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# It needs the smallest kernel.
ALARM = """
import streamlsq
assert streamlsq.Cusum(threshold=2).update_many([0.0, 2.0, 2.0]).tolist() == [False, False, True]
"""


def start_python(program, *arguments, site=ROOT, **variables):
    """It imports the package from `site`, and prints what it does with the cache."""
    usual = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    variables = usual | {"PYTHONPATH": site, "NUMBA_DEBUG_CACHE": 1} | variables
    return subprocess.Popen(
        [sys.executable, "-P", "-c", program, *map(str, arguments)],
        env={name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(process, fails=False):
    try:
        output = process.communicate(timeout=120)[0]
    finally:
        process.kill()
    assert process.returncode == int(fails), output
    return output


def run_python(program, *arguments, fails=False, **settings):
    return output_of(start_python(program, *arguments, **settings), fails)
