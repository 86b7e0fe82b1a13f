"""Simulated machines that warm up, glitch, and now and then change their ways."""

import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlsq import GroupedLeastSquares
from streamlsq.cli.feeding import Rows

Y_NAME = "bearing temperature, °C"
LIMIT = 90.0
_MACHINES = np.array(["pump", "fan", "compressor"])
_TICK = 0.1  # seconds
_HISTORY = 2400  # ticks that have already happened


def new_fit(options: dict[str, Any]) -> GroupedLeastSquares:
    remembers = options.keys() & {"window", "halflife", "forgetting", "diagnostics"}
    defaults: Any = {"time_unit": "min"} | ({} if remembers else {"window": "60s"})
    return GroupedLeastSquares(**(defaults | options))


def live_rows(stopped: threading.Event) -> Iterator[Rows | None]:
    rng = np.random.default_rng(4)
    start = np.datetime64(time.time_ns(), "ns") - np.timedelta64(int(_HISTORY * _TICK), "s")
    done, count = 0, _HISTORY
    while not stopped.is_set():
        ticks = np.repeat(np.arange(done, done + count), len(_MACHINES))
        machine, seconds = np.arange(len(ticks)) % len(_MACHINES), ticks * _TICK
        level = (
            64
            + 4 * machine
            - 12 * np.cos(seconds / 110 + machine)
            + 1.2 * ((seconds + 60 * machine) // 130 % 2)
        )
        glitches = (rng.random(len(ticks)) < 0.004) * rng.normal(0, 4, len(ticks))
        y = level + rng.normal(0, 0.5, len(ticks)) + glitches
        times = start + (seconds * 1e9).astype("timedelta64[ns]")
        yield Rows(_MACHINES[machine], {"time": times}, y, None, None, "the demo", done)
        done, count = done + count, 1
        time.sleep(_TICK)
