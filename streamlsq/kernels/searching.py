"""Where a fit in a single x, or an edge of its band, first reaches a level."""

import math

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import is_nan, sqrt
from streamlsq.jit.layout import COUNT, REAL, Layout
from streamlsq.jit.memory import Record, Span, viewer
from streamlsq.jit.neighbours import on_stack
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import INFINITY, NAN, fill, sine_and_cosine
from streamlsq.kernels.algebra.forecast import forecast_ahead, unknown_there
from streamlsq.kernels.algebra.inference import forecast_deviation
from streamlsq.kernels.algebra.polynomial import degree_of
from streamlsq.kernels.state import state_at
from streamlsq.kernels.step import open_table, solve_and_assess

# A search goes from `start` in a `direction`, and ends once sign·(fit - level) + margin·deviation
# is no longer negative. Offsets are distances along it.
_AIM = Layout(
    "aim",
    start=REAL,
    start_low=REAL,
    direction=REAL,
    level=REAL,
    sign=REAL,
    margin=REAL,
    weight=REAL,  # of the row that the deviation is for
    spacing=REAL,  # of x, by which the newest residual fades; or NaN to leave it out
    scale=REAL,  # the spread of x
    peak=REAL,  # the most that the cycles add
    is_envelope=COUNT,  # whether they are taken at that
)
_aim_at = viewer(_AIM)
_AIM_SIZE = len(_AIM.kinds)

REACHED, APPROACHING, NEVER, UNKNOWN = range(4)

_FARTHEST_LINE, _FARTHEST_CURVE = 1e12, 1e6  # spreads of x; beyond, rounding would decide
_CLOSE = 2.0**-46
_SAMPLES = 8  # of the shortest cycle
_PEAK_SAMPLES = 16
_LEAST_SEEN = 0.01  # so that its standard error is at most ten times the noise
_MOST_SAMPLES = 2**20


@part(inline=False)
def _excess(rules: Record, state: Record, aim: Record, offset: float, work: Record) -> float:
    row = work.row
    row.high[0], row.low[0] = aim.start, aim.start_low + aim.direction * offset
    row.high[1], row.low[1], row.weight, lag = aim.level, 0.0, aim.weight, INFINITY
    if rules.ar1 and aim.spacing > 0.0:
        lag = max(((aim.start - state.last.high[0]) + row.low[0]) / aim.spacing, 1.0)
    error = forecast_ahead(rules, state, row, lag, work)[1]
    excess = -aim.sign * error
    if aim.is_envelope:
        excess += aim.peak
        for j in range(degree_of(rules), rules.terms):
            excess -= aim.sign * work.coef[j] * work.high[j]
    for j in range(degree_of(rules), rules.terms):
        if work.coef[j] == 0.0:
            work.functional[j] = 0.0
    if aim.margin:
        excess += aim.margin * forecast_deviation(rules, state.tally, aim.weight, work)
    return float(excess)


@part(inline=False)
def _root_between(
    rules: Record,
    state: Record,
    aim: Record,
    below: tuple[float, float],
    above: tuple[float, float],
    work: Record,
) -> float:
    """By false position, as Anderson and Björck amend it. Each end is (offset, excess)."""
    (old, old_excess), (new, new_excess) = below, above
    for _ in range(100):
        guess = new - new_excess * ((new - old) / (new_excess - old_excess))
        if not abs(guess - new) > _CLOSE * guess:
            return guess
        excess = _excess(rules, state, aim, guess, work)
        if (excess < 0.0) == (new_excess < 0.0):
            shrink = 1.0 - excess / new_excess
            old_excess *= shrink if shrink > 0.0 else 0.5
        else:
            old, old_excess = new, new_excess
        new, new_excess = guess, excess
    return new


@part()
def _vertex(a: tuple[float, float], b: tuple[float, float], c: tuple[float, float]) -> float:
    left, right = (b[0] - a[0]) * (b[1] - c[1]), (b[0] - c[0]) * (b[1] - a[1])
    return b[0] - 0.5 * ((b[0] - a[0]) * left - (b[0] - c[0]) * right) / (left - right)


@part(inline=False)
def _march(
    rules: Record,
    state: Record,
    aim: Record,
    steps: tuple[float, float, float, float],
    work: Record,
) -> float:
    """The first offset that ends the search, or NaN. `steps` are (from, to, length, growth)."""
    offset, end, length, growth = steps
    earlier = here = (offset, _excess(rules, state, aim, offset, work))
    if not here[1] < 0.0:
        return offset + 0.0 * here[1]
    while here[0] < end:
        offset = min(here[0] + length, end)
        ahead = (offset, _excess(rules, state, aim, offset, work))
        if ahead[1] >= 0.0:
            return _root_between(rules, state, aim, here, ahead, work)
        a, b, c = earlier, here, ahead
        for _ in range(4 if a[1] < b[1] >= c[1] else 0):  # it may have crossed and come back
            offset = _vertex(a, b, c)
            top = (offset, _excess(rules, state, aim, offset, work))
            if top[1] >= 0.0:
                return _root_between(rules, state, aim, a, top, work)
            if not top[1] > b[1] or top[1] + (b[1] - min(a[1], c[1])) < 0.0:
                break
            a, b, c = (a, top, b) if offset < b[0] else (b, top, c)
        if ahead[0] == here[0]:
            break
        earlier, here, length = here, ahead, length * growth
    return NAN


@part()
def _peak_of_cycles(rules: Record, sign: float, coef: Span) -> float:
    """An upper bound, close for each period alone."""
    total, harmonics = 0.0, rules.harmonics
    samples = _PEAK_SAMPLES * harmonics
    for first in range(rules.degree, rules.terms, 2 * harmonics):
        own, amplitudes, between, peak = coef + first, 0.0, 0.0, -INFINITY
        for h in range(harmonics):
            amplitude = sqrt(own[2 * h] * own[2 * h] + own[2 * h + 1] * own[2 * h + 1])
            amplitudes += amplitude
            between += 0.5 * amplitude * (math.pi * (h + 1) / samples) ** 2
        for sample in range(samples if harmonics > 1 else 0):
            turn, value = sine_and_cosine(sample / samples - 0.5), 0.0
            sine, cosine = turn
            for h in range(harmonics):
                value += own[2 * h] * sine + own[2 * h + 1] * cosine
                sine, cosine = sine * turn[1] + cosine * turn[0], cosine * turn[1] - sine * turn[0]
            peak = max(peak, sign * value)
        total += min(peak + between, amplitudes) if harmonics > 1 else amplitudes
    return total


@part(inline=False)
def _first_offset(
    rules: Record, state: Record, aim: Record, offset: float, end: float, work: Record
) -> float:
    """With cycles: go to where their peak would do, and from there look at each cycle."""
    is_straight = rules.degree <= 1
    length, growth = (aim.scale, 8.0) if is_straight else (0.25 * aim.scale, 1.3)
    end = min(end, aim.scale * (_FARTHEST_LINE if is_straight else _FARTHEST_CURVE))
    fastest, slowest = 0.0, INFINITY
    for j in range(rules.degree, rules.terms if rules.cyclic else 0, 2):
        fastest, slowest = max(rules.frequencies[j], fastest), min(rules.frequencies[j], slowest)
    pace = 1.0 / (_SAMPLES * fastest)
    for _ in range(int(_MOST_SAMPLES * slowest * pace) + 1 if rules.cyclic else 1):
        aim.is_envelope = rules.cyclic
        near = _march(rules, state, aim, (offset, end, length, growth), work)
        aim.is_envelope = 0
        if not rules.cyclic or is_nan(near):
            return near
        stop = min(near + 2.0 / slowest, end)
        found = _march(rules, state, aim, (max(near - 2.0 * pace, offset), stop, pace, 1.0), work)
        if not is_nan(found) or stop == end:
            return found
        offset = stop - 2.0 * pace
    return NAN


@part()
def _weight_of_all_levels(tally: Record) -> float:
    return float(tally.factor.weight + (tally.levels.weight if tally.jumps else 0.0))


@part(when=lambda spec: spec.cyclic)
def _drop_unseen_cycles(rules: Record, tally: Record, work: Record) -> None:
    """Hold a period's terms at their means, if the rows have hardly seen one of them vary.

    Between the phases that were seen, such a term is mere noise, and of any size.
    """
    least = (
        _LEAST_SEEN * _weight_of_all_levels(tally) / (tally.mass if rules.decays else tally.count)
    )
    for first in range(rules.degree, rules.terms, 2 * rules.harmonics):
        stop, is_seen = first + 2 * rules.harmonics, True
        for j in range(first, stop):
            is_seen &= work.kept[j] == 0.0 or work.factor.pivots[j] >= least
        for j in range(first, first if is_seen else stop):
            work.coef[j] = 0.0


@part()
def _aim_from(rules: Record, state: Record, start: tuple[float, float], room: Span) -> Record:
    fill(room, 0.0)
    aim, tally = _aim_at(rules, room, 0), state.tally
    aim.start, aim.start_low = start
    aim.direction, aim.weight, aim.spacing = 1.0, INFINITY, NAN
    mean = 0.0 if rules.intercept else tally.factor.high[0]
    aim.scale = sqrt(tally.factor.pivots[0] / _weight_of_all_levels(tally) + mean * mean)
    if not rules.degree:
        aim.scale = 1.0 / rules.frequencies[0] if rules.cyclic else 1.0
    return aim


@driver()
def reach_limit(table: Buffers, starts: Span, quantiles: Span, goal: Span, found: Span) -> None:
    """For each slot, from its start: its state, and the offsets (when, earliest, latest).

    `goal` is (level, sign, whether it is a forecast, not the bare curve); a sign of 0 is whichever
    points to the level. A slot whose quantile is NaN gets no range.
    """
    rules, states, work = open_table(table)
    room = on_stack(_AIM_SIZE)
    for slot in range(len(starts)):
        state, own = state_at(rules, states, slot), found + 4 * slot
        solve_and_assess(rules, state, work)
        aim = _aim_from(rules, state, (starts[slot], 0.0), room)
        aim.level, aim.sign = goal[0], goal[1] if goal[1] else 1.0
        if goal[2]:
            _drop_unseen_cycles(rules, state.tally, work)
        if rules.ar1 and goal[2]:
            first, last = state.first, state.last
            aim.spacing = (last.high[0] - first.high[0]) / (last.position - first.position)
        now = _excess(rules, state, aim, 0.0, work) + unknown_there(work, work)
        if not goal[1] and now > 0.0:
            aim.sign, now = -1.0, -now
        own[0], own[1], own[2], own[3] = UNKNOWN, NAN, NAN, NAN
        if now >= 0.0:
            own[0], own[1], own[2], own[3] = REACHED, 0.0, 0.0, 0.0
        if not now < 0.0 or work.reach < INFINITY or not aim.scale > 0.0:
            continue
        aim.peak = _peak_of_cycles(rules, aim.sign, work.coef) if rules.cyclic else 0.0
        own[1] = when = _first_offset(rules, state, aim, 0.0, INFINITY, work)
        own[0] = NEVER if is_nan(when) else APPROACHING
        if is_nan(quantiles[slot] + work.variance):
            continue
        aim.margin = quantiles[slot]
        earliest = _first_offset(rules, state, aim, 0.0, INFINITY if is_nan(when) else when, work)
        own[2], aim.margin = when if is_nan(earliest) else earliest, -quantiles[slot]
        if not is_nan(when):
            own[3] = _first_offset(rules, state, aim, when, INFINITY, work)


@driver()
def invert_readings(table: Buffers, ys: Span, weights: Span, branch: Span, found: Span) -> None:
    """For each y, the x at which slot 0's curve has it and the ends of its band, in three rows.

    `branch` is (an x on it, its lower end, its upper end, the sign of its slope, a quantile).
    """
    rules, states, work = open_table(table)
    state, count = state_at(rules, states, 0), len(ys)
    solve_and_assess(rules, state, work)
    aim = _aim_from(rules, state, (branch[0], 0.0), on_stack(_AIM_SIZE))
    for i in range(count):
        aim.level, aim.weight, aim.start_low, aim.margin, aim.sign = (
            ys[i],
            weights[i],
            0.0,
            0.0,
            1.0,
        )
        aim.sign = 1.0 if _excess(rules, state, aim, 0.0, work) < 0.0 else -1.0
        aim.direction = aim.sign * branch[3]
        end = branch[2] - branch[0] if aim.direction > 0.0 else branch[0] - branch[1]
        aim.start_low = aim.direction * _first_offset(rules, state, aim, 0.0, end, work)
        found[i] = x = branch[0] + aim.start_low
        for side in range(2):
            aim.direction, aim.margin = 2.0 * side - 1.0, -branch[4]
            aim.sign, end = aim.direction * branch[3], abs(branch[1 + side] - x)
            offset = _first_offset(rules, state, aim, 0.0, end, work)
            unknown = 0.0 * (x + branch[4] + work.variance + weights[i])
            edge = x + aim.direction * (INFINITY if is_nan(offset) else offset)
            found[(side + 1) * count + i] = edge + unknown
