"""Error variance and error bars, from the factor that `solve` left in `work.factor`.

With A = Σdw·zzᵀ and B = Σd²w·zzᵀ: σ² = rss / (Σd - tr A⁻¹B), and the estimates have
covariance σ²A⁻¹BA⁻¹. Without decay B is A.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, lane_numbers, magnitude, sqrt, where
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.kernels.algebra.arithmetic import NAN, copy, fill, inner
from streamlsq.kernels.algebra.correlated_errors import assess_noise, correlated_variance
from streamlsq.kernels.algebra.factor import (
    explained_ss,
    upper_row,
)
from streamlsq.kernels.algebra.freedom import degrees_of_freedom, penalised_freedom
from streamlsq.kernels.algebra.polynomial import degree_of
from streamlsq.kernels.algebra.rank import LEAST_SQUARES, underflows
from streamlsq.kernels.algebra.sandwich import variance_along

_LANES = 8
ERRORS_ROOM = 2 * _LANES

_LARGEST = 1e308
_EXACT = 2.0**-36
_FADED = 1e-290  # under decay, a smaller mean is what is left of a y that has long been 0


@part()
def _unpenalised_rss(rules: Record, factor: Record, work: Record) -> Real:
    terms, coef = factor.terms, work.coef
    total = factor.pivots[terms]
    for j in range(terms):
        row, later = upper_row(factor, j), terms - 1 - j
        gap = row[later] - coef[j] - inner(row, coef + (j + 1), later, work.zero)
        total += factor.pivots[j] * gap * gap
    if not rules.intercept:
        gap = factor.high[terms] - inner(factor.high, coef, terms, work.zero)
        total += factor.weight * gap * gap
    return total


@part(inline=False)
def _has_rss_underflowed(tally: Record, work: Record) -> Mask:
    """As against being 0 because the fit is exact."""
    mean = tally.factor.high[tally.terms]
    size = magnitude(mean)
    for j in range(tally.terms):  # a mean may be 0 by chance
        size += magnitude(work.coef[j])
    if tally.decays:
        size = where(size > _FADED, size, 0.0)
    raw_squares = work.total_ss + tally.factor.weight * mean * mean
    return underflows(work.rss, raw_squares, size, LEAST_SQUARES)


@part(when=lambda spec: spec.inference, inline=False)
def assess(rules: Record, tally: Record, work: Record) -> None:
    """Set `rss`, `total_ss`, `rank`, `variance` and `dof`. O(m), or O(m³) under decay."""
    factor, data, last = work.factor, tally.factor, tally.terms
    rank = where(tally.count > 0.0, float(rules.intercept), 0.0)
    for j in range(last):
        rank += work.kept[j]
        work.inverse[j] = where(work.kept[j] > 0.0, 1.0 / factor.pivots[j], 0.0)
    work.inverse[last] = rules.intercept / factor.weight
    work.rank = rank
    work.rss = _unpenalised_rss(rules, data, work) if rules.ridge else factor.pivots[last]
    work.total_ss = data.pivots[last] + explained_ss(data)
    if not rules.intercept:
        work.total_ss += data.weight * data.high[last] * data.high[last]
    room, dof = (
        penalised_freedom(rules, tally, work) if rules.ridge else degrees_of_freedom(tally, work)
    )
    if anywhere(work.rss < LEAST_SQUARES):
        room = where(_has_rss_underflowed(tally, work), 0.0, room)
    work.variance = where(room > 0.0, work.rss / room, NAN) + work.unready
    work.dof = dof
    assess_noise(rules, room, work)


@part()
def r_squared(work: Record) -> Real:
    varies = work.total_ss >= LEAST_SQUARES
    return where(varies, 1.0 - work.rss / work.total_ss, NAN) + work.unready


def _correlated_unit(rules: Record, tally: Record, level: float, work: Record) -> float:
    fill(work.posterior.carries, 0.0)
    fill(work.posterior.fresh, 0.0)
    return correlated_variance(rules, level, 0.0, work)


@part(when=lambda spec: not spec.ar1, otherwise=_correlated_unit, inline=False)
def unit_variance(rules: Record, tally: Record, level: float, work: Record) -> Real:
    """The variance, over σ², of level·(the fit at the means) + functional·coef. O(m²).

    It is Σ scalesᵢ·rootᵢ², and those stay in `work`: two roots give a covariance.
    """
    weighted = tally.second if tally.decays else work.factor
    copy(work.root, work.functional)
    copy(work.scales, weighted.pivots)
    work.scales[tally.terms] = weighted.weight
    total = variance_along(tally, level, (work.root, work.v), 0, work.zero, work)
    return total + (NAN if rules.ridge else 0.0)


@part()
def _scaled_deviation(work: Record, unit: Real) -> Real:
    """σ·√unit, or NaN where `unit` has overflowed."""
    square = work.variance * unit
    out_of_range = (square < LEAST_SQUARES) | (square > _LARGEST)
    if not anywhere(out_of_range):
        return sqrt(square)
    apart = where(unit > _LARGEST, NAN, sqrt(work.variance) * sqrt(unit))
    return where(out_of_range, apart, sqrt(square))


@part()
def standard_error(rules: Record, tally: Record, i: int, work: Record) -> Real:
    """Of `work.params[i]`, the coefficient of term i or, at 0, the intercept."""
    functional = work.functional
    fill(functional, 0.0)
    if i > 0:
        functional[i - 1] = 1.0
    if tally.polynomial:
        entry = work.zero + 1.0
        for power in range(i + 1, degree_of(rules) + 1):
            entry = entry * -tally.origin[0] * (power / (power - i))
            functional[power - 1] = entry
    if i == 0:
        for j in range(tally.terms):
            functional[j] -= work.factor.high[j]
    error = _scaled_deviation(work, unit_variance(rules, tally, 1.0 if i == 0 else 0.0, work))
    return error if i == 0 else where(work.kept[i - 1] > 0.0, error, NAN)


def _errors_one_by_one(
    rules: Record, tally: Record, errors: Span, room: Span, work: Record
) -> None:
    for i in range(tally.m):
        errors[i] = standard_error(rules, tally, i, work)


@part(
    when=lambda spec: not (spec.width or spec.polynomial or spec.ar1), otherwise=_errors_one_by_one
)
def standard_errors(rules: Record, tally: Record, errors: Span, room: Span, work: Record) -> None:
    """Every `standard_error`, a coefficient in each lane. `room` holds `ERRORS_ROOM`·m floats."""
    root, m = in_lanes(room, _LANES), tally.m
    errors[0], root[0] = standard_error(rules, tally, 0, work), 0.0
    zero = root[0]
    for first in range(0, m - 1, _LANES):
        for j in range(m):
            root[j] = where(lane_numbers(zero) == float(j - first), 1.0, zero)
        unit = variance_along(tally, 0.0, (root, root + m), first, zero, work)
        root[0] = _scaled_deviation(work, unit + (NAN if rules.ridge else 0.0))
        for j in range(first, min(first + _LANES, m - 1)):
            errors[j + 1] = where(work.kept[j] > 0.0, room[j - first], NAN)


def _not_wanted(rules: Record, tally: Record, weight: Real, work: Record) -> Real:
    return work.zero


def _correlated_forecast(rules: Record, tally: Record, noise: float, work: Record) -> float:
    return correlated_variance(rules, 1.0, noise, work)


@part(when=lambda spec: not spec.ar1, otherwise=_correlated_forecast)
def _forecast_variance(rules: Record, tally: Record, noise: Real, work: Record) -> Real:
    if not rules.ridge:
        return noise + unit_variance(rules, tally, 1.0, work)
    # The penalty is taken as a prior, whose doubt a forecast shares.
    copy(work.root, work.functional)
    noise += variance_along(tally, 1.0, (work.root, work.v), 0, work.zero, work)
    if tally.decays:  # B lacks the penalty that A has
        noise += work.penalty * inner(work.v, work.v, tally.terms, work.zero)
    return noise


@part(when=lambda spec: spec.inference, otherwise=_not_wanted)
def forecast_deviation(rules: Record, tally: Record, weight: Real, work: Record) -> Real:
    """The standard deviation of the last `forecast_ahead`'s error, for a row of this weight."""
    noise = where(weight > 0.0, 1.0 / weight, NAN)
    return _scaled_deviation(work, _forecast_variance(rules, tally, noise, work))


@part()
def studentised(tally: Record, error: Real, deviation: Real, work: Record) -> Real:
    """After an exact fit it is infinite, unless the error is mere rounding too."""
    if not anywhere(deviation == 0.0):
        return error / deviation
    factor = tally.factor
    size = magnitude(factor.high[tally.terms]) + sqrt(work.total_ss / factor.weight)
    is_rounding = (deviation == 0.0) & (magnitude(error) <= _EXACT * size)
    return where(is_rounding, NAN, error / deviation)
