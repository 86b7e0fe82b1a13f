"""When a fit rises to a limit, or falls to a floor."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.plan import Floats
from streamlsq.engine.solutions import Reading, search_limit
from streamlsq.engine.table import Table
from streamlsq.inputs.cells import read_cell
from streamlsq.kernels.searching import APPROACHING, NEVER
from streamlsq.results.student import checked_level, quantiles
from streamlsq.times import NO_TICK, UNITS

_STATES = np.array(["reached", "approaching", "never", "unknown"], object)


@dataclass(frozen=True)
class TimeTo:
    """When a fit reaches a level, as values of x. Where there is none it is NaN, or NaT.

    Attributes
    ----------
    state : {"reached", "approaching", "never", "unknown"}
        "unknown" while there is no slope. Where it is "reached", all three are the present.
    when : float or datetime64
        Where the fit first reaches it, cycles included.
    earliest, latest : float or datetime64
        Where the edges of the fit's confidence band do. A fit that "never" reaches it may
        still have an `earliest`.
    """

    state: Literal["reached", "approaching", "never", "unknown"]
    when: Any
    earliest: Any
    latest: Any


def goal_of(limit: Any, floor: Any) -> tuple[float, float, bool]:
    if (limit is None) == (floor is None):
        raise TypeError("give either limit, to rise to, or floor, to fall to")
    name, given, sign = ("limit", limit, 1) if floor is None else ("floor", floor, -1)
    level = read_cell(given, name).high
    if not abs(level) <= 1e100:
        raise ValueError(f"{name} must be a finite number of at most 1e100, got {given!r}")
    return level, sign, True


def _presents(table: Table) -> Floats:
    """The clock where x is a time like it, and otherwise the latest x."""
    plan = table.plan
    if plan.options.timed and plan.schema.kinds == (plan.schema.clock,) == ("timestamp",):
        return table.field("clock") / UNITS[plan.options.time_unit]
    return table.field("latest_x").copy()


def _as_timestamps(microseconds: Floats) -> NDArray[Any]:
    is_held = np.abs(microseconds) < 2.0**63
    ticks = np.rint(np.where(is_held, microseconds, 0)).astype(np.int64)
    return np.where(is_held, ticks, NO_TICK).view("datetime64[us]")


def limit_columns(
    reading: Reading, goal: tuple[float, float, bool], level: float
) -> dict[str, Any]:
    table, plan = reading.table, reading.plan
    plan.check_has_one_feature("the time to a limit")
    starts = _presents(table)
    found = search_limit(table, starts, quantiles(checked_level(level), reading.field("dof")), goal)
    codes, times = found[:, 0].astype(np.intp), starts + found[:, 1:].T
    if plan.schema.kinds == ("timestamp",):
        unit = UNITS[plan.options.time_unit] / 1000
        times = _as_timestamps(np.rint(starts * unit) + found[:, 1:].T * unit)
        codes[(codes == APPROACHING) & np.isnat(times[0])] = NEVER  # past 290,000 years
    return {
        "state": _STATES[codes],
        **dict(zip(("when", "earliest", "latest"), times, strict=True)),
    }


def time_to_of(table: Table, limit: Any, floor: Any, level: float) -> TimeTo:
    goal = goal_of(limit, floor)
    columns = limit_columns(Reading(table), goal, level)
    return TimeTo(
        *(column.item() if column.dtype.kind == "f" else column[0] for column in columns.values())
    )
