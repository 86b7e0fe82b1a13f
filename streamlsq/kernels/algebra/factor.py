"""Add rows to a factor by square-root-free Givens rotations (Gentleman 1973)."""

from typing import TypeAlias

from streamlsq.jit.choice import at_any_width
from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, magnitude, where
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.kernels.algebra.arithmetic import inner, split_sum

Point: TypeAlias = tuple[Span, Span, Span, Span, Span]  # the means, a row, and its deviations
Gone: TypeAlias = tuple[float, float]

_SMALL_GAIN = 0.5
_WIDEST_IN_ORDER = 40  # longer sums are quicker in vectors
_INVERTIBLE = 1e-313  # any less, and U could overflow at the largest weights and values


@part()
def upper_row(factor: Record, i: int) -> Span:
    """Row i of U from column i + 1 on."""
    row: Span = factor.upper + (i * (2 * factor.m - i - 1) >> 1)
    return row


@part()
def four_rows(factor: Record, j: int) -> tuple[Span, Span, Span, Span]:
    """`upper_row` for rows j to j + 3."""
    row, length = upper_row(factor, j), factor.terms - j
    return row, row + length, row + (2 * length - 1), row + (3 * length - 3)


@part()
def fours(span: Span, skip: int) -> Span:
    """A span from `skip` on, as vectors.

    Point are always taken in fours that end at the last term. A vector is then loaded just as
    it was stored, whereas one that straddles two stores has to wait for both.
    """
    vectors: Span = in_lanes(span + skip, 4)
    return vectors


@part()
def _correct_entry(row: Span, i: int, incoming: Real, entry: Real, sine: Real) -> Real:
    """Correct an entry of U by a small rotation. Returns what is left of `incoming`."""
    residual = incoming - entry * row[i]
    row[i] += sine * residual
    return residual


@part(loops="vectorised")
def _rotate_by_rows(factor: Record, z: Span, weight: Real, first: int) -> None:
    pivots = factor.pivots
    last = factor.terms
    for j in range(first, last):
        entry = z[j]
        weighted = weight * entry
        pivot = pivots[j]
        grown = pivot + weighted * entry
        pivots[j] = grown
        sine = weighted / grown
        gain = sine * entry
        row, rest = upper_row(factor, j), z + (j + 1)
        if not anywhere(~(magnitude(gain) < _SMALL_GAIN)):
            # A small correction to U rounds once, but would cancel where the pivot grows a lot.
            weight -= weight * gain
            for i in range(last - j):
                rest[i] = _correct_entry(row, i, rest[i], entry, sine)
        else:
            sine = where(grown > _INVERTIBLE, sine, 0.0)
            cosine = where(grown > _INVERTIBLE, pivot / grown, 1.0)
            weight *= cosine
            for i in range(last - j):
                old, incoming = row[i], rest[i]
                row[i] = cosine * old + sine * incoming
                rest[i] = incoming - entry * old
    pivots[last] += weight * z[last] * z[last]


@part()
def _turn(pivot: float, entry: float, weight: float, gone: Gone) -> tuple[float, float, Gone]:
    """A small rotation's sine and new pivot, and what has `gone` after it.

    That is 1 + weight·Σ entry²/pivot, and its inverse, the share of the weight that is left.
    As a sum (method C1 of Gill, Golub, Murray and Saunders) no division waits for another.
    """
    weighted = weight * entry
    ratio = weighted / pivot
    total = gone[0] + ratio * entry
    share = 1.0 / total
    return ratio * share, pivot + weighted * gone[1] * entry, (total, share)


@part(inline=False)
def _rotate_in_fours(factor: Record, z: Span, weight: float, first: int) -> None:
    """Four rows of U at a time, for as long as the rotations are small."""
    pivots, last, j, gone = factor.pivots, factor.terms, first, (1.0, 1.0)
    for odd in range((last - j) & 3, 0, -1):
        entry, row, rest = z[j], upper_row(factor, j), z + (j + 1)
        sine, grown, after = _turn(pivots[j], entry, weight, gone)
        if not magnitude(sine * entry) < _SMALL_GAIN:
            break
        pivots[j], gone, j = grown, after, j + 1
        for i in range(odd - 1):
            rest[i] = _correct_entry(row, i, rest[i], entry, sine)
        rows, rests = fours(row, odd - 1), fours(rest, odd - 1)
        for i in range((last - j) >> 2):
            rests[i] = _correct_entry(rows, i, rests[i], entry, sine)
        z[last] = _correct_entry(row, last - j, z[last], entry, sine)
    for _ in range(0 if (last - j) & 3 else (last - j) >> 2):
        (r0, r1, r2, r3), later = four_rows(factor, j), last - j - 4
        e0, z1, z2, z3 = z[j], z[j + 1], z[j + 2], z[j + 3]
        e1 = z1 - e0 * r0[0]
        e2 = z2 - e0 * r0[1] - e1 * r1[0]
        e3 = z3 - e0 * r0[2] - e1 * r1[1] - e2 * r2[0]
        s0, d0, after = _turn(pivots[j], e0, weight, gone)
        s1, d1, after = _turn(pivots[j + 1], e1, weight, after)
        s2, d2, after = _turn(pivots[j + 2], e2, weight, after)
        s3, d3, after = _turn(pivots[j + 3], e3, weight, after)
        gains = (magnitude(s0 * e0) + magnitude(s1 * e1)) + (
            magnitude(s2 * e2) + magnitude(s3 * e3)
        )
        if not gains < _SMALL_GAIN:
            break
        pivots[j], pivots[j + 1], pivots[j + 2], pivots[j + 3] = d0, d1, d2, d3
        gone, j = after, j + 4
        _correct_entry(r0, 0, z1, e0, s0)
        _correct_entry(r1, 0, _correct_entry(r0, 1, z2, e0, s0), e1, s1)
        _correct_entry(
            r2, 0, _correct_entry(r1, 1, _correct_entry(r0, 2, z3, e0, s0), e1, s1), e2, s2
        )
        v0, v1, v2, v3, rests = fours(r0, 3), fours(r1, 2), fours(r2, 1), fours(r3, 0), fours(z, j)
        for i in range(later >> 2):
            left = _correct_entry(v1, i, _correct_entry(v0, i, rests[i], e0, s0), e1, s1)
            rests[i] = _correct_entry(v3, i, _correct_entry(v2, i, left, e2, s2), e3, s3)
        y = _correct_entry(r1, later + 2, _correct_entry(r0, later + 3, z[last], e0, s0), e1, s1)
        z[last] = _correct_entry(r3, later, _correct_entry(r2, later + 1, y, e2, s2), e3, s3)
    if j < last:
        _rotate_by_rows(factor, z, weight * gone[1], j)
    else:
        pivots[last] += weight * gone[1] * z[last] * z[last]


@at_any_width(_rotate_in_fours)
@part()
def rotate(factor: Record, z: Span, weight: Real, first: int) -> None:
    """Add weight·zzᵀ to UᵀDU, z being 0 before column `first`. Overwrites z; O(m²).

    A weight of 0 changes nothing, and a negative one takes a row out.
    """
    _rotate_by_rows(factor, z, weight, first)


@part()
def _move_mean(spans: Point, j: int, step: Real, present: Mask, outweighs: Mask) -> None:
    mean_high, mean_low, high, low, z = spans
    deviation = where(present, (high[j] - mean_high[j]) + (low[j] - mean_low[j]), 0.0)
    z[j] = deviation
    mean_high[j], mean_low[j] = split_sum(
        where(outweighs, high[j], mean_high[j]),
        where(outweighs, low[j], mean_low[j]) + step * deviation,
    )


@part()
def _nudge_means_in_fours(factor: Record, spans: Point, step: float) -> None:
    odd, (mean_high, mean_low, high, low, z) = factor.terms & 3, spans
    for j in range(odd):
        _move_mean(spans, j, step, True, False)
    vectors = (
        fours(mean_high, odd),
        fours(mean_low, odd),
        fours(high, odd),
        fours(low, odd),
        fours(z, odd),
    )
    for j in range(factor.terms >> 2):
        _move_mean(vectors, j, step, True, False)
    _move_mean(spans, factor.terms, step, True, False)


@at_any_width(_nudge_means_in_fours)
@part()
def _nudge_means(factor: Record, spans: Point, step: Real) -> None:
    """For a row that is present and the lighter side, where the choices compile away."""
    for j in range(factor.m):
        _move_mean(spans, j, step, True, False)


@part()
def add_point(factor: Record, high: Span, low: Span, weight: Real, z: Span) -> None:
    """Add the row high + low, which may hold NaN if its weight is 0. O(m²)."""
    old, spans = factor.weight, (factor.high, factor.low, high, low, z)
    total = old + weight
    share = weight / total
    if not anywhere(~((magnitude(share) <= 0.5) & (weight != 0.0))):
        _nudge_means(factor, spans, share)
    else:
        # The new mean is a step from the heavier side, so a first row sets it exactly.
        outweighs = weight > old
        share = where(total > 0.0, share, 0.0)
        step = where(outweighs, -old / total, share)
        for j in range(factor.m):
            _move_mean(spans, j, step, weight != 0.0, outweighs)
    factor.weight = total
    rotate(factor, z, old * share, 0)


@part()
def load_upper_row(factor: Record, i: int, z: Span) -> None:
    """Write the whole of U's row i to z."""
    row = upper_row(factor, i)
    for j in range(i):
        z[j] = 0.0
    z[i] = 1.0
    for j in range(factor.terms - i):
        z[i + 1 + j] = row[j]


@part(inline=False)
def add_factor(factor: Record, other: Record, scale: Real, z: Span) -> None:
    """Add the rows behind `other`, their weights times `scale`. O(m³)."""
    for i in range(factor.m):
        load_upper_row(other, i, z)
        rotate(factor, z, other.pivots[i] * scale, i)
    add_point(factor, other.high, other.low, other.weight * scale, z)


@part(inline=False)
def fold_means(factor: Record, wanted: Mask, z: Span) -> None:
    """Turn co-moments about the means into those about 0."""
    for j in range(factor.m):
        z[j] = factor.high[j] + factor.low[j]
        factor.high[j] = where(wanted, 0.0, factor.high[j])
        factor.low[j] = where(wanted, 0.0, factor.low[j])
    rotate(factor, z, where(wanted, factor.weight, 0.0), 0)


@part()
def scale_weights(factor: Record, scale: Real) -> None:
    factor.weight *= scale
    pivots = factor.pivots
    for j in range(factor.m):
        pivots[j] *= scale


@part(loops="vectorised")
def whiten_from(factor: Record, z: Span, first: int, columns: int) -> None:
    """`whiten`, for a z that is 0 before column `first`."""
    for j in range(first, columns - 1):
        row, rest, entry = upper_row(factor, j), z + (j + 1), z[j]
        for i in range(columns - 1 - j):
            rest[i] -= entry * row[i]


@part()
def whiten(factor: Record, z: Span, columns: int) -> None:
    """Replace the first `columns` entries of z by U⁻ᵀz."""
    whiten_from(factor, z, 0, columns)


@part(loops="vectorised")
def unwhiten(factor: Record, z: Span, first: int) -> None:
    """Replace z, which is 0 before column `first`, by Uᵀz."""
    for j in range(factor.terms - 1, first - 1, -1):
        row, rest, entry = upper_row(factor, j), z + (j + 1), z[j]
        for i in range(factor.terms - j):
            rest[i] += entry * row[i]


@part()
def _substitute_rows(factor: Record, coef: Span, stop: int) -> None:
    for j in range(stop - 1, -1, -1):
        row, later = upper_row(factor, j), factor.terms - 1 - j
        coef[j] = row[later] - inner(row, coef + (j + 1), later, factor.zero)


@part()
def _substitute_in_fours(factor: Record, coef: Span) -> None:
    stop = factor.terms
    while stop >= 4 and factor.terms - stop < _WIDEST_IN_ORDER:
        (r0, r1, r2, r3), later = four_rows(factor, stop - 4), factor.terms - stop
        s0 = s1 = s2 = s3 = 0.0
        for i in range(later - 1, -1, -1):
            known = coef[stop + i]
            s0, s1 = s0 + r0[i + 3] * known, s1 + r1[i + 2] * known
            s2, s3 = s2 + r2[i + 1] * known, s3 + r3[i] * known
        c3 = r3[later] - s3
        c2 = r2[later + 1] - (s2 + r2[0] * c3)
        c1 = r1[later + 2] - (s1 + r1[1] * c3 + r1[0] * c2)
        c0 = r0[later + 3] - (s0 + r0[2] * c3 + r0[1] * c2 + r0[0] * c1)
        stop -= 4
        coef[stop], coef[stop + 1], coef[stop + 2], coef[stop + 3] = c0, c1, c2, c3
    _substitute_rows(factor, coef, stop)


@at_any_width(_substitute_in_fours)
@part()
def back_substitute(factor: Record, coef: Span) -> None:
    """Set `coef` to the regression of y on the terms."""
    _substitute_rows(factor, coef, factor.terms)


@part()
def explained_ss(factor: Record) -> Real:
    """The part of y's centred sum of squares that the terms account for."""
    total = factor.zero
    for j in range(factor.terms):
        entry = upper_row(factor, j)[factor.terms - 1 - j]
        total += factor.pivots[j] * entry * entry
    return total
