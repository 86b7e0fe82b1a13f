"""Co-moments of a tile of rows, and their factor.

A tile holds a column per term, 8 rows to a *strip*. Column 0 is √w and the rest are the
rows' whitened deviations from a reference, times √w.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import REGISTER_LANES, lane_sum
from streamlsq.jit.memory import Record, Span, in_lanes, lanes_as
from streamlsq.jit.strided import prefetch_address
from streamlsq.kernels.algebra.arithmetic import fill, split_sum
from streamlsq.kernels.algebra.factor import unwhiten, upper_row
from streamlsq.kernels.algebra.rank import underflows

STRIP = 8
TILE_STRIPS = 32
COLUMN_STRIPS = TILE_STRIPS + 1  # a power of two would map every column to the same cache sets
_COLUMN_REGISTERS = COLUMN_STRIPS * STRIP // REGISTER_LANES

TOLERATED_LOSS = 32.0
_LOST = 1e-13  # a pivot this far below its column's sum of squares is rounding
_NEGLIGIBLE = 1e-24  # a whitened column this small is the data's own rounding
_LEAST_SUM = 1e-280  # with a smaller sum of squares, a column's products may have underflowed
_LEAST_WEIGHT = 1e-20  # with less, so may its plain sum


@part()
def gram_side(m: int) -> int:
    """Columns in a tile: m + 1, padded with zeros to a multiple of 3."""
    return (m + 3) // 3 * 3


@part()
def whiten_columns(factor: Record, first: int, columns: Span, apart: int) -> None:
    """Whiten a vector of rows from column `first` on. Its columns are so many doubles `apart`."""
    last, doubles = factor.terms, in_lanes(columns, 1)
    for j in range(first, factor.m):
        column, place = lanes_as(doubles + j * apart, columns), j - 1
        z = column[0]
        for i in range(j):
            z -= factor.upper[place] * lanes_as(doubles + i * apart, columns)[0]
            place += last - 1 - i
        column[0] = z


@part()
def _add_three(target: Span, first: Span, second: Span, third: Span) -> None:
    target[0] += lane_sum(first)
    target[1] += lane_sum(second)
    target[2] += lane_sum(third)


@part(inline=False)
def add_products(gram: Span, tile: Span, side: int, strips: int, later: tuple[int, int]) -> None:
    """Add tileᵀ·tile to the upper triangle of `gram`, nine sums at a time in registers.

    Memory would be idle meanwhile, so it fetches what is needed `later`: (address, bytes).
    """
    depth, address = strips * (STRIP // REGISTER_LANES), later[0]
    pace = min(later[1] // (depth * (side // 3) * (side // 3 + 1)) + 1, 64)
    columns, apart = in_lanes(tile, REGISTER_LANES), _COLUMN_REGISTERS
    zero = columns[0] * 0.0
    for i in range(0, side, 3):
        left = columns + i * apart
        for j in range(i, side, 3):
            right = columns + j * apart
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = zero
            for r in range(depth):
                prefetch_address(address)
                prefetch_address(address + pace)
                address += 2 * pace
                a0, a1, a2 = left[r], left[r + apart], left[r + 2 * apart]
                b = right[r]
                s00, s10, s20 = s00 + a0 * b, s10 + a1 * b, s20 + a2 * b
                b = right[r + apart]
                s01, s11, s21 = s01 + a0 * b, s11 + a1 * b, s21 + a2 * b
                b = right[r + 2 * apart]
                s02, s12, s22 = s02 + a0 * b, s12 + a1 * b, s22 + a2 * b
            _add_three(gram + (i * side + j), s00, s01, s02)
            _add_three(gram + ((i + 1) * side + j), s10, s11, s12)
            _add_three(gram + ((i + 2) * side + j), s20, s21, s22)


@part(inline=False, loops="vectorised")
def factorise(gram: Span, reference: Record, factor: Record, work: Record) -> float:
    """Turn co-moments about `reference` into `factor`. Overwrites `gram`; O(m³).

    Returns the worst ratio of a column's sum of squares to its pivot, which is the factor by
    which co-moments have lost accuracy against orthogonal methods.
    """
    m, side = factor.m, gram_side(factor.m)
    z, squares, spread = work.z, work.noise, work.carried
    loss = 1.0 if gram[0] >= _LEAST_SUM else 1.0 / _LOST
    for j in range(m):
        squares[j], spread[j] = gram[(j + 1) * (side + 1)], 0.0
        level = reference.high[j]
        size = abs(level) + abs(gram[j + 1]) + squares[j] + (gram[0] < _LEAST_WEIGHT)
        if underflows(squares[j], gram[0] * level * level, size, _LEAST_SUM):
            loss = 1.0 / _LOST
    for j in range(-1, m):  # column -1 is the constant, and eliminating it centres the rest
        row = gram + (j + 1) * (side + 1)
        pivot = row[0]
        if pivot * 0.0 != 0.0:  # a poor reference has overflowed
            return 1.0 / _LOST
        if j >= 0:
            if squares[j] > max(loss * pivot, _NEGLIGIBLE * spread[j]):
                loss = squares[j] / max(pivot, _LOST * squares[j])
            pivot = pivot if pivot > _LOST * squares[j] else 0.0
        inverse = 1.0 / pivot if pivot > 1e-305 else 0.0
        fill(z, 0.0)
        for i in range(1, m - j):
            entry = z[j + i] = row[i] * inverse
            below, rest = row + i * (side + 1), row + i
            for k in range(m - j - i):
                below[k] -= entry * rest[k]
        if j < 0:
            unwhiten(reference, z, 0)
            factor.weight = pivot
            for i in range(m):
                factor.high[i], factor.low[i] = split_sum(
                    reference.high[i], reference.low[i] + z[i]
                )
        else:
            z[j] = 1.0
            unwhiten(reference, z, j)
            factor.pivots[j] = pivot
            for i in range(j + 1, m):
                upper_row(factor, j)[i - j - 1] = z[i]
                spread[i] += pivot * z[i] * z[i]
    return loss
