"""The slope of a fit in one feature, and where it reaches a level."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from streamlsq.engine.solutions import Reading, search_limit
from streamlsq.engine.table import Table
from streamlsq.inputs.cells import Cell, read_cell
from streamlsq.inputs.schema import Schema
from streamlsq.results.intervals import query
from streamlsq.times import UNITS, to_timestamp

_NUDGE = 1e-9  # of the shortest cycle
_TOUCHES = 1e-7  # a double root comes back with an imaginary part of about √ε


def derivative_of(table: Table, x: Any) -> Any:
    table.plan.check_has_one_feature("derivative")
    table, batch, is_one = query(table, x)
    slopes = Reading(table).predict(batch, output="derivative")
    return float(slopes[0]) if is_one else slopes


def crossing_of(table: Table, y: Any, after: Any) -> float | np.datetime64:
    table.plan.check_has_one_feature("crossing")
    unit, schema = UNITS[table.plan.options.time_unit], table.plan.schema
    level, start = read_cell(y, "y").high, Cell(table.value("latest_x"), 0.0, None)
    if after is not None:
        start = read_cell(after, "after", unit)
        schema = schema.joined(Schema((start.kind,)), "after")
    root = None
    if math.isfinite(level) and start.high < math.inf:
        bound = Fraction(max(start.high, -1e300)) + Fraction(start.low)
        root = _first_crossing(Reading(table), level, bound)
    if schema.kinds[0] != "timestamp":
        return math.nan if root is None else float(root)
    return np.datetime64("NaT", "ns") if root is None else to_timestamp(round(root * unit))


def _crossing_with_cycles(table: Table, level: float, after: Fraction) -> Fraction | None:
    """It starts just beyond `after`, so that one crossing leads to the next."""
    if not after > -1e300:
        raise ValueError("after must be finite for a fit with a period, whose cycles have no start")
    start = float(after) + max(_NUDGE / table.plan.frequencies.max(), 4 * math.ulp(after))
    offset = search_limit(table, np.array([start]), np.array([math.nan]), (level, 0, False))[0, 1]
    return None if math.isnan(offset) else Fraction(start) + Fraction(offset)


def _first_crossing(reading: Reading, level: float, after: Fraction) -> Fraction | None:
    """The least x beyond `after` at which the curve reaches `level`."""
    table, options = reading.table, reading.plan.options
    if options.period:
        return _crossing_with_cycles(table, level, after)
    coef = reading.value("coef")[: options.degree]
    if np.isnan(reading.value("unready")) or not coef.any():
        return None
    high, low = (
        table.value(f"tally.factor.{part}") * options.fit_intercept for part in ("high", "low")
    )
    rise = (
        (level - high[-1]) - low[-1] - (reading.value("coef")[-1] if reading.plan.spec.ar1 else 0)
    )
    if options.degree == 1:
        step = float(rise) / float(coef[0])
        origin, steps = Fraction(high[0]) + Fraction(low[0]), [step]
    else:
        origin = Fraction(table.value("tally.origin")[0])
        curve = Polynomial([-rise - coef @ (high + low)[:-1], *coef]).trim()
        steps = real_roots(curve, table)
    roots = (origin + Fraction(step) for step in steps if math.isfinite(step))
    return min((root for root in roots if root > after), default=None)


def real_roots(curve: Polynomial, table: Table) -> list[float]:
    """Of a polynomial in x less the fit's origin."""
    spread = (
        math.sqrt(table.value("tally.factor.pivots")[0] / table.value("tally.factor.weight")) or 1
    )
    scaled = np.asarray(curve.coef, float) * spread ** np.arange(len(curve.coef))
    # A leading term that is only rounding would give a crossing absurdly far away.
    curve = Polynomial(scaled).trim(1e-14 * np.abs(scaled[1:]).max())
    roots = curve.roots()
    real = roots.real[np.abs(roots.imag) <= _TOUCHES * np.maximum(np.abs(roots), 1)]
    with np.errstate(all="ignore"):
        for _ in range(2):  # a small leading term costs the eigenvalues their last digits
            polished = real - curve(real) / curve.deriv()(real)
            real = np.where(np.abs(curve(polished)) < np.abs(curve(real)), polished, real)
    return [float(root) * spread for root in real]
