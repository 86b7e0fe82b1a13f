"""Under AR(1) noise, pair each observation with the one that came before it.

Skipped rows close up. But across a gap the noise has moved on, and a step would claim far too
much of the terms' change, so there the pair is cut.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import INFINITY, copy, elapsed
from streamlsq.kernels.stages.clock import time_of
from streamlsq.kernels.stages.ring import held_row
from streamlsq.kernels.state import APART, CUT, PAIRED, SPACED_PLACES, SPACED_ROWS, UNLINKED

GAP = 4.0  # times the last 8 spacings together


@part()
def spaced_at(spacing: Record, values: Span, age: int) -> float:
    """Of the observation so many before the latest."""
    return float(values[(spacing.count - 1 - age) & (SPACED_PLACES - 1)])


@part()
def note_spacing(spacing: Record, position: float, time: float) -> None:
    place = spacing.count & (SPACED_PLACES - 1)
    spacing.positions[place], spacing.times[place] = position, time
    spacing.count += 1


@part()
def _leaps_from(spacing: Record, values: Span, value: float, is_time: bool) -> bool:
    """Whether this value rises by far more than the others, which pass for time if all rise."""
    latest = spaced_at(spacing, values, 0)
    span = latest - spaced_at(spacing, values, SPACED_ROWS - 1)
    if not value - latest > GAP * span > 0.0:
        return False
    rises = True
    for age in range(0 if is_time else SPACED_ROWS - 1):
        rises &= spaced_at(spacing, values, age) >= spaced_at(spacing, values, age + 1)
    return rises


@part()
def follows_gap(rules: Record, spacing: Record, position: float, time: float) -> bool:
    return spacing.count >= SPACED_ROWS and (
        _leaps_from(spacing, spacing.positions, position, True)
        or _leaps_from(spacing, spacing.times, time, rules.timed + rules.timestamps > 0)
    )


@part()
def spacing_time(rules: Record, row: Record) -> float:
    if rules.timed:
        return float(row.time)
    return float(row.high[rules.time_column] if rules.time_column >= 0 else 0.0)


@part(when=lambda spec: spec.ar1)
def link_row(rules: Record, state: Record, row: Record) -> None:
    row.link = UNLINKED
    if row.weight > 0.0 and state.tally.count and state.last.weight:
        is_cut = follows_gap(rules, state.spacing, row.position, spacing_time(rules, row))
        row.link = CUT if is_cut else PAIRED
        if rules.span_is_time and elapsed(time_of(state.last), time_of(row)) < 0.0:
            row.link = APART  # it would leave the window before its neighbours
    copy(row.before.values, state.last.values)


@part(when=lambda spec: spec.ar1)
def extend_chain(rules: Record, state: Record, row: Record) -> None:
    if row.weight > 0.0 and row.link != APART:
        copy(state.last.values, row.values)
        if row.link == UNLINKED:
            copy(state.first.values, row.values)
        note_spacing(state.spacing, row.position, spacing_time(rules, row))


def _no_lag(rules: Record, state: Record, row: Record) -> float:
    return INFINITY


@part(when=lambda spec: spec.ar1, otherwise=_no_lag)
def lag_of(rules: Record, state: Record, row: Record) -> float:
    """How many rows after the newest observation the next row comes."""
    return float(INFINITY if row.link >= CUT else row.position - state.last.position)


@part(when=lambda spec: spec.ar1)
def join_chains(rules: Record, state: Record, other: Record, work: Record) -> None:
    """For a merge, before the tallies are added. It leaves `other`'s first row, linked to the
    last of `state`, in `work.other_row`."""
    row, shift, spacing = work.other_row, state.position, other.spacing
    for i in range(len(other.first.values)):
        row.values[i] = other.first.values[i]
    row.position += shift
    row.weight = row.weight if other.tally.count else 0.0
    link_row(rules, state, row)
    if not other.tally.count:
        return
    if row.link == UNLINKED:
        copy(state.first.values, row.values)
    if row.link == APART:  # the two chains overlap in time, and stay apart
        row.link = UNLINKED
        if elapsed(time_of(state.last), time_of(other.last)) < 0.0:
            return
    copy(state.last.values, other.last.values)
    state.last.position += shift
    for age in range(min(spacing.count, SPACED_ROWS) - 1, -1, -1):
        position = spaced_at(spacing, spacing.positions, age) + shift
        note_spacing(state.spacing, position, spaced_at(spacing, spacing.times, age))


@part(when=lambda spec: spec.ar1 and spec.windowed)
def link_in_ring(rules: Record, table: Buffers, state: Record, linked: Record) -> None:
    """Give the ring's own copy of a row the link that a merge has made for it."""
    for index in range(state.ring.held if linked.link != UNLINKED else 0):
        row = held_row(rules, table, state.ring, index)
        if row.position == linked.position and row.link == UNLINKED:
            copy(row.values, linked.values)
