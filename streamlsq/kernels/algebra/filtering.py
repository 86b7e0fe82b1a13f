"""Add a row to an RLS filter that forgets, and has a term that other fits would drop.

Where inputs are idle or move together, a pivot fades without end. What then reaches it of a row
is the rounding of the earlier columns, which would move its coefficient by noise/pivot. So such
a remainder is not rotated in: the coefficient stays until a row truly tells the inputs apart.
That is judged on the factor that is solved, so meanwhile the means are folded into it.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, anywhere, larger, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.algebra.factor import fold_means, rotate, whiten
from streamlsq.kernels.algebra.rank import (
    LEAST_SQUARES,
    NOISE_LIFT,
    might_fail,
)

_LEAST_PIVOT = 2.0**20 * LEAST_SQUARES
_IMMOVABLE = 1e300


@part()
def _shield_faded_terms(tally: Record, weight: Real, work: Record) -> None:
    """Make immovable the pivots that only rounding would reach, leaving their own in `work.root`.

    `work.z` is the row, and `work.carried` the noise of each term.
    """
    factor, remainders, saved = tally.factor, work.v, work.root
    copy(remainders, work.z)
    whiten(factor, remainders, factor.terms)
    # A row that outweighs the pivots before a term brings more rounding, and less weight, to it.
    magnified = factor.zero + 1.0
    for j in range(factor.terms):
        pivot, square = (
            larger(factor.pivots[j], _LEAST_PIVOT),
            weight * remainders[j] * remainders[j],
        )
        is_rounding = square / magnified <= work.carried[j] * (1.0 / NOISE_LIFT)
        magnified += where(is_rounding, 0.0, tally.mass * (square / pivot))
        saved[j], factor.pivots[j] = (
            where(is_rounding, pivot, 0.0),
            where(is_rounding, _IMMOVABLE, pivot),
        )


@part(
    when=lambda spec: spec.decays and not (spec.lean or spec.polynomial or spec.windowed),
    inline=False,
)
def add_filtered(rules: Record, tally: Record, row: Record, weight: Real, work: Record) -> None:
    """In the lanes that have a faded term."""
    factor, z = tally.factor, work.z
    faded = work.faded > 0.0
    if anywhere(faded & (factor.weight != 0.0)):
        fold_means(factor, faded, z)
    factor.weight, weight = where(faded, 0.0, factor.weight), where(faded, weight, 0.0)
    might_fail(rules, tally, factor, work)
    for j in range(factor.m):
        z[j] = where(weight != 0.0, row.high[j] + row.low[j], 0.0)
    _shield_faded_terms(tally, weight, work)
    rotate(factor, z, weight, 0)
    for j in range(factor.terms):
        factor.pivots[j] = where(work.root[j] > 0.0, work.root[j], factor.pivots[j])
