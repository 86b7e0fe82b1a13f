"""Say why the kernels refused a row."""

import math

import numpy as np

from streamlsq.engine.table import Table
from streamlsq.inputs.cells import Kind, time_too_large
from streamlsq.kernels.stages import admission
from streamlsq.times import to_timestamp


def shown_time(high: float, low: float, kind: Kind) -> float | np.datetime64:
    """A clock's two doubles, as users gave their times."""
    nanoseconds = round(high) + round(low)
    return to_timestamp(nanoseconds) if kind == "timestamp" else nanoseconds / 10**9


def refusal(table: Table, slot: int, row: int | None) -> ValueError:
    """The error for the row in the table's scratch space, `row` being its place in a batch."""
    plan, work = table.plan, table.work
    options, fault = plan.options, work[plan.work["fault"]]
    x_name, weight_name, time_name = (
        ("x", "weight", "time") if row is None else ("X", "weights", "times")
    )
    *features, y = work[plan.work["row.high"]].tolist()
    weight, time, time_low = (
        float(work[plan.work[f"row.{key}"]]) for key in ("weight", "time", "time_low")
    )
    where = "" if row is None else f" at row {row}"
    names = [f"{x_name}[{name!r}]" for name in plan.schema.feature_names()]
    cells = dict(
        zip(names if len(names) > 1 or plan.schema.names else [x_name], features, strict=True)
    )

    if fault == admission.BAD_WEIGHT:
        return ValueError(
            f"{weight_name}{where} must be from 0 to {admission.WEIGHT_LIMIT:g}, got {weight:g}"
        )
    if fault == admission.TOO_LARGE:
        name, value = max(cells.items(), key=lambda cell: abs(cell[1]))
        limit = plan.x_limit
        if abs(value) <= limit:
            name, value, limit = "y", y, plan.y_limit
        return ValueError(f"{name}{where} must be at most {limit:.3g} in size, got {value:g}")
    if fault == admission.TIME_TOO_LARGE:
        return time_too_large(f"{time_name}{where}", time)
    if fault == admission.MISSING:
        cells |= {"y": y, weight_name: weight, time_name: time}
        name = next(name for name, value in cells.items() if not math.isfinite(value))
        return ValueError(f"{name}{where} is missing or infinite, and missing='raise'")

    clock = (table.field("clock")[slot], table.field("clock_low")[slot])
    given, now = (
        shown_time(high, low, plan.schema.clock) for high, low in ((time, time_low), clock)
    )
    problem = f"{time_name}{where} is {given}, but the clock stands at {now}"
    if fault == admission.BEYOND_GAP:
        return ValueError(f"{problem}: that is over max_gap={options.max_gap} ahead")
    outside = (
        isinstance(options.window, str) and (clock[0] - time) + (clock[1] - time_low) >= plan.span
    )
    reason = f"outside the {options.window} window" if outside else "over 64 half-lives old"
    return ValueError(f"{problem}: the row is {reason}; late='skip' skips such rows")
