"""Terms that are powers of x, about an origin that follows the data, and then its cycles."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, anywhere, fma, rint, rounded_product, where
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.arithmetic import copy, sine_and_cosine, split_sum
from streamlsq.kernels.algebra.factor import load_upper_row, upper_row


@part()
def degree_of(rules: Record) -> int:
    """How many of the terms are powers. Without cycles it is known when compiling."""
    return int(rules.degree if rules.cyclic else rules.terms)


@part(when=lambda spec: spec.cyclic)
def _set_cycles(rules: Record, row: Record, high: Span, low: Span) -> None:
    """The phase is from x = 0, in two doubles, so that it keeps its digits at any epoch."""
    for j in range(rules.degree, rules.terms, 2):
        frequency, frequency_low = rules.frequencies[j], rules.frequencies[j + 1]
        whole = rounded_product(row.high[0], frequency)
        rest = fma(row.high[0], frequency, -whole) + row.high[0] * frequency_low
        turns = (whole - rint(whole)) + (rest + row.low[0] * frequency)
        high[j], high[j + 1] = sine_and_cosine(turns - rint(turns))
        low[j] = low[j + 1] = 0.0


def _features_as_they_are(
    rules: Record, tally: Record, row: Record, work: Record
) -> tuple[Span, Span]:
    return row.high, row.low


@part(when=lambda spec: spec.polynomial, otherwise=_features_as_they_are)
def terms_of(rules: Record, tally: Record, row: Record, work: Record) -> tuple[Span, Span]:
    """A row's (terms, y), as high and low parts."""
    high, low = work.high, work.low
    offset = (row.high[0] - tally.origin[0]) + row.low[0]
    power = offset
    for j in range(degree_of(rules)):
        high[j], low[j] = power, 0.0
        power = power * offset
    _set_cycles(rules, row, high, low)
    high[tally.terms], low[tally.terms] = row.high[1], row.low[1]
    return high, low


@part()
def shift_powers(powers: Span, degree: int, constant: Real, shift: Real) -> None:
    """Turn (t, t², ...) into powers of t + shift, t⁰ being `constant`. The map is linear."""
    for start in range(degree):
        for j in range(degree - 1, start - 1, -1):
            powers[j] += shift * (powers[j - 1] if j else constant)


@part()
def _shift_factor(rules: Record, factor: Record, shift: Real, z: Span) -> None:
    degree = degree_of(rules)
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
    has_rows = (tally.factor.weight > 0.0) | (tally.factor.pivots[0] > 0.0)
    shift = where(has_rows, tally.origin[0] - origin, 0.0)
    tally.origin[0] = origin
    _shift_factor(rules, tally.factor, shift, z)
    if tally.decays and not rules.lean:
        _shift_factor(rules, tally.second, shift, z)
    if rules.ar1:
        _shift_factor(rules, tally.steps.factor, shift, z)
    if rules.ar1 and rules.decays:
        _shift_factor(rules, tally.steps.second, shift, z)


@part(when=lambda spec: spec.polynomial)
def make_room_for(
    rules: Record, tally: Record, x: Real, weight: Real, spread: Real, z: Span
) -> None:
    """Move the origin to the mean of x, if rows about to be added would leave that over a
    standard deviation away. They have this mean `x`, `weight` and sum of squares `spread`."""
    if not rules.intercept or not degree_of(rules):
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
def to_powers_of_x(rules: Record, tally: Record, params: Span) -> None:
    """Turn the coefficients of 1, t, t², ... for t = x - origin into those for x."""
    for start in range(degree_of(rules)):
        for j in range(degree_of(rules) - 1, start - 1, -1):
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
