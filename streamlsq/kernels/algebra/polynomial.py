"""Terms that are powers of x, taken about an origin that follows the data."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, anywhere, where
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.arithmetic import copy, split_sum
from streamlsq.kernels.algebra.factor import load_upper_row, upper_row


def _features_as_they_are(tally: Record, row: Record, work: Record) -> tuple[Span, Span]:
    return row.high, row.low


@part(when=lambda spec: spec.polynomial, otherwise=_features_as_they_are)
def terms_of(tally: Record, row: Record, work: Record) -> tuple[Span, Span]:
    """A row's (terms, y), as high and low parts."""
    high, low = work.high, work.low
    offset = (row.high[0] - tally.origin[0]) + row.low[0]
    power = offset
    for j in range(tally.terms):
        high[j], low[j] = power, 0.0
        power = power * offset
    high[tally.terms], low[tally.terms] = row.high[1], row.low[1]
    return high, low


@part()
def shift_powers(powers: Span, degree: int, constant: Real, shift: Real) -> None:
    """Turn (t, t², ...) into powers of t + shift, t⁰ being `constant`. The map is linear."""
    for start in range(degree):
        for j in range(degree - 1, start - 1, -1):
            powers[j] += shift * (powers[j - 1] if j else constant)


@part()
def _shift_factor(factor: Record, shift: Real, z: Span) -> None:
    degree = factor.terms
    for i in range(degree - 1):
        load_upper_row(factor, i, z)
        shift_powers(z, degree, factor.zero, shift)
        row = upper_row(factor, i)
        for j in range(degree - 1 - i):
            row[j] = z[i + 1 + j]
    shift_powers(factor.high, degree, factor.zero + 1.0, shift)
    shift_powers(factor.low, degree, factor.zero, shift)
    for j in range(degree):
        factor.high[j], factor.low[j] = split_sum(factor.high[j], factor.low[j])


@part(when=lambda spec: spec.polynomial, inline=False)
def move_origin(rules: Record, tally: Record, origin: Real, z: Span) -> None:
    """Re-express a tally about another origin. O(m³)."""
    shift = where(tally.factor.weight > 0.0, tally.origin[0] - origin, 0.0)
    tally.origin[0] = origin
    _shift_factor(tally.factor, shift, z)
    if tally.decays and not rules.lean:
        _shift_factor(tally.second, shift, z)


@part(when=lambda spec: spec.polynomial)
def make_room_for(
    rules: Record, tally: Record, x: Real, weight: Real, spread: Real, z: Span
) -> None:
    """Move the origin to the mean of x, if rows about to be added would leave that over a
    standard deviation away. They have this mean `x`, `weight` and sum of squares `spread`."""
    if not rules.intercept or not tally.terms:
        return  # without an intercept the origin is part of the model
    if not anywhere(weight > 0.0):
        return
    factor, origin = tally.factor, tally.origin[0]
    total = factor.weight + weight
    share = weight / total
    deviation = (x - origin) - factor.high[0]
    mean = factor.high[0] + share * deviation
    squares = factor.pivots[0] + spread + factor.weight * share * deviation * deviation
    strays = (weight > 0.0) & (total * mean * mean > squares)
    if anywhere(strays):
        # Lanes that need not move yet do so anyway, which keeps them in step.
        centre = where(
            weight > factor.weight, x - deviation * (factor.weight / total), origin + mean
        )
        move_origin(rules, tally, where(weight > 0.0, centre, origin), z)


@part(when=lambda spec: spec.polynomial)
def to_powers_of_x(tally: Record, params: Span) -> None:
    """Turn the coefficients of 1, t, t², ... for t = x - origin into those for x."""
    for start in range(tally.terms):
        for j in range(tally.terms - 1, start - 1, -1):
            params[j] -= tally.origin[0] * params[j + 1]


def _as_it_is(rules: Record, tally: Record, other: Record, scale: Real, work: Record) -> Record:
    return other


@part(when=lambda spec: spec.polynomial, otherwise=_as_it_is)
def about_one_origin(
    rules: Record, tally: Record, other: Record, scale: Real, work: Record
) -> Record:
    """Before a merge: move `tally`, and return a copy of `other` with the same origin."""
    moved: Record = work.spare
    copy(moved.values, other.values)
    factor = other.factor
    x = other.origin[0] + factor.high[0]
    make_room_for(rules, tally, x, factor.weight * scale, factor.pivots[0] * scale, work.z)
    move_origin(rules, moved, tally.origin[0], work.z)
    return moved
