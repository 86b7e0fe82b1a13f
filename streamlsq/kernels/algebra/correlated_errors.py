"""Forecasts and error bars from the posterior that `generalise` left.

A variance is the mean over ρ of the variances, plus the variance of the means.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, lane_sum, larger, magnitude, rint, sqrt, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import INFINITY, copy, halve, inner, log_two
from streamlsq.kernels.algebra.autoregression import by_node, mean_over_nodes
from streamlsq.kernels.algebra.factor import whiten


@part(when=lambda spec: spec.ar1)
def assess_noise(rules: Record, room: float, work: Record) -> None:
    """Turn the plain `rss` and `variance` into those about this solution."""
    posterior, last = work.posterior, work.m
    innovations = by_node(posterior.factors)[len(posterior.steps) - 1]
    slack = mean_over_nodes(posterior, by_node(posterior.slacks)[0])
    posterior.spread = mean_over_nodes(posterior, innovations) / (slack * (2.0 - slack))
    posterior.room = room
    work.variance *= posterior.spread
    work.rss *= 1.0 + inner(posterior.mean, posterior.mean, last, 0.0)


def _nothing_carried(rules: Record, state: Record, lag: float, weight: Real, work: Record) -> float:
    return 0.0


@part(when=lambda spec: spec.ar1, otherwise=_nothing_carried, inline=False)
def carry_residual(rules: Record, state: Record, lag: float, weight: float, work: Record) -> float:
    """What is left of the newest residual so many rows later, in a row of this weight."""
    posterior, last = work.posterior, work.m
    rho, slack = by_node(posterior.rhos)[0], by_node(posterior.slacks)[0]
    kept = rho
    if lag != 1.0:
        kept = halve(-log_two(larger(magnitude(rho), 1e-300)) * lag)
        sign = 0.0 if lag != rint(lag) else 1.0 if 0.5 * lag == rint(0.5 * lag) else -1.0
        kept = where(rho < 0.0, sign * kept, kept)
    ratio = sqrt(state.last.weight / weight) if 0.0 < weight < INFINITY else 1.0
    by_node(posterior.carries)[0] = kept * ratio
    by_node(posterior.fresh)[0] = (1.0 - kept * kept) / (slack * (2.0 - slack))
    if lag == INFINITY or not state.tally.count:
        return 0.0
    residual, shifts = rho * 0.0 + posterior.newest[last], by_node(posterior.shifts)
    for i in range(last):
        residual -= posterior.newest[i] * shifts[i]
    return float(mean_over_nodes(posterior, kept * ratio * residual) * posterior.residual_size)


@part(inline=False)
def correlated_variance(rules: Record, level: float, noise: float, work: Record) -> float:
    """As `unit_variance`, less the `carries` of the newest row, and with `noise` 1/w of its own."""
    posterior, last, size = work.posterior, work.m, work.m + 1
    point, carry = posterior.point, by_node(posterior.carries)[0]
    point[0] = level
    copy(point + 1, work.functional)
    whiten(work.factor, point + 1, work.terms)
    q, along, shifts = (
        by_node(posterior.factors),
        by_node(posterior.along),
        by_node(posterior.shifts),
    )
    root, scales, shares = by_node(work.root), by_node(work.scales), by_node(posterior.shares)[0]
    mean = carry * posterior.newest[last]
    for i in range(last):
        entry = point[i] * posterior.scales[i] - carry * posterior.newest[i]
        mean += entry * shifts[i]
        for j in range(i):
            entry -= q[j * size + i] * along[j]
        along[i] = entry
    share = shares * q[size * size - 1] / posterior.spread
    for i in range(last - 1, -1, -1):
        if rules.decays:  # A⁻¹f, along B's factor
            second, entry = by_node(posterior.seconds) + i * size, along[i] / q[i * size + i]
            for j in range(i + 1, last):
                entry -= q[i * size + j] * along[j]
            along[i] = entry
            for j in range(i + 1, last):
                entry += second[j] * along[j]
            root[i], scales[i] = entry, share * larger(second[i], 0.0)
        else:
            root[i], scales[i] = along[i], share / q[i * size + i]
    root[last] = mean - mean_over_nodes(posterior, mean)
    scales[last] = shares * posterior.room / posterior.spread
    total = where(shares > 0.0, share * by_node(posterior.fresh)[0] * noise, 0.0)
    for i in range(size):
        root[i], scales[i] = where(shares > 0.0, root[i], 0.0), where(shares > 0.0, scales[i], 0.0)
        total += scales[i] * root[i] * root[i]
    return float(lane_sum(total))
