"""From readings of y back to x."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from streamlsq.engine.solutions import Reading
from streamlsq.engine.table import Table
from streamlsq.inputs.cells import read_cell
from streamlsq.inputs.many_rows import read_column
from streamlsq.inputs.single_row import is_sequence
from streamlsq.kernels.searching import invert_readings
from streamlsq.results.curve import real_roots
from streamlsq.results.intervals import weights_of_new_rows
from streamlsq.results.student import checked_level, quantiles


def _branch(reading: Reading) -> tuple[float, float, float, float]:
    """The mean of x, the turning points on either side, and the sign of the slope there."""
    table, degree = reading.table, reading.plan.options.degree
    origin = table.value("tally.origin")[0] if degree > 1 else 0.0
    mean = table.value("tally.factor.high")[0]
    slope = Polynomial([0, *reading.value("coef")[:degree]]).deriv().trim()
    turns = real_roots(slope, table) if slope.degree() else []
    low = max((turn for turn in turns if turn < mean), default=-math.inf)
    high = min((turn for turn in turns if turn >= mean), default=math.inf)
    return origin + mean, origin + low, origin + high, np.sign(slope(mean))


def inverse_of(table: Table, y: Any, level: float, weight: Any) -> tuple[Any, Any, Any]:
    plan, level = table.plan, checked_level(level)
    plan.check_has_one_feature("inverse")
    if plan.options.period or not plan.options.degree or "timestamp" in plan.schema.kinds:
        raise ValueError("inverse needs a line or polynomial in a number; for a time, use time_to")
    is_one = not is_sequence(y)
    ys = [read_cell(y, "y").high] if is_one else read_column(y, "y", None).filled().ravel()
    weights = weights_of_new_rows(table, "prediction", weight, len(ys)).values.ravel()
    reading, found = Reading(table), np.full((3, len(ys)), math.nan)
    if np.isfinite(reading.value("params")[1]) and (branch := _branch(reading))[3]:
        given = (ys, weights, (*branch, *quantiles(level, reading.field("dof"))))
        arrays = (np.array(values, np.float64) for values in given)
        invert_readings[plan.inference_spec](table.buffers, *arrays, found.ravel())
    x, low, high = found[:, 0].tolist() if is_one else found
    return x, low, high
