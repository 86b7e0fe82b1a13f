"""Quadratic forms in A⁻¹ and in A⁻¹BA⁻¹, for A in `work.factor` and B in the second factor."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.factor import upper_row, whiten_from


@part(inline=False)
def leverage(work: Record, z: Span, first: int, zero: Real) -> Real:
    """zᵀA⁻¹z for centred terms, z being 0 before column `first`. z becomes D⁻¹U⁻ᵀz."""
    whiten_from(work.factor, z, first, work.terms)
    total = zero
    for j in range(first, work.terms):
        scaled = z[j] * work.inverse[j]
        total += scaled * z[j]
        z[j] = scaled
    return total


@part()
def mean_gap(tally: Record, work: Record, j: int) -> Real:
    second, factor = tally.second, work.factor
    return (second.high[j] - factor.high[j]) + (second.low[j] - factor.low[j])


@part(when=lambda spec: spec.decays)
def _carry_through_decay(tally: Record, root: Span, v: Span, zero: Real, work: Record) -> None:
    """Turn the coordinates of A⁻¹f along A's factor into those along B's."""
    terms, second, level = tally.terms, tally.second, root[tally.terms]
    for j in range(terms - 1, -1, -1):
        own, other, later = upper_row(work.factor, j), upper_row(second, j), v + (j + 1)
        along_own = along_other = zero
        for i in range(terms - 2 - j, -1, -1):
            along_own += own[i] * later[i]
            along_other += other[i] * later[i]
        v[j] = entry = root[j] - along_own
        root[j] = entry + along_other
        level += mean_gap(tally, work, j) * entry
    root[terms] = level


@part(inline=False)
def variance_along(
    tally: Record, level: float, spans: tuple[Span, Span], first: int, zero: Real, work: Record
) -> Real:
    """Turn a functional, 0 before column `first`, into its root. The second span is spare."""
    last, (root, v) = tally.terms, spans
    leverage(work, root, first, zero)
    root[last] = level * work.inverse[last]
    _carry_through_decay(tally, root, v, zero, work)
    weighted, total = tally.second if tally.decays else work.factor, zero
    for j in range(0 if tally.decays else first, last):
        total += weighted.pivots[j] * root[j] * root[j]
    return total + weighted.weight * root[last] * root[last]
