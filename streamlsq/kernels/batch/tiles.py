"""One pass over a block's rows: check and count them, and add up their whitened co-moments."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import (
    Real,
    anywhere,
    exponent_of,
    first_lane,
    lane_numbers,
    lane_sum,
    larger,
    log,
    power_of_two,
    sqrt,
    where,
)
from streamlsq.jit.layout import REAL, Layout
from streamlsq.jit.memory import Record, Span, in_lanes, viewer
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.strided import prefetch_address, spaced
from streamlsq.kernels.algebra.arithmetic import elapsed, fill, halve
from streamlsq.kernels.algebra.polynomial import terms_of
from streamlsq.kernels.batch.gram import COLUMN_STRIPS, STRIP, TILE_STRIPS, add_products, gram_side
from streamlsq.kernels.batch.loads import load_cell, load_columns, load_row, load_time
from streamlsq.kernels.stages.admission import inspect, is_ordinary
from streamlsq.kernels.state import FIRST_FEATURE_COLUMN, ROW, WEIGHT_COLUMN, column_at

# Scratch that is one strip wide.
WIDE = Layout(
    "wide",
    row=ROW,
    high=lambda shape: shape.m,
    low=lambda shape: shape.m,
    functional=lambda shape: shape.m,
    fraction=REAL,  # the product of the weights is fraction·2^exponent
    exponent=REAL,
    mass=REAL,
    square_mass=REAL,
    ramp=REAL,  # the square root of each row's decay, against the strip's last row
    root_decay=lambda shape: TILE_STRIPS,
)
wide_at = viewer(WIDE)
WIDE_BUFFER, TILE_BUFFER, GRAM_BUFFER, SECOND_GRAM_BUFFER = range(4)

_LOG_TWO = 0.6931471805599453
_WEIGHT_SHIFT = 100  # so that even the least weight has an exponent
_AHEAD = 6 * STRIP


def _centre_powers(
    job: Record, rows: Any, at: int, reference: Record, columns: Span, wide: Record
) -> Real:
    factor, row = reference.factor, wide.row
    load_columns(job, rows, row, 2)
    high, low = terms_of(reference, row, wide)
    for j in range(reference.m):
        columns[j * COLUMN_STRIPS] = (high[j] - factor.high[j]) + (low[j] - factor.low[j])
    return row.high[0] * row.high[0] + row.high[1] * row.high[1]


@part(when=lambda spec: not spec.polynomial, otherwise=_centre_powers)
def _centre(
    job: Record, rows: Any, at: int, reference: Record, columns: Span, wide: Record
) -> Real:
    """Write a strip's deviations to the tile, and return each row's sum of squared inputs."""
    factor, squares = reference.factor, wide.zero
    for j in range(reference.m):
        column = column_at(job, job.columns, FIRST_FEATURE_COLUMN + j)
        # Where rows lie side by side, each column asks for its share of a later strip.
        later = (
            column.address + (at + _AHEAD) * column.stride + (120 * j if column.stride > 8 else 0)
        )
        prefetch_address(later)
        prefetch_address(later + 64)
        high, low = load_cell(job, FIRST_FEATURE_COLUMN + j, rows, wide.zero)
        squares += high * high
        columns[j * COLUMN_STRIPS] = (high - factor.high[j]) + (low - factor.low[j])
    return squares


@part(inline=False)
def _inspect_strip(
    rules: Record, job: Record, rows: Any, repeated: int, state: Record, row: Record
) -> bool:
    """Leave in `row.weight` what counts of a strip whose first rows are `repeated`."""
    load_row(rules, job, rows, row)
    missing, fault = inspect(rules, row)
    fresh = lane_numbers(row.zero) >= repeated
    state.skipped += lane_sum(where(missing & fresh, 1.0, 0.0))
    row.weight = where(fresh & ~missing, row.weight, 0.0)
    return not anywhere(fault != 0.0)


@part(inline=False)
def _count_weights(state: Record, wide: Record, weight: Real) -> None:
    present = weight > 0.0
    state.tally.count += lane_sum(where(present, 1.0, 0.0))
    if anywhere(present & (weight != 1.0)):
        state.weighted = 1.0
        product = wide.fraction * (where(present, weight, 1.0) * 2.0**_WEIGHT_SHIFT)
        exponent = exponent_of(product)
        wide.fraction = product * power_of_two(-exponent)
        wide.exponent += exponent - _WEIGHT_SHIFT


def _undecayed(
    rules: Record, job: Record, rows: Any, reference: Record, wide: Record, strip: int
) -> float:
    return 1.0


@part(when=lambda spec: spec.decays, otherwise=_undecayed)
def _root_decay(
    rules: Record, job: Record, rows: Any, reference: Record, wide: Record, strip: int
) -> Real:
    row = wide.row
    stamp, stamp_low = (
        load_time(job, rows, row.zero) if rules.rate_is_time else (row.position, row.zero)
    )
    age = elapsed((stamp, stamp_low), (reference.stamp, reference.stamp_low))
    youngest = first_lane(age) - (STRIP - 1)
    if rules.rate_is_time or youngest < 0.0:
        root = halve(larger(age, 0.0) * (0.5 * rules.rate))
    else:  # under decay a strip's rows are adjacent
        root = halve(youngest * (0.5 * rules.rate)) * wide.ramp
    root = where(row.weight > 0.0, root, 0.0)
    decay = root * root
    wide.root_decay[strip] = root
    wide.mass += decay
    wide.square_mass += decay * decay
    return root


@part()
def _whiten_strip(factor: Record, dense: bool, columns: Span) -> None:
    last = factor.terms
    for j in range(1 if dense else last, factor.m):
        z, place = columns[j * COLUMN_STRIPS], j - 1
        for i in range(j):
            z -= factor.upper[place] * columns[i * COLUMN_STRIPS]
            place += last - 1 - i
        columns[j * COLUMN_STRIPS] = z


@part(when=lambda spec: not spec.windowed)
def _add_tile(rules: Record, scratch: Buffers, wide: Record, strips: int) -> None:
    tile, side = buffer_at(scratch, TILE_BUFFER), gram_side(rules.m)
    add_products(buffer_at(scratch, GRAM_BUFFER), tile, side, strips)
    if rules.decays:
        columns = in_lanes(tile, STRIP)
        for j in range(rules.m + 1):
            for strip in range(strips):
                columns[j * COLUMN_STRIPS + strip] *= wide.root_decay[strip]
        add_products(buffer_at(scratch, SECOND_GRAM_BUFFER), tile, side, strips)


@part(inline=False)
def sweep(
    rules: Record,
    job: Record,
    rows: tuple[int, int, int],
    reference: Record,
    dense: bool,
    state: Record,
    scratch: Buffers,
) -> bool:
    """Count `rows` (first, how many, step) and add up their co-moments. False if any is refused."""
    first, count, step = rows
    wide = wide_at(rules, in_lanes(buffer_at(scratch, WIDE_BUFFER), STRIP), 0)
    tile, row = in_lanes(buffer_at(scratch, TILE_BUFFER), STRIP), wide.row
    fill(buffer_at(scratch, GRAM_BUFFER), 0.0)
    fill(buffer_at(scratch, SECOND_GRAM_BUFFER), 0.0)
    state.skipped = state.weighted = state.tally.count = 0.0
    wide.fraction = 1.0
    if rules.decays:
        wide.ramp = halve((STRIP - 1 - lane_numbers(row.zero)) * (0.5 * rules.rate))
    wide.exponent = wide.mass = wide.square_mass = 0.0
    weighted, strip = column_at(job, job.columns, WEIGHT_COLUMN).kind > 0, 0
    for start in range(0, count, STRIP):
        at = min(start, count - STRIP)  # the last strip overlaps the one before
        index, columns = first + at * step, tile + (strip + COLUMN_STRIPS)
        strip_rows = spaced(index, step, row.zero)
        squares = _centre(job, strip_rows, index, reference, columns, wide)
        if weighted:
            row.weight = load_cell(job, WEIGHT_COLUMN, strip_rows, row.zero)[0]
            ordinary = is_ordinary(squares, row.weight, rules.x_limit)
        else:
            row.weight, ordinary = 1.0, is_ordinary(squares, 1.0, rules.x_limit)
        ordinary = ordinary and at == start and not rules.least_decay
        if not (ordinary or _inspect_strip(rules, job, strip_rows, start - at, state, row)):
            return False
        root = row.zero + 1.0
        if ordinary and not weighted:
            state.tally.count += STRIP
        else:
            _count_weights(state, wide, row.weight)
            root = sqrt(row.weight)
        if rules.windowed:
            continue
        if rules.decays:
            row.position = index + lane_numbers(row.zero) * step
            root *= _root_decay(rules, job, strip_rows, reference, wide, strip)
        tile[strip] = root
        for j in range(rules.m if rules.decays or weighted or not ordinary else 0):
            columns[j * COLUMN_STRIPS] = where(root > 0.0, columns[j * COLUMN_STRIPS] * root, 0.0)
        _whiten_strip(reference.factor, dense, columns)
        strip += 1
        if strip == TILE_STRIPS or start + STRIP >= count:
            _add_tile(rules, scratch, wide, strip)
            strip = 0
    if state.weighted:
        state.log_weight = lane_sum(log(wide.fraction) + _LOG_TWO * wide.exponent)
    if rules.decays:
        state.tally.mass, state.tally.square_mass = lane_sum(wide.mass), lane_sum(wide.square_mass)
    return True
