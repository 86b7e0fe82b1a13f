"""A line as six sums about a reference line, which rows add to with no division.

The reference is a factor's means and slope b. With dx = x - x̄ and r = y - ȳ - b·dx, the sums
are those of w times (1, dx, r, dx², dx·r, r²). They keep their digits while the reference is
near the line that they describe, which `settle` checks.
"""

import math
from typing import TypeAlias

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, fma, larger
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import copy, split_sum
from streamlsq.kernels.algebra.rank import ROUNDING, underflows

Reference: TypeAlias = tuple[float, float, float, float, float]  # x̄ and ȳ as two doubles, and b
Sums: TypeAlias = tuple[Real, Real, Real, Real, Real, Real]

NO_SUMS = (0.0,) * 6
MOST_CANCELLED = 16.0
LEAST_LINE_SUM = 1e-280  # below this, products may have underflowed


@part()
def reference_of(factor: Record) -> Reference:
    return factor.high[0], factor.low[0], factor.high[1], factor.low[1], factor.upper[0]


@part()
def off_reference(line: Reference, x: tuple[Real, Real], y: tuple[Real, Real]) -> tuple[Real, Real]:
    """dx and r."""
    dx = (x[0] - line[0]) + (x[1] - line[1])
    return dx, ((y[0] - line[2]) + (y[1] - line[3])) - line[4] * dx


@part()
def sums_of_row(weight: Real, dx: Real, r: Real) -> Sums:
    wx, wr = weight * dx, weight * r
    return weight, wx, wr, wx * dx, wx * r, wr * r


@part()
def plus(a: Sums, b: Sums) -> Sums:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5]


@part()
def minus(a: Sums, b: Sums) -> Sums:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3], a[4] - b[4], a[5] - b[5]


@part()
def sums_of_factor(line: Reference, factor: Record) -> Sums:
    high, low, spread = factor.high, factor.low, factor.pivots[0]
    dx, r = off_reference(line, (high[0], low[0]), (high[1], low[1]))
    turn = factor.upper[0] - line[4]
    centred = (0.0, 0.0, 0.0, spread, spread * turn, factor.pivots[1] + spread * turn * turn)
    return plus(sums_of_row(factor.weight, dx, r), centred)


@part()
def solve_sums(sums: Sums, unit: float) -> tuple[Real, Real, Real]:
    """The slope less b; and the centred squares of x and of the residuals, times Σw·`unit`.

    A `unit` near 1/Σw keeps the products in range.
    """
    share, x, r = sums[0] * unit, sums[1] * unit, sums[2] * unit
    spread, cross = share * sums[3] - x * sums[1], share * sums[4] - x * sums[2]
    turn = cross / spread
    return turn, spread, (share * sums[5] - r * sums[2]) - turn * cross


@part()
def keeps_rss(line: Reference, spread: Real, rss: Real, peak: Real) -> Mask:
    """The residuals of an exact fit are rounding, and there is nothing in them to lose."""
    return (rss * MOST_CANCELLED >= peak) | (peak <= ROUNDING * line[4] * spread * line[4])


@part(inline=False)
def settle(line: Reference, sums: Sums, largest_r: float, factor: Record) -> float:
    """Set `factor` from its sums. Returns how far x's squares cancelled, or infinity where
    more than that was lost. `largest_r` is 0 only if the reference passes through every row."""
    unit = 1.0 / sums[0]
    (turn, spread, rss), mean_dx, mean_r = solve_sums(sums, unit), sums[1] * unit, sums[2] * unit
    factor.weight, factor.upper[0] = sums[0], line[4] + turn
    factor.high[0], factor.low[0] = split_sum(line[0], line[1] + mean_dx)
    factor.high[1], factor.low[1] = split_sum(line[2], line[3] + fma(line[4], mean_dx, mean_r))
    factor.pivots[0], factor.pivots[1] = spread, larger(rss, 0.0)
    about_zero = sums[0] * line[2] * line[2] + line[4] * spread * line[4]
    is_sound = sums[0] > LEAST_LINE_SUM and spread > LEAST_LINE_SUM and sums[5] * 0.0 == 0.0
    if not is_sound or underflows(sums[5], about_zero, largest_r, LEAST_LINE_SUM):
        return math.inf
    return float(sums[3] / spread) if keeps_rss(line, spread, rss, sums[5]) else math.inf


@part()
def settle_if_near(
    line: Reference, sums: Sums, largest_r: float, factor: Record, work: Record
) -> bool:
    """`settle` where x's squares have hardly cancelled. Otherwise it leaves `factor` alone."""
    is_near = settle(line, sums, largest_r, work.factor) <= 2.0
    if is_near:
        copy(factor.values, work.factor.values)
    return bool(is_near)
