"""Find the terms that earlier ones explain to within rounding, and solve without them.

With aᵢ = (16ε)²(W·meanᵢ² + n·Sᵢᵢ) the rounding in column i, and v the j-th column of U⁻¹,
term j is dropped when Dⱼ <= Σvᵢ²aᵢ. The test is free of every column's scale.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, larger, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import copy, inner
from streamlsq.kernels.algebra.factor import load_upper_row, rotate, upper_row

ROUNDING = (16 * 2.0**-52) ** 2
_LEAST_PIVOT = 1e-290

# Weighted by d²w a pivot shrinks as its square does, so it can fail only within this margin.
_NEAR = 1e17
_NEAR_LEAST_PIVOT = 1e-140


@part()
def _level_noise(rules: Record, tally: Record, factor: Record, j: int) -> Real:
    mean = factor.high[j]
    if tally.polynomial and j == 0:
        mean = mean + tally.origin[0]
    return ROUNDING * rules.rounding[j] * factor.weight * mean * mean


@part()
def _noise_per_square(tally: Record) -> Real:
    return ROUNDING * (tally.mass if tally.decays else tally.count)


@part(loops="vectorised")
def screen(rules: Record, tally: Record, factor: Record, work: Record) -> tuple[Mask, Mask]:
    """Whether any term might fail the test, and whether any comes near that. O(m²).

    It uses eⱼ = aⱼ + ΣUᵢⱼ²eᵢ in place of the sum over v, which alone would drop good columns.
    """
    per_square, carried = _noise_per_square(tally), work.carried
    fails = near = factor.zero > 0.0
    for j in range(factor.terms):
        carried[j] = _level_noise(rules, tally, factor, j)
    for j in range(factor.terms):
        pivot = factor.pivots[j]
        bound = carried[j] + per_square * pivot
        fails |= pivot <= larger(bound, _LEAST_PIVOT)
        near |= pivot <= larger(bound * _NEAR, _NEAR_LEAST_PIVOT)
        bound += per_square * pivot
        row, rest = upper_row(factor, j), carried + (j + 1)
        for i in range(factor.terms - 1 - j):
            rest[i] += row[i] * row[i] * bound
    return fails, near


@part()
def _exact_bound(factor: Record, j: int, work: Record) -> Real:
    v, noise = work.v, work.noise
    v[j] = 1.0
    bound = noise[j]
    for i in range(j - 1, -1, -1):
        v[i] = -inner(upper_row(factor, i), v + (i + 1), j - i, factor.zero)
        bound += v[i] * v[i] * noise[i]
    return bound


@part(inline=False)
def sift(rules: Record, tally: Record, factor: Record, work: Record) -> None:
    """Clear `work.kept` for the terms that fail, and drop all that are not kept from `factor`.

    A dropped pivot has soaked up part of the later columns, so its row goes back into them.
    """
    per_square = _noise_per_square(tally)
    kept, noise, carried = work.kept, work.noise, work.carried
    for j in range(factor.terms):
        noise[j] = _level_noise(rules, tally, factor, j)
    copy(carried, noise)
    for j in range(factor.terms):
        pivot, row = factor.pivots[j], upper_row(factor, j)
        noise[j] += per_square * pivot
        bound = carried[j] + per_square * pivot
        drops = (kept[j] == 0.0) | (pivot <= larger(noise[j], _LEAST_PIVOT))
        if tally.polynomial and j > 0:
            drops |= kept[j - 1] == 0.0  # a gap in the powers would depend on the origin
        doubtful = (pivot <= bound) & ~drops
        if anywhere(doubtful):
            drops |= doubtful & (pivot <= _exact_bound(factor, j, work))
        if anywhere(drops):
            kept[j] = where(drops, 0.0, 1.0)
            if anywhere(drops & (pivot != 0.0)):
                load_upper_row(factor, j, work.z)
                rotate(factor, work.z, where(drops, pivot, 0.0), j + 1)
            pivot = where(drops, 0.0, pivot)
            factor.pivots[j] = pivot
            for i in range(factor.terms - j):
                row[i] = where(drops, 0.0, row[i])
        for i in range(factor.terms - 1 - j):
            square = row[i] * row[i]
            noise[j + 1 + i] += square * per_square * pivot
            carried[j + 1 + i] += square * (bound + per_square * pivot)
