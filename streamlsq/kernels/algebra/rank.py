"""Find the terms that earlier ones explain to within rounding, and solve without them.

With aᵢ = (16ε)²(W·meanᵢ² + n·Sᵢᵢ) the rounding in column i, and v the j-th column of U⁻¹,
term j is dropped when Dⱼ <= Σvᵢ²aᵢ. The test is free of every column's scale.

Under decay the second factor must pass too. A term's pivot there, over its pivot in the first,
is the decay d of the rows in which it last varied.
"""

import math
from typing import TypeAlias

from streamlsq.jit.choice import at_any_width
from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, larger, where
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.arithmetic import copy, fill, inner
from streamlsq.kernels.algebra.factor import (
    explained_ss,
    four_rows,
    fours,
    load_upper_row,
    rotate,
    upper_row,
)
from streamlsq.kernels.algebra.polynomial import degree_of

Verdict: TypeAlias = tuple[Mask, Mask]

ROUNDING = (16 * 2.0**-52) ** 2
LEAST_SQUARES = 1e-305  # a smaller sum of squares has lost digits to underflow

# Noise is kept this much too large, or that of the least pivots would underflow.
NOISE_LIFT = 2.0**60
_NOISE = ROUNDING * NOISE_LIFT

# Weighted by d²w a pivot shrinks as its square does, so it can fail only within this margin.
_NEAR = 1e17
_NEAR_LEAST_PIVOT = 1e-140

# Rounding in fresh rows moves a stale term by ε/d standard errors, so that must pass by a margin.
_STALE = 2.0**-20
_STALE_MARGIN = 2.0**16

# An earlier term that was ever mere rounding has left ε²/d in this one, and no sign of it.
_FORGOTTEN = 2.0**-80
_FAINT = 2.0**-70  # a term that explains more of y than this has outgrown any such error


@part()
def underflows(squares: Real, raw_squares: Real, size: Real, least: float) -> Mask:
    """Whether a column's `squares` are under `least`, and yet may be more than its rounding.

    `raw_squares` are about 0, and `size` is 0 only for a column of zeros. It runs in Python too.
    """
    return (squares < least) & (ROUNDING * raw_squares < least) & (size != 0.0)


@part()
def level_noise(rules: Record, tally: Record, factor: Record, j: int) -> Real:
    mean = factor.high[j]
    if rules.cyclic and j >= rules.degree:  # a sine has its own rounding, and its phase's
        x = tally.origin[0] + (factor.high[0] if rules.degree else 0.0)
        phase = math.tau * x * rules.frequencies[j - ((j - rules.degree) & 1)]
        return factor.weight * _NOISE * (1.0 + phase * phase * rules.rounding[0])
    if tally.polynomial and j == 0:
        mean = mean + tally.origin[0]
    return factor.weight * mean * mean * (_NOISE * rules.rounding[j])


@part()
def noise_per_square(tally: Record) -> Real:
    return _NOISE * (tally.mass if tally.decays else tally.count)


@part(when=lambda spec: spec.decays, otherwise=noise_per_square)
def settled_noise_per_square(tally: Record) -> Real:
    """After many half-lives U may have stalled nε short of its limit, in steps too small to add."""
    stalled = where(tally.count > 16.0 * tally.mass, tally.mass / 256.0, 0.0)
    return noise_per_square(tally) * (1.0 + stalled)


@part()
def _judge(pivot: Real, carried: Real, per_square: Real, so_far: Verdict) -> tuple[Real, Verdict]:
    """The noise that a term passes on, and the verdict with this term in it."""
    bound = carried + per_square * pivot
    fails = so_far[0] | (pivot <= larger(bound * (1.0 / NOISE_LIFT), LEAST_SQUARES))
    near = so_far[1] | (pivot <= larger(bound * (_NEAR / NOISE_LIFT), _NEAR_LEAST_PIVOT))
    return bound + per_square * pivot, (fails, near)


@part()
def _passed_on(carried: Real, entry: Real, noise: Real) -> Real:
    return carried + entry * noise * entry


@part()
def _screen_in_fours(factor: Record, carried: Span, per_square: float, verdict: Verdict) -> Verdict:
    pivots, last = factor.pivots, factor.terms
    for j in range(last & 3):
        noise, verdict = _judge(pivots[j], carried[j], per_square, verdict)
        row, rest, odd = upper_row(factor, j), carried + (j + 1), (last & 3) - 1 - j
        for i in range(odd):
            rest[i] = _passed_on(rest[i], row[i], noise)
        rows, rests = fours(row, odd), fours(rest, odd)
        for i in range(last >> 2):
            rests[i] = _passed_on(rests[i], rows[i], noise)
    j = last & 3
    while j < last:
        (r0, r1, r2, r3), own = four_rows(factor, j), carried + j
        n0, verdict = _judge(pivots[j], own[0], per_square, verdict)
        own[1] = c1 = _passed_on(own[1], r0[0], n0)
        n1, verdict = _judge(pivots[j + 1], c1, per_square, verdict)
        own[2] = c2 = _passed_on(_passed_on(own[2], r0[1], n0), r1[0], n1)
        n2, verdict = _judge(pivots[j + 2], c2, per_square, verdict)
        own[3] = c3 = _passed_on(_passed_on(_passed_on(own[3], r0[2], n0), r1[1], n1), r2[0], n2)
        n3, verdict = _judge(pivots[j + 3], c3, per_square, verdict)
        v0, v1, v2, v3, rests = (
            fours(r0, 3),
            fours(r1, 2),
            fours(r2, 1),
            fours(r3, 0),
            fours(own, 4),
        )
        j += 4
        for i in range((last - j) >> 2):
            half = _passed_on(_passed_on(rests[i], v0[i], n0), v1[i], n1)
            rests[i] = _passed_on(_passed_on(half, v2[i], n2), v3[i], n3)
    return verdict


@at_any_width(_screen_in_fours)
@part()
def _screen_terms(factor: Record, carried: Span, per_square: Real, verdict: Verdict) -> Verdict:
    for j in range(factor.terms):
        noise, verdict = _judge(factor.pivots[j], carried[j], per_square, verdict)
        row, rest = upper_row(factor, j), carried + (j + 1)
        for i in range(factor.terms - 1 - j):
            rest[i] = _passed_on(rest[i], row[i], noise)
    return verdict


@part(loops="vectorised")
def screen(rules: Record, tally: Record, factor: Record, per_square: Real, work: Record) -> Verdict:
    """Whether any term might fail the test, and whether any comes near that. O(m²).

    It uses eⱼ = aⱼ + ΣUᵢⱼ²eᵢ in place of the sum over v, which alone would drop good columns.
    """
    carried, weightless = work.carried, factor.weight < LEAST_SQUARES
    for j in range(factor.terms):
        carried[j] = level_noise(rules, tally, factor, j)
    return _screen_terms(factor, carried, per_square, (weightless, weightless))


@part(inline=False)
def might_fail(rules: Record, tally: Record, factor: Record, work: Record) -> bool:
    """`screen` away from the path of every row. It leaves each term's noise in `work.carried`."""
    return bool(anywhere(screen(rules, tally, factor, settled_noise_per_square(tally), work)[0]))


@part()
def _first_exposed(rules: Record) -> int:
    """The first column's arithmetic is never mere rounding, so it is the second that can spoil
    later ones; or itself, when the means are added to it."""
    return int(1 + rules.intercept)


@part()
def has_faint_term(rules: Record, factor: Record) -> Mask:
    """Whether a term may have been forgotten, from the first factor alone. O(m)."""
    faint = factor.zero > 0.0
    if factor.terms <= _first_exposed(rules):
        return faint
    least = _FAINT * (explained_ss(factor) + factor.pivots[factor.terms])
    for j in range(_first_exposed(rules), factor.terms):
        entry = upper_row(factor, j)[factor.terms - 1 - j]
        faint |= factor.pivots[j] * entry * entry < least
    return faint


@part()
def has_stale_term(first: Record, second: Record) -> bool:
    stale = first.zero > 0.0
    for j in range(first.terms):
        stale |= second.pivots[j] < _STALE * first.pivots[j]
    return bool(anywhere(stale))


@part(inline=False)
def _exact_bound(factor: Record, j: int, noise: Span, v: Span) -> Real:
    v[j] = 1.0
    bound = noise[j]
    for i in range(j - 1, -1, -1):
        v[i] = -inner(upper_row(factor, i), v + (i + 1), j - i, factor.zero)
        bound += v[i] * noise[i] * v[i]
    return bound * (1.0 / NOISE_LIFT)


@part(inline=False)
def _drop(factor: Record, j: int, drops: Mask, z: Span) -> None:
    """A dropped pivot has soaked up part of the later columns, so its row goes back into them."""
    pivot, row = factor.pivots[j], upper_row(factor, j)
    if anywhere(drops & (pivot != 0.0)):
        load_upper_row(factor, j, z)
        rotate(factor, z, where(drops, pivot, 0.0), j + 1)
    factor.pivots[j] = where(drops, 0.0, pivot)
    for i in range(factor.terms - j):
        row[i] = where(drops, 0.0, row[i])


def _never_too_old(rules: Record, factor: Record, first: Record, j: int, work: Record) -> bool:
    return False


@part(when=lambda spec: spec.decays, otherwise=_never_too_old)
def _is_too_old(rules: Record, factor: Record, first: Record, j: int, work: Record) -> Mask:
    pivot = factor.pivots[j]
    old = (pivot < _FORGOTTEN * first.pivots[j]) & (j >= _first_exposed(rules))
    stale = (pivot < _STALE * first.pivots[j]) & ~old
    if anywhere(stale):  # the means are held to two doubles, so their noise needs no margin
        old |= stale & (pivot <= _STALE_MARGIN * _exact_bound(factor, j, work.root, work.v))
    return old


@part(inline=False)
def sift(rules: Record, tally: Record, factor: Record, first: Record, work: Record) -> None:
    """Clear `work.kept` for the terms that fail in `factor`, and drop all that are not kept, both
    from it and from `first`: the first factor if it is the second, or else itself."""
    per_square = settled_noise_per_square(tally)
    kept, noise, carried, centred_noise = work.kept, work.noise, work.carried, work.root
    for j in range(factor.terms):
        noise[j] = level_noise(rules, tally, factor, j)
    copy(carried, noise)
    fill(centred_noise, 0.0)
    weightless = (factor.weight > 0.0) & (factor.weight < LEAST_SQUARES)
    for j in range(factor.terms):
        pivot, row = factor.pivots[j], upper_row(factor, j)
        centred_noise[j] += per_square * pivot
        noise[j] += centred_noise[j]
        bound = carried[j] + per_square * pivot
        drops = (kept[j] == 0.0) | (pivot <= larger(noise[j] * (1.0 / NOISE_LIFT), LEAST_SQUARES))
        drops |= weightless
        if tally.polynomial and 0 < j < degree_of(rules):
            drops |= kept[j - 1] == 0.0  # a gap in the powers would depend on the origin
        doubtful = (pivot <= bound * (1.0 / NOISE_LIFT)) & ~drops
        if anywhere(doubtful):
            drops |= doubtful & (pivot <= _exact_bound(factor, j, noise, work.v))
        if anywhere(~drops):
            drops |= _is_too_old(rules, factor, first, j, work)
        if anywhere(drops):
            kept[j] = where(drops, 0.0, 1.0)
            _drop(factor, j, drops, work.z)
            _drop(first, j, drops, work.z)
        own = per_square * factor.pivots[j]
        for i in range(factor.terms - 1 - j):
            centred_noise[j + 1 + i] += row[i] * own * row[i]
            carried[j + 1 + i] += row[i] * (bound + own) * row[i]
