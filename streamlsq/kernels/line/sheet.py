"""A block's working values, a column each. Each step is a short loop over a few columns, as one
loop over them all would not keep its values in registers."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import lane_sum, where
from streamlsq.jit.memory import Span, in_lanes
from streamlsq.jit.neighbours import zeros_in_lanes
from streamlsq.kernels.algebra.line_sums import NO_SUMS, Sums, plus, sums_of_row

LINE_LANES = 8
LONGEST_LINE_BLOCK = 512

# A vector before each column holds the row before the block, and keeps columns off each other's
# cache sets.
_PITCH = LONGEST_LINE_BLOCK + LINE_LANES

# Of an entering row, and of a leaving one: its weight, and its dx and r or 0 where it has none.
ENTERING, LEAVING = 0, 3
GATHERED = LEAVING  # or else the six sums of the rows that leave
DEPARTURES = 9  # and how many they are
OWN_DX, OWN_R = 10, 11  # whatever the weight
AFTER, BEFORE = 12, 15  # the fit's r at dx = 0, its slope less b, and 0 or NaN for `unready`
COUNTS = 18
SHEET_SIZE = (COUNTS + 1) * _PITCH


@part()
def cells_of(sheet: Span, column: int, first: int) -> Span:
    """From row `first`, which may be -1."""
    cells: Span = sheet + (column * _PITCH + LINE_LANES + first)
    return cells


@part()
def vectors_of(sheet: Span, column: int) -> Span:
    vectors: Span = in_lanes(cells_of(sheet, column, 0), LINE_LANES)
    return vectors


@part()
def sums_at_vector(sheet: Span, points: int, at: int) -> Sums:
    weight, dx = vectors_of(sheet, points)[at], vectors_of(sheet, points + 1)[at]
    return sums_of_row(weight, dx, vectors_of(sheet, points + 2)[at])


@part()
def summed_over_lanes(sums: Sums) -> Sums:
    w, x, r, xx, xr, rr = sums
    return lane_sum(w), lane_sum(x), lane_sum(r), lane_sum(xx), lane_sum(xr), lane_sum(rr)


@part()
def in_every_lane(sums: Sums) -> Sums:
    zero = zeros_in_lanes(LINE_LANES)
    return plus(sums, (zero, zero, zero, zero, zero, zero))


@part(inline=False)
def total_of(sheet: Span, points: int, vectors: int) -> tuple[Sums, float]:
    """The points' sums, and how many are observations."""
    sums, count = in_every_lane(NO_SUMS), zeros_in_lanes(LINE_LANES)
    for at in range(vectors):
        terms = sums_at_vector(sheet, points, at)
        sums, count = plus(sums, terms), count + where(terms[0] > 0.0, 1.0, 0.0)
    return summed_over_lanes(sums), lane_sum(count)


@part()
def next_vectors(first: int, stop: int) -> tuple[int, int]:
    """How many vectors of these rows to take next, and where: the last overlaps the one before."""
    return max(min(stop - first, LONGEST_LINE_BLOCK) // LINE_LANES, 1), min(
        first, stop - LINE_LANES
    )
