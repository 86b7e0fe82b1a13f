"""One block of a line's rows."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import (
    Mask,
    Real,
    anywhere,
    lane_numbers,
    lane_sum,
    larger,
    magnitude,
    where,
)
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.neighbours import largest_lane, one_row_back, running_on, zeros_in_lanes
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import NAN, copy, elapsed, halve
from streamlsq.kernels.algebra.factor import scale_weights
from streamlsq.kernels.algebra.line_sums import (
    LEAST_LINE_SUM,
    MOST_CANCELLED,
    Reference,
    Sums,
    keeps_rss,
    minus,
    plus,
    reference_of,
    settle,
    solve_sums,
    sums_of_factor,
)
from streamlsq.kernels.algebra.rank import might_fail
from streamlsq.kernels.algebra.tally import stamp_of
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.batch.weight_product import log_of_product, multiply_weights
from streamlsq.kernels.line.entering import (
    LINE_LANES,
    has_weights,
    load_newest,
    load_points,
    sums_of_points,
)
from streamlsq.kernels.line.leaving import across_lanes, leaving_sums
from streamlsq.kernels.line.results import Departure, emit_line_forecasts, emit_lines

_STEEPEST_DECAY = 2.0**16  # over a block
_SECOND_CANCELLED = 1e4  # the second factor decides no coefficient


@part()
def _spread_out(sums: Sums, zero: Real) -> Sums:
    return plus(sums, (zero, zero, zero, zero, zero, zero))


@part()
def _run_on(sums: Sums, terms: Sums) -> Sums:
    w, x, r = (
        running_on(sums[0], terms[0]),
        running_on(sums[1], terms[1]),
        running_on(sums[2], terms[2]),
    )
    xx, xr = running_on(sums[3], terms[3]), running_on(sums[4], terms[4])
    return w, x, r, xx, xr, running_on(sums[5], terms[5])


@part()
def _departure(
    rules: Record, line: Reference, sums: Sums, peaks: tuple[Real, Real, Real], unready: Real
) -> tuple[Departure, Mask]:
    """Each row's fit, and whether its sums are still near their peaks of weight, dx² and r²."""
    mean_dx, mean_r, turn, spread, rss = solve_sums(sums)
    is_sound = spread * MOST_CANCELLED > peaks[1]
    if rules.windowed:
        is_sound &= (sums[0] * MOST_CANCELLED > peaks[0]) & keeps_rss(line, spread, rss, peaks[2])
    return (mean_r - turn * mean_dx, turn, unready), is_sound


@part()
def _unready(rules: Record, count: Real, position: Real) -> Real:
    return where((count >= rules.min_samples) & (position >= rules.min_position), 0.0, NAN)


def _ageless(rules: Record, job: Record, state: Record, index: int, offset: int) -> float:
    return 1.0


@part(when=lambda spec: spec.decays, otherwise=_ageless)
def _growth(rules: Record, job: Record, state: Record, index: int, offset: int) -> Real:
    """Rather than the sums decaying, later rows weigh more: by this, against the tally's stamp."""
    tally, zero = state.tally, zeros_in_lanes(LINE_LANES)
    stamp = (state.position + (offset + 1) + lane_numbers(zero), zero)
    if rules.rate_is_time:
        stamp = load_time(job, spaced(index, 1, zero), zero)
    age = elapsed((tally.stamp, tally.stamp_low), stamp) * rules.rate
    return halve(-where(age < 500.0, age, 500.0))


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


def _no_second(
    rules: Record, tally: Record, sums: Sums, masses: tuple[float, float], work: Record
) -> bool:
    return True


@part(when=lambda spec: spec.decays, otherwise=_no_second)
def _settle_decay(
    rules: Record, tally: Record, sums: Sums, masses: tuple[float, float], work: Record
) -> bool:
    """Finish `work.spare`, whose weights are to be relative to the observation in `work.row`."""
    new, line, second = work.spare, reference_of(tally.factor), tally.second
    new.stamp, new.stamp_low = stamp_of(rules, work.row)
    decay = halve(elapsed((tally.stamp, tally.stamp_low), (new.stamp, new.stamp_low)) * rules.rate)
    sums = plus(sums, sums_of_factor(line, second))
    settle(line, sums, 0.0, new.second)
    if not (decay * _STEEPEST_DECAY >= 1.0 and new.second.pivots[0] * _SECOND_CANCELLED > sums[3]):
        return False
    if not _stays_identified(rules, tally, second, new.second, second.pivots[0], work):
        return False
    scale_weights(new.factor, decay)
    scale_weights(new.second, decay * decay)
    new.mass = (tally.mass + masses[0]) * decay
    new.square_mass = (tally.square_mass + masses[1]) * (decay * decay)
    return True


@part()
def _peaks_of(rules: Record, state: Record) -> tuple[float, float, float]:
    factor = state.tally.factor
    if rules.windowed:
        return state.window.peak_weight, state.window.peaks[0], state.window.peaks[1]
    return factor.weight, factor.pivots[0], factor.pivots[1]


@part(inline=False)
def feed_line_block(
    rules: Record, job: Record, state: Record, first: int, stop: int, gathered: Span, work: Record
) -> float:
    """Emit a block's results, and add it to the state but for the ring.

    Returns how far its sums cancelled. If that is too far, the state is as it was.
    """
    tally, zero = state.tally, zeros_in_lanes(LINE_LANES)
    line, nothing = reference_of(tally.factor), _spread_out((0.0, 0.0, 0.0, 0.0, 0.0, 0.0), zero)
    start, old_peaks = sums_of_factor(line, tally.factor), _peaks_of(rules, state)
    running, sums, second = _spread_out(start, zero), nothing, nothing
    peaks = (zero + old_peaks[0], zero + old_peaks[1], zero + old_peaks[2])
    entered = left = skipped = largest = mass = square_mass = exponent = zero
    fraction, is_sound, is_weighted, counts = (
        zero + 1.0,
        zero == 0.0,
        zero != 0.0,
        zero + tally.count,
    )
    position, weighs, runs = (
        state.position,
        has_weights(job),
        rules.windowed or job.before or job.after,
    )
    # A line of full rank has two rows.
    needs_counts = job.n or rules.min_samples > 2.0 or position < rules.min_position
    latest = (zero, zero, _unready(rules, counts, zero + position))
    growth, pace = _growth(rules, job, state, first, 0), halve(-LINE_LANES * min(rules.rate, 32.0))
    for offset in range(0, stop - first, LINE_LANES):
        index = first + offset
        weight, dx, r, missing, is_odd = load_points(rules, job, line, spaced(index, 1, zero), zero)
        is_sound &= ~is_odd
        arrivals = where(weight > 0.0, 1.0, zero)
        entered, skipped = entered + arrivals, skipped + where(missing, 1.0, zero)
        largest = larger(magnitude(r), largest)
        if weighs:
            is_weighted |= (weight > 0.0) & (weight != 1.0)
            fraction, exponent = multiply_weights(fraction, exponent, weight)
        if rules.decays:
            if rules.rate_is_time:
                growth = _growth(rules, job, state, index, offset)
            weight *= growth
            second = plus(second, sums_of_points(weight * growth, dx, r))
            mass, square_mass = mass + arrivals * growth, square_mass + arrivals * growth * growth
            growth *= pace
        entering = terms = sums_of_points(weight, dx, r)
        change = arrivals
        if rules.windowed:
            leaving, departures = leaving_sums(rules, job, line, gathered, first, offset)
            terms, left, change = minus(entering, leaving), left + departures, change - departures
        sums = plus(sums, terms)
        if not runs:
            continue
        running = _run_on(running, terms)
        peaks = (
            larger(running[0], peaks[0]),
            larger(running[3], peaks[1]),
            larger(running[5], peaks[2]),
        )
        unready, positions = zero, position + (offset + 1) + lane_numbers(zero)
        if needs_counts:
            counts = running_on(counts, change)
            unready = _unready(rules, counts, positions)
        fit, holds = _departure(rules, line, running, peaks, unready)
        is_sound &= holds
        if job.before:
            back = one_row_back(latest[0], fit[0]), one_row_back(latest[1], fit[1])
            earlier = back[0], back[1], one_row_back(latest[2], fit[2])
            if rules.windowed and rules.span_is_time:  # rows leave before the forecast is made
                unready = _unready(rules, counts - arrivals, positions) if needs_counts else zero
                earlier, holds = _departure(rules, line, minus(running, entering), peaks, unready)
                is_sound &= holds
            emit_line_forecasts(job, index, line, earlier, dx, r)
            latest = fit
        if job.after:
            emit_lines(job, index, line, fit, dx, counts)

    new = work.spare
    loss = settle(line, plus(start, across_lanes(sums)), largest_lane(largest), new.factor)
    least = old_peaks[1] / MOST_CANCELLED
    if anywhere(~is_sound) or not loss <= MOST_CANCELLED:
        return math.inf
    if not _stays_identified(rules, tally, tally.factor, new.factor, least, work):
        return math.inf
    new.count = tally.count + (lane_sum(entered) - lane_sum(left))
    if load_newest(rules, job, state, first, stop, work.row):
        masses = lane_sum(mass), lane_sum(square_mass)
        if not _settle_decay(rules, tally, across_lanes(second), masses, work):
            return math.inf
        state.latest_x = work.row.high[0]
    if rules.windowed or new.count > tally.count:
        copy(tally.values, new.values)
    if rules.windowed:
        window = state.window
        window.peak_weight, window.withdrawn = (
            largest_lane(peaks[0]),
            window.withdrawn + lane_sum(left),
        )
        window.peaks[0], window.peaks[1] = largest_lane(peaks[1]), largest_lane(peaks[2])
    if anywhere(is_weighted):
        state.weighted = 1.0
        state.log_weight += log_of_product(fraction, exponent)
    state.position, state.skipped = position + (stop - first), state.skipped + lane_sum(skipped)
    if rules.timed:
        state.clock, state.clock_low = load_time(job, stop - 1, 0.0)
    return float(loss)
