"""Copy rows of any type and stride to a tile, as deviations from a reference.

`rows` are (first, how many, step), and `strips` are (first, how many) of those. The last strip
of the rows overlaps the one before.
"""

from typing import Any, TypeAlias

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, lane_numbers
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.strided import load_float64, load_four_float64, prefetch_address, spaced
from streamlsq.kernels.algebra.polynomial import terms_of
from streamlsq.kernels.batch.gram import COLUMN_STRIPS, STRIP, TILE_STRIPS
from streamlsq.kernels.batch.loads import load_cell, load_columns
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, FLOAT64, WEIGHT_COLUMN, column_at
from streamlsq.kernels.stages.admission import is_ordinary

Rows: TypeAlias = tuple[int, int, int]
Strips: TypeAlias = tuple[int, int]

BYTES_AHEAD = 2048


@part()
def strip_start(rows: Rows, strip: int) -> int:
    return rows[0] + min(strip * STRIP, rows[1] - STRIP) * rows[2]


@part()
def deviation_from(factor: Record, j: int, value: Real) -> Real:
    return (value - factor.high[j]) - factor.low[j]


@part(inline=False)
def _stage_column(
    job: Record, index: int, rows: Rows, strips: Strips, level: tuple[float, float], target: Span
) -> None:
    column = column_at(job, job.columns, index)
    address, stride, zero = column.address, column.stride, lane_numbers(target[0]) * 0.0
    for strip in range(strips[1]):
        at = strip_start(rows, strips[0] + strip)
        prefetch_address(address + at * stride + BYTES_AHEAD)
        prefetch_address(address + (at + STRIP // 2) * stride + 2 * BYTES_AHEAD)
        high, low = load_cell(job, index, spaced(at, rows[2], target), zero)
        target[strip] = (high - level[0]) + (low - level[1])


@part(when=lambda spec: not 0 < spec.width <= 4)
def _stage_side_by_side(
    job: Record, rows: Rows, strips: Strips, factor: Record, tile: Span
) -> None:
    """The features, four at a time. The last four overlap those before."""
    column, features = column_at(job, job.columns, FIRST_FEATURE_COLUMN), job.features
    address, stride = column.address, column.stride
    for strip in range(strips[1]):
        at, target = strip_start(rows, strips[0] + strip), tile + (COLUMN_STRIPS + strip)
        for group in range(0, features, 4):
            j = min(group, features - 4)
            four = load_four_float64(address + 8 * j, stride, job.rows, spaced(at, rows[2], tile))
            target[j * COLUMN_STRIPS] = deviation_from(factor, j, four[0])
            target[(j + 1) * COLUMN_STRIPS] = deviation_from(factor, j + 1, four[1])
            target[(j + 2) * COLUMN_STRIPS] = deviation_from(factor, j + 2, four[2])
            target[(j + 3) * COLUMN_STRIPS] = deviation_from(factor, j + 3, four[3])


@part()
def _lie_side_by_side(job: Record) -> bool:
    first, alike = column_at(job, job.columns, FIRST_FEATURE_COLUMN), job.features >= 4
    for j in range(job.features):
        column = column_at(job, job.columns, FIRST_FEATURE_COLUMN + j)
        alike &= (column.kind == FLOAT64) & (column.stride == first.stride)
        alike &= column.address == first.address + 8 * j
    return bool(alike)


def _stage_powers(
    rules: Record,
    job: Record,
    rows: Rows,
    strips: Strips,
    reference: Record,
    tile: Span,
    wide: Record,
) -> bool:
    factor, row, ordinary = reference.factor, wide.row, True
    for strip in range(strips[1]):
        load_columns(job, spaced(strip_start(rows, strips[0] + strip), rows[2], tile), row, 2)
        high, low = terms_of(rules, reference, row, wide)
        for j in range(reference.m):
            deviation = (high[j] - factor.high[j]) + (low[j] - factor.low[j])
            tile[(j + 1) * COLUMN_STRIPS + strip] = deviation
        squares = row.high[0] * row.high[0] + row.high[1] * row.high[1]
        ordinary &= is_ordinary(squares, 1.0, rules.x_limit)
    return ordinary


@part(when=lambda spec: not spec.polynomial, otherwise=_stage_powers)
def _stage_terms(
    rules: Record,
    job: Record,
    rows: Rows,
    strips: Strips,
    reference: Record,
    tile: Span,
    wide: Record,
) -> bool:
    factor, staged = reference.factor, 0
    if _lie_side_by_side(job):
        _stage_side_by_side(job, rows, strips, factor, tile)
        staged = job.features
    for j in range(staged, rules.m):
        level, target = (factor.high[j], factor.low[j]), tile + (j + 1) * COLUMN_STRIPS
        _stage_column(job, FIRST_FEATURE_COLUMN + j, rows, strips, level, target)
    return True


@part()
def stage_tile(
    rules: Record,
    job: Record,
    rows: Rows,
    strips: Strips,
    reference: Record,
    tile: Span,
    wide: Record,
) -> bool:
    """Column 0 gets the weights, if any. False if it meets what deviations would not show."""
    if column_at(job, job.columns, WEIGHT_COLUMN).kind:
        _stage_column(job, WEIGHT_COLUMN, rows, strips, (0.0, 0.0), tile)
    return _stage_terms(rules, job, rows, strips, reference, tile, wide)


@part()
def next_tile(job: Record, rows: Rows, strips: Strips) -> tuple[int, int]:
    """The address and size of the next rows' features, if they fill a stretch of memory."""
    column = column_at(job, job.columns, FIRST_FEATURE_COLUMN)
    is_dense = rows[2] == 1 and 0 < column.stride <= 16 * job.features
    address = column.address + (rows[0] + (strips[0] + strips[1]) * STRIP) * column.stride
    return address, TILE_STRIPS * STRIP * column.stride if is_dense else 0


@part()
def _is_adjacent_doubles(job: Record, index: int) -> bool:
    column = column_at(job, job.columns, index)
    return bool((column.kind == 0) | ((column.kind == FLOAT64) & (column.stride == 8)))


def _never_in_place(job: Record, rows: Rows) -> bool:
    return False


@part(when=lambda spec: spec.width > 0 and not spec.polynomial, otherwise=_never_in_place)
def reads_in_place(job: Record, rows: Rows) -> bool:
    """Whether `load_in_place` will do instead."""
    suits = _is_adjacent_doubles(job, WEIGHT_COLUMN) & (rows[2] == 1)
    for j in range(job.m):
        suits &= _is_adjacent_doubles(job, FIRST_FEATURE_COLUMN + j)
    return suits


@part()
def load_in_place(job: Record, index: int, at: int, like: Any) -> Real:
    address = column_at(job, job.columns, index).address
    prefetch_address(address + 8 * at + BYTES_AHEAD)
    return load_float64(address, 8, job.rows, spaced(at, 1, like))
