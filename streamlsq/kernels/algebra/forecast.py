"""A fit's value at a row. It is taken about the means, so it keeps its digits far from x = 0."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import INFINITY, NAN
from streamlsq.kernels.algebra.correlated_errors import carry_residual
from streamlsq.kernels.algebra.polynomial import degree_of, terms_of


@part()
def deviation_of(rules: Record, high: Real, low: Real, mean: Real, mean_low: Real) -> Real:
    """From the mean or, without an intercept, from 0."""
    centre = float(rules.intercept)
    return (high - centre * mean) + (low - centre * mean_low)


@part()
def value_after(rules: Record, tally: Record, rise: Real) -> Real:
    """The fit's value where its terms add `rise` to that at the means."""
    factor, centre = tally.factor, float(rules.intercept)
    rise += 0.0 * rise  # an infinite x is a missing one
    return centre * factor.high[tally.terms] + (centre * factor.low[tally.terms] + rise)


@part()
def forecast(
    rules: Record, tally: Record, coef: Real, row: Record, work: Record
) -> tuple[Real, Real]:
    """The fit's value at a row, and y less that; the terms' deviations go to `functional`."""
    factor, last = tally.factor, tally.terms
    high, low = terms_of(rules, tally, row, work)
    rise = row.zero + coef[last] if rules.ar1 else row.zero
    for j in range(last):
        deviation = deviation_of(rules, high[j], low[j], factor.high[j], factor.low[j])
        work.functional[j] = deviation
        rise += coef[j] * deviation
    error = deviation_of(rules, high[last], low[last], factor.high[last], factor.low[last]) - rise
    return value_after(rules, tally, rise), error + 0.0 * error


@part()
def unknown_there(solution: Record, work: Record) -> Real:
    """0, or NaN to add to the last `forecast`, which the solution cannot vouch for."""
    if work.features > 1 or not work.terms:
        return solution.unready + work.zero
    distance = work.functional[0]
    return where(distance * distance > solution.reach, NAN, solution.unready + work.zero)


@part()
def slope_there(rules: Record, solution: Record, work: Record) -> Real:
    """dy/dx at the last `forecast`, of a fit in a single x."""
    coef, total = solution.coef, work.zero
    for j in range(degree_of(rules)):
        total += (j + 1.0) * coef[j] * (work.high[j - 1] if j else 1.0)
    for j in range(rules.degree, rules.terms if rules.cyclic else 0, 2):
        turning = coef[j] * work.high[j + 1] - coef[j + 1] * work.high[j]
        total += math.tau * rules.frequencies[j] * turning
    unknown = where(solution.reach < INFINITY, NAN, solution.unready + work.zero)
    return total + unknown + (0.0 * work.functional[0] if rules.terms else 0.0)


@part()
def forecast_ahead(
    rules: Record, state: Record, row: Record, lag: float, work: Record
) -> tuple[Real, Real]:
    """`forecast` by the solution in `work`, for a row so many after the newest observation."""
    expected, error = forecast(rules, state.tally, work.coef, row, work)
    if rules.ar1:
        carried = carry_residual(rules, state, lag, row.weight, work)
        return expected + carried, error - carried
    return expected, error
