"""Take rows out of a window without keeping any trace of them.

A row leaves by being added with a negative weight. That cancels digits when the row was
dominant, so a guard then has the tally rebuilt from the rows that are still inside.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, larger, where
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import copy, elapsed
from streamlsq.kernels.algebra.factor import explained_ss, upper_row
from streamlsq.kernels.algebra.rank import LEAST_SQUARES, ROUNDING, underflows
from streamlsq.kernels.algebra.tally import observe
from streamlsq.kernels.stages.clock import Instant, clock_of, time_of
from streamlsq.kernels.stages.rebuilding import prepare_rebuild, rebuild
from streamlsq.kernels.stages.ring import held_row
from streamlsq.kernels.stages.ring_order import drop_oldest
from streamlsq.kernels.stages.unpairing import unlink_successor
from streamlsq.kernels.state import APART

_GUARD = 16.0  # a pivot may fall this far below its peak, at a cost of 1.2 digits
_LONGEST_SERVICE = 4.0  # in windows
_MANY_ROWS = 2048  # a rebuild is quicker than taking so many out


@part(when=lambda spec: spec.windowed)
def raise_peaks(state: Record, decay: Real) -> None:
    window, factor = state.window, state.tally.factor
    window.peak_weight = larger(window.peak_weight * decay, factor.weight)
    for j in range(state.m):
        window.peaks[j] = larger(window.peaks[j] * decay, factor.pivots[j])
    steps, peaks = state.tally.steps.factor, window.step_peaks
    for j in range(len(peaks)):
        peaks[j] = larger(peaks[j] * decay, steps.pivots[j] if j < state.m else steps.weight)


@part(when=lambda spec: spec.windowed)
def reset_guard(state: Record) -> None:
    raise_peaks(state, 0.0)
    copy(state.window.anchors, state.tally.factor.high)
    state.window.withdrawn = state.window.terms_served = 0.0


@part(inline=False)
def review_term(rules: Record, state: Record, due: Mask, work: Record) -> bool:
    """End a term. Returns whether the tally must be rebuilt.

    Each departed row leaves some rounding where it was, whose pull grows with its distance.
    So a tally may serve again only while the means stay within a standard deviation.
    """
    window, factor, spread = state.window, state.tally.factor, work.carried
    served = (window.terms_served + 1.0) * rules.reuse
    worn = served >= (0.0 if rules.polynomial else _LONGEST_SERVICE)  # an origin moves the means
    copy(spread, factor.pivots)
    for j in range(factor.m):
        drift = factor.high[j] - window.anchors[j]
        worn |= factor.weight * drift * drift > spread[j]
        row = upper_row(factor, j)
        for i in range(factor.terms - j):
            spread[j + 1 + i] += factor.pivots[j] * row[i] * row[i]
    window.terms_served += where(due, 1.0, 0.0)
    window.withdrawn = where(due, 0.0, window.withdrawn)
    return bool(anywhere(due & worn))


@part()
def is_outside(rules: Record, clock: Instant, position: Real, row: Record) -> Mask:
    if rules.span_is_time:
        return elapsed(time_of(row), clock) >= rules.span
    return position - row.position >= rules.span


@part()
def has_expired(rules: Record, state: Record, row: Record) -> Mask:
    return is_outside(rules, clock_of(state), state.position, row)


@part()
def withdraw(rules: Record, state: Record, row: Record, weight: Real, work: Record) -> bool:
    """Take a row out. Returns whether the tally can no longer be trusted."""
    tally, window, last = state.tally, state.window, state.terms
    factor, peaks = tally.factor, window.peaks
    observe(rules, tally, row, -weight, work)
    window.withdrawn += where(weight > 0.0, 1.0, 0.0)
    due = window.withdrawn > rules.reuse * tally.count
    if anywhere(due) and review_term(rules, state, due, work):
        return True
    spoilt = factor.weight * _GUARD < window.peak_weight
    for j in range(last):
        spoilt |= factor.pivots[j] * _GUARD < peaks[j]
    y = where(weight > 0.0, row.high[row.features], 0.0)  # the peaks cannot see a spike this small
    spoilt |= underflows(peaks[last], weight * y * y, y, LEAST_SQUARES)
    fallen = factor.pivots[last] * _GUARD < peaks[last]
    if anywhere(fallen):
        # The residuals of an exact fit are rounding, and there is nothing in them to lose.
        spoilt |= fallen & (peaks[last] > ROUNDING * explained_ss(factor))
        factor.pivots[last] = larger(factor.pivots[last], 0.0)
    return bool(anywhere(spoilt))


@part()
def _have_steps_fallen(state: Record) -> bool:
    steps, peaks, fallen = state.tally.steps.factor, state.window.step_peaks, False
    for j in range(len(peaks)):
        fallen |= not (steps.pivots[j] if j < state.m else steps.weight) * _GUARD >= peaks[j]
    return fallen


@part(inline=False)
def drop_expired(rules: Record, table: Buffers, state: Record) -> None:
    """From a sorted ring, leaving the tally as it is. O(log n)."""
    ring, expired, inside = state.ring, 0, state.ring.held
    while expired < inside:
        middle = (expired + inside) >> 1
        if has_expired(rules, state, held_row(rules, table, ring, middle)):
            expired = middle + 1
        else:
            inside = middle
    drop_oldest(rules, table, state, expired)


@part(inline=False)
def evict_from_ring(rules: Record, table: Buffers, state: Record, work: Record) -> bool:
    """Drop the rows that have expired. Returns whether there were any."""
    ring = state.ring
    before, spoilt = ring.held, False
    if ring.held > _MANY_ROWS and rules.span_is_time and not (state.window.heaped or rules.ar1):
        spoilt = bool(has_expired(rules, state, held_row(rules, table, ring, _MANY_ROWS)))
        if spoilt:
            drop_expired(rules, table, state)
    while ring.held:
        row = held_row(rules, table, ring, 0)
        if not has_expired(rules, state, row):
            break
        spoilt = spoilt or withdraw(rules, state, row, row.weight, work)
        position, is_chained = row.position, rules.ar1 and row.link != APART
        drop_oldest(rules, table, state, 1)
        if is_chained:
            unlink_successor(rules, table, state, position, not spoilt, work)
    if rules.ar1 and ring.held < before:
        spoilt |= _have_steps_fallen(state)
    if rules.decays:
        state.stale = max(state.stale - (before - ring.held), 0.0)
    if spoilt:
        rebuild(rules, table, state, work)
        reset_guard(state)
    prepare_rebuild(rules, table, state, work)
    return bool(ring.held < before)
