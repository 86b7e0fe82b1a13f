"""The fit after each of a block's rows, from running sums."""

from typing import TypeAlias

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, lane_numbers, lane_sum, larger, where
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.neighbours import largest_lane, running_on, zeros_in_lanes
from streamlsq.jit.strided import prefetch_address
from streamlsq.kernels.algebra.arithmetic import NAN
from streamlsq.kernels.algebra.line_sums import (
    MOST_CANCELLED,
    NO_SUMS,
    Reference,
    Sums,
    keeps_rss,
    minus,
    plus,
    reference_of,
    solve_sums,
    sums_of_factor,
)
from streamlsq.kernels.line.leaving import leaving_at
from streamlsq.kernels.line.sheet import (
    AFTER,
    BEFORE,
    COUNTS,
    ENTERING,
    LINE_LANES,
    cells_of,
    in_every_lane,
    summed_over_lanes,
    sums_at_vector,
    vectors_of,
)
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, column_at
from streamlsq.kernels.stages.silence import counted_rows

Peaks: TypeAlias = tuple[Real, Real, Real]  # the greatest Σw, Σw·dx² and Σw·r²


@part()
def _write_fits(
    job: Record,
    line: Reference,
    unit: float,
    sums: Sums,
    peaks: Peaks,
    sheet: Span,
    column: int,
    at: int,
) -> Mask:
    """Returns whether a window's sums are still near their peaks."""
    turn, spread, rss = solve_sums(sums, unit)
    vectors_of(sheet, column + 1)[at] = turn
    if job.params | job.intercept | job.fitted | job.before:
        vectors_of(sheet, column)[at] = (sums[2] - turn * sums[1]) / sums[0]
    share = sums[0] * unit
    is_sound = (sums[0] * MOST_CANCELLED > peaks[0]) & (spread * MOST_CANCELLED > peaks[1] * share)
    return is_sound & keeps_rss(line, spread, rss, peaks[2] * share)


@part()
def _prefetch_row(job: Record, index: int) -> None:
    for j in range(2):
        column = column_at(job, job.columns, FIRST_FEATURE_COLUMN + j)
        prefetch_address(column.address + index * column.stride)


@part()
def _run_sums(
    rules: Record,
    job: Record,
    state: Record,
    rows: tuple[int, int],
    sheet: Span,
    is_even: bool,
    is_guarded: bool,
) -> tuple[Sums, Peaks, float]:
    """Write each row's fit. `is_even` says that Σw grows by 1 a row or, in a window, stays.

    Guarded, it returns the change in the sums, their peaks, and how many observations left,
    which is NaN if any row's sums cancelled too far.
    """
    (first, vectors), factor, zero = rows, state.tally.factor, zeros_in_lanes(LINE_LANES)
    left, is_sound, change = zero, zero == 0.0, in_every_lane(NO_SUMS)
    line, unit = reference_of(factor), 1.0 / factor.weight
    w, x, r, xx, xr, rr = in_every_lane(sums_of_factor(line, factor))
    peaks, pace = (zero, zero, zero), 0.0 if rules.windowed else float(LINE_LANES)
    if rules.windowed:
        window = state.window
        peaks = zero + window.peak_weight, zero + window.peaks[0], zero + window.peaks[1]
    elif is_even:
        w += lane_numbers(zero) + (1.0 - pace)
    for at in range(vectors):
        _prefetch_row(job, first + (vectors + at) * LINE_LANES)
        entering = terms = sums_at_vector(sheet, ENTERING, at)
        if rules.windowed:
            leaving, departures = leaving_at(rules, sheet, at)
            terms, left = minus(entering, leaving), left + departures
            change, rr = plus(change, terms), running_on(rr, terms[5])
        w = w + pace if is_even else running_on(w, terms[0])
        x, r = running_on(x, terms[1]), running_on(r, terms[2])
        xx, xr = running_on(xx, terms[3]), running_on(xr, terms[4])
        sums, peaks = (
            (w, x, r, xx, xr, rr),
            (larger(w, peaks[0]), larger(xx, peaks[1]), larger(rr, peaks[2])),
        )
        is_sound &= _write_fits(job, line, unit, sums, peaks, sheet, AFTER, at)
        if rules.windowed and rules.span_is_time and job.before:  # rows leave before the forecast
            is_sound &= _write_fits(
                job, line, unit, minus(sums, entering), peaks, sheet, BEFORE, at
            )
    if not is_guarded:
        return NO_SUMS, (0.0, 0.0, 0.0), 0.0
    greatest = largest_lane(peaks[0]), largest_lane(peaks[1]), largest_lane(peaks[2])
    return summed_over_lanes(change), greatest, NAN if anywhere(~is_sound) else lane_sum(left)


@part(inline=False)
def run_along(
    rules: Record, job: Record, state: Record, rows: tuple[int, int], sheet: Span, is_even: bool
) -> None:
    """For rows whose sums are known not to cancel."""
    _run_sums(rules, job, state, rows, sheet, is_even, False)


def _never_guarded(
    rules: Record, job: Record, state: Record, rows: tuple[int, int], sheet: Span, is_even: bool
) -> tuple[Sums, Peaks, float]:
    return NO_SUMS, (0.0, 0.0, 0.0), NAN


@part(when=lambda spec: spec.windowed, otherwise=_never_guarded, inline=False)
def run_guarded(
    rules: Record, job: Record, state: Record, rows: tuple[int, int], sheet: Span, is_even: bool
) -> tuple[Sums, Peaks, float]:
    return _run_sums(rules, job, state, rows, sheet, is_even, True)


@part()
def _unready(rules: Record, count: Real, position: Real) -> Real:
    return where((count >= rules.min_samples) & (position >= rules.min_position), 0.0, NAN)


@part(inline=False)
def count_along(rules: Record, state: Record, sheet: Span, vectors: int) -> None:
    """Write each row's count of observations, and whether its fit is ready."""
    zero = zeros_in_lanes(LINE_LANES)
    counts, positions = zero + state.tally.count, state.position + 1.0 + lane_numbers(zero)
    stale = state.tally.count - counted_rows(state)
    cells_of(sheet, AFTER + 2, -1)[0] = _unready(rules, counted_rows(state), state.position)
    for at in range(vectors):
        change = arrivals = where(vectors_of(sheet, ENTERING)[at] > 0.0, 1.0, zero)
        if rules.windowed:
            change -= leaving_at(rules, sheet, at)[1]
        vectors_of(sheet, COUNTS)[at] = counts = running_on(counts, change)
        vectors_of(sheet, AFTER + 2)[at] = _unready(rules, counts - stale, positions)
        vectors_of(sheet, BEFORE + 2)[at] = _unready(rules, counts - arrivals, positions)
        positions += LINE_LANES
