"""Huber's weights for a stream: iterated on the first rows, then set once as each row comes."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import larger, magnitude, rint, sqrt, where
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import INFINITY, fill
from streamlsq.kernels.algebra.forecast import forecast
from streamlsq.kernels.algebra.solve import solve
from streamlsq.kernels.algebra.tally import effective_count
from streamlsq.kernels.stages.ring import add_held_rows, held_row
from streamlsq.kernels.stages.ring_order import sort_ring
from streamlsq.kernels.stages.window import reset_guard
from streamlsq.kernels.state import RECENT_ERRORS

_NORMAL_MEDIAN = 0.6744897501960817  # of |error|, in standard deviations
_GOLDEN = 0.6180339887498949
_ITERATIONS = 50
_SETTLED = 1e-4  # no weight changes by a larger part of itself


@part()
def first_refit(m: int) -> int:
    return 2 * m + 2


@part()
def _median(ranked: Span, count: int) -> float:
    return float(0.5 * (ranked[(count - 1) >> 1] + ranked[count >> 1]))


@part()
def _share(rules: Record, size: float, median: float) -> float:
    limit = rules.threshold * median / _NORMAL_MEDIAN
    return float(larger(limit / size, 1e-100) if size > limit > 0.0 else 1.0)


@part(inline=False, loops="vectorised")
def _remember(robust: Record, size: float, rest: Span) -> None:
    """Replace the oldest recent error. Two passes with no branch keep the ranking sorted."""
    place = robust.errors & (RECENT_ERRORS - 1)
    oldest, ranked = robust.recent[place], robust.ranked
    robust.recent[place] = size
    robust.errors += 1
    rest[0] = 0.0
    for i in range(RECENT_ERRORS):
        rest[i + 1] = where(ranked[i] < oldest, ranked[i], ranked[i + 1])
    for i in range(RECENT_ERRORS):
        lower = larger(rest[i], size)
        ranked[i] = where(lower < rest[i + 1], lower, rest[i + 1])


@part()
def _is_sampled(rules: Record, state: Record) -> bool:
    """The recent errors are spread over half of the fit's memory, so that a burst is few of them.

    Multiples of the golden ratio fall in step with no periodic glitch.
    """
    turn, memory = state.position * _GOLDEN, max(effective_count(state.tally), rules.memory)
    return bool(magnitude(turn - rint(turn)) * memory <= RECENT_ERRORS)


@part(when=lambda spec: spec.huber)
def reweight(rules: Record, state: Record, row: Record, error: float, work: Record) -> None:
    robust = state.robust
    row.given_weight = row.weight
    if row.weight > 0.0 and robust.errors and state.tally.count > state.terms:
        size = magnitude(error) * sqrt(row.weight)
        row.weight *= _share(rules, size, _median(robust.ranked, min(robust.errors, RECENT_ERRORS)))
        if _is_sampled(rules, state):
            _remember(robust, size, work.sizes)


@part()
def _sort(values: Span, count: int) -> None:
    """Shell's sort."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for i in range(gap, count):
            value, place = values[i], i
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@part(inline=False)
def _residual_size(rules: Record, state: Record, row: Record, work: Record) -> float:
    error = forecast(rules, state.tally, work.coef, row, work)[1]
    return float(magnitude(error) * sqrt(row.given_weight))


@part(inline=False)
def _refit(rules: Record, table: Buffers, state: Record, work: Record) -> None:
    """Iteratively reweighted least squares on the held rows, with a MAD scale."""
    ring, robust, held = state.ring, state.robust, state.ring.held
    sort_ring(rules, table, state)
    change = INFINITY
    for iteration in range(_ITERATIONS + 1):
        fill(state.tally.values, 0.0)
        add_held_rows(rules, table, ring, 0, held, state.tally, work)
        solve(rules, state, work)
        if change < _SETTLED or iteration == _ITERATIONS or work.abandoned:
            break
        for index in range(held):
            work.sizes[index] = _residual_size(
                rules, state, held_row(rules, table, ring, index), work
            )
        _sort(work.sizes, held)
        median, change = _median(work.sizes, held), 0.0
        for index in range(held):
            row = held_row(rules, table, ring, index)
            share = _share(rules, _residual_size(rules, state, row, work), median)
            weight = row.given_weight * share
            change = larger(magnitude(weight - row.weight) / weight, change)
            row.weight = weight
    fill(robust.recent, INFINITY)
    fill(robust.ranked, INFINITY)
    robust.errors = 0
    for index in range(max(held - RECENT_ERRORS, 0), held):
        size = _residual_size(rules, state, held_row(rules, table, ring, index), work)
        _remember(robust, size, work.sizes)
    if rules.windowed:
        state.window.cached = state.window.back = 0
    reset_guard(state)


@part(when=lambda spec: spec.huber)
def warm_up(rules: Record, table: Buffers, state: Record, row: Record, work: Record) -> None:
    """Refit the first rows whenever their number has grown by a quarter."""
    robust = state.robust
    if row.weight == 0.0 or robust.seen >= rules.warm_up:
        return
    robust.seen += 1
    if robust.seen >= robust.next_refit:
        robust.next_refit = min(robust.seen + (robust.seen >> 2) + 1, rules.warm_up)
        _refit(rules, table, state, work)
    if robust.seen == rules.warm_up and not rules.windowed:
        state.ring.held = 0
