"""Add rows to a factor by square-root-free Givens rotations (Gentleman 1973)."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, magnitude, where
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.arithmetic import inner, split_sum

_INVERTIBLE = 1e-313  # any less, and U could overflow at the largest weights and values


@part()
def upper_row(factor: Record, i: int) -> Span:
    """Row i of U from column i + 1 on."""
    row: Span = factor.upper + (i * (2 * factor.m - i - 1) >> 1)
    return row


@part(loops="vectorised")
def rotate(factor: Record, z: Span, weight: Real, first: int) -> None:
    """Add weight·zzᵀ to UᵀDU, z being 0 before column `first`. Overwrites z; O(m²).

    A weight of 0 changes nothing, and a negative one takes a row out.
    """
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
        if not anywhere(~(magnitude(gain) < 0.5)):
            # A small correction to U rounds once, but would cancel where the pivot grows a lot.
            weight -= weight * gain
            for i in range(last - j):
                residual = rest[i] - entry * row[i]
                rest[i] = residual
                row[i] += sine * residual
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
def _move_means(
    factor: Record, high: Span, low: Span, step: Real, present: Mask, outweighs: Mask, z: Span
) -> None:
    mean_high, mean_low = factor.high, factor.low
    for j in range(factor.m):
        deviation = where(present, (high[j] - mean_high[j]) + (low[j] - mean_low[j]), 0.0)
        z[j] = deviation
        mean_high[j], mean_low[j] = split_sum(
            where(outweighs, high[j], mean_high[j]),
            where(outweighs, low[j], mean_low[j]) + step * deviation,
        )


@part()
def add_point(factor: Record, high: Span, low: Span, weight: Real, z: Span) -> None:
    """Add the row high + low, which may hold NaN if its weight is 0. O(m²)."""
    old = factor.weight
    total = old + weight
    share = weight / total
    if not anywhere(~((magnitude(share) <= 0.5) & (weight != 0.0))):
        _move_means(factor, high, low, share, True, False, z)  # its choices compile away
    else:
        # The new mean is a step from the heavier side, so a first row sets it exactly.
        outweighs = weight > old
        share = where(total > 0.0, share, 0.0)
        step = where(outweighs, -old / total, share)
        _move_means(factor, high, low, step, weight != 0.0, outweighs, z)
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
def fold_means(factor: Record, z: Span) -> None:
    """Turn co-moments about the means into those about 0."""
    for j in range(factor.m):
        z[j] = factor.high[j] + factor.low[j]
        factor.high[j], factor.low[j] = 0.0, 0.0
    rotate(factor, z, factor.weight, 0)


@part()
def scale_weights(factor: Record, scale: Real) -> None:
    factor.weight *= scale
    pivots = factor.pivots
    for j in range(factor.m):
        pivots[j] *= scale


@part(loops="vectorised")
def whiten(factor: Record, z: Span, columns: int) -> None:
    """Replace the first `columns` entries of z by U⁻ᵀz."""
    for j in range(columns - 1):
        row, rest, entry = upper_row(factor, j), z + (j + 1), z[j]
        for i in range(columns - 1 - j):
            rest[i] -= entry * row[i]


@part(loops="vectorised")
def unwhiten(factor: Record, z: Span, first: int) -> None:
    """Replace z, which is 0 before column `first`, by Uᵀz."""
    for j in range(factor.terms - 1, first - 1, -1):
        row, rest, entry = upper_row(factor, j), z + (j + 1), z[j]
        for i in range(factor.terms - j):
            rest[i] += entry * row[i]


@part()
def back_substitute(factor: Record, coef: Span) -> None:
    """Set `coef` to the regression of y on the terms."""
    for j in range(factor.terms - 1, -1, -1):
        row, later = upper_row(factor, j), factor.terms - 1 - j
        coef[j] = row[later] - inner(row, coef + (j + 1), later, factor.zero)


@part()
def explained_ss(factor: Record) -> Real:
    """The part of y's centred sum of squares that the terms account for."""
    total = factor.zero
    for j in range(factor.terms):
        entry = upper_row(factor, j)[factor.terms - 1 - j]
        total += factor.pivots[j] * entry * entry
    return total
