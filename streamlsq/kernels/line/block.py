"""One block of a line's rows."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import (
    Real,
    lane_numbers,
    lane_sum,
    larger,
    where,
)
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.neighbours import zeros_in_lanes
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import NAN, copy, elapsed, halve
from streamlsq.kernels.algebra.factor import scale_weights
from streamlsq.kernels.algebra.line_sums import (
    LEAST_LINE_SUM,
    MOST_CANCELLED,
    NO_SUMS,
    Sums,
    keeps_rss,
    minus,
    plus,
    reference_of,
    settle,
    solve_sums,
    sums_of_factor,
    sums_of_row,
)
from streamlsq.kernels.algebra.rank import might_fail
from streamlsq.kernels.algebra.tally import stamp_of
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.batch.observations import greatest_x
from streamlsq.kernels.batch.order import pass_punctual
from streamlsq.kernels.line.entering import (
    Census,
    has_weights,
    load_newest,
    log_of_weights,
)
from streamlsq.kernels.line.line_outputs import emit_line
from streamlsq.kernels.line.running import Peaks, count_along, run_along, run_guarded
from streamlsq.kernels.line.sheet import (
    ENTERING,
    LEAVING,
    LINE_LANES,
    in_every_lane,
    summed_over_lanes,
    total_of,
    vectors_of,
)
from streamlsq.kernels.stages.clock import Instant
from streamlsq.kernels.stages.silence import counted_rows, watches_silence
from streamlsq.kernels.step import later_x

_STEADY = 8.0  # at worst, the peaks over the sums of the rows that stay
_STEEPEST_DECAY = 2.0**16  # over a block
_SECOND_CANCELLED = 1e4  # the second factor decides no coefficient


@part(inline=False)
def _stays_identified(
    rules: Record, tally: Record, before: Record, after: Record, least: float, work: Record
) -> bool:
    """Whether x passes the test of rank at every row between two factors, its pivot being
    never under `least`."""
    worst = work.factor
    worst.weight = MOST_CANCELLED * max(before.weight, after.weight)
    worst.high[0], worst.pivots[0] = max(abs(before.high[0]), abs(after.high[0])), least
    return bool(least > LEAST_LINE_SUM and not might_fail(rules, tally, worst, work))


@part()
def _growth(rules: Record, tally: Record, stamp: Instant) -> Real:
    age = elapsed((tally.stamp, tally.stamp_low), stamp) * rules.rate
    return halve(-where(age < 500.0, age, 500.0))


def _ageless(
    rules: Record, job: Record, state: Record, rows: tuple[int, int], sheet: Span, work: Record
) -> float:
    return 1.0


@part(when=lambda spec: spec.decays, otherwise=_ageless, inline=False)
def _weigh_by_age(
    rules: Record, job: Record, state: Record, rows: tuple[int, int], sheet: Span, work: Record
) -> float:
    """Rather than the sums decaying, later rows weigh more. This sets what `work.spare` has of
    decay, against the observation in `work.row`, and returns the tally's decay by then: or NaN
    where that is too steep, or digits would go."""
    (first, vectors), tally, zero = rows, state.tally, zeros_in_lanes(LINE_LANES)
    new, line, weights = work.spare, reference_of(tally.factor), vectors_of(sheet, ENTERING)
    growth = _growth(rules, tally, (state.position + 1.0 + lane_numbers(zero), zero))
    pace, second, mass, square_mass = (
        halve(-LINE_LANES * min(rules.rate, 32.0)),
        in_every_lane(NO_SUMS),
        zero,
        zero,
    )
    for at in range(vectors):
        if rules.rate_is_time:
            growth = _growth(
                rules, tally, load_time(job, spaced(first + at * LINE_LANES, 1, zero), zero)
            )
        counted = where(weights[at] > 0.0, growth, 0.0)
        mass, square_mass = mass + counted, square_mass + counted * counted
        weights[at] = weight = weights[at] * growth
        dx, r = vectors_of(sheet, ENTERING + 1)[at], vectors_of(sheet, ENTERING + 2)[at]
        second, growth = plus(second, sums_of_row(weight * growth, dx, r)), growth * pace
    new.stamp, new.stamp_low = stamp_of(rules, work.row)
    decay = halve(elapsed((tally.stamp, tally.stamp_low), (new.stamp, new.stamp_low)) * rules.rate)
    sums = plus(summed_over_lanes(second), sums_of_factor(line, tally.second))
    settle(line, sums, 0.0, new.second)
    if watches_silence(rules) and decay <= halve(rules.long_silence):
        return NAN
    if not (decay * _STEEPEST_DECAY >= 1.0 and new.second.pivots[0] * _SECOND_CANCELLED > sums[3]):
        return NAN
    if not _stays_identified(rules, tally, tally.second, new.second, tally.second.pivots[0], work):
        return NAN
    scale_weights(new.second, decay * decay)
    new.mass = (tally.mass + lane_sum(mass)) * decay
    new.square_mass = (tally.square_mass + lane_sum(square_mass)) * (decay * decay)
    return float(decay)


@part()
def _steady_change(
    rules: Record, state: Record, entering: Sums, sheet: Span, vectors: int
) -> tuple[Sums, Peaks, float]:
    """As `run_guarded` returns, where the rows that stay throughout leave nothing to guard."""
    if not rules.windowed or rules.span_is_time:
        return NO_SUMS, (0.0, 0.0, 0.0), NAN
    factor, window, line = state.tally.factor, state.window, reference_of(state.tally.factor)
    start, (leaving, left) = sums_of_factor(line, factor), total_of(sheet, LEAVING, vectors)
    most, staying = plus(start, entering), minus(start, leaving)
    peaks = (
        max(most[0], window.peak_weight),
        max(most[3], window.peaks[0]),
        max(most[5], window.peaks[1]),
    )
    _, spread, rss = solve_sums(staying, 1.0 / staying[0])
    is_steady = staying[0] * _STEADY > peaks[0] and spread * _STEADY > peaks[1]
    is_steady = is_steady and keeps_rss(line, spread, rss * (_STEADY / MOST_CANCELLED), peaks[2])
    return minus(entering, leaving), peaks, left if is_steady else NAN


@part(inline=False)
def feed_line_block(
    rules: Record,
    job: Record,
    state: Record,
    rows: tuple[int, int],
    sheet: Span,
    census: Census,
    is_even: bool,
    work: Record,
) -> float:
    """Emit the results of the block on the sheet, and add it to the state but for the ring.

    Returns how far its sums cancelled. If that is too far, the state is as it was. Without
    a window, what becomes of the state does not depend on which results are wanted.
    """
    (first, vectors), (observed, skipped, largest, clean) = rows, census
    tally, new, stop = state.tally, work.spare, first + vectors * LINE_LANES
    line, log_weight = (
        reference_of(tally.factor),
        log_of_weights(sheet, vectors) if has_weights(job) else NAN,
    )
    decay, peaks, left, least = 1.0, (0.0, 0.0, 0.0), 0.0, tally.factor.pivots[0]
    if observed:
        load_newest(rules, job, state, first, stop, work.row)
        decay = _weigh_by_age(rules, job, state, rows, sheet, work)
    elif rules.decays:
        second = tally.second
        if not _stays_identified(rules, tally, second, second, second.pivots[0], work):
            return math.inf
    change, is_run = total_of(sheet, ENTERING, vectors)[0], False
    if rules.windowed:
        change, peaks, left = _steady_change(rules, state, change, sheet, vectors)
        is_run = left * 0.0 != 0.0
        if is_run:
            change, peaks, left = run_guarded(rules, job, state, rows, sheet, is_even)
        least = state.window.peaks[0] / MOST_CANCELLED
    sums = plus(sums_of_factor(line, tally.factor), change)
    loss = settle(line, sums, largest, new.factor)
    if not rules.windowed:  # no row's sums are over the last's, nor its pivot under the first's
        loss = larger(sums[3] / least, loss)
    if not (
        loss + 0.0 * (left + decay) <= MOST_CANCELLED
        and _stays_identified(rules, tally, tally.factor, new.factor, least, work)
    ):
        return math.inf

    if job.before or job.after:
        if not is_run:
            run_along(rules, job, state, rows, sheet, is_even)
        # A line of full rank has two rows.
        fewest = max(counted_rows(state) - (0.0 if is_even else left), 0.0 if rules.decays else 2.0)
        is_counted = job.n != 0 or fewest < rules.min_samples or state.position < rules.min_position
        if is_counted:
            count_along(rules, state, sheet, vectors)
        emit_line(rules, job, line, rows, sheet, clean, is_counted)
    if observed:
        newest = work.row.high[0]
        if rules.keeps_greatest_x:
            newest = greatest_x(rules, job, first, stop, work.row)
        state.latest_x = later_x(rules, state, newest)
    if observed or left:
        new.count = tally.count + (observed - left)
        scale_weights(new.factor, decay)
        copy(tally.values, new.values)
    if rules.windowed:
        window = state.window
        window.peak_weight, window.peaks[0], window.peaks[1] = peaks
        window.withdrawn += left
    if log_weight * 0.0 == 0.0:
        state.weighted, state.log_weight = 1.0, state.log_weight + log_weight
    state.position, state.skipped = state.position + (stop - first), state.skipped + skipped
    if rules.timed:
        pass_punctual(rules, job, first, stop, state)
    return float(loss)
