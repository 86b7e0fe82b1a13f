"""Generalised least squares under AR(1) noise, averaged over what the rows say of ρ.

With S the rows' sums of squares, D those of their steps, and E those of the first and last row,
the Prais-Winsten sums for any ρ are

    Q(ρ) = (1 - ρ)²·S + ρ·D + ρ(1 - ρ)·E.

In the plain fit's own basis S is the identity, so forming and factoring Q loses few digits. It
is done for several ρ at once, one in each lane, at even steps of t = log₂((1 + ρ)/(1 - ρ)).
Each has the share that its restricted likelihood earns, times a prior.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, lane_numbers, lane_sum, sqrt, where
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.neighbours import largest_lane, zeros_in_lanes
from streamlsq.kernels.algebra.arithmetic import INFINITY, NAN, copy, fill, halve, inner, log_two
from streamlsq.kernels.algebra.factor import (
    explained_ss,
    load_upper_row,
    upper_row,
    whiten,
    whiten_from,
)
from streamlsq.kernels.algebra.polynomial import terms_of
from streamlsq.kernels.algebra.rank import LEAST_SQUARES, ROUNDING
from streamlsq.kernels.algebra.tally import decay_of, effective_count
from streamlsq.kernels.batch.weight_product import multiply_weights
from streamlsq.kernels.scratch import NODES

_LEAST_T = -7.0  # ρ = -0.984
_MOST_ROOT = 40.0  # 1 - ρ goes down to 2/(40n), where n rows cannot tell it from a random walk
_NEGLIGIBLE = 17.0  # bits below the likeliest ρ
_FIRST_REACH = 19.0  # over √(n(1 - ρ²)): 6.5 standard errors of t
_FITTED = 0.7  # of a grid, which is good enough once so much of it matters
_MOST_GRIDS = 16


@part()
def by_node(span: Span) -> Span:
    vectors: Span = in_lanes(span, NODES)
    return vectors


@part(inline=False)
def _add_square(matrix: Span, weight: float, first: int, work: Record) -> None:
    """Scale the whitened `point`, which is 0 before entry `first`, and add its square."""
    size, point, scales = work.m + 1, work.posterior.point, work.posterior.scales
    for i in range(size):
        point[i] = point[i] * scales[i] if i >= first else 0.0
    for i in range(first, size if weight else 0):
        row, entry = matrix + i * size, weight * point[i]
        for j in range(i, size):
            row[j] += entry * point[j]


@part()
def _add_deviation(matrix: Span, values: tuple[Span, Span], weight: float, work: Record) -> None:
    factor, point = work.factor, work.posterior.point
    point[0] = 1.0
    for j in range(work.m):
        point[j + 1] = (values[0][j] - factor.high[j]) + (values[1][j] - factor.low[j])
    whiten(factor, point + 1, work.m)
    _add_square(matrix, weight, 0, work)


@part(inline=False)
def _set_sums(matrix: Span, source: Record, work: Record) -> None:
    fill(matrix, 0.0)
    if source.weight:
        _add_deviation(matrix, (source.high, source.low), source.weight, work)
    for i in range(work.m):
        z = work.posterior.point + 1
        load_upper_row(source, i, z)
        whiten_from(work.factor, z, i, work.m)
        _add_square(matrix, source.pivots[i], i + 1, work)


@part(inline=False)
def _set_ends(rules: Record, state: Record, is_second: bool, work: Record) -> None:
    """It leaves the newest row in `point`."""
    fill(work.posterior.ends, 0.0)
    for index in range(2):
        end = state.last if index else state.first
        decay = decay_of(rules, state.tally, end)
        weight = end.weight * decay * (decay if is_second else 1.0)
        _add_deviation(work.posterior.ends, terms_of(rules, state.tally, end, work), weight, work)


@part(inline=False)
def _factor_nodes(factors: Span, has_levels: bool, work: Record) -> None:
    """Form Q at each node, and leave its D on the diagonal and its U above."""
    posterior, size = work.posterior, work.m + 1
    rho, slack, q = by_node(posterior.rhos)[0], by_node(posterior.slacks)[0], by_node(factors)
    for i in range(size):
        for at in range(i * size + i, (i + 1) * size):
            q[at] = rho * (posterior.steps[at] + slack * posterior.ends[at])
            if has_levels:
                q[at] += slack * slack * posterior.levels[at]
        if not (has_levels or posterior.scales[i] == 0.0):
            q[i * size + i] += slack * slack
        elif posterior.scales[i] == 0.0:  # a term that is left out
            q[i * size + i] = 1.0
    for i in range(size - 1):
        row = q + i * size
        inverse = where(row[i] != 0.0, 1.0 / row[i], 0.0)
        for j in range(i + 1, size):
            entry, below = row[j] * inverse, q + j * size
            for k in range(j, size):
                below[k] -= entry * row[k]
            row[j] = entry


@part()
def _prior_power(tally: Record) -> float:
    """The prior's density in t is 1 - ρ² to this power, which simulations of coverage have set.

    Near ρ = 1 a faded fit rests on its last row alone, so there its prior must be thinner.
    """
    faded = min(2.0 * (1.0 - tally.square_mass / tally.mass), 1.0) if tally.decays else 0.0
    return float(0.65 + 1.5 * faded * faded)


@part()
def _log_posterior(rules: Record, tally: Record, t: Real, spare_rows: float, work: Record) -> Real:
    """In bits, at each node; -inf where Q is not positive."""
    posterior, size, odds = work.posterior, work.m + 1, halve(t)
    slack = 2.0 * odds / (1.0 + odds)
    by_node(posterior.rhos)[0], by_node(posterior.slacks)[0] = 1.0 - slack, slack
    _factor_nodes(posterior.factors, False, work)
    q, fresh = by_node(posterior.factors), slack * (2.0 - slack)
    rss = q[size * size - 1]
    fraction, exponent, is_positive = t * 0.0 + 1.0, t * 0.0, rss > 0.0
    for i in range(size - 1):
        is_positive &= q[i * size + i] > 0.0
        fraction, exponent = multiply_weights(fraction, exponent, q[i * size + i])
    doubled = log_two(fraction) + exponent + spare_rows * log_two(rss) + tally.steps.cuts * t
    doubled -= (1.0 + 2.0 * _prior_power(tally)) * log_two(fresh)  # 1 is for the first row
    if rules.jumps and tally.levels.spent:  # each earlier intercept is as sure as its rows make it
        length = effective_count(tally) / (tally.levels.spent + 1.0)
        doubled += tally.levels.spent * log_two(fresh + 1.0 / length)
    return where(is_positive, -0.5 * doubled, -INFINITY)


@part()
def _weigh_nodes(rules: Record, tally: Record, spare_rows: float, work: Record) -> None:
    """Find a grid that just spans the likely ρ, starting about that of the plain residuals."""
    posterior, rows = work.posterior, effective_count(tally)
    numbers, last = lane_numbers(zeros_in_lanes(NODES)) + 0.5, len(posterior.steps) - 1
    most = log_two(_MOST_ROOT * rows)
    slack = min(max(0.5 * (posterior.steps[last] + posterior.ends[last]), 1e-30), 1.98)
    guess, reach = (
        min(log_two(2.0 / slack - 1.0), most),
        _FIRST_REACH / sqrt(rows * slack * (2.0 - slack)),
    )
    low, high = max(guess - reach, _LEAST_T), min(guess + reach, most)
    bits, top = numbers, 0.0
    for attempt in range(_MOST_GRIDS):
        step = (high - low) / NODES
        t = low + step * numbers
        bits = _log_posterior(rules, tally, t, spare_rows, work)
        top = largest_lane(bits)
        matters = bits >= top - _NEGLIGIBLE
        start = -largest_lane(where(matters, -t, -INFINITY)) - step
        stop = largest_lane(where(matters, t, -INFINITY)) + step
        if attempt == 0 and (_LEAST_T < low > start or most > high < stop):
            low, high = _LEAST_T if low > start else start, most if high < stop else stop
        elif stop - start > _FITTED * (high - low):
            break
        else:
            low, high = max(start, _LEAST_T), min(stop, most)
    shares = halve(top - bits)
    by_node(posterior.shares)[0] = shares / lane_sum(shares)


@part()
def _set_scales(rules: Record, work: Record) -> float:
    """Returns the rank."""
    factor, scales, last = work.factor, work.posterior.scales, work.terms
    scales[0], rank = rules.intercept / sqrt(factor.weight), float(rules.intercept)
    for j in range(last):
        scales[j + 1] = 1.0 / sqrt(factor.pivots[j]) if work.kept[j] else 0.0
        rank += work.kept[j]
    work.posterior.residual_size = sqrt(factor.pivots[last])
    scales[last + 1] = 1.0 / work.posterior.residual_size
    return rank


@part()
def mean_over_nodes(posterior: Record, values: Real) -> float:
    shares = by_node(posterior.shares)[0]
    return float(lane_sum(where(shares > 0.0, shares * values, 0.0)))


@part()
def _shift_solution(work: Record) -> None:
    posterior, size, last = work.posterior, work.m + 1, work.terms
    q, shifts, change = by_node(posterior.factors), by_node(posterior.shifts), work.z
    for i in range(size - 2, -1, -1):
        shift = q[i * size + size - 1]
        for j in range(i + 1, size - 1):
            shift -= q[i * size + j] * shifts[j]
        shifts[i], posterior.mean[i] = shift, mean_over_nodes(posterior, shift)
    for j in range(last - 1, -1, -1):
        whitened = posterior.mean[j + 1] * posterior.residual_size * posterior.scales[j + 1]
        later = inner(upper_row(work.factor, j), change + (j + 1), last - 1 - j, 0.0)
        change[j] = whitened - later
        work.coef[j] += change[j]
    work.coef[last] = posterior.mean[0] * posterior.residual_size * posterior.scales[0]


@part(when=lambda spec: spec.ar1, inline=False)
def generalise(rules: Record, state: Record, work: Record) -> None:
    """Turn the plain solution of `work.factor` into this one. O(m³)."""
    posterior, tally, factor = work.posterior, state.tally, work.factor
    if not tally.count:
        fill(posterior.values, NAN)
        work.coef[work.terms] = 0.0
        return
    spare_rows = effective_count(tally) - _set_scales(rules, work)
    spare_rows -= tally.levels.spent if rules.jumps else 0.0
    least = max(LEAST_SQUARES, ROUNDING * explained_ss(factor))
    is_noisy = spare_rows > 0.0 and factor.pivots[work.terms] > least
    if not is_noisy:  # nothing tells of ρ, and any would give the same solution
        posterior.scales[work.m] = 0.0
    _set_sums(posterior.steps, tally.steps.factor, work)
    _set_ends(rules, state, False, work)
    copy(posterior.newest, posterior.point)
    if is_noisy:
        _weigh_nodes(rules, tally, spare_rows, work)
    else:
        fill(posterior.rhos, 0.0)
        fill(posterior.slacks, 1.0)
        fill(posterior.shares, 1.0 / NODES)
        _factor_nodes(posterior.factors, False, work)
    posterior.rho = mean_over_nodes(posterior, by_node(posterior.rhos)[0]) if is_noisy else NAN
    _shift_solution(work)
    if rules.inference and rules.decays:
        _set_sums(posterior.levels, tally.second, work)
        _set_sums(posterior.steps, tally.steps.second, work)
        _set_ends(rules, state, True, work)
        _factor_nodes(posterior.seconds, True, work)


@part()
def rho_of(rules: Record, work: Record) -> Real:
    return (work.posterior.rho if rules.ar1 else 0.0) + work.unready
