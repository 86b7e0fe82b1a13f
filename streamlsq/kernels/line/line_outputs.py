"""Write the results that a job asks for, from a block's sheet."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, fma
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.neighbours import store_rows
from streamlsq.kernels.algebra.line_sums import Reference
from streamlsq.kernels.line.sheet import (
    AFTER,
    BEFORE,
    COUNTS,
    ENTERING,
    LINE_LANES,
    OWN_DX,
    cells_of,
    vectors_of,
)


@part()
def _fit_at(sheet: Span, column: int, shift: int, at: int, is_counted: bool) -> tuple[Real, Real]:
    """r at dx = 0, and the slope less b, `shift` rows on. The slope is NaN while unready."""
    level = in_lanes(cells_of(sheet, column, shift), LINE_LANES)[at]
    turn = in_lanes(cells_of(sheet, column + 1, shift), LINE_LANES)[at]
    if is_counted:
        turn += in_lanes(cells_of(sheet, column + 2, shift), LINE_LANES)[at]
    return level, turn


@part()
def _rise_at(fit: tuple[Real, Real], dx: Real) -> Real:
    return (fit[0] + fit[1] * dx) + 0.0 * dx  # an infinite x is a missing one


@part()
def _value_at(line: Reference, fit: tuple[Real, Real], dx: Real) -> Real:
    return line[2] + (line[3] + (line[4] * dx + _rise_at(fit, dx)))


@part()
def _put_rows(job: Record, address: int, index: int, values: Real) -> None:
    if address:
        store_rows(address, job.rows, index, values)


@part(inline=False)
def emit_line(
    rules: Record,
    job: Record,
    line: Reference,
    rows: tuple[int, int],
    sheet: Span,
    clean: int,
    is_counted: bool,
) -> None:
    (first, vectors), slopes = rows, job.slope | job.coef
    own = ENTERING + 1 if clean else OWN_DX
    for at in range(vectors if slopes else 0):
        slope = line[4] + _fit_at(sheet, AFTER, 0, at, is_counted)[1]
        store_rows(slopes, job.rows, first + at * LINE_LANES, slope)
    for at in range(vectors if job.params | job.intercept else 0):
        level, turn = _fit_at(sheet, AFTER, 0, at, is_counted)
        slope, index = line[4] + turn, first + at * LINE_LANES
        intercept = fma(-slope, line[0], line[2]) + ((line[3] + level) - slope * line[1])
        _put_rows(job, job.intercept, index, intercept)
        if job.params:
            store_rows(job.params, job.rows, index, intercept, slope)
    for at in range(vectors if job.fitted | job.n else 0):
        fit, index = _fit_at(sheet, AFTER, 0, at, is_counted), first + at * LINE_LANES
        _put_rows(job, job.fitted, index, _value_at(line, fit, vectors_of(sheet, own)[at]))
        _put_rows(job, job.n, index, vectors_of(sheet, COUNTS)[at])
    cells_of(sheet, AFTER, -1)[0] = cells_of(sheet, AFTER + 1, -1)[0] = 0.0  # the reference itself
    column, shift = (BEFORE, 0) if rules.span_is_time else (AFTER, -1)
    for at in range(vectors if job.before else 0):
        fit, index = _fit_at(sheet, column, shift, at, is_counted), first + at * LINE_LANES
        dx = vectors_of(sheet, own)[at]
        error = vectors_of(sheet, own + 1)[at] - _rise_at(fit, dx)
        _put_rows(job, job.forecast, index, _value_at(line, fit, dx))
        _put_rows(job, job.error, index, error + 0.0 * error)
