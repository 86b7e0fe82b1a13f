"""Say why the kernels refused a row."""

import math

from streamlsq.engine.table import Table
from streamlsq.inputs.cells import time_too_large
from streamlsq.kernels.stages import admission
from streamlsq.refusals import Cause, Place, RefusedValue
from streamlsq.times import shown_time


def refusal(table: Table, slot: int, row: int | None) -> RefusedValue:
    """The error for the row in the table's scratch space, `row` being its place in a batch."""
    plan, work = table.plan, table.work
    options, fault = plan.options, work[plan.work["fault"]]
    arguments = ("x", "y", "weight", "time") if row is None else ("X", "y", "weights", "times")
    x_at, y_at, weight_at, time_at = (Place(argument, None, row) for argument in arguments)
    *features, y = work[plan.work["row.high"]].tolist()
    weight, time, time_low = (
        float(work[plan.work[f"row.{key}"]]) for key in ("weight", "time", "time_low")
    )
    places = [x_at._replace(column=name) for name in plan.schema.feature_names()]
    cells = dict(
        zip(places if len(places) > 1 or plan.schema.names else [x_at], features, strict=True)
    )

    if fault == admission.BAD_WEIGHT:
        problem = f"must be from 0 to {admission.WEIGHT_LIMIT:g}, got {weight:g}"
        return RefusedValue(Cause.RANGE, weight_at, problem)
    if fault == admission.TOO_LARGE:
        place, value = max(cells.items(), key=lambda cell: abs(cell[1]))
        limit = plan.x_limit
        if abs(value) <= limit:
            place, value, limit = y_at, y, plan.y_limit
        problem = f"must be at most {limit:.3g} in size, got {value:g}"
        return RefusedValue(Cause.RANGE, place, problem)
    if fault == admission.TIME_TOO_LARGE:
        return time_too_large(time_at, time, plan.schema.clock)
    if fault == admission.MISSING:
        cells |= {y_at: y, weight_at: weight, time_at: time}
        place = next(place for place, value in cells.items() if not math.isfinite(value))
        return RefusedValue(Cause.MISSING, place, "is missing or infinite")

    clock = (table.field("clock")[slot], table.field("clock_low")[slot])
    given, now = (
        shown_time(high, low, plan.schema.clock) for high, low in ((time, time_low), clock)
    )
    problem = f"is {given}, but the clock stands at {now}"
    if fault == admission.BEYOND_GAP:
        return RefusedValue(
            Cause.BEYOND_GAP,
            time_at,
            f"{problem}: that is over max_gap={options.max_gap} ahead, "
            "and only `advance` crosses a gap where missing rows are refused",
        )
    outside = (
        isinstance(options.window, str) and (clock[0] - time) + (clock[1] - time_low) >= plan.span
    )
    reason = f"outside the {options.window} window" if outside else "over 64 half-lives old"
    if not options.forgets_by_time:
        reason = "over 20 years old"
    return RefusedValue(Cause.LATE, time_at, f"{problem}: the row is {reason}")
