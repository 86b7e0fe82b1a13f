"""Add rows to a factor by square-root-free Givens rotations (Gentleman 1973)."""

from streamlsq.kernels.arithmetic import inner, split_sum
from streamlsq.kernels.machine.compiler import part
from streamlsq.kernels.machine.lanes import Real, where
from streamlsq.kernels.machine.memory import Record, Span

_INVERTIBLE = 1e-305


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
        inverse = where(grown > _INVERTIBLE, 1.0 / grown, 0.0)
        sine = weighted * inverse
        gain = sine * entry
        # Each form of the cosine keeps its digits on one side of a half.
        cosine = where(gain < 0.5, 1.0 - gain, pivot * inverse)
        weight = weight * cosine
        row, rest = upper_row(factor, j), z + (j + 1)
        for i in range(last - j):
            old, incoming = row[i], rest[i]
            row[i] = cosine * old + sine * incoming
            rest[i] = incoming - entry * old
    pivots[last] += weight * z[last] * z[last]


@part()
def add_point(factor: Record, high: Span, low: Span, weight: Real, z: Span) -> None:
    """Add the row high + low, which may hold NaN if its weight is 0. O(m²)."""
    old = factor.weight
    total = old + weight
    inverse = where(total > _INVERTIBLE, 1.0 / total, 0.0)
    # The new mean is a step from the heavier side, so a first row sets it exactly.
    outweighs = weight > old
    step = where(outweighs, -old, weight) * inverse
    present = weight != 0.0
    mean_high, mean_low = factor.high, factor.low
    for j in range(factor.m):
        deviation = where(present, (high[j] - mean_high[j]) + (low[j] - mean_low[j]), 0.0)
        z[j] = deviation
        mean_high[j], mean_low[j] = split_sum(
            where(outweighs, high[j], mean_high[j]),
            where(outweighs, low[j], mean_low[j]) + step * deviation,
        )
    factor.weight = total
    rotate(factor, z, old * (weight * inverse), 0)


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
