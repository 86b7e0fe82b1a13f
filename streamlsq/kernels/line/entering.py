"""Read rows of a job as points about a line."""

from typing import Any, TypeAlias

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, lane_sum, larger, magnitude, where
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.neighbours import largest_lane, zeros_in_lanes
from streamlsq.jit.strided import load_float64, spaced
from streamlsq.kernels.algebra.arithmetic import NAN
from streamlsq.kernels.algebra.line_sums import Reference, off_reference
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.loads import load_cell, load_row, load_time
from streamlsq.kernels.batch.order import first_unpunctual
from streamlsq.kernels.batch.weight_product import log_of_product, multiply_weights
from streamlsq.kernels.line.sheet import ENTERING, LINE_LANES, OWN_DX, OWN_R, vectors_of
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, FLOAT64, WEIGHT_COLUMN, column_at
from streamlsq.kernels.stages.admission import WEIGHT_LIMIT, is_ordinary
from streamlsq.kernels.stages.clock import clock_of, is_punctual


@part()
def has_weights(job: Record) -> bool:
    return bool(column_at(job, job.columns, WEIGHT_COLUMN).kind)


@part()
def load_points(
    rules: Record, job: Record, line: Reference, rows: Any, zero: Real
) -> tuple[Real, Real, Real, Mask, Mask]:
    """Each row's weight, 0 unless it is an observation; its dx and r; whether it is missing;
    and whether the pipeline might refuse it."""
    x = load_cell(job, FIRST_FEATURE_COLUMN, rows, zero)
    y = load_cell(job, FIRST_FEATURE_COLUMN + 1, rows, zero)
    weight, gaps = zero + 1.0, x[0] * 0.0 + y[0] * 0.0
    is_odd = zero != 0.0
    if has_weights(job):
        weight = load_cell(job, WEIGHT_COLUMN, rows, zero)[0]
        gaps += weight * 0.0
        is_odd = (weight < 0.0) | (weight > WEIGHT_LIMIT)
    missing = gaps != 0.0
    is_odd |= x[0] * x[0] + (y[0] * y[0] + gaps) > rules.x_limit * rules.x_limit
    if rules.refuses_missing:
        is_odd |= missing
    dx, r = off_reference(line, x, y)
    return where(missing, 0.0, weight), dx, r, missing, is_odd


@part(inline=False)
def punctual_until(rules: Record, job: Record, state: Record, first: int, stop: int) -> int:
    """The first row that is not punctual, or `stop`."""
    if not rules.timed:
        return stop
    if not is_punctual(rules, clock_of(state), load_time(job, first, 0.0)):
        return first
    return first_unpunctual(rules, job, first + 1, stop, zeros_in_lanes(STRIP))


@part(inline=False)
def load_if_observed(rules: Record, job: Record, index: int, row: Record) -> bool:
    """Load a row that is not refused, and say whether it is an observation."""
    load_row(rules, job, index, row)
    return bool(row.weight + (row.high[0] * 0.0 + row.high[1] * 0.0 + row.weight * 0.0) > 0.0)


@part()
def load_newest(
    rules: Record, job: Record, state: Record, first: int, stop: int, row: Record
) -> None:
    """Leave a block's newest observation in `row`."""
    for index in range(stop - 1, first - 1, -1):
        if load_if_observed(rules, job, index, row):
            row.position = state.position + (index + 1 - first)
            return


# What a stretch of rows holds: its observations, its missing rows, the largest r in size, and
# whether it was read as clean: -1 where the pipeline might refuse a row, else 1 or 0.
Census: TypeAlias = tuple[float, float, float, int]


@part()
def is_contiguous(job: Record) -> bool:
    """Whether x and y are adjacent doubles, of weight 1."""
    x = column_at(job, job.columns, FIRST_FEATURE_COLUMN)
    y = column_at(job, job.columns, FIRST_FEATURE_COLUMN + 1)
    adjacent = x.stride == 8 and y.stride == 8
    return bool(adjacent and x.kind == FLOAT64 and y.kind == FLOAT64 and not has_weights(job))


@part()
def _load_adjacent(job: Record, column: int, index: int) -> Real:
    address = column_at(job, job.columns, FIRST_FEATURE_COLUMN + column).address
    return load_float64(address, 8, job.rows, spaced(index, 1, zeros_in_lanes(LINE_LANES)))


@part(inline=False)
def _copy_clean(
    rules: Record, job: Record, line: Reference, rows: tuple[int, int], sheet: Span, points: int
) -> float:
    """Returns the largest r in size, or NaN unless every value is ordinary."""
    (first, vectors), zero = rows, zeros_in_lanes(LINE_LANES)
    squares = largest = zero
    for at in range(vectors):
        x, y = (
            _load_adjacent(job, 0, first + at * LINE_LANES),
            _load_adjacent(job, 1, first + at * LINE_LANES),
        )
        dx, r = off_reference(line, (x, -0.0), (y, -0.0))
        squares, largest = squares + (x * x + y * y), larger(magnitude(r), largest)
        vectors_of(sheet, points)[at] = 1.0
        vectors_of(sheet, points + 1)[at], vectors_of(sheet, points + 2)[at] = dx, r
    return float(largest_lane(largest)) if is_ordinary(squares, 1.0, rules.x_limit) else NAN


@part(inline=False)
def copy_points(
    rules: Record,
    job: Record,
    line: Reference,
    rows: tuple[int, int],
    sheet: Span,
    points: int,
    clean: int,
) -> Census:
    """Write so many vectors of rows to the sheet, trying first whether they are `clean`."""
    (first, vectors), zero = rows, zeros_in_lanes(LINE_LANES)
    if clean > 0 and is_contiguous(job):
        size = _copy_clean(rules, job, line, rows, sheet, points)
        if size >= 0.0:
            return float(vectors * LINE_LANES), 0.0, size, 1
    observed = skipped = largest = zero
    doubts = zero != 0.0
    for at in range(vectors):
        index = spaced(first + at * LINE_LANES, 1, zero)
        weight, dx, r, missing, is_odd = load_points(rules, job, line, index, zero)
        counts, doubts = weight > 0.0, doubts | is_odd
        observed, skipped = observed + where(counts, 1.0, zero), skipped + where(missing, 1.0, zero)
        vectors_of(sheet, OWN_DX)[at], vectors_of(sheet, OWN_R)[at] = dx, r
        dx, r = where(counts, dx, 0.0), where(counts, r, 0.0)
        largest = larger(magnitude(r), largest)
        vectors_of(sheet, points)[at] = weight
        vectors_of(sheet, points + 1)[at], vectors_of(sheet, points + 2)[at] = dx, r
    return (
        lane_sum(observed),
        lane_sum(skipped),
        largest_lane(largest),
        -1 if anywhere(doubts) else 0,
    )


@part(inline=False)
def log_of_weights(sheet: Span, vectors: int) -> float:
    """Σ log w over the entering observations, or NaN if all their weights are 1."""
    zero = zeros_in_lanes(LINE_LANES)
    fraction, exponent, differs = zero + 1.0, zero, zero != 0.0
    for at in range(vectors):
        weight = vectors_of(sheet, ENTERING)[at]
        differs |= (weight > 0.0) & (weight != 1.0)
        fraction, exponent = multiply_weights(fraction, exponent, weight)
    return log_of_product(fraction, exponent) if anywhere(differs) else NAN
